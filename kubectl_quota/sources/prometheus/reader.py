"""Execute the history queries of a batch against Prometheus."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from weakref import WeakKeyDictionary

from kubectl_quota.errors import PluginError
from kubectl_quota.model import kinds
from kubectl_quota.model.duration import parse_duration
from kubectl_quota.model.history import NamespaceHistory
from kubectl_quota.model.missing_data import MissingData
from kubectl_quota.model.utilization import list_utilization_targets
from kubectl_quota.sources.prometheus.client import PrometheusClient, UnreachableError
from kubectl_quota.sources.prometheus.options import Prometheus
from kubectl_quota.sources.prometheus.promql import HOUR_SECONDS, Expression, ExpressionBuilder, parse_selector
from kubectl_quota.sources.prometheus.reply import Series
from kubectl_quota.sources.prometheus.summary import summarize_peak, summarize_workloads
from kubectl_quota.state.namespace_index import NamespaceIndex
from kubectl_quota.state.object_cache import ObjectCache
from kubectl_quota.state.queries import HistoryQuery, QueryBatch

_MAX_PARALLEL_QUERIES = 4  # each can load millions of samples into a server that others depend on
_MAX_WINDOW_DAYS = 365
_RESOURCES = ("cpu", "memory")


class HistoryReader:
    def __init__(self, client: PrometheusClient, options: Prometheus) -> None:
        self._client = client
        self._matchers = [] if options.selector is None else parse_selector(options.selector)
        self._window_hours = parse_duration(options.window, "--window") // timedelta(hours=1)
        if not 1 <= self._window_hours <= _MAX_WINDOW_DAYS * 24:
            raise PluginError(f"--window must be between 1h and {_MAX_WINDOW_DAYS}d")
        self._queried_namespaces: WeakKeyDictionary[ObjectCache, set[str]] = WeakKeyDictionary()
        self._failure: UnreachableError | None = None

    def execute_queries(self, batch: QueryBatch, cache: ObjectCache) -> None:
        """Store the history of each namespace in `cache`, or a gap if any one of its queries fails."""
        queried = self._queried_namespaces.setdefault(cache, set())
        unique = {query.namespace: query for query in batch if isinstance(query, HistoryQuery)}
        if not (queries := [query for name, query in unique.items() if name not in queried]):
            return
        end_time = int(cache.now.timestamp() if cache.now else time.time())
        self._failure = None
        queried.update(unique)
        with ThreadPoolExecutor(_MAX_PARALLEL_QUERIES) as executor:
            pending = {
                query: {
                    name: executor.submit(self._fetch_series, query.namespace, expression, end_time)
                    for name, expression in self._build_expressions(query, cache).items()
                }
                for query in queries
            }
            for query in queries:
                index, futures = NamespaceIndex(cache, query.namespace), pending.pop(query)
                try:
                    results = {name: future.result() for name, future in futures.items()}
                    cache.history[index.name] = self._summarize_results(query, index, results, end_time)
                except PluginError as error:
                    for future in futures.values():
                        future.cancel()
                    cache.history.pop(index.name, None)
                    message = f"could not read history from Prometheus: {error}"
                    cache.history_errors[index.name] = MissingData("history", index.name, message)
        self._client.close()

    def _build_expressions(self, query: HistoryQuery, cache: ObjectCache) -> dict[str, Expression]:
        builder = ExpressionBuilder(query.namespace, self._matchers, self._window_hours)
        expressions = {f"peak {resource}": builder.build_peak(resource) for resource in _RESOURCES if query.peak}
        if query.containers:
            hpas = cache.list_cached_objects(kinds.HPA, query.namespace)
            for resource in _RESOURCES:
                if names := {hpa.spec.scale_target_ref.name for hpa in hpas if list_utilization_targets(hpa, resource)}:
                    expressions[f"total {resource}"] = builder.build_total_use(resource, names)
            expressions["cpu p95"] = builder.build_cpu_p95()
            expressions |= {f"hourly {resource}": builder.build_hourly_use(resource) for resource in _RESOURCES}
            expressions |= {"owners": builder.build_owners(), "oom limits": builder.build_oom_limits()}
        return expressions

    def _fetch_series(self, namespace: str, expression: Expression, end_time: int) -> list[Series]:
        if self._failure:
            raise self._failure
        # OpenShift's tenancy port needs `namespace`, and Thanos would otherwise omit a store that is down.
        parameters: dict[str, object] = {"query": expression.text, "namespace": namespace, "partial_response": "false"}
        if step := expression.step_seconds:
            parameters |= {"start": end_time - self._window_hours * HOUR_SECONDS, "end": end_time, "step": step}
        else:
            parameters["time"] = end_time
        try:
            return self._client.fetch_series("query_range" if step else "query", parameters)
        except UnreachableError as error:
            self._failure = error
            raise

    def _summarize_results(
        self, query: HistoryQuery, index: NamespaceIndex, results: dict[str, list[Series]], end_time: int
    ) -> NamespaceHistory:
        start_time = end_time - self._window_hours * HOUR_SECONDS
        workloads = summarize_workloads(index, results, start_time, self._window_hours) if query.containers else {}
        return NamespaceHistory(self._window_hours, workloads, summarize_peak(results) if query.peak else {})
