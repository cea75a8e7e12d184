"""The quota that one workload requires during the pending rollout, and during the next one."""

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from kubectl_quota.admission.resource_vector import ResourceVector, compute_elementwise_max, count_fitting_pods
from kubectl_quota.controllers.deployment_config import DEPLOYER, list_lifecycle_peaks
from kubectl_quota.controllers.rolling_update import PodUsageSequence, RollingUpdateModel, resolve_rollout_limits
from kubectl_quota.findings.report_schema import RolloutOutcome
from kubectl_quota.model import kinds
from kubectl_quota.model.workload import WorkloadType

if TYPE_CHECKING:
    from kubectl_quota.controllers.workload_demand import WorkloadDemand


class RolloutResult(NamedTuple):
    outcome: RolloutOutcome
    new_pods: int
    old_pods: int
    is_race: bool = False
    """Whether it finishes depends on which pods are admitted first."""


class RolloutDemand:
    def __init__(self, demand: WorkloadDemand) -> None:
        self._demand, self._state, self._strategy = demand, demand.state, demand.state.workload.strategy
        self._lifecycle_usages = {name: pod.pod_usage for name, pod in demand.lifecycle_pods.items()}
        self._restart_usages: dict[tuple[int, int], ResourceVector] = {}
        self._peak_growths: dict[int | None, ResourceVector] = {}

    def _compute_overhead(self, replicas: int, creates_revision: bool) -> ResourceVector:
        """Return the usage throughout a rollout besides the replicas: a revision, a deployer, extra canary pods."""
        overlap = self._strategy.overlap
        canary_count = max(0, overlap - replicas) if isinstance(overlap, int) else 0
        deployer = self._lifecycle_usages.get(DEPLOYER, ResourceVector())
        usage = deployer.add_multiple(self._demand.revision_usage, creates_revision)
        return usage.add_multiple(self._demand.pod_usage, canary_count)

    # The pending rollout.

    @cached_property
    def _overhead(self) -> ResourceVector:
        return self._compute_overhead(self._state.replicas, self._state.creates_revision)

    @cached_property
    def scales_old_replica_set(self) -> bool:
        """Whether a Deployment also scales its old ReplicaSet up to `replicas`, which races the new one."""
        state = self._state
        is_changed = state.creates_revision or state.replicas > (state.live_replicas or 0)
        has_replica_sets = state.workload.revision_kind == kinds.REPLICA_SET
        return self._demand.requires_rollout and has_replica_sets and is_changed and state.pod_count < state.replicas

    def _build_model(self, usage_budget: ResourceVector | None, early_count: int = 0) -> RollingUpdateModel:
        """Return the rollout after `early_count` new pods, and then the old ReplicaSet, have used `usage_budget`."""
        demand, state = self._demand, self._state
        new_pods, old_pods = map(demand.build_usage_sequence, (state.updated_pods, state.outdated_pods))
        new_pods = new_pods.scale_to(new_pods.count + early_count, demand.pod_usage)
        if self.scales_old_replica_set:
            old_usage, added_count = old_pods.runs[0][1], state.replicas - state.pod_count
            if usage_budget is not None:
                added_count = count_fitting_pods(old_usage, usage_budget - new_pods.total - old_pods.total, added_count)
            old_pods = PodUsageSequence([(added_count, old_usage), *old_pods.runs])

        def compute_other_usage(replicas: int) -> ResourceVector:
            has_claims = bool(state.workload.claim_templates)
            return self._overhead + demand.compute_new_claim_usage(replicas) if has_claims else self._overhead

        limits, partition = resolve_rollout_limits(self._strategy, state.replicas), self._strategy.partition
        if state.pod_count < state.replicas:  # a sync that fails to create a missing pod deletes none
            limits = limits._replace(initial_deletions=0)
        return RollingUpdateModel(
            state.replicas, limits, demand.pod_usage, new_pods, old_pods, partition, compute_other_usage
        )

    @cached_property
    def model(self) -> RollingUpdateModel:
        return self._build_model(None)

    @cached_property
    def non_rolling_usage(self) -> ResourceVector:
        """The quota that it requires apart from replacing pods: the steady state, and any lifecycle pods."""
        demand, replicas = self._demand, self._state.replicas
        requested = demand.compute_requested_usage(replicas)
        if self._state.awaits_missing_ordinals:
            missing_count = replicas - self._state.pod_count
            added = demand.compute_new_claim_usage(replicas).add_multiple(demand.pod_usage, missing_count)
            peak = (demand.active_usage + added).select_keys(added.drop_non_positive())
            return compute_elementwise_max([requested, peak])
        if not demand.runs_deployer:
            return requested
        steady_usage = demand.compute_steady_usage(replicas)
        peaks = list_lifecycle_peaks(self._lifecycle_usages, self._overhead, demand.active_usage, steady_usage)
        return compute_elementwise_max([requested + self._overhead, *peaks])

    @cached_property
    def required_quota(self) -> ResourceVector:
        """The usage budget in which it is certain to finish."""
        if not self._demand.requires_rollout:
            return self.non_rolling_usage
        return compute_elementwise_max([self.non_rolling_usage, self.model.required_quota])

    @cached_property
    def _waiting_usages(self) -> list[ResourceVector]:
        """The usage at each breakpoint and at the end. Any usage at which it waits for a pod lies between these."""
        demand = self._demand
        usages = [demand.final_usage + self._overhead - demand.added_revision_usage]
        if demand.requires_rollout:
            model = self.model
            usages += (model.compute_usage(count, model.count_old_pods(count)) for count in model.breakpoints)
        return usages

    @cached_property
    def released_usage(self) -> ResourceVector:
        """The most that it releases of its current usage, if only for a moment."""
        demand, state = self._demand, self._state
        max_unavailable = self.model.limits.max_unavailable if demand.requires_rollout else 0
        retained = demand.build_usage_sequence(state.active_pods).sum_first(max(0, state.replicas - max_unavailable))
        usages = retained, demand.final_usage, *self._waiting_usages
        return compute_elementwise_max(demand.current_usage - usage for usage in usages).drop_non_positive()

    @cached_property
    def max_stuck_usage(self) -> ResourceVector:
        """The largest usage at which it can stop, whether it finishes or not."""
        return compute_elementwise_max(self._waiting_usages)

    def can_finish(self, usage_budget: ResourceVector) -> bool:
        if not self.required_quota.compute_excess(usage_budget):
            return True
        # An old ReplicaSet that cannot scale all the way up may leave enough for the new one.
        if not self.scales_old_replica_set or self.non_rolling_usage.compute_excess(usage_budget):
            return False
        return self._build_model(usage_budget).find_blocking_pod_count(usage_budget) is None

    @cached_property
    def min_required_quota(self) -> ResourceVector:
        """The usage budget below which no order of events finishes, even if the old ReplicaSet adds no pod."""
        if not self.scales_old_replica_set:
            return self.required_quota
        return compute_elementwise_max([self.non_rolling_usage, self._build_model(ResourceVector()).required_quota])

    def compute_peak_usage(self, terminating_batches: int | None) -> ResourceVector:
        """Return the peak while the old pods of the last `terminating_batches` batches (None: all) still count."""
        if not self._demand.requires_rollout:
            return self.required_quota
        if self._strategy.waits_for_termination:
            # The replacement of a pod can arrive before the quota controller has released that pod's usage.
            deleted_count = max(self.model.limits.batch_size, self.model.limits.initial_deletions)
            uncounted = self.model.old_pods.sum_first(deleted_count * (terminating_batches is None))
            return self.required_quota + uncounted.select_keys(self.required_quota)
        peak = self.model.compute_peak_usage(terminating_batches, self._state.live_replicas or 0)
        return compute_elementwise_max([self.required_quota, peak])

    def compute_peak_growth(self, terminating_batches: int | None) -> ResourceVector:
        """Return the usage that the peak adds to that of the live pods."""
        if terminating_batches not in self._peak_growths:
            growth = self.compute_peak_usage(terminating_batches) - self._demand.active_usage
            self._peak_growths[terminating_batches] = growth.drop_non_positive()
        return self._peak_growths[terminating_batches]

    @property
    def initial_pod_count(self) -> int:
        """The pods that it creates as soon as it is applied, before any pod has started or stopped."""
        state = self._state
        pod_count = max(0, state.replicas - state.pod_count)
        if self._demand.requires_rollout and not self._strategy.waits_for_termination:
            pod_count = min(state.replicas - len(state.updated_pods), pod_count + self.model.limits.batch_size)
        return max(0, pod_count)

    def predict_result(self, usage_budget: ResourceVector) -> RolloutResult:
        """Return where the rollout ends in a constant `usage_budget`."""
        demand, state, overhead = self._demand, self._state, self._overhead
        model = self._build_model(usage_budget) if self.scales_old_replica_set else self.model
        initial_count = min(model.target_count, model.new_pods.count)
        cannot_start = (demand.active_usage + overhead).select_keys(overhead).compute_excess(usage_budget)
        if cannot_start or any(pod.violations for pod in demand.lifecycle_pods.values()):
            return RolloutResult("stuck", initial_count, len(state.outdated_pods))
        is_rejected = demand.violations and initial_count < model.target_count
        blocking_count = initial_count if is_rejected else model.find_blocking_pod_count(usage_budget)
        is_race = False
        if self.scales_old_replica_set and not demand.violations:
            first_batch = min(model.limits.max_surge + model.limits.max_unavailable, state.replicas - initial_count)
            early_count = count_fitting_pods(demand.pod_usage, usage_budget - demand.active_usage, max(0, first_batch))
            other_count = self._build_model(usage_budget, early_count).find_blocking_pod_count(usage_budget)
            is_race = (blocking_count is None) != (other_count is None)
        if blocking_count is not None:
            return RolloutResult("stuck", blocking_count, model.count_old_pods(blocking_count), is_race)
        old_count = min(model.partition, state.replicas)
        if self.non_rolling_usage.compute_excess(usage_budget):
            return RolloutResult("stuck", model.target_count, old_count)
        is_throttled = self.compute_peak_usage(1).compute_excess(usage_budget)
        return RolloutResult("throttled" if is_throttled else "clean", model.target_count, old_count, is_race)

    # The next rollout.

    def compute_restart_usage(self, replicas: int, terminating_batches: int = 0) -> ResourceVector:
        """Return the budget in which `replicas` pods can be replaced: at all (0), or with no rejection (1)."""
        key = replicas, terminating_batches
        if key not in self._restart_usages:
            self._restart_usages[key] = self._compute_restart_usage(*key)
        return self._restart_usages[key]

    def _compute_restart_usage(self, replicas: int, terminating_batches: int) -> ResourceVector:
        demand = self._demand
        if self._state.workload.type != WorkloadType.REPLICATED or not replicas:
            return ResourceVector()
        old_pods, overhead = demand.build_steady_pods(replicas), self._compute_overhead(replicas, creates_revision=True)
        limits = resolve_rollout_limits(self._strategy, replicas)
        model = RollingUpdateModel(
            replicas, limits, demand.pod_usage, PodUsageSequence(), old_pods, compute_other_usage=lambda _: overhead
        )
        peaks = [model.required_quota]
        peaks += list_lifecycle_peaks(self._lifecycle_usages, overhead, old_pods.total, demand.pod_usage * replicas)
        if terminating_batches and not self._strategy.waits_for_termination:
            peaks.append(model.compute_peak_usage(terminating_batches, replicas))
        peak = compute_elementwise_max(peaks)
        return peak + (demand.added_revision_usage + demand.compute_new_claim_usage(replicas)).select_keys(peak)

    def predict_restart(self, usage_budget: ResourceVector) -> RolloutOutcome | None:
        """Return the outcome of a restart after the apply, or None if the workload has no pods to restart."""
        replicas = self._state.replicas
        if self._state.workload.type != WorkloadType.REPLICATED or not replicas:
            return None
        if self._demand.violations or self.compute_restart_usage(replicas).compute_excess(usage_budget):
            return "stuck"
        return "throttled" if self.compute_restart_usage(replicas, 1).compute_excess(usage_budget) else "clean"
