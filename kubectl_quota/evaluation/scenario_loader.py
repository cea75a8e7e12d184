"""Load what the manifests of one namespace need: the policy first, and then only the objects that it counts."""

from collections.abc import Iterable, Sequence
from copy import replace
from typing import Any

from kubectl_quota.admission.resource_quota import Quota
from kubectl_quota.controllers.applied_state import list_merged_templates
from kubectl_quota.controllers.derived_objects import SOURCE_KINDS
from kubectl_quota.controllers.mutation.dry_run import DryRunPlanner, get_service_account_ref
from kubectl_quota.controllers.mutation.saved_dry_runs import list_compared_refs
from kubectl_quota.controllers.new_namespace import list_default_objects
from kubectl_quota.controllers.pruning import Release
from kubectl_quota.controllers.release_phases import is_hook
from kubectl_quota.errors import PluginError
from kubectl_quota.evaluation.competing_workloads import list_competing_refs
from kubectl_quota.evaluation.custom_coverage import check_custom_target, list_custom_workloads, load_custom_resources
from kubectl_quota.evaluation.manifest_index import ManifestIndex
from kubectl_quota.evaluation.scenario_options import ScenarioOptions
from kubectl_quota.model import kinds
from kubectl_quota.model.core_types import FAILED_CREATE
from kubectl_quota.model.kinds import Kind
from kubectl_quota.model.metadata import ObjectReference
from kubectl_quota.model.missing_data import MissingData
from kubectl_quota.model.pod_set import get_resource_ref
from kubectl_quota.model.workload import WORKLOAD_ADAPTERS, Workload, WorkloadType, build_workload, is_workload
from kubectl_quota.state.namespace_index import NamespaceIndex
from kubectl_quota.state.object_cache import ObjectCache
from kubectl_quota.state.operators.queries import build_definition_queries, load_operands
from kubectl_quota.state.policy_overlay import POLICY_KINDS, changes_policy, list_effective_quotas
from kubectl_quota.state.queries import DryRunResult, ListQuery
from kubectl_quota.state.query_planner import (
    QueryTask,
    allow_watch_cache,
    build_dependent_queries,
    build_reference_queries,
    build_run_queries,
    build_usage_queries,
    build_workload_queries,
    confirm_cached_pods,
    has_namespace,
    load_policy_objects,
    require_quotas,
)


class ScenarioLoader:
    def __init__(self, cache: ObjectCache, namespace: str, options: ScenarioOptions, manifests: ManifestIndex) -> None:
        self._cache, self._namespace, self._options, self._manifests = cache, namespace, options, manifests
        self._index = NamespaceIndex(cache, namespace)
        self.desired_workloads: dict[ObjectReference, Workload] = {}
        self.unchanged_workloads: list[Workload] = []
        """The live workloads that are evaluated although no manifest changes them."""
        self.changes_policy = False
        self.pruned_policies: set[str] = set()
        """The release's quotas and LimitRanges that the manifests lack."""
        self.uncounted_keys: list[str] = []
        """The quota keys whose usage no status gives."""
        self.dry_run_results: dict[bytes, DryRunResult] = {}
        self.missing_data: list[MissingData] = []

    def load_namespace(self) -> QueryTask[NamespaceIndex]:
        cache, namespace, manifests = self._cache, self._namespace, self._manifests.all
        yield from load_policy_objects(namespace, self._build_workload_queries())
        if has_namespace(cache, namespace) or kinds.NAMESPACE.build_ref(namespace) not in manifests:
            require_quotas(cache, namespace)
        else:
            cache.add_new_namespace(namespace, list_default_objects(cache.rest_mapper))
        yield from load_custom_resources(self._get_index(), self._manifests.namespaced)
        pruned = Release(self._get_index(), self._options.release).list_prunable_objects(POLICY_KINDS, manifests)
        self.pruned_policies = {str(obj.ref) for obj in pruned}
        self.changes_policy = bool(self.pruned_policies) or changes_policy(self._get_index(), manifests)
        if self.changes_policy:
            yield [
                *build_workload_queries(namespace),
                ListQuery(kinds.POD, namespace),
                *build_definition_queries(cache, namespace),
            ]
        yield from load_operands(cache, [namespace])
        index = self._get_index()
        self._require_targets(index)
        self.desired_workloads = {
            **self._manifests.merge_workloads(index),
            **list_custom_workloads(index, self._manifests.namespaced),
        }
        self.unchanged_workloads = self._list_unchanged_workloads(index)
        quotas = list_effective_quotas(index, manifests)
        quotas += list_effective_quotas(index, {}) if self.changes_policy else []
        self.uncounted_keys = [*keys for _, keys in quotas]
        yield from self._load_dependents(index, [quota for quota, _ in quotas])
        return self._get_index()

    def load_release(self, name: str, keys: Iterable[str]) -> QueryTask[None]:
        """Load the objects of the release `name` that the quota keys `keys` count, and the pods of pruned workloads."""
        usage_queries = build_usage_queries(self._cache, self._namespace, keys)
        yield [*build_workload_queries(self._namespace), *(query for query in usage_queries if query.kind != kinds.POD)]
        index = self._get_index()
        if pruned := self._list_pruned_workloads(index, name):
            yield [*build_dependent_queries(index, pruned, [])]

    def _get_index(self) -> NamespaceIndex:
        self._index = self._index.get_current()
        return self._index

    def _build_name_queries(self, refs: Iterable[ObjectReference], optional: bool = False) -> list[ListQuery]:
        return build_reference_queries(self._cache, self._namespace, refs, optional)

    def _build_workload_queries(self) -> list[ListQuery]:
        options, workloads = self._options, self._manifests.workloads
        template_sources = _list_template_sources(workloads.values())
        targets = map(get_resource_ref, options.targets)
        refs = [*workloads, *targets, *filter(is_workload, [*self._manifests.autoscalers, *template_sources])]
        queries = self._build_name_queries(refs) + build_run_queries(self._namespace, refs)
        queries.append(ListQuery(kinds.EVENT, self._namespace, reason=FAILED_CREATE, optional=True))
        if options.all_workloads or options.release:
            queries += build_workload_queries(self._namespace)
        if options.all_workloads:
            queries += build_definition_queries(self._cache, self._namespace)
        if options.dry_run:
            queries += self._build_name_queries(map(get_service_account_ref, workloads.values()), optional=True)
        if any(map(kinds.DEPLOYMENT.matches_ref, workloads)):  # a Rollout may use its template
            queries.append(ListQuery(kinds.ROLLOUT, self._namespace, optional=True))
        return queries

    def _require_targets(self, index: NamespaceIndex) -> None:
        for ref in (ref for ref in self._options.targets if not index.find_workload(ref)):
            if index.find_object(ref):
                check_custom_target(index, ref)
                continue
            if error := self._cache.get_read_error(self._cache.rest_mapper.get_kind(ref), index.name):
                raise error.to_error()
            raise PluginError(f"{ref} not found in namespace {index.name}")

    def _list_unchanged_workloads(self, index: NamespaceIndex) -> list[Workload]:
        options = self._options
        workloads = list(filter(None, map(index.find_workload, [*options.targets, *self._manifests.autoscalers])))
        workloads += (*index.custom_resources.list_workloads(ref) for ref in options.targets)
        if options.all_workloads or self.changes_policy:
            pruned = {workload.ref for workload in self._list_pruned_workloads(index, options.release)}
            workloads += (
                workload
                for workload in index.workloads
                if workload.ref not in pruned and (workload.type != WorkloadType.JOB or workload.replicas)
            )
        by_ref = {workload.ref: workload for workload in workloads if workload.ref not in self.desired_workloads}
        return list(by_ref.values())

    def _list_pruned_workloads(self, index: NamespaceIndex, name: str | None) -> list[Workload]:
        objects = Release(index, name).list_prunable_objects(WORKLOAD_ADAPTERS, self._manifests.all)
        return list(map(build_workload, objects))

    def _load_dependents(self, index: NamespaceIndex, quotas: Sequence[Quota]) -> QueryTask[None]:
        desired, keys = self.desired_workloads.values(), {*quota.hard for quota in quotas}
        live_refs = [*self.desired_workloads, *_list_template_sources(desired)]
        parents = [*desired, *filter(None, map(index.find_workload, live_refs)), *self.unchanged_workloads]
        merged = [*(self._merge_live_template(index, workload) for workload in desired), *self.unchanged_workloads]
        dry_runs = DryRunPlanner(index, merged, self._manifests.all, self._can_dry_run(index, quotas))
        dependent_queries = allow_watch_cache(build_dependent_queries(index, parents, quotas), parents)
        has_daemon_sets = any(workload.per_node for workload in desired)
        yield [
            *self._build_existence_queries(keys),
            *self._build_name_queries(list_competing_refs(index), optional=True),
            *self._build_name_queries(list_compared_refs(self._cache, index.name), optional=True),
            *build_usage_queries(self._cache, index.name, self.uncounted_keys),
            *dependent_queries,
            *([ListQuery(kinds.NODE, optional=True)] if has_daemon_sets else []),
            *(dry_runs.queries if parents else []),
        ]
        yield from confirm_cached_pods(self._get_index(), dependent_queries, parents)
        if self._options.release:
            yield from self.load_release(self._options.release, keys)
        self.dry_run_results = yield from dry_runs.load_results()
        self.missing_data += dry_runs.missing_data

    def _build_existence_queries(self, keys: set[str]) -> list[ListQuery]:
        """Return the queries for the objects that `keys` count, and those that tell an install from an upgrade."""
        manifests, rest_mapper = self._manifests, self._cache.rest_mapper
        counted: set[Kind[Any]] = {kinds.CLAIM}
        counted.update(query.kind for query in build_usage_queries(self._cache, self._namespace, keys))
        counted |= {SOURCE_KINDS[kind] for kind in counted & SOURCE_KINDS.keys()}
        queries = self._build_name_queries(ref for ref in manifests.namespaced if rest_mapper.get_kind(ref) in counted)
        is_helm_release = self._options.manifest_set.from_helm or self._options.release
        has_hooks = len(manifests.applied) < len(manifests.namespaced)
        if (is_helm_release or has_hooks) and manifests.applied.keys().isdisjoint(manifests.workloads):
            queries += self._build_name_queries(manifests.applied, optional=True)
        if self._options.manifest_set.from_helm and kinds.SECRET in counted:  # the earlier release records
            queries.append(ListQuery(kinds.SECRET, self._namespace, selector=(("owner", ("helm",)),), optional=True))
        return queries

    def _can_dry_run(self, index: NamespaceIndex, quotas: Sequence[Quota]) -> bool:
        """A dry run shows the live namespace, and so is no evidence for one that the manifests relabel or create."""
        manifests = self._manifests.all
        namespace = manifests.get(kinds.NAMESPACE.build_ref(index.name))
        labels = namespace.object.metadata.labels if namespace else {}
        is_unchanged = not index.is_new and labels.items() <= index.namespace.metadata.labels.items()
        has_limit_ranges = index.list_objects(kinds.LIMIT_RANGE) or any(map(kinds.LIMIT_RANGE.matches_ref, manifests))
        # The server can be configured to reject a priority class that no quota covers.
        has_class = any(workload.pod_template.spec.priority_class_name for workload in self.desired_workloads.values())
        return self._options.dry_run and bool(quotas or has_limit_ranges or has_class) and is_unchanged

    def _merge_live_template(self, index: NamespaceIndex, desired: Workload) -> Workload:
        if is_hook(desired.object) or not (live := index.find_workload(desired.ref)):
            return desired
        templates = list_merged_templates(desired, live, self._manifests.is_server_side(live.ref))
        return replace(desired, template=templates[0])


def _list_template_sources(workloads: Iterable[Workload]) -> list[ObjectReference]:
    return [workload.workload_ref.ref for workload in workloads if workload.workload_ref]
