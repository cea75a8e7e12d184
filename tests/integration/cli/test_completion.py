"""Shell completion, called directly and through kubectl and oc."""

import json
import subprocess

import pytest

from kubectl_quota.cli.completion import complete_words
from kubectl_quota.cli.main import COMMANDS
from tests.support.control_plane.proxy import HANG, Proxy, build_status_reply


def parse_candidates(lines):
    return [line.partition("\t")[0] for line in lines]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("", " ".join([*(name for name in COMMANDS if name != "describe-usage"), ":4"])),
        ("-n shop s", "suggest snapshot :4"),
        ("help w", "whatif :4"),
        ("--kubec", "--kubeconfig :4"),
        ("whatif --max-r", "--max-replicas :4"),
        ("usage --max-r", ":4"),
        ("usage -o ", "wide json yaml csv markdown prometheus :4"),
        ("whatif --output=m", "markdown :4"),
        ("whatif --ignore limitrange-r", "limitrange-ratio :4"),
        ("whatif -f ", ":0"),
        ("whatif -k ", ":16"),
        ("--token ", ":4"),
        ("--snapshot {} -n ", "other shop :4"),
        ("usage --snapshot {} -n shop ", "compute :4"),
        ("whatif --snapshot {} -n=shop ", "deployment/web :4"),
        ("explain --snapshot {} -nshop ", "deployment/web quota/compute :4"),
        ("explain --snapshot {} -n shop deploy/w", "deploy/web :4"),
        ("explain --snapshot {} -n shop deploy ", "web :4"),
        ("explain --snapshot {} -n shop bogus/", ":4"),
    ],
)
def test_completion_returns_expected_candidates(snapshot_path, line, expected):
    assert parse_candidates(complete_words(line.format(snapshot_path).split(" "))) == expected.split()


def request_completions(control_plane, client, *arguments):
    command = [client, "__complete", "quota", *arguments]
    result = subprocess.run(command, env=control_plane.build_environment(), capture_output=True, text=True, timeout=30)
    client_log_prefixes = ("[Debug] ", "Completion ended")
    assert all(line.startswith(client_log_prefixes) for line in result.stderr.splitlines()), result.stderr
    return parse_candidates(result.stdout.splitlines())


@pytest.mark.parametrize("client", ["kubectl", "oc"])
def test_clients_complete_contexts_namespaces_and_workloads(control_plane, shop_namespace, client):
    assert request_completions(control_plane, client, "wh") == ["whatif", ":4"]
    assert request_completions(control_plane, client, "usage", "--context", "") == ["admin", "dev", "viewer", ":4"]
    assert shop_namespace.name in request_completions(control_plane, client, "usage", "-n", "test-")
    targets = request_completions(
        control_plane, client, "explain", "--context", "viewer", "-n", shop_namespace.name, ""
    )
    assert targets == ["deployment/web", "quota/compute", ":4"]


@pytest.mark.parametrize("outcome", [HANG, build_status_reply(403, "no")], ids=["hang", "forbidden"])
def test_failing_api_server_yields_no_candidates(control_plane, outcome):
    with Proxy(control_plane, lambda request: outcome) as proxy:
        assert request_completions(control_plane, "kubectl", "--kubeconfig", proxy.kubeconfig, "-n", "") == [":4"]


def test_exec_plugin_cannot_prompt_during_completion(control_plane, tmp_path):
    config = json.loads(control_plane.kubeconfig.read_text())
    script = 'touch "$0"; echo Password: >&2; read answer'
    exec_config = {"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "sh"}
    config["users"][0]["user"] = {"exec": exec_config | {"args": ["-c", script, str(tmp_path / "ran")]}}
    (tmp_path / "config").write_text(json.dumps(config))
    assert request_completions(control_plane, "oc", "explain", "--kubeconfig", tmp_path / "config", "") == [":4"]
    assert (tmp_path / "ran").exists()
