"""The built-in objects that create pods or scale them."""

from typing import Annotated

from msgspec import Meta, Raw

from kubectl_quota.model.metadata import (
    EMPTY,
    ApiReference,
    AppliedMetadata,
    Condition,
    LabelSelector,
    Object,
    Struct,
    Time,
)
from kubectl_quota.model.pod_types import ClaimTemplate, Count
from kubectl_quota.model.quantity import Quantity

type IntOrPercent = Count | Annotated[str, Meta(pattern=r"^[0-9]{1,9}%?\Z")]


class ControllerStatus(Struct, frozen=True):
    """The kinds' statuses overlap, and no name has two meanings, so one struct serves all."""

    observed_generation: int | str = 0  # an Argo Rollout's is a string
    conditions: list[Condition] = []
    replicas: int = 0
    updated_replicas: int = 0
    available_replicas: int | None = None
    update_revision: str = ""
    current_revision: str = ""
    desired_number_scheduled: int | None = None
    current_number_scheduled: int = 0
    updated_number_scheduled: int = 0
    active: int | list[ApiReference] = 0  # a Job counts its pods; a CronJob lists its Jobs
    succeeded: int = 0
    failed: int = 0
    start_time: Time | None = None
    completion_time: Time | None = None
    latest_version: int = 0
    current_pod_hash: str = ""
    abort: bool = False
    phase: str = ""
    message: str = ""


class Controller(Object, frozen=True):
    metadata: AppliedMetadata = AppliedMetadata()
    status: ControllerStatus = ControllerStatus()


class Templated(Struct, frozen=True):
    template: Raw = EMPTY
    """Undecoded, because any of its fields can start a rollout."""


class ReplicatedSpec(Templated, frozen=True):
    replicas: Count | None = None
    selector: LabelSelector = LabelSelector()
    revision_history_limit: Count = 10
    paused: bool = False


class ReplicaSet(Controller, frozen=True):
    spec: ReplicatedSpec = ReplicatedSpec()


class ReplicationControllerSpec(ReplicatedSpec, frozen=True):
    selector: dict[str, str] = {}  # type: ignore[assignment]


class ReplicationController(Controller, frozen=True):
    spec: ReplicationControllerSpec = ReplicationControllerSpec()


class RollingUpdate(Struct, frozen=True):
    max_surge: IntOrPercent | None = None
    max_unavailable: IntOrPercent | None = None
    partition: Count = 0


class UpdateStrategy(Struct, frozen=True):
    type: str = "RollingUpdate"
    rolling_update: RollingUpdate = RollingUpdate()


class DeploymentSpec(ReplicatedSpec, frozen=True):
    strategy: UpdateStrategy = UpdateStrategy()


class Deployment(Controller, frozen=True):
    spec: DeploymentSpec = DeploymentSpec()


class ControllerRevision(Object, frozen=True):
    revision: int = 0
    data: Raw = EMPTY
    """For a StatefulSet or DaemonSet, a patch that holds the whole pod template."""


class DaemonSetSpec(ReplicatedSpec, frozen=True):
    update_strategy: UpdateStrategy = UpdateStrategy()


class DaemonSet(Controller, frozen=True):
    spec: DaemonSetSpec = DaemonSetSpec()


class Ordinals(Struct, frozen=True):
    start: Count = 0


class RetentionPolicy(Struct, frozen=True):
    when_scaled: str = "Retain"


class StatefulSetSpec(DaemonSetSpec, frozen=True):
    volume_claim_templates: list[ClaimTemplate] = []
    ordinals: Ordinals = Ordinals()
    persistent_volume_claim_retention_policy: RetentionPolicy = RetentionPolicy()
    pod_management_policy: str = "OrderedReady"
    service_name: str = ""


class StatefulSet(Controller, frozen=True):
    spec: StatefulSetSpec = StatefulSetSpec()


class JobSpec(Templated, frozen=True):
    parallelism: Count = 1
    completions: Count | None = None
    completion_mode: str = ""
    suspend: bool = False
    ttl_seconds_after_finished: int | None = None


class Job(Controller, frozen=True):
    spec: JobSpec = JobSpec()

    @property
    def finished(self) -> bool:
        return any(
            condition.type in ("Complete", "Failed") and condition.status == "True"
            for condition in self.status.conditions
        )


class JobTemplate(Struct, frozen=True):
    spec: JobSpec = JobSpec()


class CronJobSpec(Struct, frozen=True):
    job_template: JobTemplate = JobTemplate()
    suspend: bool = False
    successful_jobs_history_limit: Count = 3
    failed_jobs_history_limit: Count = 1
    schedule: str = ""
    concurrency_policy: str = "Allow"


class CronJob(Controller, frozen=True):
    spec: CronJobSpec = CronJobSpec()


class MetricTarget(Struct, frozen=True):
    average_utilization: int | None = None
    average_value: Quantity | None = None


class ResourceMetric(Struct, frozen=True):
    name: str = ""
    container: str = ""
    target: MetricTarget = MetricTarget()


class MetricSpec(Struct, frozen=True):
    type: str = ""
    resource: ResourceMetric | None = None
    container_resource: ResourceMetric | None = None


class HorizontalPodAutoscalerSpec(Struct, frozen=True):
    max_replicas: Count
    scale_target_ref: ApiReference = ApiReference()
    min_replicas: Count = 1
    metrics: list[MetricSpec] = []


class HorizontalPodAutoscaler(Object, frozen=True, kw_only=True):
    spec: HorizontalPodAutoscalerSpec
