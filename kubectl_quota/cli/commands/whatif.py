import os
from collections.abc import Iterator
from contextlib import contextmanager
from copy import replace
from typing import Annotated, Literal

import typer

from kubectl_quota import api
from kubectl_quota.cli.flag_groups import declare_flag, declare_output_flag, expand_flag_groups
from kubectl_quota.cli.flags import AllNamespaces, Nodes, NoDryRun
from kubectl_quota.cli.history_flags import FlagsWithHistory
from kubectl_quota.cli.manifest_flags import ChartFlags, FileFlags, load_proposal
from kubectl_quota.errors import PluginError
lazy from kubectl_quota.cli.terminal import print_report, write_output
lazy from kubectl_quota.cli.whatif_fleet import evaluate_fleet, format_fleet, list_node_names
lazy from kubectl_quota.commands.whatif.threshold import is_tripped_threshold
lazy from kubectl_quota.findings.codes import parse_codes
lazy from kubectl_quota.findings.report_schema import WhatIfReport
lazy from kubectl_quota.output.github import format_annotations, format_error_annotation
lazy from kubectl_quota.output.text_writer import MARKDOWN_OPTIONS
lazy from kubectl_quota.output.whatif import format_whatif
lazy from kubectl_quota.output.whatif_markdown import format_error_markdown

_MAX_COUNT = 2**31 - 1


@expand_flag_groups
def whatif(
    *,
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[TYPE/NAME]...", description="Live workloads to check.")
    ] = None,
    files: FileFlags,
    all_namespaces: AllNamespaces = False,
    chart_flags: ChartFlags,
    release: Annotated[
        str | None,
        declare_flag("--release NAME", "The Helm release or Argo CD application; what the proposal lacks is removed."),
    ] = None,
    history_max: Annotated[
        int, declare_flag("--history-max N", "The release records that Helm keeps; 0 is all.", ge=0, le=_MAX_COUNT)
    ] = 10,
    server_side: Annotated[bool, declare_flag("--server-side", "The deploy uses server-side apply.")] = False,
    no_server_side: Annotated[bool, declare_flag("--no-server-side", "It uses client-side apply.")] = False,
    replicas: Annotated[int | None, declare_flag("--replicas N", "Check at this size.", ge=0, le=_MAX_COUNT)] = None,
    max_replicas: Annotated[
        int | None, declare_flag("--max-replicas N", "Check with this autoscaler maximum.", ge=1, le=_MAX_COUNT)
    ] = None,
    storage: Annotated[str | None, declare_flag("--storage SIZE", "Check pvc/NAME at this size.")] = None,
    nodes: Nodes = None,
    no_dry_run: NoDryRun = False,
    strict: Annotated[bool, declare_flag("--strict", "Exit 1 on any warning.")] = False,
    fail_on: Annotated[list[str] | None, declare_flag("--fail-on CAUSE", "Exit 1 on this cause; repeatable.")] = None,
    fail_above: Annotated[
        float | None, declare_flag("--fail-above PERCENT", "Exit 1 if a key is fuller than this after the apply.", ge=0)
    ] = None,
    only_new: Annotated[bool, declare_flag("--only-new", "Leave what was already so out of the verdict.")] = False,
    ignore: Annotated[list[str] | None, declare_flag("--ignore CAUSE", "Leave this cause out of the verdict.")] = None,
    output: Annotated[
        Literal["wide", "json", "yaml", "markdown", "github"] | None,
        declare_output_flag("wide, json, yaml, markdown, github"),
    ] = None,
    flags: FlagsWithHistory,
) -> None:
    """Say whether a manifest or a chart fits: on apply, through its rollout, and at max replicas.

    \b
    Examples:
      kubectl quota whatif -f deploy.yaml
      kubectl quota whatif --chart ./chart --release shop --values prod.yaml
      helm quota upgrade shop ./chart -f prod.yaml
      kubectl quota whatif deploy/web --replicas 20
      kubectl quota whatif -f limits.yaml -A -l tenant=true --only-new
      kubectl quota whatif node/worker-3
      kubectl quota whatif

    Exits 0 if it fits, 1 if it is blocked, and 2 if there is no answer.
    """
    with _report_errors(output):
        failing_causes, ignored = parse_codes(fail_on or ()), parse_codes(ignore or ())
        if files.filenames and any(map(os.path.isfile, names or ())):
            raise PluginError("each file needs its own -f; or give their directory, or a pattern in quotes")
        if server_side and no_server_side:
            raise PluginError("--server-side cannot be combined with --no-server-side")
        manifests = load_proposal(files, chart_flags, release)
        server_side_apply = server_side if server_side or no_server_side else None
        is_fleet = all_namespaces or bool(list_node_names(names or ()))
        with flags.open_source() as source:
            if is_fleet:
                unsupported_flags = {
                    "--chart": chart_flags.chart,
                    "--release": release,
                    "--storage": storage,
                    "--nodes": nodes,
                    "--replicas": replicas,
                    "--max-replicas": max_replicas,
                    "--fail-above": fail_above,
                }
                report = evaluate_fleet(
                    source,
                    manifests,
                    names or (),
                    unsupported_flags,
                    only_new=only_new,
                    server_side=server_side_apply,
                    ignored_causes=ignored,
                )
            else:
                report = api.evaluate_manifests(
                    source,
                    manifests,
                    targets=names or (),
                    namespace=flags.namespace,
                    replicas=replicas,
                    max_replicas=max_replicas,
                    storage=storage,
                    release=release,
                    server_side=server_side_apply,
                    history_max=history_max,
                    nodes=nodes,
                    dry_run=not no_dry_run,
                    fail_above=fail_above,
                    only_new=only_new,
                    ignored_causes=ignored,
                )
    _print_whatif_report(report, output, is_fleet)
    causes = {finding.code for finding in report.findings} | {gap.cause for gap in report.missing_data}
    failed = report.verdict == "blocked" or causes & failing_causes or (strict and report.verdict == "at-risk")
    if fail_above is not None:
        failed = failed or any(is_tripped_threshold(finding, report, only_new) for finding in report.findings)
    raise typer.Exit(1 if failed else 2 if report.verdict == "unknown" else 0)


def _print_whatif_report(report: WhatIfReport, output: str | None, is_fleet: bool) -> None:
    format_report = format_fleet if is_fleet else format_whatif
    if output == "github":
        write_output(format_annotations(replace(report, namespaces=[]) if is_fleet else report))
        _append_job_summary(format_report(report, MARKDOWN_OPTIONS))
    else:
        print_report(report, output, lambda options: format_report(report, options))


@contextmanager
def _report_errors(output: str | None) -> Iterator[None]:
    """Write an error in the format `output` too, so that a pull request's comment is never empty."""
    try:
        yield
    except PluginError as error:
        if output == "markdown":
            write_output(format_error_markdown(error))
        elif output == "github":
            write_output(format_error_annotation(error))
            _append_job_summary(format_error_markdown(error))
        raise


def _append_job_summary(markdown: str) -> None:
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with open(path, "a", encoding="utf-8") as summary:
                summary.write(markdown)
        except OSError as error:
            raise PluginError(f"cannot write GITHUB_STEP_SUMMARY: {error.strerror}") from None
