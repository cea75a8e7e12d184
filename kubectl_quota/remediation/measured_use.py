"""The measured use of containers, below which no fix reduces a request or a limit."""

from collections import defaultdict
from collections.abc import Mapping

from kubectl_quota.controllers.workload_demand import WorkloadDemand
from kubectl_quota.model import kinds
from kubectl_quota.model.pod_types import POD_LEVEL, ResourceField
from kubectl_quota.remediation.rightsizing.floors import compute_history_floors

_LIMIT_HEADROOM_PERCENT = 15  # a limit equal to one sample is exceeded by the next


def compute_floors(demand: WorkloadDemand) -> Mapping[ResourceField, int]:
    """Return the minimum of each field of `demand`, from its usage history and the PodMetrics of its pods."""
    floors: dict[ResourceField, int] = defaultdict(int, compute_history_floors(demand))
    containers = demand.state.workload.container_paths
    for name, resource, amount in _list_samples(demand):
        # A snapshot of format 1 does not name the container of a sample.
        for container in [name] if name else containers:
            for requirement_type, percent in (("requests", 100), ("limits", 100 + _LIMIT_HEADROOM_PERCENT)):
                field = container, requirement_type, resource
                floors[field] = max(floors[field], amount * percent // 100)
    return floors


def _list_samples(demand: WorkloadDemand) -> list[tuple[str, str, int]]:
    """Return the container name, resource and use in each sample of the pods of `demand`, and each pod's totals."""
    samples: list[tuple[str, str, int]] = []
    for pod in demand.state.active_pods:
        totals: dict[str, int] = defaultdict(int)
        metrics = demand.policy.index.find_object(kinds.POD_METRICS.build_ref(pod.name))
        for container in metrics.containers if metrics else ():
            for resource, amount in container.usage.items():
                samples.append((container.name, resource, amount))
                totals[resource] += amount
        samples += [(POD_LEVEL, resource, total) for resource, total in totals.items()]
    return samples
