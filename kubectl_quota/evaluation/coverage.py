"""Report the missing data that affects a verdict, apart from that of one workload's admission mutations."""

from collections.abc import Collection, Iterator, Sequence
from copy import replace
from typing import Any

from kubectl_quota.admission.quota_evaluators import get_counted_kind
from kubectl_quota.controllers.mutation.live_pods import PodTemplateComparer
from kubectl_quota.controllers.workload_state import WorkloadState
from kubectl_quota.evaluation.custom_coverage import check_custom_resources
from kubectl_quota.evaluation.extension_coverage import check_extension_coverage
from kubectl_quota.evaluation.manifest_index import ManifestIndex
from kubectl_quota.findings.messages.workload_status import UnmodelledClause
from kubectl_quota.model import kinds
from kubectl_quota.model.kinds import Kind
from kubectl_quota.model.missing_data import MissingData
from kubectl_quota.model.workload import WORKLOAD_ADAPTERS
from kubectl_quota.state.namespace_policy import NamespacePolicy
from kubectl_quota.state.query_planner import build_usage_queries


def constrains_pods(policy: NamespacePolicy) -> bool:
    rest_mapper = policy.index.cache.rest_mapper
    return bool(policy.limit_ranges) or any(get_counted_kind(key, rest_mapper) == kinds.POD for key in policy.hard_keys)


def check_manifest_coverage(
    policy: NamespacePolicy, manifests: ManifestIndex, states: Sequence[WorkloadState]
) -> Iterator[MissingData]:
    namespace, limits_pods = policy.index.name, constrains_pods(policy)
    for ref, manifest in manifests.all.items():
        if manifest.decode_error:
            affects_verdict = limits_pods or kinds.CLUSTER_QUOTA.matches_ref(ref)
            yield MissingData("malformed", namespace, f"could not read {ref}: {manifest.decode_error}", affects_verdict)
    yield from check_custom_resources(policy, manifests.namespaced)
    workload_refs = {state.ref for state in states}
    for target, autoscaler in manifests.autoscalers.items():
        if target not in workload_refs:
            message = f"could not find {target}, which {autoscaler.object.ref} scales"
            yield MissingData("autoscaler-target", namespace, message, limits_pods)
    yield from check_extension_coverage(policy, states)
    for state in states:
        if feature := state.workload.unmodelled:
            yield MissingData("unmodelled-kind", namespace, str(UnmodelledClause(state.workload, feature)), limits_pods)


def check_admission_evidence(policy: NamespacePolicy, manifests: ManifestIndex) -> Iterator[MissingData]:
    """Yield a gap if no dry run was attempted or saved, and no live pod can be compared with its template."""
    index = policy.index
    if not manifests.workloads or index.cache.dry_run_results or index.cache.saved_dry_runs.get(index.name):
        return
    if constrains_pods(policy) and not PodTemplateComparer(index).sampled_mutations:
        message = "no dry run or live pod shows what admission injects, so we assume that it injects nothing"
        yield MissingData("dry-run", index.name, message)


def check_read_coverage(
    policy: NamespacePolicy, uncounted_keys: Collection[str], has_workloads: bool
) -> Iterator[MissingData]:
    """Yield the read errors that affect the verdict. The usage of `uncounted_keys` is computed from lists."""
    cache, namespace = policy.index.cache, policy.index.name
    required_kinds: set[Kind[Any]] = {kinds.APPLIED_QUOTA, kinds.LIMIT_RANGE}
    required_kinds.update(query.kind for query in build_usage_queries(cache, namespace, uncounted_keys))
    if constrains_pods(policy):
        required_kinds.update([kinds.POD, *WORKLOAD_ADAPTERS], [kinds.HPA] * has_workloads)
    for query, error in cache.read_errors.items():
        if query.kind in required_kinds and query.namespace == namespace and not query.optional:
            yield replace(error, affects_verdict=True)
