"""The live limits that a proposal removes, by dropping a key or pruning a whole policy object."""

from collections.abc import Iterator

from kubectl_quota.admission.quota_evaluators import COUNT_ALIASES, get_requirement_key
from kubectl_quota.admission.resource_quota import Quota
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding, build_finding
from kubectl_quota.findings.messages.policy import LimitRemoved
from kubectl_quota.model import kinds
from kubectl_quota.state.namespace_policy import NamespacePolicy
from kubectl_quota.state.policy_overlay import list_effective_quotas

_ALIASES = {alias: f"count/{kind.resource}" for kind, alias in COUNT_ALIASES.items()} | {"pods": "count/pods"}


def check_removed_limits(policy: NamespacePolicy) -> Iterator[Finding]:
    for message in (*_compare_quotas(policy), *_compare_limit_ranges(policy)):
        if message.limits:
            yield build_finding(
                FindingCode.LIMIT_REMOVED,
                policy.index.name,
                message.policy,
                message,
                responsible=[message.policy],
                resources=[*message.limits],
            )


def _compare_quotas(policy: NamespacePolicy) -> Iterator[LimitRemoved]:
    for live, _ in list_effective_quotas(policy.index, {}):
        successor = policy.quotas_by_ref.get(live.ref)
        if not successor or not live.hard.keys() <= successor.hard.keys():
            covering = (quota for quota in policy.quotas if quota is successor or _covers_scopes(quota, live))
            kept_keys = {_normalize_key(key) for quota in covering for key in quota.hard}
            removed = (key for key in sorted(live.hard) if key in live.used and _normalize_key(key) not in kept_keys)
            yield LimitRemoved(live.ref, {key: live.hard[key] for key in removed})


def _compare_limit_ranges(policy: NamespacePolicy) -> Iterator[LimitRemoved]:
    items = [*limit_range.spec.limits for limit_range in policy.limit_ranges]
    bounded = {(item.type, resource) for item in items for resource in item.max}
    for live in policy.index.list_objects(kinds.LIMIT_RANGE):
        for item in live.spec.limits:
            removed = (bound for bound in sorted(item.max.items()) if (item.type, bound[0]) not in bounded)
            yield LimitRemoved(str(live.ref), dict(removed), item.type)


def _covers_scopes(quota: Quota, other: Quota) -> bool:
    """Return whether `quota` applies to everything that `other` applies to."""
    return all(scope in other.scopes for scope in quota.scopes)


def _normalize_key(key: str) -> str:
    return get_requirement_key(key) or _ALIASES.get(key, key)
