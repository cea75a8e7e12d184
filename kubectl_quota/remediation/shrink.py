"""Fixes that reduce requests and limits until a workload, or a whole release, fits its quota."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from kubectl_quota.admission.quota_evaluators import get_requirement_key
from kubectl_quota.controllers.workload_demand import WorkloadDemand
from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.fix_action import FixAction
from kubectl_quota.model.pod_types import ResourceField
from kubectl_quota.model.quantity import divide_up, is_bytes, is_cpu, round_up
from kubectl_quota.remediation.candidate import FixCandidate, ScenarioContext, WorkloadContext
from kubectl_quota.remediation.container_amounts import (
    Amounts,
    AmountsByDemand,
    build_state_changes,
    generate_resource_candidates,
    get_effective_amounts,
    get_field_path,
    get_step,
    is_immutable,
    resize_demand,
    resolve_violations,
)
from kubectl_quota.remediation.measured_use import compute_floors
from kubectl_quota.remediation.rightsizing.floors import is_shrinkable

_MAX_REDUCTION_FACTOR = 10  # a smaller container would be admitted, but is unlikely to run
_MAX_UNMEASURED_FACTOR = 2  # to clear only warnings, in a container whose use is unknown
_PREFERRED_REDUCTION_FACTOR = 2  # beyond this, more containers share the reduction
_MAX_SIZE = 2**62  # `range` needs a length that fits a machine word


class _Reducible(NamedTuple):
    """One request or limit that a fix may reduce."""

    demand: WorkloadDemand
    field: ResourceField
    size: int
    floor: int


def generate_shrink_candidates(context: WorkloadContext) -> Iterator[FixCandidate]:
    yield from generate_resource_candidates(context, FixAction.SHRINK_POD, _shrink_demands(context, [context.demand]))


def generate_release_shrink_candidates(context: ScenarioContext) -> Iterator[FixCandidate]:
    demands = [
        demand
        for demand in context.scenario.all_demands
        if demand.state.workload.location and not demand.state.workload.paused and not is_immutable(demand)
        if demand.state.max_replicas
    ]
    targets = {finding.workload for finding in context.findings}
    if len(demands) > 1 or (demands and str(demands[0].state.ref) not in targets):  # else it has its own fix
        demands.sort(key=lambda demand: str(demand.state.ref) not in targets)
        amounts = _shrink_demands(context, demands)
        yield from generate_resource_candidates(context, FixAction.SHRINK_RELEASE, amounts, names_workloads=True)


def _shrink_demands(context: ScenarioContext, demands: Sequence[WorkloadDemand]) -> AmountsByDemand:
    """Return the amounts that clear the deficits of `context`, one key at a time, or none if that is impossible."""
    amounts: AmountsByDemand = {}
    reduced_keys: set[str] = set()
    findings = context.findings
    # Limits sort first, and a lower limit can also lower its request.
    while key := min(_get_deficit_keys(findings) - reduced_keys, default=None):
        if not (reduced := _reduce_key(context, demands, amounts, key)):
            return {}
        amounts, findings = reduced, context.list_remaining_findings(build_state_changes(reduced))
        reduced_keys.add(key)
    return amounts


def _get_deficit_keys(findings: Sequence[Finding]) -> set[str]:
    """Return the keys, such as requests.cpu, that have a deficit in `findings` and that a container can reduce."""
    keys = {get_requirement_key(deficit.resource) for finding in findings for deficit in finding.deficits}
    return {key for key in keys if key and (is_cpu(key) or is_bytes(key))}


def _reduce_key(
    context: ScenarioContext, demands: Sequence[WorkloadDemand], base: AmountsByDemand, key: str
) -> AmountsByDemand | None:
    """Add to `base` the smallest proportional reduction of `key` in the fewest containers that clears its deficit."""
    reducibles, step = _list_reducibles(context, demands, base, key), get_step(key)
    if not reducibles:
        return None
    reference = reducibles[0].size

    def scale_amounts(count: int, amount: int) -> dict[WorkloadDemand, dict[ResourceField, int]]:
        """Reduce the first `count` containers by the factor that takes the first one to `amount`."""
        scaled = {demand: dict(amounts) for demand, amounts in base.items()}
        for demand, field, size, floor in reducibles[:count]:
            if (reduced := max(size * amount // reference // step * step, floor)) < size:
                scaled.setdefault(demand, {})[field] = reduced
        return scaled

    def has_deficit(count: int, amount: int) -> bool:
        changes = build_state_changes(_make_admissible(scale_amounts(count, amount)))
        return key in _get_deficit_keys(context.list_remaining_findings(changes))

    amounts = range(divide_up(reference, step * _MAX_REDUCTION_FACTOR) * step, min(reference, _MAX_SIZE), step)
    counts = [2**power for power in range((len(reducibles) - 1).bit_length())]
    preferred = reference // _PREFERRED_REDUCTION_FACTOR
    count = next((count for count in counts if not has_deficit(count, preferred)), len(reducibles))
    if not amounts or has_deficit(count, amounts[0]):
        return None
    scaled = scale_amounts(count, amounts[bisect_left(amounts, True, key=partial(has_deficit, count)) - 1])
    for reducible in reducibles[:count]:
        if reducible.field in scaled.get(reducible.demand, ()):
            scaled[reducible.demand] = _undo_ineffective_reduction(reducible, scaled[reducible.demand], key)
    return _make_admissible(scaled)


def _make_admissible(amounts_by_demand: AmountsByDemand) -> AmountsByDemand:
    """Resolve the violations that smaller amounts cause, which would also hide a deficit."""
    return {
        demand: resolve_violations(demand, amounts, is_shrinking=True) for demand, amounts in amounts_by_demand.items()
    }


def _undo_ineffective_reduction(
    reducible: _Reducible, amounts: dict[ResourceField, int], key: str
) -> dict[ResourceField, int]:
    """Return `amounts` without the part of the reduction of `reducible` that leaves the pod's total unchanged.

    A pod counts the larger of its init containers and its other containers, so the smaller side has slack.
    """
    demand, field = reducible.demand, reducible.field

    def admit_pod(trial: Amounts) -> tuple[int, int]:
        admission = resize_demand(demand, trial).admission
        return admission.pod_resources.get(key, 0), len(admission.violations)

    total, violation_count = admit_pod(amounts)
    without_edit = {other: amount for other, amount in amounts.items() if other != field}
    trials = without_edit, amounts | {field: min(total, reducible.size)}
    return next((trial for trial in trials if admit_pod(trial) <= (total, violation_count)), amounts)


def _list_reducibles(
    context: ScenarioContext, demands: Sequence[WorkloadDemand], base: AmountsByDemand, key: str
) -> list[_Reducible]:
    """Return the editable amounts of `key` after `base`, ordered by their usage of the quota, largest first."""
    requirement_type, _, resource = key.partition(".")
    deficit_quotas = {deficit.quota for finding in context.findings for deficit in finding.deficits}
    is_blocked = any(finding.severity == "error" for finding in context.findings)
    reducibles = []
    for demand in demands:
        if deficit_quotas.isdisjoint(quota for quota, _ in demand.pod_usage) or not is_shrinkable(demand):
            continue
        workload, floors = demand.state.workload, compute_floors(demand)
        own_containers = workload.container_paths
        for field, size in get_effective_amounts(resize_demand(demand, base.get(demand, {}))).items():
            if field[1:] != (requirement_type, resource):
                continue
            unmeasured_floor = 0 if is_blocked else size // _MAX_UNMEASURED_FACTOR
            floor = round_up(max(floors.get(field, unmeasured_floor), 1), get_step(key))
            is_own = field[0] in own_containers
            if is_own and floor < size and context.options.is_editable(workload.ref, get_field_path(workload, field)):
                reducibles.append(_Reducible(demand, field, size, floor))
    return sorted(reducibles, key=lambda item: -item.size * item.demand.state.max_replicas)
