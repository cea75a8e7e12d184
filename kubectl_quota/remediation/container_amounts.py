"""New requests and limits for containers: make them pass admission, apply them, and describe them as a fix."""

from collections.abc import Iterator, Mapping
from copy import replace
from functools import reduce
from operator import getitem
from typing import Any

import msgspec

from kubectl_quota.admission.pod_admission import AdmissionResult
from kubectl_quota.admission.pod_resources import OVERHEAD
from kubectl_quota.admission.violation import ViolationCause
from kubectl_quota.controllers.workload_demand import WorkloadDemand
from kubectl_quota.controllers.workload_state import WorkloadState
from kubectl_quota.findings.fix import FieldEdit, Fix
from kubectl_quota.findings.fix_action import FixAction
from kubectl_quota.findings.messages.fixes import ImmutableWorkloadChange, ReleaseChanges, ResourceSetting, SetResources
from kubectl_quota.model.pod_types import POD_LEVEL, ResourceField, Resources, index_container_amounts
from kubectl_quota.model.quantity import (
    MEBIBYTE,
    ONE,
    build_quantity,
    divide_up,
    is_bytes,
    is_cpu,
    parse_quantity,
    round_up,
)
from kubectl_quota.model.source_location import FieldPath
from kubectl_quota.model.workload import Workload, WorkloadType, encode_json
from kubectl_quota.remediation.candidate import FixCandidate, ScenarioContext, StateChanges, build_object_fix
from kubectl_quota.remediation.kubectl_command import KubectlCommandBuilder

type Amounts = Mapping[ResourceField, int]
type AmountsByDemand = Mapping[WorkloadDemand, Amounts]

INITIAL_AMOUNTS = {
    ("requests", "cpu"): parse_quantity("100m"),
    ("requests", "memory"): parse_quantity("128Mi"),
    ("limits", "cpu"): parse_quantity("500m"),
    ("limits", "memory"): parse_quantity("512Mi"),
}
"""For a container whose needs are unknown."""
_MAX_CORRECTIONS = 4


def get_step(resource: str) -> int:
    """Return the unit of the amounts that a fix proposes for `resource`: 1m, 1Mi or 1."""
    return 1 if is_cpu(resource) else MEBIBYTE if is_bytes(resource) else ONE


def resolve_violations(
    demand: WorkloadDemand,
    amounts: Amounts,
    *,
    is_shrinking: bool = False,
    halvings: int = 0,
    floors: Amounts | None = None,
) -> Amounts:
    """Return `amounts` and the values that admission then requires, since one change can violate another bound.

    A missing value starts at its initial amount, halved `halvings` times, or at its entry in `floors`.
    """
    paths = demand.state.workload.container_paths
    for _ in range(_MAX_CORRECTIONS):
        admission = resize_demand(demand, amounts).admission
        corrections = dict(_list_required_amounts(admission, is_shrinking, halvings, floors or {}))
        if POD_LEVEL not in paths:
            corrections = _distribute_pod_totals(admission, corrections, paths) | corrections
        if not (corrections := {field: amount for field, amount in corrections.items() if field[0] in paths}):
            break
        amounts = {**amounts, **corrections}
    return amounts


def _list_required_amounts(
    admission: AdmissionResult, is_shrinking: bool, halvings: int, floors: Amounts
) -> Iterator[tuple[ResourceField, int]]:
    resources_by_name = admission.spec.resources_by_container
    for violation in admission.violations:
        for name, requirement_type, resource, amount in violation.required_values:
            field = name, requirement_type, resource
            resources = resources_by_name.get(name) or admission.spec.resources or Resources()
            request, limit = resources.requests.get(resource, 0), resources.limits.get(resource, 0)
            if amount is None:
                floor = round_up(floors.get(field, 0), get_step(resource))
                yield field, max(INITIAL_AMOUNTS[requirement_type, resource] >> halvings, request, floor)
            elif is_shrinking and violation.cause == ViolationCause.REQUEST_ABOVE_LIMIT:
                yield (name, "requests", resource), limit
            elif is_shrinking and violation.cause == ViolationCause.LIMITRANGE_RATIO and amount and request:
                yield (name, "limits", resource), limit * request // amount
            else:
                yield field, amount


def _distribute_pod_totals(
    admission: AdmissionResult, required: Amounts, paths: Mapping[str, FieldPath]
) -> dict[ResourceField, int]:
    """Scale the containers in `paths` in proportion, so that their sums meet the pod totals in `required`."""
    amounts = {}
    for (name, requirement_type, resource), total in required.items():
        # A request that is copied from a limit follows that limit, so one round corrects only the limits.
        if name != POD_LEVEL or (requirement_type == "requests" and (name, "limits", resource) in required):
            continue
        parts = {part: size for part, size, _ in admission.list_amounts(f"{requirement_type}.{resource}") if size}
        parts.pop(OVERHEAD, None)
        own_sizes = {part: size for part, size in parts.items() if part in paths}
        own_total = sum(own_sizes.values())
        target, step = total - (sum(parts.values()) - own_total), get_step(resource)
        for part, size in own_sizes.items() if target > 0 else ():
            steps = (
                divide_up(size * target, own_total * step) if target > own_total else size * target // own_total // step
            )
            amount = amounts[part, requirement_type, resource] = max(1, steps) * step
            written = _get_written_request(admission, part, resource)
            if requirement_type == "limits" and written > amount:
                amounts[part, "requests", resource] = amount
    return amounts


def _get_written_request(admission: AdmissionResult, name: str, resource: str) -> int:
    is_default = (name, "requests", resource) in admission.sources
    return 0 if is_default else admission.spec.resources_by_container[name].requests.get(resource, 0)


def get_effective_amounts(demand: WorkloadDemand) -> Amounts:
    """Return the requests and limits of a pod of `demand` after admission."""
    spec = demand.admission.spec
    return index_container_amounts(spec.all_containers) | (spec.resources or Resources()).index_amounts(POD_LEVEL)


def list_settings(amounts: Amounts) -> list[ResourceSetting]:
    return [ResourceSetting(*field, build_quantity(field[2], amount)) for field, amount in sorted(amounts.items())]


def apply_amounts(state: WorkloadState, amounts: Amounts) -> WorkloadState:
    if not amounts:
        return state
    template, paths = msgspec.json.decode(state.workload.template), state.workload.container_paths
    for name, requirement_type, resource, amount in list_settings(amounts):
        container: Any = reduce(getitem, paths[name], template)
        container.setdefault("resources", {}).setdefault(requirement_type, {})[resource] = amount
    return state.replace_template(encode_json(template))


def resize_demand(demand: WorkloadDemand, amounts: Amounts) -> WorkloadDemand:
    return WorkloadDemand(apply_amounts(demand.state, amounts), demand.policy) if amounts else demand


def build_state_changes(amounts_by_demand: AmountsByDemand) -> StateChanges:
    return {demand: apply_amounts(demand.state, amounts) for demand, amounts in amounts_by_demand.items()}


def get_field_path(workload: Workload, field: ResourceField) -> FieldPath:
    """Return the path of `field` from the root of the object of `workload`."""
    if workload.template_path is None:
        return "spec", "resources", *field[1:]
    return *workload.template_path, *workload.container_paths[field[0]], "resources", *field[1:]


def build_resources_fix(
    demand: WorkloadDemand, amounts: Amounts, action: FixAction, kubectl: KubectlCommandBuilder
) -> Fix:
    """Return the fix that sets `amounts` in the workload of `demand`."""
    workload, index, settings = demand.state.workload, demand.policy.index, list_settings(amounts)
    edits = [
        FieldEdit(workload.ref, get_field_path(workload, setting[:3]), str(setting.amount)) for setting in settings
    ]
    location = workload.location and workload.location.join_path(*edits[0].path[:-2])
    commands = kubectl.build_set_resources_commands(workload, index.name, settings)
    fix = build_object_fix(workload.object, location, action, SetResources(tuple(settings)), edits, commands)
    return replace(fix, summary=ImmutableWorkloadChange(fix.summary, workload.ref)) if is_immutable(demand) else fix


def is_immutable(demand: WorkloadDemand) -> bool:
    """Return whether `demand` is a live Job or Pod. The deploy tool re-creates a hook, so that is mutable."""
    state = demand.state
    is_live = bool(demand.policy.index.find_object(state.ref)) and not state.role
    return is_live and state.workload.type in (WorkloadType.JOB, WorkloadType.POD)


def generate_resource_candidates(
    context: ScenarioContext, action: FixAction, amounts_by_demand: AmountsByDemand, names_workloads: bool = False
) -> Iterator[FixCandidate]:
    """Yield the candidate that applies `amounts_by_demand`, unless it changes nothing or a paused workload."""
    changed = {demand: amounts for demand, amounts in amounts_by_demand.items() if amounts}
    if not changed or any(demand.state.workload.paused for demand in changed):
        return
    fixes = {demand: build_resources_fix(demand, changed[demand], action, context.kubectl) for demand in changed}
    fix = next(iter(fixes.values()))
    if names_workloads:
        summary = ReleaseChanges(tuple((demand.state.ref, part.summary) for demand, part in fixes.items()))
        fix = Fix(action, summary, edits=tuple(edit for part in fixes.values() for edit in part.edits))
    yield FixCandidate(fix, context.apply_changes(build_state_changes(changed)))
