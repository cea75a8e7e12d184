"""The report of `whatif node/NAME` as text or Markdown."""

from collections import Counter

from kubectl_quota.findings.drain_schema import DrainReport, EvictionOutcome
from kubectl_quota.findings.text_format import format_count, join_items
from kubectl_quota.output.findings import format_source, write_findings, write_fixes, write_missing_data, write_verdict
from kubectl_quota.output.markdown_writer import create_writer
from kubectl_quota.output.tables import MAX_ROWS, Columns, limit_items, write_hidden_count, write_table
from kubectl_quota.output.text_writer import OutputOptions, Styled

MAX_FIXED_NAMESPACES = 3
_OUTCOME_CELLS: dict[EvictionOutcome, Styled] = {
    "never": Styled("never", "red"),
    "not-recreated": Styled("never: it has no controller", "yellow"),
    "delayed": Styled("after other pods stop", "yellow"),
    "immediate": Styled("at once", ""),
}
_OUTCOME_SUMMARIES: dict[EvictionOutcome, str] = {
    "never": "{} cannot be replaced",
    "not-recreated": "{} without a controller",
    "delayed": "{} must wait for quota",
    "immediate": "{} can be replaced at once",
}


def format_drain(report: DrainReport, options: OutputOptions) -> str:
    writer = create_writer(options)
    write_verdict(writer, report.verdict, _format_headline(report), format_source(report))
    affected_count = sum(eviction.outcome != "immediate" for eviction in report.evictions)
    shown = limit_items(writer, report.evictions, max(MAX_ROWS, affected_count))
    rows: list[Columns] = [
        {
            "NAMESPACE": eviction.namespace,
            "WORKLOAD": eviction.object,
            "EVICTED PODS": str(eviction.pods),
            "QUOTA ADMITS NEW PODS": _OUTCOME_CELLS[eviction.outcome],
        }
        for eviction in shown
    ]
    write_table(writer, rows, wrap=options.terminal)
    write_hidden_count(writer, len(report.evictions) - len(shown), "workload")
    writer.add_blank_line()
    write_findings(writer, report.findings, with_namespace=True)
    # Errors come first, so this is each namespace's most severe finding.
    fixes = {finding.namespace: finding.fixes for finding in reversed(report.findings) if finding.fixes}
    for namespace in limit_items(writer, list(reversed(fixes)), MAX_FIXED_NAMESPACES):
        write_fixes(writer, fixes[namespace], f"Before the drain, in namespace {namespace}")
    write_missing_data(writer, report)
    return str(writer)


def _format_headline(report: DrainReport) -> str:
    pod_counts: Counter[EvictionOutcome] = Counter()
    for eviction in report.evictions:
        pod_counts[eviction.outcome] += eviction.pods
    subject = f"Draining {join_items(report.nodes)} evicts"
    if not pod_counts:
        return f"{subject} no pods."
    outcomes = (_OUTCOME_SUMMARIES[outcome].format(count) for outcome, count in pod_counts.items())
    return f"{subject} {format_count(pod_counts.total(), 'pod')}: {', '.join(outcomes)}."
