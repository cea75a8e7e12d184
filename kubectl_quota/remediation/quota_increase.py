"""The smallest quota increase that clears a set of deficits, and the fix that applies it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from copy import replace
from typing import Any, NamedTuple

from kubectl_quota.admission.resource_quota import Quota
from kubectl_quota.admission.resource_vector import ResourceVector, compute_elementwise_max
from kubectl_quota.evaluation.evaluator import evaluate_scenario
from kubectl_quota.evaluation.result import EvaluationResult, get_deficit_vector
from kubectl_quota.evaluation.scenario import Scenario
from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.fix import Command, FieldEdit, Fix
from kubectl_quota.findings.fix_action import FixAction
from kubectl_quota.findings.messages.managers import ManagerType
from kubectl_quota.findings.messages.quota_increase import (
    HardLimitIncrease,
    IncreaseRequest,
    QuotaIncrease,
    RaiseQuotas,
    SharedIncrease,
    StageFigures,
)
from kubectl_quota.model import kinds
from kubectl_quota.model.quantity import MEBIBYTE, Quantity, build_quantity, is_bytes, round_up
from kubectl_quota.model.source_location import FieldPath
from kubectl_quota.model.workload import WorkloadType
from kubectl_quota.remediation.candidate import is_blocking
from kubectl_quota.remediation.kubectl_command import KubectlCommandBuilder, build_nested_patch
from kubectl_quota.remediation.side_effects import get_harm
from kubectl_quota.state.managed_by import find_manager
from kubectl_quota.state.queries import AccessQuery

_MAX_ITERATIONS = 12
_MAX_QUANTITY_LENGTH = 7
_GIT_MANAGERS = ManagerType.ARGO_CD, ManagerType.FLUX_KUSTOMIZATION, ManagerType.FLUX_HELM_RELEASE, ManagerType.HELM


class RequiredIncrease(NamedTuple):
    amounts: ResourceVector
    quotas_by_target: Mapping[str | None, set[str]]
    """The quotas in which each `Finding.target` has a deficit."""


class IncreaseStages(NamedTuple):
    """The increases that the same workloads need at three stages. Each includes the one before."""

    current: ResourceVector
    required: ResourceVector
    """With the autoscalers at their maximum. A fix applies this one."""
    with_surge: ResourceVector
    quotas_by_target: Mapping[str | None, set[str]]


def compute_increase_stages(
    result: EvaluationResult, scenario: Scenario, findings: Sequence[Finding]
) -> IncreaseStages | None:
    """Return the increases for `findings` of one severity. `scenario` is that of `result`, with competitors."""
    are_warnings = findings[0].severity == "warning"
    targets = {finding.workload for finding in findings}
    demands = [demand for demand in scenario.demands if str(demand.state.ref) in targets]
    is_autoscaled = not are_warnings and any(demand.state.max_replicas > demand.state.replicas for demand in demands)

    def compute_increase(check_future_rollouts: bool) -> RequiredIncrease | None:
        staged = replace(scenario, check_future_rollouts=check_future_rollouts)
        is_evaluated = check_future_rollouts == result.scenario.check_future_rollouts
        staged_result = result if is_evaluated else evaluate_scenario(staged)
        return compute_quota_increase(staged, staged_result.findings, are_warnings)

    if not (required := compute_increase(is_autoscaled or scenario.check_future_rollouts)):
        return None
    current = (compute_increase(False) if is_autoscaled else None) or required
    surges = [result.peak_growth.compute_excess(result.initial_available)]
    for demand in (demand for demand in demands if demand.state.workload.type == WorkloadType.REPLICATED):
        restart_usage = demand.rollout.compute_restart_usage(demand.state.max_replicas, 1)
        surges.append(restart_usage.compute_excess(result.get_eventual_budget(demand)))
    with_surge = compute_elementwise_max([required.amounts, *surges])
    return IncreaseStages(current.amounts, required.amounts, with_surge, required.quotas_by_target)


def compute_quota_increase(scenario: Scenario, findings: Sequence[Finding], warnings: bool) -> RequiredIncrease | None:
    """Return the smallest increase that clears the errors among `findings`, and the warnings if `warnings` is set.

    The evaluation of a workload stops at its first error, so each increase can reveal another deficit.
    """
    amounts = ResourceVector()
    quotas_by_target: dict[str | None, set[str]] = defaultdict(set)
    for _ in range(_MAX_ITERATIONS):
        unresolved = [
            finding
            for finding in findings
            if finding.deficits and (is_blocking(finding) or (warnings and finding.severity == "warning"))
        ]
        if not unresolved:
            return RequiredIncrease(amounts, quotas_by_target)
        for finding in unresolved:
            quotas_by_target[finding.target].update(deficit.quota for deficit in finding.deficits)
        amounts += compute_elementwise_max(map(get_deficit_vector, unresolved))
        findings = evaluate_scenario(replace(scenario, quota_increase=scenario.quota_increase + amounts)).findings
    return None


def build_increase_fix(
    quotas: Iterable[Quota],
    deficit: ResourceVector,
    namespace: str,
    requesters: Iterable[str | None],
    kubectl: KubectlCommandBuilder,
    *,
    precedes_release: bool = False,
    stages: IncreaseStages | None = None,
) -> Fix:
    """Return the fix that adds `deficit` to the hard limits of `quotas`, for the objects named in `requesters`."""
    increases = {
        quota: increase
        for quota in sorted(quotas, key=lambda quota: quota.ref)
        if (increase := _build_quota_increase(quota, deficit)).limits
    }
    live_increases = tuple(increase for increase in increases.values() if not increase.location)
    has_cluster_quota = any(quota.is_cluster_quota for quota in increases)
    figures = tuple(_list_stage_figures(increases, stages)) if stages else ()
    names = tuple(dict.fromkeys(requesters))
    request = IncreaseRequest(live_increases, namespace, kubectl.context, names, has_cluster_quota, figures)
    needs_admin = any(
        increase.manager or not kubectl.access_results.get(build_access_query(quota, namespace))
        for quota, increase in increases.items()
        if not increase.location
    )
    is_patchable = not any(increase.location or increase.manager for increase in increases.values())
    commands = [*_build_patch(quota, increase, namespace, kubectl) for quota, increase in increases.items()]
    return Fix(
        FixAction.RAISE_QUOTA,
        RaiseQuotas(tuple(increases.values()), precedes_release and len(live_increases) < len(increases)),
        tuple(commands) if is_patchable else (),
        request if needs_admin else None,
        edits=tuple(
            FieldEdit(quota.object.ref, (*_get_hard_path(quota), limit.key), str(limit.new))
            for quota, increase in increases.items()
            for limit in increase.limits
        ),
        notes=figures,
        manifest=tuple(
            _build_manifest(quota, increase, namespace)
            for quota, increase in increases.items()
            if not increase.location and increase.manager and increase.manager.type in _GIT_MANAGERS
        ),
    )


def list_early_hooks(scenario: Scenario) -> set[str]:
    """Return the hooks that run before the release applies its own quotas."""
    return {str(hook.object_delta.object.ref) for hook in scenario.hooks if hook.when == "before"}


def build_access_query(quota: Quota, namespace: str) -> AccessQuery:
    if quota.is_cluster_quota:
        return AccessQuery(kinds.CLUSTER_QUOTA, None, quota.object.name)
    return AccessQuery(kinds.QUOTA, namespace, quota.object.name)


def share_increase_fix(finding: Finding, shared_fix: Fix) -> Finding:
    """Return `finding` with `shared_fix` instead of its own increase, which another's patch would overwrite."""
    if shared_fix in finding.fixes:
        return finding
    other_fixes = (fix for fix in finding.fixes if fix.action != FixAction.RAISE_QUOTA)
    fixes = sorted([*other_fixes, shared_fix], key=get_harm)
    details = [*finding.details, SharedIncrease(is_for_workloads=finding.workload is not None)]
    return replace(finding, fixes=fixes, details=details)


def _build_quota_increase(quota: Quota, deficit: ResourceVector) -> QuotaIncrease:
    limits = tuple(
        HardLimitIncrease(key, build_quantity(key, hard), _round_hard_limit(key, hard + deficit[quota.ref, key]))
        for key, hard in sorted(quota.hard.items())
        if deficit[quota.ref, key]
    )
    location = quota.location.join_path(limits[0].key) if quota.location and limits else None
    return QuotaIncrease(quota.ref, limits, location, find_manager(quota.object))


def _list_stage_figures(quotas: Collection[Quota], stages: IncreaseStages) -> Iterator[StageFigures]:
    """Yield the hard limit at each stage, for the keys of `quotas` whose stages differ."""
    for quota in quotas:
        for key, hard in sorted(quota.hard.items()):
            amounts = [stage[quota.ref, key] for stage in (stages.current, stages.required, stages.with_surge)]
            if len(set(amounts)) > 1:
                limits = (_round_hard_limit(key, hard + amount) for amount in amounts)
                yield StageFigures(quota.ref if len(quotas) > 1 else "", key, *limits)


def _round_hard_limit(key: str, amount: int) -> Quantity:
    """Return `amount` exactly, or rounded up to a whole Mi if it is a byte count with many digits."""
    exact = build_quantity(key, amount)
    is_too_long = is_bytes(key) and len(str(exact)) > _MAX_QUANTITY_LENGTH
    return build_quantity(key, round_up(amount, MEBIBYTE)) if is_too_long else exact


def _get_hard_path(quota: Quota) -> FieldPath:
    return ("spec", "quota", "hard") if quota.is_cluster_quota else ("spec", "hard")


def _build_patch(
    quota: Quota, increase: QuotaIncrease, namespace: str, kubectl: KubectlCommandBuilder
) -> tuple[Command, ...]:
    target = build_access_query(quota, namespace)
    ref = target.kind.build_ref(target.name)
    return kubectl.build_patch_command(ref, target.namespace, _build_spec(quota, increase))


def _build_manifest(quota: Quota, increase: QuotaIncrease, namespace: str) -> dict[str, Any]:
    target = build_access_query(quota, namespace)
    metadata = {"name": target.name} | ({"namespace": target.namespace} if target.namespace else {})
    header = {"apiVersion": target.kind.api_version, "kind": target.kind.name, "metadata": metadata}
    return {**header, **_build_spec(quota, increase)}


def _build_spec(quota: Quota, increase: QuotaIncrease) -> Any:
    return build_nested_patch(_get_hard_path(quota), {limit.key: str(limit.new) for limit in increase.limits})
