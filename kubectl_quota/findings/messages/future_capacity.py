"""What follows an apply: autoscaling, the next rollout, and growing history."""

from collections.abc import Sequence

from kubectl_quota.findings.message import ObjectMessage
from kubectl_quota.findings.text_format import format_count, join_items


class MaxReplicasExceedQuota(ObjectMessage, frozen=True):
    reachable_replicas: int
    max_replicas: int
    autoscaler_kind: str

    def __str__(self) -> str:
        reachable = format_count(self.reachable_replicas, "replica")
        maximum = f"its {self.autoscaler_kind} allows {self.max_replicas}"
        return f"{self.target} is limited to {reachable} by the quota, but {maximum}."


class AutoscalersCompete(ObjectMessage, frozen=True):
    max_replicas: int
    competitors: Sequence[str]
    """All the workloads that compete, `target` included. Their findings share one list."""

    def __str__(self) -> str:
        own_name, other_count = str(self.target.ref), len(self.competitors) - 1
        others = join_items((name for name in self.competitors if name != own_name), count=other_count)
        maximum, verb = format_count(self.max_replicas, "replica"), "grows" if other_count == 1 else "grow"
        return f"{self.target} can reach its maximum of {maximum}, but not while {others} also {verb}."


class BlocksOtherAutoscalers(ObjectMessage, frozen=True):
    others: Sequence[str]

    def __str__(self) -> str:
        return f"{self.target} fits, but leaves too little quota for {join_items(self.others)} to reach maxReplicas."


class NextRolloutStuck(ObjectMessage, frozen=True):
    max_replicas: int | None = None
    """Set if it is stuck only at the autoscaler's maximum."""

    def __str__(self) -> str:
        size = f" at its maximum of {format_count(self.max_replicas, 'replica')}" if self.max_replicas else ""
        return f"{self.target} fits, but its next rollout or restart{size} would be stuck."


class RevisionHistoryFillsQuota(ObjectMessage, frozen=True):
    rollout_count: int

    def __str__(self) -> str:
        rollouts = format_count(self.rollout_count, "more rollout")
        return f"{self.target} can do {rollouts} before its old revisions fill the quota; lower revisionHistoryLimit."


class ReleaseHistoryFillsQuota(ObjectMessage, frozen=True):
    def __str__(self) -> str:
        return f"{self.target} takes the quota's last Secret, so the next helm upgrade or rollback is refused."


class NextRolloutThrottled(ObjectMessage, frozen=True):
    def __str__(self) -> str:
        return f"{self.target} can restart, but new pods would be refused until its terminating pods are gone."


class LostPodNotReplaced(ObjectMessage, frozen=True):
    def __str__(self) -> str:
        return f"{self.target} could not replace a pod that is evicted or deleted, and its next rollout would be stuck."


class NeighborCannotRoll(ObjectMessage, frozen=True):
    def __str__(self) -> str:
        return f"This change leaves too little quota for the next rollout of another workload, {self.target}."


class NeighborCannotRun(ObjectMessage, frozen=True):
    def __str__(self) -> str:
        return f"This change leaves too little quota for the next run of another workload, {self.target}."
