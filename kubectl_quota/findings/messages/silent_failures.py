"""Harm that a quota or LimitRange does, or fails to prevent, without rejecting anything."""

from datetime import datetime

from kubectl_quota.findings.message import Message, ObjectMessage
from kubectl_quota.findings.text_format import format_age, format_count, join_items
from kubectl_quota.model.metadata import ObjectReference
from kubectl_quota.model.quantity import format_quantity


class KilledAtDefaultLimit(ObjectMessage, frozen=True):
    container: str
    limit: int
    limit_ranges: tuple[str, ...]
    pod_count: int

    def __str__(self) -> str:
        source = join_items(self.limit_ranges, last=" or ") or "a LimitRange"
        pods = f" in {self.pod_count} pods" * (self.pod_count > 1)
        return (
            f"Container {self.container} of {self.target} was OOMKilled{pods}. It sets no memory limit, so it got "
            f"the default of {format_quantity('memory', self.limit)} from {source}."
        )


class SetMemoryLimit(Message, frozen=True):
    container: str
    limit: int
    maximum: int | None

    def __str__(self) -> str:
        bound = f", up to the LimitRange's max of {format_quantity('memory', self.maximum)}" if self.maximum else ""
        return f"set limits.memory of container {self.container} above {format_quantity('memory', self.limit)}{bound}"


class QuotaNotEnforced(ObjectMessage, frozen=True):
    created: datetime
    now: datetime

    def __str__(self) -> str:
        return (
            f"{self.target} enforces nothing: it has no status {format_age(self.created, self.now)} after its "
            "creation, and the server admits objects by status.hard."
        )


class CheckQuotaController(Message, frozen=True):
    def __str__(self) -> str:
        return "Ask an admin to check the resourcequota controller of kube-controller-manager."


class PodsEscapeQuota(Message, frozen=True):
    quota: str
    keys: tuple[str, ...]
    pod_count: int
    owners: tuple[ObjectReference, ...]

    def __str__(self) -> str:
        return (
            f"{self.quota} does not bound {format_count(self.pod_count, 'pod')} "
            f"of {join_items(self.owners, max_count=3)}: "
            f"a container that sets no {join_items(self.keys, last=' or ')} is admitted and counts as 0."
        )


class AddStorageDefault(Message, frozen=True):
    def __str__(self) -> str:
        return "give ephemeral-storage a default in a LimitRange; a pod that writes more than its limit is evicted"
