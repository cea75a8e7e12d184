"""History in whatif, explain, snapshot, usage, suggest and capacity."""

import pytest

from tests.support.builders import build_deployment, build_limit_range, build_object, set_metadata, set_namespace
from tests.support.cli_runner import run_cli, run_json_report
from tests.support.reports import get_fix, get_gap_messages, get_single_error, get_workload
from tests.support.state_builders import build_deployment_tree, build_quota_snapshot


def build_dump(cpu, hard, *objects, namespace="shop"):
    tree = build_deployment_tree(build_deployment("web", 4, cpu=cpu, memory="1Gi"))
    return set_namespace(build_quota_snapshot({"requests.cpu": hard}, *tree, *objects), namespace)


@pytest.fixture
def flags(prometheus):
    return "--prometheus", prometheus.url


def list_actions(finding):
    return [fix["action"] for fix in finding["fixes"]]


@pytest.mark.parametrize(
    ("namespace", "hard", "is_offered"), [("shop", "2", True), ("shop", "1500m", False), ("no-owner", "2", False)]
)
def test_whatif_shrinks_no_further_than_the_history_supports(flags, namespace, hard, is_offered):
    inputs = {
        "snapshot": build_dump("300m", hard, namespace=namespace),
        "manifests": [build_deployment("web", 4, cpu="700m", memory="1Gi")],
    }
    assert "shrink the pod" in list_actions(get_single_error(run_json_report("whatif", **inputs)))
    error = get_single_error(run_json_report("whatif", *flags, **inputs))
    assert ("shrink the pod" in list_actions(error)) == is_offered


def test_whatif_shrinks_a_neighbor(flags):
    manifests = [build_deployment("api", 2, cpu="1")]
    report = run_json_report("whatif", *flags, snapshot=build_dump("1", "4500m"), manifests=manifests)
    fix = get_fix(get_single_error(report), "shrink a neighbor")
    assert "set resources deploy web -n shop -c app --requests=cpu=400m && " in fix["command"]
    assert "used 340m cpu (p95)" in fix["notes"][0]


def test_whatif_of_all_workloads_shrinks_a_neighbor_as_explain_does(flags):
    snapshot = build_dump("1", "4500m", *build_deployment_tree(build_deployment("api", 2, cpu="1"), pod_count=0))
    errors = [
        get_single_error(run_json_report(command, *flags, snapshot=snapshot)) for command in ("whatif", "explain")
    ]
    whatif_command, explain_command = (get_fix(error, "shrink a neighbor")["command"] for error in errors)
    assert whatif_command == explain_command
    assert "too small" not in " ".join(errors[0]["details"])


def test_whatif_of_all_workloads_counts_the_saving_of_a_neighbor_once(flags):
    snapshot = build_dump("1", "4500m", *build_deployment_tree(build_deployment("api", 2, cpu="2"), pod_count=0))
    assert "frees only 2.4" in " ".join(
        get_single_error(run_json_report("whatif", *flags, snapshot=snapshot))["details"]
    )


def test_neighbor_is_not_shrunk_below_the_limit_range_of_the_release(flags):
    manifests = [build_deployment("api", 2, cpu="1"), build_limit_range(min={"cpu": "500m"})]
    report = run_json_report("whatif", *flags, snapshot=build_dump("1", "4500m"), manifests=manifests)
    assert "shrink a neighbor" not in list_actions(get_single_error(report))


def test_workload_that_the_release_prunes_is_no_neighbor(flags):
    annotations = {"meta.helm.sh/release-name": "shop", "meta.helm.sh/release-namespace": "shop"}
    web = set_metadata(build_deployment("web", 4, cpu="1", memory="1Gi"), annotations)
    snapshot = set_namespace(build_quota_snapshot({"requests.cpu": "4500m"}, *build_deployment_tree(web)))
    manifests = [build_deployment("api", 5, cpu="1")]
    report = run_json_report("whatif", "--release", "shop", *flags, snapshot=snapshot, manifests=manifests)
    assert "shrink a neighbor" not in list_actions(get_single_error(report))


def test_explain_gives_the_admin_the_evidence(flags):
    refused = build_deployment_tree(build_deployment("api", 2, cpu="1"), pod_count=0)
    report = run_json_report("explain", *flags, snapshot=build_dump("450m", "2", *refused))
    error = get_single_error(report)
    assert "shrink a neighbor" not in list_actions(error)
    expected = "of history: requests.cpu needs 3.8 and is limited to 2, use peaked at"
    assert expected in " ".join(error["details"])
    assert expected in get_fix(error, "raise the quota")["ask"]
    assert "frees only 0.2" in get_fix(error, "raise the quota")["ask"]


def test_snapshot_saves_the_history(flags, tmp_path):
    dump, path = build_dump("1", "8"), tmp_path / "saved.json"
    path.write_text(run_cli("snapshot", *flags, snapshot=dump).stdout)
    expected = run_json_report("rightsize", *flags, snapshot=dump)["namespaces"]
    assert expected[0]["containers"][0]["recommended"]
    saved = run_json_report("rightsize", "--snapshot", path)["namespaces"]
    assert saved[0]["containers"][0]["recommended"] == expected[0]["containers"][0]["recommended"]


def test_reviews_show_peaks_beside_requests(flags):
    dump = [*build_dump("1", "8", namespace="scaled"), build_object("v1", "Namespace", "scaled", labels={"team": "a"})]
    usage = run_json_report("usage", *flags, snapshot=dump)
    assert usage["namespaces"][0]["peak"] == {"cpu": "2400m", "memory": "200Mi"}
    assert get_workload(usage, "web")["peak"] == {"cpu": "800m", "memory": "400Mi"}
    assert "scaled 4 2.4 4Gi 200Mi" in run_cli("usage", "-A", *flags, snapshot=dump).unwrapped_stdout
    assert "use peaked at 2.4" in run_cli("suggest", *flags, snapshot=dump).stdout
    capacity = run_cli("capacity", "--group-by", "team", *flags, snapshot=dump)
    assert "a requests.cpu 8 4 (50%) 2.4" in capacity.unwrapped_stdout


def test_missing_history_does_not_change_an_exit_code(flags):
    report = run_json_report("usage", *flags, snapshot=build_dump("1", "8", namespace="no-memory"))
    assert "container_memory_working_set_bytes" in get_gap_messages(report)["history"]
    assert report["exit"] == 0
