"""The side effects of a fix, from the scenarios before and after it."""

from collections.abc import Iterator
from copy import replace

from kubectl_quota.controllers.rolling_update import resolve_rollout_limits
from kubectl_quota.controllers.stateful_set import list_deleted_claims
from kubectl_quota.controllers.workload_demand import WorkloadDemand
from kubectl_quota.controllers.workload_state import WorkloadState
from kubectl_quota.evaluation.scenario import Scenario
from kubectl_quota.findings.fix import Fix, Risk
from kubectl_quota.findings.messages.fixes import DeletesClaims, SideEffects
from kubectl_quota.model.metadata import ObjectReference
from kubectl_quota.model.pod_types import ResourceField
from kubectl_quota.model.workload import WorkloadType
from kubectl_quota.remediation.container_amounts import get_effective_amounts
from kubectl_quota.remediation.measured_use import compute_floors

_RISKS_BY_HARM: tuple[Risk, ...] = ("restart", "cpu-throttling", "fewer-replicas", "out-of-memory", "downtime")
_LIMIT_RISKS: dict[str, Risk] = {"cpu": "cpu-throttling", "memory": "out-of-memory"}


def get_harm(fix: Fix) -> list[int]:
    """Return a sort key that compares fixes by their worst risk, then by their next worst."""
    return sorted(map(_RISKS_BY_HARM.index, fix.risks), reverse=True)


def add_risks(fix: Fix, before: Scenario, after: Scenario) -> Fix:
    """Return `fix`, which changes `before` into `after`, with its risks and a note that states them."""
    found = {risk for old, new in _list_changed_demands(before, after) for risk in _list_risks(old, new)}
    if not (added := tuple(risk for risk in _RISKS_BY_HARM if risk in found and risk not in fix.risks)):
        return fix
    return replace(fix, risks=(*fix.risks, *added), notes=(*fix.notes, SideEffects(added)))


def list_condemned_claims(scenario: Scenario) -> tuple[ObjectReference, ...]:
    """Return the claims that a live StatefulSet deletes as soon as its rejected scale-down can proceed."""
    states = (demand.state for demand in scenario.demands if not demand.state.workload.location)
    return tuple(
        claim for state in states for claim in list_deleted_claims(state.workload, state.condemned_pods, state.replicas)
    )


def guard_claims(fix: Fix, condemned_claims: tuple[ObjectReference, ...]) -> Fix:
    """Return `fix` with a warning instead of its commands, if they can lead to the deletion of `condemned_claims`."""
    return replace(fix, commands=(), notes=(*fix.notes, DeletesClaims(condemned_claims))) if condemned_claims else fix


def is_below_measured_use(before: Scenario, after: Scenario) -> bool:
    return any(
        amount < floors.get(field, 0)
        for old, new in _list_changed_demands(before, after)
        if (reductions := _get_reductions(old, new)) and (floors := compute_floors(old))
        for field, amount in reductions.items()
    )


def _list_changed_demands(before: Scenario, after: Scenario) -> Iterator[tuple[WorkloadDemand, WorkloadDemand]]:
    return ((old, new) for old, new in zip(before.all_demands, after.all_demands, strict=True) if old is not new)


def _list_risks(old: WorkloadDemand, new: WorkloadDemand) -> Iterator[Risk]:
    for _, requirement_type, resource in _get_reductions(old, new):
        if requirement_type == "limits" and resource in _LIMIT_RISKS:
            yield _LIMIT_RISKS[resource]
    old_state, state = old.state, new.state
    if state.max_replicas < old_state.max_replicas:
        yield "fewer-replicas"
    if state.workload.type != WorkloadType.REPLICATED or not state.replicas:
        return
    is_new_template = state.workload.template != old_state.workload.template
    restarts = is_new_template and new.requires_rollout and bool(old_state.updated_pods)
    if restarts:
        yield "restart"
    max_unavailable = _get_max_unavailable(state)
    lowers_availability = max_unavailable > _get_max_unavailable(old_state)
    if max_unavailable >= state.replicas and (restarts or lowers_availability):
        yield "downtime"
    elif lowers_availability:
        yield "fewer-replicas"


def _get_max_unavailable(state: WorkloadState) -> int:
    return resolve_rollout_limits(state.workload.strategy, state.replicas).max_unavailable


def _get_reductions(old: WorkloadDemand, new: WorkloadDemand) -> dict[ResourceField, int]:
    """Return the requests and limits that are lower in `new` than in `old`. A missing limit is infinite."""
    if new.state.revision is not None and new.state.revision is not old.state.revision:
        return {}  # an earlier revision has already run with its amounts
    old_amounts = get_effective_amounts(old)
    return {
        field: amount
        for field, amount in get_effective_amounts(new).items()
        if amount < old_amounts.get(field, amount + 1 if field[1] == "limits" else 0)
    }
