"""The result of an evaluation, and the builders of its findings."""

from collections.abc import Iterable, Sequence
from copy import replace
from functools import cached_property

from kubectl_quota.admission.resource_vector import ResourceVector, sum_vectors
from kubectl_quota.controllers.mutation.injectors import list_injector_hints
from kubectl_quota.controllers.rollout_demand import RolloutResult
from kubectl_quota.controllers.workload_demand import WorkloadDemand
from kubectl_quota.evaluation.scenario import ObjectDelta, Scenario
from kubectl_quota.findings.codes import FindingCode, Severity
from kubectl_quota.findings.finding import Finding, QuotaDeficit, Stage, build_finding
from kubectl_quota.findings.message import Message
from kubectl_quota.model.quantity import build_quantity
from kubectl_quota.state.namespace_policy import NamespacePolicy


class EvaluationResult:
    """The findings and budgets of one scenario. The checks read it, and only the evaluator adds findings."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.findings: list[Finding] = []
        adjustment = scenario.quota_increase - scenario.external_usage
        available = scenario.policy.available_quota
        self.initial_available = available + adjustment if adjustment else available
        self.final_available = self.initial_available
        """The available quota once everything is applied and in its steady state."""
        self.usage_budgets: dict[WorkloadDemand, ResourceVector] = {}
        """The total that each workload may use, with the others at their applied size."""
        self.rollouts: dict[WorkloadDemand, RolloutResult] = {}
        self.transient_usage = sum_vectors(consumer.usage for consumer in scenario.transient_usage)
        self._transient_by_ref = {consumer.ref: consumer.usage for consumer in scenario.transient_usage}
        self.peak_growth = ResourceVector()
        """The most usage that the release adds at one time."""
        self._failed_workloads: set[str | None] = set()

    def add_findings(self, findings: Iterable[Finding], stage: Stage | None) -> None:
        for finding in findings:
            self.findings.append(replace(finding, stage=finding.stage or stage))
            if finding.severity == "error":
                self._failed_workloads.add(finding.workload)

    def get_eventual_budget(self, demand: WorkloadDemand) -> ResourceVector:
        """Return the usage budget of `demand` once the other Jobs have finished and terminating pods are gone."""
        if not self.transient_usage:
            return self.usage_budgets[demand]
        own_usage = self._transient_by_ref.get(demand.state.ref, ResourceVector())
        return self.usage_budgets[demand] + self.transient_usage - own_usage

    def has_error(self, demand: WorkloadDemand) -> bool:
        return bool(self._failed_workloads) and str(demand.state.ref) in self._failed_workloads

    def list_new_findings(self, baseline: EvaluationResult) -> list[Finding]:
        """Return the findings that have no counterpart in `baseline`."""
        identities = {finding.identity for finding in baseline.findings}
        return [finding for finding in self.findings if finding.identity not in identities]

    @cached_property
    def autoscaling_growth(self) -> dict[WorkloadDemand, ResourceVector]:
        """The usage that each autoscaled workload adds on the way to its maximum."""
        return {
            demand: demand.compute_steady_usage(state.max_replicas) - demand.compute_steady_usage(state.replicas)
            for demand in self.scenario.demands
            if (state := demand.state).autoscaler
        }

    def build_finding(
        self,
        code: FindingCode,
        target: WorkloadDemand | ObjectDelta,
        message: Message,
        deficit: ResourceVector | None = None,
        *,
        severity: Severity | None = None,
        details: Sequence[Message] = (),
    ) -> Finding:
        """Return a finding about `target`. The quotas and resources of `deficit` are the responsible ones."""
        namespace, severity = self.scenario.policy.index.name, severity or code.default_severity
        if isinstance(target, WorkloadDemand):
            finding = target.state.build_finding(code, namespace, message, severity=severity)
            if severity == "error" and code != FindingCode.NOT_QUOTA:
                details = [*details, *list_injector_hints(target.state.mutation)]
        else:
            finding = build_finding(code, namespace, target.object.ref, message, severity=severity)
        deficits = build_deficits(self.scenario.policy, deficit) if deficit else []
        responsible, resources = {item.quota for item in deficits}, {item.resource for item in deficits}
        return replace(
            finding, details=[*details], deficits=deficits, responsible=sorted(responsible), resources=sorted(resources)
        )


def build_deficits(policy: NamespacePolicy, deficit: ResourceVector) -> list[QuotaDeficit]:
    deficits = []
    for (quota_ref, resource), excess in sorted(deficit.items()):
        quota = policy.quotas_by_ref[quota_ref]
        amounts = quota.hard[resource] + excess, quota.used.get(resource, 0), quota.hard[resource]
        deficits.append(QuotaDeficit(quota_ref, resource, *(build_quantity(resource, amount) for amount in amounts)))
    return deficits


def get_deficit_vector(finding: Finding) -> ResourceVector:
    return ResourceVector({(item.quota, item.resource): item.needed - item.hard for item in finding.deficits})
