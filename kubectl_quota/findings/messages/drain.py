"""What becomes of the pods that a drain evicts."""

from collections.abc import Sequence

from kubectl_quota.admission.violation import Violation
from kubectl_quota.findings.message import Message
from kubectl_quota.findings.messages.violations import ViolationClause
from kubectl_quota.findings.text_format import format_count, join_items


class EvictionMessage(Message, frozen=True):
    owner: str
    pod_count: int

    def _format_pods(self) -> str:
        return f"its {format_count(self.pod_count, 'evicted pod')}"


class ReplacementInvalid(EvictionMessage, frozen=True):
    violation: Violation

    def __str__(self) -> str:
        return f"{self.owner} cannot replace {self._format_pods()}: {ViolationClause(self.violation)}."


class ReplacementExceedsQuota(EvictionMessage, frozen=True):
    competitors: Sequence[str]
    """The other evicted workloads. Empty if the replacements do not fit even without them."""

    def __str__(self) -> str:
        if self.competitors:
            return (
                f"{self.owner} competes with {join_items(self.competitors)} to replace {self._format_pods()}. "
                "The quota does not admit all of them, even after the old pods stop."
            )
        subject = "it has" if self.pod_count == 1 else "they have"
        return f"{self.owner} cannot fully replace {self._format_pods()}, even after {subject} stopped."


class ReplacementWaits(EvictionMessage, frozen=True):
    waits_for_jobs: bool

    def __str__(self) -> str:
        event = "running Jobs finish" if self.waits_for_jobs else "old pods stop"
        return f"{self.owner} cannot replace {self._format_pods()} until {event} and release their quota."


class ReplacementRaces(EvictionMessage, frozen=True):
    competitors: Sequence[str]

    def __str__(self) -> str:
        return (
            f"{self.owner} cannot replace {self._format_pods()} if {join_items(self.competitors)}, "
            "which is missing pods now, takes the released quota first."
        )


class PodNotRecreated(EvictionMessage, frozen=True):
    def __str__(self) -> str:
        return f"{self.owner} has no controller, so nothing re-creates it. A drain deletes it only with --force."
