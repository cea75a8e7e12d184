"""The optional reads that make fixes safe. They happen only after an evaluation has found something to fix."""

from collections.abc import Iterator, Sequence

from kubectl_quota.admission.quota_evaluators import get_counted_kind, get_requirement_key
from kubectl_quota.evaluation.competing_workloads import list_competing_refs
from kubectl_quota.evaluation.result import EvaluationResult
from kubectl_quota.model import kinds
from kubectl_quota.remediation.helm_revision import build_record_query, get_recorded_release
from kubectl_quota.remediation.quota_increase import build_access_query
from kubectl_quota.state.namespace_policy import NamespacePolicy
from kubectl_quota.state.queries import HistoryQuery, ListQuery, QueryBatch
from kubectl_quota.state.query_planner import QueryTask, build_reference_queries, merge_selectors


def load_fix_inputs(results: Sequence[EvaluationResult], with_competitors: bool = False) -> QueryTask[None]:
    """Load what the fixes of `results` depend on, in one round trip. All are of one namespace.

    With `with_competitors`, also load the other workloads that the events show to be rejected.
    """
    results = [result for result in results if any(finding.severity != "note" for finding in result.findings)]
    if not results:
        return
    policy = results[0].scenario.policy
    index, deficits = policy.index, [*finding.deficits for result in results for finding in result.findings]
    quotas = (policy.quotas_by_ref[ref] for ref in sorted({deficit.quota for deficit in deficits}))
    queries: QueryBatch = [build_access_query(quota, index.name) for quota in quotas if not quota.location]
    queries += [*_build_workload_queries(policy, results)]
    if any(get_requirement_key(key) for result in results for finding in result.findings for key in finding.resources):
        queries.append(HistoryQuery(index.name, peak=True))
    counted_kinds = {get_counted_kind(deficit.resource, index.cache.rest_mapper) for deficit in deficits}
    if kinds.CLAIM in counted_kinds:
        queries.append(ListQuery(kinds.CLAIM, index.name, optional=True))
    if kinds.SECRET in counted_kinds:
        releases = (get_recorded_release(hook) for result in results for hook in result.scenario.hooks)
        queries += [build_record_query(index.name, release) for release in releases if release]
    if with_competitors:
        unread = [
            ref for ref in list_competing_refs(index) if ref not in index.autoscalers and not index.find_object(ref)
        ]
        queries += build_reference_queries(index.cache, index.name, unread, optional=True)
    yield queries


def _build_workload_queries(policy: NamespacePolicy, results: Sequence[EvaluationResult]) -> Iterator[ListQuery]:
    """Yield the queries for the measured use of the workloads in `results`, and for their Helm history."""
    namespace = policy.index.name
    findings = [finding for result in results for finding in result.findings if finding.severity != "note"]
    states = [demand.state for result in results for demand in result.scenario.demands]
    may_resize = any(
        not finding.deficits or any(get_requirement_key(deficit.resource) for deficit in finding.deficits)
        for finding in findings
    )
    if may_resize and (selectors := [state.workload.selector for state in states if state.active_pods]):
        for selector in merge_selectors(selectors):
            yield ListQuery(kinds.POD_METRICS, namespace, selector=selector, optional=True)
    targets = {finding.workload for finding in findings}
    for state in states:
        release = state.workload.object.metadata.annotations.helm_release
        if release and str(state.ref) in targets and len(state.revisions) > 1 and not state.workload.location:
            yield build_record_query(namespace, release)
            yield ListQuery(kinds.CLAIM, namespace, optional=True)
