"""The fields that the API server forbids an update to change, among those that the model reads.

A field that a manifest omits is compared only if the apply removes it. One that a snapshot lacks is not compared.
"""

from collections.abc import Iterator
from typing import NamedTuple

from kubectl_quota.admission.quota_evaluators import get_storage_class
from kubectl_quota.model.apply_merge import REDACTED_VALUE
from kubectl_quota.model.field_ownership import FieldOwnership, get_ownership
from kubectl_quota.model.metadata import LabelSelector, Object
from kubectl_quota.model.pod_types import PersistentVolumeClaim, Pod, index_container_amounts
from kubectl_quota.model.quantity import Bytes
from kubectl_quota.model.workload_types import DaemonSet, Deployment, Job, ReplicaSet, StatefulSet

_SELECTING_TYPES = (Deployment, ReplicaSet, DaemonSet, StatefulSet)


class FieldChange(NamedTuple):
    path: tuple[str, ...]
    live_value: object = None
    """This and `desired_value` are None where the value is too long for a sentence."""
    desired_value: object = None


def list_immutable_changes(desired: Object, live: Object) -> list[FieldChange]:
    """Return the changes from `live` to `desired` that the server rejects, apart from those that can be unknown."""
    changes: list[FieldChange] = []
    if isinstance(desired, _SELECTING_TYPES) and isinstance(live, _SELECTING_TYPES):
        selectors = desired.spec.selector, live.spec.selector
        if LabelSelector() not in selectors and selectors[0] != selectors[1]:
            changes.append(FieldChange(("spec", "selector")))
    match desired, live:
        case StatefulSet() as new_set, StatefulSet() as old_set:
            changes += _compare_stateful_sets(new_set, old_set)
        case PersistentVolumeClaim() as new_claim, PersistentVolumeClaim() as old_claim:
            changes += _compare_claims(new_claim, old_claim)
        case Pod() as new_pod, Pod() as old_pod:
            changes += _compare_pods(new_pod, old_pod)
        case Job(spec=new_job), Job(spec=old_job) if new_job.completion_mode != "Indexed":
            changes += _compare_field("completions", new_job.completions, old_job.completions)
    return changes


def changes_claim_details(desired: StatefulSet, live: StatefulSet, has_annotation_keys: bool) -> bool | None:
    """Return whether `desired` changes a field of a claim template that a snapshot can drop; None if it dropped one.

    Without `has_annotation_keys`, an annotation that `live` lacks may exist.
    """
    is_known, absent_value = True, None if has_annotation_keys else REDACTED_VALUE
    for claim, live_claim in zip(desired.spec.volume_claim_templates, live.spec.volume_claim_templates, strict=False):
        written, stored = claim.metadata.annotations, live_claim.metadata.annotations
        if claim.spec.access_modes and not live_claim.spec.access_modes and not has_annotation_keys:
            is_known = False  # snapshot format 1, which lacks the volume's mode and source too
        for key in written.keys() | stored.keys():
            stored_value = stored.get(key, absent_value)
            if key in written and stored_value == REDACTED_VALUE:
                is_known = False
            elif written.get(key, "") != stored_value:  # the server stores a null, which is not decoded, as ""
                return True
    return False if is_known else None


def _compare_field(name: str, desired: object, live: object) -> Iterator[FieldChange]:
    if desired and live and desired != live:
        yield FieldChange(("spec", name), live, desired)


def _compare_stateful_sets(desired: StatefulSet, live: StatefulSet) -> Iterator[FieldChange]:
    yield from _compare_field("serviceName", desired.spec.service_name, live.spec.service_name)
    # Without a record of the template's ownership it may be snapshot format 1, which lacks podManagementPolicy.
    is_recorded = get_ownership(live.metadata, ("spec", "template"), None) is not None
    applied = (get_ownership(live.metadata, ("spec",), None) or FieldOwnership()).applied
    policy = desired.spec.pod_management_policy
    if is_recorded and (policy == "Parallel" or "podManagementPolicy" in applied):
        yield from _compare_field("podManagementPolicy", policy, live.spec.pod_management_policy)
    path, templates = ("spec", "volumeClaimTemplates"), desired.spec.volume_claim_templates
    live_templates = live.spec.volume_claim_templates
    is_renamed = [claim.name for claim in templates] != [claim.name for claim in live_templates]
    if is_renamed and (templates or path[-1] in applied):
        yield FieldChange(path)
        return
    for claim, live_claim in zip(templates, live_templates, strict=False):
        if _get_size(claim) != _get_size(live_claim):
            yield FieldChange(path, _get_size(live_claim), _get_size(claim))
        elif (
            get_storage_class(claim) != get_storage_class(live_claim)
            or claim.metadata.labels != live_claim.metadata.labels
            or any(_compare_field("", claim.spec.access_modes, live_claim.spec.access_modes))
            # The server always sets volumeMode, so a snapshot without it predates these fields.
            or (live_claim.spec.volume_mode and _get_volume_source(claim) != _get_volume_source(live_claim))
        ):
            yield FieldChange(path)


def _compare_claims(desired: PersistentVolumeClaim, live: PersistentVolumeClaim) -> Iterator[FieldChange]:
    yield from _compare_field("storageClassName", get_storage_class(desired), get_storage_class(live))
    yield from _compare_field("accessModes", *(",".join(claim.spec.access_modes) for claim in (desired, live)))
    # A claim whose expansion failed may go back to any size above its capacity.
    if 0 < _get_size(desired) < _get_size(live) and not live.status.allocated_resources:
        yield FieldChange(("spec", "resources", "requests", "storage"), _get_size(live), _get_size(desired))


def _compare_pods(desired: Pod, live: Pod) -> Iterator[FieldChange]:
    """Compare the containers and amounts of `desired` alone, since admission may have added others to `live`."""
    amounts, live_amounts = (index_container_amounts(pod.spec.all_containers) for pod in (desired, live))
    has_new_container = desired.spec.resources_by_container.keys() - live.spec.resources_by_container.keys()
    if has_new_container or not amounts.items() <= live_amounts.items():
        yield FieldChange(("spec", "containers"))


def _get_volume_source(claim: PersistentVolumeClaim) -> tuple[object, ...]:
    return claim.spec.volume_mode or "Filesystem", claim.spec.selector, claim.spec.data_source


def _get_size(claim: PersistentVolumeClaim) -> Bytes:
    return Bytes(claim.spec.resources.requests.get("storage", 0))
