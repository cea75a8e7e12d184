"""The schema of a definition, which maps a custom resource's kind to the pods, claims and objects that it creates."""

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, field

from kubectl_quota.model.expression import Expression, Text
from kubectl_quota.model.metadata import ResourceList
from kubectl_quota.model.workload_types import IntOrPercent

type ObjectKind = Literal["Service", "Deployment", "StatefulSet"]


class _Schema(msgspec.Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    pass


class Repeated(_Schema, frozen=True, kw_only=True):
    for_each: Expression | None = None
    when: Expression | None = None


class DefaultResources(_Schema, frozen=True):
    requests: ResourceList = {}
    limits: ResourceList = {}


class ContainerDefinition(Repeated, frozen=True):
    name: Text
    type: Literal["container", "init", "sidecar"] = "container"
    resources: Expression | None = None
    defaults: DefaultResources = DefaultResources()
    """Each applies if that request or limit is unset."""
    defaults_if_empty: DefaultResources = DefaultResources()
    """They apply together, if no request and no limit is set."""
    min_limits: ResourceList = {}
    is_template_override: bool = field(default=False, name="overriddenByTemplate")
    """A container of this name can be added to the template to set its resources."""


class ClaimDefinition(Repeated, frozen=True):
    name: Text
    """In it, `#` matches an ordinal, `*` a generated word and `**` any text."""
    spec: Expression | None = None
    size: Expression | None = None
    storage_class: Expression | None = None
    expands: bool = True
    """The operator applies a larger size to the existing claims."""
    ephemeral: bool = False
    """It is deleted with its pod."""


class UpdateDefinition(_Schema, frozen=True):
    type: Literal["InPlace", "RollingUpdate", "Recreate", "BlueGreen", "OnDelete"] = "InPlace"
    max_surge: IntOrPercent = "25%"
    max_unavailable: IntOrPercent = "25%"
    strategy: Expression | None = None
    """A Deployment's strategy, which replaces the fields above if it is set."""
    triggers: Expression | None = None
    """A change of its value replaces the pods. The default is the template."""


class PodSetDefinition(Repeated, frozen=True):
    labels: Annotated[dict[str, Text], Meta(min_length=1)]
    name: Text | None = None
    replicas: Expression | None = None
    min_replicas: Expression | None = None
    """Set if the operator scales the pods without writing `replicas`."""
    max_replicas: Expression | None = None
    pods_per_replica: Expression | None = None
    stopped: Expression | None = None
    template: Expression | None = None
    pod_spec: Expression | None = None
    pod_metadata: Expression | None = None
    priority_class_name: Expression | None = None
    containers: list[ContainerDefinition] = []
    init_containers_inherit: bool = False
    """An init container that sets no resources gets those of the first of `containers`."""
    claims: list[ClaimDefinition] = []
    update: UpdateDefinition = UpdateDefinition()

    def __post_init__(self) -> None:
        if not (self.containers or self.template or self.pod_spec):
            raise ValueError("a pod set needs containers, a template or a podSpec")


class ObjectDefinition(Repeated, frozen=True):
    kind: ObjectKind
    name: Text
    count: Expression | None = None
    spec: Expression | None = None


class Definition(_Schema, frozen=True, dict=True):
    group: Annotated[str, Meta(pattern=r"^[a-z0-9][-a-z0-9.]*(?<![-.])\Z")]
    kind: Annotated[str, Meta(pattern=r"^[A-Za-z][A-Za-z0-9]*\Z")]
    versions: Annotated[list[str], Meta(min_length=1)]
    pod_sets: list[PodSetDefinition] = []
    claims: list[ClaimDefinition] = []
    objects: list[ObjectDefinition] = []
    not_covered: dict[str, Expression] = {}
    """Each setting that affects the size and is not modelled, with the expression that detects it."""
    sidecars_not_covered: dict[str, Expression] = {}
    """Like `not_covered`, for settings that only add containers, which a live pod shows."""
    uncounted_services: Expression | None = None
    """True if it creates Services, node ports or load balancers that `objects` does not list."""
    creates_configuration: bool = True
    """The operator also creates Secrets, ConfigMaps and the like, which `objects` does not list."""
    ignored_fields: list[str] = []
    """Fields that hold resources or containers, and create nothing when the resource is applied."""

    @cached_property
    def field_names(self) -> frozenset[str]:
        """The names of all the fields that its expressions read."""
        return frozenset({*expression.field_names for expression in _list_expressions(self)})


def _list_expressions(value: Any) -> Iterator[Expression | Text]:
    if isinstance(value, Expression | Text):
        yield value
    elif isinstance(value, _Schema):
        yield from _list_expressions(list(msgspec.structs.astuple(value)))
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _list_expressions(item)
