"""The report of `capacity`. Its fields are the public keys of `-o json` and `-o yaml`."""

from kubectl_quota.findings.report_schema import Report, ReportRow
from kubectl_quota.model.quantity import Quantity


class ResourceBudget(ReportRow, kw_only=True):
    """One resource, over a set of namespaces."""

    name: str
    promised: Quantity
    """The most that the quotas admit together."""
    used: Quantity
    """The requests of all pods, inside a quota or not."""
    used_outside_quota: Quantity
    unbounded_namespaces: list[str]
    peak: Quantity | None = None
    """In a group, with history: the sum of the measured peaks of its namespaces."""


class ResourceCapacity(ResourceBudget, kw_only=True):
    context: str | None
    allocatable: Quantity | None
    """None if the nodes could not be read."""


class GroupBudget(ReportRow):
    context: str | None
    name: str | None
    """The value of the --group-by label. None stands for the namespaces that lack it."""
    namespaces: list[str]
    shared_quotas: list[str]
    """The cluster quotas that another group uses too, and that count in both."""
    resources: list[ResourceBudget]


class ClusterSummary(ReportRow):
    context: str | None
    namespace_count: int
    node_count: int | None
    schedulable_node_count: int | None
    node_autoscaler: str | None


class CapacityReport(Report, kw_only=True):
    """`namespaces` holds the quotas from which the promises were computed."""

    group_by: str | None
    clusters: list[ClusterSummary]
    resources: list[ResourceCapacity]
    groups: list[GroupBudget]
