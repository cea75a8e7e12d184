"""The workloads outside a scenario: what they may yet request, and what they will release."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from kubectl_quota.admission.quota_evaluators import compute_finished_pod_usage
from kubectl_quota.admission.resource_vector import ResourceVector, sum_vectors
from kubectl_quota.controllers.mutation.resolver import MutationResolver
from kubectl_quota.controllers.workload_demand import WorkloadDemand
from kubectl_quota.controllers.workload_state import build_new_state
from kubectl_quota.evaluation.checks.reclaimable import is_unschedulable
from kubectl_quota.evaluation.scenario import BlockedWorkload, TransientUsage
from kubectl_quota.model import kinds
from kubectl_quota.model.autoscaler import Autoscaler
from kubectl_quota.model.core_types import FAILED_CREATE
from kubectl_quota.model.kinds import Kind
from kubectl_quota.model.metadata import ObjectReference
from kubectl_quota.model.pod_types import Pod
from kubectl_quota.model.workload import WORKLOAD_ADAPTERS, Workload, WorkloadType, build_workload, is_workload
from kubectl_quota.state.namespace_index import NamespaceIndex
from kubectl_quota.state.namespace_policy import NamespacePolicy
from kubectl_quota.state.queries import ListQuery

# Revisions outnumber their owners up to tenfold, and one without an owner never rolls.
_REVISION_KINDS: tuple[Kind[Any], ...] = (kinds.REPLICA_SET, kinds.REPLICATION_CONTROLLER)


def list_competing_refs(index: NamespaceIndex) -> Iterator[ObjectReference]:
    return filter(is_workload, [*index.autoscalers, *_list_rejected_refs(index)])


def build_neighbor_queries(namespace: str) -> list[ListQuery]:
    return [ListQuery(kind, namespace, optional=True) for kind in WORKLOAD_ADAPTERS if kind not in _REVISION_KINDS]


def _build_template_demand(
    resolver: MutationResolver, policy: NamespacePolicy, workload: Workload, autoscaler: Autoscaler | None = None
) -> WorkloadDemand:
    """Return the demand of `workload` from its template, so that none of its pods has to be read."""
    return WorkloadDemand(resolver.resolve_mutations(build_new_state(workload, autoscaler), {}), policy)


def list_neighbors(policy: NamespacePolicy, excluded_refs: Collection[ObjectReference]) -> Iterator[WorkloadDemand]:
    """Yield the live workloads that will roll or run again."""
    resolver = MutationResolver(policy)
    for workload in policy.index.workloads:
        is_revision = any(kind.matches_ref(workload.ref) for kind in _REVISION_KINDS)
        repeats = workload.type in (WorkloadType.REPLICATED, WorkloadType.CRON_JOB) and not is_revision
        if repeats and workload.replicas and workload.ref not in excluded_refs:
            yield _build_template_demand(resolver, policy, workload)


def list_autoscaling_growth(
    policy: NamespacePolicy, excluded_refs: Collection[ObjectReference]
) -> Iterator[tuple[str, ResourceVector]]:
    """Yield each autoscaled workload with the usage that it adds on the way to its maximum."""
    resolver = MutationResolver(policy)
    for ref, autoscaler in policy.index.autoscalers.items():
        if ref not in excluded_refs and (workload := policy.index.find_workload(ref)):
            demand = _build_template_demand(resolver, policy, workload, autoscaler)
            yield str(ref), demand.pod_usage * max(0, demand.state.max_replicas - workload.status_replicas)


def _list_rejected_refs(index: NamespaceIndex) -> list[ObjectReference]:
    """Return the objects in `index` with a quota rejection event. Each retry renews it, so no other need be read."""
    events = (event for event in index.list_objects(kinds.EVENT) if event.reason == FAILED_CREATE)
    return sorted({event.involved_object.ref for event in events if "exceeded quota" in event.message})


def list_blocked_workloads(policy: NamespacePolicy, excluded_refs: set[ObjectReference]) -> Iterator[BlockedWorkload]:
    index, resolver = policy.index, MutationResolver(policy)
    for workload in filter(None, map(index.find_workload, _list_rejected_refs(index))):
        missing_count = (workload.replicas or 0) - workload.status_replicas
        is_other = excluded_refs.isdisjoint([workload.ref, *index.get_owners(workload.object)])
        if missing_count > 0 and is_other and workload.type != WorkloadType.CRON_JOB:
            demand = _build_template_demand(resolver, policy, workload)
            if not demand.violations:
                yield BlockedWorkload(str(index.get_root_owner(workload.object)), demand.pod_usage, missing_count)


def list_superseded_rollouts(policy: NamespacePolicy, demands: Iterable[WorkloadDemand]) -> Iterator[BlockedWorkload]:
    """Yield the unfinished live rollouts of those `demands` whose template the release changes."""
    resolver = MutationResolver(policy)
    for state in (demand.state for demand in demands if demand.requires_rollout):
        live = policy.index.find_workload(state.ref)
        if live and live.updated_replicas is not None and (state.creates_revision or state.replicas != live.replicas):
            missing_count = (live.replicas or 0) - live.updated_replicas
            if missing_count > 0 and not (demand := _build_template_demand(resolver, policy, live)).violations:
                yield BlockedWorkload(f"the current rollout of {state.ref}", demand.pod_usage, missing_count, True)


def list_transient_usage(policy: NamespacePolicy, counted_refs: Collection[ObjectReference]) -> list[TransientUsage]:
    """Return the usage of running Jobs and terminating pods, apart from the pods that `counted_refs` release."""
    index, resolver = policy.index, MutationResolver(policy)

    def compute_released_usage(pod: Pod) -> ResourceVector:
        usage = index.compute_usage(pod)
        return policy.to_vector(usage) - policy.to_vector(compute_finished_pod_usage(usage))

    usages: dict[tuple[ObjectReference, bool], ResourceVector] = defaultdict(ResourceVector)
    for job in map(build_workload, index.list_objects(kinds.JOB)):
        owner = job.object.owner
        ref = owner if owner and kinds.CRON_JOB.matches_ref(owner) else job.ref
        pods = [pod for pod in index.list_pods(job.ref) if not pod.metadata.deletion_timestamp]
        if pods and ref not in counted_refs:
            usages[ref, True] += sum_vectors(compute_released_usage(pod) for pod in pods if not is_unschedulable(pod))
        elif job.status_replicas and ref not in counted_refs:
            demand = _build_template_demand(resolver, policy, job)
            usages[ref, True] += (demand.pod_usage - demand.job.finished_pod_usage) * job.status_replicas
    for pod in (pod for pod in index.list_objects(kinds.POD) if pod.metadata.deletion_timestamp):
        owners = [pod.ref, *index.get_owners(pod)]
        if not any(owner in counted_refs for owner in owners):
            usages[owners[-1], False] += policy.to_vector(index.compute_usage(pod))
    released = ((ref, usage.drop_non_positive(), is_job) for (ref, is_job), usage in usages.items())
    return [TransientUsage(ref, usage, is_job) for ref, usage, is_job in released if usage]
