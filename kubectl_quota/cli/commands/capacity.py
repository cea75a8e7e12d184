from typing import Annotated, Literal

from kubectl_quota import api
from kubectl_quota.cli.flag_groups import declare_flag, declare_output_flag, expand_flag_groups
from kubectl_quota.cli.flags import AllNamespaces
from kubectl_quota.cli.history_flags import FlagsWithHistory
lazy from kubectl_quota.cli.terminal import log, print_report, write_output
lazy from kubectl_quota.output.capacity import format_capacity
lazy from kubectl_quota.output.csv import format_capacity_csv


@expand_flag_groups
def capacity(
    *,
    all_namespaces: AllNamespaces = True,
    group_by: Annotated[
        str | None, declare_flag("--group-by LABEL", "Add a budget for each value of this namespace label.")
    ] = None,
    output: Annotated[
        Literal["wide", "json", "yaml", "csv", "markdown"] | None,
        declare_output_flag("wide, json, yaml, csv, markdown"),
    ] = None,
    flags: FlagsWithHistory,
) -> None:
    """Compare what the quotas promise with what the nodes can allocate.

    \b
    Examples:
      kubectl quota capacity
      kubectl quota capacity --group-by team -o csv
    """
    with flags.open_source() as source:
        report = api.get_capacity(source, group_by=group_by)
    if output == "csv":
        write_output(format_capacity_csv(report))
        for gap in report.missing_data:
            log.warning("%s", gap.message)
    else:
        print_report(report, output, lambda options: format_capacity(report, options))
