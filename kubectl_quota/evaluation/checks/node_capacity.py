"""Check a scenario against the sizes of the nodes, for a user who may list them. The scheduler is not simulated."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import replace

from kubectl_quota.admission.quota_evaluators import get_requirement_key
from kubectl_quota.admission.resource_quota import Quota
from kubectl_quota.controllers.daemon_set import is_eligible_node
from kubectl_quota.controllers.workload_demand import WorkloadDemand
from kubectl_quota.evaluation.promised_quota import QuotaId, compute_promise
from kubectl_quota.evaluation.scenario import Scenario
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding, build_finding
from kubectl_quota.findings.messages.capacity import PodExceedsNodes, PromiseAfterIncrease
from kubectl_quota.model import kinds
from kubectl_quota.model.core_types import Node
from kubectl_quota.state.namespace_index import NamespaceIndex
from kubectl_quota.state.namespace_policy import NamespacePolicy
from kubectl_quota.state.nodes import (
    AUTOSCALER_QUERIES,
    detect_node_autoscaler,
    get_allocatable,
    list_sized_nodes,
    sum_allocatable,
)
from kubectl_quota.state.object_cache import ObjectCache
from kubectl_quota.state.policy_overlay import list_effective_quotas
from kubectl_quota.state.queries import ListQuery
from kubectl_quota.state.query_planner import QueryTask

NODE_QUERY = ListQuery(kinds.NODE, optional=True)
"""Send it with an earlier batch, and a scenario with nothing to report costs no round trip."""
_QUOTA_QUERIES = tuple(ListQuery(kind, optional=True) for kind in (kinds.QUOTA, kinds.CLUSTER_QUOTA, kinds.NAMESPACE))


def check_node_sizes(scenario: Scenario) -> QueryTask[list[Finding]]:
    """Report each new pod of `scenario` that is larger than every node on which it may run."""
    index = scenario.policy.index
    if not (demands := [demand for demand in scenario.all_demands if demand.creates_pods]):
        return []
    yield [NODE_QUERY]
    nodes = list_sized_nodes(index.cache)
    if not (oversized := [(demand, *excess) for demand in demands if (excess := _find_min_excess(demand, nodes))]):
        return []
    yield [*AUTOSCALER_QUERIES]
    autoscaler = detect_node_autoscaler(index.cache)
    return [
        demand.state.build_finding(
            FindingCode.POD_EXCEEDS_NODES,
            index.name,
            PodExceedsNodes(demand.state.label, str(node.ref), amounts, autoscaler),
            severity="note" if autoscaler else "warning",
            resources=[key for key, _, _ in amounts],
        )
        for demand, node, amounts in oversized
    ]


def check_quota_increases(
    cache: ObjectCache, proposals: Iterable[tuple[NamespacePolicy, Iterable[Finding]]]
) -> QueryTask[list[Finding]]:
    """Report what the cluster's quotas promise once those of `proposals`, one for each namespace, are raised.

    A quota is raised by a manifest, or to clear the deficit of an error among the namespace's findings.
    """
    yield [NODE_QUERY]
    if not (allocatable := sum_allocatable(list_sized_nodes(cache))):
        return []
    raised = {policy.index.name: _apply_deficits(policy, findings) for policy, findings in proposals}
    increases: dict[str, list[QuotaId]] = defaultdict(list)
    for namespace, quotas in raised.items():
        for ref, resource in _list_increases(_list_live_quotas(cache, namespace), quotas):
            increases[resource].append((namespace, ref))
    if not (resources := [resource for resource in increases if allocatable[resource]]):
        return []
    yield [*AUTOSCALER_QUERIES, *_QUOTA_QUERIES]
    names = cache.list_namespaces([kinds.QUOTA]) | {obj.name for obj in cache.list_cached_objects(kinds.NAMESPACE)}
    if cache.get_read_error(kinds.QUOTA) or len(names) == 1:  # a snapshot of one namespace lacks the other quotas
        return []
    live = {name: _list_live_quotas(cache, name) for name in names}
    shared = {quota.ref: quota for quotas in raised.values() for quota in quotas if quota.is_cluster_quota}
    proposed = {name: [shared.get(quota.ref, quota) for quota in quotas] for name, quotas in live.items()} | raised
    findings, autoscaler = [], detect_node_autoscaler(cache)
    for resource in resources:
        current, new = (compute_promise(quotas, resource).amount for quotas in (live, proposed))
        if new > current:
            namespace, refs = increases[resource][0][0], sorted({ref for _, ref in increases[resource]})
            message = PromiseAfterIncrease(refs, resource, current, new, allocatable[resource], autoscaler)
            code = FindingCode.QUOTA_OVERCOMMIT
            findings.append(build_finding(code, namespace, refs[0], message, responsible=refs, resources=[resource]))
    return findings


def _find_min_excess(demand: WorkloadDemand, nodes: Sequence[Node]) -> tuple[Node, list[tuple[str, int, int]]] | None:
    """Return the eligible node nearest in size to the pod of `demand`, and what it lacks; None if the pod fits one."""
    spec = demand.state.workload.pod_template.spec
    requests = {key: amount for key, amount in demand.admission.pod_resources.items() if key.startswith("requests.")}
    candidates = []
    for node in (node for node in nodes if is_eligible_node(spec, node)):
        allocatable = get_allocatable(node)
        amounts = ((key, request, allocatable.get(key, 0)) for key, request in requests.items())
        if not (exceeded := [(key, request, size) for key, request, size in amounts if request > size]):
            return None
        candidates.append((node, exceeded))
    return min(candidates, key=lambda item: sum(1 - size / request for _, request, size in item[1]), default=None)


def _apply_deficits(policy: NamespacePolicy, findings: Iterable[Finding]) -> list[Quota]:
    """Return the quotas of `policy`, raised to what the errors in `findings` need."""
    hard_limits = {quota.ref: dict(quota.hard) for quota in policy.quotas}
    for deficit in (*finding.deficits for finding in findings if finding.severity == "error"):
        if hard := hard_limits.get(deficit.quota):
            hard[deficit.resource] = max(hard[deficit.resource], deficit.needed)
    return [replace(quota, hard=hard_limits[quota.ref]) for quota in policy.quotas]


def _list_live_quotas(cache: ObjectCache, namespace: str) -> list[Quota]:
    return [quota for quota, _ in list_effective_quotas(NamespaceIndex(cache, namespace), {})]


def _list_increases(live_quotas: Iterable[Quota], raised_quotas: Iterable[Quota]) -> Iterator[tuple[str, str]]:
    """Yield each of `raised_quotas` with each resource of a pod for which it is above its live hard limit."""
    live_limits = {quota.ref: quota.hard for quota in live_quotas}
    for quota in raised_quotas:
        for key, hard in quota.hard.items():
            if hard > live_limits.get(quota.ref, {}).get(key, hard) and (resource := get_requirement_key(key)):
                yield quota.ref, resource
