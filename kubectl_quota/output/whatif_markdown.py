"""The whatif report as Markdown, for a pull request's comment or a job summary."""

from collections.abc import Iterator, Sequence

from kubectl_quota.errors import PluginError
from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.fix import Fix
from kubectl_quota.findings.messages.helm import SetValues
from kubectl_quota.findings.report_schema import WhatIfReport
from kubectl_quota.output.commands import format_command_line, format_fix_manifest
from kubectl_quota.output.findings import MAX_FINDINGS
from kubectl_quota.output.markdown import escape_markdown, format_code_block, format_markdown_table
from kubectl_quota.output.whatif_sections import UNCHANGED_HEADING, Section, build_sections
from kubectl_quota.output.whatif_tables import build_tables

_CODE_WIDTH = 100


def format_whatif_markdown(report: WhatIfReport) -> str:
    blocks = [*_format_section(section) for section in build_sections(report)]
    blocks.append("\n".join(f"- **gap**: {escape_markdown(gap.message)}" for gap in report.missing_data))
    return "\n\n".join(filter(None, blocks)) + "\n"


def format_error_markdown(error: PluginError) -> str:
    return f"### ERROR: the quota check has no verdict\n\nReason: {escape_markdown(str(error))}\n"


def _format_section(section: Section) -> Iterator[str]:
    yield f"### {section.verdict.upper()}: {escape_markdown(section.scope)}"
    yield escape_markdown(" ".join([section.headline, *section.details]))
    for table in build_tables(section, wide=False):
        yield format_markdown_table(table.header, table.rows)
        yield escape_markdown(table.footnote)
    yield _format_findings(section.other_findings)
    groups = list(section.list_fix_groups())
    for heading, fixes in groups:
        yield f"**{escape_markdown(heading)}**"
        yield "\n".join(map(_format_fix, fixes))
    if requests := dict.fromkeys(str(fix.admin_request) for _, fixes in groups for fix in fixes if fix.admin_request):
        yield "**If you may not change the policy, send this to an admin**"
        yield from (f"> {escape_markdown(request)}" for request in requests)
    if section.unchanged_findings:
        yield f"**{UNCHANGED_HEADING}**"
        yield _format_findings(section.unchanged_findings)


def _format_findings(findings: Sequence[Finding]) -> str:
    items = [f"**{finding.severity}**: {escape_markdown(str(finding.message))}" for finding in findings[:MAX_FINDINGS]]
    hidden_count = len(findings) - len(items)
    return "\n".join(f"- {item}" for item in items + [f"and {hidden_count} more"] * bool(hidden_count))


def _format_fix(fix: Fix) -> str:
    """Return `fix` as a list item."""
    summary, code = str(fix.summary), [line] if (line := format_command_line(fix.commands)) else []
    if isinstance(fix.summary, SetValues):
        summary = ", which ".join(filter(None, ["add this to the Helm command", fix.summary.format_origins()]))
        code = fix.summary.format_lines(_CODE_WIDTH)
    lines = [f"- {fix.action}: {escape_markdown(summary)}"]
    lines += [format_code_block(*code)] if code else []
    if manifest := format_fix_manifest(fix):
        lines.append(format_code_block(*manifest.splitlines(), language="yaml"))
    return "\n".join(lines + [f"  - {escape_markdown(str(note))}" for note in fix.notes])
