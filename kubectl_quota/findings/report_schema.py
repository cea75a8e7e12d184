"""The reports. Their fields are the public keys of `-o json` and `-o yaml`."""

from typing import Literal, get_args

import msgspec

from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.verdict import Verdict
from kubectl_quota.model.missing_data import MissingData
from kubectl_quota.model.quantity import Quantity

type RolloutOutcome = Literal["clean", "throttled", "stuck"]
type NamespaceState = Literal["blocked", "at-risk", "ok", "no-quota"]
type ChangeAction = Literal["create", "update", "rollout", "scale", "delete", "none"]
type Amounts = dict[str, Quantity]
NAMESPACE_STATES: tuple[NamespaceState, ...] = get_args(NamespaceState.__value__)


class ReportRow(msgspec.Struct, rename="camel"):
    """A part of a report. Its fields are the keys of `-o json`."""


class CostPart(ReportRow):
    resource: str
    container: str
    amount: Quantity
    source: str
    written: bool
    """The workload itself sets it."""


class RolloutReport(ReportRow):
    outcome: RolloutOutcome
    new_pods: int
    old_pods: int


class WorkloadReport(ReportRow, kw_only=True):
    object: str
    kind: str = ""
    replicas: int
    max_replicas: int | None = None
    replicas_that_fit: int | None
    pod_cost: Amounts
    pod_cost_parts: list[CostPart]
    rollout: RolloutReport | None = None
    next_rollout: RolloutOutcome | None = None
    pods: int
    """The pods that use quota now. `held` is their usage."""
    held: Amounts
    measured: Amounts | None = None
    peak: Amounts | None = None
    """With history: the p95 of `cpu` and the peak of `memory`, for as many pods as it has now."""

    @property
    def additional_pod_count(self) -> int | None:
        """How many more pods the quotas admit, or None if they set no bound."""
        return None if self.replicas_that_fit is None else max(0, self.replicas_that_fit - self.pods)


class Consumer(ReportRow):
    object: str
    amount: Quantity


class ResourceReport(ReportRow, kw_only=True):
    name: str
    hard: Quantity
    used: Quantity
    free: Quantity
    enforced: bool = True
    used_elsewhere: Quantity | None = None
    """By the other namespaces of a cluster quota."""
    consumers: list[Consumer] = []
    unattributed: Quantity | None = None
    after_apply: Quantity | None = None
    during_rollout: Quantity | None = None
    at_max_replicas: Quantity | None = None

    @property
    def percent(self) -> float | None:
        """A hard limit of zero is a ban, which is never full."""
        return 100 * self.used / self.hard if self.hard else None


class QuotaReport(ReportRow):
    object: str
    scopes: list[str]
    resources: list[ResourceReport]


class LimitReport(ReportRow):
    type: str
    resource: str
    min: Quantity | None
    default_request: Quantity | None
    default: Quantity | None
    max: Quantity | None
    max_limit_request_ratio: Quantity | None


class LimitRangeReport(ReportRow):
    object: str
    limits: list[LimitReport]


class _ContextRow(ReportRow, kw_only=True):
    context: str | None = None


class NamespaceReport(_ContextRow):
    name: str
    workloads: list[WorkloadReport]
    quotas: list[QuotaReport]
    limit_ranges: list[LimitRangeReport]

    @property
    def most_used_resource(self) -> tuple[QuotaReport, ResourceReport] | None:
        rows = [(quota, row) for quota in self.quotas for row in quota.resources if row.enforced]
        return max(rows, key=lambda row: row[1].percent or 0, default=None)


class UsageNamespace(NamespaceReport, kw_only=True):
    state: NamespaceState
    reason: str | None
    """One line on why `state` is not ok."""
    release: str | None = None
    """With --release: the release to which `workloads` and the consumers are limited."""
    peak: Amounts | None = None
    """With history: the most that all its pods used at one time in the last `window_hours`."""
    window_hours: int | None = None


class ObjectChange(ReportRow):
    object: str
    action: ChangeAction
    role: str | None = None
    """Such as "pre-upgrade hook"."""
    replicas_before: int | None = None
    replicas: int | None = None
    """Null for a kind that has no replica count, such as a Job."""
    pod_cost_before: Amounts | None = None
    pod_cost: Amounts | None = None


class EvaluatedNamespace(NamespaceReport):
    verdict: Verdict
    changes: list[ObjectChange] = []


class ContextReport(ReportRow):
    name: str
    snapshot_taken: str | None = None
    error: str | None = None
    """Why it could not be read."""


class Report(ReportRow, kw_only=True):
    api_version: str = "kubectl-quota/v1"
    kind: str
    context: str | None
    snapshot_taken: str | None
    contexts: list[ContextReport] = []
    """Empty unless several were read. Then `context` is null, and `snapshot_taken` is the oldest."""
    namespaces: list[NamespaceReport]
    findings: list[Finding]
    missing_data: list[MissingData] = msgspec.field(name="gaps")


class WhatIfReport(Report, kw_only=True):
    verdict: Verdict
    ignored: list[str]
    release: str | None = None
