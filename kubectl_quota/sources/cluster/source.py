"""Execute queries against an API server in parallel: paged lists, discovery and dry runs."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from datetime import UTC, datetime
from typing import Any, NamedTuple
from urllib.parse import quote

import msgspec

from kubectl_quota.errors import PluginError
from kubectl_quota.model import kinds
from kubectl_quota.model.kinds import KNOWN_KINDS, Kind, RestMapper
from kubectl_quota.model.metadata import Object
from kubectl_quota.model.missing_data import MissingData
from kubectl_quota.sources.cluster.connection_flags import ConnectionFlags
from kubectl_quota.sources.cluster.discovery import discover_kinds
from kubectl_quota.sources.cluster.kubeconfig import ClientConfig
from kubectl_quota.sources.cluster.pagination import read_pages
from kubectl_quota.sources.cluster.rest_client import MAX_CONNECTIONS, ApiError, HeadCallback, RestClient
from kubectl_quota.sources.object_decoder import (
    MalformedObjectError,
    build_malformed_gap,
    decode_object,
    decode_reply,
    describe_unknown_version,
    merge_malformed_gaps,
    set_type_metadata,
    share_fields,
)
from kubectl_quota.sources.source import Source, set_server_version
from kubectl_quota.state.object_cache import ObjectCache
from kubectl_quota.state.queries import (
    AccessQuery,
    DiscoveryQuery,
    DryRunQuery,
    DryRunResult,
    ListQuery,
    QueryBatch,
)

_PAGE_SIZE = 1000
_ACCESS_REVIEW_PATH = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
_JSON = "application/json"
_METADATA_ONLY = f"{_JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"


class _VersionInfo(msgspec.Struct, rename="camel"):
    git_version: str
    minor: str = ""
    emulation_minor: str = ""


class _AccessStatus(msgspec.Struct):
    allowed: bool = False


class _AccessReview(msgspec.Struct):
    status: _AccessStatus


class _ListResult(NamedTuple):
    objects: list[Any]
    missing_data: MissingData | None = None


class ClusterSource(Source):
    offline = False

    def __init__(self, config: ClientConfig, flags: ConnectionFlags) -> None:
        super().__init__(config.name, config.namespace, flags.format_cluster_flags())
        self.connection_flags = flags
        self.client = RestClient(config)

    def create_cache(self) -> ObjectCache:
        self.client.reset_login_failure()
        return ObjectCache(datetime.now(UTC), self.context)

    def close(self) -> None:
        self.client.close()

    def execute_queries(self, batch: QueryBatch, cache: ObjectCache) -> None:
        executor = ThreadPoolExecutor(MAX_CONNECTIONS)
        try:
            self._execute_in_parallel(executor, batch, cache)
        finally:
            executor.shutdown(wait=False, cancel_futures=True)  # an error must not wait for the other requests

    def _execute_in_parallel(self, executor: Executor, batch: QueryBatch, cache: ObjectCache) -> None:
        """Only the calling thread writes to `cache`."""

        def submit_lists(queries: Iterable[ListQuery]) -> dict[ListQuery, Future[_ListResult]]:
            pending = (query for query in queries if not cache.has_result(query))
            return {query: executor.submit(self._execute_list, query, cache.rest_mapper) for query in pending}

        queries = _deduplicate_queries(query for query in batch if isinstance(query, ListQuery))
        custom_queries = [query for query in queries if not query.kind.built_in]
        dry_runs = {query for query in batch if isinstance(query, DryRunQuery) and query not in cache.dry_run_results}
        list_futures = submit_lists(query for query in queries if query.kind.built_in)
        dry_run_futures = {dry_run: executor.submit(self._execute_dry_run, dry_run) for dry_run in dry_runs}
        access_queries = {query for query in batch if isinstance(query, AccessQuery)} - cache.access_results.keys()
        access_futures = {query: executor.submit(self._review_access, query) for query in access_queries}
        is_first_batch = bool(batch) and not cache.results and not cache.rest_mapper.complete
        needs_version = is_first_batch and not cache.server_version
        version_future = executor.submit(self._fetch_server_version) if needs_version else None
        if not cache.rest_mapper.complete and (custom_queries or DiscoveryQuery() in batch):
            discover_kinds(self.client, cache.rest_mapper)
        list_futures |= submit_lists(custom_queries)
        for query, future in list_futures.items():
            cache.add_result(query, *future.result())
        cache.dry_run_results |= {dry_run: future.result() for dry_run, future in dry_run_futures.items()}
        cache.access_results |= {query: future.result() for query, future in access_futures.items()}
        if version_future:
            set_server_version(cache, version_future.result())

    def _fetch_server_version(self) -> str:
        """Return the server's version, or "" if it cannot be read, which the command reports if it matters."""
        try:
            version: _VersionInfo = decode_reply(_VersionInfo, self.client.fetch_body("/version"), "server version")
        except PluginError:
            return ""
        is_emulated = version.emulation_minor.rstrip("+") not in ("", version.minor.rstrip("+"))
        return f"v1.{version.emulation_minor}" if is_emulated else version.git_version

    def _review_access(self, query: AccessQuery) -> bool:
        """Return whether the user may patch the object of `query`; False if the server does not say."""
        target = {"group": query.kind.group, "resource": query.kind.plural, "namespace": query.namespace or ""}
        review = {
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SelfSubjectAccessReview",
            "spec": {"resourceAttributes": {"verb": "patch", "name": query.name, **target}},
        }
        try:
            reply = self.client.dry_run(_ACCESS_REVIEW_PATH, msgspec.json.encode(review))
            result: _AccessReview = decode_reply(_AccessReview, reply, "access review")
        except PluginError:
            return False
        return result.status.allowed

    def _execute_list(self, query: ListQuery, rest_mapper: RestMapper) -> _ListResult:
        if not rest_mapper.is_served(query.kind):
            return _ListResult([])
        kind = rest_mapper.get_kind(query.kind.build_ref(""))
        if problem := describe_unknown_version(KNOWN_KINDS.get((kind.group, kind.name), kind), kind.api_version):
            message = f"could not read {kind.resource}: {problem}"
            return _ListResult([], MissingData("malformed", query.namespace, message))
        try:
            return self._fetch_objects(kind, query)
        except PluginError as error:
            return _ListResult([], _convert_read_error(kind, query, error))

    def _fetch_objects(self, kind: Kind[Any], query: ListQuery) -> _ListResult:
        if kind == kinds.NAMESPACE and query.name:  # a tenant may get its own namespace, but not list it
            reply = self.client.fetch_body(_build_path(kind, None, query.name))
            return _ListResult([set_type_metadata(decode_reply(kind.struct, reply, kind.name), kind)])
        try:
            return _decode_items(kind, self._fetch_items(kind, query, query.limit or _PAGE_SIZE), query.namespace)
        except ApiError as error:
            if error.status != 410:
                raise
        # The continue token expired, and an unpaged list needs none.
        return _decode_items(kind, self._fetch_items(kind, query, page_size=0), query.namespace)

    def _fetch_items(self, kind: Kind[Any], query: ListQuery, page_size: int) -> Iterator[Any]:
        """Return the items of every page. Those of a custom `kind` stay raw, as any one may be malformed."""
        item_type: Any = kind.struct if kind.built_in else msgspec.Raw
        path, accept = _build_path(kind, query.namespace), _build_accept_header(kind)
        parameters = _build_parameters(query, page_size)

        def fetch_page(token: str, on_head: HeadCallback) -> bytes:
            return self.client.fetch_body(path, parameters | ({"continue": token} if token else {}), accept, on_head)

        return read_pages(fetch_page, item_type, f"list of {kind.resource}", first_only=bool(query.limit))

    def _execute_dry_run(self, query: DryRunQuery) -> DryRunResult:
        try:
            reply = self.client.dry_run(_build_path(kinds.POD, query.namespace), query.pod)
        except ApiError as error:
            if error.status == 401:
                raise
            # The server reports a missing quota for a scope as an internal error.
            is_rejection = error.status in (400, 403, 422) or "insufficient quota" in str(error)
            return DryRunResult(rejection=str(error), answered=is_rejection)
        pod = decode_reply(kinds.POD.struct, reply, "answer to a dry run")
        if not pod.spec.containers:
            return DryRunResult(rejection="the server's answer holds no pod", answered=False)
        return DryRunResult(pod)


def _deduplicate_queries(queries: Iterable[ListQuery]) -> list[ListQuery]:
    """Return `queries` without duplicates, and without those that an unfiltered list among them covers."""
    unique: dict[ListQuery, ListQuery] = {}
    for query in queries:
        if query not in unique or not query.optional:  # a required query outranks an optional one
            unique[query] = query

    def is_covered(query: ListQuery) -> bool:
        unfiltered = unique.get(ListQuery(query.kind, query.namespace))
        if not unfiltered or unfiltered is query or query.limit or query.is_reread:
            return False
        return query.optional or not unfiltered.optional

    return [query for query in unique.values() if not is_covered(query)]


def _decode_items(kind: Kind[Any], items: Iterable[Any], namespace: str | None) -> _ListResult:
    if kind.built_in:
        return _ListResult(
            [set_type_metadata(item, kind) for item in (share_fields(items) if kind == kinds.POD else items)]
        )
    objects, missing_data = [], []
    for item in items:
        try:
            objects.append(decode_object(kind, bytes(item)))
        except MalformedObjectError as error:
            missing_data.append(build_malformed_gap(kind, item, error, namespace))
    return _ListResult(objects, merge_malformed_gaps(missing_data))


def _convert_read_error(kind: Kind[Any], query: ListQuery, error: PluginError) -> MissingData | None:
    """Return the gap that `error` leaves. An authentication or connection error is raised instead."""
    status = error.status if isinstance(error, ApiError) else None
    if status == 404 and (kind == kinds.NAMESPACE or not kind.built_in):
        return None
    if status == 401 or (status is None and kind != kinds.POD_METRICS):  # metrics servers often hang
        raise error
    if status == 403:
        return MissingData("forbidden", query.namespace, f"may not list {kind.resource}", detail=str(error))
    return MissingData("unavailable", query.namespace, f"could not list {kind.resource}", detail=str(error))


def _build_path(kind: Kind[Any], namespace: str | None, *name: str) -> str:
    root = ["apis", kind.group] if kind.group else ["api"]
    scope = ["namespaces", namespace] if namespace and kind.namespaced else []
    return "".join(f"/{quote(segment, safe='')}" for segment in (*root, kind.version, *scope, kind.plural, *name))


def _build_parameters(query: ListQuery, page_size: int) -> dict[str, str]:
    parameters = {"limit": str(page_size)} if page_size else {}
    if query.name:
        escaped_name = query.name.replace("\\", r"\\").replace(",", r"\,").replace("=", r"\=")
        parameters["fieldSelector"] = f"metadata.name={escaped_name}"
    elif query.kind == kinds.EVENT:
        parameters["fieldSelector"] = "type=Warning" + f",reason={query.reason}" * bool(query.reason)
    if query.cached:
        parameters["resourceVersion"] = "0"
    if query.selector:
        parameters["labelSelector"] = ",".join(f"{key} in ({','.join(values)})" for key, values in query.selector)
    return parameters


def _build_accept_header(kind: Kind[Any]) -> str:
    if kind == kinds.SECRET:
        return _METADATA_ONLY  # with no fallback, so that a server never replies with the data
    return f"{_METADATA_ONLY},{_JSON}" if kind.struct is Object else _JSON
