"""Whether each evicted workload gets its pods back at once, after the old pods stop, or never."""

from collections.abc import Collection, Sequence
from copy import replace
from typing import get_args

import msgspec

from kubectl_quota.admission.resource_vector import ResourceVector, compute_elementwise_max, sum_vectors
from kubectl_quota.commands.drain.evictions import DrainUsage, EvictedGroup, NamespaceDrain, is_evicted
from kubectl_quota.errors import PluginError
from kubectl_quota.evaluation.checks.silent_failures import remove_unenforced_quotas
from kubectl_quota.evaluation.report_builder import build_common_fields, build_limit_range_report, build_quota_report
from kubectl_quota.evaluation.result import build_deficits
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.drain_schema import DrainReport, Eviction, EvictionOutcome
from kubectl_quota.findings.finding import Finding, build_finding
from kubectl_quota.findings.message import Message
from kubectl_quota.findings.messages.drain import (
    PodNotRecreated,
    ReplacementExceedsQuota,
    ReplacementInvalid,
    ReplacementRaces,
    ReplacementWaits,
)
from kubectl_quota.findings.report_schema import EvaluatedNamespace, NamespaceReport
from kubectl_quota.findings.verdict import compute_verdict
from kubectl_quota.model import kinds
from kubectl_quota.model.missing_data import MissingData
from kubectl_quota.remediation.kubectl_command import KubectlCommandBuilder
from kubectl_quota.remediation.quota_increase import build_increase_fix
from kubectl_quota.state.namespace_index import NamespaceIndex
from kubectl_quota.state.namespace_loader import load_namespaces
from kubectl_quota.state.namespace_policy import NamespacePolicy, build_namespace_policy
from kubectl_quota.state.object_cache import ObjectCache
from kubectl_quota.state.queries import ListQuery
from kubectl_quota.state.query_planner import QueryTask

_OUTCOMES: tuple[EvictionOutcome, ...] = get_args(EvictionOutcome.__value__)


class DrainOptions(msgspec.Struct, frozen=True):
    namespace: str
    """The namespace to report if the user may not list quotas across namespaces."""
    node_names: Sequence[str]
    ignored_causes: Collection[str] = ()


def build_drain_report(
    cache: ObjectCache, options: DrainOptions, kubectl: KubectlCommandBuilder
) -> QueryTask[DrainReport]:
    node_names = sorted(set(options.node_names))
    node_queries = [ListQuery(kinds.NODE, name=name, optional=True) for name in node_names]
    names, _, missing_data = yield from load_namespaces(cache, options.namespace, True, lambda _: node_queries)
    pods = [*cache.list_cached_objects(kinds.POD, name) for name in names]
    _validate_nodes(cache, node_names, {pod.spec.node_name for pod in pods})
    # A namespace or a pod that could not be read may be the one that does not come back.
    unread = [*missing_data, *filter(None, (cache.get_read_error(kinds.POD, name) for name in names))]
    if cache.offline and cache.now and len(names) == 1 and not cache.namespace_selector:
        message = f"the snapshot holds only namespace {names[0]}; save all with `snapshot -A`"
        unread.append(MissingData("not-in-snapshot", None, message))
    missing_data = [replace(gap, affects_verdict=True) for gap in unread]
    drains = [
        NamespaceDrain(_build_enforced_policy(cache, name), node_names)
        for name in names
        if any(is_evicted(pod, node_names) for pod in cache.list_cached_objects(kinds.POD, name))
    ]
    total_usage = [sum_vectors(vectors) for vectors in zip(*(drain.usage for drain in drains), strict=True)]
    evictions: list[Eviction] = []
    findings: list[Finding] = []
    namespaces: list[NamespaceReport] = []
    for drain in drains:
        policy, evaluator = drain.policy, _DrainEvaluator(drain, DrainUsage(*total_usage), kubectl.for_cluster(cache))
        results = {group: evaluator.evaluate_group(group) for group in drain.groups}
        evictions += [Eviction(policy.index.name, group.owner, len(group.pods), results[group][0]) for group in results]
        own_findings = [finding for _, finding in results.values() if finding]
        findings += own_findings
        missing_data += drain.resolver.missing_data
        quotas = list(map(build_quota_report, policy.quotas))
        limit_ranges = list(map(build_limit_range_report, policy.limit_ranges))
        verdict = compute_verdict(own_findings, drain.resolver.missing_data, options.ignored_causes)
        namespaces.append(EvaluatedNamespace(policy.index.name, [], quotas, limit_ranges, verdict))
    return DrainReport(
        kind="WhatIfReport",
        verdict=compute_verdict(findings, missing_data, options.ignored_causes),
        ignored=sorted(options.ignored_causes),
        nodes=node_names,
        evictions=sorted(evictions, key=lambda eviction: _OUTCOMES.index(eviction.outcome)),
        namespaces=namespaces,
        **build_common_fields(cache, findings, missing_data),
    )


def _build_enforced_policy(cache: ObjectCache, namespace: str) -> NamespacePolicy:
    policy = build_namespace_policy(NamespaceIndex(cache, namespace))
    return remove_unenforced_quotas(policy)


def _validate_nodes(cache: ObjectCache, node_names: Sequence[str], pod_node_names: set[str]) -> None:
    """Raise for a misspelt node, or for pods saved without their node: either would read as an empty drain."""
    if cache.offline and not any(pod_node_names):
        raise PluginError("no pod in the snapshot has spec.nodeName; save a new one with `snapshot -A`")
    for name in node_names:
        if name not in pod_node_names and not cache.find_object(kinds.NODE.build_ref(name), None):
            error = cache.get_read_error(kinds.NODE)
            raise error.to_error() if error else PluginError(f'node "{name}" not found')


class _DrainEvaluator:
    def __init__(self, drain: NamespaceDrain, total_usage: DrainUsage, kubectl: KubectlCommandBuilder) -> None:
        """`total_usage` is that of all drained namespaces, which is what a cluster quota counts."""
        self._drain, self._policy, self._kubectl = drain, drain.policy, kubectl
        shared_keys = [
            (quota.ref, key) for quota in drain.policy.quotas if quota.is_cluster_quota for key in quota.hard
        ]
        surge, replacements, released, jobs = (
            ResourceVector(own | total.select_keys(shared_keys))
            for own, total in zip(drain.usage, total_usage, strict=True)
        )
        available = self._policy.available_quota
        self._final_budget = available + released + jobs
        self._final_deficit = replacements.compute_excess(self._final_budget)
        self._deficit_with_jobs = replacements.compute_excess(available + released)
        self._surge_deficit = surge.compute_excess(available)
        self._missing_usage = sum_vectors(drain.missing_usage.values())
        self._race_deficit = (replacements + self._missing_usage).compute_excess(self._final_budget)
        wait_deficit = self._add_missing_usage(ResourceVector(self._deficit_with_jobs | self._surge_deficit))
        self._delay_deficit = compute_elementwise_max([wait_deficit, self._race_deficit])

    def evaluate_group(self, group: EvictedGroup) -> tuple[EvictionOutcome, Finding | None]:
        namespace, keys = self._policy.index.name, group.replacement_usage.keys()
        subject = group.owner, len(group.pods)
        if not group.has_controller:
            return "not-recreated", build_finding(
                FindingCode.POD_NOT_RECREATED, namespace, group.owner, PodNotRecreated(*subject)
            )
        for violation in group.demand.admission.violations[:1]:
            return "never", build_finding(
                FindingCode(violation.cause),
                namespace,
                group.owner,
                ReplacementInvalid(*subject, violation),
                severity="error",
                responsible=violation.responsible,
                resources=violation.resources,
            )
        if exceeded_keys := keys & self._final_deficit.keys():
            fits_alone = not group.replacement_usage.compute_excess(self._final_budget)
            others = (other.owner for other in self._drain.groups if exceeded_keys & other.replacement_usage.keys())
            competitors = [owner for owner in dict.fromkeys(others) if owner != group.owner] if fits_alone else []
            message = ReplacementExceedsQuota(*subject, competitors)
            return "never", self._build_finding(
                FindingCode.EXCEEDED_QUOTA, group, message, self._add_missing_usage(self._final_deficit)
            )
        if competitors := [
            owner
            for owner, usage in self._drain.missing_usage.items()
            if owner != group.owner and keys & usage.keys() & self._race_deficit.keys()
        ]:
            race = ReplacementRaces(*subject, competitors)
            return "delayed", self._build_finding(FindingCode.ROLLOUT_RACE, group, race, self._delay_deficit)
        waits_for_jobs = bool(keys & self._deficit_with_jobs.keys())
        if waits_for_jobs or group.surge_usage.keys() & self._surge_deficit.keys():
            wait = ReplacementWaits(*subject, waits_for_jobs)
            return "delayed", self._build_finding(FindingCode.WAITS_FOR_QUOTA, group, wait, self._delay_deficit)
        return "immediate", None

    def _add_missing_usage(self, deficit: ResourceVector) -> ResourceVector:
        """Return `deficit` with the pods that are missing already, which would take an increase first."""
        return deficit + self._missing_usage.select_keys(deficit)

    def _build_finding(
        self, code: FindingCode, group: EvictedGroup, message: Message, deficit: ResourceVector
    ) -> Finding:
        """Return a finding about `group`, with a fix that clears all of `deficit`, the namespace's."""
        policy = self._policy
        deficits = build_deficits(policy, deficit.select_keys(deficit.keys() & group.replacement_usage.keys()))
        finding = build_finding(
            code,
            policy.index.name,
            group.owner,
            message,
            responsible=sorted({item.quota for item in deficits}),
            resources=sorted({item.resource for item in deficits}),
            fixes=[build_increase_fix(policy.quotas, deficit, policy.index.name, [group.owner], self._kubectl)],
        )
        return replace(finding, deficits=deficits)
