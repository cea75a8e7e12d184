"""Diagnose the Jobs that Kueue keeps suspended. Its arithmetic is not modelled: its own events give the reason."""

from collections.abc import Iterable, Iterator
from copy import replace

from kubectl_quota.admission.status_messages.patterns import ExternalCause
from kubectl_quota.commands.explain.owner_chain import build_object_chain
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding, build_finding
from kubectl_quota.findings.fix import Fix
from kubectl_quota.findings.fix_action import FixAction
from kubectl_quota.findings.message import ObjectLabel
from kubectl_quota.findings.messages.external_causes import DescribeQueue, NextStep, QueuedByKueue, ServerText
from kubectl_quota.model.metadata import Object, ObjectReference
from kubectl_quota.model.pod_types import Pod
from kubectl_quota.model.workload_types import Job
from kubectl_quota.remediation.kubectl_command import KubectlCommandBuilder
from kubectl_quota.state.namespace_policy import NamespacePolicy
from kubectl_quota.state.rejection_events import RejectionIndex

_KUEUE_GROUP = "kueue.x-k8s.io"
_QUEUE_LABEL = f"{_KUEUE_GROUP}/queue-name"


def get_queue_name(obj: Object) -> str:
    """Return the LocalQueue in which Job or Pod `obj` waits, or "" if it does not wait."""
    if isinstance(obj, Job):
        is_waiting = obj.spec.suspend and not obj.finished
    else:
        is_waiting = isinstance(obj, Pod) and obj.get_condition("PodScheduled").reason == "SchedulingGated"
    return obj.metadata.labels.get(_QUEUE_LABEL, "") if is_waiting else ""


def diagnose_queued_objects(
    policy: NamespacePolicy, events: RejectionIndex, objects: Iterable[Object], kubectl: KubectlCommandBuilder
) -> Iterator[Finding]:
    """Yield a finding for each of `objects` that waits in a LocalQueue: an error if waiting cannot help."""
    index = policy.index
    # Kueue names a Workload `<kind>-<name>-<hash>`.
    workloads = {ref.name.rpartition("-")[0]: ref for ref in events.objects if ref[:2] == (_KUEUE_GROUP, "Workload")}
    for obj in filter(get_queue_name, objects):
        queue = ObjectReference(_KUEUE_GROUP, "LocalQueue", get_queue_name(obj))
        workload = workloads.get(f"{obj.kind.lower()}-{obj.name}")
        event = workload and events.find_latest(workload)
        cause = event.message.external_cause if event else ExternalCause.KUEUE_WAITING
        commands = kubectl.build_object_command("describe", workload or queue, index.name)
        finding = build_finding(
            FindingCode.NOT_QUOTA,
            index.name,
            index.get_root_owner(obj),
            QueuedByKueue(ObjectLabel(obj.ref), queue),
            severity="error" if cause == ExternalCause.KUEUE_INADMISSIBLE else "warning",
            details=[*([ServerText(event.message.text)] if event else []), NextStep(cause)],
            fixes=[Fix(FixAction.INSPECT_POD, DescribeQueue(), commands)],
        )
        yield replace(finding, chain=build_object_chain(policy, obj.ref, finding, None))
