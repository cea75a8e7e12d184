"""Whether autoscalers can reach maxReplicas: alone, and beside the other autoscalers."""

from collections.abc import Iterator
from functools import cache

from kubectl_quota.admission.resource_vector import QuotaResourceKey, ResourceVector, sum_vectors
from kubectl_quota.controllers.workload_demand import WorkloadDemand
from kubectl_quota.evaluation.result import EvaluationResult
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.messages import future_capacity as messages
from kubectl_quota.model.workload import WorkloadType


def check_max_replicas(
    result: EvaluationResult, demand: WorkloadDemand, usage_budget: ResourceVector
) -> Iterator[Finding]:
    """Report an autoscaler whose maxReplicas needs more quota than `usage_budget`."""
    state = demand.state
    if state.autoscaler is None or state.max_replicas == state.replicas:
        return
    if not (deficit := demand.compute_requested_usage(state.max_replicas).compute_excess(usage_budget)):
        return
    reachable_replicas = max(state.replicas, demand.count_fitting_replicas(usage_budget) or 0)
    message = messages.MaxReplicasExceedQuota(
        state.label, reachable_replicas, state.max_replicas, state.autoscaler.noun
    )
    yield result.build_finding(FindingCode.EXCEEDED_QUOTA, demand, message, deficit)


def check_competing_autoscalers(result: EvaluationResult) -> Iterator[Finding]:
    """Report each autoscaler that reaches its maximum only while other workloads do not grow."""
    if not result.autoscaling_growth:
        return
    growth = {str(demand.state.ref): usage.drop_non_positive() for demand, usage in result.autoscaling_growth.items()}
    growth |= result.scenario.competing_growth
    for demand in result.scenario.demands:
        if demand.state.workload.type == WorkloadType.CRON_JOB and not result.has_error(demand):
            growth[str(demand.state.ref)] = demand.job.usage_delta
    total_deficit = sum_vectors(growth.values()).compute_excess(result.final_available + result.transient_usage)

    @cache
    def list_competitors(keys: frozenset[QuotaResourceKey]) -> list[str]:
        return [name for name, usage in growth.items() if any(usage[key] > 0 for key in keys)]

    for demand in (demand for demand in result.autoscaling_growth if not result.has_error(demand)):
        keys = frozenset(total_deficit.keys() & growth[str(demand.state.ref)].keys())
        if len(competitors := list_competitors(keys)) > 1:
            message = messages.AutoscalersCompete(demand.state.label, demand.state.max_replicas, competitors)
            deficit = total_deficit.select_keys(keys)
            yield result.build_finding(FindingCode.AUTOSCALERS_COMPETE, demand, message, deficit)


def check_other_autoscalers(result: EvaluationResult) -> Iterator[Finding]:
    """Report a workload of fixed size that takes the quota which autoscalers outside the scenario need."""
    competing_growth = result.scenario.competing_growth
    total_growth = sum_vectors(growth for _, growth in competing_growth)
    total_deficit = total_growth.compute_excess(result.final_available + result.transient_usage)
    if not total_deficit or any(map(result.has_error, result.scenario.all_demands)):
        return
    for demand in result.scenario.demands:
        deficit = total_deficit.select_keys(demand.usage_delta.drop_non_positive())
        if deficit and demand not in result.autoscaling_growth and not demand.state.workload.is_batch:
            others = [name for name, growth in competing_growth if growth.keys() & deficit.keys()]
            message = messages.BlocksOtherAutoscalers(demand.state.label, others)
            was_unreachable = total_growth.compute_excess(result.initial_available + result.transient_usage)
            code = FindingCode.AUTOSCALERS_COMPETE
            yield result.build_finding(code, demand, message, deficit, severity="note" if was_unreachable else None)
            return
