"""The steps and findings of `rightsize`."""

from kubectl_quota.findings.message import Message
from kubectl_quota.findings.messages.managers import Manager
from kubectl_quota.findings.text_format import format_count, join_items
from kubectl_quota.model.metadata import ObjectReference
from kubectl_quota.model.quantity import Quantity, format_quantities, format_quantity

NO_HISTORY = (
    "one sample cannot justify a reduction: for history, pass --prometheus URL, "
    "or --prometheus svc/NAMESPACE/NAME:PORT to go through the API server"
)


def format_hours(hours: int) -> str:
    return format_count(round(hours / 24), "day") if hours >= 48 or hours == 24 else format_count(hours, "hour")


class ResizeStep(Message, frozen=True):
    ref: ObjectReference
    deltas: tuple[tuple[str, int], ...]
    """The change of each key, such as requests.cpu, over all its pods."""

    def __str__(self) -> str:
        clauses = []
        for verb, sign in (("frees", -1), ("takes", 1)):
            amounts = [f"{format_quantity(key, abs(delta))} {key}" for key, delta in self.deltas if delta * sign > 0]
            clauses += [f"{verb} {join_items(amounts)}"] if amounts else []
        return f"Resize {self.ref}{', which ' * bool(clauses)}{', and '.join(clauses)}."


class TemporaryStrategy(Message, frozen=True):
    def __str__(self) -> str:
        return "A surge would exceed the quota, so the strategy changes for this one rollout."


class SetFirst(Message, frozen=True):
    change: Message

    def __str__(self) -> str:
        return f"First set {self.change}."


class LosesGuaranteedClass(Message, frozen=True):
    def __str__(self) -> str:
        return "Its pods go from the Guaranteed QoS class to Burstable."


class HoldStep(Message, frozen=True):
    ref: ObjectReference
    pod_count: int

    def __str__(self) -> str:
        pods = format_count(self.pod_count, "pod")
        return f"Hold {self.ref} at the {pods} that it has, or it would take the quota that a rollout needs."


class RetryStep(Message, frozen=True):
    ref: ObjectReference

    def __str__(self) -> str:
        return f"Let {self.ref} create its missing pods."


class LowerQuotaStep(Message, frozen=True):
    quota: str

    def __str__(self) -> str:
        return f"Optional, once all pods have been replaced: give back the unused part of {self.quota}."


class LowerHardLimits(Message, frozen=True):
    limits: tuple[tuple[str, Quantity], ...]
    manager: Manager | None

    def __str__(self) -> str:
        text = f"lower {join_items(f'{key} to {amount}' for key, amount in self.limits)}"
        return f"{text}; {self.manager}" if self.manager else text


class ReachesReplicas(Message, frozen=True):
    ref: ObjectReference
    replicas: int

    def __str__(self) -> str:
        return f"{self.ref} could reach its {format_count(self.replicas, 'replica')}"


class FinishesRollout(Message, frozen=True):
    ref: ObjectReference

    def __str__(self) -> str:
        return f"{self.ref} could finish a rollout"


class ContainerMessage(Message, frozen=True):
    ref: ObjectReference
    container: str

    @property
    def subject(self) -> str:
        return f"Container {self.container} of {self.ref}"


class RequestBelowUse(ContainerMessage, frozen=True):
    resource: str
    request: int
    use: int

    def __str__(self) -> str:
        request, use = format_quantities(self.resource, self.request, self.use)
        statistic = "p95" if self.resource == "cpu" else "peak"
        request = request if self.request else "no"
        return f"{self.subject} requests {request} {self.resource}, and its {statistic} is {use}."


class PeakExceedsMaxReplicas(ContainerMessage, frozen=True):
    resource: str
    request: int
    max_replicas: int

    def __str__(self) -> str:
        return (
            f"{self.subject} requests {format_quantity(self.resource, self.request)} {self.resource}, which is too "
            f"little for its peak at the {self.max_replicas} replicas that its autoscaler allows."
        )


class OomKilled(ContainerMessage, frozen=True):
    limit: int

    def __str__(self) -> str:
        limit = f" at a limit of {format_quantity('memory', self.limit)}" if self.limit else ""
        return f"{self.subject} was OOMKilled{limit}, so its true peak is unknown."


class ShortHistory(Message, frozen=True):
    containers: tuple[str, ...]

    def __str__(self) -> str:
        return f"Under a day of history gives no recommendation for {join_items(self.containers)}."


class NotEditable(Message, frozen=True):
    ref: ObjectReference
    containers: tuple[str, ...]

    def __str__(self) -> str:
        return (
            f"A webhook or an operator sets the resources of {join_items(self.containers)} in {self.ref}, "
            "so no step changes them: set the recommended values in its configuration."
        )


class CannotRoll(Message, frozen=True):
    ref: ObjectReference

    def __str__(self) -> str:
        return f"{self.ref} is paused or cannot be edited, so no step resizes it."


class NoAdmissibleSize(Message, frozen=True):
    ref: ObjectReference

    def __str__(self) -> str:
        return f"{self.ref} keeps its size: admission accepts no pod that is sized from its measured use."


class ResizeDoesNotFit(Message, frozen=True):
    ref: ObjectReference

    def __str__(self) -> str:
        return f"The quota is too small to roll out all the recommended values of {self.ref}."


class MeasuredContainer(ContainerMessage, frozen=True):
    cpu_p95: int
    memory_peak: int
    hours: int

    def __str__(self) -> str:
        cpu, memory = format_quantity("cpu", self.cpu_p95), format_quantity("memory", self.memory_peak)
        return f"{self.subject} used {cpu} cpu (p95) and at most {memory} memory in {format_hours(self.hours)}."


class RightsizingSuffices(Message, frozen=True):
    def __str__(self) -> str:
        return "Right-sizing its own containers and its neighbors together frees enough: see the rightsize command."


class KeyEvidence(Message, frozen=True):
    key: str
    needed: int
    hard: int
    peak: int
    freed: int

    def __str__(self) -> str:
        needed, hard, peak, freed = format_quantities(self.key, self.needed, self.hard, self.peak, self.freed)
        saving = f"only {freed}" if self.freed else "none"
        return (
            f"{self.key} needs {needed} and is limited to {hard}, use peaked at {peak}, and right-sizing frees {saving}"
        )


class TeamNeedsMore(Message, frozen=True):
    evidence: tuple[KeyEvidence, ...]
    window_hours: int
    unmeasured: tuple[ObjectReference, ...]

    def __str__(self) -> str:
        figures = "; ".join(map(str, self.evidence))
        text = f"The quota is too small, judging by {format_hours(self.window_hours)} of history: {figures}."
        return text + f" There is too little history to size {join_items(self.unmeasured)}." * bool(self.unmeasured)


class RequestWithEvidence(Message, frozen=True):
    request: Message
    evidence: Message

    def __str__(self) -> str:
        return f"{self.request} {self.evidence}"
