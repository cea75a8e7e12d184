"""`whatif node/NAME` on snapshots. The platform tests hold it against a real drain."""

import json

import pytest

from tests.support.builders import build_daemon_set, build_job, build_limit_range, build_pod, build_stateful_set
from tests.support.cli_runner import run_cli, run_json_report
from tests.support.data import REPOSITORY_ROOT
from tests.support.extension_builders import build_cluster_quota
from tests.support.fleet_builders import bind_pods, build_namespace, build_node, build_running_deployment
from tests.support.reports import list_causes
from tests.support.state_builders import build_owned_pods, build_quota_snapshot

WEB = build_running_deployment(cpu="1")


def run_drain(hard, *objects):
    snapshot = build_namespace("shop", *build_quota_snapshot({"requests.cpu": hard}, *objects))
    return run_json_report("whatif", "node/node-a", snapshot=snapshot)


def get_outcomes(report):
    return {eviction["object"]: eviction["outcome"] for eviction in report["evictions"]}


def build_owned_tree(owner, pod_count, node="node-a"):
    return [
        owner | {"status": {"replicas": pod_count, "active": pod_count}},
        *bind_pods(build_owned_pods(owner, pod_count, cpu="1"), node),
    ]


@pytest.mark.parametrize(
    ("hard", "expected_outcome", "expected_verdict", "expected_exit"),
    [
        ("4", "immediate", "fits", 0),
        ("3999m", "delayed", "at-risk", 0),
        ("2", "delayed", "at-risk", 0),
        ("1999m", "never", "blocked", 1),
    ],
)
def test_outcome_follows_available_quota(hard, expected_outcome, expected_verdict, expected_exit):
    report = run_drain(hard, *WEB)
    assert get_outcomes(report) == {"Deployment/web": expected_outcome}
    assert (report["verdict"], report["exit"]) == (expected_verdict, expected_exit)


def test_workloads_that_fit_alone_wait_for_each_other():
    report = run_drain("6", *WEB, *build_running_deployment("api", cpu="1"))
    assert set(get_outcomes(report).values()) == {"delayed"}
    assert report["findings"][0]["shortages"][0]["needed"] == "8"


def test_stateful_set_needs_no_spare_quota_and_daemon_set_is_not_evicted():
    objects = [*build_owned_tree(build_stateful_set(cpu="1"), 1), *build_owned_tree(build_daemon_set(cpu="1"), 1)]
    assert get_outcomes(run_drain("2", *objects)) == {"StatefulSet/db": "immediate"}


def test_limit_range_that_rejects_the_template_is_an_error():
    report = run_drain("9", build_limit_range(max={"cpu": "4"}, min={"cpu": "2"}), *WEB)
    assert (get_outcomes(report), list_causes(report, "error")) == ({"Deployment/web": "never"}, ["limitrange-min"])


def test_bare_pod_is_not_recreated():
    report = run_drain("9", *bind_pods([build_pod(cpu="1")]))
    assert (get_outcomes(report), list_causes(report)) == ({"Pod/p": "not-recreated"}, ["pod-not-recreated"])


def test_running_job_turns_never_into_waiting():
    report = run_drain("2", *WEB, *build_owned_tree(build_job(cpu="1"), 1, "node-b"))
    assert get_outcomes(report) == {"Deployment/web": "delayed"}
    assert "running Jobs finish" in report["findings"][0]["message"]


def test_workload_with_missing_pods_may_take_the_released_quota():
    report = run_drain("3", *WEB, *build_running_deployment("api", 2, 1, "node-b", cpu="1"))
    assert list_causes(report) == ["rollout-race"]


def test_cluster_quota_counts_the_evictions_of_all_its_namespaces():
    quota = build_cluster_quota("7", {"a": 2000, "b": 2000}, kind="ClusterResourceQuota")
    report = run_json_report(
        "whatif", "node/node-a", snapshot=[quota, *build_namespace("a", *WEB), *build_namespace("b", *WEB)]
    )
    assert [eviction["outcome"] for eviction in report["evictions"]] == ["delayed", "delayed"]


def test_snapshot_of_one_namespace_gives_no_verdict(tmp_path):
    saved = json.loads(run_cli("snapshot", snapshot=build_namespace("shop", *WEB)).stdout)
    saved["snapshot"]["taken"] = "2025-01-01T12:00:00Z"
    (tmp_path / "shop.json").write_text(json.dumps(saved))
    assert run_json_report("whatif", "node/node-a", "--snapshot", tmp_path / "shop.json")["verdict"] == "unknown"


def test_empty_node_fits():
    result = run_cli("whatif", "no", "idle", snapshot=[build_node("idle"), *build_namespace("shop", *WEB)])
    assert (result.exit_code, result.unwrapped_stdout) == (0, "FITS Draining idle evicts no pods.")


@pytest.mark.parametrize(
    ("arguments", "objects", "expected_error"),
    [
        (["node/typo"], WEB, 'node "typo" not found'),
        (["node/node-a"], [build_pod()], "spec.nodeName"),
        (["node/node-a", "deploy/web"], WEB, "cannot be combined"),
        (["node/node-a", "--replicas", 3], WEB, "--replicas cannot be combined"),
    ],
)
def test_unanswerable_drain_exits_2(arguments, objects, expected_error):
    result = run_cli("whatif", *arguments, snapshot=[build_node(), *build_namespace("shop", *objects)])
    assert (result.exit_code, result.stdout) == (2, "")
    assert expected_error in result.stderr


def test_one_increase_covers_a_race_and_a_wait():
    report = run_json_report("whatif", "node/worker-1", "--snapshot", str(REPOSITORY_ROOT / "examples/shop.yaml"))
    assert {finding["cause"] for finding in report["findings"]} == {"rollout-race", "waits-for-quota"}
    assert all('"8700m"' in finding["fixes"][0]["command"] for finding in report["findings"])
