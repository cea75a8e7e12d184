"""The consumers of every type of quota key, compared with the quota status."""

import json

import pytest

from kubectl_quota.model.quantity import parse_quantity
from tests.support.builders import (
    build_crd,
    build_deployment,
    build_job,
    build_object,
    build_pod,
    build_pvc,
    build_quota,
    build_service,
    build_stateful_set,
    set_metadata,
    set_owner,
)
from tests.support.cli_runner import run_cli, run_json_report
from tests.support.control_plane.namespace import Namespace
from tests.support.control_plane.server import wait_until
from tests.support.reports import get_consumers, get_finding, get_quota_rows, get_workload, list_causes
from tests.support.waits import wait_for_pod_count, wait_for_usage_report

GROUP = "usage.example.com"
GOLD = "gold.storageclass.storage.k8s.io"
DEVICES = "gpu.example.com.deviceclass.resource.k8s.io/devices"
TRAINER, WEB, DB = "Trainer/model", "Deployment/web", "StatefulSet/db"
EXPECTED_CONSUMERS = {
    "cpu": {WEB: "500m", TRAINER: "300m", DB: "100m"},
    "requests.memory": {TRAINER: "1Gi", WEB: "256Mi", DB: "64Mi"},
    "limits.cpu": {WEB: "2", DB: "1", TRAINER: "1"},
    "requests.ephemeral-storage": {TRAINER: "2Gi"},
    "hugepages-2Mi": {TRAINER: "4Mi"},
    "requests.nvidia.com/gpu": {TRAINER: "2"},
    "pods": {WEB: "2", DB: "1", TRAINER: "1"},
    "count/pods": {WEB: "2", DB: "1", TRAINER: "1", "Pod/done": "1"},
    "requests.storage": {DB: "5Gi", "PersistentVolumeClaim/loose": "1181116007"},
    "persistentvolumeclaims": {DB: "1", "PersistentVolumeClaim/loose": "1"},
    f"{GOLD}/requests.storage": {DB: "5Gi"},
    f"{GOLD}/persistentvolumeclaims": {DB: "1"},
    "services": {"Service/inner": "1", "Service/lb": "1", "Service/node": "1"},
    "services.nodeports": {"Service/node": "2", "Service/lb": "1"},
    "services.loadbalancers": {"Service/lb": "1"},
    "configmaps": {"ConfigMap/kube-root-ca.crt": "1", TRAINER: "1"},
    "secrets": {"Secret/token": "1"},
    "resourcequotas": {"ResourceQuota/batch": "1", "ResourceQuota/compute": "1"},
    "count/deployments.apps": {WEB: "1"},
    "count/replicasets.apps": {WEB: "1"},
    "count/jobs.batch": {TRAINER: "1"},
    DEVICES: {"ResourceClaim/card": "3"},
}


@pytest.fixture(scope="module")
def populated_namespace(control_plane):
    """Yield a namespace with a consumer for every type of key, including a Job that a custom resource owns."""
    with Namespace(control_plane) as namespace:
        trainer = namespace.create(build_crd("Trainer", GROUP), build_object(f"{GROUP}/v1", "Trainer", "model"))
        limits = {"cpu": "1"}
        extras = {"nvidia.com/gpu": "2", "hugepages-2Mi": "4Mi", "ephemeral-storage": "2Gi"}
        training = build_job(cpu="300m", memory="1Gi", limits=limits | extras, spec={"activeDeadlineSeconds": 9999})
        devices = {"requests": [{"name": "a", "exactly": {"deviceClassName": "gpu.example.com", "count": 3}}]}
        namespace.create(
            build_deployment(replicas=2, cpu="250m", memory="128Mi", limits=limits),
            build_stateful_set(storage="5Gi", storage_class="gold", cpu="100m", memory="64Mi", limits=limits),
            set_owner(training, trainer),
            set_owner(build_object("v1", "ConfigMap", "settings"), trainer),
            build_pod("done", cpu="2"),
            build_pvc("loose", "1.1Gi", ""),
            build_service("inner"),
            build_service("node", "NodePort", 2),
            build_service("lb", "LoadBalancer"),
            set_metadata(build_object("v1", "Secret", "token"), {"copy": "hunter2"}) | {"stringData": {"k": "hunter2"}},
            build_object("resource.k8s.io/v1", "ResourceClaim", "card", {"devices": devices}),
        )
        wait_for_pod_count(namespace, 5)
        namespace.patch("Pod", "done", {"status": {"phase": "Succeeded"}}, "status")
        namespace.create(
            build_quota({"cpu": 1}, "batch", scopes=["Terminating"]),
            build_quota(dict.fromkeys(EXPECTED_CONSUMERS, "1T")),
        )
        wait_until(lambda: namespace.get("ResourceQuota", "compute")["status"]["used"]["resourcequotas"] == "2")
        wait_for_usage_report(namespace)
        yield namespace


def test_consumers_of_every_key_sum_to_quota_status(populated_namespace):
    rows = get_quota_rows(run_json_report("usage", namespace=populated_namespace))
    used = populated_namespace.get("ResourceQuota", "compute")["status"]["used"]
    assert {key: get_consumers(row) for key, row in rows.items()} == EXPECTED_CONSUMERS
    assert {key: parse_quantity(row["used"]) for key, row in rows.items()} == {
        key: parse_quantity(value) for key, value in used.items()
    }
    for row in rows.values():
        assert sum(map(parse_quantity, get_consumers(row).values())) == parse_quantity(row["used"])
        assert row["unattributed"] == "0"


def test_scoped_quota_lists_only_matching_pods(populated_namespace):
    assert get_consumers(
        get_quota_rows(run_json_report("usage", namespace=populated_namespace), "ResourceQuota/batch")["cpu"]
    ) == {TRAINER: "300m"}
    assert "ResourceQuota/batch, for scope Terminating" in run_cli("usage", namespace=populated_namespace).stdout


def test_forbidden_kind_reports_gap_not_drift(populated_namespace):
    usage = run_json_report("usage", namespace=populated_namespace, user="viewer")
    rows = get_quota_rows(usage)
    assert {key: get_consumers(row) for key, row in rows.items()} == EXPECTED_CONSUMERS | {"secrets": {}}
    assert rows["secrets"]["unattributed"] == "1"
    assert "may not list secrets" in " ".join(gap["message"] for gap in usage["gaps"])
    assert ("drift" in list_causes(usage), usage["exit"]) == (False, 0)
    assert "(unseen) 1" in run_cli("usage", namespace=populated_namespace, user="viewer").unwrapped_stdout


def test_report_omits_secret_data_and_annotations(populated_namespace):
    output = json.dumps(run_json_report("usage", namespace=populated_namespace))
    assert "Secret/token" in output
    assert "hunter2" not in output


def test_named_quota_filters_rows_but_headroom_uses_all_quotas(populated_namespace):
    usage = run_json_report("usage", "quota/compute", namespace=populated_namespace)
    assert [quota["object"] for quota in usage["namespaces"][0]["quotas"]] == ["ResourceQuota/compute"]
    assert get_workload(usage, "migrate")["replicasThatFit"] == 3


def test_unknown_quota_name_error_lists_quotas(populated_namespace):
    result = run_cli("usage", "comptue", namespace=populated_namespace)
    assert result.exit_code == 2
    assert 'no quota "comptue"; it has compute and batch' in result.stderr


def test_failed_create_after_admission_reports_drift(namespace):
    namespace.create(build_quota({"pods": 1000}), build_pod())

    def get_report_with_drift():  # a concurrent recount would remove the drift
        assert namespace.try_create(build_pod())[0] == 409
        usage = run_json_report("usage", namespace=namespace)
        return "drift" in list_causes(usage) and usage

    usage = wait_until(get_report_with_drift)
    row, drift = get_quota_rows(usage)["pods"], get_finding(usage, "drift")
    assert int(row["unattributed"]) == int(row["used"]) - 1 > 0
    assert f"counts {row['used']} pods, but the objects add up to 1" in drift["message"]
    assert "next recount" in drift["message"]


def test_all_namespaces_lists_each_kind_once(populated_namespace):
    before = len(populated_namespace.control_plane.read_audit_events())
    usage = run_json_report("usage", "-A", namespace=populated_namespace)
    list_requests = [
        entry["objectRef"]
        for entry in populated_namespace.control_plane.read_audit_events()[before:]
        if entry["verb"] == "list"
    ]
    assert {populated_namespace.name, "kube-system"} <= {entry["name"] for entry in usage["namespaces"]}
    assert not [entry for entry in list_requests if "namespace" in entry]
    listed_resources = [
        (entry.get("apiGroup"), entry["resource"]) for entry in list_requests if entry["resource"] != "resourcequotas"
    ]
    assert (
        len(listed_resources) == len(set(listed_resources)) >= len(list_requests) - 2
    )  # ResourceQuotas may be listed twice


def test_tenant_all_namespaces_report_has_gap_for_other_namespaces(populated_namespace):
    usage = run_json_report("usage", "-A", namespace=populated_namespace, user="viewer")
    assert [namespace_report["name"] for namespace_report in usage["namespaces"]] == [populated_namespace.name]
    assert f"shows only namespace {populated_namespace.name}" in " ".join(gap["message"] for gap in usage["gaps"])


def test_tenant_all_namespaces_without_readable_default_exits_2(populated_namespace):
    result = run_cli("usage", "-A", "--kubeconfig", populated_namespace.control_plane.kubeconfig, "--context", "viewer")
    assert (result.exit_code, "name a namespace that you may read with -n" in result.stderr) == (2, True)
