"""Evaluate both possibilities where something unseen could change a verdict."""

from collections.abc import Iterator
from copy import replace

from kubectl_quota.admission.quota_evaluators import get_counted_kind
from kubectl_quota.admission.resource_vector import ResourceVector
from kubectl_quota.controllers.workload_demand import WorkloadDemand
from kubectl_quota.evaluation.evaluator import evaluate_with_full_budget
from kubectl_quota.evaluation.result import EvaluationResult
from kubectl_quota.evaluation.scenario import Scenario
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding, build_finding
from kubectl_quota.findings.messages.apply import (
    AfterRecount,
    RolloutAssumed,
    UsageUndercounted,
    VerdictDependsOnUnsavedFields,
)
from kubectl_quota.findings.verdict import VERDICTS, compute_verdict
from kubectl_quota.model import kinds
from kubectl_quota.model.missing_data import MissingData
from kubectl_quota.state.namespace_policy import NamespacePolicy


def select_alternative(result: EvaluationResult) -> tuple[EvaluationResult, list[MissingData]]:
    """Return the worst result among `result` and those with its workloads' `alternatives` and `if_kept` deltas.

    If only some are blocked, return the worst of the others, and a gap that makes the verdict unknown.
    """
    scenario = result.scenario
    uncertain = [demand for demand in scenario.demands if demand.state.alternatives]
    uncertain_objects = [obj.object.ref for obj in scenario.object_deltas if obj.if_kept is not None]
    if not uncertain and not uncertain_objects:
        return result, []
    variant_count = max((len(demand.state.alternatives) for demand in uncertain), default=1)
    variants = (_build_variant(scenario, uncertain, index) for index in range(variant_count))
    worst, *others = sorted([result, *map(evaluate_with_full_budget, variants)], key=_rank_verdict)
    errors = [finding for finding in worst.findings if finding.severity == "error"]
    passing = next((other for other in others if _rank_verdict(other) != VERDICTS.index("blocked")), None)
    if not errors or not passing:
        return worst, []
    refs = [*(demand.state.ref for demand in uncertain), *uncertain_objects]
    targets = {error.target for error in errors}
    refs = [ref for ref in refs if str(ref) in targets] or refs
    message = str(VerdictDependsOnUnsavedFields(refs, errors[0].message))
    return passing, [MissingData("not-in-snapshot", scenario.policy.index.name, message, affects_verdict=True)]


def check_assumptions(result: EvaluationResult) -> Iterator[Finding]:
    """Report the rollouts that `result` assumes, and a quota status that it should not rely on."""
    namespace = result.scenario.policy.index.name
    for state in (demand.state for demand in result.scenario.demands if demand.state.rollout_assumed):
        yield state.build_finding(FindingCode.ROLLOUT_ASSUMED, namespace, RolloutAssumed(state.label))
    yield from _check_undercounted_quota(result)


def _rank_verdict(result: EvaluationResult) -> int:
    return VERDICTS.index(compute_verdict(result.findings, [], ()))


def _build_variant(scenario: Scenario, uncertain: list[WorkloadDemand], index: int) -> Scenario:
    changes = {}
    for demand in uncertain:
        assumed = demand.state
        state = assumed.alternatives[min(index, len(assumed.alternatives) - 1)]
        workload = replace(assumed.workload, template=state.workload.template)
        state = replace(state, workload=workload, mutation=assumed.mutation, lifecycle_pods=assumed.lifecycle_pods)
        changes[demand] = WorkloadDemand(state, demand.policy)
    deltas = [obj if obj.if_kept is None else replace(obj, delta=obj.if_kept) for obj in scenario.object_deltas]
    return replace(scenario.replace_demands(changes), object_deltas=deltas)


def _check_undercounted_quota(result: EvaluationResult) -> Iterator[Finding]:
    """Warn if a quota status reports less than the listed pods use, and the true usage would fail `result`."""
    scenario, policy = result.scenario, result.scenario.policy
    if not (uncounted := _compute_uncounted_usage(policy)):
        return
    recounted = evaluate_with_full_budget(replace(scenario, external_usage=scenario.external_usage + uncounted))
    findings = sorted(recounted.list_new_findings(result), key=lambda finding: finding.severity != "error")
    for finding in (finding for finding in findings if finding.severity != "note"):
        for deficit in (item for item in finding.deficits if (item.quota, item.resource) in uncounted):
            observed = deficit.used + uncounted[deficit.quota, deficit.resource]
            yield build_finding(
                FindingCode.DRIFT,
                policy.index.name,
                deficit.quota,
                UsageUndercounted(deficit.quota, deficit.resource, deficit.used, observed),
                severity="warning",
                responsible=[deficit.quota],
                resources=[deficit.resource],
                details=[AfterRecount(finding.message), deficit],
            )
            return


def _compute_uncounted_usage(policy: NamespacePolicy) -> ResourceVector:
    """Return the usage of the pods read so far beyond what each quota's status reports."""
    index, uncounted = policy.index, ResourceVector()
    for quota in policy.quotas if index.list_objects(kinds.POD) else ():
        for key, used in quota.used.items():
            if get_counted_kind(key, index.cache.rest_mapper) == kinds.POD:
                observed = sum(index.get_usage_by_owner(quota, key).values()) + quota.used_elsewhere.get(key, 0)
                uncounted[quota.ref, key] = observed - used
    return uncounted.drop_non_positive()
