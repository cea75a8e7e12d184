"""Whether a workload's pod passes admission, whatever quota is available."""

from collections.abc import Iterator, Sequence
from copy import replace

from kubectl_quota.admission.limit_ranger import has_too_many_orders
from kubectl_quota.admission.violation import Violation
from kubectl_quota.controllers.workload_demand import WorkloadDemand
from kubectl_quota.evaluation.result import EvaluationResult
from kubectl_quota.evaluation.scenario import ObjectDelta
from kubectl_quota.findings.codes import FindingCode, Severity
from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.messages import admission as messages
from kubectl_quota.model.workload import WorkloadType


def check_pod_admission(result: EvaluationResult, demand: WorkloadDemand) -> Iterator[Finding]:
    state, checks_future = demand.state, result.scenario.check_future_rollouts
    if demand.creates_pods:
        message_type = messages.ObjectRejected if state.workload.type == WorkloadType.POD else messages.PodsRejected
        yield from report_violations(result, demand, demand.violations, message_type)
    elif checks_future and state.workload.type != WorkloadType.JOB and state.replicas:
        findings = report_violations(result, demand, demand.violations, messages.ReplacementPodsRejected, "warning")
        yield from (replace(finding, stage="next-rollout") for finding in findings)
    if checks_future and len(demand.admission_results) > 1:
        yield from _check_random_defaults(result, demand)


def report_violations(
    result: EvaluationResult,
    target: WorkloadDemand | ObjectDelta,
    violations: Sequence[Violation],
    message_type: type[messages.ViolationMessage],
    severity: Severity = "error",
) -> Iterator[Finding]:
    """Yield one finding for each cause in `violations`, however many containers or resources it concerns."""
    label = target.state.label if isinstance(target, WorkloadDemand) else target.label
    for cause in dict.fromkeys(violation.cause for violation in violations):
        group = [violation for violation in violations if violation.cause == cause]
        first, *others = (violation for index, violation in enumerate(group) if violation not in group[:index])
        details = list(map(messages.FurtherViolation, others))
        message = message_type(label, first)
        finding = result.build_finding(FindingCode(cause), target, message, severity=severity, details=details)
        responsible = dict.fromkeys(ref for violation in group for ref in violation.responsible)
        yield replace(finding, responsible=list(responsible), resources=sorted({*item.resources for item in group}))


def _check_random_defaults(result: EvaluationResult, demand: WorkloadDemand) -> Iterator[Finding]:
    """Report a pod whose resources depend on the order in which the server visits the LimitRanges."""
    outcomes = {}
    for pod in demand.admission_results:
        amounts, violation = tuple(sorted(pod.pod_resources.items())), next(iter(pod.violations), None)
        outcomes[amounts, bool(violation)] = messages.PossibleDefaults(amounts, violation)
    if len(outcomes) > 1 or (demand.uses_random_default and has_too_many_orders(demand.policy.limit_ranges)):
        message = messages.RandomDefaults(demand.state.label)
        finding = result.build_finding(FindingCode.LIMITRANGE_ORDER, demand, message, details=[*outcomes.values()])
        responsible = [str(limit_range.ref) for limit_range in demand.policy.limit_ranges]
        yield replace(finding, responsible=responsible)
