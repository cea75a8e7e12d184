"""`whatif --fail-above`: quota keys that would be too full after the apply."""

from copy import replace

from kubectl_quota.evaluation.checks.threshold import check_threshold
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.report_schema import WhatIfReport
from kubectl_quota.findings.report_verdict import cap_verdict
from kubectl_quota.findings.verdict import sort_by_severity


def add_threshold_findings(report: WhatIfReport, threshold_percent: float, only_new: bool) -> WhatIfReport:
    """Return `report` with a warning for each key above `threshold_percent`, which makes `fits` `at-risk`."""
    findings = [*check_threshold(row.name, row.quotas, threshold_percent) for row in report.namespaces]
    names = {finding.namespace for finding in findings if is_tripped_threshold(finding, report, only_new)}
    return cap_verdict(replace(report, findings=sort_by_severity([*report.findings, *findings])), "at-risk", names)


def is_tripped_threshold(finding: Finding, report: WhatIfReport, only_new: bool) -> bool:
    is_counted = finding.code not in report.ignored and not (only_new and finding.change == "unchanged")
    return finding.code == FindingCode.QUOTA_ABOVE_THRESHOLD and is_counted
