"""Memory limits that a proposal newly puts on running containers, compared with their measured use."""

from collections.abc import Iterator, Mapping, Sequence
from math import inf
from typing import NamedTuple

from kubectl_quota.controllers.workload_demand import WorkloadDemand
from kubectl_quota.evaluation.scenario import Scenario
from kubectl_quota.evaluation.scenario_builder import list_unmanaged_pod_demands
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.message import Message
from kubectl_quota.findings.messages.memory_limits import LimitBelowMeasuredUse, LimitOnUnmeasuredContainer
from kubectl_quota.model import kinds
from kubectl_quota.model.core_types import PodMetrics
from kubectl_quota.model.pod_types import POD_LEVEL, Pod, PodSpec
from kubectl_quota.state.query_planner import QueryTask, build_metrics_queries


class _NewLimit(NamedTuple):
    demand: WorkloadDemand
    container: str
    amount: int
    limit_range: str
    pods: Sequence[Pod]
    """Those in which the container runs with a higher limit, or with none."""


def check_memory_limits(scenario: Scenario) -> QueryTask[list[Finding]]:
    """Report each memory limit that the manifests of `scenario` add or lower, if it may be too low.

    The metrics are read only if there is such a limit.
    """
    policy = scenario.policy
    limit_ranges = {str(ref) for ref in policy.manifests if kinds.LIMIT_RANGE.matches_ref(ref)}
    unmanaged = list_unmanaged_pod_demands(policy) if limit_ranges else ()
    # Nothing re-creates a bare pod, so no default ever reaches it.
    owned = (demand for demand in unmanaged if demand.state.owner != demand.state.ref)
    demands = {demand.state.ref: demand for demand in (*owned, *scenario.demands)}
    new_limits = [
        new_limit
        for ref, demand in demands.items()
        if limit_ranges or ref in policy.manifests
        for new_limit in _list_new_limits(demand)
        if ref in policy.manifests or new_limit.limit_range in limit_ranges
    ]
    if not new_limits:
        return []
    yield [*build_metrics_queries(policy.index.name)]
    metrics = {sample.name: sample for sample in policy.index.list_objects(kinds.POD_METRICS)}
    return list(filter(None, (_check_limit(new_limit, metrics) for new_limit in new_limits)))


def _get_memory_limits(spec: PodSpec) -> dict[str, int | None]:
    """Return the limit of each long-running container of `spec`, and that of the pod under POD_LEVEL."""
    containers = [*spec.containers, *(container for container in spec.init_containers if container.is_sidecar)]
    limits: dict[str, int | None] = {item.name: item.resources.limits.get("memory") for item in containers}
    return limits | {POD_LEVEL: spec.resources.limits.get("memory") if spec.resources else None}


def _list_new_limits(demand: WorkloadDemand) -> Iterator[_NewLimit]:
    state = demand.state
    is_unmanaged = kinds.POD.matches_ref(state.ref) and state.owner != state.ref
    pods = demand.policy.index.list_pods(state.owner) if is_unmanaged else [*state.active_pods, *state.terminating_pods]
    live_limits = [(pod, _get_memory_limits(pod.spec)) for pod in pods if not pod.finished]
    for name, limit in _get_memory_limits(demand.admission.spec).items():
        if not limit:
            continue
        if affected := [pod for pod, live in live_limits if name in live and limit < (live[name] or inf)]:
            source = demand.admission.sources.get((name, "limits", "memory"))
            yield _NewLimit(demand, name, limit, source.limit_range if source else "", affected)


def _check_limit(new_limit: _NewLimit, metrics: Mapping[str, PodMetrics]) -> Finding | None:
    demand, container, amount, limit_range, pods = new_limit
    samples = []
    for sample in filter(None, (metrics.get(pod.name) for pod in pods)):
        if measured := [entry for entry in sample.containers if container in (entry.name, POD_LEVEL)]:
            samples.append(sum(entry.usage.get("memory", 0) for entry in measured))
    fields = str(demand.state.owner), container, amount, limit_range
    message: Message
    if max(samples, default=0) > amount:
        code, message = FindingCode.BELOW_MEASURED_USE, LimitBelowMeasuredUse(*fields, max(samples))
    elif limit_range and not samples and any(_get_memory_limits(pod.spec)[container] is None for pod in pods):
        code, message = FindingCode.UNMEASURED_MEMORY_LIMIT, LimitOnUnmeasuredContainer(*fields)
    else:
        return None
    responsible = [limit_range] if limit_range else []
    namespace = demand.policy.index.name
    return demand.state.build_finding(code, namespace, message, responsible=responsible, resources=["limits.memory"])
