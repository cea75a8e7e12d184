"""`usage --release`: the part of a namespace's report that is about one Helm release or Argo CD application."""

from collections.abc import Sequence
from copy import replace

from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.report_schema import QuotaReport, UsageNamespace
from kubectl_quota.state.namespace_index import NamespaceIndex
from kubectl_quota.state.release_members import group_by_release


def select_release(
    index: NamespaceIndex, release: str, report: UsageNamespace, findings: Sequence[Finding]
) -> tuple[UsageNamespace, list[Finding]]:
    """Return `report` and `findings` limited to `release`. `report.release` stays None if it has no object here."""
    if not (members := group_by_release(index).get(release)):
        return report, []

    def select_consumers(quota: QuotaReport) -> QuotaReport:
        rows = [
            replace(row, consumers=[item for item in row.consumers if item.object in members])
            for row in quota.resources
        ]
        return replace(quota, resources=rows)

    workloads = [workload for workload in report.workloads if workload.object in members]
    quotas = list(map(select_consumers, report.quotas))
    # A finding about a quota or a LimitRange concerns every release.
    selected = [finding for finding in findings if finding.object in members or finding.object in finding.responsible]
    return replace(report, workloads=workloads, quotas=quotas, release=release), selected
