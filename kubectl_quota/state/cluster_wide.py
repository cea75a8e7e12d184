"""Run a task for each of many namespaces with a number of list calls that does not depend on their count."""

from kubectl_quota.model import kinds
from kubectl_quota.state.object_cache import ObjectCache
from kubectl_quota.state.queries import ListQuery
from kubectl_quota.state.query_planner import QueryTask


def widen_queries[R](cache: ObjectCache, task: QueryTask[R]) -> QueryTask[R]:
    """Run `task`, with its queries in single namespaces replaced by one list of each kind across all namespaces."""
    while True:
        try:
            batch = next(task)
        except StopIteration as stop:
            result: R = stop.value
            return result
        namespaced = {query for query in batch if isinstance(query, ListQuery) and query.namespace}
        widened = (ListQuery(query.kind, reason=query.reason, optional=query.optional) for query in namespaced)
        wide_batch = dict.fromkeys([*(query for query in batch if query not in namespaced), *widened])
        yield [query for query in wide_batch if not (isinstance(query, ListQuery) and cache.has_result(query))]
        for query in namespaced:
            # OpenShift lists applied quotas only by namespace, and the cluster quotas say the same.
            source_kind = kinds.CLUSTER_QUOTA if query.kind == kinds.APPLIED_QUOTA else query.kind
            if query == ListQuery(query.kind, query.namespace) and not cache.get_read_error(source_kind):
                cache.results.setdefault(query, cache.list_cached_objects(query.kind, query.namespace))
