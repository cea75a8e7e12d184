"""Concurrent rollouts under one quota: the expected order of events, and a bounded search of the other orders.

Deleting a pod is never rejected and only releases quota, so an order of events is an order of pod creations. A
controller can back off for minutes, which makes every such order possible.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from math import prod
from typing import NamedTuple

from kubectl_quota.admission.resource_vector import ResourceVector, sum_vectors
from kubectl_quota.controllers.workload_demand import WorkloadDemand

MAX_STATES = 10_000
_MAX_SIMULATED_BATCHES = 2_000
# Work is counted in steps, so that a result does not depend on the machine. A step handles one quota key.
_MAX_STEPS = 1_200_000
_OVERHEAD_STEPS = 8
_BATCH_STEP_FACTOR = 20


class PodCounts(NamedTuple):
    new: int
    old: int = 0


type State = tuple[PodCounts, ...]
type StuckWorkloads = dict[WorkloadDemand, PodCounts]


class SearchBudget:
    """The steps that remain for one evaluation of a scenario and for the trials of its fixes."""

    def __init__(self) -> None:
        self._searches: dict[object, RolloutSearch] = {}
        self.reset_steps()

    def reset_steps(self) -> None:
        self.simulation_steps = self.search_steps = _MAX_STEPS

    def get_search(self, demands: Sequence[WorkloadDemand], available: ResourceVector) -> RolloutSearch:
        """Return the search of `demands` in `available`. A repeated one takes no steps."""
        key = tuple(demands), frozenset(available.items())
        if key not in self._searches:
            self._searches[key] = RolloutSearch(demands, available, self)
        return self._searches[key]


class _Controller:
    """The pod creations of one workload, which rolls or only scales."""

    def __init__(self, demand: WorkloadDemand) -> None:
        self.demand, state = demand, demand.state
        self._model = demand.rollout.model if demand.requires_rollout else None
        if model := self._model:
            self.target_count, self.batch_size = model.target_count, model.limits.batch_size
            self.start = self.delete_old_pods(PodCounts(model.new_pods.count, len(state.outdated_pods)))
            self.state_count = (model.target_count + 1) * (model.count_old_pods(self.start.new) - self.start.old + 1)
        else:
            self.target_count = self.batch_size = state.replicas
            self.start = PodCounts(min(demand.retained_pods.count, state.replicas))
            self.state_count = state.replicas - self.start.new + 1
        self._get_usage = cache(self._compute_unfinished_usage)

    def _compute_unfinished_usage(self, counts: PodCounts) -> ResourceVector:
        if self._model:
            return self._model.compute_usage(*counts)
        return self.demand.compute_steady_usage(counts.new) + self.demand.added_revision_usage

    def compute_usage(self, counts: PodCounts) -> ResourceVector:
        return self.demand.final_usage if self.is_finished(counts) else self._get_usage(counts)

    def is_finished(self, counts: PodCounts) -> bool:
        return counts.new >= self.target_count

    def count_desired_old_pods(self, new_count: int) -> int:
        return self._model.count_old_pods(new_count) if self._model else 0

    def delete_old_pods(self, counts: PodCounts) -> PodCounts:
        kept_count = self._model.partition if self._model and self.is_finished(counts) else counts.old
        return PodCounts(counts.new, min(counts.old, kept_count, self.count_desired_old_pods(counts.new)))

    def list_creations(self, counts: PodCounts, batch_size: int = 1) -> Iterator[tuple[str, range]]:
        """Yield each field of `counts` that the controller raises next, with the values that it passes through."""
        if not self.is_finished(counts):
            yield "old", range(counts.old + 1, self.count_desired_old_pods(counts.new) + 1)
            yield "new", range(counts.new + 1, min(self.target_count, counts.new + batch_size) + 1)

    def compute_request(self, counts: PodCounts, field: str, value: int) -> ResourceVector:
        """Return the usage that admission adds when `field` of `counts` rises to `value`."""
        return self._get_usage(counts._replace(**{field: value})) - self._get_usage(counts)


class RolloutSearch:
    def __init__(self, demands: Sequence[WorkloadDemand], available: ResourceVector, budget: SearchBudget) -> None:
        """`available` is the quota beside the current usage of `demands`, which are in the order of the apply."""
        self._controllers = list(map(_Controller, demands))
        self._initial_available, self._budget = available, budget
        self._move_steps = _OVERHEAD_STEPS + len({*demand.rollout.required_quota for demand in demands})
        self._total = available + sum_vectors(demand.current_usage for demand in demands)
        self._start = tuple(controller.start for controller in self._controllers)

    def _compute_available(self, state: State) -> ResourceVector:
        pairs = zip(self._controllers, state, strict=True)
        return self._total - sum_vectors(controller.compute_usage(counts) for controller, counts in pairs)

    def _list_unfinished(self, state: State) -> StuckWorkloads:
        pairs = zip(self._controllers, state, strict=True)
        return {controller.demand: counts for controller, counts in pairs if not controller.is_finished(counts)}

    @cached_property
    def expected_outcome(self) -> StuckWorkloads | None:
        """The workloads that get stuck if each creates a batch in turn, or None if that takes too many steps."""
        state = self._start
        bisection_count = sum(max(1, controller.batch_size.bit_length()) for controller in self._controllers)
        batch_steps = _BATCH_STEP_FACTOR * bisection_count * self._move_steps
        for batch in range(min(_MAX_SIMULATED_BATCHES // len(state), self._budget.simulation_steps // batch_steps)):
            self._budget.simulation_steps -= batch_steps
            # The pods that are deleted at the start are still terminating during the first batch.
            available = self._compute_available(state) if batch else self._initial_available
            next_state = []
            for controller, counts in zip(self._controllers, state, strict=True):
                counts, available = _create_batch(controller, counts, available)
                next_state.append(controller.delete_old_pods(counts))
            if batch and tuple(next_state) == state:
                return self._list_unfinished(state)
            state = tuple(next_state)
        return None

    @cached_property
    def outcomes(self) -> list[StuckWorkloads] | None:
        """The stuck workloads, if any, of every state in which some order of events ends; None at a limit."""
        if prod(controller.state_count for controller in self._controllers) > MAX_STATES:
            return None
        list_moves, outcomes = cache(_list_moves), []
        visited, stack = {self._start}, [(self._start, self._compute_available(self._start))]
        while stack:
            if self._budget.search_steps <= 0:
                return None
            (state, available), is_final = stack.pop(), True
            for index, controller in enumerate(self._controllers):
                for counts, request, delta in list_moves(controller, state[index]):
                    self._budget.search_steps -= self._move_steps
                    if not request.compute_excess(available):
                        is_final, next_state = False, (*state[:index], counts, *state[index + 1 :])
                        if next_state not in visited:
                            self._budget.search_steps -= self._move_steps
                            visited.add(next_state)
                            stack.append((next_state, available - delta))
            if is_final:
                outcomes.append(self._list_unfinished(state))
        return outcomes


def _create_batch(
    controller: _Controller, counts: PodCounts, available: ResourceVector
) -> tuple[PodCounts, ResourceVector]:
    """Return `counts` and `available` after the controller has created as much of one batch as is admitted."""
    for field, values in list(controller.list_creations(counts, controller.batch_size)):

        def is_rejected(value: int) -> bool:
            return bool(controller.compute_request(counts, field, value).compute_excess(available))  # noqa: B023

        if admitted := values[: bisect_left(values, True, key=is_rejected)]:
            available -= controller.compute_request(counts, field, admitted[-1])
            counts = counts._replace(**{field: admitted[-1]})
    return counts, available


def _list_moves(controller: _Controller, counts: PodCounts) -> list[tuple[PodCounts, ResourceVector, ResourceVector]]:
    """Return each next creation: the counts after it, its request, and its net usage once old pods are deleted."""
    moves = []
    for field, values in controller.list_creations(counts):
        for value in values[:1]:
            after = controller.delete_old_pods(counts._replace(**{field: value}))
            delta = controller.compute_usage(after) - controller.compute_usage(counts)
            moves.append((after, controller.compute_request(counts, field, value), delta))
    return moves
