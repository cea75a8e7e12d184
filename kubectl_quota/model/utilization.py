"""The utilization targets of a HorizontalPodAutoscaler, which make its replica count depend on requests."""

from typing import NamedTuple

from kubectl_quota.model.workload_types import HorizontalPodAutoscaler

_DEFAULT_CPU_PERCENT = 80


class UtilizationTarget(NamedTuple):
    percent: int
    container: str = ""
    """Empty if the target is for the sum of all containers."""


def list_utilization_targets(hpa: HorizontalPodAutoscaler, resource: str) -> list[UtilizationTarget]:
    if not hpa.spec.metrics:
        return [UtilizationTarget(_DEFAULT_CPU_PERCENT)] if resource == "cpu" else []
    metrics = filter(None, (metric.resource or metric.container_resource for metric in hpa.spec.metrics))
    return [
        UtilizationTarget(percent, metric.container)
        for metric in metrics
        if metric.name == resource and (percent := metric.target.average_utilization or 0) > 0
    ]
