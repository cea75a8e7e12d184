"""Authentication: tokens, certificates, credential plugins and impersonation.

Any failure is an error, whereas the `kubernetes` package would send the request without credentials.
"""

import base64
import os
import re
import threading
import time
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any
from urllib.parse import quote
lazy import subprocess

import msgspec

from kubectl_quota.errors import PluginError
from kubectl_quota.sources.cluster.kubeconfig import (
    AuthProvider,
    ClientConfig,
    ClusterConfig,
    CredentialPlugin,
    User,
    decode_yaml,
    read_file,
    read_pem,
)
lazy from kubectl_quota.sources.cluster.kuberc import check_plugin_policy

_TOKEN_FILE_LIFETIME = timedelta(minutes=1)  # the kubelet rotates a pod's token
_PLUGIN_VERSIONS = ("client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1")
_TERMINAL_LOCK = threading.Lock()  # the plugins of several contexts must not prompt at once


class _ExecCredentialStatus(msgspec.Struct, rename="camel"):
    """The status of an ExecCredential."""

    token: str = ""
    client_certificate_data: str = ""
    client_key_data: str = ""
    expiration_timestamp: Annotated[datetime, msgspec.Meta(tz=True)] | None = None


class _ExecCredential(msgspec.Struct, rename="camel"):
    api_version: str
    status: _ExecCredentialStatus


class _Claims(msgspec.Struct):
    exp: float


class Credentials:
    """The credentials of one client. The constructor logs in, so that a plugin prompts before any request."""

    def __init__(self, config: ClientConfig) -> None:
        self.certificate = b""  # PEM, with its key
        self._config = config
        self._impersonation_headers = _build_impersonation_headers(config.user)
        self._authorization = ""
        self._expiration_time: datetime | None = None
        self._lock = threading.Lock()
        self._failure: PluginError | None = None
        if config.server.startswith("https:"):  # kubectl sends no credential in clear text
            self._log_in()

    def clear_failure(self) -> None:
        """Let the next request try again to renew a credential that could not be renewed."""
        self._failure = None

    def get_headers(self) -> list[tuple[str, str]]:
        with self._lock:
            if not self._failure and self._expiration_time and self._expiration_time.timestamp() <= time.time():
                try:
                    self._log_in()
                except PluginError as error:
                    self._failure = error  # or each waiting request would prompt in turn
            if self._failure:
                raise self._failure
        authorization = [("Authorization", self._authorization)] if self._authorization else []
        return authorization + self._impersonation_headers

    def format_login_hint(self) -> str:
        # `oc login` names its contexts project/host:port/user.
        named_by_oc = re.fullmatch(r"[^/]*/[^/]+:\d+/.+", self._config.name)
        openshift = named_by_oc or self._authorization.startswith("Bearer sha256~")
        return "log in again with `oc login`" if openshift else "log in to the cluster again"

    def _log_in(self) -> None:
        user = self._config.user
        token = _read_static_token(user)
        if user.token_file:
            self._expiration_time = datetime.now(UTC) + _TOKEN_FILE_LIFETIME
        certificate = read_pem("client-certificate", user.client_certificate, user.client_certificate_data)
        key = read_pem("client-key", user.client_key, user.client_key_data) if certificate else b""
        if token and user.username:
            raise PluginError("the kubeconfig's user has both a token and a username")
        if user.exec and not (token or certificate or user.username):
            check_plugin_policy(user.exec.command, self._config.kuberc)
            status = _run_plugin(user.exec, self._config.cluster)
            token, self._expiration_time = status.token, status.expiration_timestamp
            certificate, key = status.client_certificate_data.encode(), status.client_key_data.encode()
        if certificate and not key:
            raise PluginError("the client certificate comes with no key")
        if certificate:
            self.certificate = certificate + b"\n" + key
        if token:
            self._authorization = f"Bearer {_encode_header_value('the token', token)}"
        elif user.username:
            self._authorization = format_basic_authorization(user.username, user.password)
        elif not certificate:
            raise PluginError(f"no credentials for {self._config.server}: {self.format_login_hint()}")


def format_basic_authorization(username: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode()


def _encode_header_value(description: str, text: str) -> str:
    if re.search(r"[\x00-\x1f\x7f]", text):
        raise PluginError(f"{description} holds a line break or another control character")
    return os.fsencode(text).decode("latin-1")  # http.client encodes as Latin-1; the server reads UTF-8


def _build_impersonation_headers(user: User) -> list[tuple[str, str]]:
    values = {"User": [user.as_user], "Uid": [user.as_uid], "Group": user.as_groups}
    values |= {f"Extra-{quote(key, safe='')}": extra for key, extra in user.as_user_extra.items()}
    headers = [
        (f"Impersonate-{name}", _encode_header_value("the identity to impersonate", value))
        for name in values
        for value in values[name]
        if value
    ]
    if headers and not user.as_user:
        raise PluginError("impersonating a group, a uid or extra fields needs a user too: add --as")
    return headers


def _read_static_token(user: User) -> str:
    if user.token_file and (not user.token or os.path.exists(user.token_file)):
        return os.fsdecode(read_file("tokenFile", user.token_file)).strip() or user.token
    return user.token or (_get_oidc_token(user.auth_provider) if user.auth_provider else "")


def _get_oidc_token(provider: AuthProvider) -> str:
    if provider.name != "oidc":
        raise PluginError(f'auth-provider "{provider.name}" is not supported: use a credential plugin')
    token = provider.config.get("id-token", "")
    try:
        claims = msgspec.json.decode(base64.urlsafe_b64decode(token.split(".")[1] + "=="), type=_Claims)
    except IndexError, ValueError, msgspec.DecodeError:
        claims = _Claims(exp=0)
    if claims.exp <= time.time():
        # Refreshing can spend the refresh token, and we would have to write its successor to the kubeconfig.
        raise PluginError("the oidc id-token is missing or expired: run `kubectl version` to refresh it")
    return token


def _run_plugin(plugin: CredentialPlugin, cluster: ClusterConfig) -> _ExecCredentialStatus:
    name = f"credential plugin {plugin.command}"
    if plugin.api_version not in _PLUGIN_VERSIONS:
        raise PluginError(f"{name}: apiVersion must be {' or '.join(_PLUGIN_VERSIONS)}")
    interactive = plugin.interactive_mode != "Never" and os.isatty(0)
    if plugin.interactive_mode == "Always" and not interactive:
        raise PluginError(f"{name} has interactiveMode: Always, but standard input is not a terminal")
    spec: dict[str, Any] = {"interactive": interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = _build_cluster_info(cluster)
    request = {"kind": "ExecCredential", "apiVersion": plugin.api_version, "spec": spec}
    environment = os.environ | {variable.name: variable.value for variable in plugin.env}
    try:
        # It inherits stderr for its prompts and errors, and must not consume a piped manifest.
        with _TERMINAL_LOCK if interactive else nullcontext():
            result = subprocess.run(
                [plugin.command, *plugin.args],
                env=environment | {"KUBERNETES_EXEC_INFO": msgspec.json.encode(request).decode()},
                stdin=None if interactive else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
            )
    except OSError as error:
        hint = " ".join(plugin.install_hint.split())
        raise PluginError(f"cannot run {name}: {error.strerror}{hint and '. '}{hint}") from None
    if result.returncode:
        raise PluginError(f"{name} failed with exit code {result.returncode}")
    reply = decode_yaml(f"the output of {name}", result.stdout, _ExecCredential)
    if reply.api_version != plugin.api_version:
        raise PluginError(f"{name} answered in {reply.api_version}, not {plugin.api_version}")
    if not (reply.status.token or reply.status.client_certificate_data):
        raise PluginError(f"{name} gave neither a token nor a certificate")
    return reply.status


def _build_cluster_info(cluster: ClusterConfig) -> dict[str, Any]:
    extensions = {entry.name: entry.extension for entry in cluster.extensions}
    optional = {
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": cluster.read_certificate_authority(),
        "proxy-url": cluster.proxy_url,
        "disable-compression": cluster.disable_compression,
    }
    info = {"server": cluster.server, "config": extensions.get("client.authentication.k8s.io/exec")}
    return info | {key: value for key, value in optional.items() if value}
