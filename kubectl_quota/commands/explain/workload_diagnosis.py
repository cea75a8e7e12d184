"""Diagnose why live workloads are missing pods, from the current state."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import replace
from typing import Any

import msgspec

from kubectl_quota.admission.quota_evaluators import get_requirement_key
from kubectl_quota.admission.status_messages.parser import RejectionMessage, parse_rejections
from kubectl_quota.admission.status_messages.patterns import ExternalCause
from kubectl_quota.admission.violation import ServerReason
from kubectl_quota.commands.explain.message_diagnosis import diagnose_event, list_named_quotas, list_zero_limits
from kubectl_quota.commands.explain.message_fixes import generate_message_fixes
from kubectl_quota.commands.explain.owner_chain import build_workload_chain
from kubectl_quota.controllers.mutation.rejections import ServerRejection
from kubectl_quota.controllers.mutation.resolver import MutationResolver
from kubectl_quota.controllers.workload_demand import WorkloadDemand
from kubectl_quota.controllers.workload_state import WorkloadState, get_replica_set, has_pods_to_create, is_missing_pods
from kubectl_quota.evaluation.checks.reclaimable import is_unschedulable
from kubectl_quota.evaluation.evaluator import evaluate_scenario
from kubectl_quota.evaluation.live_workload import classify_live_findings, is_creating_now
from kubectl_quota.evaluation.report_builder import format_scope
from kubectl_quota.evaluation.result import EvaluationResult
from kubectl_quota.evaluation.scenario import Scenario, TransientUsage
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.fix import Command, Fix
from kubectl_quota.findings.fix_action import FixAction
from kubectl_quota.findings.message import Message, ObjectLabel
from kubectl_quota.findings.messages import diagnosis as messages
from kubectl_quota.findings.messages.external_causes import NextStep, NoPolicyCause, PodCreationFailed, UnschedulablePod
from kubectl_quota.model import kinds
from kubectl_quota.model.pod_set import list_controller_objects, list_retried_objects
from kubectl_quota.model.pod_types import Pod
from kubectl_quota.model.workload import WorkloadType
from kubectl_quota.model.workload_types import StatefulSet
from kubectl_quota.remediation.kubectl_command import KubectlCommandBuilder
from kubectl_quota.remediation.objects import build_recreate_job_fix
from kubectl_quota.remediation.planner import add_competing_fixes
from kubectl_quota.state.namespace_policy import NamespacePolicy
from kubectl_quota.state.queries import DryRunResult
from kubectl_quota.state.rejection_events import (
    RejectionEvent,
    RejectionIndex,
    find_rejected_run,
    has_failed_without_pods,
)

_DELAY_CODES = (FindingCode.JOB_THROTTLED, FindingCode.WAITS_FOR_QUOTA)


class WorkloadDiagnosis(msgspec.Struct, frozen=True):
    """One workload, evaluated against the quota that is available now."""

    demand: WorkloadDemand
    event: RejectionEvent | None
    result: EvaluationResult
    has_unseen_class: bool
    """A class that its pods or claims get is unreadable, and may decide which quota counts them."""

    def select_rejections(self, findings: Iterable[Finding]) -> list[Finding]:
        state = self.demand.state
        if not (has_pods_to_create(state) or state.workload.type == WorkloadType.CRON_JOB):
            return []  # it has its pods, even if new ones would be rejected
        return [finding for finding in findings if finding.severity == "error" or finding.code in _DELAY_CODES]

    @property
    def is_rejected(self) -> bool:
        return bool(self.select_rejections(self.result.findings))

    def add_transient_usage(self, consumers: Sequence[TransientUsage]) -> WorkloadDiagnosis:
        """Return the diagnosis given that `consumers` release their usage. The engine counts its own pods itself."""
        state = self.demand.state
        own_refs = (state.ref, state.owner) if state.active_pods or state.terminating_pods else (state.ref,)
        others = [consumer for consumer in consumers if consumer.ref not in own_refs]
        if not others or not self.is_rejected:
            return self
        return replace(self, result=evaluate_scenario(replace(self.result.scenario, transient_usage=others)))


class WorkloadDiagnoser:
    def __init__(
        self,
        policy: NamespacePolicy,
        events: RejectionIndex,
        dry_run_results: Mapping[bytes, DryRunResult],
        kubectl: KubectlCommandBuilder,
    ) -> None:
        self.mutations = MutationResolver(policy)
        self._policy, self._events, self._dry_run_results, self._kubectl = policy, events, dry_run_results, kubectl

    def diagnose_workload(self, state: WorkloadState) -> WorkloadDiagnosis:
        event = self._find_event(state)
        rejection = ServerRejection(event.text, event.timestamp) if event else ServerRejection()
        if not event or _matches_template(event, state):
            return self._evaluate_workload(state, event, rejection)
        diagnosis = self._evaluate_workload(state, event, ServerRejection())
        is_unexplained = not diagnosis.is_rejected and not state.updated_pods
        if is_unexplained and state.workload.revision_kind == kinds.CONTROLLER_REVISION:
            # The event may be about an earlier template, but no pod of this one has been admitted either.
            return self._evaluate_workload(state, event, rejection)
        return diagnosis

    def _evaluate_workload(
        self, state: WorkloadState, event: RejectionEvent | None, rejection: ServerRejection
    ) -> WorkloadDiagnosis:
        gap_count = len(self.mutations.missing_data)
        demand = WorkloadDemand(self.mutations.resolve_mutations(state, self._dry_run_results, rejection), self._policy)
        has_unseen_class = any(gap.cause == "class-unseen" for gap in self.mutations.missing_data[gap_count:])
        result = evaluate_scenario(Scenario(self._policy, [demand], check_future_rollouts=False))
        return WorkloadDiagnosis(demand, event, result, has_unseen_class)

    def _find_event(self, state: WorkloadState) -> RejectionEvent | None:
        if state.workload.type == WorkloadType.CRON_JOB or has_failed_without_pods(state.workload):
            return find_rejected_run(self._policy.index, self._events, state.workload)
        if not is_missing_pods(state):
            return None
        if not (revision := get_replica_set(state)):
            return self._events.find_latest(*(obj.ref for obj in list_controller_objects(state.workload)))
        # A DeploymentConfig keeps the events about the deployers of all its revisions.
        events = self._events.list_rejections(state.ref) if state.lifecycle_pods else ()
        current = (event for event in events if event.message.name.startswith(f"{revision.name}-"))
        return self._events.find_latest(revision.ref) or next(current, None)

    def build_findings(self, diagnoses: Sequence[WorkloadDiagnosis]) -> Iterator[Finding]:
        # Only the first few get edits. Those with a deficit go last, since they get the increase anyway.
        ordered = sorted(diagnoses, key=lambda item: not item.demand.violations)
        rejected = {str(item.demand.state.ref): item for item in ordered if item.is_rejected}
        fixed = add_competing_fixes(
            [diagnosis.result for diagnosis in rejected.values()],
            self._kubectl,
            lambda finding: self._build_retry_commands(rejected[finding.workload or ""].demand.state),
        )
        findings_by_workload = dict(zip(rejected, fixed, strict=True))
        for diagnosis in diagnoses:
            result = copy.copy(diagnosis.result)
            result.findings = diagnosis.select_rejections(findings_by_workload.get(str(diagnosis.demand.state.ref), ()))
            classified = classify_live_findings(result, self._events)
            explained = [self._explain_rejection(diagnosis, finding) for finding in classified]
            for finding in explained or self._explain_delay(diagnosis):
                yield replace(finding, chain=build_workload_chain(diagnosis.demand, finding, diagnosis.event))

    def _build_retry_commands(self, state: WorkloadState) -> tuple[Command, ...]:
        """Return the commands that end the back-off of the controller of `state`."""
        namespace = self._policy.index.name
        if state.deployer_phase == "Failed":
            return self._kubectl.build_object_command("rollout retry", state.ref, namespace)
        # Only a Deployment copies its annotations to the revision that is backing off.
        revision = None if kinds.DEPLOYMENT.matches_ref(state.ref) else get_replica_set(state)
        objects = [revision] if revision else list_retried_objects(state.workload)
        return tuple(command for obj in objects for command in self._kubectl.build_retry_command(obj, namespace))

    def _append_retry(self, fixes: Iterable[Fix], state: WorkloadState) -> list[Fix]:
        retry = self._build_retry_commands(state)
        return [replace(fix, commands=fix.commands + retry) if fix.commands else fix for fix in fixes]

    def _explain_rejection(self, diagnosis: WorkloadDiagnosis, finding: Finding) -> Finding:
        demand, state = diagnosis.demand, diagnosis.demand.state
        if finding.severity == "warning" and not is_creating_now(demand, self._events):
            finding = _mark_future(finding, state)
        details, fixes = list(finding.details), list(finding.fixes)
        if state.workload.paused or demand.next_pod_usage != demand.pod_usage:
            details.append(messages.PreviousTemplateInUse(state.workload.paused))
        details += _list_injected_containers(demand, finding)
        details += [*_list_matching_scopes(demand, finding), *list_zero_limits(finding.deficits, self._policy)]
        rejections = _list_server_rejections(demand, finding)
        if finding.code == FindingCode.SCOPE_NEEDS_QUOTA:
            for rejection in rejections:
                fixes += self._append_retry(generate_message_fixes(rejection, self._policy, self._kubectl), state)
        elif finding.code == FindingCode.WAITS_FOR_QUOTA:
            wait = Fix(FixAction.RETRY, messages.RetryController(False), self._build_retry_commands(state))
            fixes = [wait, *(fix for fix in fixes if fix.action == FixAction.RAISE_QUOTA)]
        elif finding.code == FindingCode.NOT_QUOTA:
            details += [NoPolicyCause(), *(NextStep(rejection.external_cause) for rejection in rejections)]
        return replace(finding, details=details, fixes=fixes)

    def _explain_delay(self, diagnosis: WorkloadDiagnosis) -> Iterator[Finding]:
        """Yield why a workload that no policy rejects permanently is missing pods."""
        state, event = diagnosis.demand.state, diagnosis.event
        creator = (get_replica_set(state) or state).ref
        reasons = (describe_unschedulable(pod, state.label) for pod in state.active_pods)
        if message := next(filter(None, reasons), None):
            yield self._build_finding(state, FindingCode.NOT_QUOTA, message)
        if state.workload.type == WorkloadType.CRON_JOB:
            yield from [self._diagnose_by_event(state, event)] if event else []
        elif event and has_failed_without_pods(state.workload):
            yield self._report_failed_job(state, event)
        elif not is_missing_pods(state) or _awaits_readiness(state):
            return
        elif diagnosis.demand.pod_usage.compute_excess(self._policy.available_quota):
            yield self._report_throttled(diagnosis.demand)
        elif text := self._events.find_unrecognized_message(creator):
            yield self._report_external_cause(state, text, None)
        elif event and event.message.cause == FindingCode.NOT_QUOTA and not self._passes_dry_run(state):
            yield self._report_external_cause(state, event.message.text, event.message.external_cause)
        elif event and diagnosis.has_unseen_class and event.message.cause == FindingCode.EXCEEDED_QUOTA:
            finding = self._diagnose_by_event(state, event)
            yield replace(finding, fixes=self._append_retry(finding.fixes, state)) if finding.deficits else finding
        elif not event and (level := self._events.find_unlabeled_security_level(creator)):
            yield replace(self._report_back_off(state, None), details=[messages.PodSecurityLabelRemoved(level)])
        elif event or self._policy.quotas or self._policy.limit_ranges:
            yield self._report_back_off(state, event)

    def _passes_dry_run(self, state: WorkloadState) -> bool:
        return self._dry_run_results.get(state.workload.template, DryRunResult()).pod is not None

    def _restate_event(self, state: WorkloadState, event: RejectionEvent) -> Finding:
        return replace(diagnose_event(event.message, self._policy, state.owner, self._kubectl), workload=str(state.ref))

    def _diagnose_by_event(self, state: WorkloadState, event: RejectionEvent) -> Finding:
        finding = self._restate_event(state, event)
        return finding if finding.severity == "error" else self._report_back_off(state, event)

    def _report_failed_job(self, state: WorkloadState, event: RejectionEvent) -> Finding:
        """Return the finding for a Job that never had a pod. No fix helps it unless it is also created again."""
        finding = self._restate_event(state, event)
        rerun = build_recreate_job_fix(state.workload.object, self._policy.index.name, self._kubectl)
        notes = (messages.FollowUp(rerun.summary),)
        fixes = [
            replace(fix, commands=fix.commands and fix.commands + rerun.commands, notes=fix.notes + notes)
            for fix in finding.fixes
        ]
        message, details = messages.JobFailedWithoutPods(state.label), [finding.message, *finding.details]
        return replace(finding, message=message, details=details, fixes=fixes or [rerun])

    def _report_external_cause(self, state: WorkloadState, text: str, cause: ExternalCause | None) -> Finding:
        message, details = PodCreationFailed(state.label, text), [NoPolicyCause(), NextStep(cause)]
        return self._build_finding(state, FindingCode.NOT_QUOTA, message, severity="error", details=details)

    def _report_throttled(self, demand: WorkloadDemand) -> Finding:
        state, deficit = demand.state, demand.pod_usage.compute_excess(self._policy.available_quota)
        detail: Message = messages.RetryDelay()
        fix = Fix(FixAction.RETRY, messages.RetryController(False), self._build_retry_commands(state))
        if not state.terminating_pods and (unready := _list_unready(state.updated_pods)):
            detail = messages.WaitsForReadiness(unready[0].ref)
            commands = self._kubectl.build_object_command("describe", unready[0].ref, self._policy.index.name)
            fix = Fix(FixAction.INSPECT_POD, messages.DescribePod(), commands)
        return self._build_finding(
            state,
            FindingCode.ROLLOUT_THROTTLED,
            messages.RolloutWaiting(state.label, len(state.terminating_pods)),
            responsible=sorted({quota for quota, _ in deficit}),
            resources=sorted({key for _, key in deficit}),
            details=[detail],
            fixes=[fix],
        )

    def _report_back_off(self, state: WorkloadState, event: RejectionEvent | None) -> Finding:
        quotas = list_named_quotas(event.message, self._policy) if event else []
        return self._build_finding(
            state,
            FindingCode.BACKING_OFF,
            messages.BackingOff(state.label, bool(event)),
            responsible=[quota.ref for quota in quotas],
            resources=list(event.message.resources) if event and quotas else [],
            details=[] if event else [messages.NoRejectionEvent()],
            fixes=[Fix(FixAction.RETRY_NOW, messages.RetryController(True), self._build_retry_commands(state))],
        )

    def _build_finding(self, state: WorkloadState, code: FindingCode, message: Message, **fields: Any) -> Finding:
        return state.build_finding(code, self._policy.index.name, message, **fields)


def _mark_future(finding: Finding, state: WorkloadState) -> Finding:
    """Return `finding` with why nothing is rejected yet: a halted rollout, or a CronJob between runs."""
    if halt := state.workload.halted:
        details = [messages.OnResume(finding.message), *finding.details]
        return replace(finding, message=messages.RolloutHalted(state.label, halt), details=details)
    return replace(finding, details=[*finding.details, messages.NextRunOnly()])


def describe_unschedulable(pod: Pod, target: ObjectLabel) -> Message | None:
    if not is_unschedulable(pod):
        return None
    text = pod.get_condition("PodScheduled").message
    cause = next((rejection.external_cause for rejection in parse_rejections(text or "")), None)
    return UnschedulablePod(target, pod.ref, text, cause)


def _matches_template(event: RejectionEvent, state: WorkloadState) -> bool:
    """Return whether `event` is about the current template of `state`, so that its figures hold."""
    workload = state.workload
    if workload.type == WorkloadType.CRON_JOB or (state.lifecycle_pods and event.involved_object == state.ref):
        return False  # it is about a Job or a deployer
    if get_replica_set(state) or workload.type == WorkloadType.JOB or workload.object.metadata.generation <= 1:
        return True
    return event.message.cause in (FindingCode.NOT_QUOTA, FindingCode.SCOPE_NEEDS_QUOTA)


def _awaits_readiness(state: WorkloadState) -> bool:
    """Return whether `state` is a StatefulSet whose earlier pods have not been Ready for minReadySeconds."""
    obj = state.workload.object
    if not isinstance(obj, StatefulSet):
        return False
    available = obj.status.available_replicas
    return bool(_list_unready(state.active_pods)) or (available is not None and available < state.pod_count)


def _list_unready(pods: Iterable[Pod]) -> list[Pod]:
    return [pod for pod in pods if pod.get_condition("Ready").status != "True"]


def _list_server_rejections(demand: WorkloadDemand, finding: Finding) -> list[RejectionMessage]:
    reasons = (violation.reason for violation in demand.violations if violation.cause.value == finding.code)
    return [*parse_rejections(reason.server_message) for reason in reasons if isinstance(reason, ServerReason)]


def _list_injected_containers(demand: WorkloadDemand, finding: Finding) -> Iterator[Message]:
    """Yield the containers behind `finding` that are not in the workload's manifest."""
    violations = (violation for violation in demand.violations if violation.cause.value == finding.code)
    names = {value.container for violation in violations for value in violation.required_values}
    for key in filter(None, (get_requirement_key(deficit.resource) for deficit in finding.deficits)):
        names |= {name for name, amount, _ in demand.admission.list_amounts(key) if amount}
    for name in sorted(names.intersection(demand.state.mutation.injected)):
        yield messages.InjectedContainer(demand.state.label, name)


def _list_matching_scopes(demand: WorkloadDemand, finding: Finding) -> Iterator[Message]:
    """Yield why each scoped quota in `finding` counts the pod of `demand`."""
    pods = [source.admission for source in (demand, *demand.lifecycle_pods.values())]
    for quota in filter(None, map(demand.policy.quotas_by_ref.get, finding.responsible)):
        pod = next((pod for pod in pods if quota.matches_scopes(pod.usage)), None)
        if quota.scopes and pod:
            scopes = tuple((scope.key, format_scope(scope)) for scope in quota.scopes)
            yield messages.MatchingScopes(quota.ref, scopes, pod.spec.priority_class_name)
