"""Use history to clear a deficit by shrinking other workloads, or else to show that the quota is too small."""

from collections.abc import Iterator, Sequence
from copy import replace

from kubectl_quota.admission.quota_evaluators import get_requirement_key
from kubectl_quota.admission.resource_vector import ResourceVector, compute_elementwise_max, sum_vectors
from kubectl_quota.controllers.workload_demand import WorkloadDemand
from kubectl_quota.evaluation.evaluator import evaluate_scenario
from kubectl_quota.evaluation.result import get_deficit_vector
from kubectl_quota.evaluation.scenario import Scenario
from kubectl_quota.evaluation.scenario_builder import ScenarioBuilder
from kubectl_quota.evaluation.scenario_options import ScenarioOptions
from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.fix import Fix
from kubectl_quota.findings.fix_action import FixAction
from kubectl_quota.findings.message import Message
from kubectl_quota.findings.messages.fixes import CombinedChanges, SideEffects
from kubectl_quota.findings.messages.rightsize import (
    KeyEvidence,
    MeasuredContainer,
    RequestWithEvidence,
    RightsizingSuffices,
    TeamNeedsMore,
)
from kubectl_quota.model.history import NamespaceHistory
from kubectl_quota.remediation.candidate import is_blocking
from kubectl_quota.remediation.container_amounts import resize_demand
from kubectl_quota.remediation.kubectl_command import KubectlCommandBuilder
from kubectl_quota.remediation.rightsizing.plan import COMPUTE_KEYS, ResizePlan, plan_resizes
from kubectl_quota.remediation.rightsizing.recommendation import DEFAULT_HEADROOM_PERCENT, get_workload_history
from kubectl_quota.remediation.rightsizing.sizing import WorkloadSizing
from kubectl_quota.remediation.side_effects import get_harm
from kubectl_quota.state.query_planner import QueryTask

_SHRINK_ACTIONS = FixAction.SHRINK_POD, FixAction.SHRINK_RELEASE


def add_history_advice(
    findings: list[Finding], scenarios: Sequence[Scenario], kubectl: KubectlCommandBuilder
) -> QueryTask[list[Finding]]:
    """Return `findings` with what the history adds to their deficits. `scenarios`, of one namespace, gave them."""
    blockers = list(filter(_has_compute_deficit, findings))
    if not blockers or not scenarios:
        return findings
    index = scenarios[0].policy.index
    options = ScenarioOptions(index.name, all_workloads=True, dry_run=False)
    live = yield from ScenarioBuilder(index.cache, options, index.name, {}).build_scenario()
    advisor = _HistoryAdvisor(live, scenarios, blockers, kubectl)
    fix = advisor.find_neighbor_fix()
    has_own_shrink = any(other.action in _SHRINK_ACTIONS for finding in blockers for other in finding.fixes)
    conclusion = None if fix or has_own_shrink else advisor.build_conclusion(index.cache.history[index.name])
    return [_add_advice(finding, fix, conclusion) if _has_compute_deficit(finding) else finding for finding in findings]


def _has_compute_deficit(finding: Finding) -> bool:
    return is_blocking(finding) and any(get_requirement_key(item.resource) in COMPUTE_KEYS for item in finding.deficits)


def _add_advice(finding: Finding, neighbor_fix: Fix | None, conclusion: Message | None) -> Finding:
    fixes = [
        replace(fix, admin_request=RequestWithEvidence(fix.admin_request, conclusion))
        if fix.admin_request and isinstance(conclusion, TeamNeedsMore)
        else fix
        for fix in finding.fixes
    ]
    return replace(
        finding,
        fixes=sorted([*fixes, neighbor_fix], key=get_harm) if neighbor_fix else fixes,
        details=[*finding.details, conclusion] if conclusion else finding.details,
    )


class _HistoryAdvisor:
    def __init__(
        self, live: Scenario, scenarios: Sequence[Scenario], blockers: Sequence[Finding], kubectl: KubectlCommandBuilder
    ) -> None:
        self._live, self._scenarios, self._kubectl = live, scenarios, kubectl
        self._targets = {finding.target for finding in blockers}
        self._deficit = compute_elementwise_max(map(get_deficit_vector, blockers))
        self._own_refs = {
            state.ref
            for state in (demand.state for scenario in scenarios for demand in scenario.demands)
            if str(state.ref) in self._targets or state.workload.location or state.replicas != state.live_replicas
        }
        """The workloads that lack quota or that change. Any other is a neighbor, even if a scenario has it."""
        self._sizings = [_build_shrink(demand) for demand in _list_retained_demands(live, scenarios[0])]
        resized = {sizing: resize_demand(sizing.demand, sizing.changes) for sizing in self._sizings}
        savings = {sizing: _compute_saving(sizing.demand, demand) for sizing, demand in resized.items()}
        self._freed = sum_vectors(savings.values())
        shares = {
            sizing: sum(saving[key] / max(1, amount) for key, amount in self._deficit.items())
            for sizing, saving in savings.items()
            if sizing.demand.state.ref not in self._own_refs
            # The release may bring a LimitRange that rejects the smaller pod.
            if not WorkloadDemand(resized[sizing].state, scenarios[0].policy).admission.violations
        }
        self._neighbors = sorted(
            (sizing for sizing in shares if shares[sizing] > 0), key=shares.__getitem__, reverse=True
        )
        self._neighbor_saving = sum_vectors(savings[sizing] for sizing in self._neighbors)

    def _is_sufficient(self, saving: ResourceVector, shrinks_own: bool = False) -> bool:
        """Return whether no target has a deficit once the neighbors have released `saving`."""
        for scenario in self._scenarios:
            trial = replace(scenario, external_usage=scenario.external_usage - saving)
            if shrinks_own:
                own = (demand for demand in trial.demands if demand.state.ref in self._own_refs)
                trial = trial.replace_demands({old: resize_demand(old, _build_shrink(old).changes) for old in own})
            blockers = filter(is_blocking, evaluate_scenario(trial).findings)
            if any(finding.deficits and finding.target in self._targets for finding in blockers):
                return False
        return True

    def find_neighbor_fix(self) -> Fix | None:
        """Return the fix that shrinks the fewest neighbors, within a factor of two, and clears every deficit."""
        is_release = bool(self._scenarios[0].policy.manifests)  # then the missing pods of live workloads do not matter
        for power in range(len(self._neighbors).bit_length() + 1) if self._neighbors else ():
            plan = plan_resizes(self._live, self._neighbors[: 2**power], self._kubectl)
            is_rejected = not is_release and any(demand.state.ref in self._own_refs for demand in plan.rejected)
            saving = sum_vectors(_compute_saving(*pair) for pair in plan.resized.items())
            if saving and not is_rejected and self._is_sufficient(saving):
                return _merge_steps(plan)
        return None

    def build_conclusion(self, history: NamespaceHistory) -> Message | None:
        if self._is_sufficient(self._neighbor_saving, shrinks_own=True):
            return RightsizingSuffices()
        if not self._deficit.compute_excess(self._freed):
            return None  # the smaller pods would fit, though not every rollout to them
        own = (_build_shrink(demand) for scenario in self._scenarios for demand in scenario.demands)
        unmeasured = tuple({item.demand.state.ref: None for item in (*own, *self._sizings) if not item.is_measured})
        return TeamNeedsMore(tuple(self._list_evidence(history)), history.window_hours, unmeasured)

    def _list_evidence(self, history: NamespaceHistory) -> Iterator[KeyEvidence]:
        for (quota_ref, key), excess in sorted(self._deficit.items()):
            if get_requirement_key(key) in COMPUTE_KEYS:
                hard = self._scenarios[0].policy.quotas_by_ref[quota_ref].hard[key]
                peak = history.peak.get(key.rpartition(".")[2], 0)
                yield KeyEvidence(key, hard + excess, hard, peak, self._freed[quota_ref, key])


def _list_retained_demands(live: Scenario, scenario: Scenario) -> list[WorkloadDemand]:
    """Return the demands of `live` that have pods, except those whose usage `scenario` releases by pruning them."""
    refs = {demand.state.ref for demand in (*scenario.demands, *scenario.neighbors)}
    running = (demand for demand in live.demands if demand.state.active_pods)
    return [demand for demand in running if not scenario.pruned_usage or demand.state.ref in refs]


def _compute_saving(old: WorkloadDemand, new: WorkloadDemand) -> ResourceVector:
    pod_count = 0 if old.state.workload.is_batch else old.state.pod_count
    return old.compute_steady_usage(pod_count) - new.compute_steady_usage(pod_count)


def _build_shrink(demand: WorkloadDemand) -> WorkloadSizing:
    return WorkloadSizing(demand, DEFAULT_HEADROOM_PERCENT, only_reductions=True)


def _merge_steps(plan: ResizePlan) -> Fix:
    """Return the steps of `plan` as one fix, which has commands only if every step has."""
    fixes = [step.fixes[0] for step in plan.steps]
    risks = tuple(dict.fromkeys(*fix.risks for fix in fixes))
    evidence = [
        MeasuredContainer(demand.state.ref, name, history.cpu_p95, history.memory_peak, history.measured_hours)
        for demand in plan.resized
        for name, history in get_workload_history(demand).items()
    ]
    notes = dict.fromkeys(note for fix in fixes for note in fix.notes if not isinstance(note, SideEffects))
    return Fix(
        FixAction.SHRINK_NEIGHBOR,
        CombinedChanges(tuple(fix.summary for fix in fixes if fix.action != FixAction.RETRY_NOW)),
        (*(*fix.commands for fix in fixes),) if all(fix.commands for fix in fixes) else (),
        risks=risks,
        notes=(*evidence, *notes, *[SideEffects(risks)] * bool(risks)),
    )
