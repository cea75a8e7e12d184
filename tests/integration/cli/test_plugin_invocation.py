"""The installed plugin, started by the real kubectl and oc."""

import json
import os
import pty
import re
import subprocess
import threading

import pytest

from tests.support.control_plane.certificates import SERVER_NAME
from tests.support.control_plane.proxy import Proxy
from tests.support.control_plane.server import wait_until

CLIENTS = ["kubectl", "oc"]


@pytest.fixture
def run_plugin(control_plane, tmp_path):
    """Return a function that runs the plugin with KUBECONFIG set to a missing file."""

    def run_plugin(*args, client="kubectl"):
        env = control_plane.build_environment() | {"KUBECONFIG": str(tmp_path / "absent")}
        return subprocess.run([client, "quota", *args], env=env, capture_output=True, text=True, timeout=120)

    return run_plugin


@pytest.fixture
def kubeconfig(control_plane, shop_namespace, tmp_path):
    """Return a kubeconfig with two extra contexts: `shop` sets a namespace, and `blank` sets nothing."""
    config = json.loads(control_plane.kubeconfig.read_text())
    config["contexts"] += [
        {"name": "shop", "context": {"cluster": "lab", "user": "admin", "namespace": shop_namespace.name}},
        {"name": "blank", "context": {}},
    ]
    path = tmp_path / "kubeconfig"
    path.write_text(json.dumps(config))
    return path


@pytest.mark.parametrize(("client", "position"), [("kubectl", "before"), ("oc", "after")])
@pytest.mark.parametrize(
    ("flags", "user", "impersonated"),
    [
        ("--kubeconfig {config} --context viewer", "viewer", None),
        ("--kubeconfig={config} --context=blank --cluster lab --user dev", "dev", None),
        (
            "-s {url} --certificate-authority {ca} --tls-server-name {name} --request-timeout 1m "
            "--disable-compression --cache-dir cache "
            "--token admin --as viewer --as-uid 7 --as-group a --as-group=b",
            "admin",
            {"username": "viewer", "uid": "7", "groups": ["a", "b", "system:authenticated"]},
        ),
        (
            "--server={url} --insecure-skip-tls-verify --client-certificate {crt} --client-key {key}",
            "dev",
            None,
        ),
    ],
    ids=["context", "parts", "token", "certificate"],
)
def test_connection_flags_apply_before_and_after_subcommand(
    namespace, run_plugin, kubeconfig, client, position, flags, user, impersonated
):
    control_plane = namespace.control_plane
    crt, key = control_plane.authority.issue_certificate("dev")
    substitutions = {
        "config": kubeconfig,
        "url": control_plane.url,
        "ca": control_plane.authority.certificate,
        "name": SERVER_NAME,
    }
    arguments = [argument.format(**substitutions, crt=crt, key=key) for argument in flags.split()] + [
        "-n",
        namespace.name,
    ]
    result = run_plugin(*([*arguments, "usage"] if position == "before" else ["usage", *arguments]), client=client)
    assert (result.returncode, result.stderr) == (0, "")
    audit_event = wait_until(
        lambda: [event for event in control_plane.read_audit_events() if namespace.name in event["requestURI"]]
    )[0]
    assert (audit_event["user"]["username"], audit_event.get("impersonatedUser")) == (user, impersonated)


def test_wrong_tls_server_name_fails_verification(run_plugin, kubeconfig):
    result = run_plugin("--tls-server-name=other.test", "usage", "--kubeconfig", kubeconfig)
    assert result.returncode == 2
    assert "cannot verify the certificate" in result.stderr


@pytest.mark.parametrize(
    ("client", "flags", "expected"),
    [
        ("kubectl", "-ojson", "default"),
        ("oc", "-o=json --context shop", "{}"),
        ("kubectl", "-ojson --context shop -n=kube-public", "kube-public"),
        ("oc", "-ojson -n{}", "{}"),
    ],
)
def test_namespace_precedence_is_flag_then_context_then_default(
    shop_namespace, run_plugin, kubeconfig, client, flags, expected
):
    result = run_plugin("usage", "--kubeconfig", kubeconfig, *flags.format(shop_namespace.name).split(), client=client)
    assert [namespace_report["name"] for namespace_report in json.loads(result.stdout)["namespaces"]] == [
        expected.format(shop_namespace.name)
    ]


def test_all_namespaces_flag_overrides_namespace_flag(shop_namespace, run_plugin, kubeconfig):
    result = run_plugin("--all-namespaces=true", "usage", "-n", "default", "--kubeconfig", kubeconfig)
    assert shop_namespace.name in result.stdout


@pytest.mark.parametrize("command", ["usage", "whatif", "explain"])
def test_missing_namespace_exits_2(run_plugin, kubeconfig, command):
    result = run_plugin(command, "-n", "no-such", "--kubeconfig", kubeconfig)
    assert (result.returncode, result.stdout) == (2, "")
    assert re.fullmatch(r"error: .*no-such.*\n", result.stderr)


@pytest.mark.parametrize("client", CLIENTS)
def test_client_propagates_plugin_exit_code(shop_namespace, client):
    assert shop_namespace.run_plugin("whatif", "deploy/web", "--replicas=6", client=client).returncode == 1


@pytest.mark.parametrize("client", CLIENTS)
def test_missing_kubeconfig_error_suggests_snapshot_flag(run_plugin, client):
    result = run_plugin("usage", client=client)
    assert result.returncode == 2
    assert re.fullmatch(r"error: no kubeconfig.*--snapshot\n", result.stderr)


@pytest.mark.parametrize("client", CLIENTS)
def test_help_examples_name_the_invoking_client(control_plane, client):
    output = subprocess.check_output(
        ["bash", "-c", f"{client} quota usage -h"], env=control_plane.build_environment(), text=True
    )
    assert f"Examples:\n  {client} quota usage" in output


def test_verbose_flag_logs_request_durations_without_token(shop_namespace):
    result = shop_namespace.run_plugin("-v", "usage", "--token=admin-unaudited", "-ojson")
    assert json.loads(result.stdout)["kind"] == "UsageReport"
    assert re.search(rf"^GET \S+/{shop_namespace.name}/resourcequotas\S* 200 in \d+ ms$", result.stderr, re.MULTILINE)
    assert "admin-unaudited" not in result.stderr


def test_slow_request_shows_spinner_on_stderr_only(namespace):
    spinner_shown = threading.Event()
    pty_controller, terminal = pty.openpty()

    def wait_for_spinner(_):
        spinner_shown.wait(30)

    with Proxy(namespace.control_plane, wait_for_spinner) as proxy:
        command = [
            "kubectl-quota",
            "usage",
            "-o",
            "json",
            "-n",
            namespace.name,
            "--kubeconfig",
            proxy.kubeconfig,
        ]
        environment = namespace.control_plane.build_environment() | {"TERM": "xterm"}
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env=environment) as process:
            os.close(terminal)
            output = b""
            while b"Reading the cluster" not in output:
                output += os.read(pty_controller, 1024)
            spinner_shown.set()
            assert json.loads(process.stdout.read())["kind"] == "UsageReport"
    os.close(pty_controller)
