"""The report of `whatif -A` as text or Markdown."""

from kubectl_quota.findings.policy_schema import NamespaceImpact, PolicyReport
from kubectl_quota.findings.text_format import format_count, join_items
from kubectl_quota.output.contexts import repeat_for_contexts
from kubectl_quota.output.findings import COLORS, format_source, write_missing_data, write_verdict
from kubectl_quota.output.markdown_writer import create_writer
from kubectl_quota.output.tables import EMPTY_CELL, Columns, limit_items, write_hidden_count, write_table
from kubectl_quota.output.text_writer import OutputOptions, Styled

MAX_NAMESPACES = 50


@repeat_for_contexts
def format_policy(report: PolicyReport, options: OutputOptions) -> str:
    writer = create_writer(options)
    write_verdict(writer, report.verdict, _format_headline(report), format_source(report))
    notable = [impact for impact in report.impacts if options.wide or _is_notable(impact)]
    shown = limit_items(writer, notable, MAX_NAMESPACES)
    write_table(writer, list(map(_build_impact_row, shown)), wrap=options.terminal)
    write_hidden_count(writer, len(notable) - len(shown), "namespace")
    rows: list[Columns] = [
        {
            "POLICY": value.object,
            "FIELD": f"{value.field} {value.resource}",
            "PROPOSED": str(value.proposed),
            "NO NEW ERRORS": str(value.without_errors),
            "NO NEW WARNINGS": str(value.without_warnings),
        }
        for value in report.safe_values
    ]
    heading = "The nearest values that cause no new problem in any namespace" * bool(rows)
    write_table(writer, rows, heading, wrap=options.terminal)
    if any(impact.reason for impact in report.impacts):
        names = join_items(impact.namespace for impact in report.impacts if impact.unresolved)
        unresolved = f"No change of a value helps {names}. " if names else ""
        writer.add_blank_line()
        writer.add_paragraph(f"{unresolved}For the fixes in one namespace, run this with -n in place of -A.")
    write_missing_data(writer, report)
    return str(writer)


def _is_notable(impact: NamespaceImpact) -> bool:
    return bool(impact.reason) or not {impact.before, impact.after} <= {"ok", "no-quota"}


def _format_headline(report: PolicyReport) -> str:
    broken_count = sum(impact.severity == "error" for impact in report.impacts)
    at_risk_count = sum(impact.severity == "warning" for impact in report.impacts)
    unhealthy_count = sum(not impact.reason and impact.after in ("blocked", "at-risk") for impact in report.impacts)
    total = format_count(len(report.impacts), "namespace")
    risk = f", and puts {at_risk_count} at risk" if at_risk_count else ""
    unhealthy = format_count(unhealthy_count, "namespace")
    existing = f" It does not worsen the existing problems of {unhealthy}." if unhealthy_count else ""
    if report.verdict == "blocked" and not broken_count:
        existing += " --only-new leaves those out of the verdict."
    return f"The change breaks {broken_count or 'none'} of {total}{risk}.{existing}"


def _build_impact_row(impact: NamespaceImpact) -> Columns:
    before, after = (Styled(state, COLORS.get(state, "")) for state in (impact.before, impact.after))
    return {"NAMESPACE": impact.namespace, "BEFORE": before, "AFTER": after, "NEW PROBLEM": impact.reason or EMPTY_CELL}
