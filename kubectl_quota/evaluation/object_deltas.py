"""The change in usage from creating, updating or pruning an object, apart from the pods that it creates."""

from collections.abc import Iterable, Iterator
from copy import replace

import msgspec

from kubectl_quota.admission.resource_vector import ResourceVector, sum_vectors
from kubectl_quota.controllers.derived_objects import list_derived_objects
from kubectl_quota.controllers.pruning import Release
from kubectl_quota.controllers.stateful_set import list_deleted_claims
from kubectl_quota.controllers.workload_state import WorkloadState
from kubectl_quota.evaluation.scenario import ObjectDelta
from kubectl_quota.model import kinds
from kubectl_quota.model.apply_merge import merge_three_way
from kubectl_quota.model.core_types import Service
from kubectl_quota.model.field_ownership import FieldOwnership, get_ownership
from kubectl_quota.model.metadata import Object, ObjectReference
from kubectl_quota.model.pod_types import PersistentVolumeClaim
from kubectl_quota.model.workload import WORKLOAD_ADAPTERS, build_workload, is_workload
from kubectl_quota.state.namespace_policy import NamespacePolicy
from kubectl_quota.state.query_planner import build_usage_queries


def compute_object_delta(policy: NamespacePolicy, obj: Object, exists: bool = False, role: str = "") -> ObjectDelta:
    """Return the delta of applying `obj`. With `exists` it is presumed to be live and unchanged."""
    index = policy.index
    if kinds.POD.matches_ref(obj.ref):  # its WorkloadDemand counts it
        return ObjectDelta(obj, ResourceVector(), role=role)
    if not (live := obj if exists else index.find_object(obj.ref)):
        return ObjectDelta.for_creation(policy, obj, role)
    manifest = policy.manifests.get(obj.ref)
    server_side = manifest.server_side if manifest else None
    updated, kept = (_merge_update(obj, live, server_side, fallback) for fallback in (None, FieldOwnership()))
    before, after = index.compute_usage(live), index.compute_usage(updated)
    previous_run = index.list_pods(obj.ref) if role else []  # a hook is deleted with its pods first
    released = sum_vectors(map(policy.to_vector, [before, *map(index.compute_usage, previous_run)]))
    violations = policy.check_object(updated) if after.amounts != before.amounts else ()
    delta, if_kept = (policy.to_vector(usage) - released for usage in (after, index.compute_usage(kept)))
    return ObjectDelta(obj, delta, violations, role, if_kept=None if if_kept == delta else if_kept)


def list_derived_deltas(policy: NamespacePolicy, obj: Object) -> Iterator[ObjectDelta]:
    """Yield the objects that controllers create for `obj`, if it is new."""
    index = policy.index
    for derived in () if index.find_object(obj.ref) else list_derived_objects(obj, index.cache.rest_mapper):
        yield ObjectDelta(derived, policy.to_vector(index.compute_usage(derived)), role=f"made for {obj.ref}")


def _merge_update(desired: Object, live: Object, server_side: bool | None, fallback: FieldOwnership | None) -> Object:
    """Return `desired` with what an update keeps: a claim's class, a Service's type, other ports and node ports.

    `fallback` is the ownership of the fields for which `live` records none.
    """
    if isinstance(desired, PersistentVolumeClaim) and isinstance(live, PersistentVolumeClaim):
        return replace(live, spec=replace(live.spec, resources=desired.spec.resources))
    if not isinstance(desired, Service) or not isinstance(live, Service):
        return desired
    spec, ports = (
        get_ownership(live.metadata, path, server_side) or fallback for path in (("spec",), ("spec", "ports"))
    )
    written, stored = msgspec.to_builtins(desired.spec), msgspec.to_builtins(live.spec)
    merged = merge_three_way(written, stored, spec) | {
        "ports": merge_three_way(written.get("ports", []), stored.get("ports", []), ports, "ports")
    }
    allocated = {port.port: port.node_port for port in live.spec.ports}
    result = msgspec.convert(merged, type(desired.spec))
    with_node_ports = [replace(port, node_port=port.node_port or allocated.get(port.port, 0)) for port in result.ports]
    return replace(desired, spec=replace(desired.spec, type=result.type, ports=with_node_ports))


def compute_pruned_usage(policy: NamespacePolicy, name: str) -> dict[ObjectReference, ResourceVector]:
    """Return the usage of each object of the release `name` that the deploy deletes, with its dependents."""
    index = policy.index.get_current()
    counted_kinds = [query.kind for query in build_usage_queries(index.cache, index.name, sorted(policy.hard_keys))]
    usages = {}
    object_kinds = dict.fromkeys([*WORKLOAD_ADAPTERS, *counted_kinds])
    for obj in Release(index, name).list_prunable_objects(object_kinds, policy.manifests):
        revision_kind = build_workload(obj).revision_kind if is_workload(obj.ref) else None
        revisions = index.list_children(obj.ref, revision_kind) if revision_kind else []
        deleted = {member.ref: member for member in (obj, *index.list_pods(obj.ref), *revisions)}
        usages[obj.ref] = sum_vectors(policy.to_vector(index.compute_usage(member)) for member in deleted.values())
    return usages


def list_deleted_claim_usage(policy: NamespacePolicy, states: Iterable[WorkloadState]) -> Iterator[ResourceVector]:
    """Yield the usage of the claims that the StatefulSets in `states` delete as they scale down."""
    refs = (*list_deleted_claims(state.workload, state.active_pods, state.max_replicas) for state in states)
    for claim in filter(None, map(policy.index.find_object, refs)):
        yield policy.to_vector(policy.index.compute_usage(claim))
