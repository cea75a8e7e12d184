"""The quota that one workload uses now, and in its steady state at any replica count."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from copy import replace
from functools import cached_property

import msgspec

from kubectl_quota.admission.limit_ranger import has_too_many_orders
from kubectl_quota.admission.pod_admission import AdmissionResult, compute_lower_bound
from kubectl_quota.admission.quota_evaluators import compute_count_usage
from kubectl_quota.admission.resource_vector import ResourceVector, sum_vectors
from kubectl_quota.admission.violation import Violation
from kubectl_quota.controllers.job import JobDemand
from kubectl_quota.controllers.rolling_update import PodUsageSequence
from kubectl_quota.controllers.rollout_demand import RolloutDemand
from kubectl_quota.controllers.workload_state import WorkloadState
from kubectl_quota.model import kinds
from kubectl_quota.model.metadata import Object
from kubectl_quota.model.pod_set import PodSetWorkload
from kubectl_quota.model.pod_types import Pod, PodSpec
from kubectl_quota.state.namespace_policy import NamespacePolicy


class WorkloadDemand(msgspec.Struct, frozen=True, eq=False, dict=True):
    """A `usage_budget` is the total that the workload may use: the available quota plus its current usage."""

    state: WorkloadState
    policy: NamespacePolicy

    @cached_property
    def rollout(self) -> RolloutDemand:
        return RolloutDemand(self)

    @cached_property
    def job(self) -> JobDemand:
        return JobDemand(self)

    @cached_property
    def lifecycle_pods(self) -> dict[str, WorkloadDemand]:
        return {name: WorkloadDemand(state, self.policy) for name, state in self.state.lifecycle_pods.items()}

    # Admission of a new pod.

    @cached_property
    def admission_results(self) -> list[AdmissionResult]:
        policy = self.policy
        results = policy.list_admission_results(self.state.workload.pod_template, self.state.mutation)
        if policy.use_cheapest_defaults and has_too_many_orders(policy.limit_ranges):
            return [compute_lower_bound(results)]  # an order that was not tried may be the cheapest
        return results

    @property
    def admission(self) -> AdmissionResult:
        return self.admission_results[0]

    @property
    def uses_random_default(self) -> bool:
        """Whether the order in which the server visits the LimitRanges changes a new pod."""
        return any(pod.spec != self.admission.spec for pod in self.admission_results[1:])

    @cached_property
    def pod_usage(self) -> ResourceVector:
        """One new pod, with the claims that are created and deleted with it."""
        claim_usage = self._compute_pod_claim_usage(self.state.workload.pod_template.spec)
        return self.policy.to_vector(self.admission.usage) + claim_usage

    @cached_property
    def violations(self) -> list[Violation]:
        """The violations of a new pod, and of the other objects that the controller has yet to create."""
        workload = self.state.workload
        objects: list[Object] = list(self.policy.list_pod_claims(workload.pod_template.spec))
        objects += [template for template, indexes in self._claim_indexes if len(indexes) < self.state.max_replicas]
        objects += [workload.revision_kind.build_stub("")] if workload.revision_kind else []
        violations = [*self.admission.violations, *(*self.policy.check_object(obj) for obj in objects)]
        for name, lifecycle_pod in self.lifecycle_pods.items():
            violations += (replace(violation, lifecycle_pod=name) for violation in lifecycle_pod.violations)
        return violations

    @cached_property
    def requires_rollout(self) -> bool:
        return self.state.requires_rollout

    @property
    def runs_deployer(self) -> bool:
        """Whether it starts or continues a revision, for which a DeploymentConfig runs its deployer pod."""
        return self.state.creates_revision or self.requires_rollout or self.state.awaits_deployer

    @property
    def creates_pods(self) -> bool:
        """Whether any pod has to pass admission, now or on the way to the autoscaler's maximum."""
        scales_up = self.state.max_replicas > self.retained_pods.count
        return self.requires_rollout or scales_up or bool(self.lifecycle_pods and self.runs_deployer)

    # Current usage.

    @cached_property
    def current_usage(self) -> ResourceVector:
        usage = self.active_usage + self._sum_live_usage(self.state.terminating_pods)
        return usage.add_multiple(self.revision_usage, self.state.active_runs)

    @cached_property
    def active_usage(self) -> ResourceVector:
        return self._sum_live_usage(self.state.active_pods)

    def _sum_live_usage(self, pods: Sequence[Pod]) -> ResourceVector:
        """Return the usage of `pods` and of the claims that they own."""
        index = self.policy.index
        claims = [
            *index.list_children(pod.ref, kind)
            for pod in pods
            if pod.spec.resource_claims or any(volume.ephemeral for volume in pod.spec.volumes)
            for kind in (kinds.CLAIM, kinds.RESOURCE_CLAIM)
        ]
        usage_counts = Counter(map(index.compute_usage, (*pods, *claims)))
        return sum_vectors(self.policy.to_vector(usage) * count for usage, count in usage_counts.items())

    def build_usage_sequence(self, pods: Sequence[Pod]) -> PodUsageSequence:
        def compute_pod_usage(pod: Pod) -> ResourceVector:
            usage = self.policy.to_vector(self.policy.index.compute_usage(pod))
            return usage + claim_usage if (claim_usage := self._compute_pod_claim_usage(pod.spec)) else usage

        return PodUsageSequence.from_usages(map(compute_pod_usage, pods))

    # Claims and revisions.

    def _compute_creation_usage(self, obj: Object) -> ResourceVector:
        return self.policy.to_vector(self.policy.compute_new_usage(obj))

    def _compute_pod_claim_usage(self, spec: PodSpec) -> ResourceVector:
        return sum_vectors(map(self._compute_creation_usage, self.policy.list_pod_claims(spec)))

    @cached_property
    def _claim_indexes(self) -> Sequence[tuple[Object, list[int]]]:
        """Each volume claim template, with the zero-based replica indexes whose claim exists."""
        workload = self.state.workload

        def list_indexes(template: Object) -> list[int]:
            if isinstance(workload, PodSetWorkload):
                return list(range(workload.claim_counts[template.name]))
            ordinals = self.policy.claim_ordinals.get(f"{template.name}-{workload.ref.name}", ())
            return sorted(ordinal - workload.first_ordinal for ordinal in ordinals if ordinal >= workload.first_ordinal)

        return [(template, list_indexes(template)) for template in workload.claim_templates]

    def compute_new_claim_usage(self, replicas: int) -> ResourceVector:
        """Return the usage of the claims that a StatefulSet has yet to create for `replicas`."""
        return sum_vectors(
            self._compute_creation_usage(template) * (replicas - bisect_left(indexes, replicas))
            for template, indexes in self._claim_indexes
        )

    @cached_property
    def revision_usage(self) -> ResourceVector:
        """One more object of its revision kind, such as a ReplicaSet."""
        kind = self.state.workload.revision_kind
        return self.policy.to_vector(compute_count_usage(kind)) if kind else ResourceVector()

    @cached_property
    def added_revision_usage(self) -> ResourceVector:
        """The growth of its revision history. A revision beyond the history limit replaces an old one."""
        state = self.state
        return self.revision_usage * (state.creates_revision and len(state.revisions) <= state.workload.history_limit)

    # Steady state.

    @cached_property
    def retained_pods(self) -> PodUsageSequence:
        """The live pods that no rollout replaces."""
        state = self.state
        retained_count = state.workload.strategy.partition if self.requires_rollout else None
        return self.build_usage_sequence([*state.outdated_pods[:retained_count], *state.updated_pods])

    def build_steady_pods(self, replicas: int) -> PodUsageSequence:
        pods, partition = self.retained_pods, min(replicas, self.state.workload.strategy.partition)
        if self.state.outdated_pods and pods.count < partition:  # lower ordinals are created from the old template
            pods = pods.scale_to(partition, self.build_usage_sequence(self.state.outdated_pods[:1]).total)
        return pods.scale_to(replicas, self.pod_usage)

    @property
    def next_pod_usage(self) -> ResourceVector:
        """The pod that a scale-up by one would add."""
        count = self.retained_pods.count
        return (self.build_steady_pods(count + 1).total - self.build_steady_pods(count).total).drop_non_positive()

    def compute_steady_usage(self, replicas: int) -> ResourceVector:
        usage = self.build_steady_pods(replicas).total
        return usage + self.compute_new_claim_usage(replicas) if self._claim_indexes else usage

    def compute_requested_usage(self, replicas: int) -> ResourceVector:
        """Return the steady usage at `replicas`, of only the keys in which it grows. Admission checks no others."""
        usage = self.compute_steady_usage(replicas)
        return usage.select_keys((usage - self.active_usage).drop_non_positive())

    @cached_property
    def final_usage(self) -> ResourceVector:
        """The usage after the apply and its rollout."""
        return self.compute_steady_usage(self.state.replicas) + self.added_revision_usage

    @cached_property
    def usage_delta(self) -> ResourceVector:
        return self.final_usage - self.current_usage

    def count_fitting_replicas(self, usage_budget: ResourceVector) -> int | None:
        """Return the most replicas whose steady state fits `usage_budget`, or None if no quota bounds them."""
        if self.violations:
            return 0
        usage_budget -= self.added_revision_usage
        # From this count on, no pod or claim exists yet, so every replica uses the same.
        claim_counts = (indexes[-1] + 1 for _, indexes in self._claim_indexes if indexes)
        base_count = max(self.retained_pods.count, self.state.workload.strategy.partition, *claim_counts)
        claim_usage = self.compute_new_claim_usage(base_count + 1) - self.compute_new_claim_usage(base_count)
        if not (replica_usage := (self.pod_usage + claim_usage).drop_non_positive()):
            return None
        available = usage_budget - self.compute_steady_usage(base_count)
        if (added_count := min(available[key] // amount for key, amount in replica_usage.items())) >= 0:
            return base_count + added_count

        def exceeds_budget(replicas: int) -> bool:
            return bool(self.compute_steady_usage(replicas).select_keys(replica_usage).compute_excess(usage_budget))

        return bisect_left(range(1, base_count + 1), True, key=exceeds_budget)
