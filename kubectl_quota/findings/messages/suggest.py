"""The arithmetic behind a suggested hard limit, and why a namespace gets no suggestion."""

from collections.abc import Sequence

from kubectl_quota.admission.violation import Violation
from kubectl_quota.findings.message import Message
from kubectl_quota.findings.messages.violations import ViolationClause
from kubectl_quota.findings.text_format import join_items
from kubectl_quota.model.quantity import format_quantity


class LimitTerms(Message, frozen=True, kw_only=True):
    resource: str
    steady_usage: int
    is_autoscaled: bool
    surge: int
    surging_workloads: Sequence[str]
    surge_is_hook: bool
    """`surging_workloads` is a hook of a later upgrade, which needs more than the rollouts."""
    release_usage: int
    headroom_percent: float

    def __str__(self) -> str:
        first, *others = self.surging_workloads or [""]
        rollouts = f"to roll out {len(others) + 1} workloads at once" if others else f"to roll out {first}"
        amounts = {
            "at maximum replicas" if self.is_autoscaled else "in steady state": self.steady_usage,
            f"to run {first}" if self.surge_is_hook else rollouts: self.surge,
            "for hooks and this rollout": self.release_usage,
        }
        terms = [f"{format_quantity(self.resource, amount)} {label}" for label, amount in amounts.items() if amount]
        if terms and self.headroom_percent:
            terms.append(f"{self.headroom_percent:g}% headroom")
        return " + ".join(terms) or "nothing requests any"


class LimitKept(Message, frozen=True):
    def __str__(self) -> str:
        return "unchanged"


class SystemNamespace(Message, frozen=True):
    def __str__(self) -> str:
        return "it is a system namespace, which gets a quota only with -n"


class AlwaysRejected(Message, frozen=True):
    workload: str
    violation: Violation

    def __str__(self) -> str:
        return f"{self.workload} is refused under any quota: {ViolationClause(self.violation)}"


class LimitsUnset(Message, frozen=True):
    keys: Sequence[str]
    workloads: Sequence[str]

    def __str__(self) -> str:
        return (
            f"a quota on {join_items(self.keys)} would refuse {join_items(self.workloads, max_count=3)}, "
            "where a container sets no such limit. Set the limits, or give your defaults with --limit-range"
        )
