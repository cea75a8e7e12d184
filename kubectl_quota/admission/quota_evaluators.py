"""The usage of each kind of object by quota key, and the scopes that it matches."""

from collections.abc import Callable, Mapping
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Any

import msgspec

from kubectl_quota.admission import device_claims
from kubectl_quota.admission.device_claims import DEVICE_CLASS_KEY_PREFIX, DEVICE_CLASS_PREFIX, SchedulerClaim
from kubectl_quota.admission.pod_resources import compute_stored_pod_resources
from kubectl_quota.model import kinds
from kubectl_quota.model.core_types import ResourceClaim, Service
from kubectl_quota.model.kinds import Kind, RestMapper
from kubectl_quota.model.metadata import Object, ObjectReference
from kubectl_quota.model.pod_types import REQUIREMENT_TYPES, PersistentVolumeClaim, Pod, PodSpec
from kubectl_quota.model.quantity import ONE, round_up
from kubectl_quota.model.server_version import Feature

STORAGE_CLASS_INFIX = ".storageclass.storage.k8s.io/"
CPU_AND_MEMORY = ("cpu", "memory")
COMPUTE_RESOURCES = (*CPU_AND_MEMORY, "ephemeral-storage")
# Quota keys besides `count/<resource>` that count a kind.
COUNT_ALIASES: dict[Kind[Any], str] = {
    kind: kind.plural
    for kind in (kinds.CLAIM, kinds.CONFIG_MAP, kinds.QUOTA, kinds.REPLICATION_CONTROLLER, kinds.SECRET, kinds.SERVICE)
} | {kinds.IMAGE_STREAM: "openshift.io/imagestreams"}


class ObjectUsage(msgspec.Struct, frozen=True, eq=False):
    amounts: Mapping[str, int]
    scopes: Mapping[str, tuple[str, ...]] = {}
    """Its values for each scope that applies to its kind; empty if it does not match the scope."""
    pod_resources: Mapping[str, int] = {}
    """A running pod's requests and limits, whether or not any quota can charge them."""


@lru_cache(maxsize=256)
def compute_count_usage(kind: Kind[Any], resource: str = "") -> ObjectUsage:
    """Return the usage of one object of `kind`. `resource` is in the cache key, since kinds compare without plurals."""
    if not kind.namespaced or kind.name == "Event":
        return ObjectUsage({})
    keys = (f"count/{resource or kind.resource}", COUNT_ALIASES.get(kind))
    return ObjectUsage({key: ONE for key in keys if key})


@lru_cache(maxsize=256)
def list_pod_quota_keys(requirement_key: str) -> tuple[str, ...]:
    """Return the quota keys that charge `requirement_key`, such as requests.cpu."""
    requirement_type, _, resource = requirement_key.partition(".")
    if requirement_type == "limits":
        return (requirement_key,) if resource in COMPUTE_RESOURCES else ()
    if resource in COMPUTE_RESOURCES or is_hugepages(resource):
        return requirement_key, resource
    return (requirement_key,) if is_extended(resource) or resource.startswith(DEVICE_CLASS_PREFIX) else ()


def get_requirement_key(quota_key: str) -> str | None:
    """Return the request or limit that `quota_key` charges, if any."""
    candidate = quota_key if quota_key.startswith(("requests.", "limits.")) else f"requests.{quota_key}"
    return candidate if quota_key in list_pod_quota_keys(candidate) and STORAGE_CLASS_INFIX not in quota_key else None


def is_hugepages(resource: str) -> bool:
    return resource.startswith("hugepages-")


def is_extended(resource: str) -> bool:
    return "/" in resource and "kubernetes.io/" not in resource and not resource.startswith("requests.")


def compute_pod_usage(spec: PodSpec, amounts: Mapping[str, int], qos_class: str = "") -> ObjectUsage:
    """Return the usage of a running pod with `spec`, whose requests and limits are `amounts`."""
    charged = {key: amount for name, amount in amounts.items() for key in list_pod_quota_keys(name)}
    best_effort = qos_class == "BestEffort" if qos_class else _is_best_effort(spec)
    terminating = spec.active_deadline_seconds is not None
    affinities = spec.affinity.pod_affinity, spec.affinity.pod_anti_affinity
    matched = {
        "Terminating": terminating,
        "NotTerminating": not terminating,
        "BestEffort": best_effort,
        "NotBestEffort": not best_effort,
        "CrossNamespacePodAffinity": any(affinity and affinity.crosses_namespaces for affinity in affinities),
    }
    scopes: dict[str, tuple[str, ...]] = {scope: ("",) * matches for scope, matches in matched.items()}
    scopes["PriorityClass"] = (spec.priority_class_name,) if spec.priority_class_name else ()
    return ObjectUsage(charged | {"pods": ONE, "count/pods": ONE}, scopes, amounts)


def compute_finished_pod_usage(usage: ObjectUsage) -> ObjectUsage:
    """Return what remains of `usage` once its pod has finished: the object count."""
    return ObjectUsage({"count/pods": ONE}, usage.scopes)


def _is_best_effort(spec: PodSpec) -> bool:
    """Return whether `spec` is BestEffort. Pod-level resources decide alone, even empty ones."""
    deciding = [spec.resources] if spec.resources else [container.resources for container in spec.all_containers]
    return not any(
        resources.get_amounts(requirement_type).get(name)
        for resources in deciding
        for requirement_type in REQUIREMENT_TYPES
        for name in CPU_AND_MEMORY
    )


def get_storage_class(claim: PersistentVolumeClaim) -> str | None:
    """Return the class of `claim`: None if it gets the default class, and empty for no class."""
    annotated = claim.annotated_storage_class
    return claim.spec.storage_class_name if annotated is None else annotated


def compute_claim_usage(obj: PersistentVolumeClaim, default_class: str = "") -> ObjectUsage:
    size = max(obj.spec.resources.requests.get("storage", 0), obj.status.allocated_resources.get("storage", 0))
    amounts = {"persistentvolumeclaims": ONE, "requests.storage": round_up(size, ONE)}
    named = get_storage_class(obj)
    if name := default_class if named is None else named:
        amounts |= {name + STORAGE_CLASS_INFIX + key: amount for key, amount in amounts.items()}
    attributes = (
        obj.spec.volume_attributes_class_name,
        obj.status.current_volume_attributes_class_name,
        obj.status.modify_volume_status.target_volume_attributes_class_name,
    )
    scopes = {"VolumeAttributesClass": tuple(filter(None, attributes))}
    return ObjectUsage({**amounts, **compute_count_usage(kinds.CLAIM).amounts}, scopes)


def compute_service_usage(obj: Service) -> ObjectUsage:
    spec = obj.spec
    is_load_balancer = spec.type == "LoadBalancer"
    allocates = spec.type == "NodePort" or (is_load_balancer and spec.allocate_load_balancer_node_ports)
    node_ports = sum(allocates or (is_load_balancer and port.node_port != 0) for port in spec.ports)
    amounts = {"services.loadbalancers": is_load_balancer * ONE, "services.nodeports": node_ports * ONE}
    return ObjectUsage({**amounts, **compute_count_usage(kinds.SERVICE).amounts})


def get_counted_kind(key: str, rest_mapper: RestMapper) -> Kind[Any] | None:
    """Return the kind that `key` charges, or None if `key` has no effect."""
    if key.startswith("count/"):
        kind = rest_mapper.find_by_resource(key.removeprefix("count/"))
        return kind if kind and compute_count_usage(kind).amounts else None
    if key.rpartition(STORAGE_CLASS_INFIX)[2] in ("requests.storage", "persistentvolumeclaims"):
        return kinds.CLAIM
    if key in ("services.loadbalancers", "services.nodeports"):
        return kinds.SERVICE
    if key.endswith(device_claims.DEVICE_CLASS_SUFFIX):
        return kinds.RESOURCE_CLAIM
    if key.startswith(DEVICE_CLASS_KEY_PREFIX) and not rest_mapper.features.is_enabled(Feature.DEVICE_CLASS_KEYS):
        return None
    if key == "pods" or get_requirement_key(key):
        return kinds.POD
    return next((kind for kind, alias in COUNT_ALIASES.items() if alias == key), None)


class UsageEvaluator:
    """Computes the usage of stored objects. Consecutive identical replicas share one result."""

    def __init__(
        self,
        rest_mapper: RestMapper,
        now: datetime | None,
        list_objects: Callable[[Kind[Any]], list[Any]] = lambda _: [],
    ) -> None:
        self._list_objects = list_objects
        self._rest_mapper, self._now = rest_mapper, now
        self._usage_by_pod_id: dict[int, tuple[Pod, ObjectUsage]] = {}
        self._last_usage_by_owner: dict[str, tuple[tuple[Any, ...], ObjectUsage]] = {}

    def __call__(self, obj: Object, default_class: str = "") -> ObjectUsage:
        if isinstance(obj, Pod):
            if id(obj) not in self._usage_by_pod_id:  # the stored reference prevents reuse of its id
                self._usage_by_pod_id[id(obj)] = obj, self._compute_live_pod_usage(obj)
            usage = self._usage_by_pod_id[id(obj)][1]
            return compute_finished_pod_usage(usage) if obj.finished or self._is_deletion_overdue(obj) else usage
        if isinstance(obj, PersistentVolumeClaim):
            usage = compute_claim_usage(obj, default_class)
            return usage if self._has_claim_scope(obj) else ObjectUsage(usage.amounts)
        if isinstance(obj, Service):
            return compute_service_usage(obj)
        if isinstance(obj, ResourceClaim):
            return self._compute_device_usage(obj)
        kind = self._rest_mapper.get_kind(obj.ref)
        return compute_count_usage(kind, kind.resource)

    def list_scheduler_claims(self, spec: PodSpec) -> list[SchedulerClaim]:
        """Return the claim that the scheduler creates for a pod with `spec`, if it creates one."""
        if not device_claims.has_extended_resources(spec):
            return []
        claim = device_claims.build_scheduler_claim(spec, self._extended_resources)
        return [claim] if claim and self._rest_mapper.features.is_enabled(Feature.DRA_EXTENDED_RESOURCES) else []

    def _has_claim_scope(self, claim: PersistentVolumeClaim) -> bool:
        """Return whether the server matches `claim` to scopes. With the feature off, no scoped quota applies."""
        features, has_class = self._rest_mapper.features, bool(claim.spec.volume_attributes_class_name)
        if has_class and claim.metadata.creation_timestamp:  # the server stored the field
            return True
        is_relevant = features.version or has_class or self._has_claim_scoped_quota
        return not is_relevant or features.is_enabled(Feature.VOLUME_ATTRIBUTES_CLASS)

    @cached_property
    def _has_claim_scoped_quota(self) -> bool:
        expressions = (*quota.spec.scope_selector.match_expressions for quota in self._list_objects(kinds.QUOTA))
        return any(expression.scope_name == "VolumeAttributesClass" for expression in expressions)

    @cached_property
    def _extended_resources(self) -> dict[str, str]:
        return device_claims.map_extended_resources(self._list_objects(kinds.DEVICE_CLASS))

    @cached_property
    def _pod_specs(self) -> dict[ObjectReference | None, PodSpec]:
        return {pod.ref: pod.spec for pod in self._list_objects(kinds.POD)}

    def _compute_device_usage(self, claim: ResourceClaim) -> ObjectUsage:
        resources, pod_spec = self._extended_resources, None
        if resources and not self._rest_mapper.features.is_enabled(Feature.DRA_EXTENDED_RESOURCES):
            resources = {}
        if isinstance(claim, SchedulerClaim):
            pod_spec = claim.pod_spec
        elif claim.metadata.annotations.extended_resource_claim == "true":
            pod_spec = self._pod_specs.get(claim.owner)
        return ObjectUsage(device_claims.compute_claim_amounts(claim, resources, pod_spec))

    def _compute_live_pod_usage(self, obj: Pod) -> ObjectUsage:
        spec, status, owners = obj.spec, obj.status, obj.metadata.owner_references
        inputs = (
            *(spec.containers, spec.init_containers, spec.resources, spec.overhead, spec.affinity),
            *(spec.priority_class_name, spec.active_deadline_seconds, status.qos_class),
            *(status.container_statuses, status.init_container_statuses, status.conditions),
        )
        owner = owners[0].name if owners else ""
        last = self._last_usage_by_owner.get(owner)
        if not last or last[0] != inputs:
            amounts = compute_stored_pod_resources(obj, self._rest_mapper.features)
            last = self._last_usage_by_owner[owner] = inputs, compute_pod_usage(spec, amounts, status.qos_class)
        return last[1]

    def _is_deletion_overdue(self, obj: Pod) -> bool:
        """Return whether the deletion of `obj` is a whole grace period overdue, which ends its usage."""
        deadline, grace = obj.metadata.deletion_timestamp, obj.metadata.deletion_grace_period_seconds
        if not self._now or not deadline or grace is None:
            return False
        return (self._now - deadline).total_seconds() > grace
