"""Whether pods are rejected and retried on the way, although every workload finishes."""

from collections.abc import Iterator, Sequence

from kubectl_quota.admission.resource_vector import ResourceVector, sum_vectors
from kubectl_quota.controllers.workload_demand import WorkloadDemand
from kubectl_quota.evaluation.result import EvaluationResult, get_deficit_vector
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.messages import rollouts as messages
from kubectl_quota.model.workload import WorkloadType


def compute_peak_growth(demand: WorkloadDemand, terminating_batches: int | None = 1) -> ResourceVector:
    """Return the most usage that `demand` adds while its phase runs. A CronJob's run is not part of the phase."""
    match demand.state.workload.type:
        case WorkloadType.REPLICATED:
            return demand.rollout.compute_peak_growth(terminating_batches)
        case WorkloadType.JOB:
            return demand.job.usage_delta
    return ResourceVector()


def check_peak_usage(
    result: EvaluationResult, demands: Sequence[WorkloadDemand], available: ResourceVector, reported: Sequence[Finding]
) -> Iterator[Finding]:
    """Check the peak of `demands`, which start at once in `available`. `reported` are the phase's findings so far."""
    reported_workloads = {finding.workload for finding in reported if finding.deficits or finding.severity == "error"}
    growing = [demand for demand in demands if not demand.violations and compute_peak_growth(demand, None)]
    unreported = [demand for demand in growing if str(demand.state.ref) not in reported_workloads]
    throttled = list(filter(None, (_check_throttling(result, demand) for demand in unreported)))
    yield from throttled
    if any(finding.severity == "error" and finding.deficits for finding in reported):
        return
    deficit = sum_vectors(map(compute_peak_growth, growing)).compute_excess(available)
    if waiting := [demand for demand in growing if compute_peak_growth(demand).keys() & deficit.keys()]:
        reported_keys = {*get_deficit_vector(finding) for finding in (*reported, *throttled)}
        yield from _report_waiting(result, demands, waiting, deficit, is_reported=deficit.keys() <= reported_keys)
    elif deficit := sum_vectors(compute_peak_growth(demand, None) for demand in growing).compute_excess(available):
        for demand in (demand for demand in unreported if demand.requires_rollout):
            if own_deficit := deficit.select_keys(deficit.keys() & compute_peak_growth(demand, None).keys()):
                state = demand.state
                message = messages.SlowTermination(state.label, state.workload.strategy.waits_for_termination)
                yield result.build_finding(FindingCode.SLOW_TERMINATION, demand, message, own_deficit)
                return


def _check_throttling(result: EvaluationResult, demand: WorkloadDemand) -> Finding | None:
    """Report a rollout whose own peak does not fit beside the others' steady state."""
    rollout = result.rollouts.get(demand)
    if not rollout or rollout.outcome != "throttled":
        return None
    deficit = demand.rollout.compute_peak_usage(1).compute_excess(result.get_eventual_budget(demand))
    return _report_throttling(result, demand, deficit)


def _report_throttling(result: EvaluationResult, demand: WorkloadDemand, deficit: ResourceVector) -> Finding:
    details = [messages.HasTerminatingPods(count)] if (count := len(demand.state.terminating_pods)) else []
    message = messages.RolloutThrottled(demand.state.label)
    return result.build_finding(FindingCode.ROLLOUT_THROTTLED, demand, message, deficit, details=details)


def _report_waiting(
    result: EvaluationResult,
    demands: Sequence[WorkloadDemand],
    waiting: Sequence[WorkloadDemand],
    deficit: ResourceVector,
    is_reported: bool,
) -> Iterator[Finding]:
    """Report what the `waiting` workloads wait for: Jobs, terminating pods, or each other."""
    scenario, first = result.scenario, waiting[0]
    labels = [demand.state.label for demand in waiting]
    waiting_refs = {label.ref for label in labels}
    transient = [
        consumer
        for consumer in scenario.transient_usage
        if consumer.usage.keys() & deficit.keys() and consumer.ref not in waiting_refs
    ]
    if is_reported and not transient:
        return
    shrinking = [
        demand.state.ref
        for demand in demands
        if demand.state.ref not in waiting_refs and any(demand.usage_delta[key] < 0 for key in deficit)
        if not demand.state.workload.is_batch
    ]
    waits_for_pruning = any(scenario.pruned_usage[key] for key in deficit)
    if transient or shrinking or waits_for_pruning:
        jobs = [consumer.ref for consumer in transient if consumer.is_job]
        terminating = [*(consumer.ref for consumer in transient if not consumer.is_job), *shrinking]
        message = messages.WaitsForQuota(labels, jobs, terminating, waits_for_pruning)
        yield result.build_finding(FindingCode.WAITS_FOR_QUOTA, first, message, deficit)
    elif len(waiting) > 1:
        yield result.build_finding(FindingCode.ROLLOUTS_QUEUE, first, messages.RolloutsQueue(labels), deficit)
    else:
        yield _report_throttling(result, first, deficit)
