from typing import Annotated, Literal

import typer

from kubectl_quota import api
from kubectl_quota.cli.fail_on import FailOn, get_exit_code
from kubectl_quota.cli.flag_groups import declare_output_flag, expand_flag_groups
from kubectl_quota.cli.flags import AllNamespaces, NoDryRun, Release
from kubectl_quota.cli.history_flags import FlagsWithHistory
from kubectl_quota.errors import PluginError
lazy from kubectl_quota.admission.status_messages.parser import parse_rejections
lazy from kubectl_quota.cli.terminal import print_report
lazy from kubectl_quota.findings.codes import parse_codes
lazy from kubectl_quota.output.explain import format_explain
lazy from kubectl_quota.sources.cluster.kubeconfig import NoKubeconfigError
lazy from kubectl_quota.sources.manifests.files import read_pasted_text


@expand_flag_groups
def explain(
    *,
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[TYPE/NAME | -]", description="An object, or - for an error on stdin."),
    ] = None,
    all_namespaces: AllNamespaces = False,
    release: Release = None,
    fail_on: FailOn = None,
    no_dry_run: NoDryRun = False,
    output: Annotated[Literal["wide", "json", "yaml"] | None, declare_output_flag("wide, json, yaml")] = None,
    flags: FlagsWithHistory,
) -> None:
    """Say why something was refused, and what to change.

    \b
    Examples:
      kubectl quota explain deploy/web
      kubectl quota explain pod/web-6d4f9c7b8-x2k9q
      kubectl quota explain - < ci.log
      kubectl quota explain --release shop
      kubectl quota explain -A --fail-on error
    """
    if names and all_namespaces:
        raise PluginError("a name cannot be combined with --all-namespaces")
    if names and release:
        raise PluginError("a name cannot be combined with --release")
    failing_causes = parse_codes(fail_on or (), allow_severities=True)
    error_text = read_pasted_text() if names == ["-"] else None
    if names and parse_rejections(" ".join(names)):
        raise PluginError("that is an error message, not a name; pipe it into `explain -`")
    try:
        with flags.open_source() as source:
            report = api.explain_rejections(
                source,
                names if names and error_text is None else (),
                error_text=error_text,
                namespace=flags.namespace,
                all_namespaces=all_namespaces,
                release=release,
                dry_run=not no_dry_run,
            )
    except PluginError as error:
        if error_text is None or flags.snapshot:
            raise
        report = api.explain_offline(
            error_text,
            namespace=flags.namespace,
            kubectl_flags=flags.connection.format_cluster_flags(),
            read_error=None if isinstance(error, NoKubeconfigError) else error,
        )
    print_report(report, output, lambda options: format_explain(report, options))
    raise typer.Exit(get_exit_code(report, failing_causes))
