"""Objects and pods that admission rejects when they are created."""

from collections.abc import Mapping, Sequence

from kubectl_quota.admission.violation import Violation
from kubectl_quota.findings.message import Message, ObjectLabel, ObjectMessage
from kubectl_quota.findings.messages.violations import ViolationClause
from kubectl_quota.findings.text_format import join_items
from kubectl_quota.model.quantity import format_quantity


class ViolationMessage(ObjectMessage, frozen=True):
    violation: Violation


class ObjectRejected(ViolationMessage, frozen=True):
    def __str__(self) -> str:
        return f"{self.target} is refused: {ViolationClause(self.violation)}."


class PodsRejected(ViolationMessage, frozen=True):
    def __str__(self) -> str:
        return f"{self.target} cannot create its pods: {ViolationClause(self.violation)}."


class ReplacementPodsRejected(ViolationMessage, frozen=True):
    def __str__(self) -> str:
        return f"{self.target} runs, but its pods would be refused if re-created: {ViolationClause(self.violation)}."


class FurtherViolation(Message, frozen=True):
    violation: Violation

    def __str__(self) -> str:
        return f"Also, {ViolationClause(self.violation)}."


class ObjectExceedsQuota(ObjectMessage, frozen=True):
    requested: Mapping[str, int]
    requesting_count: int = 1
    """The objects of the apply that request these resources."""
    admitted_count: int = 0

    def __str__(self) -> str:
        if self.requesting_count > 1:
            objects = f"{self.requesting_count} objects that ask for {join_items(self.requested)}"
            return f"{self.target} is refused: of {objects}, {self.admitted_count} fit."
        amounts = join_items(f"{format_quantity(key, amount)} to {key}" for key, amount in self.requested.items())
        return f"{self.target} is refused: adding {amounts or 'a pod of its size'} would exceed the quota."


class AlsoRejected(Message, frozen=True):
    targets: Sequence[ObjectLabel]

    def __str__(self) -> str:
        return f"Also refused: {join_items(self.targets)}."


class AlsoAffected(Message, frozen=True):
    targets: Sequence[ObjectLabel]

    def __str__(self) -> str:
        return f"The same holds for {join_items(self.targets)}."


class QuotaRecountRace(ObjectMessage, frozen=True):
    def __str__(self) -> str:
        return f"{self.target} may be refused: the quota that this apply releases for it is recounted a moment later."


class UnreadableObjectMayBeNew(ObjectMessage, frozen=True):
    def __str__(self) -> str:
        return f"{self.target} is refused if it is new, since the quota is full; you may not list its kind to check."


class RandomDefaults(ObjectMessage, frozen=True):
    def __str__(self) -> str:
        return f"{self.target} gets its defaults from a LimitRange that the server picks at random for each pod."


class PossibleDefaults(Message, frozen=True):
    pod_resources: tuple[tuple[str, int], ...]
    violation: Violation | None

    def __str__(self) -> str:
        amounts = ", ".join(f"{key} {format_quantity(key, amount)}" for key, amount in self.pod_resources)
        rejection = f", which is refused: {ViolationClause(self.violation)}" if self.violation else ""
        return f"One outcome is {amounts}{rejection}."


class DependsOnDefaults(Message, frozen=True):
    def __str__(self) -> str:
        return "This depends on which LimitRange's default its pods get."


class PodRacesWorkloads(ObjectMessage, frozen=True):
    def __str__(self) -> str:
        return f"{self.target} is refused and not retried: the workloads applied before it take the quota first."
