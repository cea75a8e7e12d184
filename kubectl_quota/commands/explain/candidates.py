"""Select the workloads and events to diagnose, so that the pods of healthy workloads need not be read."""

from collections.abc import Iterable, Iterator, Sequence

import msgspec

from kubectl_quota.commands.explain.queued_jobs import get_queue_name
from kubectl_quota.commands.explain.targets import ResolvedTarget
from kubectl_quota.controllers.workload_state import has_pending_status
from kubectl_quota.evaluation.checks.pod_claims import has_pod_claims
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.model import kinds
from kubectl_quota.model.metadata import ObjectReference
from kubectl_quota.model.workload import Workload, is_workload
from kubectl_quota.state.namespace_index import NamespaceIndex
from kubectl_quota.state.object_cache import ObjectCache
from kubectl_quota.state.rejection_events import RejectionEvent, RejectionIndex, find_rejected_run, list_runs


class DiagnosisCandidates(msgspec.Struct, frozen=True):
    workloads: Sequence[Workload]
    """The workloads to evaluate from the current state."""
    events: Sequence[RejectionEvent]
    """The latest rejection of each unmodelled owner, such as an operator's resource."""
    named: Sequence[ObjectReference]
    """The user's targets, which get a finding even if their rejection is past."""
    whole_namespace: bool


def select_candidates(
    index: NamespaceIndex, events: RejectionIndex, targets: Sequence[ResolvedTarget], whole_namespace: bool
) -> DiagnosisCandidates:
    named_workloads = filter(None, (index.find_workload(ref) for target in targets for ref in target.workloads))
    workloads = list(_list_named_workloads(index, events, named_workloads))
    workloads += _list_pending_workloads(index, events) if whole_namespace else ()
    named = [target.event.involved_object if target.event else target.ref for target in targets]
    # A custom resource may own others, and only reading them shows their owner.
    others = events.objects if whole_namespace or has_custom_resource(index.cache, named) else ()
    latest = {
        ref: event
        for ref in (*named, *others)
        if not (is_workload(ref) and index.find_workload(ref)) and (event := events.find_latest(ref))
        if ref in named or event.message.cause != FindingCode.NOT_QUOTA
    }
    distinct = {workload.ref: workload for workload in workloads}
    return DiagnosisCandidates(list(distinct.values()), list(latest.values()), named, whole_namespace)


def has_custom_resource(cache: ObjectCache, refs: Sequence[ObjectReference]) -> bool:
    return any(not is_workload(ref) and not cache.rest_mapper.get_kind(ref).built_in for ref in refs)


def _list_pending_workloads(index: NamespaceIndex, events: RejectionIndex) -> Iterator[Workload]:
    for workload in index.workloads:
        yield from filter(_may_be_rejected, [workload, *list_runs(index, workload)])
        # A StatefulSet's status counts its pods, but not whether they have the right ordinals.
        may_lack_ordinal = kinds.STATEFUL_SET.matches_ref(workload.ref) and events.find_latest(workload.ref)
        if may_lack_ordinal or (workload.is_batch and find_rejected_run(index, events, workload)):
            yield workload


def _list_named_workloads(
    index: NamespaceIndex, events: RejectionIndex, workloads: Iterable[Workload]
) -> Iterator[Workload]:
    """Yield `workloads`, with a CronJob's pending Jobs in place of the CronJob."""
    for workload in workloads:
        pending_runs = list(filter(_may_be_rejected, list_runs(index, workload)))
        yield from pending_runs
        if not pending_runs or find_rejected_run(index, events, workload):
            yield workload


def _may_be_rejected(workload: Workload) -> bool:
    # No status field shows that a pod's claim was rejected.
    has_claims = workload.status_replicas > 0 and has_pod_claims(workload.pod_template.spec)
    return has_pending_status(workload) or has_claims or bool(get_queue_name(workload.object))
