"""How the API server fills a pod's own `spec.resources`, which depends on its version."""

from enum import Enum, auto

from kubectl_quota.admission.pod_resources import get_container_amounts
from kubectl_quota.admission.quota_evaluators import CPU_AND_MEMORY, is_hugepages
from kubectl_quota.admission.violation import AmountOrigin, AmountSource
from kubectl_quota.model.pod_types import POD_LEVEL, PodSpec, ResourceField, Resources
from kubectl_quota.model.quantity import Quantity
from kubectl_quota.model.server_version import Feature, FeatureGates


class PodLevelMode(Enum):
    EARLY_DEFAULTS = auto()
    """Missing values are filled before LimitRange defaults and webhooks."""
    LATE_DEFAULTS = auto()
    """They are filled afterwards, and limits are filled too."""
    DROPPED = auto()


def get_default_mode(features: FeatureGates) -> PodLevelMode:
    is_kept = features.is_enabled(Feature.POD_LEVEL_RESOURCES)
    if features.is_enabled(Feature.LATE_POD_LEVEL_DEFAULTS):
        return PodLevelMode.LATE_DEFAULTS
    return PodLevelMode.EARLY_DEFAULTS if is_kept else PodLevelMode.DROPPED


def fill_pod_level(
    spec: PodSpec, pod_level: Resources, mode: PodLevelMode, sources: dict[ResourceField, AmountSource]
) -> Resources:
    """Return `pod_level` with its missing values taken from the containers of `spec`, and add them to `sources`."""
    filled, is_late = Resources(dict(pod_level.requests), dict(pod_level.limits)), mode == PodLevelMode.LATE_DEFAULTS

    def fill_amount(requirement_type: str, resource: str, amount: int, origin: AmountOrigin) -> None:
        if resource not in filled.get_amounts(requirement_type):
            filled.get_amounts(requirement_type)[resource] = Quantity(amount)
            sources[POD_LEVEL, requirement_type, resource] = AmountSource(origin)

    def sum_limits(resource: str) -> int:
        return sum(get_container_amounts(spec, "limits", resource).values())

    for resource in {name for container in spec.all_containers for name in container.resources.limits}:
        if is_hugepages(resource) and resource not in filled.requests:
            filled.limits.setdefault(resource, Quantity(sum_limits(resource)))
    for resource in CPU_AND_MEMORY if filled.limits or is_late else ():
        if amounts := get_container_amounts(spec, "requests", resource):
            fill_amount("requests", resource, sum(amounts.values()), AmountOrigin.CONTAINER_TOTAL)
    for resource, limit in filled.limits.items():
        fill_amount("requests", resource, limit, AmountOrigin.LIMIT)
    for resource, request in filled.requests.items() if is_late else ():
        if all(resource in container.resources.limits for container in spec.all_containers):
            origin = AmountOrigin.REQUEST if request > sum_limits(resource) else AmountOrigin.CONTAINER_TOTAL
            fill_amount("limits", resource, max(request, sum_limits(resource)), origin)
    return filled
