"""Objects that are created before the release's own quotas and LimitRanges take effect."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import replace

from kubectl_quota.admission.quota_evaluators import get_counted_kind
from kubectl_quota.controllers.mutation.resolver import MutationResolver
from kubectl_quota.controllers.release_phases import FIRST, get_apply_order, list_hook_runs
from kubectl_quota.evaluation.evaluator import evaluate_scenario
from kubectl_quota.evaluation.scenario import Scenario
from kubectl_quota.evaluation.scenario_builder import ScenarioBuilder
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.fix import Fix
from kubectl_quota.findings.fix_action import FixAction
from kubectl_quota.findings.messages import apply_order as messages
from kubectl_quota.model import kinds
from kubectl_quota.model.metadata import ObjectReference
from kubectl_quota.model.workload import WorkloadType
from kubectl_quota.state.namespace_policy import NamespacePolicy, build_namespace_policy
from kubectl_quota.state.policy_overlay import POLICY_KINDS, is_policy, list_effective_quotas

type ReferenceSet = frozenset[ObjectReference]


def apply_policy_order(builder: ScenarioBuilder, scenario: Scenario, findings: Sequence[Finding]) -> list[Finding]:
    """Return `findings`, which assume the release's policy throughout, corrected for when it takes effect."""
    groups, earlier_targets = _group_by_pending_policies(builder, scenario)
    early_errors = [
        finding
        for pending_policies, refs in groups.items()
        if not all(map(is_policy, refs)) or _counts_policies(scenario.policy)
        for finding in evaluate_scenario(_build_early_scenario(builder, scenario, pending_policies, refs)).findings
        if finding.severity == "error"
    ]
    admitted_hooks = earlier_targets - {finding.target for finding in early_errors}
    corrected = [*_defer_hook_errors(builder, findings, admitted_hooks)]
    for finding in list_unreported_errors(early_errors, findings):
        finding = replace(finding, fixes=[Fix(FixAction.APPLY_POLICY_FIRST, messages.ApplyPolicyFirst())])
        if finding.target in earlier_targets or set(finding.responsible) <= builder.loader.pruned_policies:
            finding = replace(finding, details=[*finding.details, messages.CreatedBeforePolicy()])
        else:
            message = messages.UntilPolicyTakesEffect(finding.message)
            details = [*finding.details, messages.NotRetried()]
            finding = replace(
                finding, code=FindingCode.POLICY_RACE, severity="warning", message=message, details=details
            )
        corrected.append(replace(finding, workload=None))
    return corrected


def list_unreported_errors(candidates: Iterable[Finding], reported: Iterable[Finding]) -> Iterator[Finding]:
    """Yield the errors in `candidates` whose target has no error or stuck rollout in `reported`.

    Their deficits become details, since the report's tables show other limits or other pods.
    """
    stuck_code = FindingCode.NEXT_ROLLOUT_STUCK
    targets = {finding.target for finding in reported if finding.severity == "error" or finding.code == stuck_code}
    for finding in candidates:
        if finding.severity == "error" and finding.target not in targets:
            yield replace(finding, details=[*finding.details, *finding.deficits], deficits=())


def _counts_policies(policy: NamespacePolicy) -> bool:
    """Return whether a quota counts quotas or LimitRanges, before or after the release."""
    live_keys = (*quota.hard for quota, _ in list_effective_quotas(policy.index, {}))
    rest_mapper = policy.index.cache.rest_mapper
    return any(get_counted_kind(key, rest_mapper) in POLICY_KINDS for key in {*live_keys, *policy.hard_keys})


def _group_by_pending_policies(
    builder: ScenarioBuilder, scenario: Scenario
) -> tuple[dict[ReferenceSet, set[ObjectReference]], set[str]]:
    """Group the objects by the policies that are not yet in effect for them.

    Also return those that precede a policy by a whole phase. Within one phase, a controller's retry is enough.
    """
    action = builder.manifests.detect_action(scenario.policy.index)
    objects = (item.object for ref, item in builder.manifests.all.items() if not kinds.NAMESPACE.matches_ref(ref))
    orders = {obj.ref: get_apply_order(obj, action) for obj in objects}
    policy_orders = {ref: order for ref, order in orders.items() if order and is_policy(ref)}
    groups: dict[ReferenceSet, set[ObjectReference]] = defaultdict(set)
    earlier_targets = set()
    for obj in (*scenario.object_deltas, *(hook.object_delta for hook in scenario.hooks if hook.when != "on-demand")):
        ref = obj.object.ref
        order = orders.get(ref) or (-1, FIRST)  # Helm's release record is in no manifest, and comes first
        groups[frozenset(policy for policy, own in policy_orders.items() if own >= order)].add(ref)
        if any(own > order for own in policy_orders.values()):
            earlier_targets.add(str(ref))
    return groups, earlier_targets


def _build_early_scenario(
    builder: ScenarioBuilder, scenario: Scenario, pending_policies: ReferenceSet, refs: set[ObjectReference]
) -> Scenario:
    manifests = {ref: item for ref, item in scenario.policy.manifests.items() if ref not in pending_policies}
    policy = build_namespace_policy(scenario.policy.index, manifests)
    last_wave = max((scenario.sync_waves.get(ref, 0) for ref in pending_policies), default=None)
    states = [
        state
        for state in (demand.state for demand in scenario.demands if demand.state.ref in refs)
        if state.workload.type == WorkloadType.POD
        or (last_wave is not None and scenario.sync_waves.get(state.ref, 0) < last_wave)
    ]
    early = builder.assemble_scenario(policy, MutationResolver(policy), states)
    return replace(
        early,
        object_deltas=[obj for obj in early.object_deltas if obj.object.ref in refs and not obj.role],
        hooks=[
            hook for hook in early.hooks if hook.when in ("before", "apply") and hook.object_delta.object.ref in refs
        ],
        transient_usage=scenario.transient_usage,
        check_future_rollouts=False,
    )


def _defer_hook_errors(builder: ScenarioBuilder, findings: Iterable[Finding], admitted: set[str]) -> Iterator[Finding]:
    """A hook that is `admitted` before the policy exists meets that policy only if the next upgrade runs it again."""
    hooks = {str(ref): item.object for ref, item in builder.manifests.namespaced.items() if str(ref) in admitted}
    for finding in findings:
        if finding.stage != "hook" or finding.severity != "error" or finding.target not in hooks:
            yield finding
        elif any(run.when != "on-demand" for run in list_hook_runs(hooks[finding.target], "upgrade")):
            message, code = messages.OnNextUpgrade(finding.message), FindingCode.NEXT_ROLLOUT_STUCK
            yield replace(finding, code=code, severity="warning", stage="next-rollout", message=message)
