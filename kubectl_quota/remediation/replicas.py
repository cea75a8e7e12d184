"""Fixes that change the replica count or the update strategy of a workload."""

from bisect import bisect_left
from collections.abc import Iterator
from copy import replace

from kubectl_quota.controllers.workload_state import WorkloadState
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.fix import FieldEdit
from kubectl_quota.findings.fix_action import FixAction
from kubectl_quota.findings.messages.fixes import SetFields
from kubectl_quota.model import kinds
from kubectl_quota.model.source_location import FieldPath
from kubectl_quota.model.update_strategy import Strategy
from kubectl_quota.remediation.candidate import FixCandidate, WorkloadContext, build_object_fix, is_blocking
from kubectl_quota.remediation.kubectl_command import build_nested_patch

_ROLLING_PATHS: dict[str, FieldPath] = {
    kinds.DEPLOYMENT.name: ("spec", "strategy", "rollingUpdate"),
    kinds.DAEMON_SET.name: ("spec", "updateStrategy", "rollingUpdate"),
    kinds.DEPLOYMENT_CONFIG.name: ("spec", "strategy", "rollingParams"),
    kinds.ROLLOUT.name: ("spec", "strategy", "canary"),
}


def generate_scale_candidates(context: WorkloadContext) -> Iterator[FixCandidate]:
    """Reduce `replicas`, or the maximum of the autoscaler, to the count that fits whatever the competitors take."""
    state, autoscaler = context.state, context.state.autoscaler
    fitting_count = context.demand.count_fitting_replicas(context.usage_budget) or 0
    if not 0 < fitting_count < state.max_replicas or not state.workload.is_scalable:
        return
    for replicas in dict.fromkeys([fitting_count, min(fitting_count, state.pod_count or fitting_count)]):
        # The replicas of a StatefulSet are members of a cluster, so only its owner may decide to remove one.
        removes_members = kinds.STATEFUL_SET.matches_ref(state.ref) and replicas < (state.live_replicas or 0)
        scaled = replace(state, replicas=min(state.replicas, replicas)).match_ordinals()
        if removes_members and (scaled.condemned_pods or state.workload.deletes_claims):
            return
        if autoscaler and autoscaler.min_replicas <= replicas < autoscaler.max_replicas:
            obj, field, location = autoscaler.object, autoscaler.maximum_field, autoscaler.location
            action = FixAction.CAP_HPA if kinds.HPA.matches_ref(obj.ref) else FixAction.CAP_SCALED_OBJECT
            scaled = replace(scaled, autoscaler=replace(autoscaler, max_replicas=replicas))
            commands = context.kubectl.build_patch_command(obj.ref, context.namespace, {"spec": {field: replicas}})
        elif not autoscaler and replicas >= state.pod_count:  # a fix deletes no running pod
            obj, field, action = state.workload.object, "replicas", FixAction.REDUCE_REPLICAS
            location, commands = state.workload.location, context.build_command("scale", f"--replicas={replicas}")
        else:
            return
        edit, change = FieldEdit(obj.ref, ("spec", field), replicas), SetFields(((field, replicas),))
        location = location and location.join_path(*edit.path)
        fix = build_object_fix(obj, location, action, change, [edit], () if removes_members else commands)
        yield context.build_candidate(scaled, fix)


def generate_strategy_candidates(context: WorkloadContext) -> Iterator[FixCandidate]:
    """A stuck rollout needs a larger maxUnavailable, and a throttled one needs smaller batches."""
    state, workload = context.state, context.state.workload
    path = _ROLLING_PATHS.get(state.ref.kind)
    if not path or workload.strategy.waits_for_termination or workload.strategy.overlap:
        return

    def apply_limits(surge: int, unavailable: int) -> WorkloadState:
        in_place = workload.per_node and not surge
        strategy = Strategy(surge, unavailable, waits_for_termination=in_place, in_place=in_place)
        return replace(state, workload=replace(workload, strategy=strategy))

    def clears_finding(unavailable: int) -> bool:
        findings = context.list_remaining_findings({context.demand: apply_limits(0, unavailable)})
        return not any(is_blocking(finding) or finding.identity == context.finding.identity for finding in findings)

    if context.finding.code == FindingCode.ROLLOUT_THROTTLED:
        alternatives = [(1, 0), (0, 1)]
    elif state.replicas and clears_finding(state.replicas):
        alternatives = [(0, 1 + bisect_left(range(1, state.replicas), True, key=clears_finding))]
    else:
        return
    for surge, unavailable in alternatives:
        values = {"maxSurge": surge, "maxUnavailable": unavailable}
        fix = context.build_fix(
            path,
            FixAction.CHANGE_STRATEGY,
            SetFields(tuple(values.items())),
            [FieldEdit(state.ref, (*path, field), value) for field, value in values.items()],
            context.kubectl.build_patch_command(state.ref, context.namespace, build_nested_patch(path, values)),
        )
        yield context.build_candidate(apply_limits(surge, unavailable), fix)
