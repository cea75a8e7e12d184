"""The objects without pods that a controller creates for a new object, and that a quota counts."""

from collections.abc import Iterator
from typing import Any

from kubectl_quota.model import kinds
from kubectl_quota.model.autoscaler import is_keda_paused
from kubectl_quota.model.core_types import Service
from kubectl_quota.model.extension_types import ScaledObject
from kubectl_quota.model.kinds import Kind, RestMapper
from kubectl_quota.model.metadata import Object

SOURCE_KINDS: dict[Kind[Any], Kind[Any]] = {
    kinds.ENDPOINTS: kinds.SERVICE,
    kinds.ENDPOINT_SLICE: kinds.SERVICE,
    kinds.HPA: kinds.SCALED_OBJECT,
    kinds.SECRET: kinds.SERVICE_ACCOUNT,
}
"""For each derived kind, the kind that it is created for."""


def list_derived_objects(obj: Object, rest_mapper: RestMapper) -> Iterator[Object]:
    if isinstance(obj, Service) and obj.spec.selector and obj.spec.type != "ExternalName":
        yield from (kinds.ENDPOINTS.build_stub(obj.name), kinds.ENDPOINT_SLICE.build_stub(obj.name))
    elif isinstance(obj, ScaledObject) and not is_keda_paused(obj):
        yield kinds.HPA.build_stub(f"keda-hpa-{obj.name}")
    elif kinds.SERVICE_ACCOUNT.matches_ref(obj.ref) and rest_mapper.openshift:
        yield kinds.SECRET.build_stub(f"{obj.name}-dockercfg")
