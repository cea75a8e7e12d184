"""Whether the next rollout fits, and whether retained revisions will fill an object count."""

from collections.abc import Iterator

from kubectl_quota.admission.resource_vector import ResourceVector, compute_elementwise_max, count_fitting_pods
from kubectl_quota.controllers.workload_demand import WorkloadDemand
from kubectl_quota.evaluation.result import EvaluationResult
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.message import Message
from kubectl_quota.findings.messages import future_capacity as messages


def check_next_rollout(
    result: EvaluationResult, demand: WorkloadDemand, usage_budget: ResourceVector
) -> Iterator[Finding]:
    """Yield the first of these that applies: stuck today, stuck at maxReplicas, throttled, or a full history."""
    state, rollout = demand.state, demand.rollout
    reaches_max = not result.has_error(demand)
    deficit = rollout.compute_restart_usage(state.replicas).compute_excess(usage_budget)
    max_replicas = state.max_replicas if reaches_max else state.replicas
    deficit_at_max = rollout.compute_restart_usage(max_replicas).compute_excess(usage_budget)
    message: Message
    if deficit or deficit_at_max:
        message = messages.NextRolloutStuck(state.label, None if deficit else max_replicas)
        if deficit and not _can_replace_lost_pod(demand, usage_budget):
            message = messages.LostPodNotReplaced(state.label)
        deficit = compute_elementwise_max([deficit, deficit_at_max])
        yield result.build_finding(FindingCode.NEXT_ROLLOUT_STUCK, demand, message, deficit)
    elif result.scenario.check_restart_throttling and rollout.predict_restart(usage_budget) == "throttled":
        deficit = rollout.compute_restart_usage(state.replicas, 1).compute_excess(usage_budget)
        message = messages.NextRolloutThrottled(state.label)
        yield result.build_finding(FindingCode.ROLLOUT_THROTTLED, demand, message, deficit)
    elif reaches_max:
        yield from _check_revision_history(result, demand)


def _can_replace_lost_pod(demand: WorkloadDemand, usage_budget: ResourceVector) -> bool:
    """Return whether a new pod of `demand` fits once the usage of any one pod has been released."""
    available = usage_budget - demand.final_usage
    pods, partition = demand.build_steady_pods(demand.state.replicas), demand.state.workload.strategy.partition
    # Below a StatefulSet's partition, a pod is re-created at its old size.
    pod_usages = (usage for (_, usage), end in zip(pods.runs, pods.offsets[1:], strict=True) if end > partition)
    return not any(demand.pod_usage.compute_excess(available + usage) for usage in pod_usages)


def _check_revision_history(result: EvaluationResult, demand: WorkloadDemand) -> Iterator[Finding]:
    """Revisions are pruned only after a rollout succeeds, so the peak is revisionHistoryLimit plus two."""
    state, available = demand.state, result.final_available
    added_count = state.workload.history_limit + 2 - len(state.revisions) - state.creates_revision
    if deficit := (demand.revision_usage * added_count).compute_excess(available):
        message = messages.RevisionHistoryFillsQuota(state.label, count_fitting_pods(demand.revision_usage, available))
        yield result.build_finding(FindingCode.HISTORY_FILLS_QUOTA, demand, message, deficit)


def check_release_history(result: EvaluationResult) -> Iterator[Finding]:
    for record in (hook.object_delta for hook in result.scenario.hooks if hook.accumulates):
        if deficit := record.delta.compute_excess(result.final_available):
            message = messages.ReleaseHistoryFillsQuota(record.label)
            yield result.build_finding(FindingCode.HISTORY_FILLS_QUOTA, record, message, deficit)
