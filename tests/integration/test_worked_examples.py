"""The installed plugin under kubectl and oc: standard quota examples, invalid input and read-only access."""

import json
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.support.builders import (
    build_deployment,
    build_hpa,
    build_limit_range,
    build_object,
    build_pod,
    build_pvc,
    build_quota,
    build_service,
    build_stateful_set,
)
from tests.support.control_plane.server import find_free_ports, wait_until, write_kubeconfig
from tests.support.oracle import create_or_get_rejection, get_enforced_rows, parse_server_causes
from tests.support.reports import get_finding, get_workload, list_causes

both_clients = pytest.mark.parametrize("client", ["kubectl", "oc"])


@pytest.fixture
def create_policy_and_wait(namespace, wait_for_admission):
    def create_policy_and_wait(*policy):
        namespace.create(*policy)
        wait_for_admission()
        return namespace

    return create_policy_and_wait


def count_admitted_pods(namespace, attempt_count, prefix="p", **resources):
    return sum(
        not create_or_get_rejection(namespace, build_pod(f"{prefix}-{index}", **resources))
        for index in range(attempt_count)
    )


def run_whatif(namespace, client, *manifests):
    return namespace.run_plugin_json("whatif", "-f", "-", stdin=manifests, client=client)


@both_clients
def test_default_request_determines_admitted_pod_count(create_policy_and_wait, client):
    namespace = create_policy_and_wait(
        build_quota({"requests.cpu": 2}), build_limit_range(defaultRequest={"cpu": "500m"})
    )
    result = namespace.run_plugin("whatif", "-f", "-", stdin=[build_deployment(replicas=5)], client=client)
    assert result.returncode == 1
    assert "only 4 fit" in result.stdout
    assert "default of LimitRange/defaults" in result.stdout
    assert count_admitted_pods(namespace, 5) == 4


@both_clients
def test_usage_and_replica_headroom_match_api_server(create_policy_and_wait, client):
    hard = {"requests.cpu": 2, "requests.memory": "4Gi", "limits.cpu": 4, "limits.memory": "8Gi"}
    resources = {"cpu": "250m", "memory": "256Mi", "limits": {"cpu": "500m", "memory": "512Mi"}}
    namespace = create_policy_and_wait(build_quota(hard))
    namespace.apply(build_deployment(**resources))
    wait_until(lambda: namespace.list("Pod"))
    used = [
        row["used"]
        for row in map(get_enforced_rows(namespace.run_plugin_json("usage", client=client)).get, list_quota_keys(hard))
    ]
    assert used == ["250m", "256Mi", "500m", "512Mi"]
    report = run_whatif(namespace, client, build_deployment(**resources), build_hpa(maximum=10))
    assert (report["verdict"], report["exit"]) == ("blocked", 1)
    assert get_workload(report, "web")["replicasThatFit"] == 8
    assert count_admitted_pods(namespace, 9, **resources) == 7


def list_quota_keys(keys):
    return [("ResourceQuota/compute", key) for key in keys]


@both_clients
def test_pod_without_resources_violates_compute_quota(create_policy_and_wait, client):
    namespace = create_policy_and_wait(build_quota({"requests.cpu": 2, "limits.memory": "1Gi"}))
    report = run_whatif(namespace, client, build_pod())
    assert get_finding(report, "must-specify")["resources"] == ["limits.memory", "requests.cpu"]
    assert set(list_causes(report, "error")) == parse_server_causes(create_or_get_rejection(namespace, build_pod()))


@both_clients
def test_most_restrictive_quota_determines_replica_count(create_policy_and_wait, client):
    namespace = create_policy_and_wait(build_quota({"pods": 10}, "ten"), build_quota({"pods": 5}, "five"))
    report = run_whatif(namespace, client, build_deployment(replicas=6))
    assert get_finding(report, "exceeded-quota")["responsible"] == ["ResourceQuota/five"]
    assert get_workload(report, "web")["replicasThatFit"] == count_admitted_pods(namespace, 7) == 5


@both_clients
def test_best_effort_quota_limits_only_best_effort_pods(create_policy_and_wait, client):
    namespace = create_policy_and_wait(build_quota({"pods": 2}, scopes=["BestEffort"]))
    report = run_whatif(namespace, client, build_deployment("bare", 3), build_deployment("sized", 3, cpu="1"))
    assert [finding["object"] for finding in report["findings"] if finding["severity"] == "error"] == [
        "Deployment/bare"
    ]
    assert get_workload(report, "bare")["replicasThatFit"] == count_admitted_pods(namespace, 3, "bare") == 2
    assert get_workload(report, "sized")["replicasThatFit"] is None
    assert count_admitted_pods(namespace, 3, "sized", cpu="1") == 3


@both_clients
def test_limit_above_limit_range_max_is_rejected(create_policy_and_wait, client):
    namespace = create_policy_and_wait(build_limit_range(max={"cpu": 2}))
    manifest = build_pod(limits={"cpu": 3})
    report = run_whatif(namespace, client, manifest)
    assert get_finding(report, "limitrange-max")["responsible"] == ["LimitRange/defaults"]
    assert set(list_causes(report, "error")) == parse_server_causes(create_or_get_rejection(namespace, manifest))


def test_commands_send_only_reads_and_dry_runs(create_policy_and_wait):
    namespace = create_policy_and_wait(
        build_quota({"requests.cpu": 1, "secrets": 5, "services": 5, "requests.storage": "1Gi"})
    )
    namespace.apply(build_deployment(replicas=3, cpu="400m"))
    wait_until(lambda: any(event["reason"] == "FailedCreate" for event in namespace.list("Event")))
    secret = build_object("v1", "Secret", "key") | {"stringData": {"password": "swordfish"}}
    release = [
        build_deployment(cpu="100m"),
        build_stateful_set(storage="1Gi", cpu="100m"),
        build_service(),
        build_pvc(),
        secret,
    ]
    commands = ["usage", "describe-usage -A", "whatif", "whatif -f -", "whatif deploy/web --replicas 9"]
    commands += ["explain deploy/web", "suggest", "snapshot"]
    initial_event_count = len(namespace.control_plane.read_audit_events())
    for command in commands:
        result = namespace.run_plugin(*command.split(), stdin=release)
        assert result.returncode in (0, 1), result.stderr
    events = namespace.control_plane.read_audit_events()[initial_event_count:]
    writes = [event for event in events if event["verb"] not in ("get", "list")]
    assert {(event["verb"], event["objectRef"]["resource"]) for event in writes} == {
        ("create", "pods"),
        ("create", "selfsubjectaccessreviews"),
    }
    assert all(parse_qs(urlsplit(event["requestURI"]).query)["dryRun"] == ["All"] for event in writes)
    assert "swordfish" not in json.dumps(events)


def assert_one_line_error(result, *expected_texts):
    assert (result.returncode, result.stdout) == (2, "")
    (line,) = result.stderr.splitlines()
    assert [text for text in expected_texts if text not in line] == [], line


BAD_QUANTITY = """\
apiVersion: v1
kind: Pod
metadata: {name: p}
spec:
  containers:
  - name: app
    resources:
      requests:
        memory: 1GB
"""


@pytest.mark.parametrize(
    ("content", "expected_texts"),
    [
        (None, ["pod.yaml", "o such file"]),
        ("kind: Pod\nmetadata:\n\tname: p\n", ["pod.yaml:3"]),
        (BAD_QUANTITY, ["pod.yaml:9", "'1GB' is not a quantity"]),
    ],
    ids=["unreadable", "bad YAML", "bad quantity"],
)
def test_invalid_file_error_names_path_and_line(namespace, tmp_path, content, expected_texts):
    if content:
        (tmp_path / "pod.yaml").write_text(content)
    assert_one_line_error(namespace.run_plugin("whatif", "-f", tmp_path / "pod.yaml"), *expected_texts)


@pytest.mark.parametrize("command", ["usage", "whatif", "explain pod/p"])
def test_unknown_namespace_exits_2(namespace, command):
    namespace.name = "no-such-namespace"
    assert_one_line_error(namespace.run_plugin(*command.split()), "no-such-namespace", "not found")


def test_unreachable_server_error_names_address(namespace, tmp_path):
    server = f"127.0.0.1:{find_free_ports(1)[0]}"
    config = write_kubeconfig(tmp_path / "config", f"https://{server}", namespace.control_plane.authority)
    assert_one_line_error(namespace.run_plugin("usage", "--kubeconfig", config), server, "refused")
