"""Merge a manifest into a live object, as client-side and server-side apply do."""

from typing import Any

import msgspec

from kubectl_quota.model.field_ownership import MERGE_KEYS, FieldOwnership, get_item_key

REDACTED_VALUE = "not-saved"
"""Replaces a value that a snapshot dropped."""
_MUTABLE_SETTINGS = (
    *("strategy", "updateStrategy", "paused", "suspend", "revisionHistoryLimit", "parallelism"),
    *("ordinals", "persistentVolumeClaimRetentionPolicy", "concurrencyPolicy"),
)
# A field manager owns each of these as a whole.
_ATOMIC_FIELDS = ("nodeSelector", "labelSelector", "matchLabels", "secretKeyRef", "configMapKeyRef")


def get_mutable_settings(obj: bytes) -> dict[str, Any]:
    """Return the fields of the spec of the workload `obj` that users set by hand, and that affect a verdict."""
    spec = msgspec.json.decode(obj).get("spec", {})
    return {key: value for key, value in spec.items() if key in _MUTABLE_SETTINGS}


def merge_three_way(desired: Any, live: Any, ownership: FieldOwnership | None, field: str = "") -> Any:
    """Return the JSON value of `field` after `desired` is applied to `live`. With no `ownership` it is `desired`."""
    if ownership is None or (field in _ATOMIC_FIELDS and not ownership.applied):
        return desired
    if isinstance(desired, dict) and isinstance(live, dict):
        if "image" in live and not str(desired.get("image", "")).strip():  # an image trigger fills a blank one
            desired = desired | {"image": live["image"]}
        merged = {
            key: merge_three_way(value, live.get(key), ownership.get_child(key), key) for key, value in desired.items()
        }
        for key in (key for key in live if key not in desired):
            if key not in ownership.applied:
                merged[key] = live[key]
            elif key in ownership.shared:
                merged[key] = _remove_applied_fields(live[key], ownership.get_child(key), key)
        return merged
    if isinstance(desired, list) and isinstance(live, list) and field in MERGE_KEYS:
        desired_items, live_items = ({get_item_key(item, field): item for item in items} for items in (desired, live))
        if len(desired_items) == len(desired):
            # An item that the applier omits goes whole, unless another manager owns its merge key too.
            shared = {key: item for key, item in ownership.shared.items() if item.keys() & MERGE_KEYS[field]}
            items = {
                key: merge_three_way(item, live_items.get(key), ownership.get_child(key))
                for key, item in desired_items.items()
            }
            kept = (key for key in live_items if key not in items and (key not in ownership.applied or key in shared))
            return [*items.values(), *(live_items[key] for key in kept)]
    return desired


def _remove_applied_fields(live: Any, ownership: FieldOwnership, field: str) -> Any:
    if isinstance(live, dict | list) and ownership.applied:
        return merge_three_way(type(live)(), live, ownership, field)
    return live
