"""Objects that consume quota and may no longer be needed."""

from enum import Enum, auto
from typing import NamedTuple

from kubectl_quota.findings.message import Message
from kubectl_quota.findings.text_format import format_count, join_items
from kubectl_quota.model.metadata import ObjectReference
from kubectl_quota.model.quantity import format_quantities, format_quantity

_MAX_NAMES = 4


class Category(Enum):
    FINISHED_POD = auto()
    TERMINATING_POD = auto()
    UNSCHEDULABLE_POD = auto()
    FINISHED_JOB = auto()
    OLD_REPLICA_SET = auto()
    OLD_REPLICATION_CONTROLLER = auto()
    HELM_HISTORY = auto()
    UNMOUNTED_CLAIM = auto()
    LOAD_BALANCER = auto()
    LEAKED_OBJECT = auto()


_NOUNS_AND_REMARKS = {
    Category.FINISHED_POD: ("finished pod", "They use no cpu or memory."),
    Category.TERMINATING_POD: ("terminating pod", ""),
    Category.UNSCHEDULABLE_POD: (
        "unschedulable pod",
        "A Pending pod uses quota although no node takes it; correcting or removing its workload frees that.",
    ),
    Category.LEAKED_OBJECT: (
        "ownerless object",
        "Whatever creates them may never delete them, and would fill a larger quota too.",
    ),
    Category.FINISHED_JOB: ("finished Job", ""),
    Category.OLD_REPLICA_SET: ("old ReplicaSet", ""),
    Category.OLD_REPLICATION_CONTROLLER: ("old ReplicationController", ""),
    Category.HELM_HISTORY: ("Helm history Secret", ""),
    Category.UNMOUNTED_CLAIM: ("unmounted claim", ""),
    Category.LOAD_BALANCER: (
        "LoadBalancer Service",
        "Each port takes a node port, unless allocateLoadBalancerNodePorts is false.",
    ),
}


class HelmRelease(Message, frozen=True):
    name: str | None

    def __str__(self) -> str:
        return f"release {self.name}"


class OwnerShare(NamedTuple):
    owner: ObjectReference | Message
    reclaimable_count: int
    total_count: int

    def __str__(self) -> str:
        count = "all" if self.reclaimable_count == self.total_count else f"{self.reclaimable_count} of"
        share = f" ({count} {self.total_count})" if self.total_count > 1 else ""
        return f"{self.owner}{share}"


class KeyShare(NamedTuple):
    key: str
    reclaimable: int
    used: int

    def __str__(self) -> str:
        reclaimable, used = format_quantities(self.key, self.reclaimable, self.used)
        return f"{reclaimable} of the {used} {self.key}"


class ReclaimableObjects(Message, frozen=True):
    category: Category
    amounts: tuple[KeyShare, ...]
    owners: tuple[OwnerShare, ...]

    def __str__(self) -> str:
        noun, remark = _NOUNS_AND_REMARKS[self.category]
        count = sum(owner.reclaimable_count for owner in self.owners)
        subject = f"{format_count(count, noun)} {'accounts' if count == 1 else 'account'} for"
        owners = join_items(self.owners, max_count=_MAX_NAMES)
        return f"{subject} {join_items(self.amounts, max_count=3)} in use: {owners}. {remark}".rstrip()


class OverReserved(Message, frozen=True):
    key: str
    unused: tuple[tuple[str, int], ...]
    """By workload, largest first."""

    def __str__(self) -> str:
        total = format_quantity(self.key, sum(amount for _, amount in self.unused))
        shares = (f"{workload} {format_quantity(self.key, amount)}" for workload, amount in self.unused)
        return (
            f"Right-sizing could free up to {total} {self.key}: {join_items(shares, max_count=_MAX_NAMES)}. "
            "That is from one sample, so check the peak use first."
        )


class InspectConsumers(Message, frozen=True):
    category: Category

    def __str__(self) -> str:
        if self.category == Category.UNSCHEDULABLE_POD:
            return "see why the Pending pod has no node, then correct or remove its workload"
        return "delete those that nothing uses, and make the program that creates them clean up"


class IncreaseNotNeeded(Message, frozen=True):
    reclaimable: Message

    def __str__(self) -> str:
        return f"A larger quota is not the fix. {self.reclaimable}"


class OvercountedUsage(Message, frozen=True):
    quota: str
    key: str
    counted: int
    actual: int

    def __str__(self) -> str:
        counted, actual = format_quantities(self.key, self.counted, self.actual)
        return (
            f"A larger quota is not the fix. {self.quota} counts {counted} {self.key}, but the objects that exist add "
            f"up to {actual}. The server also counts a create that fails after admission, as on a duplicate name."
        )


class AwaitRecount(Message, frozen=True):
    def __str__(self) -> str:
        return "the quota is recounted within 5 minutes; if the gap stays, have an admin check kube-controller-manager"
