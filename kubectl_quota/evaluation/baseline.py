"""Whether each finding is new, worse or unchanged, compared with the namespace without the manifests."""

from collections.abc import Iterator, Sequence
from copy import replace

from kubectl_quota.controllers.mutation.resolver import MutationResolver
from kubectl_quota.controllers.workload_demand import WorkloadDemand
from kubectl_quota.controllers.workload_state import build_live_state
from kubectl_quota.evaluation.checks.policy_lint import lint_policy
from kubectl_quota.evaluation.competing_workloads import list_autoscaling_growth, list_blocked_workloads
from kubectl_quota.evaluation.evaluator import evaluate_scenario
from kubectl_quota.evaluation.result import get_deficit_vector
from kubectl_quota.evaluation.scenario import Scenario
from kubectl_quota.evaluation.scenario_builder import ScenarioBuilder
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Change, Finding
from kubectl_quota.findings.messages.admission import ReplacementPodsRejected
from kubectl_quota.findings.messages.future_capacity import LostPodNotReplaced
from kubectl_quota.model.pod_set import PodSetWorkload
from kubectl_quota.model.workload import WorkloadType
from kubectl_quota.state.namespace_policy import NamespacePolicy, build_namespace_policy
from kubectl_quota.state.policy_overlay import list_effective_quotas


def compare_with_baseline(builder: ScenarioBuilder, scenario: Scenario, findings: Sequence[Finding]) -> list[Finding]:
    """Return `findings` with their `change`. A workload that newly cannot replace a lost pod becomes an error."""
    if not findings:
        return []
    states = [demand.state for demand in scenario.demands]
    inputs = [state.ref for state in states], scenario.transient_usage  # all that the manifests' amounts affect
    if not builder.baseline or builder.baseline[0] != inputs:
        builder.baseline = inputs, _list_live_findings(builder, scenario)
    baseline = {_get_key(finding): finding for finding in builder.baseline[1]}
    own_targets = set(map(str, builder.manifests.all))
    own_targets |= {
        str(state.ref) for state in states if isinstance(state.workload, PodSetWorkload) and state.workload.location
    }
    bare_pods = {
        str(state.ref) for state in states if state.workload.type == WorkloadType.POD and state.owner == state.ref
    }

    def compare_finding(finding: Finding) -> Finding:
        change = finding.change or _compare_deficits(finding, baseline.get(_get_key(finding)))
        if finding.code == FindingCode.NO_QUOTA and not list_effective_quotas(scenario.policy.index, {}):
            change = "unchanged"
        elif change == "unchanged" and finding.stage in ("hook", "apply", "rollout") and finding.target in own_targets:
            change = "worse"  # the release itself does not finish
        loses_pods = isinstance(finding.message, LostPodNotReplaced | ReplacementPodsRejected)
        if change == "new" and loses_pods and finding.target not in bare_pods:
            code = FindingCode.EXCEEDED_QUOTA if finding.deficits else finding.code
            return replace(finding, change=change, code=code, severity="error")
        return replace(finding, change=change)

    return list(map(compare_finding, findings))


def _list_live_findings(builder: ScenarioBuilder, scenario: Scenario) -> list[Finding]:
    policy = build_namespace_policy(scenario.policy.index)
    live_scenario = Scenario(
        policy,
        list(_list_live_demands(builder, scenario, policy)),
        competing_growth=list(list_autoscaling_growth(policy, builder.evaluated_refs)),
        blocked_workloads=list(list_blocked_workloads(policy, builder.evaluated_refs)),
        transient_usage=scenario.transient_usage,
    )
    return [*evaluate_scenario(live_scenario).findings, *lint_policy(policy)]


def _list_live_demands(
    builder: ScenarioBuilder, scenario: Scenario, policy: NamespacePolicy
) -> Iterator[WorkloadDemand]:
    index, resolver = policy.index, MutationResolver(policy)
    for state in (demand.state for demand in scenario.demands):
        if live := index.find_workload(state.ref):
            live_state = build_live_state(index, live, index.autoscalers.get(state.ref))
            live_state = resolver.resolve_mutations(live_state, builder.loader.dry_run_results)
            yield WorkloadDemand(live_state, policy)
        elif state.live_replicas is not None and state.workload.location is None:
            yield WorkloadDemand(state, policy)


def _get_key(finding: Finding) -> tuple[object, ...]:
    resources = () if finding.deficits else tuple(finding.resources)
    is_lost_pod = isinstance(finding.message, LostPodNotReplaced)
    return finding.code, finding.stage, finding.target, resources, is_lost_pod


def _compare_deficits(finding: Finding, previous: Finding | None) -> Change:
    if previous is None:
        return "new"
    return "worse" if get_deficit_vector(finding).compute_excess(get_deficit_vector(previous)) else "unchanged"
