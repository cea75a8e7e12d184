"""The requests and limits that the history of a workload supports."""

from collections.abc import Mapping
from fractions import Fraction
from math import ceil
from typing import NamedTuple

from kubectl_quota.controllers.workload_demand import WorkloadDemand
from kubectl_quota.model import kinds
from kubectl_quota.model.autoscaler import resolve_scale_target
from kubectl_quota.model.history import ContainerHistory
from kubectl_quota.model.pod_types import Container, ResourceField
from kubectl_quota.model.quantity import MEBIBYTE, round_up
from kubectl_quota.model.utilization import UtilizationTarget, list_utilization_targets
from kubectl_quota.model.workload_types import HorizontalPodAutoscaler

DEFAULT_HEADROOM_PERCENT = 15
RESOURCES = ("cpu", "memory")
_CPU_STEP = 10
_MEMORY_STEP_BITS = 6  # rounding adds at most a 32nd


class RequestRange(NamedTuple):
    """The requests that suit a utilization target. Within them, a smaller request only brings more replicas."""

    minimum: int
    """The peak needs `maxReplicas`."""
    maximum: int
    """The p95 needs `minReplicas`, so a larger request is unused."""


def list_running_containers(demand: WorkloadDemand) -> list[Container]:
    """Return the containers and sidecars of an admitted pod. An init container leaves no useful history."""
    spec = demand.admission.spec
    return [*spec.containers, *(container for container in spec.init_containers if container.is_sidecar)]


def get_workload_history(demand: WorkloadDemand) -> Mapping[str, ContainerHistory]:
    """Return the history of `demand` by container. The pods of an operator's resource are listed under their owner."""
    index, state = demand.policy.index, demand.state
    if not (history := index.cache.history.get(index.name)):
        return {}
    owners = [state.ref, *(owner for pod in state.active_pods[:1] for owner in index.get_owners(pod))]
    return next(filter(None, (history.workloads.get(str(owner)) for owner in owners)), {})


def round_amount(resource: str, amount: int | Fraction) -> int:
    amount = max(1, ceil(amount))
    if resource == "cpu":
        return round_up(amount, _CPU_STEP)
    return round_up(amount, MEBIBYTE << max(0, (amount // MEBIBYTE).bit_length() - _MEMORY_STEP_BITS))


class Recommender:
    """Every amount is a function of the measured use alone, or is clamped to one, so a second run changes nothing."""

    def __init__(self, demand: WorkloadDemand, headroom_percent: float = DEFAULT_HEADROOM_PERCENT) -> None:
        self._demand, self._factor = demand, 1 + Fraction(str(headroom_percent)) / 100
        self._containers = {container.name: container for container in list_running_containers(demand)}
        self._hpa = _find_hpa(demand)
        self.history = get_workload_history(demand)
        measured = [name for name in self._containers if self._has_history(name)]
        is_partial = len(measured) < len(self._containers) and any(map(self._list_targets, RESOURCES))
        self.container_names = [] if is_partial else measured  # an HPA sums all containers
        """Those with enough history for a recommendation."""

    def _has_history(self, name: str) -> bool:
        history = self.history.get(name)
        scaled_resources = (resource for resource in RESOURCES if self._list_targets(resource))
        return bool(history and history.is_sufficient and history.total_peak.keys() >= set(scaled_resources))

    def _list_targets(self, resource: str) -> list[UtilizationTarget]:
        return list_utilization_targets(self._hpa, resource) if self._hpa else []

    def compute_request_range(self, name: str, resource: str) -> RequestRange | None:
        """Return None unless an HPA scales on the utilization of `resource` in the container `name`."""
        percents = [target.percent for target in self._list_targets(resource) if target.container in ("", name)]
        if not self._hpa or not percents:
            return None
        history, spec, factor = self.history[name], self._hpa.spec, self._factor * 100 / min(percents)
        minimum = round_amount(resource, history.total_peak[resource] * factor / max(1, spec.max_replicas))
        maximum = round_amount(resource, history.total_p95.get(resource, 0) * factor / max(1, spec.min_replicas))
        return RequestRange(minimum, max(minimum, maximum))

    def compute_minimum(self, name: str, requirement_type: str, resource: str) -> int:
        """Return the lowest amount that the history of the container `name` supports."""
        history, limits = self.history[name], self._containers[name].resources.limits
        request_range = self.compute_request_range(name, resource)
        if resource == "cpu" and requirement_type == "limits":
            return limits.get(resource, 0)  # a percentile hides the bursts that a lower limit would throttle
        if resource == "cpu":  # under an HPA the use of one pod follows its request, and so says nothing
            return request_range.minimum if request_range else round_amount(resource, history.cpu_p95 * self._factor)
        amount = round_amount(resource, max(history.memory_peak, history.oom_limit or 0) * self._factor)
        if history.oom_limit == 0:  # it was killed at an unknown limit, which may be the current one
            amount = max(amount, limits.get(resource, 0))
        return max(amount, request_range.minimum if request_range else 0)

    def recommend_amounts(self) -> dict[ResourceField, int]:
        """Return the requests of `container_names`, and the limits that they have, before any LimitRange applies."""
        amounts: dict[ResourceField, int] = {}
        for resource in RESOURCES:
            for name, request in self._recommend_requests(resource).items():
                amounts[name, "requests", resource] = request
                if resource in self._containers[name].resources.limits:
                    amounts[name, "limits", resource] = max(request, self.compute_minimum(name, "limits", resource))
        return amounts

    def _recommend_requests(self, resource: str) -> dict[str, int]:
        current = {name: self._containers[name].resources.requests.get(resource, 0) for name in self.container_names}
        requests = {name: self.compute_minimum(name, "requests", resource) for name in current}
        ranges = {name: bounds for name in current if (bounds := self.compute_request_range(name, resource))}
        requests |= {name: max(requests[name], min(current[name], bounds.maximum)) for name, bounds in ranges.items()}
        own_names = [name for name in ranges if name in self._demand.state.workload.container_paths]
        if own_names and any(not target.container for target in self._list_targets(resource)):
            # No fix changes an injected sidecar, so a container of the workload covers what that lacks.
            applied = sum(requests[name] if name in own_names else current[name] for name in ranges)
            requests[own_names[0]] += max(0, sum(bounds.minimum for bounds in ranges.values()) - applied)
        return requests


def _find_hpa(demand: WorkloadDemand) -> HorizontalPodAutoscaler | None:
    """Return the HPA of `demand`, which KEDA creates for a ScaledObject."""
    if not (autoscaler := demand.state.autoscaler):
        return None
    if isinstance(autoscaler.object, HorizontalPodAutoscaler):
        return autoscaler.object
    hpas = demand.policy.index.list_objects(kinds.HPA)
    return next((hpa for hpa in hpas if resolve_scale_target(hpa.spec.scale_target_ref) == autoscaler.target), None)
