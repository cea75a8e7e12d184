"""Answers about the object or namespace that the user named."""

from kubectl_quota.findings.message import Message, ObjectMessage
from kubectl_quota.findings.text_format import join_items
from kubectl_quota.model.metadata import ObjectReference


class NothingRejected(Message, frozen=True):
    namespaces: tuple[str, ...]
    """Empty for all namespaces."""
    release: str | None = None

    def __str__(self) -> str:
        scope = f"namespace {join_items(self.namespaces, last=' or ')}" if self.namespaces else "any namespace"
        return f"Nothing{f' of release {self.release}' * bool(self.release)} in {scope} is being refused."


class PolicyRejectsNothing(ObjectMessage, frozen=True):
    def __str__(self) -> str:
        return f"{self.target} refuses nothing now."


class TargetNotRejected(ObjectMessage, frozen=True):
    workloads: tuple[ObjectReference, ...]
    exists: bool
    is_admitted: bool
    """It is a pod or claim that exists."""

    def __str__(self) -> str:
        verdict = f"No ResourceQuota or LimitRange is refusing {join_items(self.workloads) or self.target}."
        if self.is_admitted:
            return f"{self.target} exists, so it was admitted." + f" {verdict}" * bool(self.workloads)
        return verdict if self.exists else f"{self.target} does not exist. {verdict}"


class EarlierEvent(ObjectMessage, frozen=True):
    server_text: str

    def __str__(self) -> str:
        return f"Earlier, {self.target} reported: {self.server_text.rstrip('.')}."


class AdmittedButOwnerRejected(ObjectMessage, frozen=True):
    owner: str | None

    def __str__(self) -> str:
        return f"{self.target} exists, so it was admitted. The finding is about its owner, {self.owner}."


class NeverCreated(ObjectMessage, frozen=True):
    has_generated_name: bool
    """An object with a fixed name may have existed earlier."""
    rejected_by: str
    rejected_now_by: tuple[str, ...]
    is_same_rejection: bool
    fits_now: bool

    def __str__(self) -> str:
        now = join_items(self.rejected_now_by)
        text = f"{self.target} was {'never' if self.has_generated_name else 'not'} created: "
        if self.is_same_rejection and now:
            return f"{text}{self.rejected_by or now} refused it, and would again now."
        text += f"{self.rejected_by or 'admission'} refused it"
        if self.fits_now:
            return f"{text}, but it would fit now."
        return f"{text}, and {now} would now." if now else f"{text}."


class DeletedWithEvents(ObjectMessage, frozen=True):
    def __str__(self) -> str:
        return f"{self.target} has been deleted, but its events record a refusal."


class OwnerByName(ObjectMessage, frozen=True):
    owner: str | None
    rejected_now_by: tuple[str, ...]

    def __str__(self) -> str:
        verdict = f", and {join_items(self.rejected_now_by)} would refuse it now" if self.rejected_now_by else ""
        return f"{self.target} does not exist. By its name it belongs to {self.owner}{verdict}."


class JobSuspended(Message, frozen=True):
    def __str__(self) -> str:
        return "It creates no pods because spec.suspend is true."
