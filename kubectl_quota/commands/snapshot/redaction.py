"""Remove the fields of an object that could hold a secret.

The model declares only the fields in use, so most is never decoded. This removes the rest: templates that
were kept whole, the record of the last apply, and free text.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, cast

import msgspec
from msgspec.structs import replace

from kubectl_quota.admission.status_messages.parser import parse_rejections
from kubectl_quota.controllers.controller_revision import RevisionData, RevisionSpec, find_revision_spec
from kubectl_quota.controllers.mutation.injectors import select_injection_annotations
from kubectl_quota.model.apply_merge import REDACTED_VALUE
from kubectl_quota.model.core_types import FAILED_CREATE, Event, Namespace
from kubectl_quota.model.custom_resource import CustomResource
from kubectl_quota.model.extension_types import DeploymentConfig
from kubectl_quota.model.field_ownership import build_saved_entries
from kubectl_quota.model.metadata import EMPTY, Annotations, AppliedMetadata, Metadata, Object
from kubectl_quota.model.pod_types import ClaimTemplate, Pod, PodSpec, PodTemplate
from kubectl_quota.model.source_location import FieldPath
from kubectl_quota.model.template_comparison import normalize_template, remove_restart_annotation
from kubectl_quota.model.workload import build_workload, decode_template, encode_json, is_workload
from kubectl_quota.model.workload_types import Controller, ControllerRevision, StatefulSet
lazy from kubectl_quota.model.definition import Definition
lazy from kubectl_quota.state.operators.saved_fields import redact_custom_resource

_POD_CONDITIONS = ("Ready", "PodScheduled", "PodResizePending")
_REDACTED_REJECTION = "the reason is in an event, whose text the snapshot left out"
_PROJECT_OWNER = "openshift.io/requester"  # what cluster quotas usually select on


def redact_object(obj: Object, definitions: Mapping[tuple[str, str], Definition]) -> Object | None:
    """Return `obj` without the fields that could hold a secret, or None if nothing of use is left."""
    match obj:
        case Pod():
            return _redact_pod(obj)
        case Controller():
            return _redact_controller(obj)
        case ControllerRevision():
            return _redact_revision(obj)
        case CustomResource():
            return _redact_apply_record(redact_custom_resource(obj, definitions.get(obj.ref[:2])))
        case Namespace():
            return _redact_namespace(obj)
        case Event():
            message = _extract_rejections(obj.message) or _REDACTED_REJECTION * (obj.reason == FAILED_CREATE)
            return replace(obj, message=message) if message else None
    return _redact_apply_record(obj) if isinstance(obj.metadata, AppliedMetadata) else obj


def redact_dry_run_pod(pod: Pod) -> Pod:
    """Return the spec of `pod`, and the annotation that lists its LimitRange defaults."""
    metadata = Metadata(annotations=Annotations(limit_ranger=pod.metadata.annotations.limit_ranger))
    return Pod(metadata=metadata, spec=_keep_claim_volumes(pod.spec))


def _extract_rejections(text: str) -> str:
    """Return the API server's rejection messages in `text`, without what a controller wrote around them."""
    return "\n".join(rejection.text for rejection in parse_rejections(text)) if text else ""


def _redact_pod(pod: Pod) -> Pod:
    conditions = [
        condition if condition.type == "PodScheduled" else replace(condition, message=None)
        for condition in pod.status.conditions
        if condition.type in _POD_CONDITIONS
    ]
    return replace(pod, spec=_keep_claim_volumes(pod.spec), status=replace(pod.status, conditions=conditions))


def _keep_claim_volumes[Spec: PodSpec](spec: Spec) -> Spec:
    claims = [volume for volume in spec.volumes if volume.ephemeral or volume.persistent_volume_claim]
    return replace(spec, volumes=claims)


def _redact_namespace(namespace: Namespace) -> Namespace:
    annotations = namespace.metadata.annotations
    requester = {key: value for key, value in annotations.items() if key == _PROJECT_OWNER}
    metadata = replace(namespace.metadata, annotations=select_injection_annotations(annotations) | requester)
    return replace(namespace, metadata=metadata)


def _redact_apply_record(obj: Any) -> Object:
    """Replace the last-applied annotation and managedFields of `obj` with the ownership of its saved spec."""
    entries = b"[]"
    if not (obj.owner and is_workload(obj.owner)):  # nobody applies a revision or a run
        entries = encode_json(build_saved_entries(obj.metadata, {"spec": msgspec.json.decode(encode_json(obj.spec))}))
    annotations = replace(obj.metadata.annotations, last_applied="")
    managed_fields = msgspec.Raw(entries) if entries != b"[]" else AppliedMetadata().managed_fields
    metadata = replace(obj.metadata, annotations=annotations, managed_fields=managed_fields)
    return replace(cast("Object", obj), metadata=metadata)


def _redact_controller(obj: Controller) -> Object:
    conditions = [
        replace(condition, message=_extract_rejections(condition.message or "") or None)
        for condition in obj.status.conditions
    ]
    obj = replace(
        obj, status=replace(obj.status, conditions=conditions, message=_extract_rejections(obj.status.message))
    )
    if isinstance(obj, DeploymentConfig):
        annotations = select_injection_annotations(obj.spec.strategy.annotations)
        obj = _replace_path(obj, ("spec", "strategy", "annotations"), annotations)
    if isinstance(obj, StatefulSet):
        claims = list(map(_redact_claim_template, obj.spec.volume_claim_templates))
        obj = _replace_path(obj, ("spec", "volumeClaimTemplates"), claims)
    workload = build_workload(obj)
    if workload.template_path:
        template, is_partial = _redact_template(workload.template)
        obj = _replace_path(obj, workload.template_path, template)
        if is_partial:
            obj = _replace_path(obj, ("metadata", "annotations", "kubectl-quota/partial-template"), "true")
    return _redact_apply_record(obj)


def _redact_claim_template(claim: ClaimTemplate) -> ClaimTemplate:
    """Return `claim` with all its annotation keys, and the values of only those that the model declares."""
    annotations = {
        key: value if not value or key in Annotations.__struct_encode_fields__ else REDACTED_VALUE
        for key, value in claim.metadata.annotations.items()
    }
    return replace(claim, metadata=replace(claim.metadata, annotations=annotations))


def _redact_revision(revision: ControllerRevision) -> ControllerRevision:
    data = EMPTY
    if spec := find_revision_spec(revision):
        with suppress(msgspec.DecodeError):  # the revision of an operator can hold anything
            template, is_partial = _redact_template(bytes(spec.template))
            data = msgspec.Raw(encode_json(RevisionData(RevisionSpec(template, is_partial or spec.is_partial))))
    return replace(revision, data=data)


def _redact_template(original: bytes) -> tuple[msgspec.Raw, bool]:
    """Return the fields of `original` that are saved, and whether that drops any which can start a rollout."""
    pod = decode_template(original)
    metadata = replace(pod.metadata, annotations=select_injection_annotations(pod.metadata.annotations))
    redacted = encode_json(PodTemplate(metadata, _keep_claim_volumes(pod.spec)))
    saved, whole = (normalize_template(msgspec.json.decode(template)) for template in (redacted, original))
    return msgspec.Raw(redacted), saved != remove_restart_annotation(whole)


def _replace_path(struct: Any, path: FieldPath, value: object) -> Any:
    """Return `struct` with `value` at `path`, which has the JSON name of each field."""
    if not path:
        return value
    name = struct.__struct_fields__[struct.__struct_encode_fields__.index(path[0])]
    return replace(struct, **{name: _replace_path(getattr(struct, name), path[1:], value)})
