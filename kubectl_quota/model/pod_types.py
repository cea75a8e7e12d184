"""Pods, their templates, and the claims that come with them."""

from collections.abc import Iterable
from typing import Annotated

from msgspec import Meta

from kubectl_quota.model.metadata import (
    STORAGE_CLASS_ANNOTATION,
    ApiReference,
    Condition,
    LabelSelector,
    Metadata,
    Object,
    Requirement,
    ResourceList,
    Struct,
)
from kubectl_quota.model.quantity import Quantity

type Count = Annotated[int, Meta(ge=0, lt=2**31)]
type ResourceField = tuple[str, str, str]
"""A container name, a requirement type and a resource name."""
REQUIREMENT_TYPES = ("requests", "limits")
POD_LEVEL = "(pod)"
"""The container name that denotes pod-level resources."""


class Resources(Struct, frozen=True):
    requests: ResourceList = {}
    limits: ResourceList = {}

    def get_amounts(self, requirement_type: str) -> ResourceList:
        return self.requests if requirement_type == "requests" else self.limits

    def index_amounts(self, container_name: str) -> dict[ResourceField, Quantity]:
        return {
            (container_name, requirement_type, resource): amount
            for requirement_type in REQUIREMENT_TYPES
            for resource, amount in self.get_amounts(requirement_type).items()
        }


class ClaimSpec(Struct, frozen=True):
    resources: Resources = Resources()
    storage_class_name: str | None = None
    volume_attributes_class_name: str | None = None
    access_modes: list[str] = []
    volume_mode: str | None = None
    selector: LabelSelector | None = None
    data_source: ApiReference | None = None


class VolumeModification(Struct, frozen=True):
    target_volume_attributes_class_name: str | None = None


class ClaimStatus(Struct, frozen=True):
    allocated_resources: ResourceList = {}
    current_volume_attributes_class_name: str | None = None
    modify_volume_status: VolumeModification = VolumeModification()


class PersistentVolumeClaim(Object, frozen=True):
    spec: ClaimSpec = ClaimSpec()
    status: ClaimStatus = ClaimStatus()

    @property
    def annotated_storage_class(self) -> str | None:
        return self.metadata.annotations.storage_class


class ClaimTemplateMetadata(Metadata, frozen=True):
    # An update may change none of them. Their values can be secret, and are only compared.
    annotations: dict[str, str] = {}  # type: ignore[assignment]


class ClaimTemplate(PersistentVolumeClaim, frozen=True):
    """An item of a StatefulSet's volumeClaimTemplates."""

    metadata: ClaimTemplateMetadata = ClaimTemplateMetadata()

    @property
    def annotated_storage_class(self) -> str | None:
        return self.metadata.annotations.get(STORAGE_CLASS_ANNOTATION)


class EphemeralVolume(Struct, frozen=True):
    volume_claim_template: PersistentVolumeClaim = PersistentVolumeClaim()


class ClaimVolume(Struct, frozen=True):
    claim_name: str = ""


class Volume(Struct, frozen=True):
    name: str = ""
    ephemeral: EphemeralVolume | None = None
    persistent_volume_claim: ClaimVolume | None = None


class Container(Struct, frozen=True):
    name: str = ""
    image: str = ""
    resources: Resources = Resources()
    restart_policy: str = ""

    @property
    def is_sidecar(self) -> bool:
        """Whether this init container keeps running beside the containers."""
        return self.restart_policy == "Always"


def index_container_amounts(containers: Iterable[Container]) -> dict[ResourceField, Quantity]:
    return {**container.resources.index_amounts(container.name) for container in containers}


class AffinityTerm(Struct, frozen=True):
    namespaces: list[str] = []
    namespace_selector: LabelSelector | None = None


class WeightedAffinityTerm(Struct, frozen=True):
    pod_affinity_term: AffinityTerm = AffinityTerm()


class PodAffinity(Struct, frozen=True):
    required_during_scheduling_ignored_during_execution: list[AffinityTerm] = []
    preferred_during_scheduling_ignored_during_execution: list[WeightedAffinityTerm] = []

    @property
    def crosses_namespaces(self) -> bool:
        terms = (
            *self.required_during_scheduling_ignored_during_execution,
            *(weighted.pod_affinity_term for weighted in self.preferred_during_scheduling_ignored_during_execution),
        )
        return any(term.namespaces or term.namespace_selector is not None for term in terms)


class Affinity(Struct, frozen=True):
    pod_affinity: PodAffinity | None = None
    pod_anti_affinity: PodAffinity | None = None


class PodResourceClaim(Struct, frozen=True):
    name: str = ""
    resource_claim_template_name: str | None = None


class PodSpec(Struct, frozen=True):
    containers: list[Container] = []
    init_containers: list[Container] = []
    resources: Resources | None = None
    overhead: ResourceList = {}
    priority_class_name: str = ""
    runtime_class_name: str | None = None
    active_deadline_seconds: int | None = None
    affinity: Affinity = Affinity()
    volumes: list[Volume] = []
    resource_claims: list[PodResourceClaim] = []
    node_name: str = ""

    @property
    def all_containers(self) -> list[Container]:
        return self.containers + self.init_containers

    @property
    def resources_by_container(self) -> dict[str, Resources]:
        return {container.name: container.resources for container in self.all_containers}


class Termination(Struct, frozen=True):
    reason: str = ""


class ContainerState(Struct, frozen=True):
    terminated: Termination | None = None


class ContainerStatus(Struct, frozen=True):
    name: str = ""
    resources: Resources | None = None
    allocated_resources: ResourceList = {}
    state: ContainerState = ContainerState()
    last_state: ContainerState = ContainerState()
    restart_count: int = 0


class PodStatus(Struct, frozen=True):
    phase: str = ""
    qos_class: str = ""
    conditions: list[Condition] = []
    container_statuses: list[ContainerStatus] = []
    init_container_statuses: list[ContainerStatus] = []


class Pod(Object, frozen=True):
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    @property
    def finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    def get_condition(self, name: str) -> Condition:
        return next((condition for condition in self.status.conditions if condition.type == name), Condition())


class NodeSelectorTerm(Struct, frozen=True):
    match_expressions: list[Requirement] = []
    match_fields: list[Requirement] = []


class NodeSelector(Struct, frozen=True):
    node_selector_terms: list[NodeSelectorTerm] = []


class NodeAffinity(Struct, frozen=True):
    required_during_scheduling_ignored_during_execution: NodeSelector | None = None


class TemplateAffinity(Affinity, frozen=True):
    node_affinity: NodeAffinity = NodeAffinity()


class Toleration(Struct, frozen=True):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""


class TemplateSpec(PodSpec, frozen=True):
    """Adds the fields that matter only before a pod exists, which are not decoded for live pods."""

    affinity: TemplateAffinity = TemplateAffinity()
    node_selector: dict[str, str] = {}
    tolerations: list[Toleration] = []
    host_network: bool = False
    service_account_name: str = ""
    service_account: str = ""


class TemplateMetadata(Struct, frozen=True):
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class PodTemplate(Struct, frozen=True):
    metadata: TemplateMetadata = TemplateMetadata()
    spec: TemplateSpec = TemplateSpec()
    status: PodStatus = PodStatus()
    """Only an exported Pod has one, and its qosClass decides scopes."""
