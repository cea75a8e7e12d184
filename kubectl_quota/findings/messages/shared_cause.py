"""One cause that several findings of `explain` share."""

from kubectl_quota.findings.finding import QuotaDeficit
from kubectl_quota.findings.message import Message
from kubectl_quota.findings.text_format import format_plugin_command, join_items
from kubectl_quota.model.quantity import format_quantities


class SharedRejection(Message, frozen=True):
    count: int
    are_workloads: bool
    deficits: tuple[QuotaDeficit, ...]
    """One for each quota and key."""

    def __str__(self) -> str:
        clauses = []
        for deficit in self.deficits:
            free, hard = format_quantities(deficit.resource, max(0, deficit.hard - deficit.used), deficit.hard)
            clauses.append(f"{free} of {hard} {deficit.resource}")
        quotas = join_items(dict.fromkeys(deficit.quota for deficit in self.deficits))
        subject = f"{self.count} {'workloads' if self.are_workloads else 'objects'}"
        return f"{subject} are refused by {quotas}, with {join_items(clauses)} free."


class ExplainOneWorkload(Message, frozen=True):
    workload: str
    namespace: str | None

    def __str__(self) -> str:
        command = format_plugin_command("explain", self.workload.lower(), namespace=self.namespace)
        return f"For the fixes to one workload, run {command}."


class RetriesOmitted(Message, frozen=True):
    def __str__(self) -> str:
        return "The controllers retry within 17 minutes; -o wide has the commands that make each retry now."
