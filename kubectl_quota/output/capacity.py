"""The capacity report as text or Markdown."""

from collections.abc import Iterator, Sequence

from kubectl_quota.findings.capacity_schema import CapacityReport, ClusterSummary, GroupBudget, ResourceCapacity
from kubectl_quota.findings.text_format import format_count, format_percent, join_items
from kubectl_quota.output.findings import format_label, write_missing_data
from kubectl_quota.output.markdown_writer import create_writer
from kubectl_quota.output.tables import EMPTY_CELL, Columns, format_amounts, format_optional_amount, write_table
from kubectl_quota.output.text_writer import OutputOptions, Styled, TextWriter

MAX_NAMES = 5


def format_capacity(report: CapacityReport, options: OutputOptions) -> str:
    writer = create_writer(options)
    for cluster in report.clusters:
        resources = [row for row in report.resources if row.context == cluster.context]
        write_table(writer, list(map(_build_resource_row, resources)), _format_heading(cluster))
        groups = [group for group in report.groups if group.context == cluster.context]
        if report.group_by:
            rows = [*_list_budget_rows(group) for group in groups]
            write_table(writer, rows, f"Budgets by namespace label {report.group_by}")
        writer.add_blank_line()
        _write_notes(writer, cluster, resources, groups)
    write_missing_data(writer, report)
    return str(writer)


def _format_heading(cluster: ClusterSummary) -> str:
    heading = format_count(cluster.namespace_count, "namespace")
    if cluster.node_count is not None:
        schedulable_count = cluster.schedulable_node_count or 0
        heading += f" on {format_count(schedulable_count, 'schedulable node')}"
        heading += f" (of {cluster.node_count})" if schedulable_count < cluster.node_count else ""
    return heading + (f", context {cluster.context}" if cluster.context else "")


def _format_share(text: str, amount: int, total: int | None) -> Styled:
    """Return `text`, which is `amount`, with its percentage of `total`."""
    if not total or not amount:
        return Styled(text, "")
    return Styled(f"{text} ({format_percent(amount, total)})", "yellow" if amount > total else "")


def _build_resource_row(row: ResourceCapacity) -> Columns:
    amounts = row.allocatable or 0, row.promised, row.used, row.used_outside_quota
    allocatable, promised, used, used_outside_quota = format_amounts(row.name, *amounts)
    return {
        "RESOURCE": row.name,
        "ALLOCATABLE": EMPTY_CELL if row.allocatable is None else allocatable,
        "PROMISED": _format_share(promised, row.promised, row.allocatable),
        "USED": _format_share(used, row.used, row.allocatable),
        "OUTSIDE QUOTAS": used_outside_quota,
    }


def _list_budget_rows(group: GroupBudget) -> Iterator[Columns]:
    for budget in (budget for budget in group.resources if budget.promised or budget.used):
        amounts = budget.promised, budget.used, budget.used_outside_quota
        promised, used, used_outside_quota = format_amounts(budget.name, *amounts)
        has_budget = budget.promised or len(budget.unbounded_namespaces) < len(group.namespaces)
        yield {
            "GROUP": "<none>" if group.name is None else group.name or '""',
            "RESOURCE": budget.name,
            "BUDGET": promised if has_budget else "no quota",
            "USED": _format_share(used, budget.used, budget.promised),
            "MEASURED PEAK": format_optional_amount(budget.name, budget.peak),
            "OUTSIDE QUOTAS": used_outside_quota,
        }


def _write_notes(
    writer: TextWriter, cluster: ClusterSummary, resources: Sequence[ResourceCapacity], groups: Sequence[GroupBudget]
) -> None:
    resources_by_namespaces: dict[tuple[str, ...], list[str]] = {}
    for row in resources:
        if row.unbounded_namespaces:
            resources_by_namespaces.setdefault(tuple(row.unbounded_namespaces), []).append(row.name)
    notes = [
        f"There is no upper bound on {join_items(names, last=' or ')} "
        f"in {_format_namespaces(writer, cluster, namespaces)}."
        for namespaces, names in resources_by_namespaces.items()
    ]
    if shared_quotas := sorted({*group.shared_quotas for group in groups}):
        notes.append(f"Several groups share {join_items(shared_quotas)}, so their budgets overlap.")
    if cluster.node_autoscaler:
        notes.append(f"{cluster.node_autoscaler} adds nodes on demand, so ALLOCATABLE is not a ceiling.")
    for note in notes:
        writer.add_paragraph(note, format_label("note"))


def _format_namespaces(writer: TextWriter, cluster: ClusterSummary, namespaces: Sequence[str]) -> str:
    if len(namespaces) == cluster.namespace_count > 1:
        return "any namespace"
    return join_items(namespaces, max_count=len(namespaces) if writer.options.wide else MAX_NAMES)
