from typing import Annotated, Literal

import typer

from kubectl_quota import api
from kubectl_quota.cli.flag_groups import declare_flag, declare_output_flag, expand_flag_groups
from kubectl_quota.cli.flags import AllNamespaces, ChartRelease
from kubectl_quota.cli.history_flags import FlagsWithHistory
from kubectl_quota.cli.manifest_flags import ChartFlags
from kubectl_quota.errors import PluginError
lazy from kubectl_quota.cli.terminal import log, print_report, write_output
lazy from kubectl_quota.output.rightsize import format_rightsize, format_rightsize_csv


@expand_flag_groups
def rightsize(
    *,
    targets: Annotated[
        list[str] | None, typer.Argument(metavar="[TYPE/NAME...]", description="The workloads. Default: all.")
    ] = None,
    all_namespaces: AllNamespaces = False,
    headroom: Annotated[
        float, declare_flag("--headroom PERCENT", "Added to the measured use. Default: 15.", ge=0, le=1000)
    ] = 15,
    chart_flags: ChartFlags,
    release: ChartRelease = None,
    output: Annotated[
        Literal["wide", "json", "yaml", "csv", "markdown"] | None,
        declare_output_flag("wide, json, yaml, csv, markdown"),
    ] = None,
    flags: FlagsWithHistory,
) -> None:
    """Size requests and limits from measured use, and see what quota that frees.

    \b
    Examples:
      kubectl quota rightsize -n shop --prometheus http://localhost:9090
      kubectl quota rightsize deploy/web --prometheus svc/monitoring/prometheus:9090
      kubectl quota rightsize --chart ./chart --release shop --values prod.yaml
    """
    if release and chart_flags.chart is None:
        raise PluginError("--release needs --chart")
    chart = chart_flags.build_chart(release)
    with flags.open_source() as source:
        report = api.recommend_resources(
            source,
            targets=targets or (),
            namespace=flags.namespace,
            all_namespaces=all_namespaces,
            headroom=headroom,
            chart=chart,
        )
    if output == "csv":
        write_output(format_rightsize_csv(report))
        for gap in report.missing_data:
            log.warning("%s", gap.message)
    else:
        print_report(report, output, lambda options: format_rightsize(report, options))
    has_history_error = any(gap.cause == "history" and gap.affects_verdict for gap in report.missing_data)
    if has_history_error or any(context.error for context in report.contexts):
        raise typer.Exit(2)
