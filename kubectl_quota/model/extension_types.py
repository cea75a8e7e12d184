"""The objects of OpenShift, Argo Rollouts, KEDA and the VPA that create pods or scale them."""

from typing import Annotated

from msgspec import Meta

from kubectl_quota.model.metadata import ApiReference, Object, Struct
from kubectl_quota.model.pod_types import Count, Resources
from kubectl_quota.model.workload_types import Controller, ReplicatedSpec, ReplicationControllerSpec, RollingUpdate


class ExecNewPod(Struct, frozen=True):
    container_name: str = ""


class LifecycleHook(Struct, frozen=True):
    exec_new_pod: ExecNewPod | None = None


class DeployerParams(RollingUpdate, frozen=True):
    pre: LifecycleHook = LifecycleHook()
    mid: LifecycleHook = LifecycleHook()
    post: LifecycleHook = LifecycleHook()


class DeployerStrategy(Struct, frozen=True):
    type: str = "Rolling"
    rolling_params: DeployerParams = DeployerParams()
    recreate_params: DeployerParams = DeployerParams()
    resources: Resources = Resources()
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    active_deadline_seconds: int = 21600

    @property
    def params(self) -> DeployerParams:
        return self.rolling_params if self.type == "Rolling" else self.recreate_params


class DeploymentTrigger(Struct, frozen=True):
    type: str = ""


class DeploymentConfigSpec(ReplicationControllerSpec, frozen=True):
    strategy: DeployerStrategy = DeployerStrategy()
    triggers: list[DeploymentTrigger] | None = None
    """None defaults to a ConfigChange trigger."""
    test: bool = False


class DeploymentConfig(Controller, frozen=True):
    spec: DeploymentConfigSpec = DeploymentConfigSpec()


class BuildSpec(Struct, frozen=True):
    resources: Resources = Resources()
    completion_deadline_seconds: int = 604800
    successful_builds_history_limit: Count = 5
    failed_builds_history_limit: Count = 5
    run_policy: str = "Serial"


class Build(Controller, frozen=True):
    """Also the BuildConfig, whose spec has the same fields."""

    spec: BuildSpec = BuildSpec()


class Present(Struct, frozen=True):
    """A field whose presence alone counts."""


class CanaryScale(Struct, frozen=True):
    replicas: Count = 0
    weight: Count = 0


class CanaryStep(Struct, frozen=True):
    set_weight: Count | None = None
    set_canary_scale: CanaryScale = CanaryScale()
    experiment: Present | None = None
    analysis: Present | None = None


class TrafficRouting(Struct, frozen=True):
    max_traffic_weight: Annotated[int, Meta(gt=0)] = 100


class Canary(RollingUpdate, frozen=True):
    traffic_routing: TrafficRouting | None = None
    dynamic_stable_scale: bool = False
    min_pods_per_replica_set: Count = 0
    steps: list[CanaryStep] = []
    analysis: Present | None = None


class BlueGreen(Struct, frozen=True):
    pre_promotion_analysis: Present | None = None
    post_promotion_analysis: Present | None = None


class RolloutStrategy(Struct, frozen=True):
    canary: Canary = Canary()
    blue_green: BlueGreen | None = None


class WorkloadRef(ApiReference, frozen=True):
    scale_down: str = "never"


class RolloutSpec(ReplicatedSpec, frozen=True):
    strategy: RolloutStrategy = RolloutStrategy()
    workload_ref: WorkloadRef | None = None


class Rollout(Controller, frozen=True):
    spec: RolloutSpec = RolloutSpec()


class ScaledObjectSpec(Struct, frozen=True):
    scale_target_ref: ApiReference
    min_replica_count: Count = 0
    max_replica_count: Count = 100


class ScaledObject(Object, frozen=True, kw_only=True):
    spec: ScaledObjectSpec


class UpdatePolicy(Struct, frozen=True):
    update_mode: str | bool = "Recreate"  # YAML reads a bare Off as false


class VerticalPodAutoscalerSpec(Struct, frozen=True):
    target_ref: ApiReference = ApiReference()
    update_policy: UpdatePolicy = UpdatePolicy()


class VerticalPodAutoscaler(Object, frozen=True):
    spec: VerticalPodAutoscalerSpec = VerticalPodAutoscalerSpec()
