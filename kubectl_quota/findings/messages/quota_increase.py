"""A higher hard limit: the summary of the fix, and the request to an admin."""

from kubectl_quota.findings.message import Message
from kubectl_quota.findings.messages.managers import Manager
from kubectl_quota.findings.text_format import join_items
from kubectl_quota.model.quantity import Quantity, format_quantity, is_cpu
from kubectl_quota.model.source_location import SourceLocation


def _format_exact(key: str, amount: Quantity) -> str:
    """Return `amount` without rounding, and cpu in the unit of the tables: 6.9, not 6900m."""
    return format_quantity(key, amount) if is_cpu(key) else str(amount)


class HardLimitIncrease(Message, frozen=True):
    key: str
    old: Quantity
    new: Quantity

    def __str__(self) -> str:
        return f"{self.key} from {_format_exact(self.key, self.old)} to {_format_exact(self.key, self.new)}"


class QuotaIncrease(Message, frozen=True):
    quota: str
    limits: tuple[HardLimitIncrease, ...]
    location: SourceLocation | None = None
    manager: Manager | None = None

    def __str__(self) -> str:
        text = f"raise {join_items(f'{limit.key} to {limit.new}' for limit in self.limits)} in {self.quota}"
        return f"{text} ({self.location})" if self.location else f"{text}; {self.manager}" if self.manager else text


class RaiseQuotas(Message, frozen=True):
    increases: tuple[QuotaIncrease, ...]
    precedes_release: bool = False
    """A hook needs the increase before the release applies its own quota."""

    def __str__(self) -> str:
        return ", and ".join(map(str, self.increases)) + ", and apply that before the release" * self.precedes_release


class StageFigures(Message, frozen=True):
    """The hard limit that one key needs at each stage."""

    quota: str
    """Empty if the fix raises only one quota."""
    key: str
    current: Quantity
    at_max_replicas: Quantity
    with_surge: Quantity

    def __str__(self) -> str:
        stages = {
            "at the autoscaler's maximum": (self.current, self.at_max_replicas),
            "to roll out with no pod refused": (self.at_max_replicas, self.with_surge),
        }
        later = [f"{_format_exact(self.key, new)} {stage}" for stage, (old, new) in stages.items() if new > old]
        subject = f"For {self.key}{f' in {self.quota}' if self.quota else ''}, {_format_exact(self.key, self.current)}"
        return f"{subject} is enough now" + f"; it takes {join_items(later)}" * bool(later) + "."


class IncreaseRequest(Message, frozen=True):
    increases: tuple[QuotaIncrease, ...]
    namespace: str
    context: str
    requesters: tuple[str | None, ...]
    has_cluster_quota: bool
    figures: tuple[StageFigures, ...]

    def __str__(self) -> str:
        limits = " and ".join(f"{join_items(increase.limits)} in {increase.quota}" for increase in self.increases)
        scope = f" {'for' if self.has_cluster_quota else 'of'} namespace {self.namespace}" if self.namespace else ""
        scope += f" (context {self.context})" if self.context else ""
        names = [name or "a workload" for name in self.requesters]
        request = f"Please raise {limits}{scope}: {join_items(names)} need{'s' * (len(names) == 1)} it."
        return " ".join([request, *map(str, self.figures)])


class SharedIncrease(Message, frozen=True):
    is_for_workloads: bool

    def __str__(self) -> str:
        requesters = "workloads" if self.is_for_workloads else "objects at once"
        return f"The quota increase is sized for all the refused {requesters}."
