"""Resolve what admission adds to a pod from the best available evidence.

A dry run shows all of it. The fallbacks are the workload's own pods, a rejection's quantities, and other pods.
"""

from collections.abc import Mapping
from copy import replace
from functools import cached_property

from kubectl_quota.admission.device_claims import needs_device_classes
from kubectl_quota.admission.pod_admission import Mutation
from kubectl_quota.admission.pod_level_resources import PodLevelMode
from kubectl_quota.admission.quota_evaluators import STORAGE_CLASS_INFIX, get_requirement_key, get_storage_class
from kubectl_quota.admission.violation import Evidence, EvidenceType
from kubectl_quota.controllers.mutation.feature_gates import (
    drop_disabled_strategy,
    fill_unrounded_requests,
    resolve_pod_level_mode,
)
from kubectl_quota.controllers.mutation.injectors import (
    find_unknown_injection_key,
    get_injection_metadata,
    list_active_injectors,
)
from kubectl_quota.controllers.mutation.live_pods import PodTemplateComparer, get_creation_time
from kubectl_quota.controllers.mutation.rejections import (
    ServerRejection,
    infer_mutation_from_rejection,
    keep_proposed_defaults,
    match_dry_run_totals,
)
from kubectl_quota.controllers.mutation.saved_dry_runs import find_saved_mutation
from kubectl_quota.controllers.workload_state import WorkloadState
from kubectl_quota.findings.text_format import join_items
from kubectl_quota.model import kinds
from kubectl_quota.model.autoscaler import resolve_scale_target
from kubectl_quota.model.metadata import Object, ObjectReference, ResourceList
from kubectl_quota.model.missing_data import MissingData, MissingDataCause
from kubectl_quota.model.pod_set import PodSetWorkload
from kubectl_quota.model.pod_types import PersistentVolumeClaim, Pod
from kubectl_quota.model.server_version import Feature
from kubectl_quota.model.workload import Workload
from kubectl_quota.model.workload_types import Controller
from kubectl_quota.state.namespace_policy import NamespacePolicy
from kubectl_quota.state.queries import DryRunResult


class MutationResolver:
    def __init__(self, policy: NamespacePolicy) -> None:
        self.missing_data: list[MissingData] = []
        self._policy, self._cache = policy, policy.index.cache
        self._comparer = PodTemplateComparer(policy.index)
        self._bounded_keys = set(filter(None, map(get_requirement_key, policy.hard_keys)))
        limited = {item.type for limit_range in policy.limit_ranges for item in limit_range.spec.limits}
        self._constrains_size = bool(self._bounded_keys or limited & {"Container", "Pod"})
        self._has_priority_scope = "PriorityClass" in {scope.key for quota in policy.quotas for scope in quota.scopes}

    def resolve_mutations(
        self,
        state: WorkloadState,
        dry_run_results: Mapping[bytes, DryRunResult],
        rejection: ServerRejection | None = None,
    ) -> WorkloadState:
        """Return `state` with its mutation. `dry_run_results` are by template; its controller recorded `rejection`."""
        workload = drop_disabled_strategy(self._policy.index, state.workload)
        if isinstance(workload, PodSetWorkload) and workload.uncovered and state.replicas > state.pod_count:
            message = f"the definition of {state.ref} does not cover {join_items(workload.uncovered)}"
            self._add_missing_data("unmodelled-kind", message, bool(self._policy.quotas))
        if isinstance(workload, PodSetWorkload) and workload.measured_pod:  # its template includes the mutations
            if names := ", ".join(workload.unexplained_containers):
                message = f"the definition of {state.ref} does not explain {names}; we used {workload.measured_pod}"
                self._add_missing_data("unmodelled-kind", message, False)
            self._check_vpa(state)
            self._check_claim_classes(workload)
            return state
        if self._cache.without_pods and state.pod_count:
            message = "the dump holds no pods, so we took them from the workloads' status"
            self._add_missing_data("not-in-snapshot", message, False)
        dry_run = dry_run_results.get(workload.template, DryRunResult())
        mutation = self._observe_mutation(state, dry_run)
        if workload.pod_template.spec.resources and mutation.pod_level_mode == PodLevelMode.EARLY_DEFAULTS:
            workload = fill_unrounded_requests(workload)
        rejection = rejection or _get_replica_failure(state)
        if not self._check_vpa(state) and dry_run.pod:
            rejection = ServerRejection()
        totals: frozenset[str] = frozenset()
        for candidate in (ServerRejection(dry_run.rejection, is_dry_run=True), rejection):
            if candidate.text and not totals and not mutation.violations:
                mutation, totals = infer_mutation_from_rejection(self._policy, workload, mutation, candidate)
        if mutation.removed_fields:
            mutation = keep_proposed_defaults(self._policy, mutation)
        if not dry_run.pod and not (totals and self._bounded_keys <= totals):
            self._check_injectors(state, mutation)
        self._check_claim_classes(workload)
        lifecycle_pods = {
            phase: self.resolve_mutations(lifecycle_pod, dry_run_results)
            for phase, lifecycle_pod in state.lifecycle_pods.items()
        }
        return replace(state, workload=workload, mutation=mutation, lifecycle_pods=lifecycle_pods)

    def _observe_mutation(self, state: WorkloadState, dry_run: DryRunResult) -> Mutation:
        """Return the mutation of `state` that `dry_run`, the live pods and the classes show."""
        template, pod = state.workload.pod_template, dry_run.pod
        if pod:
            mutation = self._comparer.compare_dry_run_pod(pod, template)
        else:
            mutation = find_saved_mutation(self._policy.index, state.workload) or self._infer_from_pods(state)
        if self._has_priority_scope and not template.spec.priority_class_name:
            mutation = replace(mutation, priority_class_name=self._resolve_priority_class(state, pod))
        if runtime_class := template.spec.runtime_class_name:
            mutation = replace(mutation, overhead=self._resolve_overhead(runtime_class, state, pod))
        if template.spec.resources:
            mode = resolve_pod_level_mode(self._policy, state.workload, mutation, dry_run)
            mutation = replace(mutation, pod_level_mode=mode)
        return match_dry_run_totals(self._policy, template, mutation, pod) if pod else mutation

    def _add_missing_data(self, cause: MissingDataCause, message: str, affects_verdict: bool) -> None:
        self.missing_data.append(MissingData(cause, self._policy.index.name, message, affects_verdict))

    # Injectors.

    def _list_observed_mutations(self, state: WorkloadState) -> list[Mutation]:
        """Return the mutations of the newest pod of `state` and of newer pods that have its injection metadata."""
        template = state.workload.pod_template
        metadata, mutations = get_injection_metadata(template), []
        pods = sorted(state.active_pods, key=get_creation_time, reverse=True)
        for pod in pods:
            pod_template = self._comparer.find_template(pod)
            if pod_template and get_injection_metadata(pod_template) == metadata:
                evidence = Evidence(EvidenceType.OWN_POD, pod.name)
                mutations.append(self._comparer.compare_stored_pod(pod, pod_template, evidence, template))
                break
        since = get_creation_time(pods[0]) if pods else ""  # an injector may have been enabled after that
        samples = (sample for sample in self._comparer.sampled_mutations if sample.creation_time > since)
        return mutations + [sample.mutation for sample in samples if sample.injection_metadata == metadata]

    def _infer_from_pods(self, state: WorkloadState) -> Mutation:
        others = self._list_observed_mutations(state)
        if others and _is_own(others[0]) and ((own := others.pop(0)).injected or own.overrides):
            return own
        injected = [mutation for mutation in others if mutation.injected]
        injectors = list_active_injectors(self._policy.namespace, state.workload.pod_template)
        if injected and (len(injected) == len(others) or any(injectors)):
            return replace(injected[0], overrides={}, overhead={})
        return Mutation()

    def _check_injectors(self, state: WorkloadState, mutation: Mutation) -> None:
        if gap := self._constrains_size and self._find_unseen_injection(state, mutation):
            self._add_missing_data("injector-unseen", *gap)
        elif mutation.surplus:
            message = f"could see only part of what admission adds to {state.ref}"
            self._add_missing_data("injector-unseen", message, True)

    def _find_unseen_injection(self, state: WorkloadState, mutation: Mutation) -> tuple[str, bool] | None:
        """Return the gap for an injection that `mutation` may lack, and whether it affects the verdict."""
        namespace, template = self._policy.namespace, state.workload.pod_template
        for injector in list_active_injectors(namespace, template):
            if not injector.matches_mutation(mutation):
                return f"could not see what {injector.name} adds to {state.ref}", True
        if not mutation.overrides and not mutation.surplus and self._rewrites_comparable_pods(state):
            return f"admission rewrites the resources of the pods here, and may rewrite {state.ref}'s", True
        if mutation.injected or mutation.surplus:
            return None
        key = find_unknown_injection_key(namespace, template)
        if not key and not any(sample.mutation.injected for sample in self._comparer.sampled_mutations):
            return None
        observed = self._list_observed_mutations(state)
        if names := next((other.injected for other in observed if other.injected), None):
            message = f"some pods here get {', '.join(names)} injected, and {state.ref}'s may too"
            return message, not _is_own(observed[0])
        return (f"could not see what {key} injects into {state.ref}", True) if key and not observed else None

    def _rewrites_comparable_pods(self, state: WorkloadState) -> bool:
        """Return whether every sampled pod with the injection metadata of `state` had a bounded amount rewritten."""
        metadata = get_injection_metadata(state.workload.pod_template)
        rewritten_keys = [
            {".".join(field[1:]) for field in sample.mutation.overrides}
            for sample in self._comparer.sampled_mutations
            if sample.injection_metadata == metadata and not sample.is_resized
        ]
        return bool(rewritten_keys) and all(keys & self._bounded_keys for keys in rewritten_keys)

    def _check_vpa(self, state: WorkloadState) -> bool:
        """Report a VPA that resizes the pods of `state`. A dry run has no owner, so no VPA matches it."""
        vpa = self._vpas.get(state.ref)
        is_annotated = any(pod.metadata.annotations.vpa_updates for pod in state.updated_pods[:1])
        if not vpa and is_annotated and self._cache.get_read_error(kinds.VPA, self._policy.index.name):
            vpa = f"a {kinds.VPA.name}"
        if vpa:
            message = f"{vpa} will rewrite the requests of {state.ref}'s pods"
            self._add_missing_data("vpa", message, self._constrains_size)
        return bool(vpa)

    @cached_property
    def _vpas(self) -> dict[ObjectReference, str]:
        return {
            resolve_scale_target(vpa.spec.target_ref): str(vpa.ref)
            for vpa in self._policy.list_objects(kinds.VPA)
            if vpa.spec.update_policy.update_mode not in ("Off", False)
        }

    # Classes, which a tenant may not list.

    def _resolve_priority_class(self, state: WorkloadState, dry_run_pod: Pod | None) -> str:
        classes = self._policy.list_objects(kinds.PRIORITY_CLASS)
        if defaults := [priority_class for priority_class in classes if priority_class.global_default]:
            return min(defaults, key=lambda priority_class: priority_class.value).name
        if dry_run_pod or not self._cache.get_read_error(kinds.PRIORITY_CLASS):
            return dry_run_pod.spec.priority_class_name if dry_run_pod else ""
        for pod in sorted(self._list_sample_pods(state), key=get_creation_time, reverse=True):
            pod_template = self._comparer.find_template(pod)
            if not pod.spec.priority_class_name or (pod_template and not pod_template.spec.priority_class_name):
                return pod.spec.priority_class_name
        self._add_missing_data("class-unseen", f"could not see the default PriorityClass, which {state.ref} gets", True)
        return ""

    def _resolve_overhead(self, name: str, state: WorkloadState, dry_run_pod: Pod | None) -> ResourceList:
        for runtime_class in self._policy.list_objects(kinds.RUNTIME_CLASS):
            if runtime_class.name == name:
                return runtime_class.overhead.pod_fixed
        for pod in [dry_run_pod] if dry_run_pod else self._list_sample_pods(state):
            if pod.spec.runtime_class_name == name:
                return pod.spec.overhead
        message = f"could not see the overhead of RuntimeClass/{name}"
        self._add_missing_data("class-unseen", message, bool(self._bounded_keys))
        return {}

    def _list_sample_pods(self, state: WorkloadState) -> list[Pod]:
        return [*state.active_pods, *self._comparer.pod_sample]

    def _check_claim_classes(self, workload: Workload) -> None:
        spec = workload.pod_template.spec
        for claim in (*workload.claim_templates, *self._policy.list_pod_claims(spec)):
            self.check_storage_class(claim, workload.ref)
        if (
            self._cache.get_read_error(kinds.DEVICE_CLASS)
            and needs_device_classes(spec, self._policy.hard_keys)
            and self._cache.rest_mapper.features.is_enabled(Feature.DRA_EXTENDED_RESOURCES)
        ):
            message = f"could not see the DeviceClasses, which decide the keys that {workload.ref} is charged"
            self._add_missing_data("class-unseen", message, True)

    def check_storage_class(self, claim: Object, owner: ObjectReference) -> None:
        uses_default = isinstance(claim, PersistentVolumeClaim) and get_storage_class(claim) is None
        is_charged = uses_default and any(STORAGE_CLASS_INFIX in key for key in self._policy.hard_keys)
        if is_charged and self._policy.default_storage_class is None:
            self._add_missing_data("class-unseen", f"could not see the default StorageClass, which {owner} gets", True)


def _is_own(mutation: Mutation) -> bool:
    return mutation.evidence is not None and mutation.evidence.type == EvidenceType.OWN_POD


def _get_replica_failure(state: WorkloadState) -> ServerRejection:
    """Return the quota rejection that the ReplicaSet of `state` records while it lacks pods."""
    conditions = state.revision.status.conditions if isinstance(state.revision, Controller) else ()
    messages = (condition.message or "" for condition in conditions if condition.type == "ReplicaFailure")
    return ServerRejection(next((message for message in messages if " quota: " in message), ""))
