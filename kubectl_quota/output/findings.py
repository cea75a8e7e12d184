"""Findings, the arithmetic behind them and their fixes, as text."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from kubectl_quota.admission.quota_evaluators import get_requirement_key
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.fix import Fix
from kubectl_quota.findings.messages.fixes import CombinedChanges
from kubectl_quota.findings.messages.helm import SetValues
from kubectl_quota.findings.report_schema import NamespaceReport, Report, WorkloadReport
from kubectl_quota.findings.text_format import format_age, format_plugin_command
from kubectl_quota.model import kinds
from kubectl_quota.model.quantity import format_quantities
from kubectl_quota.output.commands import format_command, format_fix_manifest
from kubectl_quota.output.tables import limit_items, write_hidden_count
from kubectl_quota.output.text_writer import Styled, TextWriter

COLORS = {
    "error": "red",
    "warning": "yellow",
    "blocked": "red",
    "unknown": "yellow",
    "at-risk": "yellow",
    "fits": "green",
}
MAX_FINDINGS = 8
_MAX_DEFICITS = 3
_LABEL_WIDTH = 9


def format_label(text: str, color: str = "") -> Styled:
    return Styled(text.ljust(_LABEL_WIDTH), color or COLORS.get(text.lower(), "dim"))


def format_source(report: Report) -> str:
    """Return the context and the snapshot age of `report`."""
    parts = [f"context {report.context}"] if report.context else []
    if taken := report.snapshot_taken:
        parts.append(f"snapshot taken {format_age(datetime.fromisoformat(taken), datetime.now(UTC))} ago")
    return ", ".join(parts)


def write_verdict(writer: TextWriter, verdict: str, headline: str, *details: str) -> None:
    writer.add_paragraph(headline, format_label(verdict.upper()))
    for line in filter(None, details):
        writer.add_paragraph(line, format_label(""))


def write_next_command(writer: TextWriter, findings: Sequence[Finding], namespace: str) -> None:
    """Write the command that has the fixes for `findings`, which come without any."""
    has_errors = any(finding.severity == "error" for finding in findings)
    if has_errors or any(finding.deficits and finding.severity == "warning" for finding in findings):
        command = format_plugin_command("explain" if has_errors else "whatif", namespace=namespace)
        writer.add_blank_line()
        writer.add_paragraph(f"For the fixes, run {command}.")


def write_findings(writer: TextWriter, findings: Sequence[Finding], with_namespace: bool = False) -> None:
    shown = limit_items(writer, findings, MAX_FINDINGS)
    written_lines: set[str] = set()
    for finding in shown:
        prefix = f"{finding.namespace}: " if with_namespace and finding.namespace else ""
        writer.add_paragraph(prefix + str(finding.message), format_label(finding.severity))
        deficits = sorted(finding.deficits, key=lambda deficit: deficit.hard / max(1, deficit.needed))
        deficit_count = 0 if finding.severity == "note" else None if writer.options.wide else _MAX_DEFICITS
        for line in map(str, (*deficits[:deficit_count], *finding.details)):
            if prefix + line not in written_lines:  # many findings may share one deficit
                written_lines.add(prefix + line)
                writer.add_paragraph(line, format_label(""))
    write_hidden_count(writer, len(findings) - len(shown), "finding", format_label(""))


def write_missing_data(writer: TextWriter, report: Report) -> None:
    writer.add_blank_line()
    for gap in report.missing_data:
        prefix = f"{gap.namespace}: " if len(report.namespaces) > 1 and gap.namespace else ""
        writer.add_paragraph(
            f"{prefix}{gap.message[0].upper()}{gap.message[1:]}.", format_label("gap", "yellow" * gap.affects_verdict)
        )


def write_pod_resources(writer: TextWriter, namespace: NamespaceReport, finding: Finding) -> None:
    """Write the pod's containers and their amounts, for the resources of `finding`."""
    workload = next((row for row in namespace.workloads if row.object == finding.workload), None)
    keys = {get_requirement_key(resource) for resource in finding.resources}
    if not finding.deficits and finding.code != FindingCode.LIMITRANGE_MIN:
        keys |= {f"limits.{resource}" for resource in finding.resources}
    if workload:
        for key in filter(keys.__contains__, workload.pod_cost):
            write_container_amounts(writer, workload, key)


def write_container_amounts(writer: TextWriter, workload: WorkloadReport, key: str) -> None:
    requirement_type, _, resource = key.partition(".")
    parts = [part for part in workload.pod_cost_parts if part.resource == key]
    total, *amounts = format_quantities(key, workload.pod_cost[key], *(part.amount for part in parts))
    subject = workload.object if workload.kind == kinds.POD.name else f"One pod of {workload.object}"
    verb = "requests" if requirement_type == "requests" else "is limited to"
    writer.add_heading(f"{subject} {verb} {total} {resource}")
    writer.add_table(
        None, ((part.container, amount, part.source) for part, amount in zip(parts, amounts, strict=True)), "  "
    )


def write_fixes(writer: TextWriter, fixes: Iterable[Fix], heading: str, single_heading: str = "") -> None:
    """Write `fixes` under `heading`, or under `single_heading` if that is given and there is only one."""
    distinct = list({(fix.action, str(fix.summary)): fix for fix in fixes}.values())
    if distinct:
        writer.add_heading(single_heading if single_heading and len(distinct) == 1 else heading)
    action_width = max((len(fix.action) for fix in distinct), default=0)
    for fix in distinct:
        label = f"  {fix.action:{action_width}}   "
        summary, code_lines, remarks = [str(fix.summary)], list(map(format_command, fix.commands)), []
        if isinstance(fix.summary, SetValues):
            summary, remarks = [], [fix.summary.format_origins()]
            code_lines = fix.summary.format_lines(writer.options.width - len(label))
        elif fix.commands and fix.action.is_evident_from_command and not isinstance(fix.summary, CombinedChanges):
            summary = []
        for add_line, lines in (
            (writer.add_paragraph, summary),
            (writer.add_verbatim, code_lines + (format_fix_manifest(fix) or "").splitlines()),
            (writer.add_paragraph, [*filter(None, remarks), *map(str, fix.notes)]),
        ):
            for line in lines:
                add_line(line, label)
                label = " " * len(label)


def get_object_name(ref: str) -> str:
    return ref.partition("/")[2]
