"""How a proposal compares with what the nodes can allocate."""

from collections.abc import Sequence

from kubectl_quota.findings.message import Message, ObjectMessage
from kubectl_quota.findings.text_format import format_percent, join_items
from kubectl_quota.model.quantity import format_quantities, format_quantity


class PodExceedsNodes(ObjectMessage, frozen=True):
    node: str
    """The eligible node that comes nearest."""
    amounts: Sequence[tuple[str, int, int]]
    """Each exceeded resource, with the pod's request and the allocatable amount of `node`."""
    node_autoscaler: str | None

    def __str__(self) -> str:
        comparisons = (
            "{} {}, against {}".format(key, *format_quantities(key, requested, allocatable))
            for key, requested, allocatable in self.amounts
        )
        effect = f"{self.node_autoscaler} adds a larger node" if self.node_autoscaler else "a larger node is added"
        return (
            f"{self.target} has a pod that is larger than every eligible node: it needs "
            f"{join_items(comparisons, '; ', '; ')} allocatable on {self.node}. It would stay Pending unless {effect}."
        )


class PromiseAfterIncrease(Message, frozen=True):
    quotas: Sequence[str]
    resource: str
    current_promise: int
    new_promise: int
    allocatable: int
    node_autoscaler: str | None

    def __str__(self) -> str:
        current, new = format_quantities(self.resource, self.current_promise, self.new_promise)
        share = format_percent(self.new_promise, self.allocatable)
        caveat = f" {self.node_autoscaler} can add nodes." if self.node_autoscaler else ""
        return (
            f"With {join_items(self.quotas)} raised, the cluster's quotas promise {new} {self.resource}, up from "
            f"{current}. That is {share} of the {format_quantity(self.resource, self.allocatable)} that its nodes can "
            f"allocate.{caveat}"
        )
