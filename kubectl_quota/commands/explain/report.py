"""`explain`: choose the namespaces to read, and assemble the report."""

from collections.abc import Sequence
from copy import replace

from kubectl_quota.admission.status_messages.pasted_text import PastedText
from kubectl_quota.commands.explain.named_objects import build_initial_queries, explain_objects
from kubectl_quota.commands.explain.namespace_result import NamespaceResult
from kubectl_quota.commands.explain.options import ExplainOptions
from kubectl_quota.commands.explain.pasted_text import explain_text_live, explain_text_offline
from kubectl_quota.errors import PluginError
from kubectl_quota.evaluation.checks.silent_failures import requires_all_pods
from kubectl_quota.evaluation.report_builder import build_common_fields
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import build_finding
from kubectl_quota.findings.messages.targets import NothingRejected
from kubectl_quota.findings.report_schema import Report
from kubectl_quota.model import kinds
from kubectl_quota.model.missing_data import MissingData
from kubectl_quota.model.resource_arguments import resolve_reference
from kubectl_quota.remediation.kubectl_command import KubectlCommandBuilder
from kubectl_quota.state.namespace_index import NamespaceIndex
from kubectl_quota.state.object_cache import ObjectCache
from kubectl_quota.state.operators.queries import load_operands
from kubectl_quota.state.queries import DiscoveryQuery, ListQuery
from kubectl_quota.state.query_planner import QueryTask, gather_tasks, load_namespace_policies
from kubectl_quota.state.release_members import build_release_error, group_by_release


def build_explain_report(
    cache: ObjectCache, options: ExplainOptions, kubectl: KubectlCommandBuilder
) -> QueryTask[Report]:
    if options.pasted:
        return _assemble_report(cache, (yield from explain_text_live(cache, options, options.pasted, kubectl)))
    if not all(cache.rest_mapper.find_by_name(spelling) for spelling, _ in options.targets):
        yield [DiscoveryQuery()]
    refs = [resolve_reference(cache.rest_mapper, *target) for target in dict.fromkeys(options.targets)]
    if namespaces := [ref for ref in refs if kinds.NAMESPACE.matches_ref(ref) or kinds.PROJECT.matches_ref(ref)]:
        if len(refs) > 1:
            raise PluginError(f"{namespaces[0]} cannot be one of several targets; choose it with -n")
        options, refs = replace(options, namespace=namespaces[0].name, all_namespaces=False), []
    names, scopes, missing_data = yield from load_namespace_policies(
        cache, options.namespace, options.all_namespaces, lambda scope: build_initial_queries(cache, scope, refs)
    )
    yield from load_operands(cache, names)
    indexes = [NamespaceIndex(cache, name) for name in names]
    if options.release:
        members = [index for index in indexes if options.release in group_by_release(index)]
        if not members:
            raise build_release_error(options.release, indexes)
        indexes = members
    if None in scopes and any(map(requires_all_pods, indexes)):
        yield [ListQuery(kinds.POD)]  # one list instead of one for each namespace
    kubectl = kubectl.for_cluster(cache)
    results = yield from gather_tasks(explain_objects(index, options, refs, kubectl) for index in indexes)
    results = [
        result._replace(report=None) if options.all_namespaces and not result.findings else result for result in results
    ]
    findings = []
    if not any(result.findings for result in results):
        scope = () if options.all_namespaces and not missing_data else tuple(names)
        message = NothingRejected(scope, options.release)
        findings = [build_finding(FindingCode.NOT_REFUSED, scope[0] if len(scope) == 1 else None, None, message)]
    return _assemble_report(cache, [NamespaceResult(None, findings, missing_data), *results])


def build_offline_report(
    pasted: PastedText, namespace: str, kubectl: KubectlCommandBuilder, missing_data: list[MissingData]
) -> Report:
    """Return the report on `pasted` without a cluster."""
    results = [NamespaceResult(None, [], missing_data), *explain_text_offline(pasted, namespace, kubectl)]
    return _assemble_report(ObjectCache(None), results)


def _assemble_report(cache: ObjectCache, results: Sequence[NamespaceResult]) -> Report:
    findings, missing_data = [*result.findings for result in results], [*result.missing_data for result in results]
    namespaces = [result.report for result in results if result.report]
    return Report(kind="ExplainReport", namespaces=namespaces, **build_common_fields(cache, findings, missing_data))
