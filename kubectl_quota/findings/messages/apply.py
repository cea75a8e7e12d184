"""What an apply does to a live object, beyond what its manifest says."""

from collections.abc import Sequence

from kubectl_quota.admission.update_validation import FieldChange
from kubectl_quota.findings.message import Message, ObjectMessage
from kubectl_quota.findings.text_format import format_count, join_items
from kubectl_quota.model import kinds
from kubectl_quota.model.metadata import ObjectReference
from kubectl_quota.model.quantity import format_quantities
from kubectl_quota.model.source_location import SourceLocation


class RolloutAssumed(ObjectMessage, frozen=True):
    def __str__(self) -> str:
        return f"{self.target} is assumed to roll out: its live template or last-applied state is not fully known."


class ReplicasCut(ObjectMessage, frozen=True):
    live_replicas: int
    replicas: int
    is_omitted: bool
    """The manifest has no `replicas` field."""

    def __str__(self) -> str:
        effect = f"so the apply cuts them from {self.live_replicas} to {self.replicas}."
        if self.is_omitted:
            return (
                f"{self.target} no longer sets replicas, {effect} "
                "Server-side apply keeps them if someone else has scaled it; give --server-side if you use it."
            )
        return f"{self.target} sets replicas, {effect} Server-side apply and Helm 4 report a conflict instead."


class ReplicasOutsideAutoscalerRange(ObjectMessage, frozen=True):
    replicas: int
    autoscaler_kind: str
    min_replicas: int
    max_replicas: int

    def __str__(self) -> str:
        return (
            f"{self.target} would not stay at {self.replicas}: "
            f"its {self.autoscaler_kind} holds it between {self.min_replicas} and {self.max_replicas} replicas."
        )


class ImmutableFieldChanged(Message, frozen=True):
    ref: ObjectReference
    change: FieldChange
    location: SourceLocation

    def __str__(self) -> str:
        path, live_value, desired_value = self.change
        values = f" from {live_value} to {desired_value}" if desired_value else ""
        return f"{self.ref} is refused: an update may not change {'.'.join(path)}{values} ({self.location})."


class ImmutableFieldAdvice(Message, frozen=True):
    ref: ObjectReference

    def __str__(self) -> str:
        if kinds.JOB.matches_ref(self.ref):
            return "To run it again, give it a new name, or make it a hook, which is re-created on every deploy."
        if kinds.STATEFUL_SET.matches_ref(self.ref) or kinds.CLAIM.matches_ref(self.ref):
            return "Keep the live value. Under a new name, it would start without its data."
        return "Keep the live value, or give the object a new name."


class ResizeClaimsInstead(Message, frozen=True):
    size: str

    def __str__(self) -> str:
        return f"Its existing claims can be grown one by one: `whatif pvc/NAME --storage {self.size}` checks that."


class FluxMayRecreate(Message, frozen=True):
    def __str__(self) -> str:
        return "Flux re-creates it instead if its Kustomization sets `force: true`."


class SuspendedJobMayChange(Message, frozen=True):
    def __str__(self) -> str:
        return (
            "A suspended Job may change only its labels, annotations and placement, and on newer servers its resources."
        )


class UsageUndercounted(Message, frozen=True):
    quota: str
    resource: str
    reported: int
    observed: int

    def __str__(self) -> str:
        reported, observed = format_quantities(self.resource, self.reported, self.observed)
        return (
            f"{self.quota} reports {self.resource} {reported} in use, but the listed pods use {observed}. "
            "Once the server recounts it, less quota is available."
        )


class AfterRecount(Message, frozen=True):
    outcome: Message

    def __str__(self) -> str:
        return f"Then {self.outcome}"


class VerdictDependsOnUnsavedFields(Message, frozen=True):
    refs: Sequence[ObjectReference]
    worst_outcome: Message

    def __str__(self) -> str:
        return (
            f"the snapshot lacks fields of {join_items(self.refs)} that decide the verdict, so ask the cluster itself. "
            f"At worst, {str(self.worst_outcome).removesuffix('.')}"
        )


class MissingOrdinalsRejected(ObjectMessage, frozen=True):
    missing_count: int
    condemned_pods: Sequence[str]

    def __str__(self) -> str:
        return (
            f"{self.target} cannot create {format_count(self.missing_count, 'missing pod')}, and only then would it "
            f"delete {join_items(self.condemned_pods)}."
        )
