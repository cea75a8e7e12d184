import time
from typing import Annotated, Literal

import typer

from kubectl_quota import api
from kubectl_quota.cli.fail_on import FailOn, get_exit_code, matches_causes
from kubectl_quota.cli.flag_groups import declare_flag, declare_output_flag, expand_flag_groups
from kubectl_quota.cli.flags import AllNamespaces, Release
from kubectl_quota.cli.history_flags import FlagsWithHistory
lazy from kubectl_quota.cli.terminal import log, print_report, write_output
lazy from kubectl_quota.findings.codes import FindingCode, parse_codes
lazy from kubectl_quota.findings.finding import Finding
lazy from kubectl_quota.model.missing_data import MissingData
lazy from kubectl_quota.output.csv import format_usage_csv
lazy from kubectl_quota.output.prometheus import format_usage_prometheus
lazy from kubectl_quota.output.usage import format_usage


@expand_flag_groups
def usage(
    *,
    name: Annotated[str | None, typer.Argument(metavar="[QUOTA]", description="Only this quota.")] = None,
    all_namespaces: AllNamespaces = False,
    fail_above: Annotated[
        float | None, declare_flag("--fail-above PERCENT", "Exit 1 if any key is fuller than this.", ge=0)
    ] = None,
    fail_on: FailOn = None,
    release: Release = None,
    no_headers: Annotated[bool, declare_flag("--no-headers", "Leave out column headers and findings.")] = False,
    output: Annotated[
        Literal["wide", "json", "yaml", "csv", "markdown", "prometheus"] | None,
        declare_output_flag("wide, json, yaml, csv, markdown, prometheus"),
    ] = None,
    flags: FlagsWithHistory,
) -> None:
    """Show how full each quota is, and which workloads use it.

    \b
    Examples:
      kubectl quota usage -n shop
      kubectl quota usage compute -o wide
      kubectl quota usage --release shop
      kubectl quota usage -A --fail-on error
    """
    failing_causes = parse_codes(fail_on or (), allow_severities=True)
    if fail_above is not None:
        failing_causes.add(FindingCode.QUOTA_ABOVE_THRESHOLD)
    with flags.open_source() as source:
        report = api.get_usage(
            source,
            namespace=flags.namespace,
            all_namespaces=all_namespaces,
            quota=name,
            fail_above=fail_above,
            cost_parts=output in ("json", "yaml", "wide"),
            release=release,
        )
    failures = [finding for finding in report.findings if matches_causes(finding, failing_causes)]
    if output == "csv":
        write_output(format_usage_csv(report, not no_headers))
    elif output == "prometheus":
        write_output(format_usage_prometheus(report, time.time()))
    else:
        print_report(report, output, lambda options: format_usage(report, options, all_namespaces), not no_headers)
    if output == "csv" or (no_headers and output in (None, "wide")):  # these formats have only rows
        no_quota = (finding for finding in report.findings if finding.code == FindingCode.NO_QUOTA)
        warnings: list[Finding | MissingData] = [*failures, *(() if all_namespaces else no_quota), *report.missing_data]
        for warning in warnings:
            log.warning("%s%s", f"{warning.namespace}: " if warning.namespace else "", warning.message)
    raise typer.Exit(get_exit_code(report, failing_causes))
