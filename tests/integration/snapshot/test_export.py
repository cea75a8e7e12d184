"""A snapshot of a live namespace omits secret values and gives the same reports as the cluster."""

import json
import re

import pytest

from tests.support.builders import (
    build_container,
    build_cron_job,
    build_deployment,
    build_hpa,
    build_job,
    build_limit_range,
    build_object,
    build_pod,
    build_quota,
    build_service,
    build_stateful_set,
    set_metadata,
)
from tests.support.cli_runner import run_cli, run_json_report
from tests.support.control_plane.namespace import Namespace
from tests.support.control_plane.server import wait_until
from tests.support.control_plane.sidecar_injector import SidecarInjector
from tests.support.reports import get_workload, list_causes
from tests.support.waits import wait_for_pod_count, wait_for_usage_report

SECRET = "hunter2"
REJECTION_MESSAGE = (
    'pods "step" is forbidden: exceeded quota: compute, requested: pods=1, used: pods=9, limited: pods=9'
)
PLAIN_DEPLOYMENT = build_deployment("plain", 2, cpu="100m")
COMPUTE_QUOTA = build_quota({"requests.cpu": 2, "pods": 20, "secrets": 5, "requests.storage": "9Gi", "configmaps": 9})
COMMANDS = {
    "usage": (["usage"], None),
    "usage of one": (["usage", "compute", "--fail-above=10"], None),
    "whatif live": (["whatif", "--no-dry-run"], None),
    "whatif scaled": (["whatif", "--no-dry-run", "deploy/plain", "--replicas=30"], None),
    "whatif unchanged": (["whatif", "--no-dry-run"], [PLAIN_DEPLOYMENT]),
    "whatif bigger": (["whatif", "--no-dry-run"], [build_deployment("plain", None, cpu="900m")]),
    "whatif new": (
        ["whatif", "--no-dry-run"],
        [build_stateful_set("new", 3, "4Gi"), build_object("v1", "Secret", "s")],
    ),
    "whatif quota": (["whatif", "--no-dry-run"], [build_quota({"requests.cpu": 9, "services": 0})]),
    "explain all": (["explain", "--no-dry-run"], None),
    "explain refused": (["explain", "--no-dry-run", "deploy/big"], None),
    "explain denied": (["explain", "--no-dry-run", "deploy/denied"], None),
    "explain event": (["explain", "--no-dry-run", "pod/step"], None),
}


def build_fields_with_secrets():
    """Return pod template fields with SECRET in every field that accepts free text."""
    app = build_container(
        cpu="100m",
        env=[{"name": "PASSWORD", "value": SECRET}],
        args=[SECRET],
        command=[SECRET],
        livenessProbe={"exec": {"command": [SECRET]}},
    )
    volumes = [{"name": "v", "csi": {"driver": "example.com", "volumeAttributes": {"key": SECRET}}}]
    keys = "note", "injector.example.com/api-key", "vault.hashicorp.com/agent-inject-template-db"
    return {"spec": {"containers": [app], "volumes": volumes}, "annotations": dict.fromkeys(keys, SECRET)}


def build_pipeline_event(name, message):
    involved_object = {"apiVersion": "example.com/v1", "kind": "Pipeline", "name": "ci"}
    return build_object("v1", "Event", name) | {
        "type": "Warning",
        "message": message,
        "involvedObject": involved_object,
    }


@pytest.fixture(scope="module")
def shop_namespace(control_plane):
    with Namespace(control_plane) as namespace:
        namespace.patch("Namespace", namespace.name, {"metadata": {"annotations": {"note": SECRET}}})
        objects = [
            build_limit_range(defaultRequest={"cpu": "50m"}),
            COMPUTE_QUOTA,
            PLAIN_DEPLOYMENT,
            build_hpa("plain", 5),
            build_deployment("web", **build_fields_with_secrets()),
            build_deployment("big", cpu="3"),
            build_deployment("denied", spec={"priorityClassName": "missing"}),
            build_stateful_set(storage="1Gi", **build_fields_with_secrets()),
            build_cron_job(**build_fields_with_secrets()),
            build_job(**build_fields_with_secrets()),
            build_pod("bare", build_fields_with_secrets()["spec"]),
            build_service(),
            build_object("v1", "Secret", "token") | {"stringData": {"key": SECRET}},
            build_object("v1", "ConfigMap", "settings") | {"data": {"key": SECRET}},
        ]
        annotated = [set_metadata(obj, {"note": SECRET}) for obj in objects]
        namespace.apply(*annotated[:2])
        namespace.apply(*annotated[2:])
        namespace.patch("ResourceQuota", "compute", {"spec": {"hard": {"persistentvolumeclaims": "3"}}})
        for name, message in {"odd": f"login with {SECRET} failed", "both": f"{SECRET}: {REJECTION_MESSAGE}"}.items():
            event = build_pipeline_event(name, message)
            event["involvedObject"]["namespace"] = namespace.name
            namespace.create(event)
        wait_for_pod_count(namespace, 6)
        failure = {"status": {"conditions": [{"type": "Odd", "status": "True", "message": SECRET}]}}
        namespace.patch("StatefulSet", "db", failure, "status")
        namespace.patch("Pod", "bare", {"status": {"message": SECRET, **failure["status"]}}, "status")
        wait_until(lambda: str(namespace.list("Deployment")).count("'ReplicaFailure'") == 2)
        wait_until(lambda: all(text in str(namespace.list("Event")) for text in ("requests.cpu=3", "no PriorityClass")))
        wait_until(lambda: "persistentvolumeclaims" in namespace.get("ResourceQuota", "compute")["status"]["used"])
        wait_for_usage_report(namespace)
        yield namespace


@pytest.fixture
def save_snapshot(shop_namespace, tmp_path):
    def save_snapshot(*args, user="admin"):
        result = run_cli("snapshot", *args, namespace=shop_namespace, user=user)
        assert result.exit_code == 0, result.stderr
        path = tmp_path / "saved"
        path.write_text(result.stdout)
        return path

    return save_snapshot


def run_normalized_report(*args, **inputs):
    """Return the JSON report without ages, gap details and the temporary manifest path, which vary by run."""
    report = run_json_report(*args, **inputs) | {"snapshotTaken": None}
    for gap in report["gaps"]:
        del gap["detail"]
    # A snapshot knows neither the user's right to patch a quota nor the quotas of other namespaces.
    report["findings"] = [finding for finding in report["findings"] if finding["cause"] != "quota-overcommit"]
    for fix in (*finding["fixes"] for finding in report["findings"]):
        del fix["ask"]
    return json.loads(re.sub(r'/[^ "(]*/manifest\.json|\d+[smh] ago', "", json.dumps(report)))


@pytest.mark.parametrize("args", [(), ("-o", "yaml"), ("-A",)])
def test_snapshot_contains_no_secret_values(save_snapshot, args):
    text = save_snapshot(*args).read_text()
    assert all(name in text for name in ("token", "settings", "web", "exceeded quota"))
    assert not [word for word in (SECRET, "aHVudGVyMg", "PASSWORD", "last-applied") if word in text]


@pytest.mark.parametrize("output", ["json", "yaml"])
def test_kubectl_reads_snapshot_as_list(shop_namespace, save_snapshot, output):
    result = shop_namespace.run_kubectl(
        "label", "--local", "-f", str(save_snapshot("-o", output)), "seen=yes", "-o", "name"
    )
    assert result.returncode == 0, result.stderr
    assert {"deployment.apps/web", "resourcequota/compute", "pod/bare"} <= set(result.stdout.split())


@pytest.mark.parametrize("user", ["admin", "viewer"])
@pytest.mark.parametrize("command_name", COMMANDS)
def test_snapshot_report_equals_live_report(shop_namespace, save_snapshot, command_name, user):
    args, manifests = COMMANDS[command_name]
    saved = run_normalized_report(
        *args,
        "--snapshot",
        save_snapshot(user=user),
        *build_connection_flags(shop_namespace, user),
        manifests=manifests,
    )
    assert saved == run_normalized_report(*args, manifests=manifests, namespace=shop_namespace, user=user)


def build_connection_flags(shop_namespace, user):
    """Return the flags of a live run as `user`, so that printed fix commands are identical."""
    return "--kubeconfig", shop_namespace.control_plane.kubeconfig, "--context", user


@pytest.mark.parametrize("user", ["admin", "viewer"])
def test_snapshot_suggestion_equals_live_suggestion(shop_namespace, save_snapshot, user):
    live = run_cli("suggest", "--no-dry-run", namespace=shop_namespace, user=user)
    assert "ResourceQuota" in live.stdout
    assert run_cli("suggest", "--snapshot", save_snapshot(user=user)) == live


def test_forbidden_kind_remains_gap_in_all_namespaces_snapshot(shop_namespace, save_snapshot):
    assert "may not list secrets" in run_cli("snapshot", namespace=shop_namespace, user="viewer").stderr
    saved = run_normalized_report(
        "usage", "-A", "--snapshot", save_snapshot("-A", user="viewer"), "-n", shop_namespace.name
    )
    assert saved == run_normalized_report("usage", "-A", namespace=shop_namespace, user="viewer")
    report = run_json_report("usage", "-A", "--snapshot", save_snapshot(user="viewer"))
    assert ("drift" in list_causes(report), [gap["cause"] for gap in report["gaps"]]) == (False, ["forbidden"])


def test_all_namespaces_snapshot_equals_live_report_for_one_namespace(shop_namespace, save_snapshot):
    assert run_normalized_report(
        "usage", "--snapshot", save_snapshot("-A"), "-n", shop_namespace.name
    ) == run_normalized_report("usage", namespace=shop_namespace)


def test_redacted_template_field_reports_rollout_assumed(shop_namespace, save_snapshot):
    same = [build_deployment("web", **build_fields_with_secrets())]
    assert "rollout-assumed" not in list_causes(run_json_report("whatif", manifests=same, namespace=shop_namespace))
    assert "rollout-assumed" in list_causes(run_json_report("whatif", "--snapshot", save_snapshot(), manifests=same))


def test_saved_dry_run_shows_a_sidecar_that_no_live_pod_has(namespace, tmp_path):
    def get_pod_cpu(snapshot_flags, manifest):
        (tmp_path / "saved.json").write_text(
            run_cli("snapshot", *snapshot_flags, namespace=namespace, user="dev").stdout
        )
        report = run_json_report("whatif", "--snapshot", tmp_path / "saved.json", manifests=[manifest])
        return get_workload(report, manifest["metadata"]["name"])["podCost"]["requests.cpu"]

    namespace.apply(build_quota({"requests.cpu": 5}), build_cron_job(cpu="100m"))
    sidecar = build_container("proxy", cpu="50m", env=[{"name": "PASSWORD", "value": SECRET}])
    with SidecarInjector(namespace, sidecar):
        assert get_pod_cpu(["--no-dry-run"], build_cron_job(cpu="200m")) == "200m"
        assert get_pod_cpu([], build_cron_job(cpu="200m")) == "250m"
        assert get_pod_cpu([], build_deployment(cpu="300m")) == "350m"
    assert SECRET not in (tmp_path / "saved.json").read_text()


def test_kind_absent_from_snapshot_reports_gap(save_snapshot):
    whatif = run_json_report(
        "whatif", "--snapshot", save_snapshot(), manifests=[build_quota({"count/roles.rbac.authorization.k8s.io": 1})]
    )
    assert "not-in-snapshot" in [gap["cause"] for gap in whatif["gaps"]]


def test_snapshot_export_is_idempotent(save_snapshot):
    path = save_snapshot()
    assert json.loads(run_cli("snapshot", "--snapshot", path).stdout)["items"] == json.loads(path.read_text())["items"]
