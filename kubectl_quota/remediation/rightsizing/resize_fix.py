"""The fix that resizes one workload: one rollout, which has finished when its commands return."""

from collections import defaultdict
from copy import replace
from typing import Any

from kubectl_quota.controllers.workload_demand import WorkloadDemand
from kubectl_quota.evaluation.scenario import Scenario
from kubectl_quota.findings.fix import Command, Fix
from kubectl_quota.findings.fix_action import FixAction
from kubectl_quota.findings.messages.fixes import CombinedChanges
from kubectl_quota.findings.messages.rightsize import LosesGuaranteedClass, TemporaryStrategy
from kubectl_quota.model import kinds
from kubectl_quota.model.workload import encode_json
from kubectl_quota.remediation.candidate import FixCandidate
from kubectl_quota.remediation.container_amounts import (
    Amounts,
    build_resources_fix,
    get_effective_amounts,
    list_settings,
)
from kubectl_quota.remediation.custom_resources import restate_fix
from kubectl_quota.remediation.kubectl_command import KubectlCommandBuilder, build_nested_patch
from kubectl_quota.remediation.side_effects import add_risks

_KINDS_WITH_STATUS = kinds.DEPLOYMENT, kinds.STATEFUL_SET, kinds.DAEMON_SET, kinds.DEPLOYMENT_CONFIG


def build_resize_fix(
    before: Scenario, after: Scenario, amounts: Amounts, strategy_fix: Fix | None, kubectl: KubectlCommandBuilder
) -> Fix | None:
    """Return the fix that sets `amounts` in the one workload of `before`, or None if it has no such fields."""
    (old,), (new,) = before.demands, after.demands
    current = get_effective_amounts(old)
    is_shrink = all(amount <= current.get(field, 0) for field, amount in amounts.items())
    fix = build_resources_fix(old, amounts, FixAction.SHRINK_POD if is_shrink else FixAction.RESIZE_CONTAINER, kubectl)
    if len(fix.commands) > 1:  # each would start a rollout of its own
        fix = replace(fix, commands=_build_template_patch(old, amounts, kubectl))
    if not (restated := restate_fix(FixCandidate(fix, after), before, kubectl)):
        return None
    fix, ref, namespace = restated, old.state.ref, old.policy.index.name
    if fix.commands and new.requires_rollout and any(kind.matches_ref(ref) for kind in _KINDS_WITH_STATUS):
        fix = replace(fix, commands=fix.commands + kubectl.build_object_command("rollout status", ref, namespace))
    if strategy_fix:
        strategy = old.state.workload.strategy
        values = {"maxSurge": strategy.max_surge, "maxUnavailable": strategy.max_unavailable}
        patch = build_nested_patch(strategy_fix.edits[0].path[:-1], values)
        restore = kubectl.build_patch_command(ref, namespace, patch)
        fix = replace(
            fix,
            summary=fix.summary if fix.commands else CombinedChanges((strategy_fix.summary, fix.summary)),
            commands=fix.commands and (*strategy_fix.commands, *fix.commands, *restore),
            edits=strategy_fix.edits + fix.edits,
            notes=(*fix.notes, TemporaryStrategy()),
        )
    if _is_guaranteed(old) and not _is_guaranteed(new):
        fix = replace(fix, notes=(*fix.notes, LosesGuaranteedClass()))
    return add_risks(fix, before, after)


def _is_guaranteed(demand: WorkloadDemand) -> bool:
    return all(
        container.resources.requests.get(resource, 0) == container.resources.limits.get(resource)
        for container in demand.admission.spec.all_containers
        for resource in ("cpu", "memory")
    )


def _build_template_patch(
    demand: WorkloadDemand, amounts: Amounts, kubectl: KubectlCommandBuilder
) -> tuple[Command, ...]:
    """Return one strategic merge patch, which matches containers by name."""
    workload = demand.state.workload
    resources: dict[str, dict[str, Any]] = defaultdict(lambda: defaultdict(dict))
    for name, requirement_type, resource, amount in list_settings(amounts):
        resources[name][requirement_type][resource] = str(amount)
    spec = defaultdict(list)
    for name, path in workload.container_paths.items():
        if name in resources:
            spec[path[-2]].append({"name": name, "resources": resources[name]})
    patch = encode_json(build_nested_patch((*(workload.template_path or ()), "spec"), spec)).decode()
    return kubectl.build_object_command("patch", workload.ref, demand.policy.index.name, "-p", patch)
