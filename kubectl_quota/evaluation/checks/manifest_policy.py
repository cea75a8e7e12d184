"""Check the quotas and LimitRanges among the manifests."""

from collections.abc import Iterator
from copy import replace

from kubectl_quota.evaluation.checks.invalid_policy import check_policy_manifests
from kubectl_quota.evaluation.checks.policy_lint import lint_policy
from kubectl_quota.evaluation.checks.removed_limits import check_removed_limits
from kubectl_quota.evaluation.result import EvaluationResult, get_deficit_vector
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding, build_finding
from kubectl_quota.findings.messages.policy import HardBelowUsed
from kubectl_quota.model.policy_types import ResourceQuota
from kubectl_quota.state.namespace_policy import NamespacePolicy

# These are intended as often as not, and any rejection that they cause has its own finding.
_ADVISORY_CODES = (FindingCode.NO_DEFAULTS, FindingCode.MAX_BECAME_DEFAULT)


def lint_manifest_policy(policy: NamespacePolicy) -> Iterator[Finding]:
    proposed_refs = policy.refs.intersection(map(str, policy.manifests))
    findings = [
        replace(finding, severity="note") if finding.code in _ADVISORY_CODES else finding
        for finding in (lint_policy(policy) if proposed_refs else ())
        if proposed_refs.intersection(finding.responsible)
    ]
    # An invalid key is reported once: as an error of the lint, which suggests the correct key, or as invalid.
    errors = {(finding.object, *finding.resources) for finding in findings if finding.severity == "error"}
    invalid = [
        finding for finding in check_policy_manifests(policy) if (finding.object, *finding.resources) not in errors
    ]
    errors = {(finding.object, *finding.resources) for finding in invalid}
    yield from invalid
    yield from (finding for finding in findings if (finding.object, *finding.resources) not in errors)
    yield from check_removed_limits(policy) if policy.manifests else ()


def check_hard_below_used(policy: NamespacePolicy, result: EvaluationResult) -> Iterator[Finding]:
    """Report the keys that a proposed quota lowers below their usage, unless `result` already does."""
    reported_keys = {*get_deficit_vector(finding) for finding in result.findings}
    for quota in (quota for quota in policy.quotas if quota.location):
        live_quota = policy.index.find_object(quota.object.ref)
        live_hard = live_quota.status.hard if isinstance(live_quota, ResourceQuota) else {}
        for key, hard in sorted(quota.hard.items()):
            available = max(policy.available_quota[quota.ref, key], result.final_available[quota.ref, key])
            if available < 0 and (quota.ref, key) not in reported_keys and live_hard.get(key) != hard:
                yield build_finding(
                    FindingCode.EXCEEDED_QUOTA,
                    policy.index.name,
                    quota.ref,
                    HardBelowUsed(quota.ref, key, hard, quota.used[key]),
                    severity="warning",
                    responsible=[quota.ref],
                    resources=[key],
                )
