"""The state of a namespace, the reason for it in one line, and the order of namespaces by urgency."""

from collections.abc import Iterable, Sequence

from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.message import Message
from kubectl_quota.findings.messages import triage
from kubectl_quota.findings.messages.admission import ViolationMessage
from kubectl_quota.findings.report_schema import (
    NAMESPACE_STATES,
    NamespaceReport,
    NamespaceState,
    UsageNamespace,
    WorkloadReport,
)
from kubectl_quota.model import kinds

# Besides the warnings that will become errors. A throttled rollout or Job still finishes, so it is not listed.
_AT_RISK_CODES = (
    FindingCode.NEXT_ROLLOUT_STUCK,
    FindingCode.HISTORY_FILLS_QUOTA,
    FindingCode.ROLLOUT_RACE,
    FindingCode.WAITS_FOR_QUOTA,
)


def triage_namespace(namespace: NamespaceReport, findings: Sequence[Finding]) -> tuple[NamespaceState, str | None]:
    """Return the state of `namespace`, whose findings are `findings`, and the reason unless it is healthy."""
    errors = [finding for finding in findings if finding.severity == "error"]
    if not (deciding := errors or list(filter(_predicts_rejection, findings))):
        return "ok" if namespace.quotas else "no-quota", None
    first = deciding[0]
    workload = next((workload for workload in namespace.workloads if workload.object == first.target), None)
    other_count = len({finding.target for finding in deciding}) - 1
    return "blocked" if errors else "at-risk", str(triage.Reason(_summarize_finding(first, workload), other_count))


def sort_namespaces[T: NamespaceReport](namespaces: Iterable[T]) -> list[T]:
    """Return `namespaces` by state, most urgent first, and then by descending use."""

    def get_sort_key(namespace: NamespaceReport) -> tuple[int, float]:
        state = namespace.state if isinstance(namespace, UsageNamespace) else "ok"
        return NAMESPACE_STATES.index(state), -(
            (most_used[1].percent or 0) if (most_used := namespace.most_used_resource) else 0
        )

    return sorted(namespaces, key=get_sort_key)


def _predicts_rejection(finding: Finding) -> bool:
    is_rejection = finding.code.default_severity == "error" or finding.code in _AT_RISK_CODES
    return is_rejection and finding.severity == "warning" and finding.workload is not None


def _summarize_finding(finding: Finding, workload: WorkloadReport | None) -> Message:
    is_current = finding.severity == "error"
    if workload is None:
        return finding.message
    if finding.code in triage.CAUSE_SUMMARIES:
        return triage.CauseSummary(finding.code, workload.object)
    if isinstance(finding.message, ViolationMessage) and finding.responsible:
        return triage.PolicyRejects(workload.object, finding.responsible[0], is_current)
    if finding.code != FindingCode.EXCEEDED_QUOTA:
        return finding.message
    if workload.kind == kinds.CRON_JOB.name:
        return triage.RunRejected(workload.object, is_current)
    if is_current and workload.pods < workload.replicas:
        return triage.PodsMissing(workload.object, workload.pods, workload.replicas)
    if is_current:
        return triage.RolloutStuck(workload.object)
    if workload.max_replicas and workload.replicas_that_fit is not None:
        reachable_replicas = max(workload.replicas, workload.replicas_that_fit)
        return triage.MaxReplicasUnreachable(workload.object, reachable_replicas, workload.max_replicas)
    return finding.message
