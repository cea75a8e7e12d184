"""A whatif report as the workflow commands of GitHub Actions, which annotate a file and line."""

import os.path

from kubectl_quota.errors import PluginError
from kubectl_quota.findings.context_reports import split_report
from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.report_schema import WhatIfReport
from kubectl_quota.output.commands import format_command_line
from kubectl_quota.output.text_writer import escape_control_characters
from kubectl_quota.output.whatif_sections import build_sections

_LEVELS = {"error": "error", "warning": "warning", "note": "notice"}
_MESSAGE_ESCAPES = str.maketrans({"%": "%25"})
_PROPERTY_ESCAPES = str.maketrans({"%": "%25", ":": "%3A", ",": "%2C"})


def format_annotations(report: WhatIfReport) -> str:
    """Return one command for each verdict, finding and gap. Errors come first: GitHub shows ten of each level."""
    commands = [
        _format_command("notice", [section.headline, section.scope], title=f"quota: {section.verdict}")
        for part in (split_report(report) if report.contexts else [report])
        for section in build_sections(part)
    ]

    def format_prefix(namespace: str | None) -> str:
        return f"{namespace}: " if namespace and len(report.namespaces) != 1 else ""

    for finding in report.findings:
        commands.append(_format_finding(finding, format_prefix(finding.namespace), finding.code in report.ignored))
    for gap in report.missing_data:
        level = "warning" if gap.affects_verdict else "notice"
        message = format_prefix(gap.namespace) + gap.message
        commands.append(_format_command(level, [message], title=f"quota: {gap.cause}"))
    return "".join(commands)


def format_error_annotation(error: PluginError) -> str:
    return _format_command("error", [str(error)], title="quota: no verdict")


def _format_finding(finding: Finding, prefix: str, is_ignored: bool) -> str:
    lines = list(map(str, (f"{prefix}{finding.message}", *finding.deficits, *finding.details)))
    for fix in finding.fixes:
        lines += filter(None, [f"{fix.action}: {fix.summary}", format_command_line(fix.commands), *map(str, fix.notes)])
    properties = {"title": f"quota: {finding.code}" + (f" in context {finding.context}" if finding.context else "")}
    if (location := finding.location) and os.path.isfile(location.file):
        # GitHub matches the path from the repository's root.
        file = os.path.relpath(location.file, os.environ.get("GITHUB_WORKSPACE") or ".")
        properties = {"file": file.replace(os.sep, "/"), "line": str(location.line or 1), **properties}
    return _format_command("notice" if is_ignored else _LEVELS[finding.severity], lines, **properties)


def _format_command(level: str, lines: list[str], **properties: str) -> str:
    pairs = (
        f"{name}={escape_control_characters(text).translate(_PROPERTY_ESCAPES)}" for name, text in properties.items()
    )
    message = "%0A".join(escape_control_characters(line).translate(_MESSAGE_ESCAPES) for line in lines)
    return f"::{level} {','.join(pairs)}::{message}\n"
