"""Compare pod templates as the server stores them: it adds defaults, drops zero values and reformats quantities."""

from typing import Any

import msgspec

from kubectl_quota.model.apply_merge import REDACTED_VALUE
from kubectl_quota.model.quantity import parse_quantity

# By the field's name, since each has one default wherever a template has it.
_DEFAULTS: dict[str, Any] = {
    "dnsPolicy": "ClusterFirst",
    "schedulerName": "default-scheduler",
    "terminationGracePeriodSeconds": 30,
    "terminationMessagePath": "/dev/termination-log",
    "terminationMessagePolicy": "File",
    "protocol": "TCP",
    "scheme": "HTTP",
    "timeoutSeconds": 1,
    "periodSeconds": 10,
    "successThreshold": 1,
    "failureThreshold": 3,
    "defaultMode": 0o644,
    "expirationSeconds": 3600,
    "volumeMode": "Filesystem",
}
_DEFAULTS_BY_PARENT: dict[tuple[str, str], Any] = {
    ("spec", "restartPolicy"): "Always",
    ("fieldRef", "apiVersion"): "v1",
    ("httpGet", "path"): "/",
    ("resourceFieldRef", "divisor"): 0,
}
# Pointers in the API's types: their zero value differs from their absence.
_POINTER_FIELDS = frozenset(
    """allowPrivilegeEscalation automountServiceAccountToken defaultMode enableServiceLinks fsGroup
    hostUsers labelSelector mode namespaceSelector optional privileged readOnlyRootFilesystem runAsGroup
    runAsNonRoot runAsUser shareProcessNamespace storageClassName terminationGracePeriodSeconds
    tolerationSeconds""".split()  # noqa: SIM905
)
_QUANTITY_MAPS = ("requests", "limits", "overhead")
_MAPS = ("labels", "annotations", "nodeSelector", "matchLabels", *_QUANTITY_MAPS)
_RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"
# The server or a controller adds these to the template of a ReplicaSet or a Job.
_GENERATED_LABELS = (
    *("pod-template-hash", "rollouts-pod-template-hash", "controller-uid", "job-name"),
    *("batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name"),
)
_ALWAYS_SAVED_FIELDS = ("labels", "nodeSelector", "priorityClassName", "image", "requests", "limits")


def compare_templates(desired: bytes, stored: bytes, is_partial: bool) -> bool | None:
    """Return whether `desired` equals `stored`. None if `stored` is partial and the fields that it has agree."""
    desired_fields, stored_fields = map(normalize_template, map(msgspec.json.decode, (desired, stored)))
    if not is_partial:
        return bool(desired_fields == stored_fields)
    return None if _matches_saved_fields(desired_fields, stored_fields) else False


def _matches_saved_fields(desired: Any, saved: Any, field: str = "") -> bool:
    """Return whether redacting `desired` for a snapshot could give `saved`, which is None if absent."""
    if field in _ALWAYS_SAVED_FIELDS:
        return bool(desired == saved)
    if saved in (None, REDACTED_VALUE) and field != "resources":
        return field != "initContainers"
    if isinstance(desired, dict) and isinstance(saved := saved or {}, dict):
        return saved.keys() <= desired.keys() and all(
            _matches_saved_fields(value, saved.get(key), key) for key, value in desired.items()
        )
    if isinstance(desired, list) and isinstance(saved, list):
        if field == "volumes":
            desired = [volume for volume in desired if volume.keys() & {"ephemeral", "persistentVolumeClaim"}]
        return len(desired) == len(saved) and all(map(_matches_saved_fields, desired, saved, strict=True))
    return bool(desired == saved)


def normalize_template(template: Any) -> Any:
    """Return the canonical form of `template`, which is equal for all templates that the server stores alike."""
    result = _normalize_value(template, "")
    spec, metadata = result.get("spec", {}), result.get("metadata", {})
    if account := spec.pop("serviceAccount", None):
        spec.setdefault("serviceAccountName", account)
    for label in _GENERATED_LABELS:
        metadata.get("labels", {}).pop(label, None)
    return {"spec": spec, "labels": metadata.get("labels", {}), "annotations": metadata.get("annotations", {})}


def remove_restart_annotation(template: Any) -> Any:
    """Return the normalized `template` without the annotation of `kubectl rollout restart`."""
    annotations = {key: value for key, value in template["annotations"].items() if key != _RESTARTED_AT}
    return template | {"annotations": annotations}


def _normalize_value(value: Any, field: str) -> Any:
    if isinstance(value, list):
        return [_normalize_value(item, "") for item in value]
    if not isinstance(value, dict):
        return value
    if field in _MAPS:
        return {key: _normalize_quantity(item) if field in _QUANTITY_MAPS else item for key, item in value.items()}
    result = {}
    for key, item in value.items():
        item = _normalize_quantity(item) if key in ("sizeLimit", "divisor") else _normalize_value(item, key)
        default = _DEFAULTS_BY_PARENT.get((field, key), _DEFAULTS.get(key))
        if key == "imagePullPolicy":
            default = _get_default_pull_policy(str(value.get("image", "")))
        if item != default and item is not None and (item or key in _POINTER_FIELDS):
            result[key] = item
    return result


def _normalize_quantity(value: Any) -> Any:
    try:
        return int(parse_quantity(str(value)))
    except ValueError:
        return value


def _get_default_pull_policy(image: str) -> str:
    name, _, digest = image.rpartition("/")[2].partition("@")
    tag = name.partition(":")[2]
    return "Always" if tag == "latest" or not (tag or digest) else "IfNotPresent"
