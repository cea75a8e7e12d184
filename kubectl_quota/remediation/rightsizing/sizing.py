"""The recommendation for one workload, as admission accepts it, and the findings about its containers."""

from collections.abc import Iterator
from functools import cached_property

from kubectl_quota.controllers.workload_demand import WorkloadDemand
from kubectl_quota.evaluation.report_builder import build_amounts
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.message import Message
from kubectl_quota.findings.messages.rightsize import (
    NoAdmissibleSize,
    NotEditable,
    OomKilled,
    PeakExceedsMaxReplicas,
    RequestBelowUse,
)
from kubectl_quota.findings.report_schema import Amounts as AmountsByKey
from kubectl_quota.findings.rightsize_schema import ContainerReport
from kubectl_quota.remediation.container_amounts import (
    Amounts,
    get_effective_amounts,
    resize_demand,
    resolve_violations,
)
from kubectl_quota.remediation.rightsizing.recommendation import RESOURCES, Recommender, list_running_containers


class WorkloadSizing:
    def __init__(self, demand: WorkloadDemand, headroom_percent: float, only_reductions: bool = False) -> None:
        self.demand, self._recommender = demand, Recommender(demand, headroom_percent)
        self.current = get_effective_amounts(demand)
        self._targets = self._recommender.recommend_amounts()
        own_names = demand.state.workload.container_paths
        self._fixed_names = {field[0] for field in self._targets if field[0] not in own_names}
        changes = self._select_changes(self._targets)
        # A VPA or another webhook overrides what the template says.
        effective = get_effective_amounts(resize_demand(demand, changes))
        self._fixed_names |= {field[0] for field, amount in changes.items() if effective.get(field) != amount}
        self._admissible = self._make_admissible(self._select_changes(self._targets))
        if only_reductions:
            self._admissible = self.reductions
        self.is_measured = bool(self._recommender.container_names)

    def _select_changes(self, amounts: Amounts) -> Amounts:
        """Return the entries of `amounts` that a step has to write."""
        changed = {field for field, amount in amounts.items() if amount != self.current.get(field)}
        # A request that is not written would follow its changed limit.
        changed |= {(name, "requests", resource) for name, _, resource in changed}
        return {field: amounts[field] for field in amounts if field in changed and field[0] not in self._fixed_names}

    def _make_admissible(self, changes: Amounts) -> Amounts | None:
        """Return `changes` within the bounds of the LimitRanges, or None if those force a harmful reduction."""
        if not changes:
            return changes
        resolved = resolve_violations(self.demand, changes)
        resized = resize_demand(self.demand, resolved)
        effective = get_effective_amounts(resized)
        is_harmful = any(
            effective.get(field, 0) < min(amount, self._targets.get(field, amount))
            for field, amount in self.current.items()
        )
        if resized.admission.violations or is_harmful:
            return None
        return {} if effective == self.current else resolved

    @property
    def changes(self) -> Amounts:
        return self._admissible or {}

    @cached_property
    def reductions(self) -> Amounts:
        """The part of `changes` that needs no additional quota."""
        capped = {
            field: min(amount, self.current[field]) for field, amount in self.changes.items() if field in self.current
        }
        return self._make_admissible(self._select_changes(capped)) or {}

    def list_container_reports(self) -> Iterator[ContainerReport]:
        state, recommender = self.demand.state, self._recommender
        recommended = {**self.current, **self.changes}
        recommended |= {field: amount for field, amount in self._targets.items() if field[0] in self._fixed_names}
        for name in (container.name for container in list_running_containers(self.demand)):
            history, is_measured = recommender.history.get(name), name in recommender.container_names
            measured = {"cpu": history.cpu_p95, "memory": history.memory_peak} if history else self._get_sample(name)
            yield ContainerReport(
                object=str(state.ref),
                container=name,
                injected=name not in state.workload.container_paths,
                current=_select_container(self.current, name),
                recommended=_select_container(recommended, name) if is_measured else None,
                measured=build_amounts(measured),
                measured_hours=history.measured_hours if history else None,
                cpu_trend=history.cpu_trend if history else [],
                oom_killed=bool(history and history.oom_limit is not None),
                autoscaled=is_measured and any(recommender.compute_request_range(name, item) for item in RESOURCES),
            )

    def _get_sample(self, name: str) -> AmountsByKey:
        pod_metrics = self.demand.policy.index.pod_metrics
        metrics = filter(None, (pod_metrics.get(pod.name) for pod in self.demand.state.active_pods))
        usages = [container.usage for pod in metrics for container in pod.containers if container.name == name]
        return build_amounts({key: max(usage.get(key, 0) for usage in usages) for key in RESOURCES if usages})

    def list_findings(self) -> Iterator[Finding]:
        state, namespace = self.demand.state, self.demand.policy.index.name
        for name in self._recommender.container_names:
            for message in self._list_shortfalls(name):
                yield state.build_finding(FindingCode.UNDER_REQUESTED, namespace, message)
        differing = {field[0] for field, amount in self._targets.items() if amount != self.current.get(field)}
        if names := tuple(sorted(differing & self._fixed_names)):
            yield state.build_finding(FindingCode.RIGHTSIZE_WITHHELD, namespace, NotEditable(state.ref, names))
        if self._admissible is None:
            yield state.build_finding(FindingCode.RIGHTSIZE_WITHHELD, namespace, NoAdmissibleSize(state.ref))

    def _list_shortfalls(self, name: str) -> Iterator[Message]:
        state, history = self.demand.state, self._recommender.history[name]
        for resource, use in (("cpu", history.cpu_p95), ("memory", history.memory_peak)):
            request = self.current.get((name, "requests", resource), 0)
            request_range = self._recommender.compute_request_range(name, resource)
            if request_range and request < request_range.minimum:
                yield PeakExceedsMaxReplicas(state.ref, name, resource, request, state.max_replicas)
            elif request < use and not (request_range and resource == "cpu"):
                yield RequestBelowUse(state.ref, name, resource, request, use)
        limit = self.current.get((name, "limits", "memory"), 0)
        if history.oom_limit is not None and not 0 < history.oom_limit < limit:  # unless it has been raised since
            yield OomKilled(state.ref, name, history.oom_limit)


def _select_container(amounts: Amounts, name: str) -> AmountsByKey:
    fields = (field for field in amounts if field[0] == name and field[2] in RESOURCES)
    return build_amounts({f"{field[1]}.{field[2]}": amounts[field] for field in fields})
