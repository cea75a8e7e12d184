"""Order the resizes of a namespace so that each rollout finishes, even under a full quota."""

from collections.abc import Collection, Sequence
from copy import replace
from functools import partial
from typing import NamedTuple

from kubectl_quota.admission.resource_vector import ResourceVector, sum_vectors
from kubectl_quota.controllers.workload_demand import WorkloadDemand
from kubectl_quota.controllers.workload_state import get_replica_set, is_missing_pods
from kubectl_quota.evaluation.evaluator import evaluate_scenario
from kubectl_quota.evaluation.scenario import BlockedWorkload, Scenario
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.fix import Fix
from kubectl_quota.findings.fix_action import FixAction
from kubectl_quota.findings.message import Message
from kubectl_quota.findings.messages.fixes import SetFields
from kubectl_quota.findings.messages.rightsize import (
    CannotRoll,
    HoldStep,
    NotEditable,
    ResizeDoesNotFit,
    ResizeStep,
    RetryStep,
)
from kubectl_quota.model import kinds
from kubectl_quota.model.workload import WorkloadType
from kubectl_quota.remediation.candidate import WorkloadContext, is_blocking
from kubectl_quota.remediation.container_amounts import Amounts, is_immutable, resize_demand
from kubectl_quota.remediation.kubectl_command import KubectlCommandBuilder
from kubectl_quota.remediation.options import FixOptions
from kubectl_quota.remediation.quota_increase import build_increase_fix, compute_quota_increase
from kubectl_quota.remediation.replicas import generate_strategy_candidates
from kubectl_quota.remediation.rightsizing.resize_fix import build_resize_fix
from kubectl_quota.remediation.rightsizing.sizing import WorkloadSizing
from kubectl_quota.remediation.side_effects import get_harm, guard_claims, list_condemned_claims
from kubectl_quota.state.managed_by import find_manager

COMPUTE_KEYS = ("requests.cpu", "requests.memory", "limits.cpu", "limits.memory")


class _Resize(NamedTuple):
    demand: WorkloadDemand
    amounts: Amounts
    resized: WorkloadDemand

    @property
    def is_growing(self) -> bool:
        return bool((self.resized.pod_usage - self.demand.pod_usage).drop_non_positive())


def _build_resize(demand: WorkloadDemand, amounts: Amounts) -> _Resize:
    return _Resize(demand, amounts, resize_demand(demand, amounts))


def _get_sort_key(resize: _Resize) -> tuple[bool, bool, int]:
    """Commands come before manual steps, and the more replicas a workload has, the less it misses one."""
    state = resize.demand.state
    return bool(find_manager(state.workload.object)), resize.is_growing, -state.replicas


def plan_resizes(scenario: Scenario, sizings: Sequence[WorkloadSizing], kubectl: KubectlCommandBuilder) -> ResizePlan:
    """Return the least harmful plan for `sizings`. `scenario` has all the live workloads."""
    rejected = [demand for demand in scenario.demands if _is_rejected(demand)]
    plans = [ResizePlan(scenario, sizings, kubectl, rejected, [])]
    if holdable := [demand for demand in rejected if _can_hold(demand)]:
        plans.append(ResizePlan(scenario, sizings, kubectl, rejected, holdable))
    return min(plans, key=ResizePlan.get_cost)


def _is_rejected(demand: WorkloadDemand) -> bool:
    lacks_quota = demand.pod_usage.compute_excess(demand.policy.available_quota)
    return bool(lacks_quota) and not demand.violations and is_missing_pods(demand.state)


def _can_hold(demand: WorkloadDemand) -> bool:
    """Return whether scaling `demand` to its pod count deletes no pod, and is not reverted."""
    state = demand.state
    is_plain = not (state.autoscaler or state.outdated_pods or find_manager(state.workload.object))
    return is_plain and kinds.DEPLOYMENT.matches_ref(state.ref)


class ResizePlan:
    """Reductions come first. An increase takes only the quota that the rejected workloads leave."""

    def __init__(
        self,
        scenario: Scenario,
        sizings: Sequence[WorkloadSizing],
        kubectl: KubectlCommandBuilder,
        rejected: Sequence[WorkloadDemand],
        held: Collection[WorkloadDemand],
    ) -> None:
        """The `rejected` workloads take any quota that a step releases, except those that are `held` meanwhile."""
        self._policy, self._kubectl, self._held = scenario.policy, kubectl, list(held)
        self._namespace, self._condemned_claims = scenario.policy.index.name, list_condemned_claims(scenario)
        self.steps: list[Finding] = []
        self.withheld: list[Finding] = []
        self.resized: dict[WorkloadDemand, WorkloadDemand] = {}
        self.rejected = list(rejected)
        """The workloads that still lack quota."""
        self.unblocked: list[WorkloadDemand] = []
        self.usage_delta = ResourceVector()
        for demand in held:
            self._add_scale_step(demand, demand.state.pod_count, HoldStep(demand.state.ref, demand.state.pod_count))
        self._add_steps([sizing for sizing in sizings if sizing.changes])

    def get_cost(self) -> tuple[int, list[list[int]]]:
        harms = (get_harm(step.fixes[0]) for step in self.steps)
        return len(self.rejected) + len(self.withheld), sorted(harms, reverse=True)

    def _add_steps(self, sizings: Sequence[WorkloadSizing]) -> None:
        whole: list[_Resize] = []
        partial_resizes: list[_Resize] = []  # a workload that needs more of one resource can still release another
        for sizing in sizings:
            demand = sizing.demand
            if demand.state.workload.paused or is_immutable(demand):
                self._withhold_resize(demand, CannotRoll(demand.state.ref))
                continue
            whole.append(_build_resize(demand, sizing.changes))
            if whole[-1].is_growing and sizing.reductions:
                partial_resizes.append(_build_resize(demand, sizing.reductions))
        releasing = {resize.demand for resize in partial_resizes}
        self._apply_resizes([resize for resize in whole if not resize.is_growing or resize.demand in releasing])
        self._apply_resizes(partial_resizes if self.rejected else [])
        self._release_held()
        for resizes in (whole, partial_resizes):
            self._apply_resizes(resizes)
        self._retry_rejected()
        for resize in whole:
            if self.resized.get(resize.demand) not in (resize.resized, resize.demand):
                self._report_required_increase(resize)

    def _apply_resizes(self, resizes: Sequence[_Resize]) -> None:
        """Add a step for each of `resizes` that fits. A strategy changes only if no rollout fits otherwise."""
        pending = sorted((resize for resize in resizes if resize.demand not in self.resized), key=_get_sort_key)
        while pending:
            remaining = [resize for resize in pending if not self._try_resize(resize, changes_strategy=False)]
            if len(remaining) == len(pending):
                if not (applied := next(filter(partial(self._try_resize, changes_strategy=True), pending), None)):
                    break
                remaining.remove(applied)
            pending = remaining

    def _build_scenario(self, demand: WorkloadDemand, original: WorkloadDemand, check_future: bool = False) -> Scenario:
        others = {other: other.state for other in self.rejected if other is not original and other not in self._held}
        competitors = [
            BlockedWorkload(str(state.owner), other.pod_usage, max(1, state.replicas - len(state.updated_pods)))
            for other, state in others.items()
        ]
        return Scenario(
            self._policy,
            [demand],
            blocked_workloads=competitors,
            external_usage=self.usage_delta,
            check_future_rollouts=check_future,
        )

    def _try_resize(self, resize: _Resize, changes_strategy: bool) -> bool:
        demand, amounts, resized = resize
        if demand in self._held or self._starves_rejected(resize):
            return False
        scenario, strategy_fix = self._build_scenario(resized, demand, resize.is_growing), None
        result = evaluate_scenario(scenario)
        blockers = list(filter(is_blocking, result.findings))
        if blockers and changes_strategy:
            budget = result.usage_budgets[resized]
            context = WorkloadContext(scenario, blockers, self._kubectl, FixOptions(), resized, budget)
            if candidate := next(generate_strategy_candidates(context), None):
                strategy_fix, scenario = candidate.fix, candidate.scenario
                blockers = list(filter(is_blocking, evaluate_scenario(scenario).findings))
        if blockers and (resize.is_growing or not resized.state.workload.is_batch):
            return False
        before = replace(scenario, demands=[demand])
        if not (fix := build_resize_fix(before, scenario, amounts, strategy_fix, self._kubectl)):
            names = tuple(sorted({field[0] for field in amounts}))
            self._withhold_resize(demand, NotEditable(demand.state.ref, names))
            self.resized[demand] = demand
            return True
        self._add_step(demand, ResizeStep(demand.state.ref, _list_deltas(demand, resized)), fix)
        self.resized[demand] = resized
        self._record_rollout(demand, resized)
        return True

    def _starves_rejected(self, resize: _Resize) -> bool:
        """Return whether `resize` takes quota that another workload needs for its missing pods."""
        needed = sum_vectors(other.usage_delta for other in self.rejected if other is not resize.demand)
        growth = (resize.resized.final_usage - resize.demand.final_usage).drop_non_positive()
        available = self._policy.available_quota - self.usage_delta - needed
        return any(needed[key] > 0 for key in growth.compute_excess(available))

    def _record_rollout(self, original: WorkloadDemand, demand: WorkloadDemand) -> None:
        if demand.state.workload.type != WorkloadType.CRON_JOB:
            self.usage_delta += demand.usage_delta
        if original in self.rejected:
            self.rejected.remove(original)
            self.unblocked.append(original)

    def _release_held(self) -> None:
        for demand in self._held:
            self._add_scale_step(demand, demand.state.replicas, RetryStep(demand.state.ref))
        self._held = []

    def _retry_rejected(self) -> None:
        """End the back-off of the rejected workloads that now fit."""
        for demand in list(self.rejected):
            state, message = demand.state, RetryStep(demand.state.ref)
            scenario = replace(self._build_scenario(demand, demand), blocked_workloads=())
            if any(map(is_blocking, evaluate_scenario(scenario).findings)):
                continue
            self._record_rollout(demand, demand)
            if not any(step.message == message for step in self.steps):
                # Only a Deployment copies its annotations to the revision that is backing off.
                revision = None if kinds.DEPLOYMENT.matches_ref(state.ref) else get_replica_set(state)
                commands = self._kubectl.build_retry_command(revision or state.workload.object, self._namespace)
                self._add_step(demand, message, Fix(FixAction.RETRY_NOW, message, commands))

    def _add_scale_step(self, demand: WorkloadDemand, replicas: int, message: Message) -> None:
        state = demand.state
        commands = self._kubectl.build_object_command("scale", state.ref, self._namespace, f"--replicas={replicas}")
        action = FixAction.REDUCE_REPLICAS if replicas < state.replicas else FixAction.RETRY_NOW
        self._add_step(demand, message, Fix(action, SetFields((("replicas", replicas),)), commands))

    def _add_step(self, demand: WorkloadDemand, message: Message, fix: Fix) -> None:
        fixes = [guard_claims(fix, self._condemned_claims)]
        self.steps.append(demand.state.build_finding(FindingCode.RIGHTSIZE_STEP, self._namespace, message, fixes=fixes))

    def _withhold_resize(self, demand: WorkloadDemand, message: Message, fixes: Sequence[Fix] = ()) -> None:
        finding = demand.state.build_finding(FindingCode.RIGHTSIZE_WITHHELD, self._namespace, message, fixes=fixes)
        self.withheld.append(finding)

    def _report_required_increase(self, resize: _Resize) -> None:
        """Report `resize`, which has no step, with the quota increase that it needs."""
        demand = resize.demand
        scenario = self._build_scenario(resize.resized, demand, resize.is_growing)
        if (partly_resized := self.resized.get(demand)) and not demand.state.workload.is_batch:
            scenario = replace(scenario, external_usage=self.usage_delta - partly_resized.usage_delta)
        increase = compute_quota_increase(scenario, evaluate_scenario(scenario).findings, warnings=False)
        fixes = []
        if increase and increase.amounts:
            quotas, requesters = self._policy.quotas, [str(demand.state.owner)]
            fixes = [build_increase_fix(quotas, increase.amounts, self._namespace, requesters, self._kubectl)]
        self._withhold_resize(demand, ResizeDoesNotFit(demand.state.ref), fixes)


def _list_deltas(demand: WorkloadDemand, resized: WorkloadDemand) -> tuple[tuple[str, int], ...]:
    before, after = demand.admission.pod_resources, resized.admission.pod_resources
    return tuple((key, (after.get(key, 0) - before.get(key, 0)) * demand.state.pod_count) for key in COMPUTE_KEYS)
