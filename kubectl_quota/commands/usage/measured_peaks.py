"""Add the measured history of a namespace to its usage report."""

from copy import replace

from kubectl_quota.evaluation.report_builder import build_amounts
from kubectl_quota.findings.report_schema import UsageNamespace, WorkloadReport
from kubectl_quota.model.history import NamespaceHistory


def add_peaks(report: UsageNamespace, history: NamespaceHistory | None) -> UsageNamespace:
    if not history:
        return report
    workloads = [_add_workload_peak(workload, history) for workload in report.workloads]
    peak = None if report.release else build_amounts(history.peak)
    return replace(report, workloads=workloads, peak=peak, window_hours=history.window_hours)


def _add_workload_peak(workload: WorkloadReport, history: NamespaceHistory) -> WorkloadReport:
    if not (containers := history.workloads.get(workload.object, {}).values()):
        return workload
    cpu = sum(container.total_p95.get("cpu", container.cpu_p95 * workload.pods) for container in containers)
    memory = sum(container.memory_peak for container in containers) * workload.pods
    return replace(workload, peak=build_amounts({"cpu": cpu, "memory": memory}))
