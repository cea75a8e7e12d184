"""Convert internal values to the rows that all reports share."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from kubectl_quota.admission.limit_ranger import apply_item_defaults
from kubectl_quota.admission.resource_quota import Quota
from kubectl_quota.admission.resource_vector import ResourceVector
from kubectl_quota.controllers.applied_state import is_kept_from_live
from kubectl_quota.controllers.rollout_demand import RolloutResult
from kubectl_quota.controllers.workload_demand import WorkloadDemand
from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.messages.violations import AmountSourceClause
from kubectl_quota.findings.report_schema import (
    Amounts,
    Consumer,
    CostPart,
    LimitRangeReport,
    LimitReport,
    QuotaReport,
    ResourceReport,
    RolloutReport,
    WorkloadReport,
)
from kubectl_quota.findings.verdict import group_missing_data, sort_by_severity
from kubectl_quota.model.metadata import Requirement
from kubectl_quota.model.missing_data import MissingData
from kubectl_quota.model.pod_set import PodSetWorkload
from kubectl_quota.model.pod_types import Pod
from kubectl_quota.model.policy_types import LimitRange
from kubectl_quota.model.quantity import Quantity, build_quantity
from kubectl_quota.state.namespace_index import NamespaceIndex
from kubectl_quota.state.object_cache import ObjectCache
lazy from kubectl_quota.findings.messages.operators import describe_amount_source


def build_common_fields(
    cache: ObjectCache, findings: Iterable[Finding], missing_data: Iterable[MissingData]
) -> dict[str, Any]:
    snapshot_time = cache.now.isoformat(timespec="seconds") if cache.offline and cache.now else None
    return {
        "context": cache.context or None,
        "snapshot_taken": snapshot_time and snapshot_time.replace("+00:00", "Z"),
        "findings": sort_by_severity(findings),
        "missing_data": group_missing_data([*missing_data, *cache.missing_data]),
    }


def build_amounts(values: Mapping[str, int]) -> Amounts:
    return {key: build_quantity(key, values[key]) for key in sorted(values, key=get_key_order)}


def get_key_order(key: str) -> tuple[int, str]:
    """Return a sort key that puts requests before limits, and both before object counts."""
    is_request = key in ("cpu", "memory") or key.startswith("requests.")
    return 0 if is_request else 1 if key.startswith("limits.") else 2 if key == "pods" else 3, key


def sum_pod_resources(index: NamespaceIndex, pods: Iterable[Pod]) -> tuple[int, Amounts]:
    """Return how many of `pods` count against a quota, and the sum of their requests and limits."""
    pod_count = 0
    totals: Counter[str] = Counter()
    for usage, count in Counter(map(index.compute_usage, pods)).items():
        pod_count += count * ("pods" in usage.amounts)
        for key, amount in usage.pod_resources.items():
            totals[key] += amount * count
    return pod_count, build_amounts(totals)


def build_workload_report(
    demand: WorkloadDemand, usage_budget: ResourceVector, rollout: RolloutResult | None = None, sources: bool = True
) -> WorkloadReport:
    """Return the row of `demand`. With `sources`, it says where each request and limit comes from."""
    state = demand.state
    pod_count, current_usage = sum_pod_resources(demand.policy.index, [*state.active_pods, *state.terminating_pods])
    return WorkloadReport(
        object=str(state.ref),
        kind=state.ref.kind,
        replicas=state.replicas,
        max_replicas=state.autoscaler.max_replicas if state.autoscaler and state.autoscaler.can_scale_out else None,
        replicas_that_fit=demand.count_fitting_replicas(usage_budget),
        pod_cost=build_amounts(demand.admission.pod_resources),
        pod_cost_parts=list(_list_cost_parts(demand)) if sources else [],
        rollout=rollout and RolloutReport(rollout.outcome, rollout.new_pods, rollout.old_pods),
        next_rollout=demand.rollout.predict_restart(usage_budget),
        pods=pod_count,
        held=current_usage,
    )


def _list_cost_parts(demand: WorkloadDemand) -> Iterator[CostPart]:
    workload, admission = demand.state.workload, demand.admission
    paths = workload.container_paths
    init_names = {container.name for container in admission.spec.init_containers if not container.is_sidecar}
    uses_live_template = workload.paused and demand.state.live_replicas is not None
    for key in sorted(admission.pod_resources, key=get_key_order):
        for name, amount, source in admission.list_amounts(key):
            location = None if uses_live_template else workload.location
            if location and workload.template_path is not None and name in paths:
                location = location.join_path(*workload.template_path, *paths[name], "resources", *key.split(".", 1))
            if isinstance(workload, PodSetWorkload) and not (source and not source.limit_range):
                text = str(describe_amount_source(workload, name, key, source))
            elif not source and location and is_kept_from_live(workload, name, key):
                text = f"set in the live {workload.ref}, and kept by the apply"
            elif not source:
                text = str(location or f"set in {workload.ref}")
            elif source.limit_range and location and name in paths:
                text = f"{AmountSourceClause(source)} ({location} sets none)"
            else:
                text = str(AmountSourceClause(source))
            if name in init_names:
                text += "; an init container, which outweighs the others"
            yield CostPart(key, name, build_quantity(key, amount), text, not source)


def build_quota_report(quota: Quota) -> QuotaReport:
    rows = [
        ResourceReport(
            name=key,
            hard=build_quantity(key, quota.hard[key]),
            used=build_quantity(key, quota.used.get(key, 0)),
            free=build_quantity(key, quota.hard[key] - quota.used.get(key, 0)),
            enforced=key in quota.used,
            used_elsewhere=build_quantity(key, quota.used_elsewhere.get(key, 0)) if quota.is_cluster_quota else None,
        )
        for key in sorted(quota.hard, key=get_key_order)
    ]
    return QuotaReport(quota.ref, list(map(format_scope, quota.scopes)), rows)


def set_consumers(row: ResourceReport, usage_by_owner: Mapping[str, int]) -> None:
    quantity_type = type(build_quantity(row.name, 0))
    row.consumers = [Consumer(owner, quantity_type(amount)) for owner, amount in usage_by_owner.items()]
    row.unattributed = quantity_type(row.used - sum(usage_by_owner.values()))


def format_scope(requirement: Requirement) -> str:
    operator = "" if requirement.operator == "Exists" else requirement.operator
    return " ".join(filter(None, [requirement.key, operator, ",".join(requirement.values)]))


def build_limit_range_report(limit_range: LimitRange) -> LimitRangeReport:
    rows = []
    for item in map(apply_item_defaults, limit_range.spec.limits):
        columns, ratios = (item.min, item.default_request, item.default, item.max), item.max_limit_request_ratio
        for name in sorted({*column for column in (*columns, ratios)}):
            minimum, request, limit, maximum = (
                build_quantity(name, column[name]) if name in column else None for column in columns
            )
            ratio = Quantity(ratios[name]) if name in ratios else None
            rows.append(LimitReport(item.type, name, minimum, request, limit, maximum, ratio))
    return LimitRangeReport(str(limit_range.ref), rows)
