"""Namespaces, Services, Nodes, Events, classes and the other kinds that affect usage."""

from kubectl_quota.model.metadata import ApiReference, AppliedMetadata, Metadata, Object, ResourceList, Struct, Time
from kubectl_quota.model.pod_types import Count, Toleration


class NamespaceMetadata(Metadata, frozen=True):
    # A cluster quota can select on any annotation.
    annotations: dict[str, str] = {}  # type: ignore[assignment]


class Namespace(Object, frozen=True):
    metadata: NamespaceMetadata = NamespaceMetadata()


class ServicePort(Struct, frozen=True):
    port: int = 0
    node_port: int = 0


class ServiceSpec(Struct, frozen=True):
    type: str = ""
    ports: list[ServicePort] = []
    selector: dict[str, str] = {}
    allocate_load_balancer_node_ports: bool = True


class Service(Object, frozen=True):
    metadata: AppliedMetadata = AppliedMetadata()
    spec: ServiceSpec = ServiceSpec()


class Devices(Struct, frozen=True):
    device_class_name: str = ""
    allocation_mode: str = ""
    count: Count = 1


class DeviceRequest(Devices, frozen=True):
    """Before resource.k8s.io/v1beta2, the fields of `exactly` stood on the request itself."""

    exactly: Devices | None = None
    first_available: list[Devices] = []


class DeviceClaim(Struct, frozen=True):
    requests: list[DeviceRequest] = []


class ResourceClaimSpec(Struct, frozen=True):
    devices: DeviceClaim = DeviceClaim()


class ResourceClaim(Object, frozen=True):
    spec: ResourceClaimSpec = ResourceClaimSpec()


class ResourceClaimTemplate(Object, frozen=True):
    spec: ResourceClaim = ResourceClaim()


class DeviceClassSpec(Struct, frozen=True):
    extended_resource_name: str | None = None


class DeviceClass(Object, frozen=True):
    spec: DeviceClassSpec = DeviceClassSpec()


class PriorityClass(Object, frozen=True):
    value: int = 0
    global_default: bool = False


class Overhead(Struct, frozen=True):
    pod_fixed: ResourceList = {}


class RuntimeClass(Object, frozen=True):
    overhead: Overhead = Overhead()


class NodeSpec(Struct, frozen=True):
    taints: list[Toleration] = []
    unschedulable: bool = False


class NodeStatus(Struct, frozen=True):
    allocatable: ResourceList = {}


class Node(Object, frozen=True):
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()


FAILED_CREATE = "FailedCreate"


class Event(Object, frozen=True):
    involved_object: ApiReference = ApiReference()
    type: str = ""
    reason: str = ""
    message: str = ""
    last_timestamp: Time | None = None


class ContainerMetrics(Struct, frozen=True):
    usage: ResourceList = {}
    name: str = ""


class PodMetrics(Object, frozen=True):
    containers: list[ContainerMetrics] = []


class DefinitionNames(Struct, frozen=True):
    kind: str = ""
    plural: str = ""


class ScaleSubresource(Struct, frozen=True):
    spec_replicas_path: str = ""


class Subresources(Struct, frozen=True):
    scale: ScaleSubresource | None = None


class DefinitionVersion(Struct, frozen=True):
    name: str = ""
    subresources: Subresources = Subresources()


class DefinitionSpec(Struct, frozen=True):
    group: str = ""
    names: DefinitionNames = DefinitionNames()
    scope: str = ""
    versions: list[DefinitionVersion] = []


class CustomResourceDefinition(Object, frozen=True):
    spec: DefinitionSpec = DefinitionSpec()
