"""The update strategy of every kind, normalized to one type."""

from copy import replace
from itertools import pairwise

import msgspec

from kubectl_quota.model.extension_types import Canary, DeployerStrategy, RolloutStrategy
from kubectl_quota.model.quantity import divide_up
from kubectl_quota.model.workload_types import RollingUpdate, UpdateStrategy


class Strategy(msgspec.Struct, frozen=True):
    max_surge: int | str = 0
    max_unavailable: int | str = 0
    waits_for_termination: bool = False
    """Old pods are wholly gone before their replacements are created."""
    in_place: bool = False
    """maxUnavailable pods are deleted at once, and a rejected replacement halts all further deletion."""
    partition: int = 0
    overlap: int | str = 0
    """Old pods stay until this many new ones are up, as in a blue-green switch."""
    automatic: bool = True
    """A changed template replaces the running pods."""
    rounds_down: bool = False
    """With `in_place`, a percentage for maxUnavailable rounds down, and not up."""
    canary_weights: tuple[int, ...] = ()
    """The percentages of new pods at which a canary with no traffic routing waits."""


RECREATE = Strategy(max_unavailable="100%", waits_for_termination=True)
ON_DELETE = replace(RECREATE, automatic=False)
BLUE_GREEN = Strategy("100%", overlap="100%")


def build_deployment_strategy(strategy: UpdateStrategy) -> Strategy:
    return RECREATE if strategy.type == "Recreate" else _build_rolling_strategy(strategy.rolling_update)


def build_stateful_set_strategy(strategy: UpdateStrategy) -> Strategy:
    if strategy.type == "OnDelete":
        return ON_DELETE
    update = strategy.rolling_update
    unavailable = update.max_unavailable or 1
    return Strategy(
        0,
        unavailable,
        waits_for_termination=True,
        in_place=unavailable != 1,
        partition=update.partition,
        rounds_down=True,
    )


def build_daemon_set_strategy(strategy: UpdateStrategy) -> Strategy:
    if strategy.type == "OnDelete":
        return ON_DELETE
    rolling = _build_rolling_strategy(strategy.rolling_update, surge=0, unavailable=1)
    if _is_zero(rolling.max_surge):
        return replace(rolling, waits_for_termination=True, in_place=True)
    return Strategy(rolling.max_surge)


def build_deployment_config_strategy(strategy: DeployerStrategy) -> Strategy:
    """Normalize `strategy`. An omitted bound is 25% only if the other one is zero or omitted too."""
    if strategy.type != "Rolling":
        return RECREATE
    params = strategy.params
    return _build_rolling_strategy(
        params,
        surge="25%" if _is_zero(params.max_unavailable) else 0,
        unavailable="25%" if _is_zero(params.max_surge) else 0,
    )


def build_rollout_strategy(strategy: RolloutStrategy, replicas: int) -> Strategy:
    """Normalize `strategy`. With traffic routing, a canary ignores maxSurge and keeps old pods that get traffic."""
    canary = strategy.canary
    if strategy.blue_green:
        return BLUE_GREEN
    if not canary.traffic_routing:
        weights = tuple(step.set_weight for step in canary.steps if step.set_weight)
        return replace(_build_rolling_strategy(canary), canary_weights=weights)
    scales = [step.set_canary_scale for step in canary.steps]
    largest = max((scale.replicas for scale in scales), default=0)
    if largest > replicas:
        return replace(BLUE_GREEN, overlap=largest)
    # A scaled canary may be at full size before any traffic has left the old pods.
    if not canary.dynamic_stable_scale or any(scale.replicas or scale.weight for scale in scales):
        return BLUE_GREEN
    share = f"{_compute_overlap_percent(canary, canary.traffic_routing.max_traffic_weight, max(1, replicas))}%"
    return Strategy(share, overlap=share)


def list_surge_steps(strategy: Strategy, replicas: int) -> list[tuple[int, int]]:
    """Return the new and old pod counts of the canary steps that Argo Rollouts runs with `replicas` + 1 pods.

    It picks the split that is nearest to the weight (upstream: approximateWeightedCanaryStableReplicaCounts).
    """
    steps = []
    for weight in strategy.canary_weights if replicas and not _is_zero(strategy.max_surge) else ():
        ceiling, floor = divide_up(replicas * weight, 100), replicas * weight // 100
        options = [(ceiling, replicas)] if ceiling < replicas or weight == 100 else []
        for total in (replicas, replicas + 1):
            options += [(ceiling, total)] if total > replicas else []
            options += [(floor, total)] if floor and total * weight % 100 != 50 else []
        new_count, total = min(options, key=lambda option: abs(option[0] * 100 / option[1] - weight))
        if total > replicas:
            steps.append((new_count, total - new_count))
    return steps


def _compute_overlap_percent(canary: Canary, full_weight: int, replicas: int) -> int:
    """Return the peak surge of `canary`: new pods for a step's weight, beside old ones for the previous weight."""

    def count_pods(weight: int) -> int:
        return max(divide_up(weight * replicas, full_weight), min(canary.min_pods_per_replica_set, replicas))

    weights = [step.set_weight for step in canary.steps if step.set_weight is not None]
    steps = list(pairwise([0, *weights, full_weight]))
    jump = max(after - before for before, after in steps)
    extra = max(count_pods(after) + count_pods(full_weight - before) - replicas for before, after in steps)
    # The jump holds at any size. At this one, take a percentage that also rounds up to the exact pod count.
    exact = 100 * (extra - 1) // replicas + 1
    return min(100, max(divide_up(100 * jump, full_weight), exact))


def _build_rolling_strategy(
    update: RollingUpdate, surge: int | str = "25%", unavailable: int | str = "25%"
) -> Strategy:
    return Strategy(
        surge if update.max_surge is None else update.max_surge,
        unavailable if update.max_unavailable is None else update.max_unavailable,
    )


def _is_zero(value: int | str | None) -> bool:
    return value in (None, 0, "0", "0%")
