"""The values that `helm upgrade` keeps if it is given none. They are in the release's Secret, which is not read."""

from copy import replace

from kubectl_quota.findings.report_schema import EvaluatedNamespace, ObjectChange, WhatIfReport
from kubectl_quota.findings.report_verdict import cap_verdict
from kubectl_quota.model.missing_data import MissingData
from kubectl_quota.sources.helm.options import REUSE_SWITCHES
from kubectl_quota.sources.helm.renderer import ChartRenderer


def keeps_unread_values(renderer: ChartRenderer) -> bool:
    has_values = renderer.has_user_values or renderer.chart.select_flags(*REUSE_SWITCHES)
    return renderer.capabilities.is_upgrade and not has_values


def add_kept_values_gap(report: WhatIfReport, release: str, namespace_name: str) -> WhatIfReport:
    """Return `report` with the gap. It decides where the defaults free quota, which the kept values might not."""
    names = {
        namespace.name
        for namespace in report.namespaces
        if isinstance(namespace, EvaluatedNamespace) and namespace.quotas and any(map(_is_reduction, namespace.changes))
    }
    message = (
        f"could not read the values of release {release}, which helm upgrade keeps if it is given none; "
        "pass your values, or Helm's --reset-then-reuse-values or --reset-values"
    )
    gap = MissingData("helm-values", namespace_name, message, affects_verdict=bool(names))
    report = replace(report, missing_data=[*report.missing_data, gap])
    return report if gap.cause in report.ignored else cap_verdict(report, "unknown", names)


def _is_reduction(change: ObjectChange) -> bool:
    cost_before, cost = change.pod_cost_before or {}, change.pod_cost or {}
    return (
        change.action == "delete"
        or (change.replicas or 0) < (change.replicas_before or 0)
        or any(cost.get(key, 0) < amount for key, amount in cost_before.items())
    )
