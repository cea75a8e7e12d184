"""Verdicts that depend on what an apply keeps or a controller adds, compared with what the server then does."""

import uuid

import pytest

from tests.support.builders import build_deployment, build_object, build_pvc, build_quota, build_service, set_namespace
from tests.support.cli_runner import run_cli, run_json_report
from tests.support.control_plane.server import wait_until
from tests.support.reports import get_quota_rows, get_single_error, get_workload, list_causes


@pytest.mark.parametrize("flags", [(), ("--server-side",)], ids=["client-side", "server-side"])
def test_service_keeps_a_port_that_was_added_by_hand(namespace, tmp_path, flags):
    namespace.apply(build_quota({"services.nodeports": 2}))
    namespace.apply(build_service(type="NodePort"), flags=flags)
    namespace.run_kubectl("patch", "svc", "web", "-p", '{"spec":{"ports":[{"name":"debug","port":9000}]}}')
    wait_until(lambda: namespace.get("ResourceQuota", "compute")["status"]["used"]["services.nodeports"] == "2")
    manifests, snapshot_path = [build_service(type="NodePort", ports=2)], tmp_path / "snapshot.json"
    snapshot_path.write_text(run_cli("snapshot", namespace=namespace).stdout)
    assert run_json_report("whatif", manifests=manifests, namespace=namespace)["verdict"] == "blocked"
    assert run_json_report("whatif", "--snapshot", snapshot_path, manifests=manifests)["verdict"] == "blocked"
    # Without managedFields, only a client-side apply leaves a record: the last-applied annotation.
    dump_path = namespace.save_objects(tmp_path / "dump.json", "quota,svc")
    verdict = run_json_report("whatif", "--snapshot", dump_path, manifests=manifests)["verdict"]
    assert verdict == ("unknown" if flags else "blocked")
    assert "exceeded quota" in namespace.run_kubectl("apply", "-f", "-", *flags, stdin=manifests).stderr


@pytest.mark.parametrize(("flags", "expected_replicas"), [((), 1), (("--server-side",), 5)])
def test_server_side_flag_keeps_replicas_that_another_manager_set(namespace, flags, expected_replicas):
    namespace.apply(build_deployment(replicas=2, fields={"paused": True}))
    namespace.run_kubectl("scale", "deploy", "web", "--replicas=5")
    manifest = build_deployment(replicas=None, fields={"paused": True})
    report = run_json_report("whatif", *flags, manifests=[manifest], namespace=namespace)
    namespace.apply(manifest, flags=flags)
    assert get_workload(report, "web")["replicas"] == expected_replicas
    assert namespace.get("Deployment", "web")["spec"]["replicas"] == expected_replicas


def test_new_namespace_has_its_default_objects_counted(control_plane, namespace):
    name, keys = f"new-{uuid.uuid4().hex[:8]}", ["configmaps", "count/serviceaccounts"]
    policy = [build_object("v1", "Namespace", name), *set_namespace([build_quota(dict.fromkeys(keys, 1))], name)]
    objects = set_namespace(
        [build_object("v1", "ConfigMap", "a"), build_object("v1", "ServiceAccount", "default")], name
    )
    report = run_json_report("whatif", "--kubeconfig", control_plane.kubeconfig, manifests=[*policy, *objects])
    assert get_single_error(report)["object"] == "ConfigMap/a"
    namespace.create(policy[0])
    for path in ("configmaps/kube-root-ca.crt", "serviceaccounts/default"):
        wait_until(lambda path=path: control_plane.send_request("GET", f"/api/v1/namespaces/{name}/{path}")[0] == 200)
    assert namespace.create(policy[1])["status"]["used"] == {key: get_quota_rows(report)[key]["used"] for key in keys}


def test_secret_that_a_viewer_cannot_list_is_at_risk_in_a_full_quota(namespace):
    web = build_deployment(replicas=0)
    namespace.apply(build_object("v1", "Secret", "old"), web, build_quota({"secrets": 1}))
    manifests = [web, build_object("v1", "Secret", "new")]
    report = run_json_report("whatif", manifests=manifests, namespace=namespace, user="viewer")
    assert (report["verdict"], list_causes(report, "warning")) == ("at-risk", ["exceeded-quota"])
    assert "exceeded quota" in namespace.run_kubectl("apply", "-f", "-", stdin=manifests).stderr


def test_storage_flag_evaluates_growing_a_claim(namespace):
    namespace.create(build_pvc(storage="10Gi"), build_quota({"requests.storage": "50Gi"}))

    def evaluate_size(size):
        return run_json_report("whatif", "pvc/data", "--storage", size, namespace=namespace, user="viewer")

    assert get_quota_rows(evaluate_size("50Gi"))["requests.storage"]["afterApply"] == "50Gi"
    assert [list_causes(evaluate_size(size), "error") for size in ("50Gi", "51Gi", "5Gi")] == [
        [],
        ["exceeded-quota"],
        ["immutable-field"],
    ]
    missing = run_cli("whatif", "pvc/other", "--storage", "1Gi", namespace=namespace)
    assert (missing.exit_code, "PersistentVolumeClaim/other not found" in missing.stderr) == (2, True)
