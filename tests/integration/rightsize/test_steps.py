"""Paste the printed commands into a real cluster."""

import re

import pytest

from tests.support.builders import build_container, build_deployment, build_quota
from tests.support.cli_runner import run_cli, run_json_report
from tests.support.control_plane.namespace import Namespace
from tests.support.reports import get_fix, get_single_error
from tests.support.waits import wait_for_rejection_event, wait_for_steady_state


@pytest.fixture
def create_namespace(control_plane):
    def create_namespace(name):
        namespace = Namespace(control_plane, kubelet=True, name=name)
        namespace.kubelet.start_delay = namespace.kubelet.stop_delay = 0.02
        return namespace

    return create_namespace


def paste_commands(namespace, text):
    for command in re.findall(r"^ +(kubectl .*)", text, re.MULTILINE):
        namespace.run_shell(command.replace("--context viewer", "--context admin"))


def test_shrinking_the_neighbor_admits_the_refused_pods(create_namespace, prometheus):
    with create_namespace("rightsize-full") as namespace:
        namespace.create(
            build_quota({"requests.cpu": 2, "pods": 10}), build_deployment("idle", 2, cpu="1", memory="1Gi")
        )
        wait_for_steady_state(namespace, 2)
        namespace.create(build_deployment("web", 2, cpu="500m"))
        wait_for_rejection_event(namespace, "ReplicaSet")
        strategy = namespace.get("Deployment", "idle")["spec"]["strategy"]

        result = run_cli("rightsize", "--prometheus", prometheus.url, namespace=namespace, user="viewer")
        assert "frees 1.76 of 2 requests.cpu, so Deployment/web could reach its 2 replicas" in result.unwrapped_stdout
        assert "Resize Deployment/idle" in result.stdout
        assert "downtime" not in result.stdout
        explained = run_json_report("explain", "--prometheus", prometheus.url, namespace=namespace, user="viewer")
        expected_commands = re.findall(r"^ +(kubectl .*)", result.stdout, re.MULTILINE)
        assert get_fix(get_single_error(explained), "shrink a neighbor")["command"] == " && ".join(expected_commands)
        paste_commands(namespace, result.stdout)

        wait_for_steady_state(namespace, 4)
        assert namespace.get("Deployment", "web")["status"]["replicas"] == 2
        assert namespace.get("Deployment", "idle")["spec"]["strategy"] == strategy
        assert namespace.get("ResourceQuota", "compute")["spec"]["hard"]["requests.cpu"] == "2"


def test_quota_is_lowered_last_and_the_advice_is_stable(create_namespace, prometheus):
    with create_namespace("rightsize-lower") as namespace:
        sidecar = build_container("proxy", "500m", "256Mi", restartPolicy="Always")
        deployment = build_deployment("idle", 2, spec={"initContainers": [sidecar]}, cpu="1", memory="1Gi")
        namespace.create(build_quota({"requests.cpu": 4, "pods": 10}), deployment)
        wait_for_steady_state(namespace, 2)
        arguments = "rightsize", "--prometheus", prometheus.url
        before = run_json_report(*arguments, namespace=namespace)

        paste_commands(namespace, run_cli(*arguments, namespace=namespace).stdout)
        wait_for_steady_state(namespace, 2)

        after = run_json_report(*arguments, namespace=namespace)
        expected = [row["recommended"] for row in before["namespaces"][0]["containers"]]
        assert [row["current"] for row in after["namespaces"][0]["containers"]] == expected
        assert after["findings"] == []
        assert len(namespace.list("ReplicaSet")) == 2
        assert namespace.get("ResourceQuota", "compute")["spec"]["hard"]["requests.cpu"] == "560m"
        assert run_json_report("whatif", namespace=namespace)["verdict"] == "fits"
