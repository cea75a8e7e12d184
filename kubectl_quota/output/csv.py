"""Reports for a spreadsheet, with exact amounts in cores, bytes or objects."""

import csv
import io
from collections.abc import Iterable

from kubectl_quota.findings.capacity_schema import CapacityReport, ResourceBudget
from kubectl_quota.findings.report_schema import Report
from kubectl_quota.model.quantity import ONE
from kubectl_quota.output.text_writer import escape_control_characters

_HEADER = ("namespace", "quota", "resource", "used", "hard", "free", "percent", "top holder", "scope")
_CAPACITY_HEADER = (
    *("context", "group", "resource", "allocatable", "promised", "used"),
    *("used outside quota", "unbounded namespaces"),
)
_FORMULA_PREFIXES = tuple("=+-@\uff1d\uff0b\uff0d\uff20")  # some spreadsheets take the full-width ones too


type _Cell = str | int | None
"""Text, an amount in thousandths, or nothing."""


def format_csv(rows: Iterable[Iterable[_Cell]]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(map(_format_cell, row) for row in rows)
    return buffer.getvalue()


def format_usage_csv(report: Report, headers: bool) -> str:
    has_contexts = bool(report.contexts)
    rows: list[list[_Cell]] = [[*_HEADER, *["context"] * has_contexts]] if headers else []
    for namespace in report.namespaces:
        for quota in namespace.quotas:
            labels = [" and ".join(quota.scopes), *[namespace.context] * has_contexts]
            for row in quota.resources:
                percent = None if row.percent is None else f"{row.percent:.1f}"
                amounts = (row.used, row.hard, row.free, percent) if row.enforced else (None, row.hard, None, None)
                top_consumer = row.consumers[0].object if row.consumers else None
                rows.append([namespace.name, quota.object, row.name, *amounts, top_consumer, *labels])
    return format_csv(rows)


def format_capacity_csv(report: CapacityReport) -> str:
    """Return one row for each resource: of each group with --group-by, and else of each cluster."""
    budgets: list[tuple[str | None, str | None, int | None, ResourceBudget]]
    if report.group_by:
        budgets = [(group.context, group.name, None, budget) for group in report.groups for budget in group.resources]
    else:
        budgets = [(row.context, None, row.allocatable, row) for row in report.resources]
    has_peaks = any(budget.peak is not None for *_, budget in budgets)
    rows: list[list[_Cell]] = [[*_CAPACITY_HEADER, *["peak"] * has_peaks]]
    for context, group_name, allocatable, budget in budgets:
        amounts = allocatable, budget.promised, budget.used, budget.used_outside_quota
        unbounded = " ".join(budget.unbounded_namespaces)
        rows.append([context, group_name, budget.name, *amounts, unbounded, *[budget.peak] * has_peaks])
    return format_csv(rows)


def _format_cell(cell: _Cell) -> str:
    return _format_decimal(cell) if isinstance(cell, int) else _escape_formula(cell or "")


def _format_decimal(amount: int) -> str:
    """Return `amount` exactly, in cores, bytes or objects, so that a spreadsheet can sum it."""
    whole, thousandths = divmod(abs(amount), ONE)
    digits = f"{whole}.{thousandths:03}".rstrip("0").rstrip(".")
    return f"-{digits}" if amount < 0 else digits


def _escape_formula(cell: str) -> str:
    """Return `cell` quoted if a spreadsheet would evaluate it as a formula."""
    text = escape_control_characters(cell)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_PREFIXES) else text
