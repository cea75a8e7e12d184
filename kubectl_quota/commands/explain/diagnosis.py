"""Diagnose the candidates of one namespace."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import replace
from itertools import chain

import msgspec

from kubectl_quota.admission.status_messages.parser import RejectionMessage
from kubectl_quota.commands.explain.candidates import DiagnosisCandidates
from kubectl_quota.commands.explain.loader import list_candidate_pods, load_candidates
from kubectl_quota.commands.explain.message_diagnosis import diagnose_event
from kubectl_quota.commands.explain.owner_chain import build_object_chain
from kubectl_quota.commands.explain.pod_claims import diagnose_pod_claims
from kubectl_quota.commands.explain.queued_jobs import diagnose_queued_objects
from kubectl_quota.commands.explain.workload_diagnosis import WorkloadDiagnoser, WorkloadDiagnosis
from kubectl_quota.controllers.generated_names import find_owner_by_name
from kubectl_quota.controllers.workload_state import WorkloadState, build_live_state, has_pending_status
from kubectl_quota.evaluation.checks.silent_failures import (
    check_oom_kills,
    check_unbounded_pods,
    check_unenforced_quotas,
)
from kubectl_quota.evaluation.competing_workloads import list_transient_usage
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding
from kubectl_quota.model import kinds
from kubectl_quota.model.metadata import ObjectReference
from kubectl_quota.model.missing_data import MissingData
from kubectl_quota.model.pod_types import Pod
from kubectl_quota.model.workload import Workload
from kubectl_quota.remediation.inputs import load_fix_inputs
from kubectl_quota.remediation.kubectl_command import KubectlCommandBuilder
from kubectl_quota.state.namespace_index import NamespaceIndex
from kubectl_quota.state.namespace_policy import NamespacePolicy, build_namespace_policy
from kubectl_quota.state.query_planner import QueryTask, build_usage_queries, gather_tasks
from kubectl_quota.state.rejection_events import RejectionEvent, RejectionIndex, is_created_since
lazy from kubectl_quota.remediation.rightsizing.neighbors import add_history_advice


class NamespaceDiagnosis(msgspec.Struct, frozen=True):
    policy: NamespacePolicy
    diagnoses: list[WorkloadDiagnosis]
    findings: list[Finding]
    missing_data: list[MissingData]


def diagnose_namespace(
    index: NamespaceIndex,
    events: RejectionIndex,
    candidates: DiagnosisCandidates,
    dry_run: bool,
    kubectl: KubectlCommandBuilder,
    pasted: Sequence[RejectionMessage] = (),
) -> QueryTask[NamespaceDiagnosis]:
    dry_run_results = yield from load_candidates(index, events, candidates, pasted, dry_run)
    index = index.get_current()
    policy = build_namespace_policy(index)
    states = [_build_current_state(index, workload) for workload in candidates.workloads]
    rejections = list(candidates.events)
    if index.cache.get_read_error(kinds.POD, index.name):  # events are then the only evidence
        rejections += filter(None, (_find_latest_rejection(events, state) for state in states))
        states = []
    unenforced = list(check_unenforced_quotas(policy))
    enforced = policy.remove_policies({*finding.responsible for finding in unenforced}) if unenforced else policy
    diagnoser = WorkloadDiagnoser(enforced, events, dry_run_results, kubectl)
    diagnoses = list(map(diagnoser.diagnose_workload, states))
    results = [diagnosis.result for diagnosis in diagnoses if diagnosis.is_rejected]
    keys = {deficit.resource for result in results for finding in result.findings for deficit in finding.deficits}
    yield from gather_tasks([load_fix_inputs(results, with_competitors=True), _load_consumers(index, keys)])
    if keys:
        transient_usage = list_transient_usage(replace(enforced, index=index.get_current()), ())
        diagnoses = [diagnosis.add_transient_usage(transient_usage) for diagnosis in diagnoses]
    pods = list_candidate_pods(index, candidates)
    findings = _remove_duplicates(
        list(diagnoser.build_findings(diagnoses)),
        diagnose_pod_claims(policy, events, pods, kubectl),
        _diagnose_events(policy, rejections, candidates.named, kubectl),
        diagnose_queued_objects(
            policy, events, [*(workload.object for workload in candidates.workloads), *pods], kubectl
        ),
        _check_pods(policy, pods, candidates),
        unenforced,
    )
    if index.name in index.cache.history:
        findings = yield from add_history_advice(findings, [result.scenario for result in results], kubectl)
    return NamespaceDiagnosis(policy, diagnoses, findings, diagnoser.mutations.missing_data)


def _load_consumers(index: NamespaceIndex, keys: Iterable[str]) -> QueryTask[None]:
    yield [*build_usage_queries(index.cache, index.name, keys)]


def _check_pods(policy: NamespacePolicy, pods: Sequence[Pod], candidates: DiagnosisCandidates) -> Iterator[Finding]:
    """Yield the OOM kills and unbounded resources of `pods`: by owner, if the user named a target."""
    pods_by_owner = defaultdict(list)
    for pod in pods:
        pods_by_owner[policy.index.get_root_owner(pod)].append(pod)
    for own_pods in pods_by_owner.values():
        unbounded = () if candidates.whole_namespace else check_unbounded_pods(policy, own_pods)
        for finding in (*check_oom_kills(policy, own_pods), *unbounded):
            yield replace(
                finding, chain=build_object_chain(policy, own_pods[0].owner or own_pods[0].ref, finding, None)
            )
    yield from check_unbounded_pods(policy, pods) if candidates.whole_namespace else ()


def _build_current_state(index: NamespaceIndex, workload: Workload) -> WorkloadState:
    """Return the state of `workload` at its current replica count, even if its autoscaler is about to change it."""
    state = build_live_state(index, workload, index.autoscalers.get(workload.ref))
    return replace(state, replicas=state.live_replicas or 0)


def _find_latest_rejection(events: RejectionIndex, state: WorkloadState) -> RejectionEvent | None:
    revisions = [revision.ref for revision in state.revisions]
    return events.find_latest(*revisions, state.ref) if has_pending_status(state.workload) else None


def _diagnose_events(
    policy: NamespacePolicy,
    events: Iterable[RejectionEvent],
    named: Sequence[ObjectReference],
    kubectl: KubectlCommandBuilder,
) -> Iterator[Finding]:
    index = policy.index
    for event in events:
        ref = event.involved_object
        if _is_superseded(index, event) or (_is_deleted(index, ref) and ref not in named):
            continue
        obj = index.find_object(ref)
        finding = diagnose_event(event.message, policy, index.get_root_owner(obj) if obj else ref, kubectl)
        is_in_force = policy.refs.intersection(finding.responsible) or finding.code == FindingCode.SCOPE_NEEDS_QUOTA
        if ref in named or (finding.severity == "error" and is_in_force):
            yield replace(finding, chain=build_object_chain(policy, ref, finding, event))


def _is_superseded(index: NamespaceIndex, event: RejectionEvent) -> bool:
    """Return whether the object in `event` has been created since, or is diagnosed from the current state."""
    if not (ref := event.rejected_ref):
        return False
    siblings = index.list_children(event.involved_object, index.cache.rest_mapper.get_kind(ref))
    if index.find_object(ref) or any(is_created_since(sibling, event) for sibling in siblings):
        return True
    if kinds.POD.matches_ref(event.involved_object) and kinds.CLAIM.matches_ref(ref):
        return True
    return not index.cache.get_read_error(kinds.POD, index.name) and find_owner_by_name(index, ref) is not None


def _is_deleted(index: NamespaceIndex, ref: ObjectReference) -> bool:
    """Return whether `ref` is known not to exist. A dump seldom includes custom resources."""
    cache, kind = index.cache, index.cache.rest_mapper.get_kind(ref)
    is_readable = not cache.get_read_error(kind, index.name) and (kind.built_in or not cache.offline)
    return is_readable and not index.find_object(ref)


def _remove_duplicates(workload_findings: list[Finding], *others: Iterable[Finding]) -> list[Finding]:
    """Return one finding for each cause and owner, however many of its runs or pods are rejected."""
    distinct: dict[object, Finding] = {}
    for finding in workload_findings:
        is_run = (finding.workload or "").partition("/")[0] in (kinds.JOB.name, kinds.BUILD.name)
        key = finding.code, finding.object if is_run else finding.workload, *finding.responsible
        distinct.setdefault(key, finding)
    explained = {(finding.code, finding.object) for finding in workload_findings}
    for finding in chain(*others):
        if (finding.code, finding.object) not in explained:
            distinct.setdefault((finding.code, finding.object, *finding.responsible), finding)
    return list(distinct.values())
