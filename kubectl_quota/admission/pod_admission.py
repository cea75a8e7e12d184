"""Pod admission before the quota: defaults, mutation, validation and LimitRanges."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from copy import replace

import msgspec

from kubectl_quota.admission.limit_ranger import Defaults, check_pod
from kubectl_quota.admission.pod_level_resources import PodLevelMode, fill_pod_level
from kubectl_quota.admission.pod_resources import OVERHEAD, compute_pod_resources, get_pod_amounts
from kubectl_quota.admission.pod_validation import validate_pod
from kubectl_quota.admission.quota_evaluators import ObjectUsage, compute_pod_usage
from kubectl_quota.admission.violation import AmountOrigin, AmountSource, Evidence, OutOfBounds, Violation
from kubectl_quota.model.metadata import ResourceList
from kubectl_quota.model.pod_types import (
    POD_LEVEL,
    REQUIREMENT_TYPES,
    Container,
    Pod,
    PodSpec,
    ResourceField,
    Resources,
    index_container_amounts,
)
from kubectl_quota.model.policy_types import LimitRange
from kubectl_quota.model.quantity import Quantity

UNSEEN = "(unseen)"
_COPIED = AmountSource(AmountOrigin.LIMIT)


class Mutation(msgspec.Struct, frozen=True):
    """What admission adds to a pod besides defaults: classes, and the work of webhooks."""

    evidence: Evidence | None = None
    containers: Sequence[Container] = ()
    init_containers: Sequence[Container] = ()
    init_order: Sequence[str] = ()
    overrides: Mapping[ResourceField, Quantity] = {}
    removed_fields: Collection[ResourceField] = ()
    pod_level_mode: PodLevelMode = PodLevelMode.EARLY_DEFAULTS
    priority_class_name: str = ""
    overhead: ResourceList = {}
    surplus: Mapping[str, int] = {}
    """The server's totals less the modelled ones, where no known container explains the difference."""
    violations: Sequence[Violation] = ()
    """Server rejections that the engine cannot derive, such as a policy's denial."""

    @property
    def injected(self) -> list[str]:
        return [container.name for container in (*self.containers, *self.init_containers)]


class AdmissionResult(msgspec.Struct, frozen=True, eq=False):
    spec: PodSpec
    sources: Mapping[ResourceField, AmountSource]
    surplus: Mapping[str, int]
    pod_resources: Mapping[str, int]
    usage: ObjectUsage
    violations: Sequence[Violation]

    def list_amounts(self, requirement_key: str) -> Iterator[tuple[str, int, AmountSource | None]]:
        """Yield the container, amount and source of each part of `requirement_key`, such as requests.cpu."""
        requirement_type, _, resource = requirement_key.partition(".")
        overhead = AmountSource(AmountOrigin.RUNTIME_CLASS, runtime_class=self.spec.runtime_class_name or "")
        for name, amount in get_pod_amounts(self.spec, requirement_type, resource).items():
            yield name, amount, overhead if name == OVERHEAD else self.sources.get((name, requirement_type, resource))
        if surplus := self.surplus.get(requirement_key):
            yield UNSEEN, surplus, AmountSource(AmountOrigin.SURPLUS if surplus > 0 else AmountOrigin.OVERRIDDEN)


def admit_pod(
    spec: PodSpec, mutation: Mutation, defaults: Defaults, limit_ranges: Sequence[LimitRange], qos_class: str = ""
) -> AdmissionResult:
    """Return `spec` as it reaches the quota, with all its violations. The server reports only the first."""
    sources: dict[ResourceField, AmountSource] = {}
    spec = _mutate_pod(spec, mutation, defaults, sources)
    amounts = compute_pod_resources(spec)
    for key, amount in mutation.surplus.items():
        amounts[key] = max(0, amounts.get(key, 0) + amount)
    derived = [*validate_pod(spec), *check_pod(spec, limit_ranges)]
    causes = {violation.cause for violation in derived}
    violations = [_attach_sources(violation, sources) for violation in derived]
    violations += [violation for violation in mutation.violations if violation.cause not in causes]
    usage = compute_pod_usage(spec, amounts, qos_class)
    return AdmissionResult(spec, sources, mutation.surplus, amounts, usage, violations)


def compute_lower_bound(results: Sequence[AdmissionResult]) -> AdmissionResult:
    """Return the smallest amount of each key in `results`, and only the violations that all of them have."""
    first = results[0]
    amounts = {key: min(result.usage.amounts.get(key, 0) for result in results) for key in first.usage.amounts}
    shared = set.intersection(
        *({(violation.cause, violation.required_values) for violation in result.violations} for result in results)
    )
    violations = [violation for violation in first.violations if (violation.cause, violation.required_values) in shared]
    return replace(first, usage=replace(first.usage, amounts=amounts), violations=violations)


def list_defaulted_fields(pod: Pod) -> Iterator[ResourceField]:
    """Parse the annotation of `pod`: "LimitRanger plugin set: cpu, memory request for container a; ..."."""
    pattern = r"[:;] ([^:;]+) (request|limit) for (?:init )?container ([^;]+)"
    for resources, requirement_type, name in re.findall(pattern, pod.metadata.annotations.limit_ranger):
        yield from ((name, f"{requirement_type}s", resource) for resource in resources.split(", "))


def set_amounts[S: PodSpec](spec: S, amounts: Mapping[ResourceField, Quantity | None]) -> S:
    """Return `spec` with `amounts`, of which None removes a field."""

    def override_amounts(name: str, resources: Resources) -> Resources:
        result = Resources(dict(resources.requests), dict(resources.limits))
        for (container, requirement_type, resource), amount in amounts.items():
            if container == name and amount is None:
                result.get_amounts(requirement_type).pop(resource, None)
            elif container == name and amount is not None:
                result.get_amounts(requirement_type)[resource] = amount
        return result

    spec = _map_containers(spec, override_amounts)
    return msgspec.structs.replace(spec, resources=spec.resources and override_amounts(POD_LEVEL, spec.resources))


def _map_containers[S: PodSpec](spec: S, change: Callable[[str, Resources], Resources]) -> S:
    containers, init_containers = (
        [replace(container, resources=change(container.name, container.resources)) for container in group]
        for group in (spec.containers, spec.init_containers)
    )
    return msgspec.structs.replace(spec, containers=containers, init_containers=init_containers)


def _mutate_pod(
    spec: PodSpec, mutation: Mutation, defaults: Defaults, sources: dict[ResourceField, AmountSource]
) -> PodSpec:
    """Return `spec` after the mutating phase of admission, and record the origin of its amounts in `sources`."""
    mode = mutation.pod_level_mode
    is_ignored = mode == PodLevelMode.DROPPED or (mode == PodLevelMode.LATE_DEFAULTS and spec.resources == Resources())

    def copy_limits(name: str, resources: Resources) -> Resources:
        for resource in resources.limits.keys() - resources.requests.keys():
            sources[name, "requests", resource] = _COPIED
        return Resources(resources.limits | resources.requests, resources.limits)

    def fill_defaults(name: str, resources: Resources) -> Resources:
        filled = Resources(dict(resources.requests), dict(resources.limits))
        for (requirement_type, resource), (amount, limit_range) in defaults.items():
            if resource not in filled.get_amounts(requirement_type):
                filled.get_amounts(requirement_type)[resource] = amount
                sources[name, requirement_type, resource] = AmountSource(AmountOrigin.LIMIT_RANGE, limit_range)
        return filled

    def fill_pod(spec: PodSpec, stage: PodLevelMode) -> PodSpec:
        if mode != stage or not spec.resources or spec.resources == Resources():
            return spec
        return replace(spec, resources=fill_pod_level(spec, spec.resources, mode, sources))

    def apply_defaults(spec: PodSpec) -> PodSpec:
        """Default `spec`. The API's own defaults come first, so a limit overrides a LimitRange's default request."""
        spec = fill_pod(_map_containers(spec, copy_limits), PodLevelMode.EARLY_DEFAULTS)
        return _map_containers(spec, fill_defaults) if defaults else spec

    spec = replace(
        spec,
        resources=None if is_ignored else spec.resources,
        priority_class_name=spec.priority_class_name or mutation.priority_class_name,
        overhead=mutation.overhead or spec.overhead,
    )
    spec = apply_defaults(spec)
    if mutation.injected or mutation.overrides:  # the server runs the defaults again after a webhook's change
        spec = apply_defaults(_apply_mutation(spec, mutation, sources))
    if mutation.removed_fields:
        spec = set_amounts(spec, dict.fromkeys(mutation.removed_fields))
    return fill_pod(spec, PodLevelMode.LATE_DEFAULTS)


def _apply_mutation(spec: PodSpec, mutation: Mutation, sources: dict[ResourceField, AmountSource]) -> PodSpec:
    names = spec.resources_by_container.keys()
    containers, init_containers = (
        [container for container in group if container.name not in names]
        for group in (mutation.containers, mutation.init_containers)
    )
    injected = AmountSource(AmountOrigin.INJECTED, evidence=mutation.evidence)
    sources |= dict.fromkeys(index_container_amounts(containers + init_containers), injected)
    sources |= dict.fromkeys(mutation.overrides, injected._replace(origin=AmountOrigin.OVERRIDDEN))
    order = {name: index for index, name in enumerate(mutation.init_order)}
    init_containers = spec.init_containers + init_containers
    init_containers.sort(key=lambda container: order.get(container.name, len(order)))
    spec = replace(spec, containers=spec.containers + containers, init_containers=init_containers)
    return set_amounts(spec, mutation.overrides)


def _attach_sources(violation: Violation, sources: Mapping[ResourceField, AmountSource]) -> Violation:
    """Return `violation` with the `sources` of its offending amounts, which the server's message omits."""
    offending = {(value.container, value.resource) for value in violation.required_values}
    types: Collection[str] = REQUIREMENT_TYPES
    if isinstance(violation.reason, OutOfBounds):  # a bound applies to a request and a limit separately
        types = {value.requirement_type for value in violation.required_values}
    found = tuple(
        ((name, requirement_type, resource), source)
        for (name, requirement_type, resource), source in sources.items()
        if requirement_type in types
        and source != _COPIED
        and not offending.isdisjoint([(name, resource), (POD_LEVEL, resource)])
    )
    limit_ranges = (source.limit_range for _, source in found if source.limit_range)
    return replace(violation, sources=found, responsible=tuple(dict.fromkeys([*violation.responsible, *limit_ranges])))
