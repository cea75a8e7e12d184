"""The built-in table of kinds, and the REST mapper that discovery extends."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from kubectl_quota.model import core_types, extension_types, pod_types, policy_types, workload_types
from kubectl_quota.model.custom_resource import CustomResource
from kubectl_quota.model.metadata import Metadata, Object, ObjectReference
from kubectl_quota.model.server_version import FeatureGates

_IRREGULAR_PLURALS = {"endpoints": "endpoints", "podmetrics": "pods"}


@dataclass(frozen=True, slots=True)
class Kind[T: Object]:
    group: str
    name: str
    struct: type[T] = field(compare=False)
    version: str = field(compare=False)
    plural: str = field(compare=False)
    short_names: tuple[str, ...] = field(default=(), compare=False)
    namespaced: bool = field(default=True, compare=False)

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}".lstrip("/")

    @property
    def resource(self) -> str:
        """As in `count/deployments.apps`."""
        return f"{self.plural}.{self.group}".rstrip(".")

    @property
    def built_in(self) -> bool:
        """Served by every cluster, so that it can be read before discovery has answered."""
        return self.group in ("", "apps", "batch", "autoscaling")

    def build_ref(self, name: str) -> ObjectReference:
        return ObjectReference(self.group, self.name, name)

    def build_stub(self, name: str) -> Object:
        """Return an object of this kind with only `name` set."""
        return Object(self.api_version, self.name, Metadata(name))

    def matches_ref(self, ref: ObjectReference) -> bool:
        return ref.kind == self.name and ref.group == self.group

    def matches_name(self, type_name: str) -> bool:
        """Match a `kubectl get` type: deploy, Deployment, deployments.apps, deployments.v1.apps."""
        name, _, suffix = type_name.lower().partition(".")
        if name not in (self.name.lower(), self.plural, *self.short_names):
            return False
        return self.group.startswith(suffix) or f"{self.version}.{self.group}" in (suffix, f"{suffix}.")


def guess_kind[T: Object](
    api_version: str, name: str, struct: type[T], *short_names: str, namespaced: bool = True
) -> Kind[T]:
    """Return the kind `name` with its conventional plural."""
    group, _, version = api_version.rpartition("/")
    return Kind(group, name, struct, version, _pluralize_name(name), short_names, namespaced)


def _pluralize_name(name: str) -> str:
    word = name.lower()
    if word in _IRREGULAR_PLURALS:
        return _IRREGULAR_PLURALS[word]
    if word.endswith("y") and not word.endswith(("ay", "ey", "oy")):
        return word[:-1] + "ies"
    return word + ("es" if word.endswith(("s", "x", "ch", "sh")) else "s")


def build_kind_from_crd(definition: core_types.CustomResourceDefinition) -> Kind[Object]:
    spec = definition.spec
    return Kind(spec.group, spec.names.kind, Object, "v1", spec.names.plural, (), spec.scope != "Cluster")


KNOWN_KINDS: dict[tuple[str, str], Kind[Any]] = {}


def _register_kind[T: Object](
    api_version: str, struct: type[T], *short_names: str, name: str = "", namespaced: bool = True
) -> Kind[T]:
    kind = guess_kind(api_version, name or struct.__name__, struct, *short_names, namespaced=namespaced)
    KNOWN_KINDS[kind.group, kind.name] = kind
    return kind


POD = _register_kind("v1", pod_types.Pod, "po")
CLAIM = _register_kind("v1", pod_types.PersistentVolumeClaim, "pvc")
SERVICE = _register_kind("v1", core_types.Service, "svc")
QUOTA = _register_kind("v1", policy_types.ResourceQuota, "quota")
LIMIT_RANGE = _register_kind("v1", policy_types.LimitRange, "limits")
EVENT = _register_kind("v1", core_types.Event, "ev")
NAMESPACE = _register_kind("v1", core_types.Namespace, "ns", namespaced=False)
NODE = _register_kind("v1", core_types.Node, "no", namespaced=False)
SECRET = _register_kind("v1", Object, name="Secret")
CONFIG_MAP = _register_kind("v1", Object, "cm", name="ConfigMap")
SERVICE_ACCOUNT = _register_kind("v1", Object, "sa", name="ServiceAccount")
ENDPOINTS = _register_kind("v1", Object, "ep", name="Endpoints")
_register_kind("v1", Object, name="PodTemplate")
REPLICATION_CONTROLLER = _register_kind("v1", workload_types.ReplicationController, "rc")
DEPLOYMENT = _register_kind("apps/v1", workload_types.Deployment, "deploy")
REPLICA_SET = _register_kind("apps/v1", workload_types.ReplicaSet, "rs")
STATEFUL_SET = _register_kind("apps/v1", workload_types.StatefulSet, "sts")
DAEMON_SET = _register_kind("apps/v1", workload_types.DaemonSet, "ds")
CONTROLLER_REVISION = _register_kind("apps/v1", workload_types.ControllerRevision)
JOB = _register_kind("batch/v1", workload_types.Job)
CRON_JOB = _register_kind("batch/v1", workload_types.CronJob, "cj")
HPA = _register_kind("autoscaling/v2", workload_types.HorizontalPodAutoscaler, "hpa")
ENDPOINT_SLICE = _register_kind("discovery.k8s.io/v1", Object, name="EndpointSlice")
RESOURCE_CLAIM = _register_kind("resource.k8s.io/v1", core_types.ResourceClaim)
RESOURCE_CLAIM_TEMPLATE = _register_kind("resource.k8s.io/v1", core_types.ResourceClaimTemplate)
DEVICE_CLASS = _register_kind("resource.k8s.io/v1", core_types.DeviceClass, namespaced=False)
PRIORITY_CLASS = _register_kind("scheduling.k8s.io/v1", core_types.PriorityClass, "pc", namespaced=False)
RUNTIME_CLASS = _register_kind("node.k8s.io/v1", core_types.RuntimeClass, namespaced=False)
STORAGE_CLASS = _register_kind("storage.k8s.io/v1", Object, "sc", name="StorageClass", namespaced=False)
CRD = _register_kind("apiextensions.k8s.io/v1", core_types.CustomResourceDefinition, "crd", namespaced=False)
CLUSTER_QUOTA = _register_kind(
    "quota.openshift.io/v1", policy_types.ClusterResourceQuota, "clusterquota", namespaced=False
)
APPLIED_QUOTA = _register_kind(
    "quota.openshift.io/v1", policy_types.ClusterResourceQuota, name="AppliedClusterResourceQuota"
)
DEPLOYMENT_CONFIG = _register_kind("apps.openshift.io/v1", extension_types.DeploymentConfig, "dc")
BUILD = _register_kind("build.openshift.io/v1", extension_types.Build)
BUILD_CONFIG = _register_kind("build.openshift.io/v1", extension_types.Build, "bc", name="BuildConfig")
_register_kind("route.openshift.io/v1", Object, name="Route")
IMAGE_STREAM = _register_kind("image.openshift.io/v1", Object, "is", name="ImageStream")
PROJECT = _register_kind("project.openshift.io/v1", Object, name="Project", namespaced=False)
ROLLOUT = _register_kind("argoproj.io/v1alpha1", extension_types.Rollout, "ro")
SCALED_OBJECT = _register_kind("keda.sh/v1alpha1", extension_types.ScaledObject, "so")
VPA = _register_kind("autoscaling.k8s.io/v1", extension_types.VerticalPodAutoscaler, "vpa")
POD_METRICS = _register_kind("metrics.k8s.io/v1beta1", core_types.PodMetrics)

# Kinds that are only counted, or use no quota, for when there is no server to describe them.
for _api_version, _namespaced, _names in (
    ("v1", False, "PersistentVolume"),
    ("networking.k8s.io/v1", True, "Ingress NetworkPolicy"),
    ("networking.k8s.io/v1", False, "IngressClass"),
    ("policy/v1", True, "PodDisruptionBudget"),
    ("coordination.k8s.io/v1", True, "Lease"),
    ("rbac.authorization.k8s.io/v1", True, "Role RoleBinding"),
    ("rbac.authorization.k8s.io/v1", False, "ClusterRole ClusterRoleBinding"),
    ("admissionregistration.k8s.io/v1", False, "MutatingWebhookConfiguration ValidatingWebhookConfiguration"),
    ("admissionregistration.k8s.io/v1", False, "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding"),
    ("apiregistration.k8s.io/v1", False, "APIService"),
    ("storage.k8s.io/v1", False, "CSIDriver VolumeAttributesClass"),
):
    for _name in _names.split():
        _register_kind(_api_version, Object, name=_name, namespaced=_namespaced)


class RestMapper:
    """The kinds of one cluster: the known ones, and those that discovery or a snapshot showed."""

    def __init__(self) -> None:
        self.served: dict[tuple[str, str], Kind[Any]] = {}
        self.api_versions: set[str] = set()
        """Each served "group/version" and "group/version/Kind", as Helm lists its capabilities."""
        self.features = FeatureGates()
        self.complete = False
        """Discovery answered, so a kind that is not here does not exist."""
        self.unavailable: set[str] = set()
        """Groups that discovery names but could not describe."""
        self.kinds_with_spec: set[tuple[str, str]] = set()
        """The custom kinds whose spec is read, and not only their metadata."""

    def add_kinds(self, kinds: Iterable[Kind[Any]]) -> None:
        """Add `kinds`. The first version of a kind wins, unless a later one is the modelled version."""
        for kind in kinds:
            self.api_versions |= {kind.api_version, f"{kind.api_version}/{kind.name}"}
            key = kind.group, kind.name
            known = KNOWN_KINDS.get(key)
            if key not in self.served or (known and known.version == kind.version):
                self.served[key] = replace(kind, struct=known.struct) if known else kind

    def is_served(self, kind: Kind[Any]) -> bool:
        return kind.built_in or (kind.group, kind.name) in self.served or kind.group in self.unavailable

    def get_kind(self, ref: ObjectReference) -> Kind[Any]:
        key = ref.group, ref.kind
        kind = self.served.get(key) or KNOWN_KINDS.get(key) or guess_kind(f"{ref.group}/v1", ref.kind, Object)
        return replace(kind, struct=CustomResource) if key in self.kinds_with_spec else kind

    def __iter__(self) -> Iterator[Kind[Any]]:
        return iter((KNOWN_KINDS | self.served).values())

    def find_by_resource(self, resource: str) -> Kind[Any] | None:
        return next((kind for kind in self if kind.resource == resource), None)

    def find_by_name(self, type_name: str) -> Kind[Any] | None:
        """Return the kind for `type_name`. A served kind wins over one that is only built in, such as Route."""
        matches = [kind for kind in self if kind.matches_name(type_name)]
        return next(filter(self.is_served, matches), matches[0] if matches else None)

    @property
    def openshift(self) -> bool:
        return any(group.endswith(".openshift.io") for group, _ in self.served)
