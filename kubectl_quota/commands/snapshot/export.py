"""`snapshot`: the objects that the other commands read, without any field that could hold a secret."""

from collections.abc import Iterator, Sequence
from typing import Any

from kubectl_quota.commands.snapshot.redaction import redact_dry_run_pod, redact_object
from kubectl_quota.controllers.mutation.dry_run import DryRunPlanner
from kubectl_quota.model import kinds
from kubectl_quota.model.kinds import Kind
from kubectl_quota.model.metadata import Object, ObjectReference
from kubectl_quota.model.pod_types import Pod
from kubectl_quota.model.snapshot_format import (
    FORMAT_VERSION,
    Header,
    SavedDryRun,
    SavedKind,
    Snapshot,
    Unread,
    set_namespace,
)
from kubectl_quota.model.workload import WorkloadType
from kubectl_quota.state.namespace_index import NamespaceIndex
from kubectl_quota.state.namespace_loader import load_namespaces
from kubectl_quota.state.object_cache import ObjectCache
from kubectl_quota.state.peak_usage import build_history_queries
from kubectl_quota.state.policy_overlay import POLICY_KINDS
from kubectl_quota.state.queries import DryRunQuery, DryRunResult, ListQuery
from kubectl_quota.state.query_planner import QueryTask, gather_tasks

_REQUIRED_KINDS: tuple[Kind[Any], ...] = (kinds.EVENT, kinds.CLAIM, kinds.SERVICE)
# Whether their absence is a gap depends on the question, so that is left to the command that reads them.
_OPTIONAL_KINDS: tuple[Kind[Any], ...] = (
    *(kinds.NODE, kinds.PRIORITY_CLASS, kinds.RUNTIME_CLASS, kinds.STORAGE_CLASS, kinds.DEVICE_CLASS),
    *(kinds.VPA, kinds.RESOURCE_CLAIM, kinds.RESOURCE_CLAIM_TEMPLATE, kinds.POD_METRICS),
    *(kinds.CONFIG_MAP, kinds.SERVICE_ACCOUNT, kinds.CONTROLLER_REVISION),
)


def export_snapshot(cache: ObjectCache, namespace: str, all_namespaces: bool, dry_run: bool) -> QueryTask[Snapshot]:
    names, _, missing_data = yield from load_namespaces(cache, namespace, all_namespaces, _build_queries)
    loaded_kinds = list(dict.fromkeys(query.kind for query in cache.results))
    dry_runs = yield from gather_tasks(_load_dry_runs(NamespaceIndex(cache, name)) for name in names if dry_run)
    yield build_history_queries(cache, names, containers=True)
    header = Header(
        version=FORMAT_VERSION,
        taken=cache.now,
        context=cache.context,
        namespaces=names,
        read=sorted(kind.resource for kind in loaded_kinds),
        unread=[Unread(query.kind.resource, query.namespace, error) for query, error in cache.read_errors.items()],
        kinds=[SavedKind.from_kind(kind) for kind in cache.rest_mapper.served.values()],
        complete=cache.rest_mapper.complete,
        narrowed=missing_data[0] if missing_data else None,
        server_version=cache.server_version or None,
        api_versions=sorted(cache.rest_mapper.api_versions),
        dry_runs=[*saved for saved in dry_runs],
        history={name: cache.history[name] for name in names if name in cache.history},
        has_claim_annotation_keys=cache.has_claim_annotation_keys,
    )
    return Snapshot(snapshot=header, items=[*_list_redacted_objects(cache, kind, names) for kind in loaded_kinds])


def _load_dry_runs(index: NamespaceIndex) -> QueryTask[list[SavedDryRun]]:
    """Return the admitted pod of each workload. A rejection holds only for the whole template, so it is not saved."""
    has_policy = any(map(index.list_objects, POLICY_KINDS))
    workloads = [workload for workload in index.workloads if has_policy and workload.type != WorkloadType.JOB]
    pods: dict[ObjectReference, Pod | None] = {**index.cache.saved_dry_runs.get(index.name, {})}
    if workloads and not index.cache.offline:
        planner = DryRunPlanner(index, workloads, (), enabled=True)
        yield [query for query in planner.queries if isinstance(query, DryRunQuery)]
        results = yield from planner.load_results()
        pods = {workload.ref: results.get(workload.template, DryRunResult()).pod for workload in workloads}
    return [SavedDryRun(index.name, ref, redact_dry_run_pod(pod)) for ref, pod in pods.items() if pod]


def _build_queries(scope: str | None) -> list[ListQuery]:
    return [
        *(ListQuery(kind, scope) for kind in _REQUIRED_KINDS),
        *(ListQuery(kind, scope if kind.namespaced else None, optional=True) for kind in _OPTIONAL_KINDS),
    ]


def _list_redacted_objects(cache: ObjectCache, kind: Kind[Any], names: Sequence[str]) -> Iterator[Object]:
    for name in names if kind.namespaced else [None]:
        for obj in cache.list_cached_objects(kind, name):
            is_unselected = kind == kinds.NAMESPACE and obj.name not in names  # it would read as empty
            if not is_unselected and (redacted := redact_object(obj, cache.definitions)):
                yield set_namespace(redacted, name)
