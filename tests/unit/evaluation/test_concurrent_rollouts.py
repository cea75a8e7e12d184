"""Concurrent rollouts against an exhaustive pod-by-pod model of the Deployment controller."""

from typing import NamedTuple

import pytest

from kubectl_quota.evaluation import rollout_search
from kubectl_quota.model.quantity import parse_quantity
from tests.support.builders import build_deployment, build_job, build_pod, build_rolling_update
from tests.support.cli_runner import run_json_report
from tests.support.oracle import SeededRandom
from tests.support.reports import get_finding, get_fix, get_quota_rows, list_causes
from tests.support.state_builders import build_deployment_tree, build_owned_pods, build_quota_snapshot


class Rollout(NamedTuple):
    old_replicas: int
    replicas: int
    old_cpu: int
    new_cpu: int
    max_unavailable: int = 0
    max_surge: int = 1


def run_whatif(rollouts, hard, *manifests):
    def build_workload(index, rollout, replicas, cpu, image):
        strategy = build_rolling_update(rollout.max_surge, rollout.max_unavailable)
        return build_deployment(f"w{index}", replicas, strategy, cpu=f"{cpu}m", image=image)

    pairs = list(enumerate(rollouts))
    live = [*build_deployment_tree(build_workload(i, r, r.old_replicas, r.old_cpu, "old")) for i, r in pairs]
    updates = [build_workload(index, rollout, rollout.replicas, rollout.new_cpu, "new") for index, rollout in pairs]
    snapshot = build_quota_snapshot({"requests.cpu": f"{hard}m"}, *live)
    return run_json_report("whatif", manifests=[*updates, *manifests], snapshot=snapshot)


def list_outcomes(rollouts, hard):
    """Return whether the release is complete, for each state in which no controller can create or delete a pod."""
    start = tuple((0, rollout.old_replicas) for rollout in rollouts)
    visited, stack, outcomes = {start}, [start], set()
    while stack:
        state = stack.pop()
        used = sum(new * r.new_cpu + old * r.old_cpu for (new, old), r in zip(state, rollouts, strict=True))
        next_states = []
        for index, ((new, old), rollout) in enumerate(zip(state, rollouts, strict=True)):
            desired_old = max(0, rollout.replicas - rollout.max_unavailable - new)
            moves = {
                (new, old - 1): old > desired_old,
                (new, old + 1): old < desired_old and used + rollout.old_cpu <= hard,
                (new + 1, old): new < rollout.replicas and used + rollout.new_cpu <= hard,
            }
            next_states += [
                (*state[:index], move, *state[index + 1 :]) for move, is_possible in moves.items() if is_possible
            ]
        if not next_states:
            outcomes.add(state == tuple((rollout.replicas, 0) for rollout in rollouts))
        stack += set(next_states) - visited
        visited.update(next_states)
    return outcomes


def generate_rollout(rng):
    replicas = rng.randint(1, 4)
    new_replicas = rng.choose_one(replicas, replicas, rng.randint(1, 5))
    return Rollout(replicas, new_replicas, rng.randint(1, 4) * 100, rng.randint(1, 4) * 100, rng.choose_one(0, 0, 1))


@pytest.mark.parametrize("seed", range(8))
def test_findings_match_exhaustive_model_and_printed_increase_is_enough(seed):
    rng = SeededRandom(seed)
    for _ in range(12):
        rollouts = [generate_rollout(rng) for _ in range(rng.randint(2, 3))]
        old_usage, new_usage = (
            sum(r.old_replicas * r.old_cpu for r in rollouts),
            sum(r.replicas * r.new_cpu for r in rollouts),
        )
        hard = max(old_usage, new_usage + rng.choose_one(-100, 0, 0, 100, 200))
        report = run_whatif(rollouts, hard)
        findings = [finding for finding in report["findings"] if finding["stage"] == "rollout"]
        stuck = [
            finding for finding in findings if finding["severity"] == "error" or finding["cause"] == "rollout-race"
        ]
        is_certain = any(finding["cause"] == "exceeded-quota" for finding in stuck)
        assert list_outcomes(rollouts, hard) == ({False} if is_certain else {False, True} if stuck else {True}), (
            rollouts,
            hard,
        )
        if stuck:
            command = next(fix["command"] for fix in stuck[0]["fixes"] if fix["action"] == "raise the quota")
            assert list_outcomes(rollouts, parse_quantity(command.split('"')[-2])) == {True}, (rollouts, hard)


def test_rollout_finishes_on_quota_that_another_releases_midway():
    report = run_whatif([Rollout(2, 2, 300, 100), Rollout(4, 4, 100, 200, max_unavailable=1)], 1000)
    assert (report["verdict"], list_causes(report, "error")) == ("at-risk", [])


def test_during_rollout_is_joint_peak():
    report = run_whatif([Rollout(1, 1, 100, 100)] * 4, 800)
    assert (report["verdict"], get_quota_rows(report)["requests.cpu"]["duringRollout"]) == ("fits", "800m")
    assert list_causes(run_whatif([Rollout(1, 1, 100, 100)] * 4, 700)) == ["rollouts-queue"]


def test_search_cap_is_reported_and_verdict_is_not_fits():
    replicas = 200
    report = run_whatif(
        [Rollout(replicas, replicas, 100, 200), Rollout(replicas, replicas, 200, 100)], 300 * replicas + 300
    )
    assert report["verdict"] != "fits"
    assert "Not every order of events" in " ".join(get_finding(report, "rollout-race")["details"])


def test_exhausted_search_budget_gives_a_race_and_an_increase_that_is_enough(monkeypatch):
    rollouts = [Rollout(9, 9, 100, 200), Rollout(9, 9, 200, 100)]
    assert "rollout-race" not in list_causes(run_whatif(rollouts, 3000))
    monkeypatch.setattr(rollout_search, "_MAX_STEPS", 500)
    finding = get_finding(run_whatif(rollouts, 3000), "rollout-race")
    assert (finding["severity"], "Not every order of events" in " ".join(finding["details"])) == ("warning", True)
    hard = parse_quantity(get_fix(finding, "raise the quota")["command"].split('"')[-2])
    assert list_outcomes(rollouts, hard) == {True}


def test_search_of_the_final_verdict_has_the_whole_budget(monkeypatch):
    """The running Job causes a second evaluation, and the budget is enough for only one search."""
    cpus = {"a": ("100m", "200m"), "b": ("200m", "100m")}
    live = [*build_deployment_tree(build_deployment(name, 9, cpu=old)) for name, (old, _) in cpus.items()]
    job = build_job(cpu="100m") | {"status": {"active": 1}}
    snapshot = build_quota_snapshot({"requests.cpu": "3"}, *live, job, *build_owned_pods(job, 1, cpu="100m"))
    manifests = [build_deployment(name, 9, build_rolling_update(1, 0), cpu=new) for name, (_, new) in cpus.items()]
    monkeypatch.setattr(rollout_search, "_MAX_STEPS", 2000)
    causes = list_causes(run_json_report("whatif", snapshot=snapshot, manifests=manifests))
    assert causes
    assert "rollout-race" not in causes


@pytest.mark.parametrize(("is_first", "verdict"), [(True, "at-risk"), (False, "blocked")])
def test_bare_pod_is_rejected_if_earlier_workload_takes_its_quota(is_first, verdict):
    live = build_deployment_tree(build_deployment("blue", 2, cpu="300m"))
    manifests = [build_deployment("blue", 0, cpu="300m"), build_deployment("green", 1, cpu="300m")]
    manifests.insert(0 if is_first else 2, build_pod("smoke", cpu="300m"))
    report = run_json_report("whatif", manifests=manifests, snapshot=build_quota_snapshot({"requests.cpu": 1}, *live))
    assert report["verdict"] == verdict


def test_job_that_starts_before_rollout_has_grown_is_race_warning():
    report = run_whatif([Rollout(4, 4, 100, 200, max_unavailable=1, max_surge=0)], 800, build_job(cpu="200m"))
    assert (report["verdict"], get_finding(report, "rollout-race")["object"]) == ("at-risk", "Job/migrate")
