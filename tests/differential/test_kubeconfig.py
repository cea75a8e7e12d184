"""Kubeconfig files and flags select the same cluster and user as in kubectl."""

import base64
import subprocess
import sys

import pytest

from kubectl_quota.errors import PluginError
from kubectl_quota.sources.cluster import kubeconfig
from kubectl_quota.sources.cluster.kubeconfig import (
    ConnectionFlags,
    NoKubeconfigError,
    list_context_names,
    resolve_client_config,
)
from tests.support.control_plane.certificates import SERVER_NAME
from tests.support.control_plane.client_environment import create_client, get_user_info


@pytest.mark.parametrize("second", ["lab", "other"])
def test_first_kubeconfig_file_takes_precedence(client_environment, monkeypatch, second):
    first = client_environment.write_kubeconfig({"token": "dev"}, path="a")
    later = client_environment.write_kubeconfig({"token": "admin", "as": "someone"}, path="b", name=second)
    monkeypatch.setenv("KUBECONFIG", f"{first}:{later}")
    assert client_environment.assert_same_identity()["username"] == "dev"
    assert list_context_names(ConnectionFlags()) == sorted({"lab", second})


def test_empty_and_missing_kubeconfig_files_are_skipped(client_environment, monkeypatch):
    files = [
        client_environment.write("empty", ""),
        client_environment.directory / "missing",
        "",
        client_environment.write_kubeconfig({"token": "dev"}),
        client_environment.write("blank", 'current-context: ""\nusers: null\n'),
    ]
    monkeypatch.setenv("KUBECONFIG", ":".join(map(str, files)))
    assert client_environment.assert_same_identity()["username"] == "dev"


def test_empty_kubeconfig_variable_uses_home_file_and_flag_overrides_it(client_environment, monkeypatch):
    client_environment.write_kubeconfig({"token": "dev"}, path=".kube/config")
    monkeypatch.setenv("KUBECONFIG", "")
    assert client_environment.assert_same_identity()["username"] == "dev"
    named = client_environment.write_kubeconfig({"token": "viewer"}, path="named")
    assert client_environment.assert_same_identity(kubeconfig=named)["username"] == "viewer"


def test_relative_path_resolves_against_its_kubeconfig_file(client_environment, control_plane, monkeypatch):
    pair = control_plane.authority.issue_certificate("carol")
    client_environment.write("users/me.crt", pair.certificate.read_text())
    client_environment.write("users/me.key", pair.key.read_text())
    client_environment.write("clusters/ca.crt", control_plane.authority.certificate.read_text())
    user = {"client-certificate": "me.crt", "client-key": "me.key"}
    users = client_environment.write_kubeconfig(user, path="users/config", clusters=[])
    clusters = client_environment.write_kubeconfig({}, {"certificate-authority": "ca.crt"}, path="clusters/config")
    monkeypatch.setenv("KUBECONFIG", f"{users}:{clusters}")
    assert client_environment.assert_same_identity()["username"] == "carol"


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({"context": "dev"}, "dev"),
        ({"context": "dev", "user": "viewer", "cluster": "lab"}, "viewer"),
        ({"token": "viewer"}, "viewer"),
        ({"insecure_skip_tls_verify": True}, "admin"),
        ({"tls_server_name": SERVER_NAME}, "admin"),
    ],
)
def test_flags_override_kubeconfig(client_environment, control_plane, flags, expected):
    assert client_environment.assert_same_identity(kubeconfig=control_plane.kubeconfig, **flags)["username"] == expected


def test_flags_connect_without_kubeconfig(client_environment, control_plane):
    pair = control_plane.authority.issue_certificate("carol")
    user_info = client_environment.assert_same_identity(
        server=control_plane.url,
        certificate_authority=str(control_plane.authority.certificate),
        client_certificate=str(pair.certificate),
        client_key=str(pair.key),
    )
    assert user_info["username"] == "carol"


def test_flag_clears_conflicting_kubeconfig_settings(client_environment, control_plane):
    stale = {
        "server": "https://127.0.0.1:1",
        "tls-server-name": "wrong.test",
        "certificate-authority": None,
        "certificate-authority-data": base64.b64encode(b"stale").decode(),
    }
    client_environment.write_kubeconfig({"token": "dev"}, stale)
    authority = str(control_plane.authority.certificate)
    user_info = client_environment.assert_same_identity(server=control_plane.url, certificate_authority=authority)
    assert user_info["username"] == "dev"


@pytest.mark.parametrize("flag", ["context", "cluster", "user", "kubeconfig"])
def test_unknown_context_cluster_user_or_file_is_error(client_environment, flag):
    client_environment.write_kubeconfig({"token": "admin"})
    message = client_environment.assert_both_fail(**{flag: "typo"})
    assert flag in message and "typo" in message


def test_duplicate_user_name_is_error(client_environment):
    client_environment.write_kubeconfig(
        {}, users=[{"name": "lab", "user": {"token": token}} for token in ("dev", "admin")]
    )
    assert 'duplicate user "lab"' in client_environment.assert_both_fail()


@pytest.mark.parametrize("text", ["", "contexts: [{name: a}]"])
def test_kubeconfig_without_server_has_no_default_address(tmp_path, text):
    (tmp_path / "config").write_text(text)
    with pytest.raises(NoKubeconfigError, match="--snapshot"):
        resolve_client_config(ConnectionFlags(kubeconfig=str(tmp_path / "config")))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("users:\n- user:\n    token: s3cret: x\n", "config:3: not valid YAML"),
        ("users:\n- user:\n    token: !s3cret x\n", "config:3: not valid YAML"),
        ("users:\n- user:\n    token: !!int s3cret\n", "not valid YAML"),
        ("users:\n- user:\n    token: [s3cret]\n", "users[0].user.token"),
        ("s3cret", "Expected `object`"),
        ("clusters: [{cluster: {server: 'https://me:s3cret@host:port'}}]", "must be a URL"),
    ],
)
def test_invalid_kubeconfig_error_omits_secret(tmp_path, text, expected):
    (tmp_path / "config").write_text(text)
    with pytest.raises(PluginError) as raised:
        resolve_client_config(ConnectionFlags(kubeconfig=str(tmp_path / "config")))
    assert expected in str(raised.value) and "s3cret" not in str(raised.value)


def test_client_config_repr_omits_credentials():
    flags = ConnectionFlags(server="https://me:s3cret@127.0.0.1:1/prefix/", token="s3cret")
    assert resolve_client_config(flags).server == "https://127.0.0.1:1/prefix"
    assert "s3cret" not in repr(resolve_client_config(flags))


def test_in_cluster_service_account_is_used_unless_kubeconfig_overrides_it(
    client_environment, control_plane, monkeypatch
):
    files = {
        "token": "viewer\n",
        "namespace": "shop\n",
        "ca.crt": control_plane.authority.certificate.read_text(),
    }
    for name, text in files.items():
        client_environment.write(f"account/{name}", text)
    monkeypatch.setattr(kubeconfig, "SERVICE_ACCOUNT_DIRECTORY", client_environment.directory / "account")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", control_plane.url.rpartition(":")[2])

    def get_user_and_namespace():
        return get_user_info(create_client())["username"], resolve_client_config(ConnectionFlags()).namespace

    assert get_user_and_namespace() == ("viewer", "shop")
    assert get_user_info(create_client(token="dev"))["username"] == "dev"
    client_environment.write_kubeconfig({"token": "dev"})
    assert get_user_and_namespace() == ("dev", "shop")
    context = {"cluster": "lab", "user": "lab", "namespace": "own"}
    client_environment.write_kubeconfig({"token": "dev"}, contexts=[{"name": "lab", "context": context}])
    assert get_user_and_namespace() == ("dev", "own")


@pytest.mark.parametrize(("text", "seconds"), [("5", 5), ("1m30s", 90), ("250ms", 0.25), ("0", None), (None, 40)])
def test_request_timeout_parses_go_duration(text, seconds):
    assert resolve_client_config(ConnectionFlags(server="127.0.0.1:1", request_timeout=text)).timeout == seconds


@pytest.mark.parametrize("text", ["soon", "-1s", "1d", "1.5"])
def test_invalid_request_timeout_is_rejected(text):
    with pytest.raises(PluginError, match="--request-timeout"):
        resolve_client_config(ConnectionFlags(server="127.0.0.1:1", request_timeout=text))


def test_kubeconfig_module_does_not_import_transport():
    code = "import sys, kubectl_quota.sources.cluster.kubeconfig; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"kubernetes", "urllib3"} & set(modules)


def test_only_first_kubeconfig_document_is_read(client_environment):
    path = client_environment.write_kubeconfig({"token": "dev"})
    path.write_text(f"{path.read_text()}\n---\ncurrent-context: other\n")
    assert client_environment.assert_same_identity()["username"] == "dev"
