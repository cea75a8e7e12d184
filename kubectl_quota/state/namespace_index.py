"""The live objects of one namespace, indexed by owner, and their quota usage."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from copy import replace
from functools import cached_property
from typing import Any

from kubectl_quota.admission.device_claims import is_extended_key
from kubectl_quota.admission.quota_evaluators import ObjectUsage, UsageEvaluator, get_counted_kind
from kubectl_quota.admission.resource_quota import Quota
from kubectl_quota.model import kinds
from kubectl_quota.model.autoscaler import AUTOSCALER_KINDS, Autoscaler, build_autoscaler
from kubectl_quota.model.core_types import Namespace, NamespaceMetadata, PodMetrics
from kubectl_quota.model.kinds import Kind
from kubectl_quota.model.metadata import Object, ObjectReference
from kubectl_quota.model.pod_types import Pod
from kubectl_quota.model.policy_types import ClusterResourceQuota
from kubectl_quota.model.workload import WORKLOAD_ADAPTERS, UnmodelledFeature, Workload, build_workload, is_workload
from kubectl_quota.state.object_cache import ObjectCache
from kubectl_quota.state.operators.live_resources import LiveResources

# A dump may lack the ReplicaSets. The hash label and the ReplicaSet's name still identify the owner.
_HASH_LABELS: dict[str, Kind[Any]] = {
    "pod-template-hash": kinds.DEPLOYMENT,
    "rollouts-pod-template-hash": kinds.ROLLOUT,
}
type _UsageCounts = Counter[tuple[str, ObjectUsage]]
"""The number of objects for each root owner and usage."""


class NamespaceIndex:
    """A view of one namespace in `cache`. It memoizes its results, so call `get_current` after further queries."""

    def __init__(self, cache: ObjectCache, name: str) -> None:
        self.cache, self.name, self._revision = cache, name, cache.revision
        self.compute_usage = UsageEvaluator(cache.rest_mapper, cache.now, self.list_objects)
        self._owner_chains: dict[ObjectReference, tuple[ObjectReference, ...]] = {}
        self._children: dict[Kind[Any], dict[ObjectReference | None, list[Any]]] = {}
        self._usage_counts: dict[Kind[Any], list[_UsageCounts]] = {}
        self._usage_by_owner: dict[tuple[str, str], dict[str, int]] = {}

    def get_current(self) -> NamespaceIndex:
        """Return this index, or a new one if `cache` has changed since."""
        return self if self._revision == self.cache.revision else NamespaceIndex(self.cache, self.name)

    def find_object(self, ref: ObjectReference) -> Any:
        return self.cache.find_object(ref, self.name)

    def list_objects[T: Object](self, kind: Kind[T]) -> list[T]:
        return self.cache.list_cached_objects(kind, self.name if kind.namespaced else None)

    @property
    def is_new(self) -> bool:
        return self.name in self.cache.new_namespaces

    @property
    def namespace(self) -> Namespace:
        namespace: Namespace | None = self.cache.find_object(kinds.NAMESPACE.build_ref(self.name), None)
        return namespace or Namespace(metadata=NamespaceMetadata(self.name))

    @property
    def cluster_quotas(self) -> list[ClusterResourceQuota]:
        selecting = self.cache.cluster_quota_index.list_quotas(self.namespace)
        applied = self.cache.list_required_objects(kinds.APPLIED_QUOTA, self.name)
        return list({quota.name: quota for quota in selecting + applied}.values())

    def get_owners(self, obj: Object) -> tuple[ObjectReference, ...]:
        """Return the owners of `obj`, from its direct owner to the last one that is known."""
        owner = obj.owner
        if owner is None:
            return ()
        if owner not in self._owner_chains:
            chain = [owner]
            while (parent := self.find_object(chain[-1])) and parent.owner and parent.owner not in chain:
                chain.append(parent.owner)
            if not parent and chain == [owner] and kinds.REPLICA_SET.matches_ref(owner):
                name, _, suffix = owner.name.rpartition("-")
                labels = obj.metadata.labels
                chain += [kind.build_ref(name) for key, kind in _HASH_LABELS.items() if labels.get(key) == suffix]
            self._owner_chains[owner] = tuple(chain)
        return self._owner_chains[owner]

    def get_root_owner(self, obj: Object) -> ObjectReference:
        if owners := self.get_owners(obj):
            return owners[-1]
        # A StatefulSet does not own its claims, so that they outlive it.
        if obj.kind == kinds.CLAIM.name and (parent := self._sets_by_claim_prefix.get(obj.name.rpartition("-")[0])):
            return self.get_root_owner(parent)
        return obj.ref

    @cached_property
    def _sets_by_claim_prefix(self) -> dict[str, Object]:
        return {
            f"{template.name}-{stateful_set.name}": stateful_set
            for stateful_set in self.list_objects(kinds.STATEFUL_SET)
            for template in stateful_set.spec.volume_claim_templates
        }

    def list_children(self, ref: ObjectReference, kind: Kind[Any]) -> list[Any]:
        if kind not in self._children:
            self._children[kind] = defaultdict(list)
            for child in self.list_objects(kind):
                self._children[kind][child.owner].append(child)
        return self._children[kind].get(ref, [])

    def list_pods(self, ref: ObjectReference) -> list[Pod]:
        """Return the pods that `ref` owns directly or indirectly, or the pod `ref` itself."""
        if kinds.POD.matches_ref(ref) and (pod := self.find_object(ref)):
            return [pod]
        pod_set = self.custom_resources.pod_sets.get(ref)
        return pod_set.pods if pod_set else self._pods_by_owner.get(ref, [])

    @cached_property
    def custom_resources(self) -> LiveResources:
        return LiveResources(self.cache, self.name, lambda ref: self._pods_by_owner.get(ref, []))

    @cached_property
    def _pods_by_owner(self) -> dict[ObjectReference, list[Pod]]:
        pods = defaultdict(list)
        for pod in self.list_objects(kinds.POD):
            for owner in self.get_owners(pod):
                pods[owner].append(pod)
        return pods

    def group_unmanaged_pods(self) -> dict[ObjectReference, list[Pod]]:
        """Return the unfinished pods that none of `workloads` owns, such as those of operators, by root owner."""
        custom = self.custom_resources
        workload_refs = {*(workload.ref for workload in self.workloads), *custom.covered_refs} - custom.pod_sets.keys()
        pods = defaultdict(list)
        for pod in self.list_objects(kinds.POD):
            if not pod.finished and workload_refs.isdisjoint((pod.ref, *self.get_owners(pod))):
                pods[self.get_root_owner(pod)].append(pod)
        return pods

    def find_workload(self, ref: ObjectReference) -> Workload | None:
        if pod_set := self.custom_resources.pod_sets.get(ref):
            return pod_set.workload
        obj = self.find_object(ref) if is_workload(ref) else None
        return self.resolve_workload_ref(build_workload(obj), {}) if obj else None

    @cached_property
    def workloads(self) -> list[Workload]:
        """The workloads, except those that are revisions or runs of another, or that a pod set stands for."""
        custom = self.custom_resources
        return [pod_set.workload for pod_set in custom.pod_sets.values()] + [
            self.resolve_workload_ref(build_workload(obj), {})
            for kind in WORKLOAD_ADAPTERS
            for obj in self.list_objects(kind)
            if not ((owner := obj.owner) and is_workload(owner) and self.find_object(owner))
            and obj.ref not in custom.covered_refs
        ]

    def resolve_workload_ref(self, workload: Workload, desired: Mapping[ObjectReference, Workload]) -> Workload:
        """Return `workload` with the template that its `workloadRef` names, from `desired` or the live objects."""
        if not workload.workload_ref:
            return workload
        ref = workload.workload_ref.ref
        obj = self.find_object(ref) if is_workload(ref) else None
        if not (source := desired.get(ref) or (obj and build_workload(obj))):
            return replace(workload, unmodelled=UnmodelledFeature.MISSING_WORKLOAD_REF)
        return replace(workload, template=source.template, selector=workload.selector or source.selector)

    @cached_property
    def pod_metrics(self) -> dict[str, PodMetrics]:
        return {metrics.name: metrics for metrics in self.list_objects(kinds.POD_METRICS)}

    @cached_property
    def autoscalers(self) -> dict[ObjectReference, Autoscaler]:
        """The autoscalers by target."""
        pod_sets = self.custom_resources.pod_sets.items()
        autoscalers = {ref: autoscaler for ref, pod_set in pod_sets if (autoscaler := pod_set.workload.autoscaler)}
        for kind in AUTOSCALER_KINDS:
            for autoscaler in filter(None, map(build_autoscaler, self.list_objects(kind))):
                owner = autoscaler.object.owner
                if owner and kinds.SCALED_OBJECT.matches_ref(owner):  # KEDA would revert an edit of its HPA
                    autoscaler = replace(autoscaler, object=kinds.SCALED_OBJECT.build_stub(owner.name))
                autoscalers[autoscaler.target] = autoscaler
        return autoscalers

    def get_usage_by_owner(self, quota: Quota, key: str) -> dict[str, int]:
        """Return the usage of `key` within the scopes of `quota` for each root owner, largest first."""
        cache_key = repr(quota.scopes), key
        if cache_key not in self._usage_by_owner:
            totals: dict[str, int] = defaultdict(int)
            kind = get_counted_kind(key, self.cache.rest_mapper)
            groups = self._count_usages(kind) if kind else []
            if is_extended_key(key) and self.list_objects(kinds.RESOURCE_CLAIM):  # claims are charged these too
                groups = [*groups, *self._count_usages(kinds.RESOURCE_CLAIM)]
            for group in groups:
                for (owner, usage), count in group.items() if quota.matches_scopes(next(iter(group))[1]) else ():
                    if amount := usage.amounts.get(key):
                        totals[owner] += amount * count
            self._usage_by_owner[cache_key] = dict(sorted(totals.items(), key=lambda item: (-item[1], item[0])))
        return self._usage_by_owner[cache_key]

    def _count_usages(self, kind: Kind[Any]) -> list[_UsageCounts]:
        """Count the objects of `kind`, grouped by scopes so that a quota is matched once for each group."""
        if kind not in self._usage_counts:
            objects = self.cache.list_required_objects(kind, self.name)
            counts = Counter((self.get_root_owner(obj), self.compute_usage(obj)) for obj in objects)
            groups: dict[object, _UsageCounts] = defaultdict(Counter)
            for (owner, usage), count in counts.items():
                groups[tuple(usage.scopes.items())][str(owner), usage] += count
            self._usage_counts[kind] = list(groups.values())
        return self._usage_counts[kind]
