"""What a plan frees, what that unblocks, and the quota that is then sufficient."""

from collections.abc import Iterator, Sequence
from copy import replace

from kubectl_quota.admission.quota_evaluators import get_requirement_key
from kubectl_quota.admission.resource_vector import ResourceVector, compute_elementwise_max, sum_vectors
from kubectl_quota.controllers.workload_demand import WorkloadDemand
from kubectl_quota.evaluation.report_builder import get_key_order
from kubectl_quota.evaluation.scenario import Scenario
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding, build_finding
from kubectl_quota.findings.fix import Fix
from kubectl_quota.findings.fix_action import FixAction
from kubectl_quota.findings.message import Message
from kubectl_quota.findings.messages.rightsize import FinishesRollout, LowerHardLimits, LowerQuotaStep, ReachesReplicas
from kubectl_quota.findings.rightsize_schema import QuotaSaving
from kubectl_quota.model.quantity import build_quantity
from kubectl_quota.model.workload import WorkloadType
from kubectl_quota.remediation.kubectl_command import KubectlCommandBuilder
from kubectl_quota.remediation.rightsizing.plan import COMPUTE_KEYS, ResizePlan
from kubectl_quota.remediation.rightsizing.recommendation import round_amount
from kubectl_quota.state.managed_by import find_manager


def list_savings(scenario: Scenario, plan: ResizePlan) -> Iterator[QuotaSaving]:
    freed = sum_vectors(
        old.compute_steady_usage(old.state.pod_count) - new.compute_steady_usage(old.state.pod_count)
        for old, new in plan.resized.items()
    )
    growths = [_compute_growth(plan.resized.get(demand, demand)) for demand in scenario.demands]
    growth = sum_vectors(steady for steady, _ in growths) + compute_elementwise_max(surge for _, surge in growths)
    for quota in scenario.policy.quotas:
        for key in sorted(quota.hard, key=get_key_order):
            if get_requirement_key(key) in COMPUTE_KEYS and key in quota.used:
                needed = quota.used[key] + growth[quota.ref, key]
                sufficient = needed and round_amount(key.rpartition(".")[2], needed)
                amounts = quota.hard[key], freed[quota.ref, key], sufficient
                yield QuotaSaving(quota.ref, key, *(build_quantity(key, amount) for amount in amounts))


def _compute_growth(demand: WorkloadDemand) -> tuple[ResourceVector, ResourceVector]:
    """Return what `demand` adds to today's usage at its maximum, and what an unthrottled rollout adds to that."""
    if demand.state.workload.is_batch:
        return demand.job.usage_delta.drop_non_positive(), ResourceVector()
    steady_usage = demand.compute_steady_usage(demand.state.max_replicas)
    restart_usage = demand.rollout.compute_restart_usage(demand.state.max_replicas, terminating_batches=1)
    return steady_usage - demand.current_usage, (restart_usage - steady_usage).drop_non_positive()


def list_unblocked(scenario: Scenario, plan: ResizePlan) -> Iterator[Message]:
    """Yield what the quota prevents now and allows after `plan`, with the other workloads at their replica counts."""
    available = scenario.policy.available_quota
    for old in dict.fromkeys([*plan.unblocked, *scenario.demands]) if plan.resized else ():
        state, new = old.state, plan.resized.get(old, old)
        if state.workload.type != WorkloadType.REPLICATED or old in plan.rejected:
            continue
        is_applied = old in plan.resized or old in plan.unblocked
        old_budget = available + old.current_usage
        budget = available - plan.usage_delta + (new.final_usage if is_applied else old.current_usage)
        if _reaches_maximum(new, budget) and not _reaches_maximum(old, old_budget):
            yield ReachesReplicas(state.ref, state.max_replicas)
        elif old in plan.unblocked:
            yield FinishesRollout(state.ref) if old.requires_rollout else ReachesReplicas(state.ref, state.replicas)
        elif old.rollout.predict_restart(old_budget) == "stuck" != new.rollout.predict_restart(budget):
            yield FinishesRollout(state.ref)


def _reaches_maximum(demand: WorkloadDemand, usage_budget: ResourceVector) -> bool:
    fitting_count = demand.count_fitting_replicas(usage_budget)
    return fitting_count is None or fitting_count >= demand.state.max_replicas


def list_quota_steps(
    scenario: Scenario, plan: ResizePlan, savings: Sequence[QuotaSaving], kubectl: KubectlCommandBuilder
) -> Iterator[Finding]:
    """Yield the steps that lower the quotas. A namespace with a deficit keeps all of it."""
    if plan.rejected or plan.unblocked or plan.withheld:
        return
    namespace = scenario.policy.index.name
    are_commands = all(step.fixes[0].commands for step in plan.steps)  # else a pasted patch could precede a resize
    for quota in scenario.policy.quotas:
        rows = (row for row in savings if row.quota == quota.ref and row.freed > 0)
        limits = {row.resource: row.sufficient for row in rows if row.sufficient < row.hard}
        if limits and not quota.is_cluster_quota:
            manager = find_manager(quota.object)
            fix = Fix(FixAction.LOWER_QUOTA, LowerHardLimits(tuple(limits.items()), manager))
            if are_commands and not manager:
                patch = {"spec": {"hard": {key: str(amount) for key, amount in limits.items()}}}
                fix = replace(fix, commands=kubectl.build_patch_command(quota.object.ref, namespace, patch))
            yield build_finding(
                FindingCode.RIGHTSIZE_STEP, namespace, quota.ref, LowerQuotaStep(quota.ref), fixes=[fix]
            )
