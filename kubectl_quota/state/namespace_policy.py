"""The effective quotas, LimitRanges and classes of a namespace, with those of the manifests applied."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from copy import replace
from functools import cached_property
from typing import Any

import msgspec

from kubectl_quota.admission.limit_ranger import Defaults, check_claim, list_possible_defaults
from kubectl_quota.admission.pod_admission import AdmissionResult, Mutation, admit_pod
from kubectl_quota.admission.quota_evaluators import (
    ObjectUsage,
    get_counted_kind,
    get_requirement_key,
    get_storage_class,
)
from kubectl_quota.admission.resource_quota import Quota, check_constraints
from kubectl_quota.admission.resource_vector import ResourceVector
from kubectl_quota.admission.violation import Violation
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding, build_finding
from kubectl_quota.findings.messages.namespace import NoQuota
from kubectl_quota.model import kinds
from kubectl_quota.model.core_types import Namespace
from kubectl_quota.model.kinds import Kind
from kubectl_quota.model.metadata import Object, parse_integer
from kubectl_quota.model.pod_types import PersistentVolumeClaim, PodSpec, PodTemplate
from kubectl_quota.model.policy_types import LimitRange
from kubectl_quota.state.namespace_index import NamespaceIndex
from kubectl_quota.state.policy_overlay import (
    Manifests,
    build_effective_namespace,
    list_effective_objects,
    list_effective_quotas,
)


class NamespacePolicy(msgspec.Struct, frozen=True, dict=True):
    index: NamespaceIndex
    quotas: Sequence[Quota]
    limit_ranges: Sequence[LimitRange]
    manifests: Manifests = {}
    use_cheapest_defaults: bool = False
    """Where limit ranges disagree on a default, take the smallest usage instead of the largest."""

    def remove_policies(self, refs: Collection[str]) -> NamespacePolicy:
        return replace(
            self,
            quotas=[quota for quota in self.quotas if quota.ref not in refs],
            limit_ranges=[limit_range for limit_range in self.limit_ranges if str(limit_range.ref) not in refs],
        )

    def list_objects[T: Object](self, kind: Kind[T]) -> list[T]:
        return list_effective_objects(self.index, kind, self._manifests_by_kind[kind.group, kind.name])

    @cached_property
    def _manifests_by_kind(self) -> dict[tuple[str, str], Manifests]:
        groups: dict[tuple[str, str], Any] = defaultdict(dict)
        for ref, manifest in self.manifests.items():
            groups[ref[:2]][ref] = manifest
        return groups

    @cached_property
    def namespace(self) -> Namespace:
        return build_effective_namespace(self.index, self.manifests)

    @cached_property
    def quotas_by_ref(self) -> dict[str, Quota]:
        return {quota.ref: quota for quota in self.quotas}

    @cached_property
    def refs(self) -> set[str]:
        """The references of its quotas and LimitRanges."""
        return {*self.quotas_by_ref, *(str(limit_range.ref) for limit_range in self.limit_ranges)}

    @cached_property
    def hard_keys(self) -> set[str]:
        return {*quota.hard for quota in self.quotas}

    @cached_property
    def available_quota(self) -> ResourceVector:
        limits = ((quota, key, hard) for quota in self.quotas for key, hard in quota.hard.items())
        return ResourceVector({(quota.ref, key): hard - quota.used.get(key, 0) for quota, key, hard in limits})

    @cached_property
    def defaults(self) -> list[Defaults]:
        return list_possible_defaults(self.limit_ranges)

    def has_default(self, key: str) -> bool:
        """Return whether a LimitRange gives containers a default for the quota key `key`."""
        return get_requirement_key(key) in {".".join(field) for field in self.defaults[0]}

    @cached_property
    def default_storage_class(self) -> str | None:
        """The default class: empty if there is none, None if it is unknown."""
        classes = sorted(filter(_is_default_class, self.list_objects(kinds.STORAGE_CLASS)), key=lambda obj: obj.name)
        if classes:  # the newest takes precedence
            return max(classes, key=lambda obj: obj.creation_order).name
        if not self.index.cache.get_read_error(kinds.STORAGE_CLASS):
            return ""
        for stateful_set in self.index.list_objects(kinds.STATEFUL_SET):
            for template in stateful_set.spec.volume_claim_templates:
                ref = kinds.CLAIM.build_ref(f"{template.name}-{stateful_set.name}-{stateful_set.spec.ordinals.start}")
                if (claim := self.index.find_object(ref)) and get_storage_class(template) is None:
                    return get_storage_class(claim) or ""
        return None

    @cached_property
    def claim_ordinals(self) -> dict[str, list[int]]:
        """The ordinals of the claims, by name prefix."""
        ordinals = defaultdict(list)
        for claim in self.list_objects(kinds.CLAIM):
            prefix, _, suffix = claim.name.rpartition("-")
            if (ordinal := parse_integer(suffix)) is not None:
                ordinals[prefix].append(ordinal)
        return ordinals

    def to_vector(self, usage: ObjectUsage) -> ResourceVector:
        """Return `usage` in each quota that charges it. A key that the quota's status lacks is not enforced."""
        if usage not in self._vectors:
            self._vectors[usage] = ResourceVector(
                ((quota.ref, key), amount)
                for quota in self._list_matching_quotas(usage)
                for key in quota.hard
                if key in quota.used and (amount := usage.amounts.get(key))
            )
        return self._vectors[usage]

    def _list_matching_quotas(self, usage: ObjectUsage) -> list[Quota]:
        """Return the quotas whose scopes match `usage`. Many pods share few scopes, so the result is memoized."""
        scopes = tuple(usage.scopes.items())
        if scopes not in self._quotas_by_scopes:
            self._quotas_by_scopes[scopes] = [quota for quota in self.quotas if quota.matches_scopes(usage)]
        return self._quotas_by_scopes[scopes]

    @cached_property
    def _quotas_by_scopes(self) -> dict[object, list[Quota]]:
        return {}

    @cached_property
    def _vectors(self) -> dict[ObjectUsage, ResourceVector]:
        return {}

    def compute_new_usage(self, obj: Object) -> ObjectUsage:
        """Return the usage of `obj`, which does not exist yet."""
        return self.index.compute_usage(obj, self.default_storage_class or "")

    def check_object(self, obj: Object) -> list[Violation]:
        violations = check_claim(obj, self.limit_ranges) if isinstance(obj, PersistentVolumeClaim) else ()
        return [*violations, *check_constraints(self.quotas, self.compute_new_usage(obj))]

    def list_admission_results(self, template: PodTemplate, mutation: Mutation) -> list[AdmissionResult]:
        """Return the result of admitting a pod of `template` in each order. The first is the one to plan for."""
        results = []
        for defaults in self.defaults:
            pod = admit_pod(template.spec, mutation, defaults, self.limit_ranges, template.status.qos_class)
            quota_violations = (
                _add_injected_containers(violation, mutation)
                for violation in check_constraints(self._list_matching_quotas(pod.usage), pod.usage, pod.spec)
            )
            results.append(replace(pod, violations=[*pod.violations, *quota_violations]))
            if len(self.defaults) == 1 or not any(source.limit_range for source in pod.sources.values()):
                return results * len(self.defaults)  # every order has defaults for the same fields
        # A controller retries, so a violation counts only if every order of the LimitRanges gives one.
        sign = 1 if self.use_cheapest_defaults else -1
        return sorted(results, key=lambda pod: (bool(pod.violations), sign * self._compute_quota_fraction(pod.usage)))

    def _compute_quota_fraction(self, usage: ObjectUsage) -> float:
        fractions = (amount / max(1, self.available_quota[key]) for key, amount in self.to_vector(usage).items())
        return max(fractions, default=0)

    def list_pod_claims(self, spec: PodSpec) -> Iterator[Object]:
        """Yield the claims that are created and deleted with each pod of `spec`."""
        for volume in spec.volumes:
            if volume.ephemeral:
                template = volume.ephemeral.volume_claim_template
                yield replace(template, metadata=replace(template.metadata, name=volume.name))
        for claim in spec.resource_claims:
            for claim_template in self.list_objects(kinds.RESOURCE_CLAIM_TEMPLATE):
                if claim_template.name == claim.resource_claim_template_name:
                    yield claim_template.spec
        yield from self.index.compute_usage.list_scheduler_claims(spec)


def _is_default_class(storage_class: Object) -> bool:
    annotations = storage_class.metadata.annotations
    return "true" in (annotations.default_class, annotations.beta_default_class)


def _add_injected_containers(violation: Violation, mutation: Mutation) -> Violation:
    containers = {value.container for value in violation.required_values}
    return replace(violation, injected_containers=tuple(name for name in mutation.injected if name in containers))


def build_no_quota_finding(policy: NamespacePolicy) -> Finding:
    return build_finding(FindingCode.NO_QUOTA, policy.index.name, None, NoQuota(policy.index.name))


def build_namespace_policy(index: NamespaceIndex, manifests: Manifests | None = None) -> NamespacePolicy:
    manifests = manifests or {}
    quotas = []
    for quota, keys in list_effective_quotas(index, manifests):
        countable_keys = [key for key in keys if get_counted_kind(key, index.cache.rest_mapper)]
        used = {key: sum(index.get_usage_by_owner(quota, key).values()) for key in countable_keys}
        quotas.append(replace(quota, used={**quota.used, **used}))
    return NamespacePolicy(index, quotas, list_effective_objects(index, kinds.LIMIT_RANGE, manifests), manifests)
