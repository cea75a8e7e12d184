"""What a dry run shows outranks the model and the server's version."""

import base64
import json

import pytest

from tests.support.builders import build_container, build_deployment, build_limit_range, build_object, build_quota
from tests.support.cli_runner import run_cli, run_json_report
from tests.support.control_plane.sidecar_injector import SidecarInjector
from tests.support.reports import get_workload, list_causes

RESOURCES_PATH = "/spec/containers/0/resources"


class PodPatcher(SidecarInjector):
    """A webhook that sets the JSON pointer `path` of every pod to `value`."""

    def __init__(self, namespace, path, value):
        super().__init__(namespace, {})
        self._patch = base64.b64encode(json.dumps([{"op": "add", "path": path, "value": value}]).encode()).decode()

    def _handle_review(self, request):
        return super()._handle_review(request) | {"patch": self._patch}


def run_whatif(namespace, *manifests, flags=()):
    return run_json_report("whatif", *flags, manifests=list(manifests), namespace=namespace)


def count_admitted_pods(namespace, deployment):
    spec = deployment["spec"]["template"]["spec"]
    pods = (build_object("v1", "Pod", f"pod-{index}", spec) for index in range(deployment["spec"]["replicas"]))
    return sum(namespace.try_create(pod)[0] == 201 for pod in pods)


def test_limit_that_webhook_removes_is_refused_as_must_specify(namespace):
    namespace.create(build_quota({"limits.cpu": 4}))
    deployment = build_deployment(limits={"cpu": "1"})
    with PodPatcher(namespace, f"{RESOURCES_PATH}/limits", {}):
        assert list_causes(run_whatif(namespace, deployment), "error") == ["must-specify"]
        assert count_admitted_pods(namespace, deployment) == 0


def test_proposed_default_clears_must_specify_of_dry_run(namespace, wait_for_admission):
    namespace.create(build_quota({"limits.cpu": 4}))
    deployment, defaults = build_deployment(limits={"cpu": "1"}), build_limit_range(default={"cpu": "1"})
    with PodPatcher(namespace, f"{RESOURCES_PATH}/limits", {}):
        assert list_causes(run_whatif(namespace, defaults, deployment), "error") == []
        namespace.create(defaults)
        wait_for_admission()
        assert count_admitted_pods(namespace, deployment) == 1


def test_pod_level_request_that_webhook_adds_is_charged(namespace):
    namespace.create(build_quota({"requests.cpu": 2}))
    deployment = build_deployment(replicas=3, cpu="100m")
    with PodPatcher(namespace, "/spec/resources", {"requests": {"cpu": "1"}}):
        report = run_whatif(namespace, deployment)
        assert report["verdict"] == "blocked"
        assert get_workload(report, "web")["replicasThatFit"] == count_admitted_pods(namespace, deployment) == 2


def test_lower_cost_in_refusal_by_full_quota_is_used_and_blocks_nothing(namespace):
    namespace.create(build_quota({"requests.cpu": 0}))
    deployment, raised = build_deployment(replicas=4, cpu="1"), build_quota({"requests.cpu": 1})
    with PodPatcher(namespace, RESOURCES_PATH, {"requests": {"cpu": "250m"}}):
        report = run_whatif(namespace, raised, deployment)
    assert list_causes(report, "error") == []
    assert get_workload(report, "web")["podCost"]["requests.cpu"] == "250m"


@pytest.mark.parametrize("version", ["1.33", "1.37"])
def test_dry_run_outranks_wrong_server_version(namespace, version):
    namespace.create(build_quota({"requests.cpu": 4}), build_limit_range(defaultRequest={"cpu": "100m"}))
    spec = {"resources": {"limits": {"cpu": "2"}}, "containers": [build_container()]}
    deployment = build_deployment(replicas=3, spec=spec)

    report = run_whatif(namespace, deployment, flags=["--server-version", version])

    assert get_workload(report, "web")["replicasThatFit"] == count_admitted_pods(namespace, deployment) == 2


def test_server_version_is_read_as_viewer_and_saved_in_snapshot(namespace, tmp_path):
    namespace.create(build_quota({"requests.cpu": 4}), build_limit_range(defaultRequest={"cpu": "100m"}))
    manifests = [build_deployment(replicas=3, spec={"resources": {"limits": {"cpu": "2"}}})]
    path = tmp_path / "snapshot.json"
    path.write_text(run_cli("snapshot", namespace=namespace, user="viewer").stdout)

    live = run_json_report("whatif", manifests=manifests, namespace=namespace, user="viewer")
    saved = run_json_report("whatif", "--snapshot", path, manifests=manifests)

    assert (live["verdict"], saved["verdict"]) == ("blocked", "blocked")
