"""The live workloads that are rejected now, and so take any quota that a fix frees or adds."""

from collections.abc import Sequence
from copy import replace

from kubectl_quota.controllers.workload_demand import WorkloadDemand
from kubectl_quota.evaluation.competing_workloads import list_blocked_workloads
from kubectl_quota.evaluation.scenario import BlockedWorkload, Scenario
from kubectl_quota.model.workload import WorkloadType
from kubectl_quota.state.namespace_policy import NamespacePolicy


class Competitors:
    def __init__(self, demands: Sequence[WorkloadDemand]) -> None:
        """`demands` are the rejected workloads that have been evaluated. The events name any others."""
        self._demands = demands
        self._undiagnosed = list(list_blocked_workloads(demands[0].policy, {demand.state.ref for demand in demands}))

    def add_to_scenario(self, scenario: Scenario) -> Scenario:
        """Return `scenario` with the rejected workloads that it omits as its blocked workloads."""
        refs = {demand.state.ref for demand in scenario.demands}
        others = (demand for demand in self._demands if demand.state.ref not in refs)
        blocked = filter(None, (_build_blocked_workload(demand, scenario.policy) for demand in others))
        return replace(scenario, blocked_workloads=[*blocked, *self._undiagnosed])


def _build_blocked_workload(demand: WorkloadDemand, policy: NamespacePolicy) -> BlockedWorkload | None:
    """Return the pods that `demand` has yet to create, if `policy`, which a fix may have changed, admits them."""
    state = demand.state
    demand = demand if demand.policy is policy else WorkloadDemand(state, policy)
    missing_count = state.replicas - (len(state.updated_pods) if demand.requires_rollout else state.pod_count)
    if demand.violations or missing_count <= 0 or state.workload.type == WorkloadType.CRON_JOB:
        return None
    return BlockedWorkload(str(state.owner), demand.pod_usage, missing_count)
