"""A pod's effective requests and limits, which the ResourceQuota and LimitRanger plugins share."""

from collections.abc import Callable, Mapping
from copy import replace

from kubectl_quota.model.pod_types import (
    POD_LEVEL,
    REQUIREMENT_TYPES,
    Container,
    ContainerStatus,
    Pod,
    PodSpec,
    Resources,
)
from kubectl_quota.model.server_version import Feature, FeatureGates

OVERHEAD = "(overhead)"


def get_container_amounts(spec: PodSpec, requirement_type: str, resource: str) -> dict[str, int]:
    """Return the amounts of the containers of `spec` that run when its use of `resource` peaks."""
    sidecars: dict[str, int] = {}
    starting: dict[str, int] = {}
    for container in spec.init_containers:
        if (amount := container.resources.get_amounts(requirement_type).get(resource)) is None:
            continue
        if container.is_sidecar:
            sidecars[container.name] = amount
        elif not starting or amount + sum(sidecars.values()) > sum(starting.values()):
            starting = sidecars | {container.name: amount}
    running: dict[str, int] = {
        container.name: amount
        for container in spec.containers
        if (amount := container.resources.get_amounts(requirement_type).get(resource)) is not None
    }
    running |= sidecars
    return starting if not running or sum(starting.values()) > sum(running.values()) else running


def get_pod_amounts(spec: PodSpec, requirement_type: str, resource: str, overhead: bool = True) -> dict[str, int]:
    """Return the amounts that add up to the request or limit of `spec` for `resource`."""
    if spec.resources and resource in spec.resources.get_amounts(requirement_type):
        result: dict[str, int] = {POD_LEVEL: spec.resources.get_amounts(requirement_type)[resource]}
    else:
        result = get_container_amounts(spec, requirement_type, resource)
    # No limit means unlimited, and overhead must not turn that into a small limit.
    if overhead and resource in spec.overhead and (requirement_type == "requests" or any(result.values())):
        result[OVERHEAD] = spec.overhead[resource]
    return result


def sum_pod_amounts(spec: PodSpec, requirement_type: str, overhead: bool = True) -> dict[str, int]:
    """Return the requests or limits of `spec` by resource. An unset one is absent, which is not zero."""
    names = dict.fromkeys(spec.overhead)
    for resources in (spec.resources or Resources(), *(container.resources for container in spec.all_containers)):
        names |= resources.get_amounts(requirement_type)
    found = {resource: get_pod_amounts(spec, requirement_type, resource, overhead) for resource in names}
    return {resource: sum(amounts.values()) for resource, amounts in found.items() if amounts}


def compute_pod_resources(spec: PodSpec) -> dict[str, int]:
    """Return the totals of `spec` by `requests.<resource>` and `limits.<resource>`."""
    return {
        f"{requirement_type}.{name}": amount
        for requirement_type in REQUIREMENT_TYPES
        for name, amount in sum_pod_amounts(spec, requirement_type).items()
    }


def compute_stored_pod_resources(pod: Pod, features: FeatureGates) -> dict[str, int]:
    """Return the totals of `pod`. During an in-place resize, the larger of its desired and actual amounts count."""
    statuses = _index_statuses(pod)
    if not any(_is_resizing(container, statuses.get(container.name)) for container in pod.spec.all_containers):
        return compute_pod_resources(pod.spec)
    if not features.is_enabled(Feature.WHOLE_POD_RESIZE):
        return compute_pod_resources(apply_resize_status(pod))
    selectors = (lambda desired, _: desired, _select_allocated, _select_actual)
    return _merge_max(*(compute_pod_resources(_resize_containers(pod, select, True)) for select in selectors))


def apply_resize_status(pod: Pod) -> PodSpec:
    """Return the spec of `pod` with the larger of each running container's desired and actual amounts."""
    return _resize_containers(pod, _select_largest, all_init_containers=False)


def _resize_containers(
    pod: Pod, select: Callable[[Resources, ContainerStatus], Resources], all_init_containers: bool
) -> PodSpec:
    spec, statuses = pod.spec, _index_statuses(pod)
    is_infeasible = pod.get_condition("PodResizePending").reason == "Infeasible"

    def resize_container(container: Container) -> Container:
        desired, status = Resources() if is_infeasible else container.resources, statuses.get(container.name)
        return replace(container, resources=select(desired, status)) if status and status.resources else container

    init_containers = [
        resize_container(container) if all_init_containers or container.is_sidecar else container
        for container in spec.init_containers
    ]
    return replace(spec, containers=[*map(resize_container, spec.containers)], init_containers=init_containers)


def _index_statuses(pod: Pod) -> dict[str, ContainerStatus]:
    return {status.name: status for status in pod.status.container_statuses + pod.status.init_container_statuses}


def _is_resizing(container: Container, status: ContainerStatus | None) -> bool:
    if not status or not status.resources:
        return False
    desired = container.resources
    return status.resources != desired or status.allocated_resources not in ({}, desired.requests)


def _select_allocated(desired: Resources, status: ContainerStatus) -> Resources:
    return Resources(status.allocated_resources or desired.requests)


def _select_actual(desired: Resources, status: ContainerStatus) -> Resources:
    actual = status.resources or Resources()
    return Resources(actual.requests or _select_allocated(desired, status).requests, actual.limits or desired.limits)


def _select_largest(desired: Resources, status: ContainerStatus) -> Resources:
    actual = status.resources or Resources()
    requests = _merge_max(desired.requests, actual.requests, status.allocated_resources)
    return Resources(requests, _merge_max(desired.limits, actual.limits))


def _merge_max[T: int](*lists: Mapping[str, T]) -> dict[str, T]:
    return {name: max(amounts[name] for amounts in lists if name in amounts) for names in lists for name in names}
