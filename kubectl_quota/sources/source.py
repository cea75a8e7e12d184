"""The interface between a command, which does no I/O, and a cluster or a snapshot."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Self

from kubectl_quota.errors import PluginError
from kubectl_quota.model.metadata import LabelSelector
from kubectl_quota.model.server_version import parse_server_version
from kubectl_quota.sources.client_program import detect_client
from kubectl_quota.sources.definitions.catalog import DefinitionCatalog
from kubectl_quota.state.object_cache import ObjectCache
from kubectl_quota.state.queries import ListQuery, QueryBatch
from kubectl_quota.state.query_planner import QueryTask
lazy from kubectl_quota.remediation.kubectl_command import KubectlCommandBuilder
lazy from kubectl_quota.sources.cluster.connection_flags import ConnectionFlags

_NAMESPACE_NAME = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")


class Source(ABC):
    """One cluster's objects. Each task starts with an empty cache, so it reads fresh data."""

    offline: bool
    namespace_selector: LabelSelector | None = None
    server_version: str = ""
    """Overrides the version that the server or the snapshot reports."""
    definitions: DefinitionCatalog | None = None
    connection_flags: ConnectionFlags | None = None
    """The flags that selected a live cluster, for Helm to reach the same one."""
    execute_history_queries: Callable[[QueryBatch, ObjectCache], None] | None = None
    """Set by `api.attach_prometheus`."""

    def __init__(self, context: str, default_namespace: str | None, kubectl_flags: Sequence[str]) -> None:
        self.context = context
        self.default_namespace = default_namespace
        """None if a snapshot holds several namespaces."""
        self._kubectl_flags = tuple(kubectl_flags)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def context_names(self) -> list[str]:
        return [self.context]

    @property
    def kubectl(self) -> KubectlCommandBuilder:
        """The builder of commands that reach this cluster."""
        return KubectlCommandBuilder(detect_client(), self._kubectl_flags)

    def resolve_namespace(self, namespace: str | None, required: bool = True) -> str:
        """Return `namespace`, or else the default one, which must exist if it is `required`."""
        if required and not (namespace or self.default_namespace):
            raise PluginError("the snapshot holds several namespaces; choose one with -n")
        return namespace or self.default_namespace or "default"

    def read_contexts[R](self, read: Callable[[Source], R]) -> tuple[dict[str, R], dict[str, PluginError]]:
        """Return the results of `read` by context, of which there is at least one, and the errors of the rest."""
        return {self.context: read(self)}, {}

    def run_task[R](self, create_task: Callable[[ObjectCache], QueryTask[R]]) -> R:
        """Execute each batch of queries that the task yields, and return its result."""
        cache = self.create_cache()
        cache.namespace_selector = self.namespace_selector
        set_server_version(cache, self.server_version or cache.server_version)
        cache.definitions = self.definitions or {}
        cache.rest_mapper.kinds_with_spec.update(cache.definitions)
        task = create_task(cache)
        try:
            while True:
                batch = next(task)
                _validate_namespaces(batch)
                self.execute_queries(batch, cache)
                if self.execute_history_queries:
                    self.execute_history_queries(batch, cache)
        except StopIteration as stop:
            result: R = stop.value
            return result

    @abstractmethod
    def create_cache(self) -> ObjectCache: ...

    @abstractmethod
    def execute_queries(self, batch: QueryBatch, cache: ObjectCache) -> None:
        """Store the result of each query of `batch` in `cache`."""

    @abstractmethod
    def close(self) -> None:
        """Release idle connections. A later task opens new ones."""


def set_server_version(cache: ObjectCache, version: str) -> None:
    """Record `version` in `cache`. Its features stay unknown if `version` is empty or has an unknown form."""
    cache.server_version = version
    with suppress(PluginError):
        cache.rest_mapper.features.version = parse_server_version(version)


def _validate_namespaces(batch: QueryBatch) -> None:
    for name in {query.namespace for query in batch if isinstance(query, ListQuery) and query.namespace}:
        if not _NAMESPACE_NAME.fullmatch(name):
            raise PluginError(f"{name!r} is not a valid name for a namespace")
