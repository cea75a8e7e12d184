"""Build the pod template of a pod set: the resource's own template, and the containers that its operator adds."""

import hashlib
from collections.abc import Iterator, Sequence
from copy import replace
from typing import Any

import msgspec

from kubectl_quota.model.definition import ContainerDefinition, PodSetDefinition, Repeated
from kubectl_quota.model.expression import Context, Expression
from kubectl_quota.model.metadata import decode_quantity
from kubectl_quota.model.pod_set import ResourcesField
from kubectl_quota.model.pod_types import (
    Container,
    PodTemplate,
    ResourceField,
    Resources,
    TemplateMetadata,
    TemplateSpec,
)

REVISION_ANNOTATION = "kubectl-quota/revision"
"""A digest of the fields whose change replaces the pods."""


def evaluate_as[T](expression: Expression | None, context: Context, target_type: type[T], default: T) -> T:
    """Return the value of `expression` as `target_type`, or `default` if it is unset."""
    if not expression or (value := expression.compute_value(context)) is None:
        return default
    try:
        return msgspec.convert(_drop_nulls(value), target_type, strict=False, dec_hook=decode_quantity)
    except msgspec.ValidationError as error:
        raise ValueError(f"{expression.source}: {error}") from None


def list_instances[T: Repeated](
    definitions: Sequence[T], context: Context, variable: str
) -> Iterator[tuple[T, Context]]:
    """Yield each of `definitions` whose `when` is true, once for each value of its `forEach` as `variable`."""
    for definition in definitions:
        contexts = [context]
        if definition.for_each:
            if not isinstance(values := definition.for_each.compute_value(context) or [], list):
                raise ValueError(f"{definition.for_each.source} is not a list")
            contexts = [context.bind_variable(variable, value) for value in values]
        yield from ((definition, scope) for scope in contexts if not definition.when or definition.when.is_true(scope))


def _drop_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _drop_nulls(item) for key, item in value.items() if item is not None}
    return [_drop_nulls(item) for item in value] if isinstance(value, list) else value


class TemplateBuilder:
    def __init__(self, definition: PodSetDefinition, context: Context) -> None:
        self._definition, self._context = definition, context
        self.resources_fields: dict[str, ResourcesField] = {}
        self.written_fields: set[ResourceField] = set()
        if definition.pod_spec:
            self._template = PodTemplate(spec=evaluate_as(definition.pod_spec, context, TemplateSpec, TemplateSpec()))
            self._spec_path = definition.pod_spec.locate_field(context)
        else:
            self._template = evaluate_as(definition.template, context, PodTemplate, PodTemplate())
            path = definition.template.locate_field(context) if definition.template else None
            self._spec_path = path and (*path, "spec")

    def build_template(self, labels: dict[str, str]) -> PodTemplate:
        definition, context, spec = self._definition, self._context, self._template.spec
        added = list(list_instances(definition.containers, context, "container"))
        default_name = added[0][0].name.render_text(added[0][1]) if added else ""
        lists = {
            key: self._index_containers(key, containers, default_name)
            for key, containers in (("containers", spec.containers), ("initContainers", spec.init_containers))
        }
        for container, scope in added:
            key = "containers" if container.type == "container" else "initContainers"
            name = container.name.render_text(scope)
            lists[key][name] = self._merge_container(container, scope, key, lists[key].get(name, Container(name)))
        init_containers = [
            container
            for container in lists["initContainers"].values()
            # One that inherits the resources of a container never outweighs it.
            if container.resources != Resources() or not definition.init_containers_inherit
        ]
        if not lists["containers"]:
            raise ValueError("its pod template has no containers")
        # A spec that doubles as a pod spec, such as that of a Prometheus, has no pod-level resources.
        own_paths = {item.resources.locate_field(scope) for item, scope in added if item.resources}
        spec = replace(
            spec,
            containers=list(lists["containers"].values()),
            init_containers=init_containers,
            resources=None if (*(self._spec_path or ()), "resources") in own_paths else spec.resources,
            priority_class_name=evaluate_as(definition.priority_class_name, context, str, spec.priority_class_name),
        )
        metadata = evaluate_as(definition.pod_metadata, context, TemplateMetadata, self._template.metadata)
        annotations = metadata.annotations | {REVISION_ANNOTATION: self._compute_revision()}
        return PodTemplate(TemplateMetadata(metadata.labels | labels, annotations), spec)

    def _compute_revision(self) -> str:
        definition = self._definition
        triggers = definition.update.triggers or definition.template or definition.pod_spec
        value = triggers.compute_value(self._context) if triggers else None
        return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()

    def _index_containers(self, key: str, containers: list[Container], default_name: str) -> dict[str, Container]:
        """Return `containers`, the list `key` of the resource's template, by name, and record their fields."""
        indexed: dict[str, Container] = {}
        for index, container in enumerate(containers):
            name = container.name or (f"container-{index}" if index or not default_name else default_name)
            indexed[name] = replace(container, name=name)
            self.written_fields.update(container.resources.index_amounts(name))
            if self._spec_path:
                self.resources_fields[name] = ResourcesField((*self._spec_path, key, index, "resources"))
        return indexed

    def _merge_container(
        self, definition: ContainerDefinition, context: Context, key: str, written: Container
    ) -> Container:
        """Return the container of `definition`. The amounts of `written`, from the template, take precedence."""
        name, resources = written.name, evaluate_as(definition.resources, context, Resources, Resources())
        if path := definition.resources and definition.resources.locate_field(context):
            self.written_fields.update(resources.index_amounts(name))
        if definition.is_template_override and self._spec_path and (not path or resources == Resources()):
            self.resources_fields.setdefault(name, ResourcesField((*self._spec_path, key), is_new_item=True))
        elif path and written.resources == Resources():
            self.resources_fields[name] = ResourcesField(path)
        overrides = written.resources
        resources = Resources(resources.requests | overrides.requests, resources.limits | overrides.limits)
        if resources == Resources():
            resources = Resources(definition.defaults_if_empty.requests, definition.defaults_if_empty.limits)
            if field := self.resources_fields.get(name):
                self.resources_fields[name] = field._replace(lost_defaults=resources)
        restart_policy = "Always" if definition.type == "sidecar" else written.restart_policy
        return replace(written, resources=_apply_defaults(resources, definition), restart_policy=restart_policy)


def _apply_defaults(resources: Resources, definition: ContainerDefinition) -> Resources:
    """Return `resources` with the defaults of `definition`. A default limit is raised to the request."""
    requests = definition.defaults.requests | resources.requests
    limits = {name: max(limit, requests.get(name, limit)) for name, limit in definition.defaults.limits.items()}
    limits |= resources.limits
    limits = {name: max(limit, definition.min_limits.get(name, limit)) for name, limit in limits.items()}
    return Resources(requests, limits)
