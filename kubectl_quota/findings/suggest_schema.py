"""The report of `suggest`. Its fields are the public keys of `-o json`."""

from typing import Any

from kubectl_quota.findings.report_schema import Report, ReportRow
from kubectl_quota.model.quantity import Quantity


class SuggestedLimit(ReportRow):
    name: str
    current: Quantity | None
    """Today's hard limit: of the quota that is resized, or else the lowest of the unscoped quotas."""
    suggested: Quantity
    reason: str
    peak: Quantity | None = None
    """With history: the most that the namespace used at one time."""


class Suggestion(ReportRow, kw_only=True):
    namespace: str
    context: str | None
    quota: str
    resources: list[SuggestedLimit]
    omitted_keys_reason: str | None
    """Why keys on limits are left out, although some containers set limits."""
    other_quotas: list[str]
    """The quotas that stay in force beside it."""
    manifests: list[dict[str, Any]]
    """The ResourceQuota, and then any LimitRanges that it needs."""


class SkippedNamespace(ReportRow):
    namespace: str
    context: str | None
    reason: str


class SuggestReport(Report, kw_only=True):
    suggestions: list[Suggestion]
    skipped: list[SkippedNamespace]
