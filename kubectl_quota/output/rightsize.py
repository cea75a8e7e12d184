"""The rightsize report as text, Markdown or CSV."""

from collections.abc import Sequence

from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.messages.helm import SetValues
from kubectl_quota.findings.messages.rightsize import format_hours
from kubectl_quota.findings.rightsize_schema import ContainerReport, QuotaSaving, RightsizeNamespace, RightsizeReport
from kubectl_quota.findings.text_format import join_items
from kubectl_quota.output.commands import format_command
from kubectl_quota.output.csv import format_csv
from kubectl_quota.output.findings import format_source, write_findings, write_fixes, write_missing_data
from kubectl_quota.output.markdown_writer import create_writer
from kubectl_quota.output.tables import EMPTY_CELL, Columns, format_amounts, format_optional_amount, write_table
from kubectl_quota.output.text_writer import Cell, OutputOptions, Styled, TextWriter

_SPARK_LEVELS = "▁▂▃▄▅▆▇█"
_STATISTICS = {"cpu": "P95", "memory": "PEAK"}
_KEYS = ("requests.cpu", "limits.cpu", "requests.memory", "limits.memory")
_CSV_HEADER = (
    *("context", "namespace", "object", "container", "measured hours", "cpu p95", "memory peak"),
    *(f"{column} {key}" for column in ("current", "recommended") for key in _KEYS),
)


def format_rightsize_csv(report: RightsizeReport) -> str:
    rows: list[Sequence[str | int | None]] = [_CSV_HEADER]
    for namespace in _list_namespaces(report):
        for row in namespace.containers:
            hours = None if row.measured_hours is None else str(row.measured_hours)
            amounts = [row.measured.get("cpu"), row.measured.get("memory")]
            amounts += (values.get(key) for values in (row.current, row.recommended or {}) for key in _KEYS)
            rows.append([namespace.context, namespace.name, row.object, row.container, hours, *amounts])
    return format_csv(rows)


def _list_namespaces(report: RightsizeReport) -> list[RightsizeNamespace]:
    return [namespace for namespace in report.namespaces if isinstance(namespace, RightsizeNamespace)]


def format_rightsize(report: RightsizeReport, options: OutputOptions) -> str:
    writer = create_writer(options)
    findings: dict[tuple[str | None, str | None], list[Finding]] = {}
    for finding in report.findings:
        findings.setdefault((finding.context, finding.namespace), []).append(finding)
    for namespace in _list_namespaces(report):
        source = f"context {namespace.context}" if report.contexts else format_source(report)
        _write_namespace(writer, namespace, findings.get((namespace.context, namespace.name), []), source)
    if not report.namespaces:
        writer.add_paragraph("No namespace has a workload.")
    write_missing_data(writer, report)
    return str(writer)


def _write_namespace(
    writer: TextWriter, namespace: RightsizeNamespace, findings: Sequence[Finding], source: str
) -> None:
    steps = [finding for finding in findings if finding.code == FindingCode.RIGHTSIZE_STEP]
    others = [finding for finding in findings if finding.code != FindingCode.RIGHTSIZE_STEP]
    window = f"the last {format_hours(namespace.window_hours)}" if namespace.window_hours else ""
    writer.add_heading(_format_headline(namespace, bool(steps)))
    writer.add_paragraph(", ".join(filter(None, [f"namespace {namespace.name}", source, window])))
    for resource in _STATISTICS:
        rows = [_build_container_row(writer, namespace, row, resource) for row in namespace.containers]
        write_table(writer, rows, wrap=writer.options.terminal)
    if steps:
        write_table(writer, list(map(_build_saving_row, namespace.savings)))
    writer.add_blank_line()
    write_findings(writer, others)
    write_fixes(writer, (*finding.fixes for finding in others), "For the values that do not fit")
    if steps:
        writer.add_heading("In this order" if len(steps) > 1 else "To apply it")
    for number, step in enumerate(steps, 1):
        _write_step(writer, f"  {number}. ", step)


def _format_headline(namespace: RightsizeNamespace, has_steps: bool) -> str:
    if not namespace.containers:
        return "There is no workload to size."
    if all(row.recommended is None for row in namespace.containers):
        return "There is not enough history for a recommendation."
    if not has_steps:
        is_sized = all(row.recommended in (None, row.current) for row in namespace.containers)
        return "The requests and limits match the measured use." if is_sized else "No step applies the recommendations."
    freed = {row.resource: row for row in namespace.savings if row.freed > 0}.values()
    amounts = ["{} of {} ".format(*format_amounts(row.resource, row.freed, row.hard)) + row.resource for row in freed]
    consequence = f", so {join_items(namespace.unblocks, max_count=3)}" if namespace.unblocks else ""
    return f"Right-sizing frees {join_items(amounts) or 'no quota'}{consequence}."


def _build_container_row(
    writer: TextWriter, namespace: RightsizeNamespace, row: ContainerReport, resource: str
) -> Columns:
    def format_recommended(key: str) -> Cell:
        amount = (row.recommended or {}).get(key)
        is_kept = amount is not None and amount == row.current.get(key)
        return Styled("keep", "dim") if is_kept else format_optional_amount(resource, amount)

    request_key, limit_key = f"requests.{resource}", f"limits.{resource}"
    statistic = "USE NOW" if namespace.window_hours is None else _STATISTICS[resource]
    has_trend = writer.options.terminal and resource == "cpu"
    has_partial_history = row.measured_hours is not None and row.measured_hours < (namespace.window_hours or 0) - 1
    remarks = {
        "HPA": row.autoscaled,
        "OOMKilled": row.oom_killed and resource == "memory",
        f"only {row.measured_hours}h": has_partial_history,
    }
    return {
        "CONTAINER": f"{row.object} {row.container}",
        f"{resource.upper()} REQUEST": format_optional_amount(resource, row.current.get(request_key)),
        f"{resource.upper()} LIMIT": format_optional_amount(resource, row.current.get(limit_key)),
        statistic: format_optional_amount(resource, row.measured.get(resource)),
        "TREND": _format_sparkline(row.cpu_trend) if has_trend else EMPTY_CELL,
        "NEW REQUEST": format_recommended(request_key),
        "NEW LIMIT": format_recommended(limit_key),
        "NOTE": ", ".join(text for text, applies in remarks.items() if applies) or EMPTY_CELL,
    }


def _format_sparkline(values: Sequence[int | None]) -> str:
    if not (highest := max(filter(None, values), default=0)):
        return EMPTY_CELL
    top_level = len(_SPARK_LEVELS) - 1
    return "".join("·" if value is None else _SPARK_LEVELS[value * top_level // highest] for value in values)


def _build_saving_row(row: QuotaSaving) -> Columns:
    hard, change, sufficient = format_amounts(row.resource, row.hard, -row.freed, row.sufficient)
    return {
        "QUOTA": row.quota,
        "RESOURCE": row.resource,
        "HARD": hard,
        "CHANGE IN USED": "+" * (row.freed < 0) + change,
        "NEEDED AFTER": sufficient,
    }


def _write_step(writer: TextWriter, label: str, step: Finding) -> None:
    fix, indent = step.fixes[0], " " * len(label)
    writer.add_paragraph(" ".join(map(str, (step.message, *fix.notes))), label)
    for command in fix.commands:
        writer.add_verbatim(format_command(command), indent)
    if isinstance(fix.summary, SetValues):
        for line in fix.summary.format_lines(writer.options.width - len(indent)):
            writer.add_verbatim(line, indent)
    elif not fix.commands:
        writer.add_paragraph(str(fix.summary), indent)
