"""`--fail-on` of `usage` and `explain`."""

from collections.abc import Collection
from typing import Annotated

from kubectl_quota.cli.flag_groups import declare_flag
lazy from kubectl_quota.findings.codes import SEVERITIES
lazy from kubectl_quota.findings.finding import Finding
lazy from kubectl_quota.findings.report_schema import Report

FailOn = Annotated[list[str] | None, declare_flag("--fail-on CAUSE", "Exit 1 on this cause or severity; repeatable.")]
_READ_FAILURES = ("forbidden", "unavailable", "not-in-snapshot")


def matches_causes(finding: Finding, causes: Collection[str]) -> bool:
    """Return whether `finding` has one of `causes`, among which a severity includes the higher ones."""
    return any(cause in causes for cause in (finding.code, *SEVERITIES[SEVERITIES.index(finding.severity) :]))


def get_exit_code(report: Report, causes: Collection[str]) -> int:
    """Return 1 if `report` has one of `causes`, 2 if a failed read may hide one, and else 0."""
    if any(matches_causes(finding, causes) for finding in report.findings):
        return 1
    if any(gap.cause in causes for gap in report.missing_data):
        return 1
    is_incomplete = any(gap.affects_verdict and gap.cause in _READ_FAILURES for gap in report.missing_data)
    return 2 if causes and is_incomplete else 0
