"""Allocatable, promised and used amounts of each resource, for a cluster and for groups of namespaces."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import replace

import msgspec

from kubectl_quota.admission.quota_evaluators import get_requirement_key, is_extended
from kubectl_quota.evaluation.promised_quota import compute_promise, get_bound
from kubectl_quota.evaluation.report_builder import build_common_fields, build_quota_report, get_key_order
from kubectl_quota.findings.capacity_schema import (
    CapacityReport,
    ClusterSummary,
    GroupBudget,
    ResourceBudget,
    ResourceCapacity,
)
from kubectl_quota.findings.report_schema import NamespaceReport
from kubectl_quota.model import kinds
from kubectl_quota.model.missing_data import MissingData
from kubectl_quota.model.quantity import build_quantity
from kubectl_quota.state.namespace_index import NamespaceIndex
from kubectl_quota.state.nodes import (
    AUTOSCALER_QUERIES,
    detect_node_autoscaler,
    is_schedulable,
    list_sized_nodes,
    sum_allocatable,
)
from kubectl_quota.state.object_cache import ObjectCache
from kubectl_quota.state.peak_usage import build_history_queries, sum_peaks
from kubectl_quota.state.policy_overlay import list_effective_quotas
from kubectl_quota.state.queries import ListQuery
from kubectl_quota.state.query_planner import QueryTask, load_namespace_policies

_DEFAULT_RESOURCES = ("requests.cpu", "requests.memory", "pods")


class CapacityOptions(msgspec.Struct, frozen=True):
    namespace: str
    """The namespace to report if the user may not list quotas across namespaces."""
    group_by: str | None = None


class _NamespaceBudget:
    """The quotas of one namespace, and the requests of its pods by quota key."""

    def __init__(self, index: NamespaceIndex) -> None:
        self.name, self.labels = index.name, index.namespace.metadata.labels
        self.quotas = [quota for quota, _ in list_effective_quotas(index, {})]
        self.used: Counter[str] = Counter()
        self.used_outside_quota: Counter[str] = Counter()
        pods = index.cache.list_cached_objects(kinds.POD, index.name)
        for usage, pod_count in Counter(map(index.compute_usage, pods)).items():
            matching_quotas = [quota for quota in self.quotas if quota.matches_scopes(usage)]
            for key, amount in usage.amounts.items():
                if key == "pods" or key.startswith("requests."):
                    self.used[key] += amount * pod_count
                    if all(get_bound(quota, key) is None for quota in matching_quotas):
                        self.used_outside_quota[key] += amount * pod_count


def build_capacity_report(cache: ObjectCache, options: CapacityOptions) -> QueryTask[CapacityReport]:
    names, _, missing_data = yield from load_namespace_policies(cache, options.namespace, True, _build_queries)
    yield build_history_queries(cache, names if options.group_by else (), containers=False)
    budgets = [_NamespaceBudget(NamespaceIndex(cache, name)) for name in names]
    nodes, context = list_sized_nodes(cache), cache.context or None
    allocatable = sum_allocatable(nodes)
    resources = _list_resources(budgets, allocatable)
    if not nodes and not cache.get_read_error(kinds.NODE):
        missing_data.append(MissingData("nodes-unseen", None, "found no node that reports status.allocatable"))
    if cache.without_pods:
        missing_data.append(MissingData("not-in-snapshot", None, "the dump holds no pods, so usage reads as 0"))
    summary = ClusterSummary(
        context,
        len(names),
        node_count=len(nodes) or None,
        schedulable_node_count=sum(map(is_schedulable, nodes)) if nodes else None,
        node_autoscaler=detect_node_autoscaler(cache),
    )
    return CapacityReport(
        kind="CapacityReport",
        namespaces=[
            NamespaceReport(budget.name, [], list(map(build_quota_report, budget.quotas)), []) for budget in budgets
        ],
        group_by=options.group_by,
        clusters=[summary],
        resources=[
            ResourceCapacity(
                context=context,
                allocatable=build_quantity(resource, allocatable[resource]) if nodes else None,
                **msgspec.structs.asdict(_sum_budgets(budgets, resource)),
            )
            for resource in resources
        ],
        groups=list(_list_groups(cache, budgets, options.group_by, resources)) if options.group_by else [],
        **build_common_fields(cache, [], missing_data),
    )


def _build_queries(scope: str | None) -> list[ListQuery]:
    return [ListQuery(kinds.POD, scope), ListQuery(kinds.NODE), *AUTOSCALER_QUERIES]


def _list_resources(budgets: Sequence[_NamespaceBudget], allocatable: Mapping[str, int]) -> list[str]:
    """Return the resources that a pod requests or a quota limits, and the devices in `allocatable`."""
    hard_keys = {*quota.hard for budget in budgets for quota in budget.quotas}
    limited = (key for key in filter(None, map(get_requirement_key, hard_keys)) if key.startswith("requests."))
    devices = (key for key, amount in allocatable.items() if amount and is_extended(key.removeprefix("requests.")))
    return sorted({*_DEFAULT_RESOURCES, *limited, *devices, *(*+budget.used for budget in budgets)}, key=get_key_order)


def _sum_budgets(budgets: Collection[_NamespaceBudget], resource: str) -> ResourceBudget:
    promise = compute_promise({budget.name: budget.quotas for budget in budgets}, resource)
    return ResourceBudget(
        name=resource,
        promised=build_quantity(resource, promise.amount),
        used=build_quantity(resource, sum(budget.used[resource] for budget in budgets)),
        used_outside_quota=build_quantity(resource, sum(budget.used_outside_quota[resource] for budget in budgets)),
        unbounded_namespaces=promise.unbounded_namespaces,
    )


def _list_groups(
    cache: ObjectCache, budgets: Sequence[_NamespaceBudget], label: str, resources: Sequence[str]
) -> Iterator[GroupBudget]:
    """Yield one group for each value of `label`, in order, and then the namespaces that lack it."""
    groups: dict[str | None, list[_NamespaceBudget]] = defaultdict(list)
    for budget in budgets:
        groups[budget.labels.get(label)].append(budget)
    cluster_quotas = {name: _list_cluster_quotas(members) for name, members in groups.items()}
    group_counts = Counter(*refs for refs in cluster_quotas.values())
    for name in sorted(groups, key=lambda name: (name is None, name)):
        names = [budget.name for budget in groups[name]]
        yield GroupBudget(
            cache.context or None,
            name,
            names,
            sorted(ref for ref in cluster_quotas[name] if group_counts[ref] > 1),
            [
                replace(_sum_budgets(groups[name], resource), peak=sum_peaks(cache, names, resource))
                for resource in resources
            ],
        )


def _list_cluster_quotas(budgets: Sequence[_NamespaceBudget]) -> set[str]:
    return {quota.ref for budget in budgets for quota in budget.quotas if quota.is_cluster_quota}
