"""The live custom resources of one namespace that have a definition, as pod sets with their pods and claims."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import replace
from functools import cached_property
from typing import NamedTuple

from kubectl_quota.admission.quota_evaluators import get_counted_kind
from kubectl_quota.model import kinds
from kubectl_quota.model.metadata import Object, ObjectReference
from kubectl_quota.model.pod_set import PodSetWorkload
from kubectl_quota.model.pod_types import PersistentVolumeClaim, Pod
from kubectl_quota.model.workload import build_workload
from kubectl_quota.state.object_cache import ObjectCache
from kubectl_quota.state.operators.queries import list_defined_resources
from kubectl_quota.state.queries import ListQuery
lazy from kubectl_quota.model.custom_resource import CustomResource, decode_document
lazy from kubectl_quota.state.operators.expansion import Expansion, expand_resource, mark_as_partial
lazy from kubectl_quota.state.operators.live_pods import PodMeasurement, is_outdated
lazy from kubectl_quota.state.operators.saved_fields import has_fields

_OUTDATED_LABEL = "kubectl-quota/outdated"
"""It is added to the cached copy of a pod, as operators have no common revision label."""
_CONTROLLER_KINDS = (kinds.DEPLOYMENT, kinds.REPLICA_SET, kinds.STATEFUL_SET, kinds.JOB)

type _Measurement = PodMeasurement | None
"""An alias, so that the annotation below does not trigger the lazy import."""


class LivePodSet(NamedTuple):
    workload: PodSetWorkload
    pods: list[Pod]
    measurement: _Measurement


class _LabelIndex[T: Object]:
    def __init__(self, items: Iterable[tuple[T, Mapping[str, str]]]) -> None:
        self._items: dict[tuple[str, str], list[tuple[T, Mapping[str, str]]]] = defaultdict(list)
        for obj, labels in items:
            for label in labels.items():
                self._items[label].append((obj, labels))

    def list_matches(self, selector: Mapping[str, str]) -> list[T]:
        candidates = min((self._items[label] for label in selector.items()), key=len)
        return [obj for obj, labels in candidates if selector.items() <= labels.items()]


class LiveResources:
    def __init__(
        self, cache: ObjectCache, namespace: str, list_owned_pods: Callable[[ObjectReference], Sequence[Pod]]
    ) -> None:
        self._cache, self._namespace = cache, namespace
        self.expansions: dict[ObjectReference, Expansion] = {}
        self.pod_sets: dict[ObjectReference, LivePodSet] = {}
        has_pods = cache.has_result(ListQuery(kinds.POD, namespace))
        for obj in list_defined_resources(cache, namespace) if has_pods else ():
            definition = cache.definitions[obj.ref[:2]]
            if isinstance(obj, CustomResource) and has_fields(obj, definition):
                expansion = expand_resource(definition, obj, decode_document(obj))
                self._add_expansion(obj, expansion, list_owned_pods(obj.ref))

    def _add_expansion(self, obj: CustomResource, expansion: Expansion, owned_pods: Sequence[Pod]) -> None:
        # A Job may set the resource up before its own pods exist.
        has_pods = any(not pod.finished and "job-name" not in pod.metadata.labels for pod in owned_pods)
        if has_pods and expansion.pod_sets and not any(map(self.list_pods, expansion.pod_sets)):
            expansion = Expansion(error="its pods do not have the labels that its definition gives")
        selectors = (pod_set.selector for pod_set in expansion.pod_sets)
        if self._may_omit_pods and not all(map(self._controllers.list_matches, selectors)):
            expansion = Expansion(error="the dump holds no pods")
        is_partial = obj.metadata.annotations.partial_template
        if parents := self._list_parent_pod_sets(obj, expansion):
            # The operator creates the pods of its owner through `obj`, which is what an autoscaler scales.
            self.pod_sets |= {
                parent.workload.ref: parent._replace(workload=replace(parent.workload, replicas=pod_set.replicas))
                for parent, pod_set in parents
            }
            expansion = Expansion(error=f"{obj.owner} manages it")
        self.expansions[obj.ref] = expansion
        for pod_set in map(mark_as_partial, expansion.pod_sets) if is_partial else expansion.pod_sets:
            self.pod_sets[pod_set.ref] = self._observe_pod_set(pod_set, expansion)

    def _list_parent_pod_sets(self, obj: Object, expansion: Expansion) -> list[tuple[LivePodSet, PodSetWorkload]]:
        """Return the pod sets of the owner of `obj` that have the same pods as one in `expansion`."""
        return [
            (self.pod_sets[parent.ref], pod_set)
            for parent in (self.list_workloads(obj.owner) if obj.owner else ())
            for pod_set in expansion.pod_sets
            if parent.selector == pod_set.selector
        ]

    def list_workloads(self, ref: ObjectReference) -> list[PodSetWorkload]:
        """Return the pod sets of the resource `ref`."""
        pod_sets = self.expansions[ref].pod_sets if ref in self.expansions else ()
        return [self.pod_sets[pod_set.ref].workload for pod_set in pod_sets]

    def list_pods(self, pod_set: PodSetWorkload) -> list[Pod]:
        return self._pods.list_matches(pod_set.selector)

    def list_claims(self, template: PersistentVolumeClaim) -> list[PersistentVolumeClaim]:
        """Return the live claims whose name matches the pattern that is the name of `template`."""
        pattern = re.escape(template.name).replace(r"\#", "[0-9]+").replace(r"\*\*", ".+").replace(r"\*", "[a-z0-9]+")
        prefix = re.split("[#*]", template.name)[0]
        start, end = (bisect_left(self._claims, name, key=lambda claim: claim.name) for name in (prefix, f"{prefix}~"))
        return [claim for claim in self._claims[start:end] if re.fullmatch(pattern, claim.name)]

    def count_claims(self, pod_set: PodSetWorkload, pod_count: int) -> dict[str, int]:
        """Return the number of live claims of each template. If claims are unknown, each pod has its own."""
        is_queried = self._cache.has_result(ListQuery(kinds.CLAIM, self._namespace))
        is_known = is_queried and self._cache.has_complete_list(kinds.CLAIM, self._namespace)
        return {
            template.name: len(self.list_claims(template)) if is_known else pod_count
            for template in pod_set.claim_templates
        }

    @cached_property
    def covered_refs(self) -> dict[ObjectReference, ObjectReference]:
        """The pod set that stands for each pod and built-in workload."""
        pod_sets = self.pod_sets.items()
        return {
            obj.ref: ref
            for ref, item in pod_sets
            for obj in (item.workload.object, *item.pods, *item.workload.controllers)
        }

    def _observe_pod_set(self, pod_set: PodSetWorkload, expansion: Expansion) -> LivePodSet:
        pods = self.list_pods(pod_set)
        active = [pod for pod in pods if not pod.finished and not pod.metadata.deletion_timestamp]
        controllers, replicas = self._controllers.list_matches(pod_set.selector), pod_set.replicas or 0
        children = [build_workload(obj) for obj in controllers if not kinds.REPLICA_SET.matches_ref(obj.ref)]
        pod_count = len(active)
        if self._cache.without_pods:
            pod_count = sum(child.status_replicas for child in children)
        if pod_set.min_replicas is not None:
            replicas = max(pod_set.min_replicas, pod_count, sum(child.replicas or 0 for child in children))
        elif not pod_set.strategy.automatic:  # a pod that has run to completion is not replaced
            replicas = max(0, replicas - sum(pod.status.phase == "Succeeded" for pod in pods))
        measurement = PodMeasurement(pod_set, active) if active else None
        pod_set = measurement.apply_to(pod_set) if measurement else pod_set
        pods = [_mark_as_outdated(pod) if is_outdated(pod, pod_set) else pod for pod in pods]
        workload = replace(
            pod_set,
            replicas=replicas,
            status_replicas=pod_count,
            updated_replicas=pod_count - sum(is_outdated(pod, pod_set) for pod in active),
            revision_label=(_OUTDATED_LABEL, "false"),
            claim_counts=self.count_claims(pod_set, pod_count),
            controllers=controllers,
            uncovered=[*expansion.uncovered, *(() if measurement else expansion.uncovered_sidecars)],
        )
        return LivePodSet(workload, pods, measurement)

    @cached_property
    def _may_omit_pods(self) -> bool:
        """Whether the source is a dump without pods, and its quotas count some."""
        cache = self._cache
        quotas = cache.list_cached_objects(kinds.QUOTA, self._namespace) if cache.without_pods else ()
        used_keys = (key for quota in quotas for key, amount in quota.status.used.items() if amount)
        return any(get_counted_kind(key, cache.rest_mapper) == kinds.POD for key in used_keys)

    @cached_property
    def _claims(self) -> list[PersistentVolumeClaim]:
        """The claims by name, so that those with one prefix are adjacent. "~" sorts after any character of a name."""
        return sorted(self._cache.list_cached_objects(kinds.CLAIM, self._namespace), key=lambda claim: claim.name)

    @cached_property
    def _pods(self) -> _LabelIndex[Pod]:
        pods = self._cache.list_cached_objects(kinds.POD, self._namespace)
        return _LabelIndex((pod, pod.metadata.labels) for pod in pods if pod.owner)

    @cached_property
    def _controllers(self) -> _LabelIndex[Object]:
        return _LabelIndex((obj, build_workload(obj).pod_template.metadata.labels) for obj in self._list_controllers())

    def _list_controllers(self) -> Iterator[Object]:
        for kind in _CONTROLLER_KINDS:
            objects: Sequence[Object] = self._cache.list_cached_objects(kind, self._namespace)
            yield from (obj for obj in objects if obj.owner or kind == kinds.STATEFUL_SET)


def _mark_as_outdated(pod: Pod) -> Pod:
    labels = pod.metadata.labels | {_OUTDATED_LABEL: "true"}
    return replace(pod, metadata=replace(pod.metadata, labels=labels))
