"""Diagnose the pods that wait for the claim of an ephemeral volume or a device."""

from collections.abc import Iterable, Iterator
from copy import replace

from kubectl_quota.commands.explain.owner_chain import build_object_chain
from kubectl_quota.evaluation.checks.pod_claims import evaluate_pod_claims
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding, build_finding
from kubectl_quota.findings.message import ObjectLabel
from kubectl_quota.findings.messages.pod_claims import ClaimBackingOff, PodWaitsForClaim
from kubectl_quota.model.pod_types import Pod
from kubectl_quota.remediation.kubectl_command import KubectlCommandBuilder
from kubectl_quota.remediation.planner import FixPlanner
from kubectl_quota.state.namespace_policy import NamespacePolicy
from kubectl_quota.state.rejection_events import RejectionIndex


def diagnose_pod_claims(
    policy: NamespacePolicy, events: RejectionIndex, pods: Iterable[Pod], kubectl: KubectlCommandBuilder
) -> Iterator[Finding]:
    """Yield one finding for each root owner and cause among the missing claims of `pods`."""
    for owner, pod, result in evaluate_pod_claims(policy, pods):
        message = ClaimBackingOff(ObjectLabel(result.scenario.object_deltas[0].object.ref))
        details = [PodWaitsForClaim(ObjectLabel(pod))]
        backing_off = build_finding(FindingCode.BACKING_OFF, policy.index.name, owner, message, details=details)
        for finding in FixPlanner(result, kubectl).add_fixes() or [backing_off]:
            yield replace(finding, chain=build_object_chain(policy, pod, finding, events.find_latest(pod)))
