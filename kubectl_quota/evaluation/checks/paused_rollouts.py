"""Whether a paused Deployment would get stuck once it is resumed."""

from collections.abc import Callable, Iterator
from copy import replace

from kubectl_quota.controllers.mutation.resolver import MutationResolver
from kubectl_quota.controllers.workload_demand import WorkloadDemand
from kubectl_quota.evaluation.checks.apply_order import list_unreported_errors
from kubectl_quota.evaluation.evaluator import evaluate_with_full_budget
from kubectl_quota.evaluation.replica_count import ReplicaCountResolver
from kubectl_quota.evaluation.result import EvaluationResult
from kubectl_quota.evaluation.scenario import Scenario
from kubectl_quota.evaluation.scenario_builder import ScenarioBuilder
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.messages.apply_order import OnceResumed


def check_paused_rollouts(
    builder: ScenarioBuilder, result: EvaluationResult, add_fixes: Callable[[EvaluationResult], list[Finding]]
) -> Iterator[Finding]:
    if scenario := build_resumed_scenario(builder, result.scenario):
        resumed = evaluate_with_full_budget(replace(scenario, check_future_rollouts=False))
        for finding in list_unreported_errors(add_fixes(resumed), result.findings):
            code, message = FindingCode.NEXT_ROLLOUT_STUCK, OnceResumed(finding.message)
            yield replace(finding, code=code, severity="warning", stage="next-rollout", message=message, workload=None)


def build_resumed_scenario(builder: ScenarioBuilder, scenario: Scenario) -> Scenario | None:
    """Return `scenario` with every paused workload resumed, or None if none is paused."""
    if not (paused := [demand for demand in scenario.demands if demand.state.workload.paused]):
        return None
    policy, loader = scenario.policy, builder.loader
    counts, mutations = ReplicaCountResolver(policy, builder.options, builder.manifests), MutationResolver(policy)
    resumed = {}
    for demand in paused:
        if workload := loader.desired_workloads.get(demand.state.ref) or policy.index.find_workload(demand.state.ref):
            state = counts.resolve_applied_state(replace(workload, paused=False))
            resumed[demand] = WorkloadDemand(mutations.resolve_mutations(state, loader.dry_run_results), policy)
    return scenario.replace_demands(resumed)
