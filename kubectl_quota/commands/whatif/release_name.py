"""Whether --release is missing where it would change the verdict, or names a release that does not exist."""

from copy import replace

from kubectl_quota.admission.resource_vector import sum_vectors
from kubectl_quota.evaluation.evaluator import evaluate_scenario
from kubectl_quota.evaluation.object_deltas import compute_pruned_usage
from kubectl_quota.evaluation.result import EvaluationResult
from kubectl_quota.evaluation.scenario_builder import ScenarioBuilder
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding, build_finding
from kubectl_quota.findings.messages.apply_order import ReleaseHasPrunableObjects, ReleaseNotFound
from kubectl_quota.state.managed_by import get_release_name
from kubectl_quota.state.query_planner import QueryTask


def check_release_name(builder: ScenarioBuilder, result: EvaluationResult) -> QueryTask[list[Finding]]:
    if release := builder.options.release:
        return _check_release_exists(builder, result, release)
    scenario = result.scenario
    if not any(finding.severity == "error" and finding.deficits for finding in result.findings):
        return []
    if not (release := builder.manifests.detect_release_name(scenario.policy.index)):
        return []
    yield from builder.loader.load_release(release, scenario.policy.hard_keys)
    pruned = {ref: usage for ref, usage in compute_pruned_usage(scenario.policy, release).items() if usage}
    if not pruned:
        return []
    after_pruning = evaluate_scenario(
        replace(scenario, pruned_usage=scenario.pruned_usage + sum_vectors(pruned.values()))
    )
    if not any(finding.severity == "error" for finding in result.list_new_findings(after_pruning)):
        return []
    message = ReleaseHasPrunableObjects(release, list(pruned))
    return [build_finding(FindingCode.RELEASE_LEFTOVERS, builder.namespace, next(iter(pruned)), message)]


def _check_release_exists(builder: ScenarioBuilder, result: EvaluationResult, release: str) -> list[Finding]:
    """Report a `release` with no live object: a first install, unless another release owns the manifests' objects."""
    index = result.scenario.policy.index
    own_objects = [*filter(None, map(index.find_object, builder.manifests.namespaced))]
    objects = [*own_objects, *(workload.object for workload in index.workloads)]
    if builder.pruned_refs or any(get_release_name(obj) == release for obj in objects):
        return []
    owners = sorted({name for obj in own_objects if (name := get_release_name(obj))})
    code, message = FindingCode.RELEASE_NOT_FOUND, ReleaseNotFound(release, owners)
    return [build_finding(code, builder.namespace, None, message, severity="warning" if owners else None)]
