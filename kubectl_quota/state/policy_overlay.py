"""Merge the policy objects of the manifests into the live ones of a namespace."""

from collections.abc import Iterator, Mapping
from copy import replace
from typing import Any, NamedTuple

from kubectl_quota.admission.limit_ranger import apply_item_defaults
from kubectl_quota.admission.resource_quota import Quota, get_scope_requirements
from kubectl_quota.model import kinds
from kubectl_quota.model.apply_merge import merge_three_way
from kubectl_quota.model.core_types import Namespace
from kubectl_quota.model.field_ownership import get_ownership
from kubectl_quota.model.kinds import Kind
from kubectl_quota.model.manifest import Manifest
from kubectl_quota.model.metadata import Object, ObjectReference
from kubectl_quota.model.policy_types import ClusterResourceQuota, QuotaSpec, QuotaStatus, ResourceQuota
from kubectl_quota.model.source_location import SourceLocation
from kubectl_quota.state.namespace_index import NamespaceIndex

type Manifests = Mapping[ObjectReference, Manifest]
POLICY_KINDS: tuple[Kind[Any], ...] = (kinds.QUOTA, kinds.CLUSTER_QUOTA, kinds.APPLIED_QUOTA, kinds.LIMIT_RANGE)


def is_policy(ref: ObjectReference) -> bool:
    return any(kind.matches_ref(ref) for kind in POLICY_KINDS)


class UncountedQuota(NamedTuple):
    quota: Quota
    uncounted_keys: list[str]
    """The keys for which no status gives the usage, so that it is computed from the objects."""


def list_effective_objects[T: Object](index: NamespaceIndex, kind: Kind[T], manifests: Manifests) -> list[T]:
    desired = [
        manifest.object for ref, manifest in manifests.items() if kind.matches_ref(ref) and not manifest.decode_error
    ]
    objects: list[Any] = [*index.list_objects(kind), *desired]
    return list({obj.name: obj for obj in objects}.values())


def build_effective_namespace(index: NamespaceIndex, manifests: Manifests) -> Namespace:
    live, manifest = index.namespace, manifests.get(kinds.NAMESPACE.build_ref(index.name))
    if not manifest or not isinstance(desired := manifest.object, Namespace):
        return live
    metadata = replace(
        live.metadata,
        labels=live.metadata.labels | desired.metadata.labels,
        annotations=live.metadata.annotations | desired.metadata.annotations,
    )
    return Namespace(metadata=metadata)


def list_effective_quotas(index: NamespaceIndex, manifests: Manifests) -> list[UncountedQuota]:
    quotas = [*_list_resource_quotas(index, manifests), *_list_cluster_quotas(index, manifests)]
    return sorted(quotas, key=lambda entry: (entry.quota.is_cluster_quota, entry.quota.ref))


def changes_policy(index: NamespaceIndex, manifests: Manifests) -> bool:
    """Return whether `manifests` change a hard limit, a scope or a LimitRange. A chart may ship them unchanged."""

    def collect_constraints(applied: Manifests) -> object:
        limit_ranges = list_effective_objects(index, kinds.LIMIT_RANGE, applied)
        bounds = {obj.name: list(map(apply_item_defaults, obj.spec.limits)) for obj in limit_ranges}
        return bounds, {quota.ref: (quota.hard, quota.scopes) for quota, _ in list_effective_quotas(index, applied)}

    return collect_constraints(manifests) != collect_constraints({})


def _list_resource_quotas(index: NamespaceIndex, manifests: Manifests) -> Iterator[UncountedQuota]:
    for quota in list_effective_objects(index, kinds.QUOTA, manifests):
        live: ResourceQuota = index.find_object(quota.ref) or ResourceQuota()
        spec, location = quota.spec, None
        if manifest := manifests.get(quota.ref):
            ownership = get_ownership(live.metadata, ("spec", "hard"), manifest.server_side)
            hard = merge_three_way(spec.hard, live.spec.hard, ownership)
            spec, location = replace(spec, hard=hard), manifest.location.join_path("spec", "hard")
        yield _build_quota(quota.ref, quota, spec, live.spec, live.status, location)


def _list_cluster_quotas(index: NamespaceIndex, manifests: Manifests) -> Iterator[UncountedQuota]:
    live_quotas = {quota.name: quota for quota in index.cluster_quotas}
    locations: dict[str, SourceLocation] = {}
    objects = dict(live_quotas)
    for manifest in manifests.values():
        if isinstance(obj := manifest.object, ClusterResourceQuota) and (
            obj.name in live_quotas or obj.spec.selector.matches_namespace(build_effective_namespace(index, manifests))
        ):
            objects[obj.name], locations[obj.name] = obj, manifest.location.join_path("spec", "quota", "hard")
    for name, obj in objects.items():
        live, ref = live_quotas.get(name, ClusterResourceQuota()), kinds.CLUSTER_QUOTA.build_ref(name)
        quota, keys = _build_quota(ref, obj, obj.spec.quota, live.spec.quota, live.status.total, locations.get(name))
        used_here = (live.get_namespace_status(index.name) or QuotaStatus()).used
        used_elsewhere = {key: used - used_here.get(key, 0) for key, used in quota.used.items()}
        yield UncountedQuota(replace(quota, used_elsewhere=used_elsewhere), keys)


def _build_quota(
    ref: ObjectReference,
    obj: Object,
    spec: QuotaSpec,
    live_spec: QuotaSpec,
    status: QuotaStatus,
    location: SourceLocation | None,
) -> UncountedQuota:
    # The server enforces status.hard. A quota that has none yet gets it before a rollout creates pods.
    hard = spec.hard if location or not status.hard else status.hard
    scopes = get_scope_requirements(spec)
    is_rescoped = scopes != get_scope_requirements(live_spec)
    uncounted_keys = [key for key in hard if is_rescoped or key not in status.hard]
    used = {key: amount for key, amount in status.used.items() if key in hard and key not in uncounted_keys}
    return UncountedQuota(Quota(str(ref), obj, hard, used, scopes, location=location), uncounted_keys)
