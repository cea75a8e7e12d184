"""Resolve the replica count of a workload from its manifest, its autoscaler, the nodes and the flags."""

from copy import replace

from kubectl_quota.admission.update_validation import list_immutable_changes
from kubectl_quota.controllers.applied_state import build_applied_state, build_recreated_state
from kubectl_quota.controllers.daemon_set import get_placement_fields, is_eligible_node, list_misscheduled_pods
from kubectl_quota.controllers.pruning import Release, is_recreated
from kubectl_quota.controllers.workload_state import (
    WorkloadState,
    build_new_state,
    build_unscaled_state,
    clamp_replicas,
)
from kubectl_quota.evaluation.coverage import constrains_pods
from kubectl_quota.evaluation.manifest_index import ManifestIndex
from kubectl_quota.evaluation.scenario_options import ScenarioOptions
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.message import Message
from kubectl_quota.findings.messages.apply import ReplicasCut, ReplicasOutsideAutoscalerRange
from kubectl_quota.model import kinds
from kubectl_quota.model.autoscaler import Autoscaler
from kubectl_quota.model.missing_data import MissingData
from kubectl_quota.model.pod_set import PodSetWorkload
from kubectl_quota.model.source_location import SourceLocation
from kubectl_quota.model.workload import Workload, WorkloadType, build_pod_workload
from kubectl_quota.state.namespace_policy import NamespacePolicy


class ReplicaCountResolver:
    def __init__(self, policy: NamespacePolicy, options: ScenarioOptions, manifests: ManifestIndex) -> None:
        self._policy, self._index, self._options, self._manifests = policy, policy.index, options, manifests
        self._release = Release(policy.index, options.release)
        self.notes: list[Finding] = []
        self.missing_data: list[MissingData] = []

    def resolve_live_state(self, live: Workload) -> WorkloadState:
        state = build_unscaled_state(self._index, live, self._resolve_autoscaler(live))
        return self._apply_flags(state).match_ordinals()

    def resolve_applied_state(self, desired: Workload) -> WorkloadState:
        live = self._index.find_workload(desired.ref)
        if desired.type == WorkloadType.POD and (pod := self._index.find_object(desired.ref)):
            live = build_pod_workload(pod, desired.template)
        if not live:
            desired = replace(desired, replicas=self._count_nodes(desired, None)) if desired.per_node else desired
            return self._apply_flags(build_new_state(desired, self._resolve_autoscaler(desired)))
        state = build_unscaled_state(self._index, live, self._resolve_autoscaler(desired))
        if is_recreated(desired.object) and list_immutable_changes(desired.object, live.object):
            state = build_recreated_state(state, desired)
        else:
            state = build_applied_state(state, desired, self._manifests.is_server_side(desired.ref))
        self._check_replica_cut(state, is_replicas_omitted=desired.replicas is None)
        alternatives = [self._resolve_pod_count(alternative, live) for alternative in state.alternatives]
        return replace(self._resolve_pod_count(state, live), alternatives=alternatives)

    def _resolve_pod_count(self, state: WorkloadState, live: Workload) -> WorkloadState:
        if state.workload.per_node:
            specs = live.pod_template.spec, state.workload.pod_template.spec
            nodes = self._index.list_objects(kinds.NODE)
            deleted = {pod.name: pod for pod in list_misscheduled_pods(state.outdated_pods, *specs, nodes)}
            state = replace(
                state,
                replicas=self._count_nodes(state.workload, live),
                outdated_pods=[pod for pod in state.outdated_pods if pod.name not in deleted],
                terminating_pods=[*state.terminating_pods, *deleted.values()],
            )
        return self._apply_flags(state).match_ordinals()

    def _check_replica_cut(self, state: WorkloadState, is_replicas_omitted: bool) -> None:
        live_replicas = state.live_replicas or 0
        # With no autoscaler, a lower `replicas` in the manifest is intended.
        if state.workload.is_scalable and state.replicas < live_replicas and (is_replicas_omitted or state.autoscaler):
            self._add_note(state, ReplicasCut(state.label, live_replicas, state.replicas, is_replicas_omitted))

    def _is_flag_target(self, workload: Workload) -> bool:
        """Return whether --replicas and --max-replicas apply to `workload`."""
        if isinstance(workload, PodSetWorkload) and workload.ref not in self._options.targets:
            is_named = workload.resource.ref in (self._options.targets or self._manifests.namespaced)
            return is_named and bool(workload.replicas_path or workload.ref == workload.resource.ref)
        return workload.ref in (self._options.targets or self._manifests.workloads) and workload.is_scalable

    def _resolve_autoscaler(self, workload: Workload) -> Autoscaler | None:
        autoscaler, live = self._manifests.autoscalers.get(workload.ref), self._index.autoscalers.get(workload.ref)
        if isinstance(workload, PodSetWorkload) and (not live or live.object.ref == workload.ref):
            autoscaler, live = autoscaler or workload.autoscaler, None
        if live and live.object.ref not in self._manifests.all and not self._release.is_pruned(live.object):
            autoscaler = autoscaler or live  # it is neither updated nor pruned
        if (maximum := self._options.max_replicas) is None or not self._is_flag_target(workload):
            return autoscaler
        autoscaler = autoscaler or Autoscaler(kinds.HPA.build_stub(""), workload.ref, 1, maximum)
        minimum, location = min(autoscaler.min_replicas, maximum), SourceLocation("--max-replicas")
        return replace(autoscaler, min_replicas=minimum, max_replicas=maximum, location=location)

    def _apply_flags(self, state: WorkloadState) -> WorkloadState:
        replicas, autoscaler = self._options.replicas, state.autoscaler
        if state.workload.per_node and state.ref in self._options.targets:
            return replace(state, replicas=max(state.replicas, self._options.nodes or 0))
        if replicas is None or not self._is_flag_target(state.workload):
            return state
        if autoscaler and clamp_replicas(replicas, autoscaler) != replicas:
            bounds = autoscaler.min_replicas, autoscaler.max_replicas
            self._add_note(state, ReplicasOutsideAutoscalerRange(state.label, replicas, autoscaler.noun, *bounds))
        return replace(state, replicas=replicas)

    def _count_nodes(self, desired: Workload, live: Workload | None) -> int:
        spec = desired.pod_template.spec
        keeps_placement = live and get_placement_fields(live.pod_template.spec) == get_placement_fields(spec)
        if live and keeps_placement and live.replicas is not None:
            return live.replicas
        if self._options.nodes is not None:
            return self._options.nodes
        if nodes := self._index.list_objects(kinds.NODE):
            return sum(is_eligible_node(spec, node) for node in nodes)
        message = f"could not see how many nodes {desired.ref} runs on; give --nodes N"
        self.missing_data.append(MissingData("nodes-unseen", self._index.name, message, constrains_pods(self._policy)))
        return 1

    def _add_note(self, state: WorkloadState, message: Message) -> None:
        if (note := state.build_finding(FindingCode.REPLICAS_CUT, self._index.name, message)) not in self.notes:
            self.notes.append(note)
