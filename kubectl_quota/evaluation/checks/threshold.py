"""`--fail-above`: the quota keys whose usage exceeds a percentage of their hard limit."""

from collections.abc import Iterable, Iterator
from copy import replace
from fractions import Fraction

from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Change, Finding, build_finding
from kubectl_quota.findings.messages.usage import AboveThreshold
from kubectl_quota.findings.report_schema import QuotaReport


def check_threshold(namespace: str, quotas: Iterable[QuotaReport], threshold_percent: float) -> Iterator[Finding]:
    """Report each key of `quotas` that is above `threshold_percent`: after the apply if there is one, or else now."""
    code, max_fraction = FindingCode.QUOTA_ABOVE_THRESHOLD, Fraction(str(threshold_percent)) / 100
    for ref, row in ((quota.object, row) for quota in quotas for row in quota.resources):
        used = row.used if row.after_apply is None else row.after_apply
        if row.enforced and row.hard and used > row.hard * max_fraction:
            message = AboveThreshold(ref, row.name, threshold_percent, used, row.hard)
            finding = build_finding(code, namespace, ref, message, responsible=[ref], resources=[row.name])
            was_below = row.used <= row.hard * max_fraction
            change: Change = "new" if was_below else "worse" if used > row.used else "unchanged"
            yield finding if row.after_apply is None else replace(finding, stage="apply", change=change)
