"""Complete the findings of one namespace with the consumers of each key that has a deficit."""

from collections.abc import Iterator, Sequence
from copy import replace
from typing import NamedTuple

from kubectl_quota.admission.quota_evaluators import get_counted_kind
from kubectl_quota.admission.resource_vector import QuotaResourceKey
from kubectl_quota.commands.explain.diagnosis import NamespaceDiagnosis
from kubectl_quota.commands.explain.needless_increase import replace_needless_increases
from kubectl_quota.commands.explain.workload_diagnosis import WorkloadDiagnosis
from kubectl_quota.controllers.workload_state import has_pending_status
from kubectl_quota.evaluation.checks.policy_lint import lint_policy
from kubectl_quota.evaluation.checks.reclaimable import list_reclaimable_groups
from kubectl_quota.evaluation.report_builder import (
    build_limit_range_report,
    build_quota_report,
    build_workload_report,
    set_consumers,
)
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.report_schema import NamespaceReport, QuotaReport, WorkloadReport
from kubectl_quota.model import kinds
from kubectl_quota.model.missing_data import MissingData
from kubectl_quota.remediation.kubectl_command import KubectlCommandBuilder
from kubectl_quota.state.namespace_policy import NamespacePolicy
from kubectl_quota.state.queries import ListQuery
from kubectl_quota.state.query_planner import QueryTask, build_usage_queries


class UsageChanged(Exception):
    """A quota's usage changed while its pods were being read, so the two do not add up."""


class NamespaceResult(NamedTuple):
    report: NamespaceReport | None
    findings: list[Finding]
    missing_data: list[MissingData]


def build_namespace_result(
    diagnosis: NamespaceDiagnosis, findings: Sequence[Finding], kubectl: KubectlCommandBuilder, verify_usage: bool
) -> QueryTask[NamespaceResult]:
    policy, index = diagnosis.policy, diagnosis.policy.index
    if verify_usage:
        yield from _verify_usage(diagnosis)
    findings = _add_lint_warnings(policy, list({id(finding): finding for finding in findings}.values()))
    deficits = (*finding.deficits for finding in findings)
    deficit_keys = {(deficit.quota, deficit.resource) for deficit in deficits} & policy.available_quota.keys()
    yield [*build_usage_queries(index.cache, index.name, (key for _, key in deficit_keys))]
    policy = replace(policy, index=index.get_current())
    report = NamespaceReport(
        index.name,
        list(map(_build_workload_row, diagnosis.diagnoses)),
        list(_build_quota_rows(policy, deficit_keys)),
        list(map(build_limit_range_report, policy.limit_ranges)),
    )
    reclaimable = list(list_reclaimable_groups(policy, sorted(deficit_keys)))
    findings = replace_needless_increases(findings, policy, report.quotas, reclaimable, kubectl)
    return NamespaceResult(report, [*findings, *(group.finding for group in reclaimable)], diagnosis.missing_data)


def _verify_usage(diagnosis: NamespaceDiagnosis) -> QueryTask[None]:
    """Read the quotas again if a pending workload fits: a pod created after the first read would hide its deficit."""
    index, quotas = diagnosis.policy.index, diagnosis.policy.index.list_objects(kinds.QUOTA)
    fitting = (item.demand.state for item in diagnosis.diagnoses if not item.is_rejected)
    if quotas and not index.cache.offline and any(has_pending_status(state.workload) for state in fitting):
        yield [ListQuery(kinds.QUOTA, index.name, is_reread=True, optional=True)]
        reread = index.cache.reread_objects
        if any(reread.get((index.name, quota.ref), quota).status != quota.status for quota in quotas):
            raise UsageChanged


def _add_lint_warnings(policy: NamespacePolicy, findings: Sequence[Finding]) -> list[Finding]:
    """Return `findings` with the related warnings about `policy`: 900m of memory, say, may be the whole cause."""
    linted = lint_policy(policy) if findings else ()
    warnings = [lint for lint in linted if lint.severity == "warning" and lint.code != FindingCode.NO_DEFAULTS]

    def add_warnings(finding: Finding) -> Finding:
        related = (
            warning.message
            for warning in warnings
            if set(warning.responsible) & set(finding.responsible) and set(warning.resources) & set(finding.resources)
        )
        return replace(finding, details=[*finding.details, *related])

    return list(map(add_warnings, findings))


def _build_workload_row(diagnosis: WorkloadDiagnosis) -> WorkloadReport:
    demand, result = diagnosis.demand, diagnosis.result
    return build_workload_report(demand, result.usage_budgets[demand], result.rollouts.get(demand))


def _build_quota_rows(policy: NamespacePolicy, deficit_keys: set[QuotaResourceKey]) -> Iterator[QuotaReport]:
    for quota in policy.quotas:
        report = build_quota_report(quota)
        for row in report.resources:
            if (quota.ref, row.name) in deficit_keys and get_counted_kind(row.name, policy.index.cache.rest_mapper):
                set_consumers(row, policy.index.get_usage_by_owner(quota, row.name))
        yield report
