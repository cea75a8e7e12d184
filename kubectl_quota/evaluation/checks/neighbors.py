"""What a release newly takes from the workloads that it does not change."""

from collections.abc import Iterator
from copy import replace

from kubectl_quota.admission.resource_vector import ResourceVector
from kubectl_quota.controllers.workload_demand import WorkloadDemand
from kubectl_quota.evaluation.result import EvaluationResult
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.messages.future_capacity import NeighborCannotRoll, NeighborCannotRun
from kubectl_quota.model.workload import WorkloadType

_FINDING_TYPES: dict[WorkloadType, tuple[FindingCode, type[NeighborCannotRun | NeighborCannotRoll]]] = {
    WorkloadType.CRON_JOB: (FindingCode.EXCEEDED_QUOTA, NeighborCannotRun),
    WorkloadType.REPLICATED: (FindingCode.NEXT_ROLLOUT_STUCK, NeighborCannotRoll),
}


def check_neighbors(result: EvaluationResult) -> Iterator[Finding]:
    """Report the neighbors in `result` that lack quota. One that lacked it before the release gets only a note."""
    before = result.scenario.policy.available_quota + result.transient_usage
    after = result.final_available + result.transient_usage
    consumed_keys = (before - after).drop_non_positive().keys()
    for demand in result.scenario.neighbors if consumed_keys else ():
        if _has_ample_quota(demand, after):
            continue
        required, own_usage = _compute_required_quota(demand)
        deficit = required.compute_excess(after + own_usage)
        if deficit.keys().isdisjoint(consumed_keys):
            continue
        code, message_type = _FINDING_TYPES[demand.state.workload.type]
        finding = replace(result.build_finding(code, demand, message_type(demand.state.label), deficit), workload=None)
        if required.compute_excess(before + own_usage):
            yield replace(finding, severity="note", change="worse")
        else:
            yield replace(finding, change="new")


def _has_ample_quota(demand: WorkloadDemand, available: ResourceVector) -> bool:
    """Return whether `available` fits a second set of pods and a revision, the most that a plain rollout requests."""
    workload = demand.state.workload
    if workload.is_batch or workload.lifecycle_pods or workload.strategy.overlap:
        return False
    return not demand.revision_usage.add_multiple(demand.pod_usage, demand.state.replicas).compute_excess(available)


def _compute_required_quota(demand: WorkloadDemand) -> tuple[ResourceVector, ResourceVector]:
    """Return the usage budget that the next run or rollout of `demand` needs, and the part that it has already."""
    if demand.state.workload.type == WorkloadType.CRON_JOB:
        return demand.job.compute_run_usage(1), ResourceVector()
    return demand.rollout.compute_restart_usage(demand.state.replicas), demand.final_usage
