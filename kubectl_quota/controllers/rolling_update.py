"""The rolling update rule: maxSurge, maxUnavailable, and the usage at each step.

With `k` new pods available, a controller keeps `replicas - maxUnavailable - k` old pods and creates the next
new one. Usage is linear in `k` between a few breakpoints, so no loop here runs once for each pod.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import accumulate, groupby
from typing import NamedTuple

import msgspec

from kubectl_quota.admission.resource_vector import ResourceVector, compute_elementwise_max
from kubectl_quota.model.quantity import divide_up
from kubectl_quota.model.update_strategy import Strategy, list_surge_steps


class PodUsageSequence:
    """The usage of pods in retention order (the last is deleted first), stored as runs of equal pods."""

    def __init__(self, runs: Iterable[tuple[int, ResourceVector]] = ()) -> None:
        self.runs = [run for run in runs if run[0] > 0]
        self.offsets = [0, *accumulate(pod_count for pod_count, _ in self.runs)]
        self._prefix_sums = [ResourceVector()]
        for pod_count, usage in self.runs:
            self._prefix_sums.append(self._prefix_sums[-1].add_multiple(usage, pod_count))
        self.count, self.total = self.offsets[-1], self._prefix_sums[-1]

    @classmethod
    def from_usages(cls, usages: Iterable[ResourceVector]) -> PodUsageSequence:
        return cls((len(list(run)), usage) for usage, run in groupby(usages))

    def sum_first(self, pod_count: int) -> ResourceVector:
        if pod_count >= self.count:
            return self.total
        index = bisect_right(self.offsets, pod_count) - 1
        return self._prefix_sums[index].add_multiple(self.runs[index][1], pod_count - self.offsets[index])

    def scale_to(self, pod_count: int, added_usage: ResourceVector) -> PodUsageSequence:
        """Return the sequence truncated to `pod_count`, or extended with pods that use `added_usage`."""
        if pod_count == self.count:
            return self
        runs = zip(self.runs, self.offsets, strict=False)
        retained = [(min(length, pod_count - offset), usage) for (length, usage), offset in runs]
        return PodUsageSequence([*retained, (pod_count - self.count, added_usage)])


class RolloutLimits(NamedTuple):
    max_surge: int
    max_unavailable: int
    """Negative if that many more new pods must be available before the first old pod is deleted."""
    initial_deletions: int = 0
    """The old pods that are deleted at the start, if more than `max_unavailable`."""
    canary_steps: tuple[tuple[int, int], ...] = ()
    """The counts of new and old pods that must run together before more old pods are deleted."""

    @property
    def batch_size(self) -> int:
        """The new pods that can be starting at one time."""
        return max(1, self.max_surge + self.max_unavailable)


def resolve_rollout_limits(strategy: Strategy, replicas: int) -> RolloutLimits:
    """Return the percentages of `strategy` as pod counts (upstream: ResolveFenceposts)."""

    def resolve_count(value: int | str, round_up: bool) -> int:
        if isinstance(value, int) or not value.endswith("%"):
            return int(value)
        hundredths = int(value[:-1]) * replicas
        return divide_up(hundredths, 100) if round_up else hundredths // 100

    max_surge = resolve_count(strategy.max_surge, round_up=True)
    if overlap := resolve_count(strategy.overlap, round_up=True):
        return RolloutLimits(max_surge, 1 - min(overlap, max(replicas, 1)))
    round_up = strategy.in_place and not strategy.rounds_down
    max_unavailable = min(replicas, resolve_count(strategy.max_unavailable, round_up))
    if strategy.in_place:  # the next old pod is deleted only after all deleted pods have been replaced
        return RolloutLimits(0, 1, initial_deletions=max_unavailable)
    steps = tuple(list_surge_steps(strategy, replicas))
    return RolloutLimits(max_surge, max_unavailable if max_surge or max_unavailable else 1, canary_steps=steps)


class RollingUpdateModel(msgspec.Struct, frozen=True, dict=True):
    replicas: int
    limits: RolloutLimits
    pod_usage: ResourceVector
    new_pods: PodUsageSequence
    """The pods that already run the new template."""
    old_pods: PodUsageSequence
    partition: int = 0
    compute_other_usage: Callable[[int], ResourceVector] = lambda _: ResourceVector()
    """The usage of claims, a revision and a deployer pod, by the number of replicas created so far."""

    @property
    def target_count(self) -> int:
        """The number of new pods at which the rollout is complete."""
        return max(0, self.replicas - self.partition)

    def count_old_pods(self, new_count: int) -> int:
        """Return how many old pods the controller keeps while `new_count` new pods are available."""
        deleted_count = max(self.limits.initial_deletions, self.limits.max_unavailable + new_count)
        retained_counts = (old for new, old in self.limits.canary_steps if new_count < new)
        kept_count = max(self.partition, self.replicas - deleted_count, *retained_counts)
        return min(self.old_pods.count, kept_count, self.replicas)

    def compute_usage(self, new_count: int, old_count: int) -> ResourceVector:
        created_count = max(0, new_count - self.new_pods.count)
        usage = self.new_pods.sum_first(new_count).add_multiple(self.pod_usage, created_count)
        replica_count = min(self.replicas, self.old_pods.count + new_count)
        return usage + self.old_pods.sum_first(old_count) + self.compute_other_usage(replica_count)

    def _compute_step_usage(self, new_count: int) -> ResourceVector:
        """Return the usage that admission checks for the pod that follows `new_count` new pods."""
        return self.compute_usage(new_count + 1, self.count_old_pods(new_count)).select_keys(self.requested_keys)

    @cached_property
    def requested_keys(self) -> ResourceVector:
        return self.pod_usage + self.compute_other_usage(self.replicas)

    @cached_property
    def breakpoints(self) -> list[int]:
        """The counts of new pods between which usage is linear."""
        min_available = self.replicas - self.limits.max_unavailable
        old_counts = (*self.old_pods.offsets, self.partition, self.replicas - self.limits.initial_deletions)
        new_counts = (self.new_pods.count, self.target_count - 1, *(min_available - count for count in old_counts))
        for new, old in self.limits.canary_steps:
            new_counts += (new - 1, new, min_available - old)
        return sorted({count for count in new_counts if self.new_pods.count <= count < self.target_count})

    @cached_property
    def required_quota(self) -> ResourceVector:
        """The smallest usage budget in which the rollout finishes."""
        return compute_elementwise_max(map(self._compute_step_usage, self.breakpoints))

    def find_blocking_pod_count(self, usage_budget: ResourceVector) -> int | None:
        """Return the number of new pods at which the rollout stops in `usage_budget`, or None if it finishes."""
        if not self.required_quota.compute_excess(usage_budget):
            return None

        def is_blocked(new_count: int) -> bool:
            return bool(self._compute_step_usage(new_count).compute_excess(usage_budget))

        start = self.new_pods.count
        for end in self.breakpoints:
            if is_blocked(end):
                return start + bisect_left(range(start, end), True, key=is_blocked)
            start = end
        return None

    def compute_peak_usage(self, terminating_batches: int | None, live_replicas: int) -> ResourceVector:
        """Return the peak while the old pods of the last `terminating_batches` batches (None: all) still count."""
        old_pods = self.old_pods.scale_to(max(live_replicas, self.old_pods.count), self.old_pods.runs[-1][1])
        batch_size, lag = self.limits.batch_size, terminating_batches or 0
        last_batch = divide_up(self.target_count, batch_size) - 1

        def compute_batch_usage(batch: int) -> ResourceVector:
            is_stopped = terminating_batches is not None and batch >= lag
            old_count = self.count_old_pods(batch_size * (batch - lag)) if is_stopped else old_pods.count
            new_count = min(self.target_count, batch_size * (batch + 1))
            return self.compute_usage(new_count, 0) + old_pods.sum_first(old_count)

        batches = {0, lag - 1, last_batch - 1, last_batch}
        batches.update(count // batch_size + lag + offset for count in self.breakpoints for offset in (0, 1))
        peak = compute_elementwise_max(compute_batch_usage(batch) for batch in batches if 0 <= batch <= last_batch)
        return peak.select_keys(self.requested_keys)
