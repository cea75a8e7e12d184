"""The queries for the custom resources that have a definition."""

from collections.abc import Generator, Iterable, Iterator
from typing import Any

from kubectl_quota.model import kinds
from kubectl_quota.model.kinds import Kind
from kubectl_quota.model.metadata import Object, ObjectReference
from kubectl_quota.model.workload import WORKLOAD_ADAPTERS
from kubectl_quota.state.object_cache import ObjectCache
from kubectl_quota.state.queries import ListQuery, QueryBatch

OPERAND_KINDS: tuple[Kind[Any], ...] = (kinds.POD, kinds.CLAIM, *WORKLOAD_ADAPTERS)


def build_definition_queries(cache: ObjectCache, namespace: str | None) -> list[ListQuery]:
    """Return a query for each defined kind, unless discovery has shown that the server lacks it."""
    mapper = cache.rest_mapper
    return [
        ListQuery(mapper.get_kind(ObjectReference(group, name, "")), namespace, optional=True)
        for group, name in cache.definitions
        if not mapper.complete or (group, name) in mapper.served or group in mapper.unavailable
    ]


def build_operand_queries(namespace: str) -> list[ListQuery]:
    """Return the queries for the pods, claims, workloads and Services that an operator may have created."""
    return [ListQuery(kind, namespace, optional=True) for kind in (*OPERAND_KINDS, kinds.SERVICE)]


def load_operands(cache: ObjectCache, namespaces: Iterable[str]) -> Generator[QueryBatch]:
    """Load the operands in those of `namespaces` that have a cached resource with a definition."""
    if names := [name for name in namespaces if any(list_defined_resources(cache, name))]:
        yield [*build_operand_queries(name) for name in names]


def list_defined_resources(cache: ObjectCache, namespace: str) -> Iterator[Object]:
    """Yield the cached objects in `namespace` whose kind has a definition."""
    for key in cache.definitions:
        if kind := cache.rest_mapper.served.get(key):
            yield from cache.list_cached_objects(kind, namespace)
