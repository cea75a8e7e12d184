"""Explain a pasted text, in the namespaces that it names."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from kubectl_quota.admission.resource_quota import Quota
from kubectl_quota.admission.status_messages.parser import RejectionMessage
from kubectl_quota.admission.status_messages.pasted_text import Operation, PastedText, TimedOutObject
from kubectl_quota.admission.status_messages.quota_tables import QuotaTable
from kubectl_quota.commands.explain.candidates import select_candidates
from kubectl_quota.commands.explain.diagnosis import diagnose_namespace
from kubectl_quota.commands.explain.message_diagnosis import (
    diagnose_message_live,
    diagnose_messages_offline,
    is_about_namespace_policy,
    mark_resolved,
    share_increase,
)
from kubectl_quota.commands.explain.named_objects import build_initial_queries
from kubectl_quota.commands.explain.namespace_result import NamespaceResult, build_namespace_result
from kubectl_quota.commands.explain.options import ExplainOptions
from kubectl_quota.commands.explain.targets import ResolvedTarget, explain_target, resolve_target
from kubectl_quota.errors import PluginError
from kubectl_quota.evaluation.report_builder import build_quota_report
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding, build_finding
from kubectl_quota.findings.fix import Fix
from kubectl_quota.findings.fix_action import FixAction
from kubectl_quota.findings.message import ObjectLabel
from kubectl_quota.findings.messages import pasted_text as messages
from kubectl_quota.findings.messages.targets import NothingRejected
from kubectl_quota.findings.report_schema import NamespaceReport
from kubectl_quota.model import kinds
from kubectl_quota.model.kinds import RestMapper
from kubectl_quota.model.metadata import ObjectReference
from kubectl_quota.model.missing_data import MissingData
from kubectl_quota.model.resource_arguments import resolve_reference
from kubectl_quota.remediation.kubectl_command import KubectlCommandBuilder
from kubectl_quota.state.namespace_index import NamespaceIndex
from kubectl_quota.state.namespace_policy import NamespacePolicy
from kubectl_quota.state.object_cache import ObjectCache
from kubectl_quota.state.operators.queries import load_operands
from kubectl_quota.state.query_planner import QueryTask, gather_tasks, load_policy_objects, require_quotas
from kubectl_quota.state.rejection_events import RejectionIndex, get_rejected_ref

_MAX_ITEMS = 100


def requires_cluster(pasted: PastedText) -> bool:
    return bool(pasted.rejections or pasted.timed_out_objects or pasted.has_timeout)


def explain_text_offline(pasted: PastedText, namespace: str, kubectl: KubectlCommandBuilder) -> list[NamespaceResult]:
    """Return what `pasted` shows by itself. `namespace` is that of the objects for which it gives none."""
    findings = diagnose_messages_offline(pasted.rejections[:_MAX_ITEMS], namespace, kubectl)
    namespace = namespace or pasted.namespace
    if pasted.timed_out_objects or pasted.has_timeout:
        objects = pasted.timed_out_objects[:_MAX_ITEMS]
        namespace = objects[0].namespace or namespace if objects else namespace
        message = messages.TimeoutNeedsCluster(tuple(map(_get_ref, objects)), namespace)
        findings.append(build_finding(FindingCode.NOT_QUOTA, namespace or None, None, message))
    elif not findings and pasted.quota_tables:
        return list(_explain_quota_tables(pasted.quota_tables[:_MAX_ITEMS], namespace))
    elif not findings:
        findings.append(build_finding(FindingCode.NOT_QUOTA, namespace or None, None, messages.NoRejectionInText()))
    return [NamespaceResult(None, [*findings, *_check_truncation(pasted)], [])]


def explain_text_live(
    cache: ObjectCache, options: ExplainOptions, pasted: PastedText, kubectl: KubectlCommandBuilder
) -> QueryTask[list[NamespaceResult]]:
    def choose_namespace(named: str) -> str:
        return named if named and not options.is_namespace_explicit else options.namespace

    parts: dict[str, PastedText] = defaultdict(lambda: PastedText([], operation=pasted.operation))
    for rejection in pasted.rejections[:_MAX_ITEMS]:
        parts[choose_namespace(rejection.namespace * is_about_namespace_policy(rejection))].rejections.append(rejection)
    for obj in pasted.timed_out_objects[:_MAX_ITEMS]:
        namespace = choose_namespace(obj.namespace)
        parts[namespace] = parts[namespace]._replace(timed_out_objects=(*parts[namespace].timed_out_objects, obj))
    if pasted.has_timeout and not pasted.timed_out_objects:
        namespace = choose_namespace(pasted.namespace)
        parts[namespace] = parts[namespace]._replace(has_timeout=True)
    results = yield from gather_tasks(_explain_part(cache, name, options, parts[name], kubectl) for name in parts)
    return [*results, NamespaceResult(None, list(_check_truncation(pasted)), [])]


def _explain_part(
    cache: ObjectCache, namespace: str, options: ExplainOptions, part: PastedText, kubectl: KubectlCommandBuilder
) -> QueryTask[NamespaceResult]:
    """Explain `part`, which holds the rejections and timeouts to look up in `namespace`."""
    timed_out = list(map(_get_ref, part.timed_out_objects))
    rejected = filter(None, (get_rejected_ref(rejection, cache.rest_mapper) for rejection in part.rejections))
    refs = [ref for ref in (*rejected, *timed_out) if cache.rest_mapper.get_kind(ref).built_in]
    yield from load_policy_objects(namespace, build_initial_queries(cache, namespace, refs, optional=True))
    kubectl = kubectl.for_cluster(cache)
    try:
        require_quotas(cache, namespace)
    except PluginError as error:
        if namespace == options.namespace:
            raise
        cache.read_errors = {query: gap for query, gap in cache.read_errors.items() if query.namespace != namespace}
        (result,) = explain_text_offline(part, namespace, kubectl)
        return result._replace(missing_data=[build_unread_gap(error)])
    yield from load_operands(cache, [namespace])
    index = NamespaceIndex(cache, namespace)
    events = RejectionIndex(index)
    targets = [_resolve_rejected_object(index, events, rejection) for rejection in part.rejections]
    waiting = [resolve_target(index, events, ref) or ResolvedTarget(ref, [], exists=False) for ref in timed_out]
    candidates = select_candidates(index, events, [*filter(None, targets), *waiting], part.has_timeout)
    diagnosis = yield from diagnose_namespace(index, events, candidates, options.dry_run, kubectl, part.rejections)
    policy, live_findings = diagnosis.policy, diagnosis.findings
    diagnosed = [
        (rejection, finding)
        for rejection, target in zip(part.rejections, targets, strict=True)
        for finding in _explain_rejection(policy, rejection, part.operation, target, live_findings, kubectl)
    ]
    findings = share_increase(diagnosed, policy, kubectl)
    findings += [*explain_target(policy.index, events, target, live_findings) for target in waiting]
    if part.has_timeout:
        not_rejected = build_finding(FindingCode.NOT_REFUSED, namespace, None, NothingRejected((namespace,)))
        findings += live_findings or [not_rejected]
    return (yield from build_namespace_result(diagnosis, findings, kubectl, options.verify_usage))


def build_unread_gap(error: PluginError) -> MissingData:
    return MissingData("unavailable", None, f"could not compare with the live quota: {error}")


def _get_ref(obj: TimedOutObject) -> ObjectReference:
    return resolve_reference(RestMapper(), obj.kind, obj.name)


def _resolve_rejected_object(
    index: NamespaceIndex, events: RejectionIndex, rejection: RejectionMessage
) -> ResolvedTarget | None:
    ref = get_rejected_ref(rejection, index.cache.rest_mapper)
    if not ref or rejection.cause == FindingCode.NOT_QUOTA or rejection.namespace not in ("", index.name):
        return None
    return resolve_target(index, events, ref)


def _explain_rejection(
    policy: NamespacePolicy,
    rejection: RejectionMessage,
    operation: Operation,
    target: ResolvedTarget | None,
    findings: Sequence[Finding],
    kubectl: KubectlCommandBuilder,
) -> list[Finding]:
    """Return the live `findings` about `target` with the cause of `rejection`, or else a diagnosis of its text."""
    index = policy.index
    related = target.select_findings(findings) if target else []
    if same_cause := [finding for finding in related if finding.code == rejection.cause]:
        return same_cause
    if target and (duplicate := _check_already_exists(index, rejection, operation, target)):
        return [duplicate, *related]
    if not target or not target.workloads:
        return [diagnose_message_live(rejection, policy, None, kubectl), *related]
    finding = diagnose_message_live(rejection, policy, target.get_root_owner(index), kubectl)
    # Another object that exists may have had an update rejected, such as a claim's resize.
    is_creation = kinds.POD.matches_ref(target.ref) or not target.exists
    if finding.severity == "error" and is_creation and not index.cache.get_read_error(kinds.POD, index.name):
        finding = mark_resolved(finding, target.workloads[0])
    return [finding, *related]


def _check_already_exists(
    index: NamespaceIndex, rejection: RejectionMessage, operation: Operation, target: ResolvedTarget
) -> Finding | None:
    """Report a create of an existing name. An update requests only its increase, and a create the whole usage."""
    obj = index.find_object(target.ref)
    if not obj or obj.metadata.deletion_timestamp or target.workloads not in ([], [target.ref]):
        return None
    usage = index.compute_usage(obj).amounts
    is_whole_usage = bool(rejection.requested) and rejection.requested.items() <= usage.items()
    if rejection.cause != FindingCode.EXCEEDED_QUOTA or operation == "update" or not is_whole_usage:
        return None
    may_be_resize = not operation and all(key.endswith("requests.storage") for key in rejection.requested)
    return build_finding(
        FindingCode.ALREADY_EXISTS,
        index.name,
        target.ref,
        messages.AlreadyExists(ObjectLabel(target.ref), rejection.responsible),
        responsible=[rejection.responsible] * bool(rejection.responsible),
        resources=rejection.resources,
        details=[messages.MayBeExpansion()] * may_be_resize,
        fixes=[Fix(FixAction.USE_EXISTING, messages.UseExistingObject())],
    )


def _explain_quota_tables(tables: Sequence[QuotaTable], default_namespace: str) -> Iterator[NamespaceResult]:
    by_namespace = defaultdict(list)
    for table in tables:
        stub = kinds.QUOTA.build_stub(table.name)
        by_namespace[table.namespace or default_namespace].append(Quota(str(stub.ref), stub, table.hard, table.used))
    for namespace, quotas in by_namespace.items():
        reports = list(map(build_quota_report, quotas))
        findings = [
            build_finding(
                FindingCode.QUOTA_TABLE, namespace or None, report.object, messages.QuotaTableSummary(report, namespace)
            )
            for report in reports
        ]
        yield NamespaceResult(NamespaceReport(namespace, [], reports, []), findings, [])


def _check_truncation(pasted: PastedText) -> Iterator[Finding]:
    if len(pasted.rejections) > _MAX_ITEMS:
        message = messages.RejectionsTruncated(_MAX_ITEMS, len(pasted.rejections))
        yield build_finding(FindingCode.NOT_REFUSED, None, None, message)
