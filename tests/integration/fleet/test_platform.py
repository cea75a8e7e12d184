"""The commands of docs/platform.md on a fleet of four tenants, and their answers against the real controllers.

`UPDATE_DOCS=1 pytest tests/integration/fleet` regenerates the page's output. The tests that change the fleet come last.
"""

import contextlib
import json
import os
import re
import shlex

import pytest
import yaml

from tests.support.builders import (
    build_deployment,
    build_limit_range,
    build_quota,
    build_stateful_set,
)
from tests.support.cli_runner import run_cli, run_json_report
from tests.support.control_plane.fake_kubelet import add_node
from tests.support.control_plane.namespace import Namespace
from tests.support.control_plane.server import MERGE_PATCH, ControlPlane
from tests.support.data import REPOSITORY_ROOT
from tests.support.oracle import recount_quota_usage
from tests.support.waits import wait_for_steady_state

PAGE = REPOSITORY_ROOT / "docs/platform.md"
GPU = "nvidia.com/gpu"


def build_pinned(name, replicas, node, cpu, memory, **limits):
    spec = {"nodeSelector": {"kubernetes.io/hostname": node}}
    return build_deployment(name, replicas, spec=spec, cpu=cpu, limits={"memory": memory, **limits})


def build_tenant_policy(hard):
    return build_quota(hard), build_limit_range(defaultRequest={"cpu": "100m"})


# Name, team, objects, and the pods that the quota admits.
TENANTS = [
    (
        "billing",
        "finance",
        [*build_tenant_policy({"requests.cpu": 8}), build_pinned("erp", 2, "worker-1", "1", "3Gi")],
        2,
    ),
    ("crm", "sales", [build_pinned("crm", 2, "worker-2", "500m", "1Gi")], 2),
    (
        "ml-train",
        "data",
        [
            *build_tenant_policy({"requests.cpu": 12, f"requests.{GPU}": 2}),
            build_pinned("llm", 3, "worker-2", "2", "2Gi", **{GPU: 1}),
        ],
        2,
    ),
    (
        "stream",
        "data",
        [*build_tenant_policy({"requests.cpu": 3}), build_pinned("consumer", 3, "worker-1", "1", "1Gi")],
        3,
    ),
]


@pytest.fixture(scope="module")
def control_plane():
    """A control plane of its own, since these commands read every namespace and node."""
    with ControlPlane() as control_plane:
        for name, devices in {"worker-1": {}, "worker-2": {GPU: "4"}}.items():
            add_node(control_plane, name)
            status = {"allocatable": {"cpu": "8", "memory": "32Gi", "pods": "110", **devices}}
            control_plane.send_request("PATCH", f"/api/v1/nodes/{name}/status", {"status": status}, MERGE_PATCH)
        yield control_plane


@pytest.fixture(scope="module")
def fleet(control_plane):
    with contextlib.ExitStack() as stack:
        namespaces = {}
        for name, team, objects, _ in TENANTS:
            labels = {"tenant": "true", "team": team}
            namespaces[name] = stack.enter_context(Namespace(control_plane, labels, kubelet=True, name=name))
            namespaces[name].create(*objects)
        for name, _, _, pod_count in TENANTS:
            wait_for_steady_state(namespaces[name], pod_count)
        yield namespaces


@pytest.fixture
def fleet_environment(fleet, control_plane, tmp_path, monkeypatch):
    """Select the fleet as context `prod`, in a directory that holds the page's limits.yaml."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "limits.yaml").write_text(re.search(r"(?s)```yaml\n(.*?)```", PAGE.read_text())[1])
    config = yaml.safe_load(control_plane.kubeconfig.read_text())
    config["contexts"].append({"name": "prod", "context": config["contexts"][0]["context"]})
    config["contexts"].append(
        {
            "name": "tenant",
            "context": {"cluster": config["clusters"][0]["name"], "user": "viewer", "namespace": "stream"},
        }
    )
    (tmp_path / "config").write_text(json.dumps(config | {"current-context": "prod"}))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))


pytestmark = pytest.mark.usefixtures("fleet_environment")


def list_page_commands():
    return [shlex.split(line) for line in re.findall(r"(?m)^(?:\$ )?kubectl quota (.*)", PAGE.read_text())]


def test_page_shows_real_output():
    def render_block(match):
        result = run_cli(*shlex.split(match[1]))
        assert result.exit_code in (0, 1), result.stderr
        return f"```console\n$ kubectl quota {match[1]}\n{result.stdout}```"

    text, count = re.subn(r"(?s)```console\n\$ kubectl quota (.*?)\n.*?```", render_block, PAGE.read_text())
    if os.environ.get("UPDATE_DOCS"):
        PAGE.write_text(text)
    assert (count, text) == (5, PAGE.read_text())


def test_alert_command_exports_the_stuck_rollout():
    output = run_cli(*list_page_commands()[-1]).stdout
    assert re.search(r'(?m)^kubectl_quota_\w*next_rollout_stuck\{.*namespace="stream".*\} 1', output)


@pytest.mark.parametrize("command", list_page_commands(), ids=lambda command: command[0])
def test_no_request_is_specific_to_a_tenant(command, control_plane):
    event_count = len(control_plane.read_audit_events())
    run_cli(*command)
    paths = [event["requestURI"] for event in control_plane.read_audit_events()[event_count:]]
    assert paths
    assert [path for path in paths if re.search(f"/namespaces/({'|'.join(name for name, *_ in TENANTS)})", path)] == []


def test_tenant_gets_no_passing_verdict_for_namespaces_that_it_may_not_read():
    flags = "--context", "tenant"
    drain = run_json_report("whatif", "node/worker-1", *flags)
    policy = run_json_report("whatif", "-f", "limits.yaml", "-A", "--only-new", *flags)
    assert (drain["verdict"], policy["verdict"]) == ("unknown", "unknown")
    capacity = run_json_report("capacity", *flags)
    assert (capacity["resources"][0]["promised"], capacity["resources"][0]["allocatable"]) == ("3", None)


def test_first_quota_applies_and_admits_a_restart(fleet):
    crm = fleet["crm"]
    crm.apply(*yaml.safe_load_all(run_cli("suggest", "-A", "-l", "team=sales").stdout))
    assert crm.run_kubectl("rollout", "restart", "deploy/crm").returncode == 0
    assert crm.run_kubectl("rollout", "status", "deploy/crm", "--timeout=30s").returncode == 0
    assert list_rejected_owners(crm) == set()


def list_rejected_owners(namespace):
    events = (event for event in namespace.list("Event") if "forbidden" in event["message"])
    return {event["involvedObject"]["name"].partition("-")[0] for event in events}


def wait_for_replacements(namespace, pod_count):
    """Wait for `pod_count` pods. A ReplicaSet's backoff and a stale quota status can last minutes, so end both."""
    recount_quota_usage(namespace)
    for replica_set in namespace.list("ReplicaSet"):
        namespace.patch("ReplicaSet", replica_set["metadata"]["name"], {"metadata": {"annotations": {"retry": "1"}}})
    wait_for_steady_state(namespace, pod_count)


def test_drain_outcomes_match_kubectl_drain(fleet, control_plane):
    on_worker = {"nodeSelector": {"kubernetes.io/hostname": "worker-1"}}
    with Namespace(control_plane, kubelet=True) as shrunk, Namespace(control_plane, kubelet=True) as stateful:
        shrunk.create(build_deployment("web", 2, spec=on_worker, cpu="1"))
        stateful.create(build_quota({"requests.cpu": 1}), build_stateful_set(spec=on_worker, cpu="1"))
        wait_for_steady_state(shrunk, 2)
        wait_for_steady_state(stateful, 1)
        shrunk.create(build_quota({"requests.cpu": 1}))
        report = run_json_report("whatif", "node/worker-1")
        outcomes = {eviction["namespace"]: eviction["outcome"] for eviction in report["evictions"]}

        assert shrunk.run_kubectl("drain", "worker-1", "--timeout=60s").returncode == 0

        expected_pod_counts = {fleet["billing"]: 2, fleet["stream"]: 3, stateful: 1, shrunk: 1}
        for namespace, pod_count in expected_pod_counts.items():
            wait_for_replacements(namespace, pod_count)
        rejections = {
            namespace.name: list_rejected_owners(namespace) for namespace in (fleet["billing"], fleet["stream"], shrunk)
        }
        assert rejections == {"billing": set(), "stream": {"consumer"}, shrunk.name: {"web"}}
        assert shrunk.get("ResourceQuota", "compute")["status"]["used"]["requests.cpu"] == "1"
        assert outcomes == {
            "billing": "immediate",
            "stream": "delayed",
            stateful.name: "immediate",
            shrunk.name: "never",
        }
        assert report["exit"] == 1
