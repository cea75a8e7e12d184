"""Explain named objects, a release or a whole namespace."""

from collections.abc import Sequence

from kubectl_quota.commands.explain.candidates import has_custom_resource, select_candidates
from kubectl_quota.commands.explain.diagnosis import diagnose_namespace
from kubectl_quota.commands.explain.namespace_result import NamespaceResult, build_namespace_result
from kubectl_quota.commands.explain.options import ExplainOptions
from kubectl_quota.commands.explain.targets import ResolvedTarget, explain_policy, explain_target, resolve_target
from kubectl_quota.controllers.generated_names import build_not_found_error
from kubectl_quota.errors import PluginError
from kubectl_quota.model import kinds
from kubectl_quota.model.metadata import ObjectReference
from kubectl_quota.model.pod_set import get_resource_ref
from kubectl_quota.model.workload import is_workload
from kubectl_quota.remediation.kubectl_command import KubectlCommandBuilder
from kubectl_quota.state.namespace_index import NamespaceIndex
from kubectl_quota.state.object_cache import ObjectCache
from kubectl_quota.state.operators.queries import build_definition_queries
from kubectl_quota.state.policy_overlay import is_policy
from kubectl_quota.state.queries import ListQuery
from kubectl_quota.state.query_planner import QueryTask, build_reference_queries, build_workload_queries, load_owners
from kubectl_quota.state.rejection_events import RejectionIndex
from kubectl_quota.state.release_members import group_by_release

_MAX_NAMES_TO_COMPARE = 500


def build_initial_queries(
    cache: ObjectCache, namespace: str | None, refs: Sequence[ObjectReference], optional: bool = False
) -> list[ListQuery]:
    """Return the queries to send with those for the policy. `optional` applies to the objects in `refs`."""
    objects = [get_resource_ref(ref) for ref in refs if not is_policy(ref) and not is_workload(ref)]
    named = build_reference_queries(cache, namespace, objects, optional) if namespace else []
    return [
        ListQuery(kinds.EVENT, namespace),
        *build_workload_queries(namespace),
        *build_definition_queries(cache, namespace),
        *named,
    ]


def explain_objects(
    index: NamespaceIndex, options: ExplainOptions, refs: Sequence[ObjectReference], kubectl: KubectlCommandBuilder
) -> QueryTask[NamespaceResult]:
    """Explain `refs`, or else the release in `options`, or else the whole namespace."""
    events = RejectionIndex(index)
    policies = list(filter(is_policy, refs))
    targets = yield from _resolve_targets(index, events, [ref for ref in refs if not is_policy(ref)])
    candidates = select_candidates(index, events, targets, whole_namespace=bool(policies) or not refs)
    diagnosis = yield from diagnose_namespace(index, events, candidates, options.dry_run, kubectl)
    policy, findings = diagnosis.policy, diagnosis.findings
    if options.release:
        # The other workloads are diagnosed too, since they compete for what a fix frees.
        members = group_by_release(policy.index).get(options.release, ())
        findings = [finding for finding in findings if finding.object in members]
    selected = [*explain_target(policy.index, events, target, findings) for target in targets]
    selected += [*explain_policy(policy, ref, findings) for ref in policies]
    return (yield from build_namespace_result(diagnosis, selected or findings, kubectl, options.verify_usage))


def _resolve_targets(
    index: NamespaceIndex, events: RejectionIndex, refs: Sequence[ObjectReference]
) -> QueryTask[list[ResolvedTarget]]:
    cache = index.cache
    if has_custom_resource(cache, refs):
        # Only the owners of all workloads show which of them are below a custom resource.
        yield from load_owners(cache, index.name, [workload.object for workload in index.workloads])
        index = index.get_current()
    targets = []
    for ref in refs:
        if not (target := resolve_target(index, events, ref)):
            raise (yield from _load_not_found_error(index, ref))
        targets.append(target)
    return targets


def _load_not_found_error(index: NamespaceIndex, ref: ObjectReference) -> QueryTask[PluginError]:
    cache, kind = index.cache, index.cache.rest_mapper.get_kind(ref)
    if failure := cache.get_read_error(kind, index.name):
        return failure.to_error()
    page = ListQuery(kind, index.name, limit=_MAX_NAMES_TO_COMPARE, optional=True)
    yield [page]
    return build_not_found_error(index, ref, [*cache.results[page], *cache.list_cached_objects(kind, index.name)])
