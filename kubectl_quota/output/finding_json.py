"""The released JSON keys of a finding, which docs/output.md defines."""

from typing import Any

from kubectl_quota.findings.finding import ChainLink, Finding
from kubectl_quota.findings.fix import Fix
from kubectl_quota.output.commands import format_command_line, format_fix_manifest


def serialize_finding(finding: Finding) -> dict[str, Any]:
    return {
        "cause": finding.code,
        "severity": finding.severity,
        "context": finding.context,
        "namespace": finding.namespace,
        "object": finding.object,
        "responsible": finding.responsible,
        "resources": finding.resources,
        "message": str(finding.message),
        "fixes": list(map(_serialize_fix, finding.fixes)),
        "workload": finding.workload,
        "shortages": finding.deficits,
        "details": list(map(str, finding.details)),
        "chain": list(map(_serialize_link, finding.chain)),
        "location": finding.location and {"file": finding.location.file, "line": finding.location.line},
        "stage": finding.stage,
        "change": finding.change,
    }


def _serialize_fix(fix: Fix) -> dict[str, Any]:
    return {
        "action": fix.action,
        "summary": str(fix.summary),
        "command": format_command_line(fix.commands),
        "ask": fix.admin_request and str(fix.admin_request),
        "risks": fix.risks,
        "values": fix.values,
        "notes": list(map(str, fix.notes)),
        "manifest": format_fix_manifest(fix),
    }


def _serialize_link(link: ChainLink) -> dict[str, Any]:
    return {"object": link.object, "state": "; ".join(map(str, link.states)), "depth": link.depth}
