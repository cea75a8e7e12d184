"""Fixes that set the requests and limits that admission requires."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from copy import replace

from kubectl_quota.controllers.deployment_config import DEPLOYER
from kubectl_quota.controllers.workload_demand import WorkloadDemand
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.fix import FieldEdit
from kubectl_quota.findings.fix_action import FixAction
from kubectl_quota.findings.messages.fixes import SetFields
from kubectl_quota.model.workload import encode_json
from kubectl_quota.remediation.candidate import FixCandidate, ScenarioContext, WorkloadContext
from kubectl_quota.remediation.container_amounts import (
    AmountsByDemand,
    apply_amounts,
    build_state_changes,
    generate_resource_candidates,
    list_settings,
    resolve_violations,
)
from kubectl_quota.remediation.kubectl_command import build_nested_patch
from kubectl_quota.remediation.measured_use import compute_floors

_MAX_HALVINGS = 3


def generate_correction_candidates(context: WorkloadContext) -> Iterator[FixCandidate]:
    amounts = _compute_corrections(context, [context.demand])
    yield from generate_resource_candidates(context, _get_action(context), amounts)


def generate_release_correction_candidates(context: ScenarioContext) -> Iterator[FixCandidate]:
    """Correct all the rejected workloads of the manifests in one fix."""
    rejected = {finding.workload for finding in context.findings}
    demands = [demand for demand in context.scenario.all_demands if str(demand.state.ref) in rejected]
    if len(demands) > 1 and all(demand.state.workload.location for demand in demands):
        amounts = _compute_corrections(context, demands)
        yield from generate_resource_candidates(context, _get_action(context), amounts, names_workloads=True)


def _compute_corrections(context: ScenarioContext, demands: Sequence[WorkloadDemand]) -> AmountsByDemand:
    """Return the values that admission requires of `demands`. Missing ones are halved until they fit the quota."""
    floors = {demand: compute_floors(demand) for demand in demands}

    def resolve_all(halvings: int) -> AmountsByDemand:
        return {demand: resolve_violations(demand, {}, halvings=halvings, floors=floors[demand]) for demand in demands}

    def is_admitted(amounts: AmountsByDemand) -> bool:
        findings = context.list_remaining_findings(build_state_changes(amounts))
        return all(finding.severity != "error" for finding in findings)

    return next(filter(is_admitted, map(resolve_all, range(_MAX_HALVINGS))), None) or resolve_all(0)


def generate_deployer_candidates(context: WorkloadContext) -> Iterator[FixCandidate]:
    """Set `spec.strategy.resources`, from which a DeploymentConfig's deployer pod takes its resources."""
    deployer, state = context.demand.lifecycle_pods.get(DEPLOYER), context.state
    if not deployer or not (amounts := resolve_violations(deployer, {})):
        return
    resources: dict[str, dict[str, str]] = defaultdict(dict)
    for _, requirement_type, resource, amount in list_settings(amounts):
        resources[requirement_type][resource] = str(amount)
    path = "spec", "strategy", "resources"
    fix = context.build_fix(
        path,
        _get_action(context),
        SetFields(((".".join(path), encode_json(resources).decode()),)),
        [FieldEdit(state.ref, (*path, *setting[1:3]), str(setting.amount)) for setting in list_settings(amounts)],
        context.kubectl.build_patch_command(state.ref, context.namespace, build_nested_patch(path, resources)),
    )
    lifecycle_pods = {**state.lifecycle_pods, DEPLOYER: apply_amounts(deployer.state, amounts)}
    yield context.build_candidate(replace(state, lifecycle_pods=lifecycle_pods), fix, needs_retry=True)


def _get_action(context: ScenarioContext) -> FixAction:
    are_missing = all(finding.code == FindingCode.MUST_SPECIFY for finding in context.findings)
    return FixAction.SET_MISSING_RESOURCES if are_missing else FixAction.RESIZE_CONTAINER
