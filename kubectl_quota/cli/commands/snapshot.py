from typing import Annotated, Literal

from kubectl_quota import api
from kubectl_quota.cli.flag_groups import declare_output_flag, expand_flag_groups
from kubectl_quota.cli.flags import AllNamespaces, NoDryRun
from kubectl_quota.cli.history_flags import FlagsWithHistory
from kubectl_quota.errors import PluginError
lazy from kubectl_quota.cli.terminal import log, write_output
lazy from kubectl_quota.findings.context_reports import build_context_gaps
lazy from kubectl_quota.output.serialization import format_json, format_yaml


@expand_flag_groups
def snapshot(
    *,
    all_namespaces: AllNamespaces = False,
    no_dry_run: NoDryRun = False,
    output: Annotated[
        Literal["json", "yaml"], declare_output_flag("json (the default, which reads faster), yaml")
    ] = "json",
    flags: FlagsWithHistory,
) -> None:
    """Save what the other commands read, with no secrets, for use with --snapshot.

    \b
    Examples:
      kubectl quota snapshot -n shop > shop.json
      kubectl quota whatif -f deploy.yaml --snapshot shop.json
    """
    with flags.open_source() as source:
        results, errors = source.read_contexts(
            lambda member: api.take_snapshot(
                member, namespace=flags.namespace, all_namespaces=all_namespaces, dry_run=not no_dry_run
            )
        )
    format_snapshot, separator = (format_json, "") if output == "json" else (format_yaml, "---\n")
    write_output(separator.join(format_snapshot(saved) for saved, _ in results.values()))
    for context, (_, missing_data) in results.items():
        for gap in missing_data:
            log.warning("%s%s", f"context {context}: " * (len(results) > 1), gap.message)
    if errors:
        raise PluginError("; ".join(gap.message for gap in build_context_gaps(errors)))
