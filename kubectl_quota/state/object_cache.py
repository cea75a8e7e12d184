"""The results and read errors of the queries that a source has run."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from kubectl_quota.model.history import NamespaceHistory
from kubectl_quota.model.kinds import CLUSTER_QUOTA, Kind, RestMapper
from kubectl_quota.model.metadata import LabelSelector, Object, ObjectReference
from kubectl_quota.model.missing_data import MissingData
from kubectl_quota.model.pod_types import Pod
from kubectl_quota.state.cluster_quota_index import ClusterQuotaIndex
from kubectl_quota.state.queries import AccessQuery, DryRunQuery, DryRunResult, ListQuery
lazy from kubectl_quota.model.definition import Definition


class ObjectCache:
    def __init__(self, now: datetime | None, context: str = "", offline: bool = False) -> None:
        self.now = now
        """When the objects were read; a plain dump does not say."""
        self.context = context
        self.offline = offline
        self.rest_mapper = RestMapper()
        self.server_version = ""
        """Such as "v1.34.3"; empty if it is unknown."""
        self.namespace_selector: LabelSelector | None = None
        """The labels that a namespace needs to be among all namespaces."""
        self.definitions: Mapping[tuple[str, str], Definition] = {}
        """The definitions of custom resources, by group and kind."""
        self.without_pods = False
        """The source is a plain dump that has no pods."""
        self.has_claim_annotation_keys = True
        """False for a snapshot that dropped annotation keys of the StatefulSets' claim templates."""
        self.results: dict[ListQuery, list[Any]] = {}
        self.revision = 0
        """Changes with the objects, which makes a `NamespaceIndex` stale."""
        self.read_errors: dict[ListQuery, MissingData] = {}
        self.dry_run_results: dict[DryRunQuery, DryRunResult] = {}
        self.saved_dry_runs: dict[str, dict[ObjectReference, Pod]] = {}
        """The admitted pods that a snapshot saved, by namespace and workload."""
        self.history: dict[str, NamespaceHistory] = {}
        """By namespace, from Prometheus or a snapshot."""
        self.history_errors: dict[str, MissingData] = {}
        self.new_namespaces: set[str] = set()
        self.access_results: dict[AccessQuery, bool] = {}
        self.reread_objects: dict[tuple[str, ObjectReference], Any] = {}
        self.cluster_quota_index = ClusterQuotaIndex(())
        self._objects: dict[tuple[str, str], dict[str | None, dict[str, Any]]] = defaultdict(dict)
        self._errors_by_kind: dict[tuple[Kind[Any], str | None], MissingData] = {}

    def add_result(self, query: ListQuery, objects: list[Any], error: MissingData | None = None) -> None:
        self.results[query] = objects
        self.revision += 1
        if error:
            self.read_errors[query] = error
        if query.is_reread:
            self.reread_objects |= {(obj.metadata.namespace, obj.ref): obj for obj in objects}
        if query.limit or query.is_reread:
            return  # a partial result must not be indexed as a complete list
        if error:
            self._errors_by_kind[query.kind, query.namespace] = error
        by_namespace = self._objects[query.kind.group, query.kind.name]
        by_namespace.setdefault(query.namespace, {})
        for obj in objects:
            namespace = query.namespace or obj.metadata.namespace or None
            by_namespace.setdefault(namespace, {}).setdefault(obj.metadata.name, obj)
        if query.kind == CLUSTER_QUOTA:
            self.cluster_quota_index = ClusterQuotaIndex(self.list_cached_objects(CLUSTER_QUOTA))

    def add_new_namespace(self, name: str, default_objects: Iterable[Object]) -> None:
        """Record that the manifests create the namespace `name`, which then has `default_objects`."""
        self.new_namespaces.add(name)
        for obj in default_objects:
            self.add_result(ListQuery(self.rest_mapper.get_kind(obj.ref), name, obj.name), [obj])

    def has_result(self, query: ListQuery) -> bool:
        """Return whether `query` has a result, of its own or as part of a complete list."""
        if query in self.results:
            return True
        supersets = ListQuery(query.kind, query.namespace), ListQuery(query.kind)
        return not (query.limit or query.is_reread) and any(
            superset in self.results and superset not in self.read_errors for superset in supersets
        )

    def list_required_objects[T: Object](self, kind: Kind[T], namespace: str | None = None) -> list[T]:
        """Return the objects of `kind` in `namespace`. It is a bug, and raises, if they were never queried."""
        by_namespace = self._objects[kind.group, kind.name]
        if namespace not in by_namespace and None not in by_namespace and self.rest_mapper.is_served(kind):
            raise LookupError(f"{kind.resource} in {namespace} were not read")
        return list(by_namespace.get(namespace, {}).values())

    def list_cached_objects[T: Object](self, kind: Kind[T], namespace: str | None = None) -> list[T]:
        """Return the objects of `kind` in `namespace` that have been read so far."""
        return list(self._objects[kind.group, kind.name].get(namespace, {}).values())

    def find_object(self, ref: ObjectReference, namespace: str | None) -> Any:
        return self._objects[ref.group, ref.kind].get(namespace, {}).get(ref.name)

    def list_namespaces(self, kinds: Iterable[Kind[Any]]) -> set[str]:
        return {
            namespace
            for kind in kinds
            for namespace, objects in self._objects[kind.group, kind.name].items()
            if namespace and objects
        }

    def get_read_error(self, kind: Kind[Any], namespace: str | None = None) -> MissingData | None:
        if not self._errors_by_kind:
            return None
        if (kind, namespace) in self._errors_by_kind or ListQuery(kind, namespace) in self.results:
            return self._errors_by_kind.get((kind, namespace))
        return self._errors_by_kind.get((kind, None))

    def has_complete_list(self, kind: Kind[Any], namespace: str) -> bool:
        """Return whether every object of `kind` is known. A plain dump that has none probably omitted the kind."""
        is_omitted = self.offline and not self.now and not self.list_cached_objects(kind, namespace)
        return not is_omitted and not self.get_read_error(kind, namespace)

    def evict_result(self, query: ListQuery) -> None:
        objects = self._objects[query.kind.group, query.kind.name][query.namespace]
        self.revision += 1
        for obj in self.results.pop(query):
            objects.pop(obj.metadata.name, None)

    def clear_read_errors(self) -> None:
        """Forget the failed queries, so that they can be repeated in a narrower scope."""
        for query in self.read_errors:
            del self.results[query]
        self.read_errors.clear()
        self._errors_by_kind.clear()

    @property
    def missing_data(self) -> list[MissingData]:
        read_errors = self.read_errors.items()
        errors = (error for query, error in read_errors if not query.optional or error.cause == "malformed")
        return [*errors, *self.history_errors.values()]
