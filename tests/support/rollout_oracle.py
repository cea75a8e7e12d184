"""The states in which a Deployment that is scaled up during its rollout can stop, by enumeration.

The controller scales the old ReplicaSet up too, so the old and new ReplicaSets race for quota and the final
pod counts vary between runs. This module is independent of the plugin's closed-form rollout model.
"""

from collections import Counter

from kubectl_quota.model.quantity import parse_quantity
from tests.support.reports import get_workload, list_causes


def compute_pod_usage(pod_spec):
    """Return the usage of the single-container `pod_spec`, by quota key."""
    requests = pod_spec["containers"][0]["resources"]["requests"]
    usage = {f"requests.{name}": parse_quantity(amount) for name, amount in requests.items()}
    return Counter(usage, pods=parse_quantity("1"))


def list_final_states(old_deployment, new_deployment, usage_budget):
    """Return every (new pods, old pods) at which the update to `new_deployment` can make no more progress.

    `usage_budget` maps each quota key to the hard limit minus the usage of other workloads.
    """
    old_spec, new_spec = old_deployment["spec"], new_deployment["spec"]
    old_usage, new_usage = (compute_pod_usage(spec["template"]["spec"]) for spec in (old_spec, new_spec))
    replicas = new_spec["replicas"]
    min_available = replicas - _resolve_max_unavailable(new_spec)

    def fits_quota(new_count, old_count):
        return all(
            new_count * new_usage[key] + old_count * old_usage[key] <= limit for key, limit in usage_budget.items()
        )

    states = {(replicas, 0)} if fits_quota(replicas, 0) else set()
    for new_count in range(replicas):
        desired_old = max(0, min_available - new_count)
        for old_count in range(min(old_spec["replicas"], desired_old), desired_old + 1):
            # The original pods may exceed a quota that was created after them.
            is_reachable = fits_quota(new_count, old_count) or (new_count == 0 and old_count <= old_spec["replicas"])
            is_old_blocked = old_count == desired_old or not fits_quota(new_count, old_count + 1)
            if is_reachable and is_old_blocked and not fits_quota(new_count + 1, old_count):
                states.add((new_count, old_count))
    return states


def assert_race_prediction(report, old_deployment, new_deployment, usage_budget, observed_states):
    """Assert that `report` and `observed_states`, each a (new pods, old pods), agree as far as the race allows.

    The predicted and observed counts must be final states. With a `rollout-race` finding, both completing
    and getting stuck must be possible; without one, every run must complete or get stuck as predicted.
    """
    final_states = list_final_states(old_deployment, new_deployment, usage_budget)
    complete_state = new_deployment["spec"]["replicas"], 0
    rollout = get_workload(report, new_deployment["metadata"]["name"])["rollout"]
    predicted_state, is_stuck = (rollout["newPods"], rollout["oldPods"]), rollout["outcome"] == "stuck"
    assert {predicted_state, *observed_states} <= final_states
    assert is_stuck == (predicted_state != complete_state)
    if "rollout-race" in list_causes(report):
        assert report["verdict"] == ("blocked" if is_stuck else "at-risk")
        assert {complete_state} < final_states
    else:
        assert (report["verdict"] == "blocked") == is_stuck
        assert {state != complete_state for state in observed_states} == {is_stuck}


def _resolve_max_unavailable(spec):
    strategy, replicas = spec.get("strategy", {}), spec["replicas"]
    if strategy.get("type") == "Recreate":
        return replicas
    limits = {"maxSurge": "25%", "maxUnavailable": "25%"} | strategy.get("rollingUpdate", {})
    value = limits["maxUnavailable"]
    max_unavailable = int(value.removesuffix("%")) * replicas // 100 if isinstance(value, str) else value
    return max_unavailable or int(limits["maxSurge"] in (0, "0%"))
