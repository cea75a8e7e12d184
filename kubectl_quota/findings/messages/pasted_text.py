"""What a pasted text shows, apart from its rejections."""

from kubectl_quota.findings.message import Message, ObjectMessage
from kubectl_quota.findings.report_schema import QuotaReport
from kubectl_quota.findings.text_format import format_percent, format_plugin_command, join_items
from kubectl_quota.model.metadata import ObjectReference
from kubectl_quota.model.quantity import format_quantities


class NoRejectionInText(Message, frozen=True):
    def __str__(self) -> str:
        return (
            "This text has no known error of a ResourceQuota or LimitRange. "
            "Run `kubectl quota explain` without `-` to check the namespace itself."
        )


class RejectionsTruncated(Message, frozen=True):
    shown_count: int
    total_count: int

    def __str__(self) -> str:
        return f"These are the first {self.shown_count} of {self.total_count} different refusals in the text."


class TimeoutNeedsCluster(Message, frozen=True):
    objects: tuple[ObjectReference, ...]
    namespace: str

    def __str__(self) -> str:
        command = format_plugin_command(
            "explain", *(str(ref).lower() for ref in self.objects[:1]), namespace=self.namespace
        )
        subject = f"{join_items(self.objects)} did not become ready" if self.objects else "a wait timed out"
        return f"This text says that {subject}, but not why. With access to the cluster, run {command}."


class QuotaTableSummary(Message, frozen=True):
    quota: QuotaReport
    namespace: str

    def __str__(self) -> str:
        exhausted = [row.name for row in self.quota.resources if row.free <= 0]
        most_used = max(self.quota.resources, key=lambda row: row.percent or 0)
        free, hard = format_quantities(most_used.name, most_used.free, most_used.hard)
        if exhausted:
            state = f"has no {join_items(exhausted, last=' or ')} free, and refuses whatever needs more"
        elif not most_used.used:
            state = "is unused"
        else:
            percent = format_percent(most_used.used, most_used.hard)
            state = f"is fullest in {most_used.name}: {percent} is used, and {free} of {hard} is free"
        command = format_plugin_command("usage", namespace=self.namespace)
        return f"In this table, {self.quota.object} {state}. {command} shows which workloads use it."


class AlreadyExists(ObjectMessage, frozen=True):
    quota: str

    def __str__(self) -> str:
        return (
            f"{self.target} already exists, so {self.quota or 'the quota'} needs no increase. The server checks the "
            "quota before the name, and so reports a second create as an exceeded quota."
        )


class MayBeExpansion(Message, frozen=True):
    def __str__(self) -> str:
        return "If you were expanding the claim to twice its size instead, the quota needs that much more storage."


class UseExistingObject(Message, frozen=True):
    def __str__(self) -> str:
        return "make the client get or apply the object instead of creating it again"
