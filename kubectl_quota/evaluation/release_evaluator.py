"""Evaluate one namespace's part of a release, and read the rest of the namespace only if the result depends on it."""

from copy import replace

from kubectl_quota.admission.resource_vector import sum_vectors
from kubectl_quota.controllers.mutation.live_pods import build_sample_owner_queries
from kubectl_quota.evaluation.competing_workloads import (
    build_neighbor_queries,
    list_neighbors,
    list_superseded_rollouts,
    list_transient_usage,
)
from kubectl_quota.evaluation.evaluator import evaluate_with_full_budget
from kubectl_quota.evaluation.result import EvaluationResult
from kubectl_quota.evaluation.scenario import Scenario
from kubectl_quota.evaluation.scenario_builder import ScenarioBuilder
from kubectl_quota.findings.finding import Finding
from kubectl_quota.model import kinds
from kubectl_quota.state.queries import ListQuery
from kubectl_quota.state.query_planner import QueryTask


def evaluate_release(builder: ScenarioBuilder, scenario: Scenario) -> QueryTask[EvaluationResult]:
    """Return the result of `scenario` beside its neighbors, running Jobs and terminating pods."""
    result = evaluate_with_full_budget(scenario)
    consumes_quota = (result.initial_available - result.final_available).drop_non_positive()
    if consumes_quota or any(map(_lacks_quota, result.findings)):
        yield [*build_neighbor_queries(builder.namespace), *build_sample_owner_queries(scenario.policy.index)]
        updated = _add_other_workloads(builder, scenario)
        if updated.neighbors or updated.transient_usage or updated.blocked_workloads:
            result = evaluate_with_full_budget(updated)
    if _may_wait_for_terminating_pods(result):
        yield [ListQuery(kinds.POD, builder.namespace, optional=True)]  # no selector finds the terminating ones
        if (updated := _add_other_workloads(builder, scenario)).transient_usage != result.scenario.transient_usage:
            result = evaluate_with_full_budget(updated)
    return result


def _may_wait_for_terminating_pods(result: EvaluationResult) -> bool:
    """Return whether an error lacks a key of which the workloads read so far leave some usage unexplained.

    If they add up to the pod count of that quota, no other pod exists, whatever admission added to theirs.
    """
    scenario = result.scenario
    known_usage = result.transient_usage + sum_vectors(demand.current_usage for demand in scenario.demands)
    for neighbor in scenario.neighbors:
        if not (workload := neighbor.state.workload).is_batch:
            pod_count = min(workload.replicas or 0, workload.status_replicas)
            known_usage = known_usage.add_multiple(neighbor.pod_usage, pod_count)

    def is_explained(quota_ref: str, key: str) -> bool:
        return scenario.policy.quotas_by_ref[quota_ref].used.get(key) == known_usage[quota_ref, key]

    deficits = (*finding.deficits for finding in result.findings if finding.severity == "error")
    return not all(any(is_explained(item.quota, key) for key in (item.resource, "pods")) for item in deficits)


def _lacks_quota(finding: Finding) -> bool:
    return bool(finding.deficits) and finding.severity != "note"


def _add_other_workloads(builder: ScenarioBuilder, scenario: Scenario) -> Scenario:
    policy = replace(scenario.policy, index=scenario.policy.index.get_current())
    # A running Job of the scenario is transient for the others, unless the release replaces it.
    running_jobs = {
        demand.state.ref
        for demand in scenario.demands
        if demand.state.workload.is_batch and demand.state.live_replicas is not None
    }
    hook_refs = {hook.object_delta.object.ref for hook in scenario.hooks}
    return replace(
        scenario,
        blocked_workloads=[*scenario.blocked_workloads, *list_superseded_rollouts(policy, scenario.demands)],
        neighbors=list(list_neighbors(policy, builder.evaluated_refs | hook_refs)),
        transient_usage=list_transient_usage(policy, (builder.evaluated_refs | hook_refs) - running_jobs),
    )
