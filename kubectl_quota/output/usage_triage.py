"""The usage report of many namespaces: a summary, one row for each, and the findings."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import replace

from kubectl_quota.admission.quota_evaluators import STORAGE_CLASS_INFIX
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.messages.triage import RepeatedFinding
from kubectl_quota.findings.report_schema import Report, ResourceReport, UsageNamespace
from kubectl_quota.findings.text_format import format_count
from kubectl_quota.output.findings import COLORS, format_source, get_object_name, write_findings, write_next_command
from kubectl_quota.output.tables import (
    EMPTY_CELL,
    Columns,
    format_amounts,
    limit_items,
    write_hidden_count,
    write_table,
)
from kubectl_quota.output.text_writer import Cell, Styled, TextWriter

MAX_NAMESPACES = 50
MIN_REPEAT_COUNT = 3
WARNING_PERCENT = 90
_STATE_LABELS = {"blocked": "blocked", "at-risk": "at risk", "ok": "ok", "no-quota": "with no quota"}
_COLUMNS = ("NAMESPACE", "CONTEXT", "STATE", "FULLEST KEY", "USE", "REASON")
_WIDE_COLUMNS = ("NAMESPACE", "CONTEXT", "STATE", "FULLEST KEY", "USED", "HARD", "USE", "QUOTA", "REASON")
_SCRIPT_COLUMNS = ("NAMESPACE", "FULLEST KEY", "USED", "HARD", "USE", "QUOTA", "STATE", "CONTEXT", "REASON")


def write_triage(writer: TextWriter, report: Report, namespaces: Sequence[UsageNamespace]) -> None:
    options = writer.options
    if options.headers:
        writer.add_paragraph(_format_summary(report, namespaces))
    unhealthy_count = sum(namespace.reason is not None for namespace in namespaces)
    shown = limit_items(writer, namespaces, max(MAX_NAMESPACES, unhealthy_count))
    titles = _SCRIPT_COLUMNS if not options.headers else _WIDE_COLUMNS if options.wide else _COLUMNS
    rows = (_build_namespace_row(writer, namespace) for namespace in shown)
    table = [
        {title: row.get(title, EMPTY_CELL) for title in titles if report.contexts or title != "CONTEXT"} for row in rows
    ]
    write_table(writer, table, wrap=options.terminal)
    write_hidden_count(writer, len(namespaces) - len(shown), "namespace")
    if options.headers:
        writer.add_blank_line()
        findings = list(map(_qualify_namespace, report.findings)) if report.contexts else report.findings
        errors, warnings = ([item for item in findings if item.severity == level] for level in ("error", "warning"))
        write_findings(writer, errors, with_namespace=True)
        write_findings(writer, warnings if options.wide else list(_group_repeats(warnings)), with_namespace=True)
        write_next_command(writer, findings, "NAMESPACE")


def build_amount_columns(writer: TextWriter, row: ResourceReport) -> Columns:
    """Return the used, hard and free amounts of `row`, and its bar."""
    here, used, hard, free = format_amounts(
        row.name, row.used - (row.used_elsewhere or 0), row.used, row.hard, row.free
    )
    if not row.enforced:
        here = used = free = EMPTY_CELL
    share: Columns = {} if row.used_elsewhere is None else {"HERE": here}
    return share | {"USED": used, "HARD": hard, "FREE": free, "USE": _format_use(row, writer.format_bar)}


def _format_use(row: ResourceReport, format_bar: Callable[[float], str] | None = None) -> Cell:
    if not row.enforced:
        return Styled("not enforced", "yellow")
    if row.percent is None:
        return "none allowed"
    # Only a full quota reads 100%, and only an exceeded one reads more.
    if row.free > 0:
        percent = min(round(row.percent), 99)
        color = "yellow" if percent >= WARNING_PERCENT else "green"
    else:
        percent, color = max(round(row.percent), 101 if row.free else 100), "red"
    bar = format_bar(row.percent) if format_bar else ""
    return Styled(f"{bar} {percent:3}%" if bar else f"{percent}%", color)


def _format_summary(report: Report, namespaces: Sequence[UsageNamespace]) -> str:
    counts = Counter[str](namespace.state for namespace in namespaces)
    states = ", ".join(f"{counts[state]} {label}" for state, label in _STATE_LABELS.items() if counts[state])
    read_count = sum(context.error is None for context in report.contexts)
    contexts = f"{read_count} of {len(report.contexts)}" if read_count < len(report.contexts) else read_count
    source = f"{contexts} contexts" if report.contexts else format_source(report)
    return f"{format_count(len(namespaces), 'namespace')}{source and f' in {source}'}{states and f': {states}'}"


def _build_namespace_row(writer: TextWriter, namespace: UsageNamespace) -> Columns:
    row: Columns = {
        "NAMESPACE": namespace.name,
        "CONTEXT": namespace.context or EMPTY_CELL,
        "STATE": Styled(namespace.state, COLORS.get(namespace.state, "")),
        "QUOTA": "<none>",
        "REASON": namespace.reason or EMPTY_CELL,
    }
    if not (most_used := namespace.most_used_resource):
        return row
    quota, resource = most_used
    row |= build_amount_columns(writer, resource)
    row |= {"FULLEST KEY": resource.name, "QUOTA": get_object_name(quota.object)}
    if writer.options.headers and not writer.options.wide:
        row |= {"FULLEST KEY": resource.name.replace(STORAGE_CLASS_INFIX, "/"), "USE": _format_use(resource)}
    return row


def _qualify_namespace(finding: Finding) -> Finding:
    return replace(finding, namespace=f"{finding.namespace} ({finding.context})")


def _group_repeats(findings: Iterable[Finding]) -> Iterator[Finding]:
    """Yield `findings`, with the first of each frequent cause standing for the others."""
    groups: dict[FindingCode, list[Finding]] = defaultdict(list)
    for finding in findings:
        groups[finding.code].append(finding)
    for code, (first, *others) in groups.items():
        if len(others) + 1 < MIN_REPEAT_COUNT:
            yield from (first, *others)
        else:
            namespaces = list(dict.fromkeys(other.namespace for other in others if other.namespace))
            yield replace(first, details=[*first.details, RepeatedFinding(code, len(others), namespaces)])
