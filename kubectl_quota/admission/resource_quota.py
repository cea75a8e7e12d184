"""The quota decision: which quotas match, what they require, and how much is available."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import msgspec

from kubectl_quota.admission.device_claims import DEVICE_CLASS_KEY_PREFIX
from kubectl_quota.admission.quota_evaluators import COUNT_ALIASES, ObjectUsage
from kubectl_quota.admission.violation import (
    RequiredValue,
    UncountedKeys,
    UnspecifiedResources,
    Violation,
    ViolationCause,
)
from kubectl_quota.model import kinds
from kubectl_quota.model.metadata import Object, Requirement
from kubectl_quota.model.pod_types import PodSpec
from kubectl_quota.model.policy_types import QuotaSpec
from kubectl_quota.model.source_location import SourceLocation

MUST_SPECIFY = ("cpu", "limits.cpu", "limits.memory", "memory", "requests.cpu", "requests.memory")
# Only some servers know these. Where the status lacks one, the server ignores it and rejects nothing.
_OPTIONAL_KEYS = (COUNT_ALIASES[kinds.IMAGE_STREAM], DEVICE_CLASS_KEY_PREFIX)


class Quota(msgspec.Struct, frozen=True, eq=False):
    """A ResourceQuota, or a ClusterResourceQuota as one namespace sees it."""

    ref: str
    object: Object
    hard: Mapping[str, int]
    used: Mapping[str, int]
    scopes: Sequence[Requirement] = ()
    used_elsewhere: Mapping[str, int] = {}
    """The part of `used` that other namespaces use."""
    location: SourceLocation | None = None

    @property
    def is_cluster_quota(self) -> bool:
        return not self.ref.startswith(kinds.QUOTA.name)

    def matches_scopes(self, usage: ObjectUsage) -> bool:
        return all(
            scope.key in usage.scopes and any(map(scope.matches_value, usage.scopes[scope.key] or [None]))
            for scope in self.scopes
        )


def get_scope_requirements(spec: QuotaSpec) -> list[Requirement]:
    expressions = spec.scope_selector.match_expressions
    return [Requirement(scope) for scope in spec.scopes] + [
        Requirement(expression.scope_name, expression.operator, expression.values) for expression in expressions
    ]


def check_constraints(quotas: Iterable[Quota], usage: ObjectUsage, spec: PodSpec | None = None) -> Iterator[Violation]:
    """Yield the violations of `quotas` by `usage` and `spec` that no higher hard limit would clear."""
    unspecified = _find_unspecified(spec) if spec else {}
    for quota in quotas:
        if not quota.matches_scopes(usage):
            continue
        if missing := {key: names for key, names in unspecified.items() if key in quota.hard}:
            # `cpu` and `requests.cpu` require the same value.
            required = {RequiredValue(name, *_split_key(key), None): None for key in missing for name in missing[key]}
            reason = UnspecifiedResources(quota.ref, tuple(missing.items()))
            yield Violation(ViolationCause.MUST_SPECIFY, reason, tuple(missing), (quota.ref,), tuple(required))
        uncounted = {key for key in quota.hard.keys() - quota.used.keys() if not key.startswith(_OPTIONAL_KEYS)}
        if keys := tuple(sorted(uncounted & usage.amounts.keys())):
            yield Violation(ViolationCause.QUOTA_STATUS_UNKNOWN, UncountedKeys(quota.ref, keys), keys, (quota.ref,))


def _find_unspecified(spec: PodSpec) -> dict[str, tuple[str, ...]]:
    """Return the names of the containers of `spec` that lack each key of MUST_SPECIFY."""
    if spec.resources and (spec.resources.requests or spec.resources.limits):
        return {}  # any pod-level value turns the whole check off
    missing = {}
    for key in MUST_SPECIFY:
        requirement_type, resource = _split_key(key)
        if names := tuple(
            container.name
            for container in spec.all_containers
            if resource not in container.resources.get_amounts(requirement_type)
        ):
            missing[key] = names
    return missing


def _split_key(key: str) -> tuple[str, str]:
    requirement_type, _, resource = key.rpartition(".")
    return requirement_type or "requests", resource
