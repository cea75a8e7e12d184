"""Which fields of a live object an apply removes if its manifest omits them.

Client-side apply removes the fields of the last-applied annotation. Server-side apply removes those that its
field manager owns and no other does. Helm's client-side record is in a Secret, so its manager stands in for it.
"""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from kubectl_quota.model.metadata import AppliedMetadata, Struct
from kubectl_quota.model.source_location import FieldPath

type FieldSet = Mapping[str, FieldSet]
"""A tree of field names. A list item is named by the value of its merge key."""

MERGE_KEYS = {
    "containers": ("name",),
    "initContainers": ("name",),
    "env": ("name",),
    "volumes": ("name",),
    "imagePullSecrets": ("name",),
    "volumeMounts": ("mountPath",),
    "hostAliases": ("ip",),
    "ports": ("containerPort", "port"),
}
_CLIENT_SIDE_MANAGER = "kubectl-client-side-apply"
_HELM_MANAGERS = ("helm", "helm-controller")
_DEPLOY_MANAGERS = ("kubectl", _CLIENT_SIDE_MANAGER, "argocd-controller", "kustomize-controller", *_HELM_MANAGERS)
# A snapshot saves the last-applied annotation, and all other managers together, as these two entries.
_SAVED_LAST_APPLY, _SAVED_OTHERS = "kubectl-quota/last-apply", "kubectl-quota/others"
_FORMAT_1_PATHS = (("spec",), ("spec", "hard"))


class FieldOwnership(NamedTuple):
    applied: FieldSet = {}
    """The fields that the previous apply set."""
    shared: FieldSet = {}
    """The fields that stay nevertheless, because another manager owns them."""

    def get_child(self, key: str) -> FieldOwnership:
        return FieldOwnership(self.applied.get(key, {}), self.shared.get(key, {}))


class _Entry(Struct, frozen=True):
    """An item of `metadata.managedFields`."""

    manager: str = ""
    operation: str = ""
    subresource: str = ""
    fields_v1: dict[str, Any] = {}

    @property
    def can_deploy(self) -> bool:
        """No apply removes what `kubectl create`, `edit`, `set` or `scale` wrote."""
        is_imperative = self.manager.startswith("kubectl-") and self.manager != _CLIENT_SIDE_MANAGER
        return not is_imperative and not self.subresource


class _ApplyRecord(NamedTuple):
    last_applied: FieldSet | None = None
    deployer: _Entry | None = None
    managed: FieldOwnership | None = None
    """None if the object has no managedFields, as in the output of `kubectl get`."""


def get_ownership(metadata: AppliedMetadata, path: FieldPath, server_side: bool | None) -> FieldOwnership | None:
    """Return the ownership of the fields under `path`, or None if `metadata` does not record it.

    If `server_side` is None, the field managers decide. Where both kinds of apply were used, server-side is
    assumed, which removes less.
    """
    last_applied, deployer, ownership = _get_record(metadata)
    if deployer and not deployer.manager:  # snapshot format 1 saved a few settings, and no manager
        ownership = ownership if path in _FORMAT_1_PATHS else None
    elif deployer and deployer.manager in _HELM_MANAGERS:
        pass
    elif not (bool(deployer and deployer.operation == "Apply") if server_side is None else server_side):
        if last_applied is not None or (ownership and server_side is False):
            ownership = FieldOwnership(last_applied or {})
    elif deployer and not _is_apply(deployer):
        ownership = FieldOwnership()
    for key in path:
        ownership = ownership and ownership.get_child(str(key))
    return ownership


def resets_replicas(metadata: AppliedMetadata, server_side: bool | None) -> bool:
    """Return whether an apply that omits `replicas` resets them to the default."""
    record = _get_record(metadata)
    if record.last_applied is None and not (record.deployer and _is_apply(record.deployer)):
        return bool(metadata.annotations.owns_replicas) and not server_side
    spec = get_ownership(metadata, ("spec",), server_side) or FieldOwnership()
    return "replicas" in spec.applied and "replicas" not in spec.shared


def find_deploy_manager(metadata: AppliedMetadata) -> str | None:
    """Return the field manager that deploys the object: empty if none does, None if `metadata` does not say."""
    record = _get_record(metadata)
    return (record.deployer.manager or None) if record.deployer else record.managed and ""


def build_saved_entries(metadata: AppliedMetadata, saved: Any) -> list[Any]:
    """Return managedFields that give the same ownership for the JSON value `saved`, and name no other field."""
    last_applied, deployer, managed = _get_record(metadata)
    fields = build_field_set(saved)
    entries = [
        (_SAVED_LAST_APPLY, "", last_applied),
        (_SAVED_OTHERS, "", managed and managed.shared),
        *([(deployer.manager, deployer.operation, managed.applied)] if deployer and managed else []),
    ]
    return [
        _Entry(manager, operation, fields_v1=_format_fields(owned, fields))
        for manager, operation, owned in entries
        if owned is not None
    ]


def get_item_key(item: Any, field: str) -> str:
    """Return the value of the merge key of `item`, which is an element of the list `field`."""
    keys = MERGE_KEYS.get(field, ()) if isinstance(item, dict) else ()
    return next((str(item[key]) for key in keys if key in item), "")


def build_field_set(value: Any, field: str = "") -> FieldSet:
    if isinstance(value, list) and field in MERGE_KEYS:
        return {get_item_key(item, field): build_field_set(item) for item in value}
    return {key: build_field_set(item, key) for key, item in value.items()} if isinstance(value, dict) else {}


def _is_apply(entry: _Entry) -> bool:
    return entry.operation == "Apply" or entry.manager in _DEPLOY_MANAGERS


def _get_record(metadata: AppliedMetadata) -> _ApplyRecord:
    return _parse_record(metadata.annotations.last_applied, bytes(metadata.managed_fields))


@lru_cache(maxsize=256)
def _parse_record(annotation: str, managed_fields: bytes) -> _ApplyRecord:
    try:
        entries = msgspec.json.decode(managed_fields, type=list[_Entry] | None) or []
        saved = next((_parse_fields(entry.fields_v1) for entry in entries if entry.manager == _SAVED_LAST_APPLY), None)
        last_applied = build_field_set(msgspec.json.decode(annotation)) if annotation else saved
        entries = [entry for entry in entries if entry.manager != _SAVED_LAST_APPLY]
        deployer = max((entry for entry in entries if entry.can_deploy), key=_rank_deployer, default=None)
        # kubectl transfers the fields of its client-side manager on the first server-side apply.
        managers = {deployer.manager, _CLIENT_SIDE_MANAGER * (deployer.manager == "kubectl")} if deployer else set()
        own = [entry for entry in entries if entry.can_deploy and entry.manager in managers]
        applied, shared = (
            _merge_field_sets(_parse_fields(entry.fields_v1) for entry in group)
            for group in (own, [entry for entry in entries if entry not in own])
        )
    except msgspec.DecodeError, RecursionError:  # anyone who may edit the object can write these
        return _ApplyRecord()
    return _ApplyRecord(last_applied, deployer, FieldOwnership(applied, shared) if entries else None)


def _rank_deployer(entry: _Entry) -> tuple[bool, int]:
    """Rank `entry` by its size: a deploy tool sets most of the spec, and an operator or a dashboard a few fields."""
    is_known_apply = entry.operation == "Apply" and entry.manager in _DEPLOY_MANAGERS
    return is_known_apply, len(str(entry.fields_v1.get("f:spec", "")))


def _parse_fields(fields: Any, field: str = "") -> FieldSet:
    """Convert FieldsV1, in which `f:name` is a field and `k:{...}` a list item."""
    children = {}
    for key, value in fields.items() if isinstance(fields, dict) else ():
        if key.startswith("f:"):
            children[key[2:]] = _parse_fields(value, key[2:])
        elif key.startswith("k:"):
            children[get_item_key(msgspec.json.decode(key[2:]), field)] = _parse_fields(value)
    return children


def _format_fields(fields: FieldSet, allowed: FieldSet) -> dict[str, Any]:
    return {f"f:{key}": _format_fields(fields[key], allowed[key]) for key in allowed if key in fields}


def _merge_field_sets(field_sets: Iterable[FieldSet]) -> FieldSet:
    children: dict[str, list[FieldSet]] = {}
    for key, child in (*field_set.items() for field_set in field_sets):
        children.setdefault(key, []).append(child)
    return {key: group[0] if len(group) == 1 else _merge_field_sets(group) for key, group in children.items()}
