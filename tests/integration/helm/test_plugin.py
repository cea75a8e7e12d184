"""`helm quota` with Helm 3 and 4, against the control plane."""

import functools
import json
import os
import re
import subprocess
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from tests.support.builders import build_quota
from tests.support.chart_builders import write_web_chart
from tests.support.cli_runner import run_cli
from tests.support.control_plane.binaries import install_binaries
from tests.support.reports import get_workload
from tests.support.waits import wait_for_steady_state

PLUGIN_DIRECTORY = Path(__file__).parents[3] / "helm-plugin"
# It renders only with the server's version and one of its kinds, neither of which is among Helm's defaults.
CAPABILITIES_GUARD = """\
{{ if not (and (.Capabilities.APIVersions.Has "batch/v1/CronJob") (eq .Capabilities.KubeVersion.Minor "%s")) }}
{{ fail "wrong capabilities" }}
{{ end }}
"""
UPGRADE_ONLY_POD = """\
{{ if .Release.IsUpgrade }}
{apiVersion: v1, kind: Pod, metadata: {name: upgrade}, spec: {containers: [{name: a, image: a}]}}
{{ end }}
"""


@pytest.fixture(params=["kubernetes-helm=3", None], ids=["helm 3", "helm 4"])
def run_helm(request, namespace_with_kubelet, tmp_path):
    """Return a function that runs a shell line in which `helm` has the plugin and acts as `user` in the namespace."""
    environment = namespace_with_kubelet.control_plane.build_environment() | {"HELM_DATA_HOME": str(tmp_path / "helm")}
    helm = install_binaries(*filter(None, [request.param])) / "helm"
    subprocess.run([helm, "plugin", "install", PLUGIN_DIRECTORY], env=environment, check=True, capture_output=True)

    def run_helm(arguments, user="dev"):
        command = f"{helm} {arguments} -n {namespace_with_kubelet.name} --kube-context {user}"
        return subprocess.run(["bash", "-c", command], env=environment, capture_output=True, text=True)

    return run_helm


def test_printed_flags_make_install_and_upgrade_finish(run_helm, namespace_with_kubelet):
    namespace = namespace_with_kubelet
    namespace.create(build_quota({"requests.cpu": "900m"}))
    minor_version = namespace.control_plane.send_request("GET", "/version")[1]["minor"]
    write_web_chart(Path("chart"), guard=CAPABILITIES_GUARD % minor_version)
    for revision, command in enumerate(["install shop chart", "upgrade -i shop chart --set image=app:2"]):
        command += " --wait --timeout 30s" + " --set web.resources.requests.cpu=450m" * revision
        if revision:
            namespace.apply(build_quota({"requests.cpu": "1200m"}))
        blocked = run_helm(f"quota {command}", user="viewer")
        assert (blocked.returncode, blocked.stdout[:7]) == (1, "BLOCKED"), blocked.stderr
        assert len(namespace.list("Secret")) == revision
        flags = re.search(r"shrink the pod +(--set .*)", blocked.stdout)[1]
        assert run_helm(f"quota {command} {flags}", user="viewer").returncode == 0
        deployed = run_helm(f"{command} {flags}")
        assert deployed.returncode == 0, deployed.stderr
        wait_for_steady_state(namespace, 2)


def test_reused_values_match_those_of_real_upgrade(run_helm, namespace_with_kubelet):
    chart = write_web_chart(Path("chart"), pod=UPGRADE_ONLY_POD)
    assert run_helm("install shop chart --set web.replicaCount=3").returncode == 0
    (chart / "values.yaml").write_text("web: {resources: {requests: {cpu: 100m, memory: 1Gi}}}\n")
    for flag in ("--reuse-values", "--reset-then-reuse-values"):
        command = f"upgrade --install shop chart {flag} -f <(echo 'image: app:2')"
        report = json.loads(run_helm(f"quota {command} -o json").stdout)
        assert run_helm(command).returncode == 0
        spec = namespace_with_kubelet.get("Deployment", "web")["spec"]
        requests = spec["template"]["spec"]["containers"][0]["resources"]["requests"]
        workload = get_workload(report, "web")
        assert workload["replicas"] == spec["replicas"] == 3
        assert workload["podCost"] == {f"requests.{name}": amount for name, amount in requests.items()}
        assert get_workload(report, "upgrade")
    denied = run_helm("quota upgrade shop chart --reuse-values", user="viewer")
    assert (denied.returncode, "cannot read the values of release shop" in denied.stderr) == (2, True)


@pytest.mark.parametrize("run_helm", [None], indirect=True, ids=["helm 4"])
def test_repository_chart_is_downloaded_once(run_helm, namespace_with_kubelet):
    namespace_with_kubelet.create(build_quota({"requests.cpu": "900m"}))
    write_web_chart(Path("chart"))
    for arguments in ("package chart -d repo", "package chart -d repo --version 2.0.0", "repo index repo"):
        assert run_helm(arguments).returncode == 0
    paths = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            paths.append(self.path)

    with HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=os.path.abspath("repo"))) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        result = run_helm(f"quota install shop shop --repo http://127.0.0.1:{server.server_port} --version 1.0.0")
        server.shutdown()
    assert "overrides shop-1.0.0.tgz/values.yaml:5" in result.stdout, result.stderr
    assert paths == ["/index.yaml", "/shop-1.0.0.tgz"]


@pytest.mark.parametrize(("flags", "expected_exit_code"), [((), 2), (("--create-namespace",), 0)])
def test_absent_namespace_needs_create_namespace(control_plane, flags, expected_exit_code):
    write_web_chart(Path("chart"))
    connection = "-n", "absent", "--kubeconfig", control_plane.kubeconfig, "--context", "admin"
    assert run_cli("helm", "install", "shop", "chart", *connection, *flags).exit_code == expected_exit_code
