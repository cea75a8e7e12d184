"""A memory limit that a proposal gives to a running container."""

from kubectl_quota.findings.message import Message
from kubectl_quota.model.quantity import format_quantity


class NewMemoryLimit(Message, frozen=True):
    owner: str
    container: str
    limit: int
    limit_range: str
    """The LimitRange whose default it is; empty if the workload sets it."""

    def _format_change(self) -> str:
        source = f" from {self.limit_range}" if self.limit_range else ""
        limit = format_quantity("memory", self.limit)
        return f"{self.owner}: container {self.container} gets a memory limit of {limit}{source}"


class LimitBelowMeasuredUse(NewMemoryLimit, frozen=True):
    measured_use: int

    def __str__(self) -> str:
        use = format_quantity("memory", self.measured_use)
        return f"{self._format_change()}, but it uses {use} now. Its new pods would be OOMKilled at that use."


class LimitOnUnmeasuredContainer(NewMemoryLimit, frozen=True):
    def __str__(self) -> str:
        return (
            f"{self._format_change()} when its pods are re-created. It runs with no limit today, and no metrics "
            "show its use, so it may be OOMKilled."
        )
