"""An object of a kind that has no model type, with its undecoded spec."""

from typing import Any

import msgspec

from kubectl_quota.model.field_ownership import FieldOwnership, get_ownership
from kubectl_quota.model.metadata import AppliedMetadata, Object

ABSENT = msgspec.Raw(b"null")
_SIZE_FIELDS = {"resources", "requests", "limits", "cpu", "memory"}
"""Where a manifest omits these, they count as removed, although they may be defaults."""


class CustomResource(Object, frozen=True):
    metadata: AppliedMetadata = AppliedMetadata()
    # These can hold secrets, so a snapshot saves only the fields that a definition reads.
    spec: msgspec.Raw = ABSENT
    status: msgspec.Raw = ABSENT


def decode_document(obj: Object) -> dict[str, Any]:
    """Return the metadata, spec and status of `obj`. The spec is empty if only its metadata was read."""
    spec, status = map(msgspec.json.decode, (obj.spec, obj.status) if isinstance(obj, CustomResource) else [ABSENT] * 2)
    metadata = {"name": obj.name, "labels": dict(obj.metadata.labels), "generation": obj.metadata.generation or 1}
    return {
        "apiVersion": obj.api_version,
        "metadata": metadata,
        "spec": spec if isinstance(spec, dict) else {},
        "status": status,
    }


def merge_spec(desired: dict[str, Any], live: CustomResource, server_side: bool | None) -> dict[str, Any]:
    """Return the spec of `live` after the spec `desired` is applied to it."""
    ownership = get_ownership(live.metadata, ("spec",), server_side) or FieldOwnership()
    merged: dict[str, Any] = _merge_value(desired, decode_document(live)["spec"], ownership)
    return merged


def _merge_value(desired: Any, live: Any, ownership: FieldOwnership) -> Any:
    if not isinstance(desired, dict) or not isinstance(live, dict):
        return live if is_same_value(desired, live) else desired
    kept = {key: value for key, value in live.items() if key not in ownership.applied or key in ownership.shared}
    return kept | {key: _merge_value(value, live.get(key), ownership.get_child(key)) for key, value in desired.items()}


def is_same_value(merged: Any, live: Any, is_in_list: bool = False) -> bool:
    """Return whether the server stores `merged` as `live`. It replaces a list whole, and defaults its items again."""
    if isinstance(live, dict) and isinstance(merged := merged or {}, dict):
        live_keys = live.keys() & _SIZE_FIELDS if is_in_list else live.keys()
        return all(is_same_value(merged.get(key), live.get(key), is_in_list) for key in merged.keys() | live_keys)
    if isinstance(merged, list) and isinstance(live, list):
        return len(merged) == len(live) and all(is_same_value(*pair, True) for pair in zip(merged, live, strict=True))
    return bool(merged == live)
