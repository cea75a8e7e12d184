"""The state of a live workload after a manifest is applied to it."""

from collections.abc import Iterator
from copy import replace

import msgspec

from kubectl_quota.controllers.controller_revision import find_revision_spec, is_pod_of_revision
from kubectl_quota.controllers.deployment import compare_replica_set
from kubectl_quota.controllers.workload_state import (
    WorkloadState,
    build_new_state,
    clamp_replicas,
    roll_back_to_revision,
)
from kubectl_quota.model import kinds
from kubectl_quota.model.apply_merge import merge_three_way
from kubectl_quota.model.field_ownership import FieldOwnership, get_ownership, resets_replicas
from kubectl_quota.model.metadata import Object
from kubectl_quota.model.pod_set import PodSetWorkload
from kubectl_quota.model.pod_types import POD_LEVEL, Resources
from kubectl_quota.model.template_comparison import compare_templates, normalize_template, remove_restart_annotation
from kubectl_quota.model.workload import Workload, WorkloadType, build_workload, encode_json, is_workload
from kubectl_quota.model.workload_types import Controller, ControllerRevision


def build_applied_state(state: WorkloadState, desired: Workload, server_side: bool | None) -> WorkloadState:
    """Return the live `state` after the manifest `desired` is applied to it.

    If fields that could not be read decide the result, it assumes a rollout, and `alternatives` has the others.
    """
    live = state.workload
    if not isinstance(live.object, Controller):
        return replace(state, workload=desired)
    if desired.type == WorkloadType.JOB:
        if changes_template(desired, live, server_side):
            return build_recreated_state(state, desired)
        desired = replace(desired, replicas=min(desired.replicas or 0, live.completions), completions=live.completions)
    replicas = desired.replicas
    if replicas is None:
        is_reset = resets_replicas(live.object.metadata, server_side)
        replicas = desired.default_replicas if is_reset else state.live_replicas or 0
    state = replace(
        state,
        workload=replace(desired, template=live.template),
        replicas=clamp_replicas(replicas, state.autoscaler),
        lifecycle_pods=build_new_state(desired).lifecycle_pods,
    )
    if desired.paused:
        return state
    templates = list_merged_templates(desired, live, server_side)
    assumed, *alternatives = (*_list_outcomes(state, template, live) for template in templates)
    is_assumed = assumed.revision is not state.revision or assumed.creates_revision
    return replace(
        assumed,
        alternatives=alternatives,
        rollout_assumed=is_assumed and not desired.is_batch and changes_template(desired, live, server_side) is None,
    )


def build_recreated_state(state: WorkloadState, desired: Workload) -> WorkloadState:
    """Return the live `state` after its object is deleted, and then created from `desired`."""
    pods = [*state.active_pods, *state.terminating_pods]
    return replace(build_new_state(desired, state.autoscaler), terminating_pods=pods)


def list_merged_templates(desired: Workload, live: Workload, server_side: bool | None) -> list[bytes]:
    """Return the pod template that applying `desired` to `live` gives.

    If the field ownership is unknown there are two: without the live fields that `desired` omits, and with them.
    """
    if desired.template_path is None or not isinstance(live.object, Controller):
        return [desired.template]
    ownership = get_ownership(live.object.metadata, desired.template_path, server_side)
    written = msgspec.json.decode(desired.template)
    merged = merge_three_way(written, msgspec.json.decode(live.template), ownership or FieldOwnership())
    if ownership or _remove_defaults(written) == _remove_defaults(merged):
        return [encode_json(merged)]
    return [desired.template, encode_json(merged)]


def changes_template(desired: Workload, live: Workload, server_side: bool | None) -> bool | None:
    """Return whether applying `desired` changes the pod template of `live`; None if that is unknown."""
    results = {_is_live_template(template, live) for template in list_merged_templates(desired, live, server_side)}
    return False if results == {True} else True if results == {False} else None


def is_kept_from_live(workload: Workload, container_name: str, key: str) -> bool:
    """Return whether the manifest of the merged `workload` omits the amount `key` of the container `container_name`."""
    if not workload.location or not workload.template_path or workload.workload_ref or not is_workload(workload.ref):
        return False
    written = build_workload(workload.object).pod_template.spec
    resources = {POD_LEVEL: written.resources} | written.resources_by_container
    requirement_type, _, resource = key.partition(".")
    return resource not in (resources.get(container_name) or Resources()).get_amounts(requirement_type)


def _remove_defaults(template: object) -> object:
    return remove_restart_annotation(normalize_template(template))


def _is_live_template(template: bytes, live: Workload) -> bool | None:
    is_partial = isinstance(live.object, Controller) and bool(live.object.metadata.annotations.partial_template)
    is_saved = live.template_path is not None or isinstance(live, PodSetWorkload)
    return compare_templates(template, live.template, is_partial and is_saved)


def _list_outcomes(state: WorkloadState, template: bytes, live: Workload) -> Iterator[WorkloadState]:
    """Yield the states that `template` can give `state`: a new revision, an earlier one, or no change."""
    is_unchanged = live.is_batch or _is_live_template(template, live)
    if not is_unchanged:
        changed = state.replace_template(template)
        rollbacks = {}
        for revision in (revision for revision in state.revisions if revision is not state.revision):
            is_equal = _compare_revision(changed.workload, revision)
            pods = [pod for pod in state.active_pods if is_equal is not False and is_pod_of_revision(pod, revision)]
            if is_equal or pods:
                rollbacks[is_equal] = roll_back_to_revision(changed, revision, template, pods)
        yield from [rollbacks[True]] if True in rollbacks else [changed, *rollbacks.values()]
    if is_unchanged is not False:
        yield replace(state, workload=replace(state.workload, template=template))


def _compare_revision(workload: Workload, revision: Object) -> bool | None:
    """Return whether the controller of `workload` reuses `revision` for its template; None if that is unknown."""
    if isinstance(revision, ControllerRevision):
        spec = find_revision_spec(revision)
        return compare_templates(workload.template, bytes(spec.template), spec.is_partial) if spec else None
    return kinds.REPLICA_SET.matches_ref(revision.ref) and compare_replica_set(workload, revision)
