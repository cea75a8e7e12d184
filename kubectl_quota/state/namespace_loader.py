"""Load whole namespaces: their policy, the objects that their quotas count, and the owners of those."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from kubectl_quota.model import kinds
from kubectl_quota.model.missing_data import MissingData
from kubectl_quota.state.namespace_index import NamespaceIndex
from kubectl_quota.state.object_cache import ObjectCache
from kubectl_quota.state.operators.queries import build_definition_queries
from kubectl_quota.state.policy_overlay import list_effective_quotas
from kubectl_quota.state.queries import ListQuery
from kubectl_quota.state.query_planner import (
    QueryTask,
    build_referenced_queries,
    build_usage_queries,
    build_workload_queries,
    gather_tasks,
    load_namespace_policies,
    load_owners,
)

type QueryFactory = Callable[[str | None], list[ListQuery]]
"""Builds queries for one namespace, or for all if given None."""


class LoadedNamespaces(NamedTuple):
    names: list[str]
    is_cluster_wide: bool
    """Each kind was listed across all namespaces in one call."""
    missing_data: list[MissingData]


def load_namespaces(
    cache: ObjectCache, namespace: str, all_namespaces: bool, build_extra_queries: QueryFactory
) -> QueryTask[LoadedNamespaces]:
    def build_queries(scope: str | None) -> list[ListQuery]:
        return [
            ListQuery(kinds.POD, scope),
            *build_workload_queries(scope),
            *build_definition_queries(cache, scope),
            *build_extra_queries(scope),
        ]

    names, scopes, missing_data = yield from load_namespace_policies(cache, namespace, all_namespaces, build_queries)
    yield from gather_tasks(
        _load_consumers(cache, scope, [scope] if scope else names, build_queries(scope)) for scope in scopes
    )
    return LoadedNamespaces(names, None in scopes, missing_data)


def _load_consumers(
    cache: ObjectCache, scope: str | None, names: Sequence[str], completed_queries: list[ListQuery]
) -> QueryTask[None]:
    """Load the objects that the quotas of the namespaces `names` count, and their owners."""
    indexes = [NamespaceIndex(cache, name) for name in names]
    quotas = [quota for index in indexes for quota, _ in list_effective_quotas(index, {})]
    workloads = [*index.workloads for index in indexes]
    usage_queries = build_usage_queries(cache, scope, (*quota.hard for quota in quotas))
    yield [*usage_queries, *build_referenced_queries(scope, workloads, quotas)]
    loaded_kinds = dict.fromkeys(query.kind for query in [*completed_queries, *usage_queries])
    objects = [*cache.list_cached_objects(kind, name) for kind in loaded_kinds for name in names]
    yield from load_owners(cache, scope, objects)
