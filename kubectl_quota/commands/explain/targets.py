"""Resolve the name that the user gave, and select the findings that concern it."""

from collections.abc import Sequence
from copy import replace
from typing import NamedTuple

from kubectl_quota.commands.explain.workload_diagnosis import describe_unschedulable
from kubectl_quota.controllers.generated_names import build_not_found_error, find_owner_by_name, list_related_workloads
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding, build_finding
from kubectl_quota.findings.message import Message, ObjectLabel, ObjectMessage
from kubectl_quota.findings.messages import targets as messages
from kubectl_quota.findings.messages.server_rejections import RejectedObject, ResolvedRejection
from kubectl_quota.model import kinds
from kubectl_quota.model.metadata import ObjectReference
from kubectl_quota.model.pod_types import Pod
from kubectl_quota.model.workload_types import Job
from kubectl_quota.state.namespace_index import NamespaceIndex
from kubectl_quota.state.namespace_policy import NamespacePolicy
from kubectl_quota.state.rejection_events import RejectionEvent, RejectionIndex, strip_random_suffix


class ResolvedTarget(NamedTuple):
    ref: ObjectReference
    workloads: list[ObjectReference]
    exists: bool
    event: RejectionEvent | None = None
    """The rejection of an object of that name, if it does not exist."""

    @property
    def is_admitted(self) -> bool:
        """Whether `ref` is an existing pod or claim, which creates no other object."""
        return self.exists and self.ref.kind in (kinds.POD.name, kinds.CLAIM.name)

    def select_findings(self, findings: Sequence[Finding]) -> list[Finding]:
        refs = (self.ref, *self.workloads, *([self.event.involved_object] if self.event else []))
        names = set(map(str, refs))
        return [finding for finding in findings if any(link.object in names for link in finding.chain)]

    def get_root_owner(self, index: NamespaceIndex) -> ObjectReference:
        obj = next(filter(None, map(index.find_object, [self.ref, *self.workloads])), None)
        return index.get_root_owner(obj) if obj else self.ref


def resolve_target(index: NamespaceIndex, events: RejectionIndex, ref: ObjectReference) -> ResolvedTarget | None:
    """Return what `ref` leads to, or None if no object or event in the namespace relates to it."""
    workloads, has_events = list_related_workloads(index, ref), events.find_latest(ref)
    if workloads or index.find_object(ref) or (has_events and not index.cache.rest_mapper.get_kind(ref).built_in):
        return ResolvedTarget(ref, workloads, exists=True)  # a custom resource may be unreadable
    owner = find_owner_by_name(index, ref)
    event = events.find_attempt(ref, [owner.ref] if owner else [])
    if source := owner.ref if owner else event and event.involved_object:
        return ResolvedTarget(ref, list_related_workloads(index, source), False, event)
    return ResolvedTarget(ref, [], exists=False) if has_events else None  # events outlive their object


def explain_policy(policy: NamespacePolicy, ref: ObjectReference, findings: Sequence[Finding]) -> list[Finding]:
    """Return the `findings` for which the quota or LimitRange `ref` is responsible."""
    name = str(ref).removeprefix("Applied")
    if name not in policy.refs:
        existing = [*(quota.object for quota in policy.quotas), *policy.limit_ranges]
        raise build_not_found_error(policy.index, ref, existing)
    message = messages.PolicyRejectsNothing(ObjectLabel(ref))
    not_rejected = build_finding(FindingCode.NOT_REFUSED, policy.index.name, ref, message)
    return [finding for finding in findings if name in finding.responsible] or [not_rejected]


def explain_target(
    index: NamespaceIndex, events: RejectionIndex, target: ResolvedTarget, findings: Sequence[Finding]
) -> list[Finding]:
    """Return the `findings` that concern `target`. The first one says how it relates to that name."""
    if not (related := target.select_findings(findings)):
        return [_report_not_rejected(index, events, target)]
    first, *others = related
    if introduction := _build_introduction(target, first):
        first = replace(first, message=introduction, details=[first.message, *first.details])
    return [first, *others]


def _get_subject(message: Message) -> ObjectReference | None:
    match message:
        case ObjectMessage(target):
            return target.ref
        case RejectedObject(ref):
            return ref
        case ResolvedRejection(rejection):
            return _get_subject(rejection)
    return None


def _build_introduction(target: ResolvedTarget, finding: Finding) -> Message | None:
    if _get_subject(finding.message) == target.ref:
        return None
    label = ObjectLabel(target.ref)
    if target.exists:
        is_other_object = target.is_admitted and finding.workload not in (None, str(target.ref))
        return messages.AdmittedButOwnerRejected(label, finding.target) if is_other_object else None
    rejected_now_by = () if finding.severity == "note" else tuple(finding.responsible)
    if target.event and target.event.rejected_ref == target.ref:
        rejection = target.event.message
        return messages.NeverCreated(
            label,
            has_generated_name=strip_random_suffix(target.ref) != target.ref,
            rejected_by=rejection.responsible,
            rejected_now_by=rejected_now_by,
            is_same_rejection=rejection.cause == finding.code and rejection.responsible in ("", *finding.responsible),
            fits_now=finding.code == FindingCode.BACKING_OFF,
        )
    if finding.target == str(target.ref):
        return messages.DeletedWithEvents(label)
    return messages.OwnerByName(label, finding.target, rejected_now_by)


def _report_not_rejected(index: NamespaceIndex, events: RejectionIndex, target: ResolvedTarget) -> Finding:
    obj, owner, label = index.find_object(target.ref), target.get_root_owner(index), ObjectLabel(target.ref)
    if isinstance(obj, Pod) and (reason := describe_unschedulable(obj, label)):
        return build_finding(FindingCode.NOT_QUOTA, index.name, owner, reason)
    event = target.event or events.find_latest(target.ref, *target.workloads)
    details: list[Message] = [messages.JobSuspended()] * (isinstance(obj, Job) and obj.spec.suspend)
    details += [messages.EarlierEvent(ObjectLabel(event.involved_object), event.message.text)] if event else []
    message = messages.TargetNotRejected(label, tuple(target.workloads), target.exists, target.is_admitted)
    return build_finding(FindingCode.NOT_REFUSED, index.name, owner, message, details=details)
