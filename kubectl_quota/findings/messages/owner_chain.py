"""The state of each object on the chain from a root owner down to a policy."""

from datetime import datetime

from kubectl_quota.findings.message import Message
from kubectl_quota.findings.text_format import format_age, format_count, join_items
from kubectl_quota.model.quantity import format_quantities


class DesiredReplicas(Message, frozen=True):
    replicas: int

    def __str__(self) -> str:
        return f"desires {format_count(self.replicas, 'replica')}"


class PodCount(Message, frozen=True):
    pod_count: int
    replicas: int
    updated_count: int

    def __str__(self) -> str:
        return f"has {self.format_counts(format_count(self.replicas, 'pod'))}"

    def format_counts(self, desired: str = "") -> str:
        text = f"{self.pod_count} of {desired or self.replicas}"
        return f"{text}, {self.updated_count} up to date" if self.updated_count < self.pod_count else text


class JobFailed(Message, frozen=True):
    def __str__(self) -> str:
        return "failed"


class CreationRejected(Message, frozen=True):
    def __str__(self) -> str:
        return "refused"


class LatestEvent(Message, frozen=True):
    reason: str
    timestamp: datetime | None
    now: datetime | None

    def __str__(self) -> str:
        age = self.timestamp and self.now and format_age(self.timestamp, self.now)
        return f"{self.reason}, last {age} ago" if age else self.reason


class ObjectStates(Message, frozen=True):
    states: tuple[Message, ...]

    def __str__(self) -> str:
        return ", ".join(map(str, self.states))


class ResourceNames(Message, frozen=True):
    names: tuple[str, ...]

    def __str__(self) -> str:
        return join_items(self.names)


class CreatedObject(Message, frozen=True):
    """What a controller creates: a pod, a replica with its claims, or a revision. No `kind` means the object itself."""

    kind: str = ""
    lifecycle_stage: str = ""

    def __str__(self) -> str:
        if self.lifecycle_stage:
            return f"the {self.lifecycle_stage} {self.kind}"
        return f"a {self.kind}" if self.kind else "it"


class KeyDemand(Message, frozen=True):
    key: str
    required: tuple[tuple[CreatedObject, int], ...]
    available: int
    total: int | None
    """The amount that all its missing objects need, if that exceeds `available`."""

    def __str__(self) -> str:
        required = dict(self.required)
        *amounts, available, total = format_quantities(
            self.key, *required.values(), max(0, self.available), self.total or 0
        )
        clauses = [f"{obj} needs {amount}" for obj, amount in zip(required, amounts, strict=True)]
        clauses.append(f"{available} is free")
        # Where the next pod still fits, the figures alone would seem to contradict the verdict.
        if self.total and all(amount <= self.available for amount in required.values()):
            clauses.append(f"and all that it still has to create needs {total}")
        return f"{self.key}: {', '.join(clauses)}"
