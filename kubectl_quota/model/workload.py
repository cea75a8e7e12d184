"""The Workload type, and one adapter for each kind that creates pods."""

from collections.abc import Callable
from copy import replace
from enum import Enum, auto
from functools import lru_cache
from typing import Any

import msgspec

from kubectl_quota.model import extension_types, kinds, update_strategy, workload_types
from kubectl_quota.model.kinds import Kind
from kubectl_quota.model.metadata import LabelSelector, Object, ObjectReference, decode_quantity
from kubectl_quota.model.pod_types import (
    POD_LEVEL,
    Container,
    PersistentVolumeClaim,
    PodTemplate,
    Resources,
    TemplateMetadata,
    TemplateSpec,
)
from kubectl_quota.model.source_location import FieldPath, SourceLocation
from kubectl_quota.model.update_strategy import Strategy

DEPLOYER_LABEL = "openshift.io/deployer-pod-for.name"
REVISION_HASH_LABEL = "controller-revision-hash"
_TEMPLATE_DECODER = msgspec.json.Decoder(PodTemplate, dec_hook=decode_quantity)


class WorkloadType(Enum):
    REPLICATED = auto()
    """A controller keeps a number of pods running."""
    POD = auto()
    """One pod, which nothing re-creates."""
    JOB = auto()
    """Its pods run to completion once."""
    CRON_JOB = auto()
    """It creates a new run, such as a Job or a Build, again and again."""


class RolloutHalt(Enum):
    ABORTED = auto()
    PAUSED = auto()


class UnmodelledFeature(Enum):
    CUSTOM_STRATEGY = auto()
    EXPERIMENT_STEP = auto()
    MISSING_WORKLOAD_REF = auto()
    ANALYSIS = auto()
    TEST_DEPLOYMENT = auto()
    NO_CONFIG_TRIGGER = auto()
    PARALLEL_BUILDS = auto()


class Workload(msgspec.Struct, frozen=True):
    object: Object
    template: bytes
    replicas: int | None
    """As written: None if omitted, or if the nodes decide."""
    selector: dict[str, str]
    """Labels that all its pods have."""
    status_replicas: int = 0
    updated_replicas: int | None = None
    strategy: Strategy = update_strategy.ON_DELETE
    type: WorkloadType = WorkloadType.REPLICATED
    default_replicas: int = 1
    per_node: bool = False
    paused: bool = False
    halted: RolloutHalt | None = None
    """Set if its rollout waits for a manual action."""
    template_path: FieldPath | None = ("spec", "template")
    """None if a controller generates the pod from other fields."""
    revision_label: tuple[str, str] | None = None
    """The label on the pods of the current template, where the status gives it."""
    revision_kind: Kind[Any] | None = None
    """The kind of which it makes one for each revision or run."""
    history_limit: int = 0
    completions: int = 0
    claim_templates: tuple[PersistentVolumeClaim, ...] = ()
    deletes_claims: bool = False
    """With the pods that a scale-down removes."""
    first_ordinal: int = 0
    dependent_kinds: tuple[Kind[Any], ...] = ()
    """Other objects that each run creates."""
    lifecycle_pods: dict[str, Workload] = {}
    """Pods that a rollout runs, by phase: deploy (throughout), pre, mid or post."""
    workload_ref: extension_types.WorkloadRef | None = None
    unmodelled: UnmodelledFeature | None = None
    location: SourceLocation | None = None

    @property
    def ref(self) -> ObjectReference:
        return self.object.ref

    @property
    def replicas_or_default(self) -> int:
        return self.default_replicas if self.replicas is None else self.replicas

    @property
    def is_batch(self) -> bool:
        return self.type in (WorkloadType.JOB, WorkloadType.CRON_JOB)

    @property
    def is_scalable(self) -> bool:
        return self.type == WorkloadType.REPLICATED and not self.per_node

    @property
    def pod_template(self) -> PodTemplate:
        return decode_template(self.template)

    @property
    def container_paths(self) -> dict[str, FieldPath]:
        """The path in the template of each container, and of the pod if it has pod-level resources."""
        spec = self.pod_template.spec
        paths: dict[str, FieldPath] = {POD_LEVEL: ("spec",)} if spec.resources else {}
        for key, containers in (("containers", spec.containers), ("initContainers", spec.init_containers)):
            paths |= {container.name: ("spec", key, index) for index, container in enumerate(containers)}
        return paths


@lru_cache(maxsize=4096)
def decode_template(template: bytes) -> PodTemplate:
    return _TEMPLATE_DECODER.decode(template)


def encode_json(value: Any) -> bytes:
    return msgspec.json.encode(value, enc_hook=str)


def _adapt_replicated(obj: Any, **fields: Any) -> Workload:
    spec, selector = obj.spec, obj.spec.selector
    common = {
        "replicas": spec.replicas,
        "selector": selector.match_labels if isinstance(selector, LabelSelector) else selector,
        "status_replicas": obj.status.replicas,
        "paused": spec.paused,
        "history_limit": spec.revision_history_limit,
    }
    return Workload(obj, bytes(spec.template), **(common | fields))


def _build_revision_label(label: str, value: str) -> tuple[str, str] | None:
    return (label, value) if value else None


def _adapt_deployment(obj: workload_types.Deployment) -> Workload:
    return _adapt_replicated(
        obj,
        strategy=update_strategy.build_deployment_strategy(obj.spec.strategy),
        updated_replicas=obj.status.updated_replicas,
        revision_kind=kinds.REPLICA_SET,
    )


def _adapt_stateful_set(obj: workload_types.StatefulSet) -> Workload:
    return _adapt_replicated(
        obj,
        strategy=update_strategy.build_stateful_set_strategy(obj.spec.update_strategy),
        updated_replicas=obj.status.updated_replicas,
        revision_label=_build_revision_label(REVISION_HASH_LABEL, obj.status.update_revision),
        revision_kind=kinds.CONTROLLER_REVISION,
        claim_templates=tuple(obj.spec.volume_claim_templates),
        deletes_claims=obj.spec.persistent_volume_claim_retention_policy.when_scaled == "Delete",
        first_ordinal=obj.spec.ordinals.start,
    )


def _adapt_daemon_set(obj: workload_types.DaemonSet) -> Workload:
    return _adapt_replicated(
        obj,
        replicas=obj.status.desired_number_scheduled,
        status_replicas=obj.status.current_number_scheduled,
        updated_replicas=obj.status.updated_number_scheduled,
        per_node=True,
        strategy=update_strategy.build_daemon_set_strategy(obj.spec.update_strategy),
        revision_label=_build_revision_label("pod-template-generation", obj.metadata.annotations.template_generation),
        revision_kind=kinds.CONTROLLER_REVISION,
    )


def _count_remaining_completions(spec: workload_types.JobSpec, succeeded: int) -> int:
    if spec.completions is None:  # a work queue, which starts no more pods once one has succeeded
        return 0 if succeeded else spec.parallelism
    return max(0, spec.completions - succeeded)


def _adapt_job_spec(obj: Object, spec: workload_types.JobSpec, completions: int, **fields: Any) -> Workload:
    parallelism = 0 if spec.suspend else min(spec.parallelism, completions)
    return Workload(obj, bytes(spec.template), parallelism, completions=completions, **fields)


def _adapt_job(obj: workload_types.Job) -> Workload:
    return _adapt_job_spec(
        obj,
        obj.spec,
        completions=0 if obj.finished else _count_remaining_completions(obj.spec, obj.status.succeeded),
        selector={"job-name": obj.name},
        status_replicas=obj.status.active if isinstance(obj.status.active, int) else 0,
        type=WorkloadType.JOB,
    )


def _adapt_cron_job(obj: workload_types.CronJob) -> Workload:
    spec, job = obj.spec, obj.spec.job_template.spec
    history_limit = spec.successful_jobs_history_limit + spec.failed_jobs_history_limit
    return _adapt_job_spec(
        obj,
        job,
        completions=0 if spec.suspend else _count_remaining_completions(job, succeeded=0),
        selector={},
        type=WorkloadType.CRON_JOB,
        template_path=("spec", "jobTemplate", "spec", "template"),
        revision_kind=kinds.JOB,
        history_limit=history_limit if job.ttl_seconds_after_finished is None else 0,
    )


def _build_generated_pod(obj: Object, container: Container, deadline: int, metadata: TemplateMetadata) -> Workload:
    """Return the pod that an OpenShift controller generates for `obj`. `deadline` makes it Terminating."""
    pod = PodTemplate(metadata, TemplateSpec([container], active_deadline_seconds=deadline))
    return Workload(obj, encode_json(pod), 1, {}, type=WorkloadType.JOB, template_path=None, completions=1)


def _adapt_deployment_config(obj: extension_types.DeploymentConfig) -> Workload:
    strategy, version = obj.spec.strategy, obj.status.latest_version
    return _adapt_replicated(
        obj,
        selector=obj.spec.selector or {"deploymentconfig": obj.name},
        default_replicas=0,
        strategy=update_strategy.build_deployment_config_strategy(strategy),
        updated_replicas=obj.status.updated_replicas,
        revision_label=("deployment", f"{obj.name}-{version}") if version else None,
        revision_kind=kinds.REPLICATION_CONTROLLER,
        lifecycle_pods=_build_lifecycle_pods(obj),
        unmodelled=_find_unmodelled_config_feature(obj.spec),
    )


def _find_unmodelled_config_feature(spec: extension_types.DeploymentConfigSpec) -> UnmodelledFeature | None:
    if spec.strategy.type == "Custom":
        return UnmodelledFeature.CUSTOM_STRATEGY
    if spec.triggers is not None and all(trigger.type != "ConfigChange" for trigger in spec.triggers):
        return UnmodelledFeature.NO_CONFIG_TRIGGER
    return UnmodelledFeature.TEST_DEPLOYMENT if spec.test else None


def _build_lifecycle_pods(obj: extension_types.DeploymentConfig) -> dict[str, Workload]:
    """Return the deployer and hook pods of `obj`. A hook has the resources of the container that it names."""
    strategy, params = obj.spec.strategy, obj.spec.strategy.params

    def build_lifecycle_pod(name: str, resources: Resources) -> Workload:
        container = Container(name, resources=resources)
        metadata = TemplateMetadata(strategy.labels, strategy.annotations)
        return _build_generated_pod(obj, container, strategy.active_deadline_seconds, metadata)

    lifecycle_pods = {"deploy": build_lifecycle_pod("deployment", strategy.resources)}
    for phase, hook in (("pre", params.pre), ("mid", params.mid), ("post", params.post)):
        for container in decode_template(bytes(obj.spec.template)).spec.containers:
            if hook.exec_new_pod and hook.exec_new_pod.container_name in ("", container.name):
                lifecycle_pods[phase] = build_lifecycle_pod("lifecycle", container.resources)
    return lifecycle_pods


def _adapt_build(obj: extension_types.Build) -> Workload:
    """Return the pod of `obj`. Its init containers have the same resources, so they add nothing."""
    container = Container("build", resources=obj.spec.resources)
    running = obj.status.phase in ("Pending", "Running")
    unfinished = running or obj.status.phase in ("", "New")
    return replace(
        _build_generated_pod(obj, container, obj.spec.completion_deadline_seconds, TemplateMetadata()),
        selector={"openshift.io/build.name": obj.name},
        replicas=int(unfinished),
        completions=int(unfinished),
        status_replicas=int(running),
        dependent_kinds=(kinds.CONFIG_MAP,) * 3,  # two bundles of certificates, and the registries' settings
    )


def _adapt_build_config(obj: extension_types.Build) -> Workload:
    history_limit = obj.spec.successful_builds_history_limit + obj.spec.failed_builds_history_limit
    return replace(
        _adapt_build(obj),
        selector={},
        type=WorkloadType.CRON_JOB,
        revision_kind=kinds.BUILD,
        unmodelled=UnmodelledFeature.PARALLEL_BUILDS if obj.spec.run_policy == "Parallel" else None,
        history_limit=history_limit,
    )


def _find_unmodelled_rollout_feature(strategy: extension_types.RolloutStrategy) -> UnmodelledFeature | None:
    canary, blue_green = strategy.canary, strategy.blue_green or extension_types.BlueGreen()
    if any(step.experiment for step in canary.steps):
        return UnmodelledFeature.EXPERIMENT_STEP
    analyses = (canary.analysis, blue_green.pre_promotion_analysis, blue_green.post_promotion_analysis)
    return UnmodelledFeature.ANALYSIS if any(analyses) or any(step.analysis for step in canary.steps) else None


def _adapt_rollout(obj: extension_types.Rollout) -> Workload:
    spec, pause = obj.spec, RolloutHalt.PAUSED if obj.status.phase == "Paused" else None
    return _adapt_replicated(
        obj,
        strategy=update_strategy.build_rollout_strategy(spec.strategy, 1 if spec.replicas is None else spec.replicas),
        updated_replicas=obj.status.updated_replicas,
        revision_label=_build_revision_label("rollouts-pod-template-hash", obj.status.current_pod_hash),
        revision_kind=kinds.REPLICA_SET,
        halted=RolloutHalt.ABORTED if obj.status.abort else pause,
        workload_ref=spec.workload_ref,
        unmodelled=_find_unmodelled_rollout_feature(spec.strategy),
    )


WORKLOAD_ADAPTERS: dict[Kind[Any], Callable[[Any], Workload]] = {
    kinds.DEPLOYMENT: _adapt_deployment,
    kinds.STATEFUL_SET: _adapt_stateful_set,
    kinds.DAEMON_SET: _adapt_daemon_set,
    kinds.REPLICA_SET: _adapt_replicated,
    kinds.REPLICATION_CONTROLLER: _adapt_replicated,
    kinds.JOB: _adapt_job,
    kinds.CRON_JOB: _adapt_cron_job,
    kinds.DEPLOYMENT_CONFIG: _adapt_deployment_config,
    kinds.BUILD: _adapt_build,
    kinds.BUILD_CONFIG: _adapt_build_config,
    kinds.ROLLOUT: _adapt_rollout,
}
_ADAPTERS = {(kind.group, kind.name): adapter for kind, adapter in WORKLOAD_ADAPTERS.items()}


def is_workload(ref: ObjectReference) -> bool:
    return ref[:2] in _ADAPTERS


def build_workload(obj: Object) -> Workload:
    return _ADAPTERS[obj.ref[:2]](obj)


def build_pod_workload(obj: Object, json: bytes) -> Workload:
    return Workload(obj, json, 1, {}, type=WorkloadType.POD, template_path=())
