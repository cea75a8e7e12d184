"""A candidate fix, and the contexts that the generators of candidates receive."""

from collections.abc import Iterable, Mapping, Sequence
from copy import replace
from typing import NamedTuple

import msgspec

from kubectl_quota.admission.resource_vector import ResourceVector
from kubectl_quota.controllers.workload_demand import WorkloadDemand
from kubectl_quota.controllers.workload_state import WorkloadState
from kubectl_quota.evaluation.evaluator import evaluate_scenario
from kubectl_quota.evaluation.scenario import Scenario
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.fix import Command, FieldEdit, Fix
from kubectl_quota.findings.fix_action import FixAction
from kubectl_quota.findings.message import Message
from kubectl_quota.findings.messages.fixes import ObjectChange
from kubectl_quota.model.metadata import Object
from kubectl_quota.model.source_location import FieldPath, SourceLocation
from kubectl_quota.remediation.kubectl_command import KubectlCommandBuilder
from kubectl_quota.remediation.options import FixOptions
from kubectl_quota.state.managed_by import find_manager

type StateChanges = Mapping[WorkloadDemand, WorkloadState]


class FixCandidate(NamedTuple):
    fix: Fix
    scenario: Scenario
    """The scenario after `fix`."""
    needs_retry: bool = False
    """The controller does not observe the change, so it continues to back off."""


def is_blocking(finding: Finding) -> bool:
    """Return whether `finding` leaves a workload stuck in at least one order of events."""
    return finding.severity == "error" or finding.code == FindingCode.ROLLOUT_RACE


def build_object_fix(
    obj: Object,
    location: SourceLocation | None,
    action: FixAction,
    change: Message,
    edits: Iterable[FieldEdit],
    commands: tuple[Command, ...] = (),
) -> Fix:
    """Return a fix of `obj`. It has `commands` only if `obj` is live and no manager would revert them."""
    manager = find_manager(obj)
    summary = ObjectChange(change, obj.ref, location, manager)
    return Fix(action, summary, () if location or manager else commands, edits=tuple(edits))


class ScenarioContext(msgspec.Struct, frozen=True):
    """The input of a generator whose fixes clear all of `findings` together."""

    scenario: Scenario
    findings: Sequence[Finding]
    kubectl: KubectlCommandBuilder
    options: FixOptions

    @property
    def namespace(self) -> str:
        return self.scenario.policy.index.name

    def apply_changes(self, changes: StateChanges) -> Scenario:
        return self.scenario.replace_demands({old: WorkloadDemand(state, old.policy) for old, state in changes.items()})

    def list_remaining_findings(self, changes: StateChanges) -> list[Finding]:
        """Return the findings after `changes` that are at least as severe as `findings`."""
        severities = {finding.severity for finding in self.findings}
        findings = evaluate_scenario(self._build_trial_scenario(changes)).findings
        return [finding for finding in findings if is_blocking(finding) or finding.severity in severities]

    def _build_trial_scenario(self, changes: StateChanges) -> Scenario:
        return replace(self.apply_changes(changes), searches_orders=False)


class WorkloadContext(ScenarioContext, frozen=True):
    """The input of a generator whose fixes clear one finding about the workload of `demand`."""

    demand: WorkloadDemand
    usage_budget: ResourceVector

    @property
    def finding(self) -> Finding:
        return self.findings[0]

    @property
    def state(self) -> WorkloadState:
        return self.demand.state

    def build_candidate(self, state: WorkloadState, fix: Fix, needs_retry: bool = False) -> FixCandidate:
        return FixCandidate(fix, self.apply_changes({self.demand: state}), needs_retry)

    def build_fix(
        self,
        path: FieldPath,
        action: FixAction,
        change: Message,
        edits: Iterable[FieldEdit],
        commands: tuple[Command, ...] = (),
    ) -> Fix:
        """Return a fix of the workload itself, located at `path` in its manifest."""
        workload = self.state.workload
        location = workload.location and workload.location.join_path(*path)
        return build_object_fix(workload.object, location, action, change, edits, commands)

    def build_command(self, verb: str, *flags: str) -> tuple[Command, ...]:
        return self.kubectl.build_object_command(verb, self.state.ref, self.namespace, *flags)

    def _build_trial_scenario(self, changes: StateChanges) -> Scenario:
        """Hold the other workloads at their final usage, so that the cost of a trial is independent of their count."""
        policy = self.demand.policy
        return Scenario(
            policy,
            [WorkloadDemand(changes.get(self.demand, self.state), policy)],
            blocked_workloads=self.scenario.blocked_workloads,
            external_usage=policy.available_quota + self.demand.current_usage - self.usage_budget,
            check_future_rollouts=self.scenario.check_future_rollouts,
            check_restart_throttling=self.scenario.check_restart_throttling,
        )
