"""Process start-up imports, signals and exit codes."""

import json
import os
import re
import signal
import subprocess
import sysconfig
from pathlib import Path

import pytest

from tests.support.builders import build_deployment, build_quota
from tests.support.control_plane.proxy import HANG, Proxy
from tests.support.control_plane.server import wait_until

SCRIPTS_DIRECTORY = Path(sysconfig.get_path("scripts"))
REJECTION_MESSAGE = 'pods "p" is forbidden: exceeded quota: q, requested: pods=1, used: pods=1, limited: pods=1'


@pytest.mark.parametrize("line", ["--help", "--version", "usage -A --snapshot {}"])
def test_closed_stdout_pipe_exits_141_without_message(control_plane, snapshot_path, line):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        command = ["kubectl", "quota", *line.format(snapshot_path).split()]
        result = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE, env=control_plane.build_environment())
    assert (result.returncode, result.stderr) == (128 + signal.SIGPIPE, b"")


def test_unwritable_stdout_exits_2(snapshot_path):
    with snapshot_path.open() as read_only:
        command = [SCRIPTS_DIRECTORY / "kubectl-quota", "usage", "-A", "--snapshot", snapshot_path]
        result = subprocess.run(command, stdout=read_only, stderr=subprocess.PIPE, text=True)
    assert result.returncode == 2
    assert re.fullmatch(r"error: cannot write the output: .*\n", result.stderr)


def test_sigint_ends_pending_request_without_message(control_plane):
    with Proxy(control_plane, lambda request: HANG) as proxy:
        command = ["oc", "quota", "usage", "--kubeconfig", proxy.kubeconfig, "--request-timeout=0"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, env=control_plane.build_environment()) as process:
            wait_until(lambda: proxy.requests)
            process.send_signal(signal.SIGINT)
            assert (process.communicate(timeout=30)[1], process.returncode) == (b"", -signal.SIGINT)


@pytest.mark.parametrize(
    "line",
    [
        "kubectl-quota --help",
        "kubectl-quota whatif --help",
        "kubectl-quota usage -n shop --snapshot {}",
        "kubectl-quota whatif -n shop --snapshot {}",
        "kubectl-quota explain -n shop --snapshot {}",
        "kubectl-quota explain -",
        "kubectl_complete-quota wh",
        "kubectl_complete-quota whatif --re",
    ],
)
def test_offline_command_does_not_import_kubernetes_package(snapshot_path, tmp_path, line):
    (tmp_path / "kubernetes.py").write_text("import os\nos._exit(99)\n")
    program, *args = line.format(snapshot_path).split()
    env = os.environ | {"PYTHONPATH": str(tmp_path)}
    result = subprocess.run(
        [SCRIPTS_DIRECTORY / program, *args], input=REJECTION_MESSAGE, env=env, capture_output=True, text=True
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.removesuffix(":4\n")


def test_cluster_command_does_not_import_oauth_or_websocket(control_plane, namespace, tmp_path):
    for name in ("requests_oauthlib", "websocket"):
        (tmp_path / f"{name}.py").write_text("import os\nos._exit(99)\n")
    namespace.create(build_quota({"pods": 1}))
    command = [SCRIPTS_DIRECTORY / "kubectl-quota", "usage", "-n", namespace.name]
    env = control_plane.build_environment() | {"PYTHONPATH": str(tmp_path)}
    assert "ResourceQuota/" in subprocess.check_output(command, env=env, text=True)


@pytest.mark.parametrize("line", ["whatif -f web.json", "snapshot"])
@pytest.mark.parametrize("depth", [5000, 10**6])
def test_deeply_nested_snapshot_exits_2(tmp_path, line, depth):
    web = build_deployment("web", 1)
    (tmp_path / "web.json").write_text(json.dumps(web))
    web["spec"]["template"]["spec"]["affinity"] = "DEEP"
    text = json.dumps(web).replace('"DEEP"', '{"a":' * depth + "1" + "}" * depth)
    (tmp_path / "dump.json").write_text(f"{json.dumps(build_quota({'pods': 1}))}\n{text}")
    command = [SCRIPTS_DIRECTORY / "kubectl-quota", *line.split(), "--snapshot", "dump.json"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 2
    assert re.fullmatch(r"error: .* nested .*\n", result.stderr)
