"""The queries that the commands share. A task yields queries, and then finds their results in the cache."""

from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from copy import replace
from typing import Any

from kubectl_quota.admission.device_claims import is_extended_key, needs_device_classes
from kubectl_quota.admission.quota_evaluators import STORAGE_CLASS_INFIX, get_counted_kind
from kubectl_quota.admission.resource_quota import Quota
from kubectl_quota.errors import PluginError
from kubectl_quota.model import kinds
from kubectl_quota.model.kinds import Kind
from kubectl_quota.model.metadata import Object, ObjectReference
from kubectl_quota.model.missing_data import MissingData
from kubectl_quota.model.pod_types import Pod
from kubectl_quota.model.workload import DEPLOYER_LABEL, WORKLOAD_ADAPTERS, Workload, WorkloadType, build_workload
from kubectl_quota.state.namespace_index import NamespaceIndex
from kubectl_quota.state.namespace_selection import select_namespaces
from kubectl_quota.state.object_cache import ObjectCache
from kubectl_quota.state.queries import DiscoveryQuery, ListQuery, QueryBatch, Selector, build_name_queries

type QueryTask[R] = Generator[QueryBatch, None, R]
"""A coroutine. The queries of each batch that it yields run in parallel before it resumes."""

_MAX_SELECTOR_QUERIES = 3
_MAX_MERGED_SELECTORS = 200
_MAX_OWNER_DEPTH = 8


def gather_tasks[R](tasks: Iterable[QueryTask[R]]) -> QueryTask[list[R]]:
    """Run `tasks` in lockstep, so that they share their round trips."""
    running = dict(enumerate(tasks))
    results: dict[int, R] = {}
    while running:
        batch: QueryBatch = []
        for task_index, task in list(running.items()):
            try:
                batch += next(task)
            except StopIteration as end:
                results[task_index] = end.value
                del running[task_index]
        yield batch
    return [results[task_index] for task_index in sorted(results)]


def load_policy_objects(namespace: str | None, extra_queries: Iterable[ListQuery] = ()) -> QueryTask[None]:
    """Load the quotas, LimitRanges and autoscalers of `namespace`, or of all namespaces if it is None."""
    queries = [
        ListQuery(kinds.QUOTA, namespace),
        ListQuery(kinds.LIMIT_RANGE, namespace),
        ListQuery(kinds.HPA, namespace),
        ListQuery(kinds.NAMESPACE, name=namespace or "", optional=True),
        ListQuery(kinds.APPLIED_QUOTA, namespace, optional=not namespace),
        ListQuery(kinds.SCALED_OBJECT, namespace, optional=True),  # its HPA has the same bounds
        *([] if namespace else [ListQuery(kinds.CLUSTER_QUOTA)]),
        *extra_queries,
    ]
    yield [DiscoveryQuery(), *(query for query in queries if query.kind.built_in)]
    yield [query for query in queries if not query.kind.built_in]


def load_namespace_policies(
    cache: ObjectCache, namespace: str, all_namespaces: bool, build_queries: Callable[[str | None], list[ListQuery]]
) -> QueryTask[tuple[list[str], list[str | None], list[MissingData]]]:
    """Load the policy of `namespace` or of all. Return the names, the scopes for further queries, and the gaps."""
    if not all_namespaces:
        yield from load_policy_objects(namespace, build_queries(namespace))
        require_quotas(cache, namespace)
        return [namespace], [namespace], []
    yield from load_policy_objects(None, build_queries(None))
    if not (error := cache.get_read_error(kinds.QUOTA)):
        listed = {obj.name for obj in cache.list_cached_objects(kinds.NAMESPACE)}
        names = sorted(listed | cache.list_namespaces([kinds.QUOTA, kinds.POD, *WORKLOAD_ADAPTERS]))
        return select_namespaces(cache, names, cache.namespace_selector), [None], []
    cache.clear_read_errors()
    yield [ListQuery(kinds.PROJECT, optional=True)]
    visible = cache.list_cached_objects(kinds.PROJECT) or cache.list_cached_objects(kinds.NAMESPACE)
    names = select_namespaces(cache, sorted(obj.name for obj in visible) or [namespace], cache.namespace_selector)
    yield from gather_tasks(load_policy_objects(name, build_queries(name)) for name in names)
    readable = [name for name in names if not cache.get_read_error(kinds.QUOTA, name)]
    if not readable:
        raise PluginError(f"{error.to_error()}; name a namespace that you may read with -n")
    scope_text = f"namespace {namespace}" if names == [namespace] else f"the {len(readable)} that you may read"
    gap = MissingData(error.cause, None, f"could not list quotas across namespaces, so this shows only {scope_text}")
    return readable, [*readable], [gap]


def has_namespace(cache: ObjectCache, namespace: str) -> bool:
    """Return whether `namespace` exists. One that the user may not read is assumed to exist."""
    query = ListQuery(kinds.NAMESPACE, name=namespace)
    return query in cache.read_errors or bool(cache.find_object(kinds.NAMESPACE.build_ref(namespace), None))


def require_quotas(cache: ObjectCache, namespace: str) -> None:
    """Raise unless `namespace` exists and its quotas were read."""
    if not has_namespace(cache, namespace):
        raise PluginError(f'namespace "{namespace}" not found{" in the snapshot" * cache.offline}')
    if error := cache.get_read_error(kinds.QUOTA, namespace):
        raise error.to_error()


def build_reference_queries(
    cache: ObjectCache, namespace: str, refs: Iterable[ObjectReference], optional: bool = False
) -> list[ListQuery]:
    names: dict[Kind[Any], set[str]] = defaultdict(set)
    for ref in refs:
        names[cache.rest_mapper.get_kind(ref)].add(ref.name)
    return [*build_name_queries(kind, namespace, names[kind] - {""}, optional) for kind in names]


def build_workload_queries(namespace: str | None, optional: bool = False) -> list[ListQuery]:
    return [ListQuery(kind, namespace, optional=optional) for kind in WORKLOAD_ADAPTERS]


def build_metrics_queries(namespace: str | None) -> list[ListQuery]:
    return [ListQuery(kinds.POD_METRICS, namespace, optional=True)]


def build_usage_queries(cache: ObjectCache, namespace: str | None, keys: Iterable[str]) -> list[ListQuery]:
    """Return the queries for the objects that the quota keys `keys` count."""
    counted_kinds = dict.fromkeys(get_counted_kind(key, cache.rest_mapper) for key in dict.fromkeys(keys))
    return [ListQuery(kind, namespace) for kind in counted_kinds if kind]


def load_owners(cache: ObjectCache, namespace: str | None, objects: Iterable[Object]) -> QueryTask[None]:
    """Load the kinds that own `objects`, recursively."""
    for _ in range(_MAX_OWNER_DEPTH):
        refs = {owner[:2]: owner for obj in objects if (owner := obj.owner)}
        queries = [ListQuery(cache.rest_mapper.get_kind(ref), namespace) for ref in refs.values()]
        queries = [query for query in queries if query.kind.namespaced and not cache.has_result(query)]
        yield [*queries]
        objects = [*cache.results[query] for query in queries]


def build_dependent_queries(
    index: NamespaceIndex, parents: Sequence[Workload], quotas: Sequence[Quota]
) -> list[ListQuery]:
    """Return the queries for the pods, revisions, claims and classes of `parents`."""
    keys = {*quota.hard for quota in quotas}
    selectors: dict[Kind[Any], list[dict[str, str]]] = defaultdict(list)
    for parent in parents:
        if index.find_object(parent.ref) and parent.type != WorkloadType.POD:
            for kind, selector in _list_selectors(index, parent):
                selectors[kind].append(selector)
    # Unless a quota counts them, these only tell which revision to roll back to.
    optional_kinds = {kinds.CONTROLLER_REVISION} if f"count/{kinds.CONTROLLER_REVISION.resource}" not in keys else set()
    return [
        ListQuery(kind, index.name, selector=selector, optional=kind in optional_kinds)
        for kind in selectors
        for selector in merge_selectors(selectors[kind])
    ] + build_referenced_queries(index.name, parents, quotas)


def _list_selectors(index: NamespaceIndex, parent: Workload) -> Iterator[tuple[Kind[Any], dict[str, str]]]:
    if parent.revision_kind and parent.is_batch:
        for run in index.list_children(parent.ref, parent.revision_kind):
            yield kinds.POD, build_workload(run).selector
        return
    yield kinds.POD, parent.selector
    if parent.revision_kind:  # a DeploymentConfig's revisions and deployers do not carry its pods' labels
        yield parent.revision_kind, {} if parent.lifecycle_pods else parent.selector
    if parent.lifecycle_pods and parent.revision_label:
        yield kinds.POD, {DEPLOYER_LABEL: parent.revision_label[1]}


def allow_watch_cache(queries: Iterable[ListQuery], parents: Sequence[Workload]) -> list[ListQuery]:
    """Let the pod selectors in `queries` use the watch cache. An older etcd would scan all pods."""
    is_verifiable = all(
        parent.type in (WorkloadType.REPLICATED, WorkloadType.POD) and not parent.lifecycle_pods for parent in parents
    )
    return [
        replace(query, cached=is_verifiable and query.kind == kinds.POD and bool(query.selector)) for query in queries
    ]


def confirm_cached_pods(
    index: NamespaceIndex, queries: Iterable[ListQuery], parents: Sequence[Workload]
) -> QueryTask[None]:
    """Repeat the cached `queries` without the watch cache, unless their pods match the status of `parents`."""
    cached = [query for query in queries if query.cached and query in index.cache.results]
    if not cached:
        return
    revisions = [child.ref for parent in parents for child in index.list_children(parent.ref, kinds.REPLICA_SET)]
    existing = filter(None, map(index.find_workload, [*(parent.ref for parent in parents), *revisions]))
    if not all(_matches_status(index.list_pods(workload.ref), workload) for workload in existing):
        for query in cached:
            index.cache.evict_result(query)
        yield [replace(query, cached=False) for query in cached]


def _matches_status(pods: Sequence[Pod], parent: Workload) -> bool:
    active = [pod for pod in pods if not pod.finished]
    return len(active) == parent.status_replicas and not any(pod.metadata.deletion_timestamp for pod in active)


def build_referenced_queries(
    namespace: str | None, parents: Sequence[Workload], quotas: Sequence[Quota]
) -> list[ListQuery]:
    """Return the queries for the claims and classes that `parents` use and that affect `quotas`."""
    specs = [parent.pod_template.spec for parent in parents]
    hard_keys = {*quota.hard for quota in quotas}
    claims: dict[Kind[Any], bool] = {
        kinds.CLAIM: any(parent.claim_templates for parent in parents)
        or any(volume.ephemeral for spec in specs for volume in spec.volumes),
        kinds.RESOURCE_CLAIM: any(spec.resource_claims for spec in specs),
        kinds.RESOURCE_CLAIM_TEMPLATE: any(spec.resource_claims for spec in specs),
    }
    has_extended_keys = any(map(is_extended_key, hard_keys))  # claims can use them too
    # Tenants may list none of the classes. Whether that leaves a gap depends on the other evidence.
    classes: dict[Kind[Any], bool] = {
        kinds.PRIORITY_CLASS: any(scope.key == "PriorityClass" for quota in quotas for scope in quota.scopes),
        kinds.DEVICE_CLASS: has_extended_keys or any(needs_device_classes(spec, hard_keys) for spec in specs),
        kinds.RUNTIME_CLASS: any(spec.runtime_class_name for spec in specs),
        kinds.STORAGE_CLASS: any(STORAGE_CLASS_INFIX in key for key in hard_keys),
    }
    return [
        *(ListQuery(kind, namespace) for kind, is_referenced in claims.items() if is_referenced),
        *(ListQuery(kind, optional=True) for kind, is_referenced in classes.items() if is_referenced),
        *[ListQuery(kinds.RESOURCE_CLAIM, namespace, optional=True)] * has_extended_keys,
        ListQuery(kinds.VPA, namespace, optional=True),
    ]


def build_run_queries(namespace: str, refs: Iterable[ObjectReference]) -> list[ListQuery]:
    """Return the queries for the Jobs and Builds of the CronJobs and BuildConfigs in `refs`."""
    run_kinds: dict[Kind[Any], Kind[Any]] = {kinds.CRON_JOB: kinds.JOB, kinds.BUILD_CONFIG: kinds.BUILD}
    return [ListQuery(run, namespace) for ref in refs for parent, run in run_kinds.items() if parent.matches_ref(ref)]


def merge_selectors(selectors: Sequence[dict[str, str]]) -> list[Selector]:
    """Return few selectors that cover `selectors`, since the server scans every object for each one."""
    key_counts = Counter(key for selector in selectors for key in selector)
    groups: dict[str, list[dict[str, str]]] = defaultdict(list)
    for selector in selectors:
        groups[max(sorted(selector), key=key_counts.__getitem__, default="")].append(selector)
    if "" in groups or len(groups) > _MAX_SELECTOR_QUERIES or len(selectors) > _MAX_MERGED_SELECTORS:
        return [()]
    return [
        tuple(
            (key, tuple(sorted({selector[key] for selector in group})))
            for key in sorted(set(group[0]).intersection(*group))
        )
        for group in groups.values()
    ]
