"""The usage report of one namespace, as text or Markdown."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from kubectl_quota.admission.quota_evaluators import is_extended
from kubectl_quota.controllers.generated_names import group_by_name_pattern
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.report_schema import (
    LimitRangeReport,
    LimitReport,
    QuotaReport,
    Report,
    ResourceReport,
    UsageNamespace,
    WorkloadReport,
)
from kubectl_quota.model.quantity import format_quantity
from kubectl_quota.output.findings import (
    format_source,
    get_object_name,
    write_findings,
    write_missing_data,
    write_next_command,
)
from kubectl_quota.output.markdown_writer import create_writer
from kubectl_quota.output.peaks import write_peaks
from kubectl_quota.output.tables import (
    EMPTY_CELL,
    MAX_ROWS,
    Columns,
    format_amounts,
    format_optional_amount,
    limit_items,
    write_hidden_count,
    write_table,
)
from kubectl_quota.output.text_writer import Cell, OutputOptions, Styled, TextWriter
from kubectl_quota.output.usage_triage import build_amount_columns, write_triage

MAX_CONSUMERS = 3
MIN_FULL_TABLE_WIDTH = 100
_NEXT_ROLLOUT_CELLS: dict[str | None, Cell] = {
    "stuck": Styled("stuck", "red"),
    "throttled": Styled("throttled", "yellow"),
}


def format_usage(report: Report, options: OutputOptions, across_namespaces: bool) -> str:
    """Return `report` as text or Markdown. Without `options.headers` it has only table rows, and all of them."""
    writer = create_writer(options)
    namespaces = [namespace for namespace in report.namespaces if isinstance(namespace, UsageNamespace)]
    if across_namespaces or report.contexts:
        write_triage(writer, report, namespaces)
    else:
        _write_namespace(writer, report, namespaces[0])
    if writer.options.headers:
        write_peaks(writer, namespaces)
        write_missing_data(writer, report)
    return str(writer)


def _write_namespace(writer: TextWriter, report: Report, namespace: UsageNamespace) -> None:
    if writer.options.headers:
        release = namespace.release and f"release {namespace.release}"
        writer.add_paragraph(", ".join(filter(None, [f"Namespace {namespace.name}", release, format_source(report)])))
    quotas = namespace.quotas
    if len(quotas) > MAX_ROWS:
        quotas = sorted(quotas, key=_get_max_percent, reverse=True)
    for quota in _limit_sections(writer, quotas, "quota"):
        _write_quota(writer, quota, is_release=bool(namespace.release))
    errors = (finding for finding in report.findings if finding.severity == "error")
    blocked_refs = {finding.target for finding in errors if finding.code != FindingCode.OOM_DEFAULT_LIMIT}
    _write_workloads(writer, namespace.workloads, blocked_refs)
    for limit_range in _limit_sections(writer, namespace.limit_ranges, "limit range"):
        _write_limit_range(writer, limit_range)
    if writer.options.headers:
        writer.add_blank_line()
        # Separately, so that many errors do not cut off a tripped threshold.
        for _, findings in groupby(report.findings, key=lambda finding: finding.severity == "error"):
            write_findings(writer, list(findings))
        write_next_command(writer, report.findings, namespace.name)


def _limit_sections[T](writer: TextWriter, sections: Sequence[T], noun: str) -> Iterator[T]:
    """Yield the first `sections`, then write the count of the rest."""
    shown = limit_items(writer, sections)
    yield from shown
    if hidden_count := len(sections) - len(shown):
        writer.add_blank_line()
        write_hidden_count(writer, hidden_count, noun)


# Quotas.


def _get_max_percent(quota: QuotaReport) -> float:
    return max((row.percent or 0 for row in quota.resources), default=0)


def _write_quota(writer: TextWriter, quota: QuotaReport, is_release: bool) -> None:
    """Write `quota`. If `is_release`, its consumers are those of one release, whose total gets a column."""
    heading = quota.object + (f", for scope {' and '.join(quota.scopes)}" if quota.scopes else "")
    rows: list[Columns] = []
    for row in quota.resources:
        total = format_quantity(row.name, sum(consumer.amount for consumer in row.consumers))
        release_column: Columns = {"RELEASE": total if row.enforced else EMPTY_CELL} if is_release else {}
        rows.append({"RESOURCE": row.name} | release_column | build_amount_columns(writer, row))
    if not rows:
        if writer.options.headers:
            writer.add_heading(heading)
            writer.add_paragraph("It sets no limits.")
        return
    width = writer.get_remaining_width([list(rows[0]), *(list(row.values()) for row in rows)])
    for columns, row in zip(rows, quota.resources, strict=True):
        columns["TOP CONSUMERS"] = _format_consumers(row, _list_consumers(row, is_release, is_brief=True), width)
    write_table(writer, rows, heading, [quota.object])
    if writer.options.wide:
        consumer_rows: list[Columns] = [
            {"RESOURCE": row.name, "AMOUNT": format_quantity(row.name, amount), "CONSUMER": name}
            for row in quota.resources
            for name, amount in _list_consumers(row, is_release, is_brief=False)
        ]
        write_table(writer, consumer_rows, row_prefix=[quota.object])


def _list_consumers(row: ResourceReport, is_release: bool, *, is_brief: bool) -> list[tuple[str, int]]:
    """Return the name and amount of each consumer of `row`, largest first. `is_brief` sums generated names."""
    amounts: dict[str, int] = {consumer.object: consumer.amount for consumer in row.consumers}
    if is_brief:
        consumers = [(get_object_name(ref), amount) for ref, amount in group_by_name_pattern(amounts).items()]
    else:
        consumers = list(amounts.items())
    elsewhere = row.used_elsewhere or 0
    others = [] if is_release else [("(other projects)", elsewhere), ("(unseen)", (row.unattributed or 0) - elsewhere)]
    return sorted(consumers + [other for other in others if other[1] > 0], key=lambda consumer: -consumer[1])


def _format_consumers(row: ResourceReport, consumers: Sequence[tuple[str, int]], width: int) -> str:
    """Return as many of `consumers` as fit in `width`, and at least one."""
    largest = consumers[:MAX_CONSUMERS]
    amounts = format_amounts(row.name, row.used, row.hard, row.free, *(amount for _, amount in largest))[3:]
    items = [f"{name} {amount}" for (name, _), amount in zip(largest, amounts, strict=True)]
    text = EMPTY_CELL
    for count in range(len(items), 0, -1):
        text = ", ".join(items[:count]) + (f" and {len(consumers) - count} more" if len(consumers) > count else "")
        if len(text) <= width:
            break
    return text


# Workloads.


def _write_workloads(writer: TextWriter, workloads: Sequence[WorkloadReport], blocked_refs: set[str | None]) -> None:
    if not workloads:
        return
    shown = limit_items(writer, workloads)
    has_history = writer.options.headers and any(workload.peak for workload in shown)
    is_measured = has_history or any(workload.measured for workload in shown)
    is_brief = is_measured and writer.options.width < MIN_FULL_TABLE_WIDTH
    device_keys = sorted({key for workload in shown for key in workload.pod_cost | workload.held if _is_device(key)})
    rows = []
    for workload in shown:
        is_blocked = workload.object in blocked_refs
        is_missing_pods = is_blocked and workload.pods < workload.replicas and writer.options.headers
        pods = Styled(f"{workload.pods} of {workload.replicas}", "red") if is_missing_pods else str(workload.pods)
        requests: Columns = {"WORKLOAD": workload.object, "PODS": pods}
        requests |= _build_request_columns(workload, is_measured, has_history)
        devices = _build_device_columns(workload, device_keys)
        next_rollout = _NEXT_ROLLOUT_CELLS.get(workload.next_rollout, EMPTY_CELL)
        headroom = {
            "CAN ADD": _format_headroom(workload),
            "NEXT ROLLOUT": Styled("blocked now", "red") if is_blocked else next_rollout,
            "MAX REPLICAS": _format_max_replicas(workload, is_brief),
        }
        # Scripts count the columns of --no-headers, so the optional ones come last there.
        rows.append(requests | devices | headroom if writer.options.headers else requests | headroom | devices)
    use = "their measured use" if has_history else "one sample of their use"
    write_table(writer, rows, "Requests by workload" + f", beside {use}" * is_measured)
    write_hidden_count(writer, len(workloads) - len(shown), "workload")
    if writer.options.wide:
        write_table(writer, [*_list_cost_rows(workload) for workload in shown], "One pod of each, by container")


def _is_device(key: str) -> bool:
    return key.startswith("requests.") and is_extended(key.removeprefix("requests."))


def _build_request_columns(workload: WorkloadReport, is_measured: bool, has_history: bool) -> Columns:
    columns: Columns = {}
    for name, peak_title, sample_title in (("cpu", "CPU P95", "CPU USE"), ("memory", "MEM PEAK", "MEM USE")):
        columns[name.upper()] = format_quantity(name, workload.held.get(f"requests.{name}", 0))
        if is_measured:
            title, amounts = (peak_title, workload.peak) if has_history else (sample_title, workload.measured)
            columns[title] = format_optional_amount(name, (amounts or {}).get(name))
    return columns


def _build_device_columns(workload: WorkloadReport, keys: Sequence[str]) -> Columns:
    """Return a column for each of `keys`. Its title omits the vendor if there is only one."""
    return {
        key.partition("/" if len(keys) == 1 else ".")[2].upper(): format_quantity(key, workload.held.get(key, 0))
        for key in keys
    }


def _format_headroom(workload: WorkloadReport) -> Cell:
    if (pod_count := workload.additional_pod_count) is None:
        return EMPTY_CELL
    return Styled(f"{pod_count} more", "" if pod_count else "yellow")


def _format_max_replicas(workload: WorkloadReport, is_brief: bool) -> Cell:
    max_replicas, fitting_replicas = workload.max_replicas, workload.replicas_that_fit
    if max_replicas is None:
        return EMPTY_CELL
    if fitting_replicas is not None and fitting_replicas < max_replicas:
        return Styled(f"{max_replicas}, {'' if is_brief else 'but only '}{fitting_replicas} fit", "yellow")
    cpu = workload.pod_cost.get("requests.cpu", 0) * max_replicas
    return f"{max_replicas} ({format_quantity('cpu', cpu)} cpu)" if cpu and not is_brief else str(max_replicas)


def _list_cost_rows(workload: WorkloadReport) -> Iterator[Columns]:
    for part in workload.pod_cost_parts:
        yield {
            "WORKLOAD": workload.object,
            "CONTAINER": part.container,
            "RESOURCE": part.resource,
            "AMOUNT": format_quantity(part.resource, part.amount),
            "SOURCE": part.source,
        }


# LimitRanges.


def _write_limit_range(writer: TextWriter, limit_range: LimitRangeReport) -> None:
    for limit_type, limits in groupby(limit_range.limits, key=lambda limit: limit.type):
        row_prefix = limit_range.object, limit_type
        write_table(writer, list(map(_build_limit_row, limits)), ", per ".join(row_prefix), row_prefix)


def _build_limit_row(limit: LimitReport) -> Columns:
    name = limit.resource
    return {
        "RESOURCE": name,
        "MIN": format_optional_amount(name, limit.min),
        "DEFAULT REQUEST": format_optional_amount(name, limit.default_request),
        "DEFAULT LIMIT": format_optional_amount(name, limit.default),
        "MAX": format_optional_amount(name, limit.max),
        "MAX RATIO": format_optional_amount("", limit.max_limit_request_ratio),
    }
