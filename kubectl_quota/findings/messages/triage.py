"""Why a namespace is blocked or at risk, in few enough words for a table cell."""

from collections.abc import Sequence

from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.message import Message
from kubectl_quota.findings.text_format import format_count, join_items

CAUSE_SUMMARIES = {
    FindingCode.NEXT_ROLLOUT_STUCK: "the next rollout of {} would be stuck",
    FindingCode.WAITS_FOR_QUOTA: "{} must wait for other pods to end",
    FindingCode.HISTORY_FILLS_QUOTA: "the history of {} will fill the quota",
    FindingCode.OOM_DEFAULT_LIMIT: "{} was OOMKilled at a default limit",
}


class Reason(Message, frozen=True):
    first: Message
    other_count: int

    def __str__(self) -> str:
        others = f" (and {format_count(self.other_count, 'more workload')})" if self.other_count else ""
        return f"{self.first}{others}"


class PodsMissing(Message, frozen=True):
    workload: str
    pod_count: int
    replicas: int

    def __str__(self) -> str:
        return f"{self.workload} has {self.pod_count} of {format_count(self.replicas, 'pod')}"


class CauseSummary(Message, frozen=True):
    code: FindingCode
    workload: str

    def __str__(self) -> str:
        return CAUSE_SUMMARIES[self.code].format(self.workload)


class RolloutStuck(Message, frozen=True):
    workload: str

    def __str__(self) -> str:
        return f"the rollout of {self.workload} is stuck"


class RunRejected(Message, frozen=True):
    workload: str
    is_current: bool

    def __str__(self) -> str:
        if self.is_current:
            return f"the runs of {self.workload} are refused"
        return f"the next run of {self.workload} would be refused"


class PolicyRejects(Message, frozen=True):
    workload: str
    policy: str
    is_current: bool

    def __str__(self) -> str:
        return f"{self.policy} {'refuses' if self.is_current else 'would refuse'} {self.workload}"


class MaxReplicasUnreachable(Message, frozen=True):
    workload: str
    reachable_replicas: int
    max_replicas: int

    def __str__(self) -> str:
        replicas = format_count(self.reachable_replicas, "replica")
        return f"{self.workload} can scale to {replicas}, not to its maximum of {self.max_replicas}"


class RepeatedFinding(Message, frozen=True):
    code: FindingCode
    repeat_count: int
    namespaces: Sequence[str]

    def __str__(self) -> str:
        warnings = format_count(self.repeat_count, f"more {self.code} warning")
        return f"{warnings} in {join_items(self.namespaces)}; -o wide shows all."
