"""The usage of each live workload, how many more of its pods fit, and its findings."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from copy import replace
from functools import cached_property

from kubectl_quota.admission.pod_admission import list_defaulted_fields
from kubectl_quota.admission.pod_resources import OVERHEAD, apply_resize_status, get_pod_amounts
from kubectl_quota.admission.resource_quota import Quota
from kubectl_quota.admission.resource_vector import count_fitting_pods, sum_vectors
from kubectl_quota.controllers.mutation.resolver import MutationResolver
from kubectl_quota.controllers.workload_demand import WorkloadDemand
from kubectl_quota.controllers.workload_state import build_live_state
from kubectl_quota.evaluation.checks.reclaimable import list_mounted_claims
from kubectl_quota.evaluation.competing_workloads import list_transient_usage
from kubectl_quota.evaluation.evaluator import evaluate_scenario
from kubectl_quota.evaluation.live_workload import classify_live_findings
from kubectl_quota.evaluation.report_builder import (
    build_amounts,
    build_workload_report,
    get_key_order,
    sum_pod_resources,
)
from kubectl_quota.evaluation.result import EvaluationResult
from kubectl_quota.evaluation.scenario import Scenario, TransientUsage
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.report_schema import Amounts, CostPart, WorkloadReport
from kubectl_quota.model import kinds
from kubectl_quota.model.metadata import Object, ObjectReference
from kubectl_quota.model.pod_types import Pod
from kubectl_quota.model.quantity import build_quantity
from kubectl_quota.model.workload import Workload, WorkloadType
from kubectl_quota.state.namespace_policy import NamespacePolicy
from kubectl_quota.state.rejection_events import RejectionIndex

MEASURED_RESOURCES = ("cpu", "memory")
# The first affects only a rollout's duration, and `lint_policy` reports the second once.
_OMITTED_CODES = (FindingCode.SLOW_TERMINATION, FindingCode.LIMITRANGE_ORDER)
MAX_BINDING_QUOTAS = 3


class WorkloadHeadroom:
    """The evaluation of each workload alone, with the other workloads at their current usage."""

    def __init__(self, policy: NamespacePolicy, sources: bool) -> None:
        """Evaluate the workloads under `policy`. With `sources`, report the source of each pod amount."""
        self._policy = replace(policy, quotas=_select_binding_quotas(policy.quotas))
        self._index, self._sources = policy.index, sources
        self._resolver = MutationResolver(self._policy)
        self._results: list[EvaluationResult] = []
        read_error = self._index.cache.get_read_error(kinds.POD, self._index.name)
        self.workloads = [] if read_error else sorted(self._build_reports(), key=_get_sort_key)
        self.missing_data = self._resolver.missing_data

    @property
    def needs_events(self) -> bool:
        """Whether a CronJob has a finding: only events tell whether its runs are being rejected now."""
        return any(result.scenario.demands[0].state.workload.type == WorkloadType.CRON_JOB for result in self._results)

    def list_findings(self) -> list[Finding]:
        events = RejectionIndex(self._index)
        findings = (*classify_live_findings(result, events) for result in self._results)
        return [finding for finding in findings if finding.code not in _OMITTED_CODES]

    def _build_reports(self) -> Iterator[WorkloadReport]:
        for workload in self._index.workloads:
            if workload.type != WorkloadType.JOB or workload.replicas:
                yield self._evaluate_workload(workload)
        for owner, pods in self._index.group_unmanaged_pods().items():
            yield self._build_unmanaged_report(owner, pods)

    def _evaluate_workload(self, workload: Workload) -> WorkloadReport:
        state = build_live_state(self._index, workload, self._index.autoscalers.get(workload.ref))
        demand = WorkloadDemand(self._resolver.resolve_mutations(state, {}), self._policy)
        result = evaluate_scenario(Scenario(self._policy, [demand]))
        lacks_quota = any(finding.severity == "error" and finding.deficits for finding in result.findings)
        if lacks_quota and self._transient_usage:
            transient_usage = [item for item in self._transient_usage if item.ref not in (state.ref, state.owner)]
            result = evaluate_scenario(replace(result.scenario, transient_usage=transient_usage))
        self._results += [result] if result.findings else []
        report = build_workload_report(demand, result.usage_budgets[demand], sources=self._sources)
        report.measured = self._sum_measured_usage(self._index.list_pods(workload.ref))
        return report

    def _build_unmanaged_report(self, owner: ObjectReference, pods: Sequence[Pod]) -> WorkloadReport:
        """Return the report of `owner`, which has no template, assuming that its next pod equals `pods[-1]`."""
        index, last_pod = self._index, pods[-1]
        pod_count, current_usage = sum_pod_resources(index, pods)
        pod_resources = index.compute_usage(last_pod).pod_resources
        pod_usage = sum_vectors(
            self._policy.to_vector(index.compute_usage(obj))
            for obj in (last_pod, *self._list_dedicated_claims(last_pod))
        )
        fitting_count = pod_count + count_fitting_pods(pod_usage, self._policy.available_quota) if pod_usage else None
        return WorkloadReport(
            object=str(owner),
            kind=owner.kind,
            replicas=pod_count,
            replicas_that_fit=fitting_count,
            pod_cost=build_amounts(pod_resources),
            pod_cost_parts=list(_list_cost_parts(last_pod, pod_resources)) if self._sources else [],
            pods=pod_count,
            held=current_usage,
            measured=self._sum_measured_usage(pods),
        )

    def _list_dedicated_claims(self, pod: Pod) -> Iterator[Object]:
        """Yield the claims that the owner of `pod` created for it alone, and so creates for each new pod."""
        owner = self._index.get_root_owner(pod)
        for name in list_mounted_claims(pod):
            claim = self._index.find_object(kinds.CLAIM.build_ref(name))
            if claim and self._mount_counts[name] == 1 and self._index.get_root_owner(claim) == owner:
                yield claim

    @cached_property
    def _transient_usage(self) -> list[TransientUsage]:
        return list_transient_usage(self._policy, ())

    @cached_property
    def _mount_counts(self) -> Counter[str]:
        pods = self._index.cache.list_cached_objects(kinds.POD, self._index.name)
        return Counter(name for pod in pods for name in list_mounted_claims(pod))

    def _sum_measured_usage(self, pods: Sequence[Pod]) -> Amounts | None:
        """Return the measured usage of `pods`, or None if a running pod has no sample."""
        samples = [self._index.pod_metrics.get(pod.name) for pod in pods if not pod.finished]
        if not samples or not all(samples):
            return None
        used = [container.usage for sample in samples if sample for container in sample.containers]
        return build_amounts({name: sum(usage.get(name, 0) for usage in used) for name in MEASURED_RESOURCES})


def _select_binding_quotas(quotas: Sequence[Quota]) -> list[Quota]:
    """Return the `quotas` that have the least available of some key among those with equal scopes."""
    candidates = defaultdict(list)
    for quota in quotas:
        for key, hard in quota.hard.items():
            available = hard - quota.used.get(key, 0)
            candidates[repr(quota.scopes), key, key in quota.used].append((available, quota.ref))
    binding_refs = {ref for group in candidates.values() for _, ref in sorted(group)[:MAX_BINDING_QUOTAS]}
    return [quota for quota in quotas if quota.ref in binding_refs]


def _get_sort_key(workload: WorkloadReport) -> tuple[int, int, int, str]:
    cpu, memory = (workload.held.get(key, 0) for key in ("requests.cpu", "requests.memory"))
    return -cpu, -memory, -workload.pods, workload.object


def _list_cost_parts(pod: Pod, pod_resources: Mapping[str, int]) -> Iterator[CostPart]:
    spec, defaulted_fields = apply_resize_status(pod), set(list_defaulted_fields(pod))
    for key in sorted(pod_resources, key=get_key_order):
        requirement_type, _, resource = key.partition(".")
        for name, amount in get_pod_amounts(spec, requirement_type, resource).items():
            if name == OVERHEAD:
                source, written = f"overhead of RuntimeClass/{spec.runtime_class_name}", False
            elif (name, requirement_type, resource) in defaulted_fields:
                source, written = "default of a LimitRange", False
            else:
                source, written = f"set in {pod.ref}", True
            yield CostPart(key, name, build_quantity(key, amount), source, written)
