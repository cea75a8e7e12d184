"""The API server's schema validation of a pod's requests and limits."""

from collections import Counter
from collections.abc import Iterator

from kubectl_quota.admission.pod_resources import get_container_amounts
from kubectl_quota.admission.quota_evaluators import COMPUTE_RESOURCES, CPU_AND_MEMORY, is_extended, is_hugepages
from kubectl_quota.admission.violation import (
    ContainersAbovePod,
    InvalidResource,
    RequestAboveLimit,
    RequiredValue,
    ResourceRule,
    Violation,
    ViolationCause,
)
from kubectl_quota.model.metadata import ResourceList
from kubectl_quota.model.pod_types import POD_LEVEL, REQUIREMENT_TYPES, PodSpec, Resources
from kubectl_quota.model.quantity import ONE, parse_quantity


def validate_pod(spec: PodSpec) -> Iterator[Violation]:
    for container in spec.all_containers:
        yield from _validate_resources(container.name, container.resources)
    if spec.resources:
        yield from _validate_resources(POD_LEVEL, spec.resources)
        yield from _validate_pod_level(spec, spec.resources)


def _validate_pod_level(spec: PodSpec, pod_level: Resources) -> Iterator[Violation]:
    for requirement_type in REQUIREMENT_TYPES:
        for resource, bound in pod_level.get_amounts(requirement_type).items():
            if requirement_type == "requests" or is_hugepages(resource):
                amounts = get_container_amounts(spec, requirement_type, resource)
            else:  # limits may add up to more than the pod's, and those of init containers go unchecked
                limits = {container.name: container.resources.limits.get(resource, 0) for container in spec.containers}
                amounts = dict(Counter(limits).most_common(1))
            if (total := sum(amounts.values())) > bound:
                reason = ContainersAbovePod(POD_LEVEL, resource, requirement_type, tuple(amounts), total, bound)
                required = (RequiredValue(POD_LEVEL, requirement_type, resource, total),)
                yield Violation(ViolationCause.REQUEST_ABOVE_LIMIT, reason, (resource,), required_values=required)


def _validate_resources(name: str, resources: Resources) -> Iterator[Violation]:
    for resource, request in resources.requests.items():
        limit, required = resources.limits.get(resource), (RequiredValue(name, "limits", resource, request),)
        if limit is not None and request > limit:
            reason = RequestAboveLimit(name, resource, request, limit)
            yield Violation(ViolationCause.REQUEST_ABOVE_LIMIT, reason, (resource,), required_values=required)
        elif limit != request and (is_hugepages(resource) or is_extended(resource)):
            unequal = InvalidResource(name, resource, ResourceRule.LIMIT_EQUALS_REQUEST)
            yield Violation(ViolationCause.INVALID_RESOURCES, unequal, (resource,), required_values=required)
        elif rule := _find_broken_rule(resource, resources.requests, is_pod_level=name == POD_LEVEL):
            yield Violation(ViolationCause.INVALID_RESOURCES, InvalidResource(name, resource, rule), (resource,))


def _find_broken_rule(resource: str, requests: ResourceList, is_pod_level: bool) -> ResourceRule | None:
    """Return the rule that the request for `resource` breaks, regardless of its limit."""
    if is_hugepages(resource):
        if requests[resource] % _parse_page_size(resource):
            return ResourceRule.WHOLE_UNITS
        if requests.keys().isdisjoint(CPU_AND_MEMORY):
            return ResourceRule.NEEDS_CPU_OR_MEMORY
    elif is_pod_level and resource not in CPU_AND_MEMORY:
        return ResourceRule.CONTAINER_ONLY
    elif is_extended(resource) and requests[resource] % ONE:
        return ResourceRule.WHOLE_UNITS
    elif "/" not in resource and resource not in COMPUTE_RESOURCES:
        return ResourceRule.KNOWN_NAME
    return None


def _parse_page_size(resource: str) -> int:
    try:
        return parse_quantity(resource.removeprefix("hugepages-")) or 1
    except ValueError:
        return 1
