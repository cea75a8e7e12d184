"""Build the scenario of one namespace from its manifests and its live objects."""

from collections.abc import Iterator, Sequence
from copy import replace

from kubectl_quota.admission.resource_vector import ResourceVector, sum_vectors
from kubectl_quota.controllers.mutation.resolver import MutationResolver
from kubectl_quota.controllers.release_phases import Action, HookRun, get_apply_order, get_sync_wave, is_hook
from kubectl_quota.controllers.workload_demand import WorkloadDemand
from kubectl_quota.controllers.workload_state import WorkloadState, build_live_state, build_new_state
from kubectl_quota.errors import PluginError
from kubectl_quota.evaluation.checks.immutable_fields import check_immutable_fields
from kubectl_quota.evaluation.competing_workloads import list_autoscaling_growth, list_blocked_workloads
from kubectl_quota.evaluation.coverage import check_manifest_coverage, check_read_coverage
from kubectl_quota.evaluation.custom_coverage import list_custom_deltas
from kubectl_quota.evaluation.helm_release import list_record_hooks
from kubectl_quota.evaluation.manifest_index import ManifestIndex
from kubectl_quota.evaluation.object_deltas import compute_pruned_usage, list_deleted_claim_usage, list_derived_deltas
from kubectl_quota.evaluation.replica_count import ReplicaCountResolver
from kubectl_quota.evaluation.scenario import Hook, Scenario
from kubectl_quota.evaluation.scenario_loader import ScenarioLoader
from kubectl_quota.evaluation.scenario_options import ScenarioOptions
from kubectl_quota.evaluation.unreadable_objects import UnreadableObjects
from kubectl_quota.findings.finding import Finding
from kubectl_quota.model import kinds
from kubectl_quota.model.core_types import CustomResourceDefinition
from kubectl_quota.model.manifest import Manifest
from kubectl_quota.model.metadata import ObjectReference
from kubectl_quota.model.missing_data import MissingData
from kubectl_quota.model.workload import WorkloadType, build_pod_workload, encode_json
from kubectl_quota.state.namespace_index import NamespaceIndex
from kubectl_quota.state.namespace_policy import NamespacePolicy, build_namespace_policy
from kubectl_quota.state.object_cache import ObjectCache
from kubectl_quota.state.policy_overlay import Manifests, changes_policy, is_policy
from kubectl_quota.state.queries import DiscoveryQuery
from kubectl_quota.state.query_planner import QueryTask


class ScenarioBuilder:
    def __init__(self, cache: ObjectCache, options: ScenarioOptions, namespace: str, manifests: Manifests) -> None:
        self.cache, self.options, self.namespace = cache, options, namespace
        self.manifests = ManifestIndex(manifests, cache.rest_mapper, options)
        self.loader = ScenarioLoader(cache, namespace, options, self.manifests)
        self.notes: list[Finding] = []
        """The findings about the apply itself, which depend on no quota."""
        self.pruned_refs: list[ObjectReference] = []
        self.evaluated_refs: set[ObjectReference] = set()
        """The live objects that the scenario accounts for: its workloads, and whatever is pruned."""
        self.missing_data: list[MissingData] = []
        self.baseline: tuple[object, list[Finding]] | None = None
        """The inputs and the findings of the last evaluation without the manifests, for `compare_with_baseline`."""
        self._scenario: Scenario | None = None

    def replace_policy_amounts(self, manifests: Manifests) -> None:
        """Use `manifests`, which may differ from the last ones only in the amounts of quotas and LimitRanges."""
        self.manifests = ManifestIndex(manifests, self.cache.rest_mapper, self.options)
        if self._scenario and changes_policy(self._scenario.policy.index, manifests) != self.loader.changes_policy:
            self.loader, self._scenario = ScenarioLoader(self.cache, self.namespace, self.options, self.manifests), None

    def build_scenario(self) -> QueryTask[Scenario]:
        """Return the scenario. After `replace_policy_amounts` it reuses what the amounts do not affect."""
        if not (previous := self._scenario):
            self._scenario = self._derive_scenario(self._build_policy((yield from self.loader.load_namespace())))
            return self._scenario
        policy = self._build_policy(previous.policy.index)
        # A demand depends on the hard limits only where they select among LimitRange defaults that disagree.
        if policy.limit_ranges != previous.policy.limit_ranges or len(policy.defaults) > 1:
            self._scenario = previous = self._derive_scenario(policy)
        return replace(previous, policy=policy)

    def _derive_scenario(self, policy: NamespacePolicy) -> Scenario:
        options, loader, self.missing_data = self.options, self.loader, []
        mutations, replicas = MutationResolver(policy), ReplicaCountResolver(policy, options, self.manifests)
        applied = (workload for workload in loader.desired_workloads.values() if not is_hook(workload.object))
        states = [
            *map(replicas.resolve_applied_state, applied),
            *map(replicas.resolve_live_state, loader.unchanged_workloads),
        ]
        scenario = self.assemble_scenario(policy, mutations, states)
        pruned = compute_pruned_usage(policy, options.release) if options.release else {}
        self.pruned_refs, self.evaluated_refs = [*pruned], {*pruned, *(state.ref for state in states)}
        immutable_findings, immutable_gaps = check_immutable_fields(policy.index, self.manifests)
        self.notes = [*immutable_findings, *replicas.notes]
        self.missing_data += [*loader.missing_data, *replicas.missing_data, *mutations.missing_data, *immutable_gaps]
        self.missing_data += check_manifest_coverage(policy, self.manifests, states)
        self.missing_data += check_read_coverage(policy, loader.uncounted_keys, bool(states))
        unmanaged = list_unmanaged_pod_demands(policy) if loader.changes_policy else ()
        released = (*pruned.values(), *_list_migrated_usage(policy, states), *list_deleted_claim_usage(policy, states))
        return replace(
            scenario,
            demands=[*scenario.demands, *(demand for demand in unmanaged if demand.violations)],
            check_restart_throttling=options.all_workloads,
            competing_growth=list(list_autoscaling_growth(policy, self.evaluated_refs)),
            blocked_workloads=list(list_blocked_workloads(policy, self.evaluated_refs)),
            pruned_usage=sum_vectors(released),
        )

    def assemble_scenario(
        self, policy: NamespacePolicy, mutations: MutationResolver, states: Sequence[WorkloadState]
    ) -> Scenario:
        """Return the scenario of `states`, and of the objects and hooks of the manifests, under `policy`."""

        def build_demand(state: WorkloadState) -> WorkloadDemand:
            return WorkloadDemand(mutations.resolve_mutations(state, self.loader.dry_run_results), policy)

        manifests, unreadable = self.manifests, UnreadableObjects(policy, self.manifests)
        self.missing_data += unreadable.list_missing_data()
        deltas = list(list_custom_deltas(policy, manifests.namespaced))
        for obj in (manifest.object for manifest in manifests.applied.values()):
            deltas += [unreadable.compute_delta(obj), *list_derived_deltas(policy, obj)]
            if not policy.index.find_object(obj.ref):
                mutations.check_storage_class(obj, obj.ref)
        action = manifests.detect_action(policy.index)
        hooks = list(list_record_hooks(policy, self.options, manifests))
        for run, manifest in self._list_hook_runs(action):
            role, workload = f"{run.name} hook", self.loader.desired_workloads.get(manifest.object.ref)
            demand = build_demand(build_new_state(workload, role=role)) if workload else None
            delta = unreadable.compute_delta(manifest.object, role)
            hooks.append(Hook(run.when, delta, demand, run.stays, order=run.order))
        waves = {
            ref: wave for ref, manifest in manifests.all.items() if (wave := get_sync_wave(manifest.object, action))
        }
        return Scenario(policy, list(map(build_demand, states)), deltas, hooks, sync_waves=waves)

    def _build_policy(self, index: NamespaceIndex) -> NamespacePolicy:
        """Return the policy after the deploy: without what it prunes, or has in a hook that does not run."""
        action = self.manifests.detect_action(index)
        manifests = {
            ref: manifest
            for ref, manifest in self.manifests.all.items()
            if not is_policy(ref) or get_apply_order(manifest.object, action)
        }
        policy = build_namespace_policy(index, manifests).remove_policies(self.loader.pruned_policies)
        return replace(policy, quotas=[policy.quotas_by_ref[ref]]) if (ref := self.options.only_quota) else policy

    def _list_hook_runs(self, action: Action) -> Iterator[tuple[HookRun, Manifest]]:
        yield from self.manifests.list_hooks(action)
        for run, manifest in self.manifests.list_hooks("upgrade") if self.options.next_upgrade else ():
            workload = self.loader.desired_workloads.get(manifest.object.ref)
            if workload and workload.type != WorkloadType.REPLICATED:
                yield run._replace(when="on-demand"), manifest


def list_unmanaged_pod_demands(policy: NamespacePolicy) -> Iterator[WorkloadDemand]:
    """Yield a demand for each bare pod, and one for the pods of each operator's resource."""
    index = policy.index
    for pod in (pods[-1] for pods in index.group_unmanaged_pods().values() if pods[-1].ref not in policy.manifests):
        yield WorkloadDemand(build_live_state(index, build_pod_workload(pod, encode_json(pod)), None), policy)


def _list_migrated_usage(policy: NamespacePolicy, states: Sequence[WorkloadState]) -> Iterator[ResourceVector]:
    """Yield the usage of each Deployment that a Rollout in `states` scales down as its own pods start."""
    for workload_ref in filter(None, (state.workload.workload_ref for state in states)):
        source = policy.index.find_workload(workload_ref.ref)
        if source and workload_ref.scale_down == "progressively" and source.ref not in policy.manifests:
            yield WorkloadDemand(build_live_state(policy.index, source, None), policy).current_usage


def create_scenario_builders(cache: ObjectCache, options: ScenarioOptions) -> QueryTask[list[ScenarioBuilder]]:
    """Return one builder for each namespace of `options.manifest_set`."""
    manifests, rest_mapper = options.manifest_set.manifests, cache.rest_mapper
    objects = [manifest.object for manifest in manifests]
    if any(obj.ref[:2] not in kinds.KNOWN_KINDS for obj in objects):
        yield [DiscoveryQuery()]  # to learn which custom resources are namespaced
    rest_mapper.add_kinds(
        kinds.build_kind_from_crd(obj) for obj in objects if isinstance(obj, CustomResourceDefinition)
    )
    if not rest_mapper.complete and cache.offline:
        rest_mapper.add_kinds(rest_mapper.get_kind(obj.ref) for obj in objects)
    cluster_scoped: dict[ObjectReference, Manifest] = {}
    by_namespace: dict[str, dict[ObjectReference, Manifest]] = {}
    for manifest in manifests:
        ref, namespace = manifest.object.ref, manifest.object.metadata.namespace or options.namespace
        if not rest_mapper.get_kind(ref).namespaced:
            cluster_scoped[ref] = manifest
        elif options.namespace_given and namespace != options.namespace:
            conflict = f'{ref} is in namespace "{namespace}", which contradicts -n {options.namespace}'
            raise PluginError(f"{manifest.location}: {conflict}")
        else:
            by_namespace.setdefault(namespace, {})[ref] = manifest
    created_names = [ref.name for ref in cluster_scoped if kinds.NAMESPACE.matches_ref(ref)]
    names = sorted(by_namespace) or created_names or [options.namespace]
    if len(names) == 1:  # as when `helm template -n` wrote it into every object
        options = replace(options, namespace=names[0])
    return [ScenarioBuilder(cache, options, name, cluster_scoped | by_namespace.get(name, {})) for name in names]
