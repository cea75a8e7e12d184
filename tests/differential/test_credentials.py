"""The plugin authenticates as the same user as kubectl, or sends no request."""

import base64
import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from kubectl_quota.errors import PluginError
from tests.support.control_plane.client_environment import create_client, get_user_info
from tests.support.control_plane.proxy import Proxy
from tests.support.control_plane.server import wait_until

VERSION = "client.authentication.k8s.io/v1"
PRINT_USER_COMMAND = [
    sys.executable,
    "-c",
    "from tests.support.control_plane.client_environment import *; print(get_user_info(create_client())['username'])",
]


def build_credential_script(**status):
    reply = {"apiVersion": VERSION, "kind": "ExecCredential", "status": status}
    text = json.dumps(reply, indent="\t")  # some YAML parsers reject tabs
    return f"cat <<'END'\n{text}\nEND"


def install_exec_plugin(client_environment, script, **settings):
    """Install `script` as an exec plugin that runs in HOME, and return the kubeconfig user that calls it."""
    client_environment.write("bin/login", f'#!/bin/sh\ncd "$HOME"\n{script}\n')
    defaults = {"apiVersion": VERSION, "command": "bin/login", "interactiveMode": "IfAvailable", "env": None}
    return {"exec": defaults | settings}


def format_time_from_now(minutes):
    return (datetime.now(UTC) + timedelta(minutes=minutes)).isoformat()


def build_oidc_user(expires):
    claims = base64.urlsafe_b64encode(json.dumps({"exp": int(expires)}).encode()).decode().rstrip("=")
    config = {"id-token": f"e30.{claims}.c2ln", "client-id": "lab", "idp-issuer-url": "https://127.0.0.1:1"}
    return {"auth-provider": {"name": "oidc", "config": config}}


@pytest.mark.parametrize(
    "flags",
    [{}, {"as_user": "zoë"}, {"as_group": ["c", "d,e"], "as_uid": "9"}],
    ids=["file", "user", "groups"],
)
def test_impersonation_matches_kubectl(client_environment, flags):
    extra = {"example.com/team": ["x", "y"]}
    user = {"token": "admin", "as": "eve", "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": extra}
    client_environment.write_kubeconfig(user)
    user_info = client_environment.assert_same_identity(**flags)
    assert user_info["username"] == flags.get("as_user", "eve")
    assert user_info["extra"] == extra


@pytest.mark.parametrize(
    ("user", "expected"),
    [
        ({"tokenFile": "token"}, "dev"),
        ({"tokenFile": "token", "token": "admin"}, "dev"),
        ({"tokenFile": "missing", "token": "viewer"}, "viewer"),
    ],
)
def test_token_file_is_trimmed_and_overrides_inline_token(client_environment, user, expected):
    client_environment.write("token", "dev\n")
    client_environment.write_kubeconfig(user)
    assert client_environment.assert_same_identity()["username"] == expected


def test_token_file_overrides_token_flag(client_environment):
    client_environment.write_kubeconfig({"tokenFile": client_environment.write("token", "dev")})
    assert client_environment.assert_same_identity(token="viewer")["username"] == "dev"


def test_embedded_client_key_leaves_no_temporary_file(client_environment, control_plane, monkeypatch):
    certificate, key = (
        base64.encodebytes(path.read_bytes()).decode() for path in control_plane.authority.issue_certificate("carol")
    )
    client_environment.write_kubeconfig({"client-certificate-data": certificate, "client-key-data": key})
    temporary_directory = client_environment.directory / "scratch"
    temporary_directory.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(temporary_directory))
    assert client_environment.assert_same_identity()["username"] == "carol"
    assert not list(temporary_directory.iterdir())


@pytest.mark.parametrize(
    ("user", "expected"),
    [
        ({}, "no credentials"),
        ({"tokenFile": "missing"}, "cannot read tokenFile"),
        ({"token": "s3cret\nmore"}, "line break"),
        ({"token": "s3cret"}, "log in to the cluster again"),
        ({"token": "sha256~s3cret"}, "oc login"),
        ({"token": "s3cret", "username": "me"}, "both a token and a username"),
        ({"token": "admin", "as-groups": ["a"]}, "add --as"),
        ({"client-certificate-data": "s3cret!"}, "not base64"),
        ({"client-certificate-data": "s3cretAA"}, "no key"),
        ({"client-certificate-data": "s3cretAA", "client-key-data": "s3cretAA"}, "PEM pair"),
        ({"client-certificate": "-----BEGIN s3cret", "client-key": "key"}, "not a path"),
        ({"auth-provider": {"name": "gcp", "config": {"access-token": "s3cret"}}}, '"gcp" is not supported'),
        (build_oidc_user(expires=1), "expired"),
    ],
)
def test_invalid_credentials_error_omits_secret(client_environment, user, expected):
    before = client_environment.write_kubeconfig(user).read_text()
    message = client_environment.assert_both_fail()
    assert expected in message and "s3cret" not in message
    assert client_environment.kubeconfig.read_text() == before


@pytest.mark.parametrize(
    ("user", "tls", "scheme"),
    [
        ({"token": "admin"}, False, ""),
        ({"username": "me", "password": "pässword"}, True, "Basic"),
        (build_oidc_user(expires=time.time() + 86400), True, "Bearer"),
    ],
    ids=["withheld-from-http", "basic", "oidc"],
)
def test_authorization_header_matches_kubectl(client_environment, control_plane, user, tls, scheme):
    with Proxy(control_plane, tls=tls) as proxy:
        client_environment.write_kubeconfig(user, {"server": proxy.url})
        client_environment.assert_both_fail()  # the test API server accepts none of these credentials
    kubectl_result, plugin_result = (request.headers.get("Authorization", "") for request in proxy.requests)
    assert plugin_result == kubectl_result and plugin_result.partition(" ")[0] == scheme


def test_exec_plugin_input_matches_kubectl(client_environment):
    script = f'echo "$KUBERNETES_EXEC_INFO" >> info; echo "$1 $TEAM" >> args\n{build_credential_script(token="dev")}'
    env = [{"name": "TEAM", "value": "shop"}]
    extensions = [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "lab"}}]
    user = install_exec_plugin(client_environment, script, args=["a b"], env=env, provideClusterInfo=True)
    client_environment.write_kubeconfig(user, {"extensions": extensions})
    assert client_environment.assert_same_identity()["username"] == "dev"
    kubectl_result, plugin_result = map(json.loads, (client_environment.directory / "info").read_text().split())
    assert plugin_result == kubectl_result
    assert (client_environment.directory / "args").read_text() == "a b shop\n" * 2


def test_exec_plugin_token_and_certificate_are_both_used(client_environment, control_plane):
    certificate, key = (path.read_text() for path in control_plane.authority.issue_certificate("carol"))
    user = install_exec_plugin(
        client_environment, build_credential_script(token="dev", clientCertificateData=certificate, clientKeyData=key)
    )
    client_environment.write_kubeconfig(user)
    assert client_environment.assert_same_identity()["username"] == "carol"
    with Proxy(control_plane) as proxy:  # the proxy forwards the token but not the client certificate
        assert client_environment.assert_same_identity(server=proxy.url)["username"] == "dev"


def test_token_flag_skips_exec_plugin(client_environment):
    client_environment.write_kubeconfig(install_exec_plugin(client_environment, "exit 1"))
    assert client_environment.assert_same_identity(token="viewer")["username"] == "viewer"


def test_exec_credential_is_cached_until_expiry(client_environment):
    expired = build_credential_script(token="viewer", expirationTimestamp=format_time_from_now(-1))
    fresh = build_credential_script(token="dev", expirationTimestamp=format_time_from_now(3))
    script = f"echo >> runs\nif [ $(wc -l < runs) = 1 ]; then\n{expired}\nelse\n{fresh}\nfi"
    client_environment.write_kubeconfig(install_exec_plugin(client_environment, script))
    with ThreadPoolExecutor(8) as threads:
        assert {user_info["username"] for user_info in threads.map(get_user_info, [create_client()] * 16)} == {"dev"}
    assert (client_environment.directory / "runs").read_text() == "\n" * 2


def test_failed_exec_credential_renewal_is_not_retried(client_environment):
    expired = build_credential_script(token="dev", expirationTimestamp=format_time_from_now(-1))
    client_environment.write_kubeconfig(
        install_exec_plugin(client_environment, f"echo >> runs\n[ $(wc -l < runs) = 1 ] || exit 3\n{expired}")
    )
    client = create_client()
    for _ in range(3):
        with pytest.raises(PluginError, match="exit code 3"):
            get_user_info(client)
    assert (client_environment.directory / "runs").read_text() == "\n" * 2


@pytest.mark.parametrize(
    ("script", "settings", "expected"),
    [
        ("exit 3", {}, "exit code 3"),
        ("", {"command": "no-such-login", "installHint": "Get it\nfrom IT"}, "Get it from IT"),
        ("echo s3cret", {}, "the output of credential plugin"),
        (build_credential_script(), {}, "neither a token nor a certificate"),
        (build_credential_script(token="s3cret"), {"apiVersion": f"{VERSION}beta1"}, "answered in"),
        (build_credential_script(token="s3cret"), {"apiVersion": f"{VERSION}alpha1"}, "apiVersion must be"),
        (build_credential_script(token="s3cret"), {"interactiveMode": "Always"}, "not a terminal"),
    ],
    ids=["fails", "missing", "garbled", "empty", "other-version", "old-version", "needs-terminal"],
)
def test_exec_plugin_failure_sends_no_request(client_environment, control_plane, script, settings, expected):
    with Proxy(control_plane) as proxy:
        client_environment.write_kubeconfig(
            install_exec_plugin(client_environment, script, **settings), {"server": proxy.url}
        )
        message = client_environment.assert_both_fail()
    assert expected in message and "s3cret" not in message
    assert proxy.requests == []


def test_exec_plugin_prompts_on_terminal_while_stdout_is_piped(client_environment):
    script = f'echo "Code?" >&2; read code; [ "$code" = 42 ] || exit 1\n{build_credential_script(token="dev")}'
    client_environment.write_kubeconfig(install_exec_plugin(client_environment, script))
    pty_controller, terminal = os.openpty()
    with open(pty_controller, "wb", buffering=0) as keys, open(terminal) as stdin:
        keys.write(b"42\n")
        result = subprocess.run(PRINT_USER_COMMAND, stdin=stdin, capture_output=True, text=True, timeout=60)
    assert (result.stdout, result.stderr) == ("dev\n", "Code?\n")


def test_exec_plugin_does_not_consume_piped_stdin(client_environment):
    client_environment.write_kubeconfig(
        install_exec_plugin(client_environment, f"cat > eaten\n{build_credential_script(token='dev')}")
    )
    subprocess.run(PRINT_USER_COMMAND, input=b"kind: Pod", check=True, timeout=60)
    assert (client_environment.directory / "eaten").read_text() == ""


def test_sigint_ends_blocked_exec_plugin(client_environment):
    client_environment.write_kubeconfig(install_exec_plugin(client_environment, "touch started; exec sleep 600"))
    with subprocess.Popen(PRINT_USER_COMMAND, stderr=subprocess.PIPE) as process:
        wait_until((client_environment.directory / "started").exists)
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=30)  # stderr closes only after the exec plugin has exited too
    assert process.returncode == -signal.SIGINT
