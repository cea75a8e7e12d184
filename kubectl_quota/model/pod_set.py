"""The workload that stands for one set of identical pods of a custom resource."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from kubectl_quota.model import kinds
from kubectl_quota.model.autoscaler import Autoscaler
from kubectl_quota.model.metadata import Object, ObjectReference
from kubectl_quota.model.pod_types import ResourceField, Resources
from kubectl_quota.model.source_location import FieldPath
from kubectl_quota.model.workload import Workload, build_workload


class ResourcesField(NamedTuple):
    """Where a custom resource sets the resources of one container."""

    path: FieldPath
    is_new_item: bool = False
    """`path` is a list of containers that lacks this one."""
    lost_defaults: Resources = Resources()
    """The operator's defaults that stop applying once any amount is set."""


class PodSetWorkload(Workload, frozen=True, kw_only=True):
    """Its reference is that of `resource`, followed by `[name]` if its definition names it."""

    resource: Object
    document: Mapping[str, Any]
    """The fields of `resource`."""
    autoscaler: Autoscaler | None = None
    min_replicas: int | None = None
    resources_fields: Mapping[str, ResourcesField] = {}
    """By container. One that is absent cannot be sized in `resource`."""
    replicas_path: FieldPath | None = None
    max_replicas_path: FieldPath | None = None
    claim_size_paths: Mapping[str, FieldPath] = {}
    written_fields: frozenset[ResourceField] = frozenset()
    """The amounts that `resource` sets, as opposed to the operator's defaults."""
    claim_counts: Mapping[str, int] = {}
    """The number of live claims for each claim template."""
    controllers: Sequence[Object] = ()
    """The live workloads through which the operator creates these pods."""
    uncovered: Sequence[str] = ()
    """For a live pod set, the settings of `resource` that neither its definition nor its pods cover."""
    measured_pod: str = ""
    """The live pod that the template was completed from."""
    measured_fields: frozenset[ResourceField] = frozenset()
    unexplained_containers: Sequence[str] = ()
    """Those that the definition lacks or sizes differently from `measured_pod`."""

    @property
    def container_paths(self) -> dict[str, FieldPath]:
        paths = super().container_paths
        return {name: path for name, path in paths.items() if name in self.resources_fields}


def get_resource_ref(ref: ObjectReference) -> ObjectReference:
    """Return the custom resource of the pod set `ref`. Any other reference is returned as it is."""
    return ref._replace(name=ref.name.partition("[")[0]) if ref.name.endswith("]") else ref


def list_controller_objects(workload: Workload) -> Sequence[Object]:
    """Return the live objects whose controllers create the pods of `workload`, and record their rejections."""
    if isinstance(workload, PodSetWorkload):
        return workload.controllers or [workload.resource]
    return [workload.object]


def list_retried_objects(workload: Workload) -> Sequence[Object]:
    """Return the objects to update so that the creation of the pods of `workload` is retried at once."""
    if not isinstance(workload, PodSetWorkload):
        return [workload.object]
    # An operator would revert an annotation of its Deployment, but does not watch the ReplicaSet.
    controllers = [build_workload(obj) for obj in workload.controllers if not kinds.DEPLOYMENT.matches_ref(obj.ref)]
    return [item.object for item in controllers if item.status_replicas < (item.replicas or 0)] or [workload.resource]


def format_path(path: FieldPath) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path).lstrip(".")
