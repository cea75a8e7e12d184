"""Whether the runs of Jobs and CronJobs fit. A finished pod releases its quota, so one pod at a time is enough."""

from collections.abc import Iterator, Mapping, Sequence

from kubectl_quota.admission.resource_vector import ResourceVector, sum_vectors
from kubectl_quota.controllers.workload_demand import WorkloadDemand
from kubectl_quota.controllers.workload_state import is_missing_pods
from kubectl_quota.evaluation.result import EvaluationResult
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.messages import jobs as messages
from kubectl_quota.model.workload import WorkloadType


def check_jobs(
    result: EvaluationResult,
    jobs: Sequence[WorkloadDemand],
    competitors: Sequence[WorkloadDemand],
    available: ResourceVector,
    initial_available: Mapping[WorkloadDemand, ResourceVector],
) -> Iterator[tuple[WorkloadDemand, Finding]]:
    """Check `jobs` beside the steady state of `competitors`. `available` is the quota before those have changed."""
    fitting = []
    for job in (job for job in jobs if job.state.replicas and not (job.violations and job.creates_pods)):
        usage_budget = result.get_eventual_budget(job)
        if deficit := job.job.compute_run_usage(1).compute_excess(usage_budget):
            best_case = available + sum_vectors(other.rollout.released_usage for other in competitors)
            yield job, _report_rejected_job(result, job, deficit, initial_available[job], best_case)
        elif finding := _check_parallelism(result, job, usage_budget) or _check_cron_job(result, job, usage_budget):
            yield job, finding
        else:
            fitting.append(job)
    steady = available - sum_vectors(other.usage_delta for other in competitors)
    if len(fitting) > 1 and (deficit := sum_vectors(job.job.usage_delta for job in fitting).compute_excess(steady)):
        first, *others = (job for job in fitting if job.job.usage_delta.keys() & deficit.keys())
        message = messages.JobsCompete(first.state.label, [job.state.ref for job in others])
        yield first, result.build_finding(FindingCode.JOBS_COMPETE, first, message, deficit)


def _report_rejected_job(
    result: EvaluationResult,
    demand: WorkloadDemand,
    deficit: ResourceVector,
    initial_available: ResourceVector,
    best_case: ResourceVector,
) -> Finding:
    """A new Job that does not fit the steady state can still run if it is admitted before the others have grown."""
    state, completions = demand.state, demand.state.workload.completions
    is_job = state.workload.type != WorkloadType.CRON_JOB
    if is_job and state.live_replicas is None and not demand.job.compute_run_usage(1).compute_excess(best_case):
        is_first = completions <= state.replicas and not demand.job.usage_delta.compute_excess(initial_available)
        race = messages.JobRacesWorkloads(state.label, is_first)
        return result.build_finding(
            FindingCode.ROLLOUT_RACE, demand, race, deficit, severity=None if is_first else "error"
        )
    message = messages.JobExceedsQuota(state.label, is_single_pod=is_job and completions <= 1)
    return result.build_finding(FindingCode.EXCEEDED_QUOTA, demand, message, deficit)


def _check_parallelism(
    result: EvaluationResult, demand: WorkloadDemand, usage_budget: ResourceVector
) -> Finding | None:
    state = demand.state
    if not (deficit := demand.job.compute_run_usage(state.replicas).compute_excess(usage_budget)):
        return None
    message = messages.JobThrottled(state.label, demand.count_fitting_replicas(usage_budget) or 0, state.replicas)
    is_rejected_now = state.workload.location is None and is_missing_pods(state)
    code = FindingCode.EXCEEDED_QUOTA if is_rejected_now else FindingCode.JOB_THROTTLED
    return result.build_finding(code, demand, message, deficit)


def _check_cron_job(result: EvaluationResult, demand: WorkloadDemand, usage_budget: ResourceVector) -> Finding | None:
    state, job = demand.state, demand.job
    if state.workload.type != WorkloadType.CRON_JOB or not result.scenario.check_future_rollouts:
        return None
    if deficit := job.history_usage.compute_excess(usage_budget):
        history = messages.JobHistoryFillsQuota(state.label, state.workload.history_limit)
        return result.build_finding(FindingCode.HISTORY_FILLS_QUOTA, demand, history, deficit, severity="warning")
    run_count = job.concurrent_run_count
    if deficit := (job.compute_run_usage(state.replicas) * run_count).compute_excess(usage_budget):
        overlap = messages.RunsOverlap(state.label, run_count)
        return result.build_finding(FindingCode.JOBS_COMPETE, demand, overlap, deficit)
    return None
