"""Run the checks on a scenario: on apply, through the rollouts, at maxReplicas, and for the next rollout."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from copy import replace
from itertools import groupby

from kubectl_quota.admission.resource_vector import (
    ResourceVector,
    compute_elementwise_max,
    count_fitting_pods,
    sum_vectors,
)
from kubectl_quota.controllers.release_phases import Order
from kubectl_quota.controllers.workload_demand import WorkloadDemand
from kubectl_quota.evaluation.checks import autoscaling, next_rollout
from kubectl_quota.evaluation.checks.blocked_workloads import add_competitor_detail, check_blocked_workloads
from kubectl_quota.evaluation.checks.jobs import check_jobs
from kubectl_quota.evaluation.checks.neighbors import check_neighbors
from kubectl_quota.evaluation.checks.objects import check_bare_pods, check_objects
from kubectl_quota.evaluation.checks.peak_usage import check_peak_usage, compute_peak_growth
from kubectl_quota.evaluation.checks.pod_admission import check_pod_admission
from kubectl_quota.evaluation.checks.rollouts import add_outages, check_rollouts
from kubectl_quota.evaluation.helm_release import RECORD_ROLE
from kubectl_quota.evaluation.result import EvaluationResult, get_deficit_vector
from kubectl_quota.evaluation.scenario import Hook, Phase, Scenario
from kubectl_quota.findings.finding import Finding, Stage
from kubectl_quota.findings.messages.admission import DependsOnDefaults
from kubectl_quota.model.workload import WorkloadType

_REPLICATED, _POD, _JOB = WorkloadType.REPLICATED, WorkloadType.POD, WorkloadType.JOB
_STAGES: dict[WorkloadType, Stage | None] = {
    _REPLICATED: "rollout",
    _POD: "apply",
    _JOB: "rollout",
    WorkloadType.CRON_JOB: None,
}


def evaluate_scenario(scenario: Scenario) -> EvaluationResult:
    result = _run_checks(scenario)
    has_error = any(finding.severity == "error" for finding in result.findings)
    if has_error and any(map(_depends_on_order, scenario.all_demands)):
        # Where LimitRanges disagree, an error is certain only if the cheapest defaults cause it too.
        cheapest = _run_checks(scenario.replace_policy(replace(scenario.policy, use_cheapest_defaults=True)))
        uncertain = {finding.identity for finding in result.list_new_findings(cheapest) if finding.severity == "error"}
        result.findings = [
            replace(finding, severity="warning", details=[*finding.details, DependsOnDefaults()])
            if finding.identity in uncertain
            else finding
            for finding in result.findings
        ]
    return result


def evaluate_with_full_budget(scenario: Scenario) -> EvaluationResult:
    """Evaluate `scenario` for a report, whose findings must not depend on the steps that earlier searches took."""
    scenario.search_budget.reset_steps()
    return evaluate_scenario(scenario)


def _depends_on_order(demand: WorkloadDemand) -> bool:
    return demand.uses_random_default or any(map(_depends_on_order, demand.lifecycle_pods.values()))


def _run_checks(scenario: Scenario) -> EvaluationResult:
    result = EvaluationResult(scenario)
    available = result.initial_available
    for when, phases in groupby(scenario.list_phases(), key=lambda phase: phase.when):
        cleanup_usage = ResourceVector()  # hooks are deleted only after the last one of their step
        for phase in phases:
            remaining = _check_phase(result, phase, available)
            if when != "on-demand":
                available = remaining
                cleanup_usage += sum_vectors(_compute_hook_usage(hook) for hook in phase.hooks if not hook.stays)
        available += cleanup_usage
        if when == "apply" and scenario.sync_waves:
            result.usage_budgets |= {
                demand: available + _get_own_usage(demand)
                for demand in scenario.demands
                if not result.has_error(demand)
            }
    result.final_available = available
    result.findings = add_outages(result)
    if scenario.blocked_workloads:
        result.findings = [add_competitor_detail(result, finding) for finding in result.findings]
        result.add_findings(check_blocked_workloads(result), "rollout")
    if scenario.check_future_rollouts:
        _check_future_capacity(result)
    result.findings = _remove_redundant_findings(result)
    return result


def _check_phase(result: EvaluationResult, phase: Phase, available: ResourceVector) -> ResourceVector:
    """Add the findings of `phase`, which starts with `available`. Return the quota that it leaves."""
    hook_demands = {hook.demand for hook in phase.hooks}
    hook_targets = {str(hook.object_delta.object.ref) for hook in phase.hooks if hook.object_delta.role != RECORD_ROLE}
    by_type: dict[WorkloadType, list[WorkloadDemand]] = defaultdict(list)
    for demand in phase.demands:
        is_run = demand.state.workload.is_batch or (demand in hook_demands and demand.state.workload.type == _POD)
        by_type[_JOB if is_run else demand.state.workload.type].append(demand)
    first_index = len(result.findings)

    def add_findings(findings: Iterable[Finding], stage: Stage | None) -> None:
        for finding in findings:
            if phase.when == "on-demand" and finding.severity == "error":
                finding = replace(finding, severity="warning")
            result.add_findings([finding], "hook" if finding.target in hook_targets else stage)

    add_findings(check_objects(result, phase.object_deltas, available), "apply")
    available -= sum_vectors(obj.delta for obj in phase.object_deltas)
    pruned = result.scenario.pruned_usage if (phase.when, phase.order) == ("apply", Order()) else ResourceVector()
    steady = available + pruned - sum_vectors(demand.usage_delta for demand in (*by_type[_POD], *by_type[_REPLICATED]))
    for demand in phase.demands:
        is_hook_pod = demand.state.workload.type == _POD and demand in hook_demands
        result.usage_budgets[demand] = steady if is_hook_pod else steady + _get_own_usage(demand)
        add_findings(check_pod_admission(result, demand), _STAGES[demand.state.workload.type])
    initial_available = _compute_initial_available(phase.demands, available) if by_type[_POD] or by_type[_JOB] else {}
    add_findings(check_bare_pods(result, by_type[_POD], available, initial_available), "apply")
    available -= sum_vectors(pod.usage_delta for pod in by_type[_POD])
    eventual = available + pruned + result.transient_usage
    add_findings(check_rollouts(result, by_type[_REPLICATED], eventual), "rollout")
    for job, finding in check_jobs(result, by_type[_JOB], by_type[_REPLICATED], eventual, initial_available):
        add_findings([finding], _STAGES[job.state.workload.type])
    add_findings(list(check_peak_usage(result, phase.demands, available, result.findings[first_index:])), "rollout")
    if phase.when != "on-demand":
        growth = result.initial_available - available + sum_vectors(map(compute_peak_growth, phase.demands))
        result.peak_growth = compute_elementwise_max([result.peak_growth, growth])
    return steady - sum_vectors(_compute_finished_usage(job) for job in by_type[_JOB] if job in hook_demands)


def _compute_initial_available(
    demands: Sequence[WorkloadDemand], available: ResourceVector
) -> dict[WorkloadDemand, ResourceVector]:
    """Return the quota as each of `demands` is applied, once the earlier ones have created their first pods."""
    by_demand = {}
    for demand in demands:
        by_demand[demand] = available
        if demand.state.workload.type in (_REPLICATED, _JOB) and not demand.violations:
            pod_count = count_fitting_pods(demand.pod_usage, available, demand.rollout.initial_pod_count)
            available = available.add_multiple(demand.pod_usage, -pod_count)
    return by_demand


def _get_own_usage(demand: WorkloadDemand) -> ResourceVector:
    return demand.current_usage if demand.state.workload.is_batch else demand.final_usage


def _compute_finished_usage(demand: WorkloadDemand) -> ResourceVector:
    return demand.job.finished_pod_usage * (demand.state.workload.completions or 1)


def _compute_hook_usage(hook: Hook) -> ResourceVector:
    """Return the usage of `hook` after it has succeeded. Some charts make a database a hook, which keeps running."""
    if not (demand := hook.demand):
        return hook.object_delta.delta
    is_running = demand.state.workload.type == _REPLICATED
    return hook.object_delta.delta + (demand.final_usage if is_running else _compute_finished_usage(demand))


def _check_future_capacity(result: EvaluationResult) -> None:
    for demand in result.scenario.demands:
        if not demand.state.workload.is_batch and not result.has_error(demand) and not demand.violations:
            usage_budget = result.get_eventual_budget(demand)
            result.add_findings(autoscaling.check_max_replicas(result, demand, usage_budget), "max-replicas")
            result.add_findings(next_rollout.check_next_rollout(result, demand, usage_budget), "next-rollout")
    result.add_findings(autoscaling.check_competing_autoscalers(result), "max-replicas")
    result.add_findings(autoscaling.check_other_autoscalers(result), "max-replicas")
    result.add_findings(next_rollout.check_release_history(result), "next-rollout")
    result.add_findings(check_neighbors(result), "next-rollout")


def _remove_redundant_findings(result: EvaluationResult) -> list[Finding]:
    """Drop the warnings of `result` about a key that an error takes over its hard limit, which every workload lacks."""
    errors = (finding for finding in result.findings if finding.severity == "error" and finding.change is None)
    exceeded = {key for error in errors for key in get_deficit_vector(error) if result.final_available[key] < 0}
    return [
        finding
        for finding in result.findings
        if (finding.severity == "error" and finding.change is None)  # a neighbor's finding has its change already
        or not finding.deficits
        or not get_deficit_vector(finding).keys() <= exceeded
    ]
