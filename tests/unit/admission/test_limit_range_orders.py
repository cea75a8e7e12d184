"""Verdicts under more LimitRanges than are permuted, compared with the verdicts for each of their orders."""

from itertools import permutations

import pytest

from tests.support.builders import build_container, build_deployment, build_limit_range
from tests.support.cli_runner import run_snapshot_whatif
from tests.support.oracle import SeededRandom
from tests.support.state_builders import build_quota_snapshot


def compute_verdict(items, hard_cpu="100", **pod_fields):
    limit_ranges = (build_limit_range(f"item-{index}", **item) for index, item in enumerate(items))
    manifest = build_deployment(fields={"strategy": {"type": "Recreate"}}, **pod_fields)
    return run_snapshot_whatif(build_quota_snapshot({"requests.cpu": hard_cpu}, *limit_ranges), manifest)["verdict"]


def build_default_limits(*amounts):
    return [{"default": {"cpu": f"{amount}m"}} for amount in amounts]


LIMITS = build_default_limits(100, 200, 400, 700, 800)
RATIO = {"default": {"cpu": "900m"}, "maxLimitRequestRatio": {"cpu": "2"}}
# The init container's default adds nothing to the pod's totals.
INIT_CONTAINER = {"spec": {"initContainers": [build_container("init")]}, "cpu": "1", "limits": {"cpu": "1"}}


@pytest.mark.parametrize(
    ("items", "pod_fields", "expected_verdict"),
    [
        pytest.param([*LIMITS, RATIO], {"cpu": "1", "limits": {"cpu": "1"}}, "fits", id="no default is used"),
        pytest.param(build_default_limits(100, 200) * 4, INIT_CONTAINER, "fits", id="duplicate items"),
        pytest.param([*LIMITS, {"min": {"cpu": "900m"}}], {}, "at-risk", id="one default is in bounds"),
        pytest.param([*LIMITS, RATIO], {"cpu": "300m"}, "at-risk", id="only a middle default is admitted"),
        pytest.param([*LIMITS, RATIO], {"cpu": "1"}, "blocked", id="every default is below the request"),
        pytest.param([*LIMITS, RATIO], {"hard_cpu": "50m"}, "blocked", id="every default exceeds the quota"),
    ],
)
def test_verdict_holds_for_every_order(items, pod_fields, expected_verdict):
    assert compute_verdict(items, **pod_fields) == expected_verdict


def generate_item(rng):
    request = rng.randint(1, 6) * 100
    item = {"defaultRequest": request} | ({"default": request * rng.randint(1, 2)} if rng.draw_boolean(0.6) else {})
    return item | ({"min": request} if rng.draw_boolean(0.15) else {})


@pytest.mark.parametrize("seed", range(2))
def test_fits_only_if_all_orders_are_admitted_and_blocked_only_if_none_is(seed):
    rng = SeededRandom(seed)
    for _ in range(25):
        items, hard = [generate_item(rng) for _ in range(7)], rng.randint(2, 8) * 100
        written_request = rng.choose_one(None, rng.randint(1, 9) * 100)
        minimum, admissions = max(item.get("min", 0) for item in items), set()
        for first, second in permutations(items, 2):  # the first sets the request, and the next with one the limit
            request = written_request or first["defaultRequest"]
            if limit := first.get("default") or second.get("default"):
                admissions.add(minimum <= request <= min(limit, hard))
        verdict = compute_verdict(
            [{field: {"cpu": f"{amount}m"} for field, amount in item.items()} for item in items],
            f"{hard}m",
            cpu=written_request and f"{written_request}m",
        )
        assert admissions == {"fits": {True}, "blocked": {False}}.get(verdict, admissions), (items, hard, verdict)
