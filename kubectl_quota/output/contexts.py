"""Print a report of several contexts as one section for each."""

import functools
from collections.abc import Callable

from kubectl_quota.findings.context_reports import split_report
from kubectl_quota.findings.report_schema import Report
from kubectl_quota.output.text_writer import OutputOptions, escape_control_characters
lazy from kubectl_quota.output.markdown import escape_markdown

type ReportFormatter[R] = Callable[[R, OutputOptions], str]


def repeat_for_contexts[R: Report](format_report: ReportFormatter[R]) -> ReportFormatter[R]:
    """Decorate `format_report`, which formats one context, so that it prints each under a heading."""

    @functools.wraps(format_report)
    def format_sections(report: R, options: OutputOptions) -> str:
        if not report.contexts:
            return format_report(report, options)
        unread = [(f"Context {row.name} was not read: {row.error}", "") for row in report.contexts if row.error]
        sections = [(f"Context {part.context}", format_report(part, options)) for part in split_report(report)]
        return "\n".join(_format_heading(title, options) + body for title, body in (*unread, *sections))

    return format_sections


def _format_heading(text: str, options: OutputOptions) -> str:
    return f"## {escape_markdown(text)}\n\n" if options.markdown else f"=== {escape_control_characters(text)}\n"
