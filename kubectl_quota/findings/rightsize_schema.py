"""The report of `rightsize`. Its fields are the public keys of `-o json` and `-o yaml`."""

from kubectl_quota.findings.report_schema import Amounts, NamespaceReport, Report, ReportRow
from kubectl_quota.model.quantity import Quantity


class ContainerReport(ReportRow, kw_only=True):
    object: str
    container: str
    injected: bool
    """A webhook adds it, so no step changes it."""
    current: Amounts
    recommended: Amounts | None
    measured: Amounts
    """The p95 of `cpu` and the peak of `memory`. Without history, the highest current sample of its pods."""
    measured_hours: int | None
    cpu_trend: list[int | None]
    oom_killed: bool
    autoscaled: bool
    """An HPA scales on its utilization, so its request is sized from the summed use."""


class QuotaSaving(ReportRow):
    quota: str
    resource: str
    hard: Quantity
    freed: Quantity
    """By all the steps, at today's replica counts. It is negative if the workloads need more."""
    sufficient: Quantity
    """The hard limit that then covers every autoscaler's maximum, every Job and the largest rollout."""


class RightsizeNamespace(NamespaceReport, kw_only=True):
    window_hours: int | None
    containers: list[ContainerReport]
    savings: list[QuotaSaving]
    unblocks: list[str]


class RightsizeReport(Report, kw_only=True):
    """The findings with the cause `rightsize-step` are in the order in which to apply them."""

    headroom_percent: float
