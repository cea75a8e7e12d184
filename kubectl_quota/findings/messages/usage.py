"""What `usage` reports about a quota itself."""

from collections.abc import Sequence

from kubectl_quota.findings.message import Message
from kubectl_quota.findings.messages.managers import Manager
from kubectl_quota.findings.text_format import join_items
from kubectl_quota.model.quantity import format_quantities


class AboveThreshold(Message, frozen=True):
    quota: str
    resource: str
    threshold_percent: float
    used: int
    hard: int

    def __str__(self) -> str:
        used, hard = format_quantities(self.resource, self.used, self.hard)
        return f"{self.quota}: {self.resource} is above {self.threshold_percent:g}%, at {used} of {hard}."


class UsageDrift(Message, frozen=True):
    quota: str
    resource: str
    status_usage: int
    object_usage: int

    def __str__(self) -> str:
        status_usage, object_usage = format_quantities(self.resource, self.status_usage, self.object_usage)
        if self.status_usage > self.object_usage:
            cause = "A create that failed after it was charged, or a missed delete, does that."
        else:
            cause = "Objects made before the quota or its last count do that."
        return (
            f"{self.quota}: the server counts {status_usage} {self.resource}, but the objects add up to "
            f"{object_usage}. {cause} It should clear at the next recount, within 5 minutes; "
            "if not, an admin must look at the quota controller."
        )


class ManagedQuotaExhausted(Message, frozen=True):
    quota: str
    hard_limits: Sequence[tuple[str, int]]
    """Each exhausted resource with its hard limit."""
    manager: Manager

    def __str__(self) -> str:
        states = join_items(
            f"{resource} is {'full' if hard else 'limited to 0'}" for resource, hard in self.hard_limits
        )
        return f"{self.quota}: {states}. {self.manager}."


class ManagedLimitRange(Message, frozen=True):
    limit_range: str
    manager: Manager

    def __str__(self) -> str:
        return f"{self.limit_range}: {self.manager}."
