"""The pods that a drain evicts from one namespace, and the quota usage of their replacements."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from copy import replace
from functools import cached_property
from typing import NamedTuple

import msgspec

from kubectl_quota.admission.resource_vector import ResourceVector, sum_vectors
from kubectl_quota.controllers.mutation.resolver import MutationResolver
from kubectl_quota.controllers.workload_demand import WorkloadDemand
from kubectl_quota.controllers.workload_state import build_live_state, is_missing_pods
from kubectl_quota.model import kinds
from kubectl_quota.model.metadata import ObjectReference
from kubectl_quota.model.pod_types import Pod
from kubectl_quota.model.workload import Workload, WorkloadType, build_pod_workload, encode_json
from kubectl_quota.state.namespace_policy import NamespacePolicy

# `kubectl drain` skips the pods of a DaemonSet, and mirror pods, which their node owns.
_SKIPPED_OWNER_KINDS = (kinds.DAEMON_SET, kinds.NODE)


def is_evicted(pod: Pod, node_names: Collection[str]) -> bool:
    """Return whether a drain of `node_names` evicts `pod` while it is running."""
    if pod.spec.node_name not in node_names or pod.finished or pod.metadata.deletion_timestamp:
        return False
    return not (owner := pod.owner) or not any(kind.matches_ref(owner) for kind in _SKIPPED_OWNER_KINDS)


class EvictedGroup(msgspec.Struct, frozen=True, eq=False, dict=True):
    """The evicted pods of one controller. `demand` has its template, and only those pods."""

    demand: WorkloadDemand
    pods: Sequence[Pod]

    @property
    def owner(self) -> str:
        return str(self.demand.state.owner)

    @property
    def has_controller(self) -> bool:
        return self.pods[0].owner is not None

    @cached_property
    def replacement_usage(self) -> ResourceVector:
        is_replaced = self.has_controller and not self.demand.admission.violations
        return self.demand.pod_usage * (len(self.pods) * is_replaced)

    @property
    def surge_usage(self) -> ResourceVector:
        """What the replacements add while the evicted pods are terminating."""
        if kinds.STATEFUL_SET.matches_ref(self.demand.state.ref):  # it reuses a pod's name, so it always waits
            return (self.replacement_usage - self.demand.active_usage).drop_non_positive()
        return self.replacement_usage


class DrainUsage(NamedTuple):
    surge: ResourceVector
    """Added while the evicted pods are terminating."""
    replacements: ResourceVector
    released: ResourceVector
    """By the evicted pods, and by those that were terminating already."""
    jobs: ResourceVector
    """Released when the running Jobs finish."""


class NamespaceDrain:
    """The evictions in one namespace, all at the same time, as they are without a PodDisruptionBudget."""

    def __init__(self, policy: NamespacePolicy, node_names: Collection[str]) -> None:
        self.policy, self.resolver = policy, MutationResolver(policy)
        evicted: dict[ObjectReference, list[Pod]] = defaultdict(list)
        terminating_pods, job_pods = [], []
        for pod in policy.index.list_objects(kinds.POD):
            if is_evicted(pod, node_names):
                evicted[pod.owner or pod.ref].append(pod)
            elif pod.metadata.deletion_timestamp:
                terminating_pods.append(pod)
            elif pod.owner and kinds.JOB.matches_ref(pod.owner) and not pod.finished:
                job_pods.append(pod)
        self.groups = [self._build_group(ref, pods) for ref, pods in evicted.items()]
        job_usage = self._sum_usage(job_pods)
        self.usage = DrainUsage(
            sum_vectors(group.surge_usage for group in self.groups),
            sum_vectors(group.replacement_usage for group in self.groups),
            sum_vectors(group.demand.active_usage for group in self.groups) + self._sum_usage(terminating_pods),
            job_usage.select_keys(key for key in job_usage if key[1] != "count/pods"),  # a finished pod still counts
        )
        self.missing_usage = dict(self._list_missing_usage())
        """The usage of the pods that each workload is trying to create already."""

    def _build_group(self, owner: ObjectReference, pods: Sequence[Pod]) -> EvictedGroup:
        """Return the group of `pods`. If `owner` has no template, its new pod is assumed to equal `pods[-1]`."""
        if workload := self.policy.index.find_workload(owner) if pods[0].owner else None:
            state = self._build_demand(workload).state
        else:
            state = build_live_state(self.policy.index, build_pod_workload(pods[-1], encode_json(pods[-1])), None)
        state = replace(state, updated_pods=pods, outdated_pods=(), terminating_pods=())
        return EvictedGroup(WorkloadDemand(state, self.policy), pods)

    def _build_demand(self, workload: Workload) -> WorkloadDemand:
        state = build_live_state(self.policy.index, workload, None)
        return WorkloadDemand(self.resolver.resolve_mutations(state, {}), self.policy)

    def _sum_usage(self, pods: Iterable[Pod]) -> ResourceVector:
        return sum_vectors(self.policy.to_vector(self.policy.index.compute_usage(pod)) for pod in pods)

    def _list_missing_usage(self) -> Iterator[tuple[str, ResourceVector]]:
        for workload in self.policy.index.workloads:
            if workload.type != WorkloadType.CRON_JOB:
                state = build_live_state(self.policy.index, workload, None)
                if is_missing_pods(state) and not (demand := self._build_demand(workload)).violations:
                    yield str(state.owner), demand.pod_usage * max(1, state.replicas - state.pod_count)
