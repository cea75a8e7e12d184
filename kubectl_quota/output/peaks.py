"""The measured peak of each namespace, beside the requests of its pods."""

from collections.abc import Sequence

from kubectl_quota.findings.messages.rightsize import format_hours
from kubectl_quota.findings.report_schema import UsageNamespace
from kubectl_quota.output.tables import EMPTY_CELL, Columns, format_amounts, write_table
from kubectl_quota.output.text_writer import TextWriter


def write_peaks(writer: TextWriter, namespaces: Sequence[UsageNamespace]) -> None:
    if not (measured := [namespace for namespace in namespaces if namespace.peak]):
        return
    has_contexts = len({namespace.context for namespace in measured}) > 1
    rows = []
    for namespace in measured:
        row: Columns = {"NAMESPACE": namespace.name, "CONTEXT": (has_contexts and namespace.context) or EMPTY_CELL}
        for resource, peak in (namespace.peak or {}).items():
            requested = sum(workload.held.get(f"requests.{resource}", 0) for workload in namespace.workloads)
            titles = f"{resource.upper()} REQUESTED", f"{resource.upper()} PEAK"
            row |= dict(zip(titles, format_amounts(resource, requested, peak), strict=True))
        rows.append(row)
    write_table(writer, rows, f"Peak use in the last {format_hours(measured[0].window_hours or 0)}")
