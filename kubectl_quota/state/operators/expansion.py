"""Evaluate a definition for one custom resource."""

from collections.abc import Iterator, Mapping, Sequence
from copy import replace
from typing import Any, NamedTuple

import msgspec

from kubectl_quota.model import kinds, update_strategy
from kubectl_quota.model.autoscaler import Autoscaler
from kubectl_quota.model.core_types import Service, ServiceSpec
from kubectl_quota.model.definition import (
    ClaimDefinition,
    Definition,
    ObjectDefinition,
    PodSetDefinition,
    UpdateDefinition,
)
from kubectl_quota.model.expression import Context, Expression, build_context
from kubectl_quota.model.metadata import ApiReference, AppliedAnnotations, AppliedMetadata, Metadata, Object
from kubectl_quota.model.pod_set import PodSetWorkload
from kubectl_quota.model.pod_types import ClaimSpec, Count, EphemeralVolume, PersistentVolumeClaim, Resources, Volume
from kubectl_quota.model.quantity import Quantity
from kubectl_quota.model.source_location import FieldPath
from kubectl_quota.model.update_strategy import Strategy
from kubectl_quota.model.workload import encode_json
from kubectl_quota.model.workload_types import Controller, UpdateStrategy
from kubectl_quota.state.operators.adapters import ADAPTERS
from kubectl_quota.state.operators.pod_template import TemplateBuilder, evaluate_as, list_instances
from kubectl_quota.state.operators.saved_fields import list_uncovered_fields

MAX_OBJECT_COUNT = 10_000
_COUNT: Any = Count
_STRATEGIES = {
    "InPlace": Strategy(0, 1, waits_for_termination=True),
    "Recreate": update_strategy.RECREATE,
    "BlueGreen": update_strategy.BLUE_GREEN,
    "OnDelete": update_strategy.ON_DELETE,
}


class Claim(NamedTuple):
    template: PersistentVolumeClaim
    """Its name is a pattern, as in `ClaimDefinition`."""
    definition: ClaimDefinition
    size_path: FieldPath | None


class Expansion(msgspec.Struct, frozen=True):
    """What the operator creates for one resource."""

    pod_sets: Sequence[PodSetWorkload] = ()
    replica_claims: Sequence[Claim] = ()
    """The claim templates of all of `pod_sets`."""
    claims: Sequence[Claim] = ()
    objects: Sequence[Object] = ()
    uncovered: Sequence[str] = ()
    """The settings that affect the size and are not modelled."""
    uncovered_sidecars: Mapping[str, Any] = {}
    """Those that only add containers, with their values."""
    has_uncounted_services: bool = False
    error: str = ""
    """Why the definition does not apply."""


def expand_resource(definition: Definition, resource: Object, document: dict[str, Any]) -> Expansion:
    """Return what `definition` gives for `resource`, whose fields are in `document`."""
    if (version := resource.api_version.rpartition("/")[2]) not in definition.versions:
        return Expansion(error=f"its definition covers {', '.join(definition.versions)}, not {version}")
    try:
        return _evaluate_definition(definition, resource, document)
    except (ValueError, OverflowError) as error:
        return Expansion(error=str(error))


def _evaluate_definition(definition: Definition, resource: Object, document: dict[str, Any]) -> Expansion:
    context = build_context(document)
    if adapter := ADAPTERS.get((definition.group, definition.kind)):
        context = context.bind_variable("computed", adapter.compute(document["spec"]))
    pod_sets: list[PodSetWorkload] = []
    replica_claims: list[Claim] = []
    for pod_set, scope in list_instances(definition.pod_sets, context, "item"):
        claims = [_build_claim(*instance) for instance in list_instances(pod_set.claims, scope, "claim")]
        pod_sets.append(_build_pod_set(pod_set, scope, resource, document, claims))
        replica_claims += (claim for claim in claims if not claim.definition.ephemeral)
    if len({pod_set.ref for pod_set in pod_sets}) < len(pod_sets):
        raise ValueError("two of its pod sets have the same name")

    def detect_settings(conditions: Mapping[str, Expression]) -> dict[str, Any]:
        return {name: item.compute_value(context) for name, item in conditions.items() if item.is_true(context)}

    return Expansion(
        pod_sets,
        replica_claims,
        claims=[_build_claim(*instance) for instance in list_instances(definition.claims, context, "claim")],
        objects=[*_build_objects(*instance) for instance in list_instances(definition.objects, context, "item")],
        uncovered=[*detect_settings(definition.not_covered), *list_uncovered_fields(definition, document["spec"])],
        uncovered_sidecars=detect_settings(definition.sidecars_not_covered),
        has_uncounted_services=bool(definition.uncounted_services and definition.uncounted_services.is_true(context)),
    )


def _locate_field(expression: Expression | None, context: Context) -> FieldPath | None:
    return expression.locate_field(context) if expression else None


def _build_pod_set(
    definition: PodSetDefinition, context: Context, resource: Object, document: dict[str, Any], claims: list[Claim]
) -> PodSetWorkload:
    obj = _build_pod_set_object(resource, definition.name.render_text(context) if definition.name else "")
    labels = {key: value for key, text in definition.labels.items() if (value := text.render_text(context))}
    if not labels:
        raise ValueError("the labels of its pods are all empty")
    builder = TemplateBuilder(definition, context)
    template = builder.build_template(labels)
    ephemeral = (claim.template for claim in claims if claim.definition.ephemeral)
    volumes = [*template.spec.volumes, *(Volume(claim.name, EphemeralVolume(claim)) for claim in ephemeral)]
    template = replace(template, spec=replace(template.spec, volumes=volumes))
    is_stopped = bool(definition.stopped and definition.stopped.is_true(context))
    factor = 0 if is_stopped else evaluate_as(definition.pods_per_replica, context, _COUNT, 1)
    replicas = factor * evaluate_as(definition.replicas, context, _COUNT, 1)
    maximum = factor * evaluate_as(definition.max_replicas, context, _COUNT, 0)
    minimum = evaluate_as(definition.min_replicas, context, _COUNT, None)
    return PodSetWorkload(
        obj,
        encode_json(template),
        replicas,
        labels,
        strategy=_build_strategy(definition.update, context),
        template_path=None,
        claim_templates=tuple(claim.template for claim in claims if not claim.definition.ephemeral),
        resource=resource,
        document=document,
        autoscaler=Autoscaler(obj, obj.ref, 0, maximum) if maximum > replicas else None,
        min_replicas=None if minimum is None else factor * minimum,
        resources_fields=builder.resources_fields,
        written_fields=frozenset(builder.written_fields),
        replicas_path=_locate_field(definition.replicas, context) if factor == 1 else None,
        max_replicas_path=_locate_field(definition.max_replicas, context) if factor == 1 else None,
        claim_size_paths={claim.template.name: claim.size_path for claim in claims if claim.size_path},
    )


def _build_pod_set_object(resource: Object, name: str) -> Controller:
    """Return the object of the pod set `name`, with the metadata that shows which tool deploys `resource`."""
    source = resource.metadata
    annotations = msgspec.structs.asdict(source.annotations) | {"last_applied": "", "partial_template": ""}
    owner = ApiReference(resource.api_version, resource.kind, resource.name, controller=True)
    metadata = AppliedMetadata(
        f"{resource.name}[{name}]" if name else resource.name,
        namespace=source.namespace,
        generation=source.generation,
        labels=source.labels,
        annotations=AppliedAnnotations(**annotations),
        owner_references=[owner] if name else source.owner_references,
        deletion_timestamp=source.deletion_timestamp,
    )
    return Controller(resource.api_version, resource.kind, metadata)


def _build_strategy(definition: UpdateDefinition, context: Context) -> Strategy:
    if (written := evaluate_as(definition.strategy, context, UpdateStrategy, UpdateStrategy(""))).type:
        return update_strategy.build_deployment_strategy(written)
    return _STRATEGIES.get(definition.type) or Strategy(definition.max_surge, definition.max_unavailable)


def _build_claim(definition: ClaimDefinition, context: Context) -> Claim:
    name, spec = definition.name.render_text(context), evaluate_as(definition.spec, context, ClaimSpec, ClaimSpec())
    written_size = spec.resources.requests.get("storage", Quantity(0))
    if not (size := evaluate_as(definition.size, context, Quantity, written_size)):
        raise ValueError(f"its claim {name} has no size")
    storage_class = evaluate_as(definition.storage_class, context, str, "") or spec.storage_class_name
    spec = replace(spec, resources=Resources({"storage": size}), storage_class_name=storage_class)
    size_path = _locate_field(definition.size, context)
    if not (definition.size and definition.size.is_true(context)) and written_size:
        spec_path = _locate_field(definition.spec, context)
        size_path = spec_path and (*spec_path, "resources", "requests", "storage")
    return Claim(PersistentVolumeClaim("v1", kinds.CLAIM.name, Metadata(name), spec), definition, size_path)


def _build_objects(definition: ObjectDefinition, context: Context) -> Iterator[Object]:
    if (count := evaluate_as(definition.count, context, _COUNT, 1)) > MAX_OBJECT_COUNT:
        raise ValueError(f"it creates more than {MAX_OBJECT_COUNT:,} objects of kind {definition.kind}")
    prefix = definition.name.render_text(context)
    for name in (f"{prefix}-{index}" if definition.count else prefix for index in range(count)):
        if definition.kind == kinds.SERVICE.name:
            spec = evaluate_as(definition.spec, context, ServiceSpec, ServiceSpec())
            yield Service("v1", definition.kind, AppliedMetadata(name), spec)
        elif definition.kind == kinds.DEPLOYMENT.name:
            yield from (kinds.DEPLOYMENT.build_stub(name), kinds.REPLICA_SET.build_stub(name))
        else:
            yield kinds.STATEFUL_SET.build_stub(name)


def mark_as_partial(pod_set: PodSetWorkload) -> PodSetWorkload:
    """Return `pod_set` with no revision, for a resource of which some fields are unknown."""
    template, obj = pod_set.pod_template, pod_set.object
    template = replace(template, metadata=replace(template.metadata, annotations={}))
    annotations = msgspec.structs.replace(obj.metadata.annotations, partial_template="true")
    obj = replace(obj, metadata=replace(obj.metadata, annotations=annotations))
    return replace(pod_set, object=obj, template=encode_json(template))
