"""Execute queries against a saved snapshot or a plain `kubectl get` dump."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from copy import replace
from functools import cached_property
from typing import Any

import msgspec

from kubectl_quota.errors import PluginError
from kubectl_quota.model import kinds
from kubectl_quota.model.core_types import Namespace, NamespaceMetadata
from kubectl_quota.model.custom_resource import CustomResource
from kubectl_quota.model.kinds import Kind
from kubectl_quota.model.metadata import Object, decode_quantity
from kubectl_quota.model.missing_data import MissingData
from kubectl_quota.model.policy_types import ClusterResourceQuota, ResourceQuota
from kubectl_quota.model.snapshot_format import FORMAT_VERSION, Header, set_namespace
from kubectl_quota.sources.manifests.documents import Document
from kubectl_quota.sources.manifests.loader import resolve_kind
from kubectl_quota.sources.object_decoder import (
    MalformedObjectError,
    build_malformed_gap,
    decode_object,
    describe_unknown_version,
    merge_malformed_gaps,
)
from kubectl_quota.sources.source import Source
from kubectl_quota.state.object_cache import ObjectCache
from kubectl_quota.state.queries import ListQuery, QueryBatch

_QUOTA_KINDS: tuple[Kind[Any], ...] = (kinds.QUOTA, kinds.APPLIED_QUOTA, kinds.CLUSTER_QUOTA)


class SnapshotSource(Source):
    offline = True

    def __init__(
        self,
        documents: Iterable[Document],
        namespace: str | None,
        empty_namespaces: Iterable[str] = (),
        kubectl_flags: Sequence[str] = (),
    ) -> None:
        """Decode `documents`. Objects that name no namespace are in `namespace`."""
        self._requested_namespace = namespace
        self._kinds: dict[tuple[str, str], Kind[Any]] = {}
        self._objects: dict[Kind[Any], dict[str | None, dict[str, Any]]] = defaultdict(dict)
        self._malformed: dict[Kind[Any], list[MissingData]] = defaultdict(list)
        headers = []
        for document in documents:
            if header := decode_header(document):
                headers.append(header)
            else:
                self._add_document(document)
        self.taken = min((header.taken for header in headers if header.taken), default=None)
        self._coverage = _Coverage(headers)
        self._nonempty_namespaces = {name for by_namespace in self._objects.values() for name in by_namespace if name}
        named = {
            *empty_namespaces,
            *self._coverage.namespaces,
            *(obj.name for obj in self._list_stored(kinds.NAMESPACE)),
        }
        self.namespaces = sorted(named | self._nonempty_namespaces) or [namespace or "default"]
        self._headers = headers
        super().__init__(headers[0].context if headers else "", self._choose_default_namespace(), kubectl_flags)

    @property
    def has_quotas(self) -> bool:
        """Whether the files hold a quota, or a header that records that there were none."""
        return bool(self._coverage.namespaces) or any(self._objects[kind] for kind in _QUOTA_KINDS)

    def _choose_default_namespace(self) -> str | None:
        if self._requested_namespace:
            return self._requested_namespace
        for candidates in (self._nonempty_namespaces, self.namespaces):
            if len(candidates) == 1:
                return min(candidates)
        return "default" if "default" in self._nonempty_namespaces else None

    def close(self) -> None:
        """Do nothing: the files were read whole."""

    def execute_queries(self, batch: QueryBatch, cache: ObjectCache) -> None:
        """A snapshot needs no discovery, and cannot answer a dry run."""
        for query in batch:
            if isinstance(query, ListQuery) and not cache.has_result(query):
                self._execute_list(query, cache)

    def _add_document(self, document: Document) -> None:
        key = document.api_version, document.kind
        if key not in self._kinds:
            kind = resolve_kind(document)
            is_known = (kind.group, kind.name) in kinds.KNOWN_KINDS
            self._kinds[key] = kind if is_known else replace(kind, struct=CustomResource)
        kind = self._kinds[key]
        try:
            if problem := describe_unknown_version(kind, document.api_version):
                raise MalformedObjectError(problem)
            obj = decode_object(kind, document.json)
        except MalformedObjectError as error:
            if kind.built_in:
                raise PluginError(f"{document.location}: a {kind.name}: {error}") from None
            self._malformed[kind].append(build_malformed_gap(kind, document.json, error, None))
        else:
            stored = self._objects[kind].setdefault(self._resolve_object_namespace(kind, obj), {})
            first = stored.setdefault(obj.name, obj)
            if isinstance(obj, ResourceQuota) and (obj.spec, obj.status) != (first.spec, first.status):
                raise PluginError(
                    f"{document.location.file} holds a second {obj.ref} with other values, so the files are from "
                    "different times or clusters; keep one, or save each cluster under its own context name"
                )

    def _resolve_object_namespace(self, kind: Kind[Any], obj: Object) -> str | None:
        if not kind.namespaced:
            return None
        if obj.metadata.namespace or kind == kinds.APPLIED_QUOTA:
            return obj.metadata.namespace or None
        # An unknown kind may be cluster-scoped, so it does not imply that "default" exists.
        return self._requested_namespace or ("default" if (kind.group, kind.name) in kinds.KNOWN_KINDS else None)

    def create_cache(self) -> ObjectCache:
        headers = self._headers
        cache = ObjectCache(self.taken, self.context, offline=True)
        versions = {header.server_version or "" for header in headers}
        cache.server_version = versions.pop() if len(versions) == 1 else ""
        cache.without_pods = not headers and not self._objects[kinds.POD]
        cache.has_claim_annotation_keys = all(header.has_claim_annotation_keys for header in headers)
        cache.rest_mapper.complete = any(header.complete for header in headers)
        cache.rest_mapper.add_kinds(saved.to_kind() for header in headers for saved in header.kinds)
        cache.rest_mapper.add_kinds(map(kinds.build_kind_from_crd, self._list_stored(kinds.CRD)))
        cache.rest_mapper.add_kinds(self._kinds.values())
        for header in headers:
            cache.rest_mapper.api_versions.update(header.api_versions)
            cache.history |= header.history
            for saved in header.dry_runs:
                cache.saved_dry_runs.setdefault(saved.namespace, {})[saved.workload] = saved.pod
        return cache

    def _execute_list(self, query: ListQuery, cache: ObjectCache) -> None:
        found = self._list_candidates(query)
        if query.name or query.selector:
            found = [obj for obj in found if _is_selected(obj, query)]
        read_error = self._find_read_error(query, cache)
        cache.add_result(query, found[: query.limit or None], read_error)
        if query.kind.namespaced and not query.namespace and not read_error:
            # The snapshot may have listed this kind per namespace, with a read error in some.
            for name in self._coverage.namespaces:
                namespace_query = ListQuery(query.kind, name, is_reread=query.is_reread, optional=query.optional)
                if gap := self._find_read_error(namespace_query, cache):
                    cache.add_result(namespace_query, [], gap)

    def _list_stored(self, kind: Kind[Any], namespace: str | None = None) -> list[Any]:
        return list(self._objects[kind].get(namespace, {}).values())

    def _list_candidates(self, query: ListQuery) -> list[Any]:
        kind, namespace = query.kind, query.namespace
        if kind == kinds.NAMESPACE:
            names = [query.name] if query.name in self._namespace_objects else self.namespaces
            return [self._namespace_objects[name] for name in names]
        if kind == kinds.CLUSTER_QUOTA:
            return self._cluster_quotas
        if kind == kinds.APPLIED_QUOTA and namespace:
            selecting_quotas = [quota for quota in self._cluster_quotas if self._selects_namespace(quota, namespace)]
            return self._list_stored(kind, namespace) + selecting_quotas
        if namespace:
            return self._list_stored(kind, namespace)
        return [set_namespace(obj, name) for name in self._objects[kind] for obj in self._list_stored(kind, name)]

    @cached_property
    def _namespace_objects(self) -> dict[str, Namespace]:
        implied = {name: Namespace("v1", "Namespace", NamespaceMetadata(name)) for name in self.namespaces}
        return implied | {obj.name: obj for obj in self._list_stored(kinds.NAMESPACE)}

    @cached_property
    def _cluster_quotas(self) -> list[ClusterResourceQuota]:
        """The real AppliedClusterResourceQuota names no namespace, like the quota that it mirrors."""
        return self._list_stored(kinds.CLUSTER_QUOTA) + self._list_stored(kinds.APPLIED_QUOTA)

    def _selects_namespace(self, quota: ClusterResourceQuota, name: str) -> bool:
        """Return whether `quota` selects namespace `name`. An applied quota without a status selects all."""
        if quota.kind == kinds.APPLIED_QUOTA.name and (len(self.namespaces) == 1 or not quota.status.namespaces):
            return True
        namespace = self._namespace_objects.get(name, Namespace())
        return quota.get_namespace_status(name) is not None or quota.spec.selector.matches_namespace(namespace)

    def _find_read_error(self, query: ListQuery, cache: ObjectCache) -> MissingData | None:
        """Return why `query` has no complete result. In a plain dump, an absent kind has no objects."""
        kind = query.kind
        if kind == kinds.NAMESPACE:
            return None
        if gap := merge_malformed_gaps(self._malformed[kind]) or self._coverage.get_read_error(query):
            return replace(gap, namespace=query.namespace)
        # Cluster quotas are saved as each namespace saw them, and a dump beside a snapshot may add a kind.
        covered = kind == kinds.CLUSTER_QUOTA or self._list_stored(kind, query.namespace)
        if self._coverage.is_omitted(query) and cache.rest_mapper.is_served(kind) and not covered:
            return MissingData("not-in-snapshot", query.namespace, f"the snapshot holds no {kind.resource}")
        return None


class _Coverage:
    """The resources that the snapshot headers record as read or unreadable."""

    def __init__(self, headers: Sequence[Header]) -> None:
        self.namespaces = sorted({*header.namespaces for header in headers})
        self._read_resources: dict[str | None, set[str]] = defaultdict(set)
        self._read_errors: dict[tuple[str, str | None], MissingData] = {}
        self._narrowed = next((header.narrowed for header in headers if header.narrowed), None)
        for header in headers:
            for name in (None, *header.namespaces):
                self._read_resources[name].update(header.read)
            self._read_errors |= {(entry.resource, entry.namespace): entry.gap for entry in header.unread}

    def get_read_error(self, query: ListQuery) -> MissingData | None:
        if query.kind == kinds.QUOTA and not query.namespace and self._narrowed:
            return self._narrowed
        resource = query.kind.resource
        return self._read_errors.get((resource, query.namespace)) or self._read_errors.get((resource, None))

    def is_omitted(self, query: ListQuery) -> bool:
        return (
            query.namespace in self._read_resources and query.kind.resource not in self._read_resources[query.namespace]
        )


def _is_selected(obj: Object, query: ListQuery) -> bool:
    labels = obj.metadata.labels
    return query.name in ("", obj.name) and all(labels.get(key) in values for key, values in query.selector)


def decode_header(document: Document) -> Header | None:
    """Return the snapshot header that `document` holds, or None if it is an object."""
    if document.api_version != "kubectl-quota/v1":
        return None
    try:
        version = msgspec.json.decode(document.json, type=dict[str, Any]).get("version")
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise PluginError(f"{document.location}: snapshot format {version} needs a newer kubectl-quota")
        return msgspec.json.decode(document.json, type=Header, dec_hook=decode_quantity)
    except msgspec.DecodeError as error:
        raise PluginError(f"{document.location}: the snapshot's header is damaged: {error}") from None
