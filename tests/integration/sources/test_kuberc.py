"""Connection features of kubectl 1.35 and later, which the control plane's kubectl predates."""

import json
import os

import pytest

from kubectl_quota.errors import PluginError
from tests.support.cli_runner import run_cli
from tests.support.control_plane.client_environment import create_client, get_user_info
from tests.support.control_plane.tunnel import Tunnel

EXEC_VERSION = "client.authentication.k8s.io/v1"


@pytest.fixture
def marker_path(client_environment, monkeypatch):
    """Configure the credential plugin `bin/login`, and return the file that it creates when it runs."""
    marker_path = client_environment.directory / "ran"
    credential = json.dumps({"apiVersion": EXEC_VERSION, "status": {"token": "dev"}})
    plugin = client_environment.write("bin/login", f"#!/bin/sh\n: > {marker_path}\necho '{credential}'\n")
    client_environment.write("other/login", "#!/bin/sh\n")
    monkeypatch.setenv("PATH", str(plugin.parent), prepend=os.pathsep)
    client_environment.write_kubeconfig({"exec": {"apiVersion": EXEC_VERSION, "command": "login"}})
    return marker_path


def format_allowlist(entry):
    return f"credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist:\n- {entry}\n"


@pytest.mark.parametrize(
    "kuberc",
    [
        "",
        "aliases: []\ncredentialPluginPolicy: AllowAll",
        format_allowlist("name: login"),
        format_allowlist("command: HOME/bin/login"),
    ],
)
def test_allowed_plugin_runs(kuberc, client_environment, marker_path):
    client_environment.write(".kube/kuberc", kuberc.replace("HOME", str(client_environment.directory)))
    assert get_user_info(create_client())["username"] == "dev"


@pytest.mark.parametrize(
    "kuberc",
    [
        "credentialPluginPolicy: DenyAll",
        "\ufeff# comment\r\n---\r\n---\r\ncredentialPluginPolicy: DenyAll\r\n",
        "credentialPluginPolicy: denyall",
        "credentialPluginPolicy: Allowlist",
        "credentialPluginAllowlist: [{command: login}]",
        "credentialPluginPolicy: [",
        format_allowlist("command: sh"),
        format_allowlist("command: HOME/other/login"),
    ],
)
def test_forbidden_plugin_does_not_run(kuberc, client_environment, marker_path):
    path = client_environment.write(".kube/kuberc", kuberc.replace("HOME", str(client_environment.directory)))
    with pytest.raises(PluginError, match=str(path)):
        create_client()
    assert not marker_path.exists()


def test_kuberc_flag_outranks_variable_which_outranks_default(client_environment, marker_path, monkeypatch):
    deny_path = client_environment.write(".kube/kuberc", "credentialPluginPolicy: DenyAll")
    for value in ("off", str(client_environment.write("allow", ""))):
        monkeypatch.setenv("KUBERC", value)
        assert get_user_info(create_client())["username"] == "dev"
    assert "not allowed" in run_cli("usage", "--kuberc", deny_path).stderr
    monkeypatch.setenv("KUBERC", "absent")
    assert "cannot read kuberc absent" in run_cli("usage").stderr


def test_as_user_extra_flag_reaches_the_server(client_environment):
    client_environment.write_kubeconfig({"token": "admin", "as-user-extra": {"old": ["x"]}})
    client = create_client(as_user="ann", as_user_extra=["example.com/scope=a=1", "example.com/scope=b"])
    assert get_user_info(client)["extra"] == {"example.com/scope": ["a=1", "b"]}
    assert "must be KEY=VALUE" in run_cli("usage", "--as", "ann", "--as-user-extra", "scope").stderr


def test_proxy_url_flag_outranks_the_kubeconfig(client_environment, control_plane):
    client_environment.write_kubeconfig({"token": "admin"}, {"proxy-url": "invalid://"})
    with Tunnel(int(control_plane.url.rpartition(":")[2])) as tunnel:
        assert run_cli("usage", "--proxy-url", f"http://{tunnel.address}").exit_code == 0
    assert "through the proxy" in run_cli("usage", "--proxy-url", f"http://{tunnel.address}").stderr
