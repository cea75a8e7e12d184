"""Map a name to the workloads behind it, even if the named object was never created."""

import difflib
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from kubectl_quota.errors import PluginError
from kubectl_quota.findings.text_format import join_items
from kubectl_quota.model import kinds
from kubectl_quota.model.autoscaler import build_autoscaler
from kubectl_quota.model.kinds import Kind
from kubectl_quota.model.metadata import MAX_GENERATE_NAME_LENGTH, RANDOM_SUFFIX, Object, ObjectReference
from kubectl_quota.model.workload import build_workload
from kubectl_quota.state.namespace_index import NamespaceIndex
from kubectl_quota.state.rejection_events import strip_random_suffix

_HASH = "-[a-z0-9]{5,10}"
_POD = f"-({RANDOM_SUFFIX})?"  # a message may give the generateName alone
_JOB_POD = rf"(-\d+)?{_POD}"
_RUN = r"-\d{8}"

# For each created kind, its owner kinds and the suffix that each appends to its own name. The direct owner
# comes first; its own owner matches when the direct one was deleted or rejected.
_SUFFIXES: dict[str, dict[Kind[Any], str]] = {
    kinds.POD.name: {
        kinds.REPLICA_SET: _POD,
        kinds.REPLICATION_CONTROLLER: _POD,
        kinds.DAEMON_SET: _POD,
        kinds.STATEFUL_SET: r"-\d+",
        kinds.JOB: _JOB_POD,
        kinds.BUILD: "-build",
        kinds.DEPLOYMENT: _HASH + _POD,
        kinds.ROLLOUT: _HASH + _POD,
        kinds.DEPLOYMENT_CONFIG: rf"-\d+(-deploy|-hook-(pre|mid|post)|{_POD})",
        kinds.CRON_JOB: _RUN + _JOB_POD,
        kinds.BUILD_CONFIG: r"-\d+-build",
    },
    kinds.REPLICA_SET.name: {kinds.DEPLOYMENT: _HASH, kinds.ROLLOUT: _HASH},
    kinds.REPLICATION_CONTROLLER.name: {kinds.DEPLOYMENT_CONFIG: r"-\d+"},
    kinds.JOB.name: {kinds.CRON_JOB: _RUN},
    kinds.BUILD.name: {kinds.BUILD_CONFIG: r"-\d+"},
}
_GENERATED_SUFFIX = rf"(?<=[-.])(?:{RANDOM_SUFFIX}|[a-z]*+\d[a-z0-9]*+(?:-[a-z]*+\d[a-z0-9]*+){{0,8}}+)$"
MIN_GROUP_SIZE = 5
_MIN_SIMILARITY = 0.7
_MAX_SUGGESTIONS = 3


def get_name_pattern(name: str) -> str:
    """Return `name` with `*` for a suffix that is random or has a digit, as a program would generate it."""
    return re.sub(_GENERATED_SUFFIX, "*", name)


def group_by_name_pattern(amounts: Mapping[str, int]) -> dict[str, int]:
    """Return `amounts`, largest first, with the names that share a pattern summed under it."""
    sizes = Counter(map(get_name_pattern, amounts))
    grouped: Counter[str] = Counter()
    for name, amount in amounts.items():
        pattern = get_name_pattern(name)
        grouped[pattern if sizes[pattern] >= MIN_GROUP_SIZE else name] += amount
    return dict(grouped.most_common())


def find_owner_by_name(index: NamespaceIndex, ref: ObjectReference) -> Object | None:
    """Return the object whose controller would create one named as `ref`."""
    owners = _list_claim_owners(index, ref.name) if kinds.CLAIM.matches_ref(ref) else _list_owners(index, ref)
    return next(owners, None)


def _list_owners(index: NamespaceIndex, ref: ObjectReference) -> Iterator[Object]:
    for kind, suffix_pattern in _SUFFIXES.get(ref.kind, {}).items():
        for prefix, suffix in _split_at_dashes(ref.name):
            if re.fullmatch(suffix_pattern, suffix) and (owner := index.find_object(kind.build_ref(prefix))):
                yield owner
        prefix, suffix = ref.name[:MAX_GENERATE_NAME_LENGTH], ref.name[MAX_GENERATE_NAME_LENGTH:]
        if re.fullmatch(RANDOM_SUFFIX, suffix):
            yield from (obj for obj in index.list_objects(kind) if obj.name.startswith(prefix))


def _list_claim_owners(index: NamespaceIndex, name: str) -> Iterator[Object]:
    """Yield the owners of claim `name`: `<template>-<pod>` in a StatefulSet, `<pod>-<volume>` if ephemeral."""
    for prefix, suffix in _split_at_dashes(name):
        for owner in _list_owners(index, kinds.POD.build_ref(suffix[1:])):
            if any(template.name == prefix for template in build_workload(owner).claim_templates):
                yield owner
        for owner in _list_owners(index, kinds.POD.build_ref(prefix)):
            volumes = build_workload(owner).pod_template.spec.volumes
            if any(volume.ephemeral and volume.name == suffix[1:] for volume in volumes):
                yield owner


def _split_at_dashes(name: str) -> list[tuple[str, str]]:
    """Return each split of `name` before a dash, longest prefix first."""
    return [(name[:offset], name[offset:]) for offset in reversed(range(len(name))) if name[offset] == "-"]


def list_related_workloads(index: NamespaceIndex, ref: ObjectReference) -> list[ObjectReference]:
    """Return the workload that `ref` is, belongs to or scales, or else the workloads that it owns."""
    if pod_sets := index.custom_resources.list_workloads(ref):
        return [pod_set.ref for pod_set in pod_sets]
    if pod_set_ref := index.custom_resources.covered_refs.get(ref):
        return [pod_set_ref]
    obj = index.find_object(ref)
    if obj and (autoscaler := build_autoscaler(obj)):
        return [autoscaler.target]
    if obj and kinds.CLAIM.matches_ref(ref) and (owner := find_owner_by_name(index, ref)):
        return list_related_workloads(index, owner.ref)
    if obj and (ancestors := list(filter(None, map(index.find_workload, (ref, *index.get_owners(obj)))))):
        # A Job is evaluated by itself, whereas a revision is part of its owner's rollout.
        return [ancestors[0].ref if ancestors[0].is_batch else ancestors[-1].ref]
    return [workload.ref for workload in index.workloads if ref in index.get_owners(workload.object)]


def build_not_found_error(index: NamespaceIndex, ref: ObjectReference, same_kind: Iterable[Object]) -> PluginError:
    existing = sorted({obj.ref for obj in same_kind})
    if similar := _find_similar(ref, [*existing, *(workload.ref for workload in index.workloads)]):
        hint = f"; did you mean {join_items(similar, last=' or ')}?"
    elif existing:
        hint = f"; it has {join_items(existing, max_count=_MAX_SUGGESTIONS + 1)}"
    else:
        hint = ""
    return PluginError(f"nothing in namespace {index.name} matches {ref}{hint}")


def _find_similar(ref: ObjectReference, existing: Iterable[ObjectReference]) -> list[ObjectReference]:
    """Return the `existing` names that are closest to `ref`. The pods of one owner count as one."""
    distinct = {strip_random_suffix(other): other for other in existing}
    scores = {other: _compute_similarity(ref.name, other.name) for other in distinct.values()}
    similar = [other for other, score in scores.items() if score >= _MIN_SIMILARITY]
    return sorted(similar, key=lambda other: (-scores[other], other.kind != ref.kind))[:_MAX_SUGGESTIONS]


def _compute_similarity(typed: str, name: str) -> float:
    """Return a score from 0 to 1. One name may be a prefix of the other, as a workload's is of its pod's."""
    word_count = min(typed.count("-"), name.count("-")) + 1
    prefixes = ("-".join(text.split("-")[:word_count]) for text in (typed, name))
    return max(_compute_ratio(typed, name), _compute_ratio(*prefixes) * 0.95)


def _compute_ratio(first: str, second: str) -> float:
    if sorted(first) == sorted(second) and first != second:
        return 0.9  # transposed letters, which difflib penalizes too much in a short name
    return difflib.SequenceMatcher(None, first, second).ratio()
