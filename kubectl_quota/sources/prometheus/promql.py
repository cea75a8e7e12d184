"""The PromQL for one namespace. The number of queries does not depend on its workloads."""

import json
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from kubectl_quota.errors import PluginError
from kubectl_quota.model.quantity import divide_up

CPU_METRIC = "container_cpu_usage_seconds_total"
MEMORY_METRIC = "container_memory_working_set_bytes"
OWNER_METRIC = "kube_pod_owner"
PARENT_LABELS = {"ReplicaSet": "replicaset", "ReplicationController": "replicationcontroller", "Job": "job_name"}
"""For each kind between a pod and its workload, the label that names it in its owner series."""
HOUR_SECONDS = 3600
_RESOLUTION_SECONDS = 300  # a rate needs two scrapes in its window
_MAX_POINTS = 10_000  # Prometheus refuses more than 11,000 for one series
_MAX_POD_PREFIX_LENGTH = 58
_MATCHER = re.compile(r'\s*([a-zA-Z_]\w*)\s*(!?=)\s*(?:"([^"]*)"|([^"=~].*?))\s*', re.ASCII)


class Expression(NamedTuple):
    text: str
    step_seconds: int = 0
    """The step of a range query over the window, or 0 for an instant query at its end."""


def parse_selector(text: str) -> list[str]:
    """Return the PromQL matchers for `text`, such as "cluster=east,env!=dev"."""
    matchers = []
    for clause in text.split(","):
        if not (match := _MATCHER.fullmatch(clause)):
            raise PluginError("--prometheus-selector must be labels with values, such as cluster=east,env=prod")
        matchers.append(f"{match[1]}{match[2]}{_quote_string(match[4] or match[3])}")
    return matchers


def _quote_string(value: str) -> str:
    """PromQL accepts the escapes of JSON, except for surrogate pairs."""
    return json.dumps(value.encode(errors="replace").decode(), ensure_ascii=False)


class ExpressionBuilder:
    """Each expression reduces with `max` first, so that a second scrape job does not double a sum."""

    def __init__(self, namespace: str, matchers: Sequence[str], window_hours: int) -> None:
        self._scope = ",".join([f"namespace={_quote_string(namespace)}", *matchers])
        self._containers = f'{self._scope},container!="",container!="POD"'  # without the pod-level series
        self._window_hours, self._window = window_hours, f"{window_hours}h"

    def _build_use(self, resource: str, seconds: int = _RESOLUTION_SECONDS, matcher: str = "") -> str:
        """Return the mean CPU or the highest memory of each container over `seconds`."""
        function, metric = ("rate", CPU_METRIC) if resource == "cpu" else ("max_over_time", MEMORY_METRIC)
        return f"max by (pod,container) ({function}({metric}{{{self._containers}{matcher}}}[{seconds}s]))"

    def build_hourly_use(self, resource: str) -> Expression:
        """Unlike a subquery, these ranges hold every sample, so they miss no spike."""
        return Expression(self._build_use(resource, HOUR_SECONDS), HOUR_SECONDS)

    def build_cpu_p95(self) -> Expression:
        return Expression(f"quantile_over_time(0.95, {self._build_use('cpu')}[{self._window}:{_RESOLUTION_SECONDS}s])")

    def build_peak(self, resource: str) -> Expression:
        return Expression(f"max_over_time(sum({self._build_use(resource)})[{self._window}:{_RESOLUTION_SECONDS}s])")

    def build_total_use(self, resource: str, workload_names: Collection[str]) -> Expression:
        """Return the use of the pods of `workload_names`, summed by container and by the prefix of the pod's name."""
        prefixes = "|".join(sorted(name[:_MAX_POD_PREFIX_LENGTH].replace(".", r"\.") for name in workload_names))
        use = self._build_use(resource, matcher=f",pod=~{_quote_string(f'({prefixes}).*')}")
        text = f'sum by (prefix,container) (label_replace({use}, "prefix", "$1", "pod", "(.*)-[^-]*"))'
        step = divide_up(self._window_hours * HOUR_SECONDS, _MAX_POINTS * _RESOLUTION_SECONDS) * _RESOLUTION_SECONDS
        if step > _RESOLUTION_SECONDS:
            text = f"max_over_time({text}[{step}s:{_RESOLUTION_SECONDS}s])"
        return Expression(text, step)

    def build_owners(self) -> Expression:
        """Return the owners of pods, and of the kinds in `PARENT_LABELS`."""
        parts = []
        for kind, label in {"Pod": "pod", **PARENT_LABELS}.items():
            series = f'kube_{kind.lower()}_owner{{{self._scope},owner_is_controller!="false"}}'
            parts.append(f"max by (cluster,{label},owner_kind,owner_name) (max_over_time({series}[{self._window}]))")
        return Expression(" or ".join(parts))

    def build_oom_limits(self) -> Expression:
        """Return the memory limit of each container that was OOM-killed, or 0 if the limit was not recorded."""
        reasons = [
            f'kube_pod_container_status_{name}_reason{{{self._scope},reason="OOMKilled"}}'
            for name in ("last_terminated", "terminated")
        ]
        limits = f'kube_pod_container_resource_limits{{{self._scope},resource="memory"}}'
        # A StatefulSet reuses the name of a pod, so only the limit beside the kill counts.
        killed_limits = f"{limits} and on (pod,container) ({reasons[0]} > 0 or {reasons[1]} > 0)"
        kills = " or ".join(f"max_over_time({reason}[{self._window}]) > 0" for reason in reasons)
        return Expression(
            f"max by (pod,container) (max_over_time(({killed_limits})[{self._window}:{_RESOLUTION_SECONDS}s]))"
            f" or 0 * max by (pod,container) ({kills})"
        )
