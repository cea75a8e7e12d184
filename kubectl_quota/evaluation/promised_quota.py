"""The most of a resource that pods can request under the quotas of many namespaces.

Scopes divide a namespace's pods into classes, and one quota that matches a class is enough to bound it. The promise is
the lowest sum of hard limits that bounds every class. So of two overlapping quotas only the lower counts, disjoint
scopes add up, and a ClusterResourceQuota counts once, or not at all if its namespaces have lower quotas of their own.
"""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

from kubectl_quota.admission.quota_evaluators import ObjectUsage, list_pod_quota_keys
from kubectl_quota.admission.resource_quota import Quota

type QuotaId = tuple[str, str]
"""A namespace and a quota's reference. The namespace of a cluster quota is empty."""

MAX_SEARCH_STATES = 256
_POD_COUNT_KEYS = ("pods", "count/pods")
# A container that requests one of these is not BestEffort, and one under a quota on its limit must set that limit.
_QOS_KEYS = ("requests.cpu", "requests.memory")
_UNNAMED_PRIORITY_CLASS = "(any other)"


class Promise(NamedTuple):
    amount: int
    unbounded_namespaces: list[str]
    """Those in which some class of pods matches no quota on the resource."""


def get_bound(quota: Quota, resource: str) -> int | None:
    """Return the most of `resource`, such as `requests.cpu`, that `quota` admits; None if it sets no bound."""
    if any(quota.hard.get(key) == 0 for key in _POD_COUNT_KEYS):
        return 0
    return min((quota.hard[key] for key in _list_bounding_keys(resource) if key in quota.hard), default=None)


@cache
def _list_bounding_keys(resource: str) -> tuple[str, ...]:
    if resource == "pods":
        return _POD_COUNT_KEYS
    limit_keys = [resource.replace("requests.", "limits.")] if resource in _QOS_KEYS else []
    return *list_pod_quota_keys(resource), *limit_keys


def compute_promise(quotas_by_namespace: Mapping[str, Sequence[Quota]], resource: str) -> Promise:
    """Return the most of `resource` that the bounded pods of `quotas_by_namespace` can request together."""
    bounds: dict[QuotaId, int] = {}
    alternatives: list[frozenset[QuotaId]] = []
    unbounded_namespaces = []
    # The search stays small if the namespaces of one cluster quota are adjacent.
    for namespace, all_quotas in sorted(quotas_by_namespace.items(), key=lambda item: _list_shared_refs(item[1])):
        quotas = {}
        for quota in all_quotas:
            if (bound := get_bound(quota, resource)) is not None:
                quota_id = "" if quota.is_cluster_quota else namespace, quota.ref
                bounds[quota_id], quotas[quota_id] = bound, quota
        matches = dict.fromkeys(
            frozenset(quota_id for quota_id, quota in quotas.items() if quota.matches_scopes(pod_class))
            for pod_class in _list_pod_classes(list(quotas.values()), resource)
        )
        alternatives += filter(None, matches)
        if not all(matches):
            unbounded_namespaces.append(namespace)
    return Promise(_compute_min_cover(alternatives, bounds), sorted(unbounded_namespaces))


def _list_shared_refs(quotas: Sequence[Quota]) -> list[str]:
    return [quota.ref for quota in quotas if quota.is_cluster_quota]


def _list_pod_classes(quotas: Sequence[Quota], resource: str) -> Iterator[ObjectUsage]:
    """Yield one pod of each combination of scopes that `quotas` tell apart and that can request `resource`."""
    scopes = [*quota.scopes for quota in quotas]
    if not scopes:
        yield ObjectUsage({})
        return
    class_names = sorted({_UNNAMED_PRIORITY_CLASS, *(*scope.values for scope in scopes)})
    priority_classes = [(), *((name,) for name in class_names)]
    best_effort_values = [False] if resource in _QOS_KEYS else [False, True]
    for priority_class, is_best_effort, is_terminating, crosses_namespaces in product(
        priority_classes, best_effort_values, [False, True], [False, True]
    ):
        flags = {
            "BestEffort": is_best_effort,
            "NotBestEffort": not is_best_effort,
            "Terminating": is_terminating,
            "NotTerminating": not is_terminating,
            "CrossNamespacePodAffinity": crosses_namespaces,
        }
        yield ObjectUsage({}, {"PriorityClass": priority_class} | {name: ("",) * flag for name, flag in flags.items()})


def _compute_min_cover(alternatives: Sequence[frozenset[QuotaId]], bounds: Mapping[QuotaId, int]) -> int:
    """Return the lowest sum of `bounds` over a set of quotas that has a member in each of `alternatives`.

    A state is the selected quotas that occur again later. Past `MAX_SEARCH_STATES` the result is an upper bound.
    """
    last_indexes = {quota_id: index for index, quota_ids in enumerate(alternatives) for quota_id in quota_ids}
    totals: dict[frozenset[QuotaId], int] = {frozenset(): 0}
    for index, quota_ids in enumerate(alternatives):
        expired_ids = {quota_id for quota_id in quota_ids if last_indexes[quota_id] == index}
        next_totals: dict[frozenset[QuotaId], int] = {}
        for selected, total in totals.items():
            for added in [()] if selected & quota_ids else [(quota_id,) for quota_id in sorted(quota_ids)]:
                state, next_total = selected.union(added) - expired_ids, total + sum(map(bounds.__getitem__, added))
                next_totals[state] = min(next_total, next_totals.get(state, next_total))
        totals = dict(heapq.nsmallest(MAX_SEARCH_STATES, next_totals.items(), key=lambda item: item[1]))
    return min(totals.values())
