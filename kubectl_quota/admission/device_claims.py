"""Dynamic resource allocation: the usage of ResourceClaims, and how they relate to extended resources."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from kubectl_quota.admission.pod_resources import sum_pod_amounts
from kubectl_quota.model import kinds
from kubectl_quota.model.core_types import DeviceClaim, DeviceClass, DeviceRequest, ResourceClaim, ResourceClaimSpec
from kubectl_quota.model.pod_types import PodSpec
from kubectl_quota.model.quantity import ONE

DEVICE_CLASS_SUFFIX = ".deviceclass.resource.k8s.io/devices"
DEVICE_CLASS_PREFIX = "deviceclass.resource.kubernetes.io/"
"""Followed by the name of a DeviceClass, it is an extended resource."""
DEVICE_CLASS_KEY_PREFIX = f"requests.{DEVICE_CLASS_PREFIX}"
_COUNT_KEY = f"count/{kinds.RESOURCE_CLAIM.resource}"
_MAX_DEVICES_PER_REQUEST = 32


class SchedulerClaim(ResourceClaim, frozen=True):
    """The claim that the scheduler will create for the extended resources of a pod with `pod_spec`."""

    pod_spec: PodSpec = PodSpec()


def map_extended_resources(device_classes: Iterable[DeviceClass]) -> dict[str, str]:
    """Return the extended resource of each of `device_classes` that has one, oldest class first."""
    return {
        device_class.name: resource
        for device_class in sorted(device_classes, key=lambda obj: obj.creation_order)
        if (resource := device_class.spec.extended_resource_name)
    }


def count_devices(claim: ResourceClaim) -> Counter[str]:
    """Return the devices that `claim` requests by class. Of several alternatives, each class gets its largest."""
    totals: Counter[str] = Counter()
    for request in claim.spec.devices.requests:
        largest: Counter[str] = Counter()
        for choice in request.first_available or [request.exactly or request]:
            count = _MAX_DEVICES_PER_REQUEST if choice.allocation_mode == "All" else choice.count
            largest |= Counter({choice.device_class_name: count})
        totals += largest
    return totals


def compute_claim_amounts(
    claim: ResourceClaim, extended_resources: Mapping[str, str], pod_spec: PodSpec | None
) -> dict[str, int]:
    """Return the usage of `claim` by quota key, less what its pod with `pod_spec` is already charged."""
    amounts = {_COUNT_KEY: ONE}
    charged = sum_pod_amounts(pod_spec, "limits") if pod_spec else {}
    for name, count in count_devices(claim).items():
        amounts[name + DEVICE_CLASS_SUFFIX] = count * ONE
        for resource in (extended_resources[name], DEVICE_CLASS_PREFIX + name) if name in extended_resources else ():
            amounts[f"requests.{resource}"] = max(0, count * ONE - charged.get(resource, 0))
    return amounts


def build_scheduler_claim(spec: PodSpec, extended_resources: Mapping[str, str]) -> SchedulerClaim | None:
    """Return the claim for the extended resources of `spec` that a DeviceClass supplies, if there are any."""
    classes = {resource: name for name, resource in extended_resources.items()}  # the newest class wins
    requests = [
        DeviceRequest(classes.get(resource, resource.removeprefix(DEVICE_CLASS_PREFIX)), count=amount // ONE)
        for resource, amount in sum_pod_amounts(spec, "limits").items()
        if amount and (resource in classes or resource.startswith(DEVICE_CLASS_PREFIX))
    ]
    if not requests:
        return None
    kind = kinds.RESOURCE_CLAIM
    return SchedulerClaim(kind.api_version, kind.name, spec=ResourceClaimSpec(DeviceClaim(requests)), pod_spec=spec)


def is_extended_key(key: str) -> bool:
    return key.startswith("requests.") and "/" in key


def has_extended_resources(spec: PodSpec) -> bool:
    return any("/" in resource for container in spec.all_containers for resource in container.resources.limits)


def needs_device_classes(spec: PodSpec, keys: Collection[str]) -> bool:
    """Return whether a DeviceClass can change what a pod with `spec` is charged under the quota `keys`."""
    if spec.resource_claims and any(map(is_extended_key, keys)):
        return True
    claim_keys = (key == _COUNT_KEY or key.endswith(DEVICE_CLASS_SUFFIX) or DEVICE_CLASS_PREFIX in key for key in keys)
    return has_extended_resources(spec) and any(claim_keys)
