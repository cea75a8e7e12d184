"""Rejections that are known from the server's text: a pasted error, or an event."""

import re
from typing import Literal, NamedTuple

from kubectl_quota.admission.status_messages.parser import RejectionMessage
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.message import Message
from kubectl_quota.findings.text_format import join_items
from kubectl_quota.model.metadata import ObjectReference
from kubectl_quota.model.quantity import format_quantities, format_quantity

type Resolution = Literal["admitted", "admitted-here", "quota-deleted"] | ObjectReference
"""Why a rejection is past. A reference is the workload that is no longer rejected."""

MEANINGS: dict[str, str] = {
    FindingCode.EXCEEDED_QUOTA: "A quota does not queue what it refuses. In the error, `limited` is its hard limit.",
    FindingCode.MUST_SPECIFY: (
        "The quota is not full, and RBAC is not the cause: a quota on these keys requires every container to set "
        "them, injected ones too."
    ),
    FindingCode.REQUEST_ABOVE_LIMIT: "If the manifest does not set that amount, it is a LimitRange's default.",
    FindingCode.QUOTA_STATUS_UNKNOWN: (
        "The quota has no status.used for these keys yet. It gets one within 5 minutes, unless a key is misspelt or "
        "the quota controller is down."
    ),
    FindingCode.QUOTA_CONFLICT: (
        "The quota is not full: several creates raced to update its status. Retry, or create fewer objects at once."
    ),
    FindingCode.SCOPE_NEEDS_QUOTA: (
        "A quota is missing, not full: this cluster admits such objects only where a quota covers them."
    ),
}


class RequestedAmount(NamedTuple):
    key: str
    requested: int
    available: int
    hard: int


class RejectedObject(Message, frozen=True):
    ref: ObjectReference | None
    responsible: tuple[str, ...]
    rejection: RejectionMessage
    amounts: tuple[RequestedAmount, ...] = ()
    is_live: bool = False
    """`amounts` are compared with the live quota, and not with the figures in `rejection`."""

    def __str__(self) -> str:
        is_limit_range = self.rejection.cause.startswith("limitrange")
        policy = join_items(self.responsible, last=" or ") or "a LimitRange" * is_limit_range
        return f"{self.ref or 'An object'} was refused{f' by {policy}' * bool(policy)}: {self._format_reason()}."

    def _format_reason(self) -> str:
        if not self.amounts:
            return re.sub(r'^[^"]*"[^"]*" is (forbidden|invalid): ', "", self.rejection.text).rstrip(".")
        clauses = []
        for key, *amounts, hard_amount in self.amounts:
            (requested, available), hard = format_quantities(key, *amounts), format_quantity(key, hard_amount)
            clauses.append(f"{requested} to {key}, and {available} of {hard} {'is' if self.is_live else 'was'} free")
        return f"it adds {'; '.join(clauses)}"


class ResolvedRejection(Message, frozen=True):
    rejection: Message
    resolution: Resolution

    def __str__(self) -> str:
        match self.resolution:
            case "admitted":
                return f"{self.rejection} It would be admitted now, so try again."
            case "admitted-here":
                return f"{self.rejection} This namespace would admit it now."
            case "quota-deleted":
                return f"{self.rejection} That quota has been deleted since, so try again."
        return f"{self.rejection} That no longer affects {self.resolution}."


class CauseMeaning(Message, frozen=True):
    code: FindingCode

    def __str__(self) -> str:
        return MEANINGS[self.code]


class Sentence(Message, frozen=True):
    """A clause with a capital and a full stop."""

    clause: Message

    def __str__(self) -> str:
        text = str(self.clause)
        return f"{text[0].upper()}{text[1:]}."


class DefaultLimit(Message, frozen=True):
    resource: str
    limit: int
    limit_range: str
    min_request: int | None = None

    def __str__(self) -> str:
        limit = format_quantity(self.resource, self.limit)
        text = f"A container that sets no {self.resource} limit gets {limit} from {self.limit_range}"
        if self.min_request is None:
            return f"{text}."
        return f"{text}, and must then request at least {format_quantity(self.resource, self.min_request)}."


class BoundNotFound(Message, frozen=True):
    namespace: str

    def __str__(self) -> str:
        return (
            f"No LimitRange in namespace {self.namespace} has that bound now. If it was not changed, "
            "check the namespace and the context."
        )


class QuotaNotFound(Message, frozen=True):
    namespace: str

    def __str__(self) -> str:
        return (
            f"Namespace {self.namespace} has no such quota, so these are the message's own figures. "
            "Check the namespace and the context."
        )


class ZeroHardLimit(Message, frozen=True):
    quota: str
    key: str
    is_from_rancher: bool

    def __str__(self) -> str:
        rancher = " Rancher sets 0 if the other namespaces have taken the project's whole limit." * self.is_from_rancher
        return f"{self.quota} has a hard limit of 0 for {self.key}, so it allows none.{rancher}"


class QuotaCapacity(Message, frozen=True):
    object_count: int

    def __str__(self) -> str:
        if not self.object_count:
            return "It exceeds the hard limit by itself, so freeing quota does not help."
        return f"With nothing else in the namespace, the quota allows {self.object_count} of that size at once."


class PodUsageRule(Message, frozen=True):
    def __str__(self) -> str:
        return "A pod counts as the sum of its containers, injected ones too, plus its overhead."


class InconsistentFigures(Message, frozen=True):
    keys: tuple[str, ...]

    def __str__(self) -> str:
        return (
            f"The figures for {join_items(self.keys)} cannot be the server's: used plus requested is within `limited`. "
            "Check whether the text that follows, such as an event count, ran into the last number."
        )


class OtherNamespace(Message, frozen=True):
    named: str
    chosen: str

    def __str__(self) -> str:
        return f"The text is about namespace {self.named}, not {self.chosen}, so these are its own figures."


class HardLimitDiffers(Message, frozen=True):
    namespace: str
    key: str
    live_hard: int
    quoted_hard: int

    def __str__(self) -> str:
        live, quoted = format_quantities(self.key, self.live_hard, self.quoted_hard)
        return (
            f"The hard limit for {self.key} is {live} in namespace {self.namespace}, and {quoted} in the text. Unless "
            "it was changed since, the error is from another namespace or cluster: check -n and --context."
        )


class RejectedPolicy(Message, frozen=True):
    rejection: RejectionMessage

    def __str__(self) -> str:
        reason = f"{self.rejection.text.partition('is invalid:')[2]} {self.rejection.continuation}".strip(" .")
        reason = re.sub(r"(?<!,) (?=spec\.\S+: )", "; ", reason)  # kubectl prints one error on each line
        return f"{self.rejection.responsible} is invalid, so the server did not store it: {reason}."


class KeysAllowedInScope(Message, frozen=True):
    scopes: tuple[str, ...]
    keys: tuple[str, ...]

    def __str__(self) -> str:
        return (
            f"The server does not name the key. A quota with scope {join_items(self.scopes)} may hold only "
            f"{', '.join(self.keys)} and keys with a slash: move any other, such as requests.ephemeral-storage, "
            "to a quota without scopes."
        )


class FindInvalidField(Message, frozen=True):
    keys: tuple[str, ...]

    def __str__(self) -> str:
        command = "`kubectl quota whatif -f FILE`"
        if self.keys:
            return f"Correct {join_items(self.keys)} in the manifest; {command} gives the line."
        return f"{command} names the field and its line."


class ClaimUsageRule(Message, frozen=True):
    def __str__(self) -> str:
        return "If the claim exists and is being expanded, the error gives the increase and not the new size."


class CheckForLeaks(Message, frozen=True):
    key: str

    def __str__(self) -> str:
        return (
            f"A full count of {self.key} often means that a program never deletes its own, and would fill a larger "
            "quota too. `kubectl quota usage` groups them by name, for a user who may list them."
        )
