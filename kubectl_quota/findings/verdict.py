"""The order of findings and gaps in a report, and the verdict that follows from them."""

from collections.abc import Collection, Iterable
from typing import Literal, get_args

from kubectl_quota.findings.codes import SEVERITIES, FindingCode
from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.text_format import join_items
from kubectl_quota.model.missing_data import MissingData, MissingDataCause

type Verdict = Literal["blocked", "unknown", "at-risk", "fits"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict.__value__)


def compute_verdict(
    findings: Iterable[Finding], missing_data: Iterable[MissingData], ignored_causes: Collection[str] = ()
) -> Verdict:
    severities = {finding.severity for finding in findings if finding.code not in ignored_causes}
    if "error" in severities:
        return "blocked"
    if any(gap.affects_verdict and gap.cause not in ignored_causes for gap in missing_data):
        return "unknown"
    return "at-risk" if "warning" in severities else "fits"


def select_worst_verdict(*verdicts: Verdict) -> Verdict:
    return min(verdicts, key=VERDICTS.index, default="fits")


def sort_by_severity(findings: Iterable[Finding]) -> list[Finding]:
    """Return `findings` most severe first. A tripped threshold sets the exit code, so it leads the warnings."""
    threshold = FindingCode.QUOTA_ABOVE_THRESHOLD
    return sorted(findings, key=lambda item: (SEVERITIES.index(item.severity), item.code != threshold))


def group_missing_data(missing_data: Iterable[MissingData]) -> list[MissingData]:
    """Merge `missing_data` by cause and namespace, with those that affect the verdict first."""
    groups: dict[tuple[MissingDataCause, str | None, bool], dict[str, str]] = {}
    gaps = list(missing_data)
    deciding = {(gap.namespace, gap.message) for gap in gaps if gap.affects_verdict}
    for gap in gaps:
        key = gap.cause, gap.namespace, (gap.namespace, gap.message) in deciding
        groups.setdefault(key, {})[gap.message] = gap.detail
    merged = [
        MissingData(cause, namespace, join_items(details, "; ", "; "), affects_verdict, next(iter(details.values())))
        for (cause, namespace, affects_verdict), details in groups.items()
    ]
    return sorted(merged, key=lambda gap: not gap.affects_verdict)
