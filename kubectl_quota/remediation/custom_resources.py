"""Restate a fix of a pod set as a change of the fields of its custom resource."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy, replace
from typing import Any

from kubectl_quota.controllers.workload_state import WorkloadState
from kubectl_quota.evaluation.scenario import Scenario
from kubectl_quota.findings.fix import FieldEdit, Fix
from kubectl_quota.findings.messages.fixes import ReleaseChanges, SetFields
from kubectl_quota.model.pod_set import PodSetWorkload, format_path
from kubectl_quota.model.quantity import build_quantity
from kubectl_quota.model.source_location import FieldPath, get_field
from kubectl_quota.remediation.candidate import FixCandidate, build_object_fix
from kubectl_quota.remediation.kubectl_command import KubectlCommandBuilder, format_json_pointer

type _Edit = tuple[FieldPath | None, int | str]
"""A path in the resource, or None if it has no such field, and a value."""


def restate_fix(candidate: FixCandidate, before: Scenario, kubectl: KubectlCommandBuilder) -> Fix | None:
    """Return the fix of `candidate`, or None if it changes something that only an operator controls."""
    fix, policy = candidate.fix, before.policy
    derived_refs = {delta.object.ref for delta in before.object_deltas if delta.role} - policy.manifests.keys()
    if any(edit.ref in derived_refs for edit in fix.edits):
        return None
    parts: dict[object, Fix] = {}
    for old, new in zip(before.all_demands, candidate.scenario.all_demands, strict=True):
        if isinstance(pod_set := old.state.workload, PodSetWorkload) and old.state is not new.state:
            values = dict(_list_edits(pod_set, old.state, new.state))
            if None in values:
                return None
            if edits := [FieldEdit(pod_set.resource.ref, path, value) for path, value in values.items() if path]:
                parts[pod_set.ref] = _build_fix(pod_set, fix, edits, kubectl, policy.index.name)
    if not parts:
        return fix
    if not isinstance(fix.summary, ReleaseChanges):
        return next(iter(parts.values())) if len(parts) == 1 else None
    changes = tuple((ref, parts[ref].summary if ref in parts else change) for ref, change in fix.summary.changes)
    edits = [*(edit for edit in fix.edits if edit.ref not in parts), *(*part.edits for part in parts.values())]
    return replace(fix, summary=ReleaseChanges(changes), edits=tuple(edits), commands=())


def _build_fix(
    pod_set: PodSetWorkload, fix: Fix, edits: Sequence[FieldEdit], kubectl: KubectlCommandBuilder, namespace: str
) -> Fix:
    change = SetFields(tuple((format_path(edit.path), edit.value) for edit in edits))
    location = pod_set.location and pod_set.location.join_path(*edits[0].path)
    commands = kubectl.build_patch_command(pod_set.resource.ref, namespace, _build_patch(pod_set.document, edits))
    return build_object_fix(pod_set.resource, location, fix.action, change, edits, commands)


def _list_edits(pod_set: PodSetWorkload, old: WorkloadState, new: WorkloadState) -> Iterator[_Edit]:
    if new.replicas != old.replicas:
        yield pod_set.replicas_path, new.replicas
    if new.autoscaler != old.autoscaler:
        yield pod_set.max_replicas_path, new.max_replicas
    for old_claim, claim in zip(pod_set.claim_templates, new.workload.claim_templates, strict=True):
        if claim != old_claim:
            # An operator rejects or ignores a size below that of the existing claims.
            path = None if pod_set.claim_counts.get(claim.name) else pod_set.claim_size_paths.get(claim.name)
            yield path, str(claim.spec.resources.requests["storage"])
    if new.workload.strategy != pod_set.strategy:
        yield None, ""
    yield from _list_resource_edits(pod_set, new)


def _list_resource_edits(pod_set: PodSetWorkload, new: WorkloadState) -> Iterator[_Edit]:
    old_resources = pod_set.pod_template.spec.resources_by_container
    appended_counts: dict[FieldPath, int] = defaultdict(int)
    for container in new.workload.pod_template.spec.all_containers:
        name, field = container.name, pod_set.resources_fields.get(container.name)
        if container.resources == old_resources[name]:
            continue
        if not field:
            yield None, ""
            return
        path, unchanged = field.path, old_resources[name].index_amounts(name)
        if field.is_new_item:
            index = len(get_field(pod_set.document, path) or ()) + appended_counts[path]
            appended_counts[path] += 1
            yield (*path, index, "name"), name
            path = (*path, index, "resources")
        lost_defaults = field.lost_defaults.index_amounts(name)
        for key, amount in container.resources.index_amounts(name).items():
            if amount != unchanged.get(key) or key in lost_defaults:
                yield (*path, *key[1:]), str(build_quantity(key[2], amount))


def _has_parent(document: Any, path: FieldPath) -> bool:
    """Return whether `document` has a map or list that can hold `path`. A scalar in its position is replaced."""
    return isinstance(get_field(document, path[:-1]), list if isinstance(path[-1], int) else dict)


def _build_patch(document: Mapping[str, Any], edits: Sequence[FieldEdit]) -> list[dict[str, Any]]:
    """Return a JSON patch, since a merge patch would replace a list whole. It adds the missing parents of `edits`."""
    document, operations = deepcopy(document), []
    for _, path, value in edits:
        length = next((end for end in range(1, len(path)) if not _has_parent(document, path[: end + 1])), len(path))
        for key in reversed(path[length:]):
            value = [value] if isinstance(key, int) else {key: value}
        operations.append({"op": "add", "path": format_json_pointer(path[:length]), "value": value})
        parent, key = get_field(document, path[: length - 1]), path[length - 1]
        if isinstance(parent, list):
            parent.append(value)
        else:
            parent[key] = value  # later edits below it extend this operation's value
    prefixes = tuple(f"{operation['path']}/" for operation in operations)
    return [operation for operation in operations if not operation["path"].startswith(prefixes)]
