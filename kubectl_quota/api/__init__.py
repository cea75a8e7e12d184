"""The Python API, which the commands call too. It prints nothing and changes no process-wide state."""

lazy from kubectl_quota.api.capacity import get_capacity
lazy from kubectl_quota.api.chart import render_chart
lazy from kubectl_quota.api.drain import evaluate_drain
lazy from kubectl_quota.api.explain import explain_offline, explain_rejections
lazy from kubectl_quota.api.history import attach_prometheus
lazy from kubectl_quota.api.inputs import connect, load_manifests, open_snapshot
lazy from kubectl_quota.api.policy import evaluate_policy
lazy from kubectl_quota.api.rightsize import recommend_resources
lazy from kubectl_quota.api.snapshot import take_snapshot
lazy from kubectl_quota.api.suggest import suggest_quota
lazy from kubectl_quota.api.usage import get_usage
lazy from kubectl_quota.api.whatif import evaluate_manifests
lazy from kubectl_quota.sources.helm.options import Chart
lazy from kubectl_quota.sources.prometheus.options import Prometheus

__all__ = [
    "Chart",
    "Prometheus",
    "attach_prometheus",
    "connect",
    "evaluate_drain",
    "evaluate_manifests",
    "evaluate_policy",
    "explain_offline",
    "explain_rejections",
    "get_capacity",
    "get_usage",
    "load_manifests",
    "open_snapshot",
    "recommend_resources",
    "render_chart",
    "suggest_quota",
    "take_snapshot",
]
