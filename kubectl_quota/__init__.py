"""A kubectl and oc plugin that evaluates quotas as the API server would. docs/api.md describes the Python API."""

lazy from kubectl_quota.api import (
    connect,
    evaluate_manifests,
    explain_rejections,
    get_usage,
    load_manifests,
    open_snapshot,
    suggest_quota,
)
lazy from kubectl_quota.errors import PluginError

__version__ = "0.2.0"
__all__ = [
    "PluginError",
    "connect",
    "evaluate_manifests",
    "explain_rejections",
    "get_usage",
    "load_manifests",
    "open_snapshot",
    "suggest_quota",
]
