"""Whether the workloads of one phase all reach their new size, as they compete for the same quota."""

from collections.abc import Iterator, Mapping, Sequence
from copy import replace

from kubectl_quota.admission.resource_vector import ResourceVector, compute_elementwise_max, sum_vectors
from kubectl_quota.controllers.deployment_config import DEPLOYER
from kubectl_quota.controllers.rollout_demand import RolloutResult
from kubectl_quota.controllers.workload_demand import WorkloadDemand
from kubectl_quota.evaluation.result import EvaluationResult
from kubectl_quota.evaluation.rollout_search import MAX_STATES
from kubectl_quota.findings.codes import FindingCode, Severity
from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.message import Message
from kubectl_quota.findings.messages import rollouts as messages
from kubectl_quota.findings.messages.apply import MissingOrdinalsRejected


def check_rollouts(
    result: EvaluationResult, demands: Sequence[WorkloadDemand], available: ResourceVector
) -> Iterator[Finding]:
    """Report the `demands` that get stuck. `available` includes the usage that is released without their help."""
    for demand in (demand for demand in demands if demand.requires_rollout):
        result.rollouts[demand] = demand.rollout.predict_result(result.get_eventual_budget(demand))
    admitted = [demand for demand in demands if not demand.violations]
    active = [demand for demand in admitted if demand.rollout.required_quota]
    available -= sum_vectors(demand.usage_delta for demand in admitted if not demand.rollout.required_quota)
    if len(active) == 1:
        yield from _check_single_rollout(result, active[0], available + active[0].current_usage)
    elif worst_case_deficits := _compute_worst_case_deficits(active, available):
        yield from _check_concurrent_rollouts(result, active, available, worst_case_deficits)


def _check_single_rollout(
    result: EvaluationResult, demand: WorkloadDemand, usage_budget: ResourceVector
) -> Iterator[Finding]:
    """With no competitor the budget is constant, and the closed form is exact."""
    if not (deficit := demand.rollout.required_quota.compute_excess(usage_budget)):
        return
    rollout = None
    if demand.requires_rollout:
        rollout = result.rollouts[demand] = demand.rollout.predict_result(usage_budget)
    if rollout and rollout.is_race and not demand.rollout.non_rolling_usage.compute_excess(usage_budget):
        message = messages.RolloutRacesOldReplicaSet(demand.state.label, is_expected=rollout.outcome == "stuck")
        severity: Severity = "error" if message.is_expected else "warning"
        yield result.build_finding(FindingCode.ROLLOUT_RACE, demand, message, deficit, severity=severity)
    elif not demand.rollout.can_finish(usage_budget):
        yield _report_stuck_workload(result, demand, deficit)


def _compute_worst_case_deficits(
    demands: Sequence[WorkloadDemand], available: ResourceVector
) -> dict[WorkloadDemand, ResourceVector]:
    """Return what each of `demands` lacks if all others stop at their largest usage. Empty proves that all finish."""
    available -= sum_vectors(demand.rollout.max_stuck_usage - demand.current_usage for demand in demands)
    # One that is certain to finish releases usage for the others, so those that lack the least go first.
    shortfalls = {demand: demand.rollout.required_quota - demand.rollout.max_stuck_usage for demand in demands}
    pending = sorted(demands, key=lambda demand: sorted(shortfalls[demand].items()))
    while True:
        deficits = {}
        for demand in pending:
            if deficit := demand.rollout.required_quota.compute_excess(available + demand.rollout.max_stuck_usage):
                deficits[demand] = deficit
            else:
                available += demand.rollout.max_stuck_usage - demand.final_usage
        if len(deficits) == len(pending):
            return deficits
        pending = list(deficits)


def _check_concurrent_rollouts(
    result: EvaluationResult,
    demands: Sequence[WorkloadDemand],
    available: ResourceVector,
    worst_case_deficits: Mapping[WorkloadDemand, ResourceVector],
) -> Iterator[Finding]:
    contended_keys = {*deficit for deficit in worst_case_deficits.values()}
    competitors = [
        demand
        for demand in demands
        if not contended_keys.isdisjoint({*demand.rollout.required_quota, *demand.current_usage})
    ]
    available -= sum_vectors(demand.usage_delta for demand in set(demands).difference(competitors))
    search = result.scenario.search_budget.get_search(competitors, available)
    expected = search.expected_outcome
    for demand, counts in (expected or {}).items():
        if demand.requires_rollout:
            result.rollouts[demand] = RolloutResult("stuck", *counts)
    best_case = available + sum_vectors(demand.rollout.released_usage for demand in competitors)
    always_stuck = {demand for demand in worst_case_deficits if _is_always_stuck(result, demand, best_case)}
    stuck = always_stuck.union(expected or ())
    outcomes = search.outcomes if result.scenario.searches_orders and not always_stuck else None
    cap_details: list[Message] = [] if outcomes or always_stuck else [messages.SearchCapReached(MAX_STATES)]
    can_finish = not always_stuck and not (outcomes and all(outcomes))
    at_risk = worst_case_deficits.keys() & ({*outcome for outcome in outcomes} if outcomes else competitors)
    for demand in competitors:
        if demand in stuck:
            deficit = (
                demand.rollout.required_quota.compute_excess(result.get_eventual_budget(demand))
                or worst_case_deficits.get(demand)
                or compute_elementwise_max(worst_case_deficits.values())
            )
            finding = _report_stuck_workload(result, demand, deficit)
            details = [*finding.details, *(cap_details or [messages.OtherOrderFinishes()])]
            yield replace(finding, code=FindingCode.ROLLOUT_RACE, details=details) if can_finish else finding
            continue
        if (rollout := result.rollouts.get(demand)) and rollout.outcome == "stuck":
            new_count = demand.rollout.model.target_count  # it finishes on quota that the others release
            result.rollouts[demand] = RolloutResult("throttled", new_count, demand.state.replicas - new_count)
        if demand in at_risk:
            message, deficit = messages.RolloutRacesWorkloads(demand.state.label), worst_case_deficits[demand]
            yield result.build_finding(FindingCode.ROLLOUT_RACE, demand, message, deficit, details=cap_details)


def _is_always_stuck(result: EvaluationResult, demand: WorkloadDemand, best_case: ResourceVector) -> bool:
    """Return whether `demand` exceeds the quota in its steady state, or is stuck with the others at their smallest."""
    if demand.rollout.non_rolling_usage.compute_excess(result.get_eventual_budget(demand)):
        return True
    usage_budget = best_case - demand.rollout.released_usage + demand.current_usage
    return bool(demand.rollout.min_required_quota.compute_excess(usage_budget))


def _report_stuck_workload(result: EvaluationResult, demand: WorkloadDemand, deficit: ResourceVector) -> Finding:
    state, rollout = demand.state, result.rollouts.get(demand)
    message: Message
    if state.creates_revision and state.workload.revision_kind and demand.revision_usage.keys() & deficit.keys():
        message = messages.RevisionExceedsQuota(state.label, state.workload.revision_kind.name)
    elif state.awaits_missing_ordinals and demand.rollout.non_rolling_usage.keys() & deficit.keys():
        names = [pod.name for pod in state.condemned_pods]
        message = MissingOrdinalsRejected(state.label, state.replicas - state.pod_count, names)
    elif rollout and rollout.outcome == "stuck":
        pod_counts = rollout.new_pods, rollout.old_pods
        is_stuck_now = not state.creates_revision and pod_counts == (len(state.updated_pods), len(state.outdated_pods))
        message = messages.RolloutStuck(state.label, *pod_counts, is_stuck_now)
    else:
        message = _describe_replica_deficit(result, demand)
    return result.build_finding(FindingCode.EXCEEDED_QUOTA, demand, message, deficit)


def _describe_replica_deficit(result: EvaluationResult, demand: WorkloadDemand) -> Message:
    state, fitting_count = demand.state, demand.count_fitting_replicas(result.get_eventual_budget(demand))
    budget_alone = result.initial_available + demand.current_usage
    deployer = demand.lifecycle_pods.get(DEPLOYER) if demand.runs_deployer else None
    is_deployer_rejected = deployer and deployer.pod_usage.compute_excess(budget_alone - demand.active_usage)
    if fitting_count is None or fitting_count >= state.replicas or is_deployer_rejected:
        if demand.lifecycle_pods:
            return messages.LifecyclePodsExceedQuota(state.label, list(demand.lifecycle_pods))
        return messages.ScaleUpStuck(state.label, state.replicas)
    if not demand.requires_rollout and fitting_count < state.pod_count < state.replicas:
        return messages.ScaleUpOverHardLimit(state.label, state.replicas, state.pod_count)
    fits_better_alone = (demand.count_fitting_replicas(budget_alone) or 0) > fitting_count
    return messages.ReplicasExceedQuota(state.label, state.replicas, fitting_count, fits_better_alone)


def add_outages(result: EvaluationResult) -> list[Finding]:
    """Return the findings of `result`, marking the rollouts that delete a pod before its replacement is rejected."""
    deleted_counts: dict[str | None, int] = {}
    for demand, rollout in result.rollouts.items():
        state, remaining_count = demand.state, rollout.new_pods + rollout.old_pods
        if rollout.outcome == "stuck" and (state.workload.strategy.waits_for_termination or not remaining_count):
            deleted_counts[str(state.ref)] = min(state.replicas, state.pod_count) - remaining_count
    return [
        replace(finding, message=messages.RolloutOutage(finding.message, count))
        if finding.severity == "error" and (count := deleted_counts.pop(finding.workload, 0)) > 0
        else finding
        for finding in result.findings
    ]
