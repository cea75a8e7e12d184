"""Objects that are admitted or rejected as they are applied. Nothing retries them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from kubectl_quota.admission.resource_vector import QuotaResourceKey, ResourceVector, sum_vectors
from kubectl_quota.controllers.workload_demand import WorkloadDemand
from kubectl_quota.evaluation.checks.pod_admission import report_violations
from kubectl_quota.evaluation.result import EvaluationResult
from kubectl_quota.evaluation.scenario import ObjectDelta
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.messages import admission as messages

_CODE = FindingCode.EXCEEDED_QUOTA


def check_objects(
    result: EvaluationResult, objects: Sequence[ObjectDelta], available: ResourceVector
) -> Iterator[Finding]:
    """Apply `objects` in order. Usage that one releases may be recounted too late for the next."""
    remaining, released = ResourceVector(available), ResourceVector()
    rejected: dict[tuple[QuotaResourceKey, ...], list[ObjectDelta]] = defaultdict(list)
    for obj in objects:
        yield from report_violations(result, obj, obj.violations, messages.ObjectRejected)
        if deficit := obj.delta.compute_excess(remaining):
            if obj.delta.compute_excess(remaining + released):
                rejected[tuple(deficit)].append(obj)
                continue
            yield result.build_finding(_CODE, obj, messages.QuotaRecountRace(obj.label), deficit, severity="warning")
        for key, amount in obj.delta.items():
            remaining[key] -= max(0, amount)
            released[key] -= min(0, amount)
    total_deficit = sum_vectors(obj.delta.drop_non_positive() for obj in objects).compute_excess(available)
    for keys, (first, *others) in rejected.items():
        requested = {resource: first.delta[quota, resource] for quota, resource in keys}
        count = sum(any(obj.delta[key] > 0 for key in keys) for obj in objects)
        message = messages.ObjectExceedsQuota(first.label, requested, count, count - len(others) - 1)
        details = [messages.AlsoRejected([obj.label for obj in others])] if others else []
        yield result.build_finding(_CODE, first, message, total_deficit.select_keys(keys), details=details)
    if not rejected:
        yield from _check_unreadable_objects(result, objects, remaining)


def _check_unreadable_objects(
    result: EvaluationResult, objects: Sequence[ObjectDelta], available: ResourceVector
) -> Iterator[Finding]:
    if deficit := sum_vectors(obj.if_new for obj in objects).compute_excess(available):
        first, *others = (obj for obj in objects if obj.if_new.keys() & deficit.keys())
        message = messages.UnreadableObjectMayBeNew(first.label)
        details = [messages.AlsoAffected([obj.label for obj in others])] if others else []
        yield result.build_finding(_CODE, first, message, deficit, severity="warning", details=details)


def check_bare_pods(
    result: EvaluationResult,
    pods: Sequence[WorkloadDemand],
    available: ResourceVector,
    initial_available: Mapping[WorkloadDemand, ResourceVector],
) -> Iterator[Finding]:
    """Create `pods` in order. No controller retries one, so usage that is released later does not help."""
    new_pods = [pod for pod in pods if pod.creates_pods]
    total_deficit = sum_vectors(pod.pod_usage for pod in new_pods).compute_excess(available)
    admitted_usage = ResourceVector()
    for pod in (pod for pod in new_pods if not pod.violations):
        if deficit := pod.pod_usage.compute_excess(available - admitted_usage):
            message = messages.ObjectExceedsQuota(pod.state.label, {})
            yield result.build_finding(_CODE, pod, message, total_deficit.select_keys(deficit))
        elif deficit := pod.pod_usage.compute_excess(initial_available[pod] - admitted_usage):
            race = messages.PodRacesWorkloads(pod.state.label)
            yield result.build_finding(FindingCode.ROLLOUT_RACE, pod, race, deficit, severity="error")
        else:
            admitted_usage += pod.pod_usage
