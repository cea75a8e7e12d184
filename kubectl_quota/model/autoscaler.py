"""One Autoscaler type for the HorizontalPodAutoscaler and KEDA's ScaledObject."""

from typing import Any

import msgspec

from kubectl_quota.model import extension_types, kinds, workload_types
from kubectl_quota.model.kinds import Kind
from kubectl_quota.model.metadata import ApiReference, Object, ObjectReference, parse_integer
from kubectl_quota.model.source_location import SourceLocation
from kubectl_quota.model.workload import WORKLOAD_ADAPTERS


class Autoscaler(msgspec.Struct, frozen=True):
    object: Object
    target: ObjectReference
    min_replicas: int
    max_replicas: int
    location: SourceLocation | None = None
    can_scale_out: bool = True

    @property
    def noun(self) -> str:
        return "HPA" if self.object.kind == kinds.HPA.name else self.object.kind

    @property
    def maximum_field(self) -> str:
        return "maxReplicas" if self.object.kind == kinds.HPA.name else "maxReplicaCount"


def resolve_scale_target(reference: ApiReference) -> ObjectReference:
    """Resolve `reference`, which often has no kind, no apiVersion or an outdated one."""
    ref = reference.ref._replace(kind=reference.kind or kinds.DEPLOYMENT.name)
    if ref.group not in ("", "extensions"):
        return ref
    return next((kind.build_ref(ref.name) for kind in WORKLOAD_ADAPTERS if kind.name == ref.kind), ref)


def is_keda_paused(obj: extension_types.ScaledObject) -> bool:
    """Return whether an annotation stops all scaling by `obj`, which then has no HPA."""
    annotations = obj.metadata.annotations
    return bool(annotations.paused_replicas) or _is_keda_flag_set(annotations.keda_paused)


def _is_keda_flag_set(value: str) -> bool:
    """Return whether KEDA reads `value` as true, as it does any that Go does not parse as false."""
    return value not in ("", "0", "f", "F", "false", "False", "FALSE")


def _adapt_scaled_object(obj: extension_types.ScaledObject) -> Autoscaler:
    spec, annotations = obj.spec, obj.metadata.annotations
    target, pinned = resolve_scale_target(spec.scale_target_ref), parse_integer(annotations.paused_replicas)
    if pinned is not None and pinned >= 0:
        return Autoscaler(obj, target, pinned, pinned)
    if _is_keda_flag_set(annotations.keda_paused) or _is_keda_flag_set(annotations.keda_paused_scale_out):
        return Autoscaler(obj, target, 0, spec.max_replica_count, can_scale_out=False)
    return Autoscaler(obj, target, spec.min_replica_count, spec.max_replica_count)


def build_autoscaler(obj: Object) -> Autoscaler | None:
    if isinstance(obj, workload_types.HorizontalPodAutoscaler):
        spec = obj.spec
        return Autoscaler(obj, resolve_scale_target(spec.scale_target_ref), spec.min_replicas, spec.max_replicas)
    return _adapt_scaled_object(obj) if isinstance(obj, extension_types.ScaledObject) else None


AUTOSCALER_KINDS: tuple[Kind[Any], ...] = (kinds.HPA, kinds.SCALED_OBJECT)
"""The later kind wins a target: KEDA's own HPA only mirrors its ScaledObject."""
