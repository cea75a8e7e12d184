"""Load what the candidates of one namespace require, in as few round trips as possible."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from kubectl_quota.admission.status_messages.parser import RejectionMessage
from kubectl_quota.commands.explain.candidates import DiagnosisCandidates
from kubectl_quota.controllers.mutation.dry_run import DryRunPlanner
from kubectl_quota.controllers.workload_state import has_pending_status
from kubectl_quota.evaluation.checks.silent_failures import requires_all_pods
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.model import kinds
from kubectl_quota.model.kinds import Kind
from kubectl_quota.model.metadata import Object, ObjectReference
from kubectl_quota.model.pod_types import Pod
from kubectl_quota.remediation.helm_revision import build_record_query
from kubectl_quota.remediation.quota_increase import build_access_query
from kubectl_quota.state.namespace_index import NamespaceIndex
from kubectl_quota.state.policy_overlay import list_effective_quotas
from kubectl_quota.state.queries import DryRunResult, ListQuery, QueryBatch
from kubectl_quota.state.query_planner import (
    QueryTask,
    build_dependent_queries,
    build_reference_queries,
    build_usage_queries,
    load_owners,
    merge_selectors,
)
from kubectl_quota.state.rejection_events import RejectionIndex


def load_candidates(
    index: NamespaceIndex,
    events: RejectionIndex,
    candidates: DiagnosisCandidates,
    pasted: Sequence[RejectionMessage],
    dry_run: bool,
) -> QueryTask[Mapping[bytes, DryRunResult]]:
    """Load what the diagnosis of `candidates` needs. Return the result of each dry run, by template."""
    cache, namespace, workloads = index.cache, index.name, candidates.workloads
    quotas = list_effective_quotas(index, {})
    dry_runs = DryRunPlanner(index, filter(has_pending_status, workloads), (), dry_run)
    event_refs = [ref for event in candidates.events for ref in (event.involved_object, event.rejected_ref) if ref]
    yield [
        *build_usage_queries(cache, namespace, (*uncounted_keys for _, uncounted_keys in quotas)),
        *_predict_queries(index, events, candidates, pasted),
        *([ListQuery(kinds.POD, namespace)] if candidates.whole_namespace and requires_all_pods(index) else []),
        *build_reference_queries(cache, namespace, event_refs, optional=True),
        *(build_dependent_queries(index, workloads, [quota for quota, _ in quotas]) if workloads else []),
        *(dry_runs.queries if workloads else []),
    ]
    specs = [pod.spec for pod in list_candidate_pods(NamespaceIndex(cache, namespace), candidates)]
    claim_kinds: list[Kind[Any]] = [kinds.CLAIM] * any(volume.ephemeral for spec in specs for volume in spec.volumes)
    claim_kinds += [kinds.RESOURCE_CLAIM, kinds.RESOURCE_CLAIM_TEMPLATE] * any(spec.resource_claims for spec in specs)
    yield [ListQuery(kind, namespace) for kind in claim_kinds]
    refs = [*(workload.ref for workload in workloads), *event_refs, *candidates.named]
    yield from load_owners(cache, namespace, list(_list_with_owners(index, refs)))
    return (yield from dry_runs.load_results()) if workloads else {}


def _predict_queries(
    index: NamespaceIndex, events: RejectionIndex, candidates: DiagnosisCandidates, pasted: Sequence[RejectionMessage]
) -> QueryBatch:
    """Return what the fixes will need if the recorded rejections still hold. Sending it early saves a round trip."""
    rejections, rejected = [*pasted, *(event.message for event in candidates.events)], []
    for workload in filter(has_pending_status, candidates.workloads):
        revisions = index.list_children(workload.ref, workload.revision_kind) if workload.revision_kind else ()
        if event := events.find_latest(workload.ref, *(revision.ref for revision in revisions)):
            rejections.append(event.message)
            rejected.append(workload)
    keys = {*rejection.resources for rejection in rejections if rejection.cause == FindingCode.EXCEEDED_QUOTA}
    quotas = [quota for quota, _ in list_effective_quotas(index, {}) if not keys.isdisjoint(quota.hard)]
    selectors = [workload.selector for workload in rejected if workload.status_replicas]
    releases = {workload.object.metadata.annotations.helm_release for workload in rejected} - {""}
    return [
        *build_usage_queries(index.cache, index.name, (*keys.intersection(quota.hard) for quota in quotas)),
        *(build_access_query(quota, index.name) for quota in quotas),
        *(
            ListQuery(kinds.POD_METRICS, index.name, selector=merged, optional=True)
            for merged in merge_selectors(selectors)
        ),
        *(build_record_query(index.name, release) for release in releases),
        *[ListQuery(kinds.CLAIM, index.name, optional=True)] * bool(releases),
    ]


def _list_with_owners(index: NamespaceIndex, refs: Iterable[ObjectReference]) -> Iterator[Object]:
    for obj in filter(None, map(index.find_object, refs)):
        yield index.find_object(index.get_root_owner(obj)) or obj
        yield from filter(None, map(index.find_object, index.get_owners(obj)))


def list_candidate_pods(index: NamespaceIndex, candidates: DiagnosisCandidates) -> list[Pod]:
    """Return the pods of `candidates` that have been read."""
    if candidates.whole_namespace and requires_all_pods(index):
        return index.list_objects(kinds.POD)
    refs = [
        *(workload.ref for workload in candidates.workloads),
        *candidates.named,
        *(event.involved_object for event in candidates.events),
    ]
    return list({pod.name: pod for ref in refs for pod in index.list_pods(ref)}.values())
