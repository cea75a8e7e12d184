"""Predictions for a DaskCluster, compared with what Dask's real operator creates.

Only creation and scaling up are tested: to scale down, the operator would connect to the scheduler's Service.
"""

import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from kubectl_quota.model.quantity import parse_quantity
from tests.support.builders import build_container, build_limit_range, build_object, build_quota
from tests.support.cli_runner import run_cli, run_fix_command, run_json_report
from tests.support.control_plane.namespace import Namespace
from tests.support.control_plane.server import ControlPlane, wait_until
from tests.support.reports import get_finding, get_fix, get_quota_rows, get_workload, list_causes
from tests.support.waits import wait_for_pod_count, wait_for_rejection_event

HARD = {
    "requests.cpu": "2",
    "requests.memory": "4Gi",
    "limits.memory": "8Gi",
    "pods": 20,
    "services": 5,
    "services.nodeports": 5,
    "count/deployments.apps": 20,
    "count/replicasets.apps": 20,
}
DEFAULTS = build_limit_range(defaultRequest={"cpu": "50m", "memory": "64Mi"}, default={"memory": "256Mi"})


@pytest.fixture(scope="module")
def control_plane(tmp_path_factory):
    """Yield a control plane of its own, since the operator watches every namespace."""
    package = Path(importlib.util.find_spec("dask_kubernetes").origin).parent
    directory = tmp_path_factory.mktemp("dask")
    with ControlPlane() as control_plane, (directory / "operator.log").open("w") as log:
        # The operator's client rejects the test CA, which has no key identifiers.
        config = json.loads(control_plane.kubeconfig.read_text())
        cluster = config["clusters"][0]
        cluster["cluster"] = {"server": cluster["cluster"]["server"], "insecure-skip-tls-verify": True}
        (directory / "kubeconfig").write_text(json.dumps(config))
        with Namespace(control_plane) as setup:
            setup.create(*(yaml.safe_load(path.read_text()) for path in package.glob("operator/**/crds/*.yaml")))
        command = "-m kopf run -m dask_kubernetes.operator.controller --all-namespaces --standalone"
        environment = os.environ | {"KUBECONFIG": str(directory / "kubeconfig")}
        with subprocess.Popen([sys.executable, *command.split()], env=environment, stdout=log, stderr=log) as operator:
            try:
                yield control_plane
            finally:
                operator.kill()


def build_dask_cluster(replicas=3, sidecar_cpu=None):
    worker = build_container("worker", "300m", "512Mi", limits={"memory": "1Gi"})
    ports = [{"name": "tcp-comm", "port": 8786}, {"name": "http-dashboard", "port": 8787}]
    spec = {
        "worker": {"replicas": replicas, "spec": {"containers": [worker, build_container("logs", sidecar_cpu)]}},
        "scheduler": {
            "spec": {"containers": [build_container("scheduler", "100m")]},
            "service": {"type": "NodePort", "selector": {"dask.org/component": "scheduler"}, "ports": ports},
        },
    }
    return build_object("kubernetes.dask.org/v1", "DaskCluster", "main", spec)


def wait_for_predicted_usage(namespace, report):
    expected = {key: parse_quantity(str(row["afterApply"])) for key, row in get_quota_rows(report).items()}

    def get_usage():
        used = namespace.get("ResourceQuota", "compute")["status"]["used"]
        return {key: parse_quantity(amount) for key, amount in used.items()}

    wait_until(lambda: get_usage() == expected, timeout=60)


def test_predicted_usage_equals_quota_status_after_creation_and_scale_up(namespace, tmp_path):
    namespace.create(build_quota(HARD), DEFAULTS)
    report = run_json_report("whatif", manifests=[build_dask_cluster()], namespace=namespace)
    assert (report["verdict"], get_quota_rows(report)["requests.cpu"]["afterApply"]) == ("fits", "1150m")
    namespace.apply(build_dask_cluster())
    wait_for_predicted_usage(namespace, report)

    report = run_json_report("whatif", manifests=[build_dask_cluster()], namespace=namespace)
    assert {change["action"] for change in report["namespaces"][0]["changes"]} == {"none"}
    assert (report["verdict"], report["gaps"]) == ("fits", [])
    usage = run_json_report("usage", namespace=namespace)
    rows = {row["object"]: (row["pods"], row["replicasThatFit"]) for row in usage["namespaces"][0]["workloads"]}
    assert rows == {"DaskCluster/main": (3, 5), "DaskCluster/main[scheduler]": (1, 9)}

    path = tmp_path / "snapshot.json"
    path.write_text(run_cli("snapshot", namespace=namespace).stdout)
    for source, inputs in (((), {"namespace": namespace}), (("--snapshot", path), {})):
        for replicas, verdict in ((5, "fits"), (6, "blocked")):
            report = run_json_report("whatif", "daskcluster/main", "--replicas", replicas, *source, **inputs)
            assert report["verdict"] == verdict

    report = run_json_report("whatif", manifests=[build_dask_cluster(5)], namespace=namespace)
    namespace.apply(build_dask_cluster(5))
    wait_for_predicted_usage(namespace, report)


def test_blocked_cluster_stops_where_predicted_and_explain_fix_unblocks_it(namespace):
    namespace.create(build_quota(HARD | {"requests.cpu": "900m"}), DEFAULTS)
    namespace.apply(build_dask_cluster(replicas=0))
    wait_for_pod_count(namespace, 1)
    report = run_json_report("whatif", manifests=[build_dask_cluster()], namespace=namespace)
    assert (report["verdict"], get_workload(report, "main")["replicasThatFit"]) == ("blocked", 2)
    assert "spec.worker.replicas: 2" in get_fix(get_finding(report, "exceeded-quota"), "run fewer pods")["summary"]

    namespace.apply(build_dask_cluster())
    wait_for_rejection_event(namespace, "ReplicaSet")
    wait_for_pod_count(namespace, 3)
    finding = get_finding(run_json_report("explain", "daskcluster/main", namespace=namespace), "exceeded-quota")
    assert (finding["object"], finding["severity"]) == ("DaskCluster/main", "error")
    run_fix_command(namespace, finding, "raise the quota")
    wait_for_pod_count(namespace, 4)
    assert not list_causes(run_json_report("explain", namespace=namespace), "error")


def test_patch_of_resource_field_applies_and_clears_finding(namespace):
    namespace.apply(build_dask_cluster(replicas=0))
    wait_for_pod_count(namespace, 1)
    namespace.create(build_quota({"requests.cpu": "2"}))
    arguments = ("whatif", "daskcluster/main", "--replicas", 1)
    finding = get_finding(run_json_report(*arguments, namespace=namespace), "must-specify")
    namespace.run_shell(next(fix["command"] for fix in finding["fixes"] if "patch daskcluster" in fix["command"]))
    assert run_json_report(*arguments, namespace=namespace)["verdict"] == "fits"
