"""The tables of a whatif report: what changes, and each quota's arithmetic."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from kubectl_quota.admission.quota_evaluators import get_requirement_key
from kubectl_quota.findings.messages.future_capacity import NeighborCannotRun
from kubectl_quota.findings.report_schema import ObjectChange, QuotaReport
from kubectl_quota.findings.text_format import join_items
from kubectl_quota.model import kinds
from kubectl_quota.model.quantity import format_quantities, format_quantity
from kubectl_quota.output.text_writer import Cell, Styled
from kubectl_quota.output.whatif_sections import Section, list_largest_deficits

_MAX_QUOTAS = 10
_MAX_CHANGES = 10
_MAX_COST_COLUMNS = 2
_ACTION_ORDER = ("delete", "rollout", "scale", "create", "update", "none")
_UNLISTED_LABELS = {"create": "Also created", "none": "Unchanged"}
_MAX_UNLISTED_NAMES = 3
_NEEDED_TITLES = {
    "hook": "NEEDED FOR HOOKS",
    "apply": "NEEDED TO APPLY",
    "rollout": "NEEDED TO FINISH",
    "max-replicas": "NEEDED AT MAXIMUM",
    "next-rollout": "NEEDED FOR NEXT ROLLOUT",
}
_STAGE_ORDER = ("", *_NEEDED_TITLES)


class Table(NamedTuple):
    header: list[str]
    rows: list[list[Cell]]
    footnote: str = ""


def build_tables(section: Section, wide: bool) -> Iterator[Table]:
    if change_table := _build_change_table(section, wide):
        yield change_table
    needed = {(item.quota, item.resource): item.needed for item in list_largest_deficits(section.tabulated_findings)}
    exceeded_quotas = {quota for quota, _ in needed}
    quotas = sorted(section.namespace.quotas, key=lambda quota: quota.object not in exceeded_quotas)
    tables = [table for quota in quotas if (table := _build_quota_table(section, quota, needed, wide)).rows]
    yield from tables if wide else tables[:_MAX_QUOTAS]


def _build_change_table(section: Section, wide: bool) -> Table | None:
    """Return the workloads that change, the deletions and the objects with findings; the rest is in its footnote."""
    targets = {finding.target for finding in section.findings}
    changes = sorted(
        section.namespace.changes, key=lambda change: (change.object not in targets, _ACTION_ORDER.index(change.action))
    )
    listed = [
        change
        for change in changes
        if change.action != "none"
        and (wide or change.pod_cost is not None or change.action == "delete" or change.object in targets)
    ]
    if not wide:  # an assumed deletion is never left out
        listed = [change for index, change in enumerate(listed) if index < _MAX_CHANGES or change.action == "delete"]
    if not listed:
        return None
    keys = _select_cost_keys(section, listed)
    has_replicas = any(change.replicas is not None or change.replicas_before is not None for change in listed)
    header = ["CHANGE", "OBJECT", *["REPLICAS"] * has_replicas, *(_format_cost_title(key, len(keys)) for key in keys)]
    rows: list[list[Cell]] = [
        [
            Styled(change.action, "yellow" * (change.action == "delete")),
            change.object + (f" ({change.role})" if change.role else ""),
            *[_format_transition(change.replicas_before, change.replicas)] * has_replicas,
            *(_format_cost(change, key) for key in keys),
        ]
        for change in listed
    ]
    listed_ids = set(map(id, listed))
    unlisted = defaultdict(list)
    for change in changes:
        if id(change) not in listed_ids:
            unlisted[_UNLISTED_LABELS.get(change.action, "Also updated")].append(change.object)
    sentences = (f"{label}: {join_items(names, max_count=_MAX_UNLISTED_NAMES)}." for label, names in unlisted.items())
    return Table(header, rows, " ".join(sentences))


def _select_cost_keys(section: Section, changes: list[ObjectChange]) -> list[str]:
    """Return the pod resources with a deficit, or else those that a quota limits."""
    exceeded_keys = [resource for finding in section.deciding_findings for resource in finding.resources]
    limited_keys = [row.name for quota in section.namespace.quotas for row in quota.resources]
    present = {*(change.pod_cost or {}) | (change.pod_cost_before or {}) for change in changes}
    for names in (exceeded_keys, limited_keys):
        if keys := [key for key in dict.fromkeys(map(get_requirement_key, names)) if key and key in present]:
            return keys[:_MAX_COST_COLUMNS]
    return []


def _format_cost_title(key: str, column_count: int) -> str:
    """Return a title such as "CPU REQUEST PER POD" for `key`, shortened if there are several columns."""
    requirement_type, _, resource = key.partition(".")
    name, suffix = (resource.rpartition("/")[2], " per pod") if column_count == 1 else (resource, "/pod")
    return f"{name} {requirement_type.removesuffix('s')}{suffix}".upper()


def _format_cost(change: ObjectChange, key: str) -> str:
    costs = change.pod_cost_before, change.pod_cost
    return _format_transition(*(None if cost is None else format_quantity(key, cost.get(key, 0)) for cost in costs))


def _format_transition(before: object, after: object) -> str:
    return " → ".join(dict.fromkeys(str(value) for value in (before, after) if value is not None))


def _build_quota_table(
    section: Section, quota: QuotaReport, needed: Mapping[tuple[str, str], int], wide: bool
) -> Table:
    """Return the keys of `quota` that change or have a deficit. One column has the limit that clears it."""
    has_deficit = any((quota.object, row.name) in needed for row in quota.resources)
    namespace = section.namespace
    is_applied = any(change.action != "none" for change in namespace.changes)
    columns = {"AFTER APPLY" if is_applied else "WITH ALL PODS": [row.after_apply for row in quota.resources]}
    if columns.get("WITH ALL PODS") == [row.used for row in quota.resources]:
        columns.clear()
    if wide or not has_deficit:
        columns["PEAK IN ROLLOUT"] = [row.during_rollout for row in quota.resources]
        columns["AT MAX REPLICAS"] = [row.at_max_replicas for row in quota.resources]
    columns = {title: amounts for title, amounts in columns.items() if amounts and None not in amounts}
    rows: list[list[Cell]] = []
    for index, row in enumerate(quota.resources):
        amounts = [row.used, *(column[index] or 0 for column in columns.values())]
        need = needed.get((quota.object, row.name), 0)
        # A peak above the limit may only delay a rollout, so the findings decide whether it is a deficit.
        excess = max(0, (need or max(row.after_apply or 0, row.at_max_replicas or 0)) - row.hard)
        if wide or need or excess or len(set(amounts)) > 1:
            *cells, need_text, hard, excess_text = format_quantities(row.name, *amounts, need, row.hard, excess)
            status: Cell = Styled(f"over by {excess_text}", "red") if excess else ""
            if not excess and "PEAK IN ROLLOUT" in columns and (row.during_rollout or 0) > row.hard:
                status = "some pods wait"
            rows.append([row.name, *cells, *[need_text if need else "-"] * has_deficit, hard, status])
    runs = [workload.object for workload in namespace.workloads if workload.kind == kinds.CRON_JOB.name]
    footnote = f"({next(iter(columns))} includes one run of {join_items(runs)})" if runs and columns else ""
    return Table(
        [quota.object, "NOW", *columns, *[_get_needed_title(section)] * has_deficit, "HARD", ""], rows, footnote
    )


def _get_needed_title(section: Section) -> str:
    findings = section.tabulated_findings
    stage = max((finding.stage or "" for finding in findings), key=_STAGE_ORDER.index, default="")
    if stage == "rollout" and section.verdict != "blocked":
        return "NEEDED FOR ROLLOUT"
    if findings and isinstance(findings[0].message, NeighborCannotRun):
        return "NEEDED FOR NEXT RUN"
    return _NEEDED_TITLES.get(stage, "NEEDED")
