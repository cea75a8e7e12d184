"""The usage of each quota by consumer, and the findings about a live namespace."""

import difflib
from collections.abc import Iterator
from copy import replace

import msgspec

from kubectl_quota.admission.quota_evaluators import get_counted_kind
from kubectl_quota.commands.usage.measured_peaks import add_peaks
from kubectl_quota.commands.usage.release_filter import select_release
from kubectl_quota.commands.usage.triage import sort_namespaces, triage_namespace
from kubectl_quota.commands.usage.workload_headroom import MEASURED_RESOURCES, WorkloadHeadroom
from kubectl_quota.errors import PluginError
from kubectl_quota.evaluation.checks.policy_lint import lint_policy
from kubectl_quota.evaluation.checks.reclaimable import check_over_reservation, find_reclaimable_objects
from kubectl_quota.evaluation.checks.silent_failures import check_silent_failures, remove_unenforced_quotas
from kubectl_quota.evaluation.checks.threshold import check_threshold
from kubectl_quota.evaluation.report_builder import (
    build_common_fields,
    build_limit_range_report,
    build_quota_report,
    set_consumers,
)
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding, build_finding
from kubectl_quota.findings.message import Message
from kubectl_quota.findings.messages.usage import ManagedLimitRange, ManagedQuotaExhausted, UsageDrift
from kubectl_quota.findings.report_schema import QuotaReport, Report, ResourceReport, UsageNamespace
from kubectl_quota.findings.text_format import join_items
from kubectl_quota.model import kinds
from kubectl_quota.model.core_types import FAILED_CREATE
from kubectl_quota.state.managed_by import find_manager
from kubectl_quota.state.namespace_index import NamespaceIndex
from kubectl_quota.state.namespace_loader import load_namespaces
from kubectl_quota.state.namespace_policy import NamespacePolicy, build_namespace_policy, build_no_quota_finding
from kubectl_quota.state.object_cache import ObjectCache
from kubectl_quota.state.peak_usage import build_history_queries
from kubectl_quota.state.queries import ListQuery
from kubectl_quota.state.query_planner import QueryTask, build_metrics_queries
from kubectl_quota.state.release_members import build_release_error


class UsageOptions(msgspec.Struct, frozen=True):
    namespace: str
    all_namespaces: bool = False
    quota: str | None = None
    fail_above: float | None = None
    sources: bool = False
    """Whether to report the source of each amount of each pod."""
    release: str | None = None


def build_usage_report(cache: ObjectCache, options: UsageOptions) -> QueryTask[Report]:
    names, is_cluster_wide, missing_data = yield from load_namespaces(
        cache, options.namespace, options.all_namespaces, build_metrics_queries
    )
    usages = [_NamespaceUsage(build_namespace_policy(NamespaceIndex(cache, name)), options) for name in names]
    yield list(dict.fromkeys(*usage.list_queries(None if is_cluster_wide else usage.name) for usage in usages))
    yield build_history_queries(cache, names, containers=not options.all_namespaces)
    results = [usage.build_report() for usage in usages]
    if options.release and not (results := [result for result in results if result[0].release]):
        raise build_release_error(options.release, [NamespaceIndex(cache, name) for name in names])
    missing_data += [*usage.headroom.missing_data for usage in usages]
    # Without its pods a namespace would read as ok. --fail-above needs only the quota's status.
    pod_errors = filter(None, (cache.get_read_error(kinds.POD, name) for name in names if options.fail_above is None))
    missing_data += [replace(gap, affects_verdict=True) for gap in set(pod_errors)]
    namespaces = sort_namespaces(add_peaks(namespace, cache.history.get(namespace.name)) for namespace, _ in results)
    findings_by_namespace = {namespace.name: findings for namespace, findings in results}
    findings = [*findings_by_namespace[namespace.name] for namespace in namespaces]
    return Report(kind="UsageReport", namespaces=[*namespaces], **build_common_fields(cache, findings, missing_data))


class _NamespaceUsage:
    """One namespace. Headroom is computed under all its quotas, even if `options.quota` selects one."""

    def __init__(self, policy: NamespacePolicy, options: UsageOptions) -> None:
        self._policy, self._index, self._threshold = policy, policy.index, options.fail_above
        self.name, self._release = policy.index.name, options.release
        self._selected = _select_quota(policy, options.quota) if options.quota else policy
        self.headroom = WorkloadHeadroom(remove_unenforced_quotas(policy), options.sources)
        self._quotas = list(self._build_quota_reports())
        rows = ((quota.object, row) for quota in self._quotas for row in quota.resources)
        self._miscounted_rows = [(ref, row) for ref, row in rows if self._is_miscounted(row)]

    def list_queries(self, scope: str | None) -> Iterator[ListQuery]:
        """Yield what `build_report` needs to confirm a finding, as queries in `scope`."""
        if self._miscounted_rows:
            yield ListQuery(kinds.QUOTA, scope, is_reread=True, optional=True)
        if self.headroom.needs_events:
            yield ListQuery(kinds.EVENT, scope, reason=FAILED_CREATE, optional=True)

    def build_report(self) -> tuple[UsageNamespace, list[Finding]]:
        findings = list(self._list_findings())
        limit_ranges = list(map(build_limit_range_report, self._policy.limit_ranges))
        context = self._index.cache.context or None
        report = UsageNamespace(
            self.name, self.headroom.workloads, self._quotas, limit_ranges, context=context, state="ok", reason=None
        )
        if self._release:
            report, findings = select_release(self._index, self._release, report, findings)
        state, reason = triage_namespace(report, findings)
        return replace(report, state=state, reason=reason), findings

    def _build_quota_reports(self) -> Iterator[QuotaReport]:
        for quota in self._selected.quotas:
            report = build_quota_report(quota)
            for row in report.resources:
                set_consumers(row, self._index.get_usage_by_owner(quota, row.name) if row.enforced else {})
            yield report

    def _is_miscounted(self, row: ResourceReport) -> bool:
        if row.unattributed == (row.used_elsewhere or 0):
            return False
        kind = get_counted_kind(row.name, self._index.cache.rest_mapper)
        return kind is not None and self._index.cache.has_complete_list(kind, self.name)

    def _list_findings(self) -> Iterator[Finding]:
        if not self._policy.quotas:
            yield build_no_quota_finding(self._policy)
        if self._threshold is not None:
            yield from check_threshold(self.name, self._quotas, self._threshold)
        yield from self._list_workload_findings()
        yield from check_silent_failures(self._selected)
        yield from lint_policy(self._selected)
        yield from self._check_drift()
        yield from self._check_managed_quotas()
        yield from find_reclaimable_objects(self._selected, self._selected.available_quota)
        for resource in MEASURED_RESOURCES:
            yield from check_over_reservation(self.name, self.headroom.workloads, resource)

    def _list_workload_findings(self) -> Iterator[Finding]:
        hidden_quotas = self._policy.quotas_by_ref.keys() - self._selected.quotas_by_ref.keys()
        managers = {str(limit_range.ref): find_manager(limit_range) for limit_range in self._policy.limit_ranges}
        for finding in self.headroom.list_findings():
            if not finding.responsible or not hidden_quotas.issuperset(finding.responsible):
                notes = [ManagedLimitRange(ref, tool) for ref in finding.responsible if (tool := managers.get(ref))]
                yield replace(finding, details=[*finding.details, *notes])

    def _check_drift(self) -> Iterator[Finding]:
        """Report each miscounted row, unless its usage changed while the objects were being listed."""
        for ref, row in self._miscounted_rows:
            quota = self._selected.quotas_by_ref[ref].object
            reread_quota = self._index.cache.reread_objects.get((self.name, quota.ref))
            if reread_quota is None or reread_quota.status.used.get(row.name) == row.used:
                object_usage = sum(consumer.amount for consumer in row.consumers)
                message = UsageDrift(ref, row.name, row.used - (row.used_elsewhere or 0), object_usage)
                yield self._build_finding(FindingCode.DRIFT, ref, [row.name], message)

    def _check_managed_quotas(self) -> Iterator[Finding]:
        """Report where to change an exhausted quota whose manager would revert an edit."""
        for quota in self._quotas:
            exhausted = {row.name: row.hard for row in quota.resources if row.enforced and row.free <= 0}
            if exhausted and (manager := find_manager(self._selected.quotas_by_ref[quota.object].object)):
                message = ManagedQuotaExhausted(quota.object, list(exhausted.items()), manager)
                yield self._build_finding(FindingCode.MANAGED_QUOTA, quota.object, list(exhausted), message)

    def _build_finding(self, code: FindingCode, quota_ref: str, resources: list[str], message: Message) -> Finding:
        return build_finding(code, self.name, quota_ref, message, responsible=[quota_ref], resources=resources)


def _select_quota(policy: NamespacePolicy, argument: str) -> NamespacePolicy:
    """Return `policy` with only the quota that `argument` names, as NAME or KIND/NAME."""
    name = argument.rpartition("/")[2]
    if matches := [quota for quota in policy.quotas if quota.object.name == name]:
        return replace(policy, quotas=matches)
    nearest = difflib.get_close_matches(name, [quota.object.name for quota in policy.quotas], n=5, cutoff=0)
    hint = f"; it has {join_items(nearest)}" if nearest else ""
    raise PluginError(f'namespace {policy.index.name} has no quota "{name}"{hint}')
