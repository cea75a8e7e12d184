"""What a release creates, updates, rolls, scales and deletes."""

from collections.abc import Iterator

from kubectl_quota.controllers.workload_demand import WorkloadDemand
from kubectl_quota.evaluation.report_builder import build_amounts
from kubectl_quota.evaluation.scenario import ObjectDelta, Scenario
from kubectl_quota.evaluation.scenario_builder import ScenarioBuilder
from kubectl_quota.findings.report_schema import ChangeAction, ObjectChange
from kubectl_quota.model.pod_set import get_resource_ref
from kubectl_quota.model.template_comparison import compare_templates
from kubectl_quota.model.workload import WorkloadType
from kubectl_quota.state.namespace_index import NamespaceIndex
from kubectl_quota.state.queries import ListQuery


def list_changes(builder: ScenarioBuilder, scenario: Scenario) -> Iterator[ObjectChange]:
    """Yield the changes in `scenario`. Apart from workloads, objects that no quota counts are not read or listed."""
    index, manifests, targets = scenario.policy.index, builder.manifests.all, builder.options.targets
    demands = [*scenario.demands, *(hook.demand for hook in scenario.hooks if hook.demand and hook.when != "on-demand")]
    named_refs = {*manifests, *targets}
    listed = {
        demand.state.ref: demand
        for demand in demands
        if {demand.state.ref, get_resource_ref(demand.state.ref)} & named_refs
    }
    yield from map(_describe_workload, listed.values())
    for obj in scenario.object_deltas:
        if obj.object.ref in manifests and obj.object.ref not in listed and (action := _get_action(index, obj)):
            yield ObjectChange(str(obj.object.ref), action)
    yield from (ObjectChange(str(ref), "delete") for ref in builder.pruned_refs)


def _describe_workload(demand: WorkloadDemand) -> ObjectChange:
    state = demand.state
    live_pod = next(iter([*state.outdated_pods, *state.updated_pods]), None)
    has_replicas = state.workload.type == WorkloadType.REPLICATED
    return ObjectChange(
        object=str(state.ref),
        action=_get_workload_action(demand),
        role=state.role or None,
        replicas_before=state.live_replicas if has_replicas else None,
        replicas=state.replicas if has_replicas else None,
        pod_cost_before=build_amounts(demand.policy.index.compute_usage(live_pod).pod_resources) if live_pod else None,
        pod_cost=build_amounts(demand.admission.pod_resources),
    )


def _get_workload_action(demand: WorkloadDemand) -> ChangeAction:
    state = demand.state
    if state.live_replicas is None:
        return "create"
    if demand.requires_rollout:
        return "rollout"
    if state.workload.type == WorkloadType.REPLICATED and state.replicas != state.live_replicas:
        return "scale"
    live = demand.policy.index.find_workload(state.ref)
    if state.workload.type == WorkloadType.CRON_JOB and live:
        return "none" if compare_templates(state.workload.template, live.template, is_partial=False) else "update"
    return "update" if state.creates_revision else "none"


def _get_action(index: NamespaceIndex, obj: ObjectDelta) -> ChangeAction | None:
    """Return the action on `obj`, which is no workload. "update" and "none" refer to its quota usage."""
    ref = obj.object.ref
    if index.find_object(ref):
        return "update" if any(obj.delta.values()) else "none"
    kind = index.cache.rest_mapper.get_kind(ref)
    was_read = index.cache.has_result(ListQuery(kind, index.name, ref.name))
    return "create" if was_read and not index.cache.get_read_error(kind, index.name) else None
