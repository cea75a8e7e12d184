"""The lowest requests and limits that a fix may set, given the history of a namespace."""

from kubectl_quota.controllers.workload_demand import WorkloadDemand
from kubectl_quota.model.pod_types import REQUIREMENT_TYPES, ResourceField
from kubectl_quota.remediation.container_amounts import get_effective_amounts
from kubectl_quota.remediation.rightsizing.recommendation import RESOURCES, Recommender


def is_shrinkable(demand: WorkloadDemand) -> bool:
    """Return False if history was asked for and has nothing on `demand`, so that it supports no smaller size."""
    return not _uses_history(demand) or bool(Recommender(demand).container_names)


def _uses_history(demand: WorkloadDemand) -> bool:
    index = demand.policy.index
    return index.name in index.cache.history or index.name in index.cache.history_errors


def compute_history_floors(demand: WorkloadDemand) -> dict[ResourceField, int]:
    """Return nothing if no history was asked for. Where history cannot size a field, its live amount is the floor."""
    if not _uses_history(demand):
        return {}
    floors = _get_live_amounts(demand)
    recommender = Recommender(demand)
    for name in recommender.container_names:
        floors[name, "limits", "memory"] = recommender.compute_minimum(name, "limits", "memory")
        for resource in RESOURCES:
            floors[name, "requests", resource] = recommender.compute_minimum(name, "requests", resource)
        floors.setdefault((name, "limits", "cpu"), floors[name, "requests", "cpu"])
    return floors


def _get_live_amounts(demand: WorkloadDemand) -> dict[ResourceField, int]:
    """Return the amounts of the containers that run now. Where a pod has no limit, that of `demand` stands in."""
    amounts: dict[ResourceField, int] = {}
    desired = get_effective_amounts(demand)
    for container in (*pod.spec.all_containers for pod in demand.state.active_pods):
        for requirement_type in REQUIREMENT_TYPES:
            for resource in RESOURCES:
                field = container.name, requirement_type, resource
                default = desired.get(field, 0) if requirement_type == "limits" else 0
                if amount := container.resources.get_amounts(requirement_type).get(resource, default):
                    amounts[field] = max(amounts.get(field, 0), amount)
    return amounts
