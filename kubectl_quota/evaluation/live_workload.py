"""The cause and severity of a live workload's findings, which are the same in every command."""

from copy import replace

from kubectl_quota.controllers.workload_demand import WorkloadDemand
from kubectl_quota.controllers.workload_state import has_pending_status, has_pods_to_create, is_missing_pods
from kubectl_quota.evaluation.result import EvaluationResult
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding
from kubectl_quota.model.workload import WorkloadType
from kubectl_quota.state.rejection_events import RejectionIndex, find_rejected_run, list_runs


def is_creating_now(demand: WorkloadDemand, events: RejectionIndex) -> bool:
    """Return whether the controller of `demand` is trying to create something now, and not only in the future."""
    state, index = demand.state, demand.policy.index
    if state.workload.type == WorkloadType.CRON_JOB:
        has_pending_run = any(map(has_pending_status, list_runs(index, state.workload)))
        return has_pending_run or find_rejected_run(index, events, state.workload) is not None
    return is_missing_pods(state) if state.workload.halted else has_pods_to_create(state)


def classify_live_findings(result: EvaluationResult, events: RejectionIndex) -> list[Finding]:
    """Return the findings of a scenario with one live workload: errors if it is rejected now, or else warnings."""
    if not any(finding.severity == "error" or finding.code == FindingCode.JOB_THROTTLED for finding in result.findings):
        return result.findings
    is_now = is_creating_now(result.scenario.demands[0], events)

    def classify_finding(finding: Finding) -> Finding:
        if finding.code == FindingCode.JOB_THROTTLED and is_now:
            return replace(finding, code=FindingCode.EXCEEDED_QUOTA, severity="error")
        is_future = not is_now or finding.stage == "max-replicas"
        return replace(finding, severity="warning") if finding.severity == "error" and is_future else finding

    return list(map(classify_finding, result.findings))
