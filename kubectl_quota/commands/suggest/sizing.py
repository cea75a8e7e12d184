"""The hard limits that a scenario needs."""

import heapq
from collections.abc import Iterable, Iterator
from copy import replace
from fractions import Fraction
from math import ceil
from typing import NamedTuple

from kubectl_quota.admission.resource_vector import ResourceVector, compute_elementwise_max, sum_vectors
from kubectl_quota.controllers.workload_demand import WorkloadDemand
from kubectl_quota.evaluation.evaluator import evaluate_scenario
from kubectl_quota.evaluation.scenario import Scenario
from kubectl_quota.findings.message import Message
from kubectl_quota.findings.messages.suggest import LimitTerms
from kubectl_quota.model.quantity import ONE, Quantity, build_quantity, is_bytes, is_cpu, round_up
from kubectl_quota.remediation.quota_increase import compute_quota_increase

_CPU_STEPS = (10, 50, 100, 500, ONE, 5 * ONE, 10 * ONE)
_BYTE_STEPS = tuple(2**power * ONE for power in (20, 24, 26, 27, 28, 29, 30, 33, 35))
_COUNT_STEPS = (ONE, 5 * ONE, 10 * ONE)
_MIN_STEPS_PER_VALUE = 8  # so that rounding up adds at most an eighth


class HardLimit(NamedTuple):
    key: str
    amount: Quantity
    reason: Message


class _Surge(NamedTuple):
    amount: int
    workloads: list[str]
    is_hook: bool = False


class QuotaSizer:
    """The usage of a scenario whose only quota has hard limits of zero."""

    def __init__(self, scenario: Scenario, concurrent_rollouts: int | None) -> None:
        """`concurrent_rollouts` is how many workloads roll out at the same time; None stands for all."""
        self._quota, self._concurrent_rollouts = scenario.policy.quotas[0], concurrent_rollouts or len(scenario.demands)
        result = evaluate_scenario(replace(scenario, check_future_rollouts=False))
        self._autoscaling_growth = sum_vectors(result.autoscaling_growth.values())
        growths = {str(demand.state.ref): _compute_growth(demand) for demand in scenario.demands}
        pending_usage = sum_vectors(pending for pending, _ in growths.values())
        self._steady_usage = self._autoscaling_growth + pending_usage - result.final_available
        self._rollout_surges = {name: surge for name, (_, surge) in growths.items()}
        self._hook_usages = {
            str(demand.state.label): demand.job.compute_run_usage(demand.state.replicas)
            for hook in scenario.hooks
            if hook.when == "on-demand" and (demand := hook.demand)
        }
        self._surges = {key: self._select_surge(key) for key in self._quota.hard}
        surge = ResourceVector({(self._quota.ref, key): surge.amount for key, surge in self._surges.items()})
        sized = replace(scenario, quota_increase=self._steady_usage + surge)
        increase = compute_quota_increase(sized, evaluate_scenario(sized).findings, warnings=True)
        self._release_usage = increase.amounts if increase else ResourceVector()

    def compute_limits(self, keys: Iterable[str], headroom_percent: float) -> Iterator[HardLimit]:
        for key in keys:
            resource_key, surge = (self._quota.ref, key), self._surges[key]
            terms = LimitTerms(
                resource=key,
                steady_usage=self._steady_usage[resource_key],
                is_autoscaled=bool(self._autoscaling_growth[resource_key]),
                surge=surge.amount,
                surging_workloads=surge.workloads,
                surge_is_hook=surge.is_hook,
                release_usage=self._release_usage[resource_key],
                headroom_percent=headroom_percent,
            )
            total = terms.steady_usage + terms.surge + terms.release_usage
            with_headroom = ceil(total * (1 + Fraction(str(headroom_percent)) / 100))
            yield HardLimit(key, round_hard_limit(key, with_headroom), terms)

    def _select_surge(self, key: str) -> _Surge:
        """Return the largest concurrent rollouts in `key`, or else a larger hook, which never runs beside them."""
        resource_key = self._quota.ref, key
        amounts = {name: surge[resource_key] for name, surge in self._rollout_surges.items() if surge[resource_key]}
        largest = heapq.nlargest(self._concurrent_rollouts, amounts, key=amounts.__getitem__)
        hooks = (_Surge(usage[resource_key], [name], is_hook=True) for name, usage in self._hook_usages.items())
        return max([_Surge(sum(amounts[name] for name in largest), largest), *hooks], key=lambda surge: surge.amount)


def _compute_growth(demand: WorkloadDemand) -> tuple[ResourceVector, ResourceVector]:
    """Return what `demand` adds to its pods at maxReplicas, and what an unthrottled rollout adds to that.

    The first is a Job's run, or pods that are larger once re-created, as they are under a new default.
    """
    state = demand.state
    if state.workload.is_batch:
        return demand.job.usage_delta, ResourceVector()
    variants = [demand]
    if demand.active_usage != demand.pod_usage * state.pod_count or state.outdated_pods:
        variants.append(WorkloadDemand(replace(state, updated_pods=(), outdated_pods=()), demand.policy))
    steady_usages = [variant.compute_steady_usage(state.max_replicas) for variant in variants]
    steady_usage = compute_elementwise_max(steady_usages)
    peak_usage = compute_elementwise_max(
        variant.rollout.compute_restart_usage(state.max_replicas, terminating_batches=1) for variant in variants
    )
    return steady_usage - steady_usages[0], (peak_usage - steady_usage).drop_non_positive()


def round_hard_limit(key: str, amount: int) -> Quantity:
    steps = _CPU_STEPS if is_cpu(key) else _BYTE_STEPS if is_bytes(key) else _COUNT_STEPS
    step = max((step for step in steps if step * _MIN_STEPS_PER_VALUE <= amount), default=steps[0])
    return build_quantity(key, round_up(amount, step))
