"""Workloads outside the scenario whose pods are rejected now. They retry, and take any quota that is released."""

from collections.abc import Iterable, Iterator
from copy import replace

from kubectl_quota.admission.resource_vector import (
    ResourceVector,
    compute_elementwise_max,
    count_fitting_pods,
    sum_vectors,
)
from kubectl_quota.evaluation.result import EvaluationResult, get_deficit_vector
from kubectl_quota.evaluation.scenario import BlockedWorkload
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.messages.admission import AlsoAffected
from kubectl_quota.findings.messages.rollouts import OtherWorkloadsBlocked, RolloutRacesBlockedWorkloads
from kubectl_quota.model.workload import WorkloadType


def check_blocked_workloads(result: EvaluationResult) -> Iterator[Finding]:
    """Report the workloads that get stuck if the blocked ones retry first."""
    scenario, competitors = result.scenario, _list_competitors(result)
    admitted = _compute_admitted_usage(result, competitors)
    requested = sum_vectors(other.pod_usage * other.missing_count for other in competitors)
    deficits = {}
    for demand in scenario.all_demands if admitted else ():
        state, usage_budget = demand.state, result.get_eventual_budget(demand)
        if state.workload.type not in (WorkloadType.REPLICATED, WorkloadType.JOB) or result.has_error(demand):
            continue
        is_job = state.workload.is_batch
        required = demand.job.compute_run_usage(min(1, state.replicas)) if is_job else demand.rollout.required_quota
        if required.compute_excess(usage_budget - admitted).keys() & admitted.keys():
            deficits[demand] = required.compute_excess(usage_budget - requested)
    if deficits:
        (first, *others), deficit = deficits, compute_elementwise_max(deficits.values())
        message = RolloutRacesBlockedWorkloads(first.state.label, _list_names(competitors, deficit))
        details = [AlsoAffected([demand.state.label for demand in others])] if others else []
        yield result.build_finding(FindingCode.ROLLOUT_RACE, first, message, deficit, details=details)


def add_competitor_detail(result: EvaluationResult, finding: Finding) -> Finding:
    """Return `finding` with the blocked workloads that would compete for an increase of its quota."""
    is_workload_error = finding.severity == "error" and finding.workload
    if is_workload_error and (others := _list_names(_list_competitors(result), get_deficit_vector(finding))):
        return replace(finding, details=[*finding.details, OtherWorkloadsBlocked(others)])
    return finding


def _list_competitors(result: EvaluationResult) -> list[BlockedWorkload]:
    return [
        other
        for other in result.scenario.blocked_workloads
        if not other.is_superseded or not other.pod_usage.compute_excess(result.initial_available)
    ]


def _compute_admitted_usage(result: EvaluationResult, competitors: Iterable[BlockedWorkload]) -> ResourceVector:
    """Return the usage of the pods of `competitors` that fit at the moment when the most quota is available."""
    scenario, usage = result.scenario, ResourceVector()
    released = sum_vectors(demand.rollout.released_usage for demand in scenario.demands)
    most_available = result.initial_available + scenario.pruned_usage + result.transient_usage + released
    for other in competitors:
        available = result.initial_available if other.is_superseded else most_available
        usage += other.pod_usage * count_fitting_pods(other.pod_usage, available - usage, other.missing_count)
    return usage.drop_non_positive()


def _list_names(competitors: Iterable[BlockedWorkload], deficit: ResourceVector) -> list[str]:
    return list(dict.fromkeys(other.name for other in competitors if other.pod_usage.keys() & deficit.keys()))
