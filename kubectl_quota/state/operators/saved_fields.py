"""Which fields of a custom resource its definition reads: a snapshot saves no others, and they have no size."""

from collections.abc import Collection, Iterator
from copy import replace
from typing import Any

import msgspec

from kubectl_quota.model.custom_resource import ABSENT, CustomResource, decode_document
from kubectl_quota.model.definition import Definition
from kubectl_quota.model.workload import encode_json
from kubectl_quota.state.operators.adapters import ADAPTERS

# The fields of pod templates, claims, Services and strategies that affect a quota.
_STANDARD_FIELDS = frozenset(
    """
    metadata spec name labels containers initContainers resources restartPolicy priorityClassName runtimeClassName
    activeDeadlineSeconds affinity podAffinity podAntiAffinity requiredDuringSchedulingIgnoredDuringExecution
    preferredDuringSchedulingIgnoredDuringExecution podAffinityTerm namespaces namespaceSelector volumes ephemeral
    volumeClaimTemplate resourceClaims resourceClaimTemplateName storageClassName volumeAttributesClassName type ports
    port nodePort allocateLoadBalancerNodePorts rollingUpdate maxSurge maxUnavailable requests limits
    """.split()  # noqa: SIM905
)
_MAP_FIELDS = ("requests", "limits", "labels")
"""Their keys are not field names."""
_CONTAINER_LISTS = ("containers", "initContainers", "sidecars")


def _get_field_names(definition: Definition) -> frozenset[str]:
    adapter = ADAPTERS.get((definition.group, definition.kind))
    return definition.field_names | (adapter.field_names if adapter else frozenset())


def redact_custom_resource(obj: CustomResource, definition: Definition | None) -> CustomResource:
    """Return `obj` with only the fields that `definition` reads. An annotation lists their names."""
    if not definition or not has_fields(obj, definition):
        return replace(obj, spec=ABSENT, status=ABSENT)
    document, names = decode_document(obj), _get_field_names(definition)
    annotations = replace(obj.metadata.annotations, partial_template=" ".join(sorted(names)))
    return replace(
        obj,
        metadata=replace(obj.metadata, annotations=annotations),
        spec=msgspec.Raw(encode_json(select_saved_fields(definition, document["spec"]))),
        status=msgspec.Raw(encode_json(_select_fields(document["status"], names))),
    )


def has_fields(obj: CustomResource, definition: Definition) -> bool:
    """Return whether `obj` has every field that `definition` reads. A snapshot may predate the definition."""
    saved_names = obj.metadata.annotations.partial_template.split()
    return _get_field_names(definition) <= set(saved_names) if saved_names else obj.spec != ABSENT


def select_saved_fields(definition: Definition, spec: dict[str, Any]) -> Any:
    return _select_fields(spec, _get_field_names(definition) | _STANDARD_FIELDS)


def _select_fields(value: Any, names: Collection[str], field: str = "") -> Any:
    if isinstance(value, list):
        return [_select_fields(item, names) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: _select_fields(item, names, key)
        for key, item in value.items()
        if key in names or (field in _MAP_FIELDS and not isinstance(item, dict | list))
    }


def list_uncovered_fields(definition: Definition, spec: dict[str, Any]) -> Iterator[str]:
    """Yield the path of each field of `spec` that has resources or containers and is never read."""
    names = _get_field_names(definition) | _STANDARD_FIELDS
    pending: list[tuple[str, Any]] = [("spec", spec)]
    while pending:
        path, value = pending.pop()
        if isinstance(value, list):
            pending += ((path, item) for item in value)
        for key, item in value.items() if isinstance(value, dict) else ():
            if key in names:
                pending.append((f"{path}.{key}", item))
            elif key not in definition.ignored_fields and _has_size({key: item}):
                yield f"{path}.{key}"


def _has_size(value: Any) -> bool:
    if isinstance(value, list):
        return any(map(_has_size, value))
    return isinstance(value, dict) and any(_is_size_field(key, item) or _has_size(item) for key, item in value.items())


def _is_size_field(key: str, value: Any) -> bool:
    if key in ("requests", "limits"):
        return isinstance(value, dict) and not value.keys().isdisjoint(["cpu", "memory", "storage"])
    return key in _CONTAINER_LISTS and isinstance(value, list) and bool(value)
