"""Rollouts and scale-ups."""

from collections.abc import Sequence

from kubectl_quota.findings.message import Message, ObjectLabel, ObjectMessage
from kubectl_quota.findings.text_format import format_count, join_items
from kubectl_quota.model.metadata import ObjectReference


class RolloutStuck(ObjectMessage, frozen=True):
    new_pods: int
    old_pods: int
    is_stuck_now: bool

    def __str__(self) -> str:
        pods = f"{self.new_pods} new and {format_count(self.old_pods, 'old pod')}"
        verb = "is" if self.is_stuck_now else "gets"
        return f"{self.target} cannot finish its rollout: it {verb} permanently stuck at {pods}."


class RolloutOutage(Message, frozen=True):
    cause: Message
    deleted_count: int

    def __str__(self) -> str:
        pods = format_count(self.deleted_count, "pod")
        return f"{self.cause} That is an outage: it deletes {pods} that cannot come back."


class RevisionExceedsQuota(ObjectMessage, frozen=True):
    revision_kind: str

    def __str__(self) -> str:
        return f"{self.target} cannot roll out: the quota does not allow one more {self.revision_kind}."


class LifecyclePodsExceedQuota(ObjectMessage, frozen=True):
    pod_names: Sequence[str]

    def __str__(self) -> str:
        pods = f"{join_items(self.pod_names)} pod{'s' * (len(self.pod_names) > 1)}"
        return f"{self.target} cannot create its {pods}: that would exceed the quota."


class ScaleUpOverHardLimit(ObjectMessage, frozen=True):
    replicas: int
    pod_count: int

    def __str__(self) -> str:
        pods = format_count(self.replicas, "pod")
        return f"{self.target} needs {pods} and has {self.pod_count}, and no more fit."


class ReplicasExceedQuota(ObjectMessage, frozen=True):
    replicas: int
    fitting_count: int
    fits_better_alone: bool

    def __str__(self) -> str:
        fitting = {0: "none fits", 1: "only 1 fits"}.get(self.fitting_count, f"only {self.fitting_count} fit")
        others = " beside the other workloads" * self.fits_better_alone
        return f"{self.target} needs {format_count(self.replicas, 'pod')}, and {fitting}{others}."


class RolloutRacesWorkloads(ObjectMessage, frozen=True):
    def __str__(self) -> str:
        return f"{self.target} gets stuck if the other workloads' pods are admitted first."


class RolloutRacesOldReplicaSet(ObjectMessage, frozen=True):
    is_expected: bool
    """It is stuck in the expected order, in which the old ReplicaSet goes first."""

    def __str__(self) -> str:
        return (
            f"{self.target} {'usually gets' if self.is_expected else 'may get'} stuck: its old ReplicaSet is scaled "
            "up too, and races the new one for quota. Roll out first and scale afterwards."
        )


class OtherOrderFinishes(Message, frozen=True):
    def __str__(self) -> str:
        return "This assumes the usual order of events. It finishes if the controllers retry in another order."


class SearchCapReached(Message, frozen=True):
    max_states: int

    def __str__(self) -> str:
        return (
            f"Not every order of events was checked: the search stops at {self.max_states:,} states, or at its limit "
            "for one run."
        )


class ScaleUpStuck(ObjectMessage, frozen=True):
    replicas: int

    def __str__(self) -> str:
        return f"{self.target} cannot reach {format_count(self.replicas, 'pod')}: other rollouts hold the quota."


class RolloutRacesBlockedWorkloads(ObjectMessage, frozen=True):
    others: Sequence[str]

    def __str__(self) -> str:
        others = join_items(self.others, max_count=3)
        return f"{self.target} gets stuck if {others}, which the quota refuses now, gets its pods first."


class OtherWorkloadsBlocked(Message, frozen=True):
    others: Sequence[str]

    def __str__(self) -> str:
        return f"The quota also refuses {join_items(self.others, max_count=3)}, so an increase must cover that too."


class RolloutThrottled(ObjectMessage, frozen=True):
    def __str__(self) -> str:
        return (
            f"{self.target} finishes its rollout, but is throttled: terminating pods still hold quota, so new ones "
            "are refused on the way, and each refusal doubles the wait before a retry, up to 17 minutes."
        )


class HasTerminatingPods(Message, frozen=True):
    pod_count: int

    def __str__(self) -> str:
        return f"It has {format_count(self.pod_count, 'terminating pod')} now."


class SlowTermination(ObjectMessage, frozen=True):
    waits_for_termination: bool

    def __str__(self) -> str:
        if self.waits_for_termination:
            return f"{self.target} may have a pod refused once, until the quota has released the pod that it replaces."
        return f"{self.target} has no pod refused unless its old pods are slow to stop: they hold quota until then."


class RolloutsQueue(Message, frozen=True):
    targets: Sequence[ObjectLabel]

    def __str__(self) -> str:
        return (
            f"{join_items(self.targets)} start at once, and their joint peak exceeds the quota. They finish, but "
            "pods are refused on the way, and each refusal doubles the wait before a retry, up to 17 minutes."
        )


class WaitsForQuota(Message, frozen=True):
    targets: Sequence[ObjectLabel]
    running_jobs: Sequence[ObjectReference]
    terminating_owners: Sequence[ObjectReference]
    waits_for_pruning: bool

    def __str__(self) -> str:
        events = [f"{job} has finished its run" for job in self.running_jobs]
        events += [f"the terminating pods of {owner} are gone" for owner in self.terminating_owners]
        events += ["the objects that this release deletes are gone"] * self.waits_for_pruning
        verb = "waits" if len(self.targets) == 1 else "wait"
        return f"{join_items(self.targets)} {verb} for quota: pods are refused and retried until {join_items(events)}."
