"""Reduce the series of pods, current and replaced, to the history of each workload's containers."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from math import ceil

import msgspec

from kubectl_quota.controllers.generated_names import find_owner_by_name
from kubectl_quota.errors import PluginError
from kubectl_quota.findings.text_format import join_items
from kubectl_quota.model import kinds
from kubectl_quota.model.history import ContainerHistory
from kubectl_quota.model.metadata import ResourceList
from kubectl_quota.model.quantity import ONE, Quantity, build_quantity, round_up
from kubectl_quota.sources.prometheus.promql import CPU_METRIC, HOUR_SECONDS, MEMORY_METRIC, OWNER_METRIC, PARENT_LABELS
from kubectl_quota.sources.prometheus.reply import Series
from kubectl_quota.state.namespace_index import NamespaceIndex

type Results = Mapping[str, Sequence[Series]]
"""The series of each query, by the name that the reader gave it."""

_TREND_LENGTH = 8
_PERCENTILE = 0.95
_MAX_STARTUP_HOURS = 3
_KINDS_BY_NAME = {kind.name: kind for kind in (kinds.POD, kinds.REPLICA_SET, kinds.REPLICATION_CONTROLLER, kinds.JOB)}


class _OwnerResolver:
    def __init__(self, index: NamespaceIndex, owner_series: Sequence[Series]) -> None:
        self._index = index
        self._owners: dict[tuple[str, str], tuple[str, str]] = {}
        for labels in (series.metric for series in owner_series):
            owner = labels.get("owner_kind", ""), labels.get("owner_name", "")
            for kind, label in {"Pod": "pod", **PARENT_LABELS}.items():
                if label in labels and owner[0] not in ("", "<none>"):
                    self._owners[kind, labels[label]] = owner

    def resolve_workload(self, pod_name: str) -> str:
        """Return the Kind/name of the workload of a pod. Where its owner series is absent, the name decides."""
        current = "Pod", pod_name
        for _ in range(2):  # such as a ReplicaSet, and then a Deployment
            if current[0] in _KINDS_BY_NAME:
                current = self._owners.get(current) or self._infer_owner(*current)
        return "/".join(current)

    def _infer_owner(self, kind_name: str, name: str) -> tuple[str, str]:
        ref = _KINDS_BY_NAME[kind_name].build_ref(name)
        if live := self._index.find_object(ref):
            ref = live.owner or ref
        elif owner := find_owner_by_name(self._index, ref):
            ref = owner.ref
        return ref.kind, ref.name


class _Samples(msgspec.Struct):
    """The samples of one container in all the pods of a workload."""

    hourly: dict[str, dict[float, float]] = msgspec.field(default_factory=lambda: defaultdict(dict))
    """By resource and time, the highest of its pods."""
    pod_hours: dict[str, int] = {}
    pod_p95: dict[str, float] = {}
    oom_limits: list[float] = []
    pod_prefixes: set[str] = set()


def summarize_workloads(
    index: NamespaceIndex, results: Results, start_time: int, window_hours: int
) -> dict[str, dict[str, ContainerHistory]]:
    """Return the history by workload and container. Raise if `results` lack a required series."""
    _check_results(results)
    resolve_workload = cache(_OwnerResolver(index, results["owners"]).resolve_workload)
    samples: dict[tuple[str, str], _Samples] = defaultdict(_Samples)
    total_series: dict[tuple[str, str, str], list[Series]] = defaultdict(list)

    def select_samples(series: Series) -> tuple[str, _Samples]:
        pod, container = series.metric.get("pod", ""), series.metric.get("container", "")
        selected = samples[resolve_workload(pod), container]
        selected.pod_prefixes.add(pod.rpartition("-")[0])
        return pod, selected

    @cache  # many workloads can share a prefix
    def sum_totals(container: str, prefixes: frozenset[str]) -> dict[str, list[float]]:
        return {
            resource: values
            for resource in ("cpu", "memory")
            if (values := _sum_series(*total_series[resource, prefix, container] for prefix in sorted(prefixes)))
        }

    for resource in ("cpu", "memory"):
        for series in results[f"hourly {resource}"]:
            pod, selected = select_samples(series)
            selected.pod_hours[pod], highest = len(series.values), selected.hourly[resource]
            highest |= {time: value for time, value in series.values if value > highest.get(time, -1)}
        for series in results.get(f"total {resource}", ()):
            total_series[resource, series.metric.get("prefix", ""), series.metric.get("container", "")].append(series)
    for series in results["cpu p95"]:
        pod, selected = select_samples(series)
        selected.pod_p95[pod] = series.value[1]
    for series in results["oom limits"]:
        select_samples(series)[1].oom_limits.append(series.value[1])
    workloads: dict[str, dict[str, ContainerHistory]] = defaultdict(dict)
    for (workload, container), selected in sorted(samples.items()):
        if selected.pod_p95 and selected.hourly["memory"]:
            totals = sum_totals(container, frozenset(selected.pod_prefixes))
            workloads[workload][container] = _summarize_samples(selected, totals, start_time, window_hours)
    return dict(workloads)


def summarize_peak(results: Results) -> ResourceList:
    _require_series({CPU_METRIC: results["peak cpu"], MEMORY_METRIC: results["peak memory"]})
    return {resource: _to_quantity(resource, results[f"peak {resource}"][0].value[1]) for resource in ("cpu", "memory")}


def _check_results(results: Results) -> None:
    pod_owners = [series for series in results["owners"] if "pod" in series.metric]
    _require_series(
        {CPU_METRIC: results["hourly cpu"], MEMORY_METRIC: results["hourly memory"], OWNER_METRIC: pod_owners}
    )
    if not results["cpu p95"]:
        raise PluginError(f"it has no two samples of {CPU_METRIC} within 5 minutes")
    if len(clusters := sorted({series.metric["cluster"] for series in pod_owners if "cluster" in series.metric})) > 1:
        raise PluginError(
            f"it holds the clusters {join_items(clusters)}; choose one with --prometheus-selector cluster=NAME"
        )


def _require_series(series_by_metric: Mapping[str, Sequence[Series]]) -> None:
    if missing := [metric for metric, series in series_by_metric.items() if not series]:
        raise PluginError(f"it has no {join_items(missing, last=' or ')} for this namespace")


def _summarize_samples(
    samples: _Samples, totals: Mapping[str, Sequence[float]], start_time: int, window_hours: int
) -> ContainerHistory:
    cpu, memory = samples.hourly["cpu"], samples.hourly["memory"]
    # The point at `start_time` is for the hour before the window.
    memory_peak = max((value for time, value in memory.items() if time > start_time), default=0)
    return ContainerHistory(
        measured_hours=max(0, len(cpu.keys() & memory.keys()) - 1),  # the first hour is partial
        cpu_p95=_to_quantity("cpu", _select_p95(samples)),
        memory_peak=_to_quantity("memory", memory_peak),
        cpu_trend=_compute_trend(cpu, start_time, window_hours),
        oom_limit=_to_quantity("memory", max(samples.oom_limits)) if samples.oom_limits else None,
        total_p95={
            resource: _to_quantity(resource, values[ceil((len(values) - 1) * _PERCENTILE)])
            for resource, values in totals.items()
        },
        total_peak={resource: _to_quantity(resource, values[-1]) for resource, values in totals.items()},
    )


def _select_p95(samples: _Samples) -> float:
    """Return the highest p95 of the pods. That of a new pod is its start-up burst, so a few such pods are ignored."""
    hours = {pod: samples.pod_hours.get(pod, 1) for pod in samples.pod_p95}
    established = [pod for pod in hours if hours[pod] > _MAX_STARTUP_HOURS]
    is_representative = sum(map(hours.__getitem__, established)) >= sum(hours.values()) * _PERCENTILE
    return max(samples.pod_p95[pod] for pod in (established if is_representative else hours))


def _sum_series(series_list: Iterable[Series]) -> list[float]:
    """Return the sum of `series_list` at each time, in ascending order of value."""
    sums: dict[float, float] = {}
    for series in series_list:
        sums |= {time: value + sums.get(time, 0) for time, value in series.values} if sums else series.values
    return sorted(sums.values())


def _compute_trend(hourly: Mapping[float, float], start_time: int, window_hours: int) -> list[int | None]:
    parts: list[list[float]] = [[] for _ in range(_TREND_LENGTH)]
    for time, value in hourly.items():
        if 0 <= (hour := int(time - start_time) // HOUR_SECONDS - 1) < window_hours:
            parts[hour * _TREND_LENGTH // window_hours].append(value)
    return [round(sum(part) / len(part) * ONE) if part else None for part in parts]


def _to_quantity(resource: str, value: float) -> Quantity:
    """Return `value` in whole millicores, or rounded up to a whole Mi."""
    return build_quantity(resource, round(value * ONE) if resource == "cpu" else round_up(ceil(value), 2**20) * ONE)
