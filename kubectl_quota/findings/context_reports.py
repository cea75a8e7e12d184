"""Merge the reports of several contexts into one, and split it again."""

from collections.abc import Mapping

from msgspec.structs import asdict, replace

from kubectl_quota.errors import PluginError
from kubectl_quota.findings.report_schema import ContextReport, EvaluatedNamespace, Report, WhatIfReport
from kubectl_quota.findings.verdict import compute_verdict, select_worst_verdict, sort_by_severity
from kubectl_quota.model.missing_data import MissingData


def merge_reports[R: Report](reports: Mapping[str, R], errors: Mapping[str, PluginError]) -> R:
    """Return `reports`, by context, as one whose rows name their context. Each of `errors` is a deciding gap."""
    row_fields = {*_list_row_fields(report) for report in reports.values()}
    rows = {
        field: [
            replace(row, context=name or None) for name, report in reports.items() for row in getattr(report, field)
        ]
        for field in row_fields
    }
    merged = replace(next(iter(reports.values())), **rows)
    if len(reports) == 1 and not errors:
        return merged
    merged = replace(
        merged,
        context=None,
        snapshot_taken=min(filter(None, (report.snapshot_taken for report in reports.values())), default=None),
        contexts=[
            *(ContextReport(name, report.snapshot_taken) for name, report in reports.items()),
            *(ContextReport(name, error=str(error)) for name, error in errors.items()),
        ],
        findings=sort_by_severity(merged.findings),
        missing_data=[*build_context_gaps(errors), *merged.missing_data],
    )
    return _update_verdict(merged)


def build_context_gaps(errors: Mapping[str, PluginError]) -> list[MissingData]:
    return [
        MissingData("unavailable", None, f"could not read context {name}: {error}", True, str(error), context=name)
        for name, error in errors.items()
    ]


def split_report[R: Report](report: R) -> list[R]:
    """Return the part of `report` for each context that was read."""
    parts = []
    for context in (context for context in report.contexts if context.error is None):
        rows = {
            field: [row for row in getattr(report, field) if row.context == context.name]
            for field in _list_row_fields(report)
        }
        part = replace(report, context=context.name, snapshot_taken=context.snapshot_taken, contexts=[], **rows)
        parts.append(_update_verdict(part))
    return parts


def _list_row_fields(report: Report) -> list[str]:
    """Return the fields of `report` that hold rows with a `context`, such as `namespaces` and `findings`."""
    lists = {field: value for field, value in asdict(report).items() if isinstance(value, list)}
    return [field for field, rows in lists.items() if rows and hasattr(rows[0], "context")]


def _update_verdict[R: Report](report: R) -> R:
    """Set the verdict of `report`, if it has one, to the worst of its namespaces and its gaps."""
    if not isinstance(report, WhatIfReport):
        return report
    gap_verdict = compute_verdict([], report.missing_data, report.ignored)
    verdicts = [row.verdict for row in report.namespaces if isinstance(row, EvaluatedNamespace)]
    return replace(report, verdict=select_worst_verdict(gap_verdict, *verdicts))
