"""A usage report as Prometheus gauges, which docs/metrics.md defines."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime

import msgspec
from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric

from kubectl_quota.findings.report_schema import NAMESPACE_STATES, ContextReport, Report, UsageNamespace, WorkloadReport

_READ_ERROR_CAUSES = ("forbidden", "unavailable", "malformed")


def _count_reachable_replicas(workload: WorkloadReport) -> int | None:
    if workload.max_replicas is None or workload.replicas_that_fit is None:
        return workload.max_replicas
    return min(workload.max_replicas, max(workload.pods, workload.replicas_that_fit))


# A workload whose value is None has no sample.
_WORKLOAD_GAUGES: dict[str, tuple[str, Callable[[WorkloadReport], int | None]]] = {
    "pods_that_fit": (
        "How many more pods of the workload the quotas admit.",
        lambda workload: workload.additional_pod_count,
    ),
    "next_rollout_stuck": (
        "1 if the next rollout or restart of the workload would not finish.",
        lambda workload: workload.next_rollout and workload.next_rollout == "stuck",
    ),
    "reachable_replicas": ("The replicas that the autoscaler can reach under the quotas.", _count_reachable_replicas),
    "max_replicas": ("The maximum of the autoscaler.", lambda workload: workload.max_replicas),
}


class StaticCollector(msgspec.Struct, frozen=True):
    metrics: Sequence[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.metrics


def format_usage_prometheus(report: Report, now: float) -> str:
    """Return `report`, which was read at the Unix time `now`, in Prometheus' text format."""
    read_times = get_read_times(report, now)
    status_metrics = build_status_metrics({name: name in read_times for name in list_contexts(report)}, read_times)
    return generate_latest(StaticCollector([*status_metrics, *build_usage_metrics(report)])).decode()


def list_contexts(report: Report) -> dict[str, ContextReport]:
    rows = report.contexts or [ContextReport(report.context or "", report.snapshot_taken)]
    return {row.name: row for row in rows}


def get_read_times(report: Report, now: float) -> dict[str, float]:
    """Return the Unix time of the data of each context that `report` could read: its snapshot's, or `now`."""
    return {
        name: datetime.fromisoformat(row.snapshot_taken).timestamp() if row.snapshot_taken else now
        for name, row in list_contexts(report).items()
        if row.error is None
    }


def build_status_metrics(is_up: Mapping[str, bool], read_times: Mapping[str, float]) -> Iterator[Metric]:
    samples = {(context,): value for context, value in is_up.items()}
    yield _build_gauge("up", "1 if the last read of the context succeeded.", (), samples)
    timestamps = {(context,): value for context, value in read_times.items()}
    yield _build_gauge("last_success_timestamp_seconds", "When the context was last read.", (), timestamps)


def build_usage_metrics(report: Report) -> Iterator[Metric]:
    namespaces = [row for row in report.namespaces if isinstance(row, UsageNamespace)]
    states = {(row.context, row.name, state): row.state == state for row in namespaces for state in NAMESPACE_STATES}
    yield _build_gauge("namespace_state", "1 for the state that the namespace is in.", ("namespace", "state"), states)
    for name, (description, get_value) in _WORKLOAD_GAUGES.items():
        samples = {
            (row.context, row.name, workload.object): get_value(workload)
            for row in namespaces
            for workload in row.workloads
        }
        yield _build_gauge(f"workload_{name}", description, ("namespace", "workload"), samples)
    findings = Counter(
        (finding.context, finding.namespace, finding.object, str(finding.code), finding.severity)
        for finding in report.findings
        if finding.severity != "note"
    )
    labels = ("namespace", "object", "cause", "severity")
    yield _build_gauge("findings", "The errors and warnings about the object.", labels, findings)
    gaps = Counter({(context, cause): 0 for context in list_contexts(report) for cause in _READ_ERROR_CAUSES})
    gaps.update((gap.context or "", gap.cause) for gap in report.missing_data)
    yield _build_gauge("gaps", "The gaps in what could be read.", ("cause",), gaps)


def _build_gauge[Key: tuple[str | None, ...]](
    name: str, description: str, labels: Sequence[str], samples: Mapping[Key, float | None]
) -> Metric:
    """Return a gauge whose `samples` are keyed by the context and the values of `labels`."""
    gauge = GaugeMetricFamily(f"kubectl_quota_{name}", description, labels=["context", *labels])
    for label_values, value in samples.items():
        if value is not None:
            gauge.add_metric([label_value or "" for label_value in label_values], value)
    return gauge
