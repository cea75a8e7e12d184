"""Merge kubeconfig files and connection flags by kubectl's rules.

The `kubernetes` package merges them differently, and can select another cluster or user.
"""

import base64
import os
import re
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

import msgspec
import yaml

from kubectl_quota.errors import PluginError
from kubectl_quota.model.duration import parse_request_timeout
from kubectl_quota.sources.cluster.connection_flags import ConnectionFlags

SERVICE_ACCOUNT_DIRECTORY = Path("/var/run/secrets/kubernetes.io/serviceaccount")
DEFAULT_TIMEOUT_SECONDS = 40.0  # an admission webhook may take 30 seconds over a dry run


class NoKubeconfigError(PluginError):
    """Neither a kubeconfig nor a flag names a cluster."""


class _Section(msgspec.Struct, rename="kebab"):
    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"  # most hold a credential


class _EnvironmentVariable(_Section):
    name: str
    value: str = ""


class CredentialPlugin(_Section, rename="camel"):
    command: str
    api_version: str = ""
    args: list[str] = []
    env: list[_EnvironmentVariable] = []
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: Literal["", "Never", "IfAvailable", "Always"] = ""


class AuthProvider(_Section):
    name: str
    config: dict[str, str] = {}


class User(_Section):
    token: str = ""
    token_file: str = msgspec.field(default="", name="tokenFile")
    username: str = ""
    password: str = ""
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    exec: CredentialPlugin | None = None
    auth_provider: AuthProvider | None = None
    as_user: str = msgspec.field(default="", name="as")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}


class _Extension(_Section):
    name: str
    extension: Any = None


class ClusterConfig(_Section):
    server: str = ""
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: list[_Extension] = []

    def read_certificate_authority(self) -> bytes:
        return read_pem("certificate-authority", self.certificate_authority, self.certificate_authority_data)


class _ContextConfig(_Section):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class _Entry(_Section):
    name: str = ""
    cluster: ClusterConfig = msgspec.field(default_factory=ClusterConfig)
    user: User = msgspec.field(default_factory=User)
    context: _ContextConfig = msgspec.field(default_factory=_ContextConfig)


class _Kubeconfig(_Section):
    current_context: str = ""
    clusters: list[_Entry] = []
    users: list[_Entry] = []
    contexts: list[_Entry] = []


class ClientConfig(msgspec.Struct, frozen=True):
    name: str
    namespace: str
    server: str  # safe to print
    cluster: ClusterConfig
    user: User
    timeout: float | None
    kuberc: str | None


def resolve_client_config(flags: ConnectionFlags) -> ClientConfig:
    config = _merge_kubeconfigs(flags)
    name = flags.context or config.current_context
    context = _find_entry(config.contexts, "context", name).context
    cluster = _find_entry(config.clusters, "cluster", flags.cluster or context.cluster).cluster
    user = _find_entry(config.users, "user", flags.user or context.user).user
    pod = _load_in_cluster_entry()
    if not (cluster.server or flags.server):
        if name or flags.cluster:
            owner = f'cluster "{flags.cluster}"' if flags.cluster else f'context "{name}"'
            raise PluginError(f"{owner} has no server in the kubeconfig")
        if not pod:
            problem = "the kubeconfig has no current context" if config.contexts else "no kubeconfig found"
            remedy = "--context" if config.contexts else "--kubeconfig"
            raise NoKubeconfigError(f"{problem}: name a cluster with {remedy}, or work offline with --snapshot")
        cluster, user = pod.cluster, user if flags.user or flags.token else pod.user
    cluster = _apply_cluster_flags(cluster, flags)
    return ClientConfig(
        name=name,
        namespace=context.namespace or (pod.context.namespace if pod else "") or "default",
        server=_parse_server_url(cluster.server),
        cluster=cluster,
        user=_apply_user_flags(user, flags),
        timeout=_parse_timeout(flags.request_timeout),
        kuberc=flags.kuberc,
    )


def list_context_names(flags: ConnectionFlags) -> list[str]:
    return sorted({entry.name for entry in _merge_kubeconfigs(flags).contexts})


def read_file(description: str, path: str | Path) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        # A key pasted where its path belongs must not be printed.
        display_path = "(not a path)" if re.search("-----BEGIN|LS0tLS1CRUdJT", str(path)) else path
        raise PluginError(f"cannot read {description} {display_path}: {error.strerror}") from None


def read_pem(key: str, path: str, data: str) -> bytes:
    """Return the file at `path` or the base64 `data`, which a kubeconfig sets as `key` or `key-data`."""
    if path and data:
        raise PluginError(f"the kubeconfig sets both {key} and {key}-data")
    try:
        return read_file(key, path) if path else base64.b64decode("".join(data.split()), validate=True)
    except ValueError:
        raise PluginError(f"{key}-data in the kubeconfig is not base64") from None


class _Loader(yaml.CSafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        # kubectl itself writes `env: null` and `users: null`.
        return {key: value for key, value in super().construct_mapping(node, deep).items() if value is not None}


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: node.value)


def decode_yaml[T](source: str, text: bytes, target_type: type[T], all_documents: bool = False) -> T:
    """Decode the first document of `text`, or a list of all. The parser's messages could quote a credential."""
    documents = (document or {} for document in yaml.load_all(text, _Loader))
    try:
        return msgspec.convert(list(documents) if all_documents else next(documents, {}), target_type)
    except msgspec.ValidationError as error:
        raise PluginError(f"{source}: {error}") from None
    except (yaml.YAMLError, ValueError, KeyError) as error:
        mark = getattr(error, "problem_mark", None)
        raise PluginError(f"{source}{f':{mark.line + 1}' if mark else ''}: not valid YAML") from None


def _merge_kubeconfigs(flags: ConnectionFlags) -> _Kubeconfig:
    """Concatenate the entries of all files, so that the first file to set a name wins."""
    path_list = os.environ.get("KUBECONFIG")
    paths = path_list.split(os.pathsep) if path_list else [os.path.expanduser("~/.kube/config")]
    merged = _Kubeconfig()
    for path in [flags.kubeconfig] if flags.kubeconfig else filter(os.path.exists, paths):
        file = _load_kubeconfig(path)
        merged.current_context = merged.current_context or file.current_context
        merged.clusters += file.clusters
        merged.users += file.users
        merged.contexts += file.contexts
    return merged


def _load_kubeconfig(path: str) -> _Kubeconfig:
    file = decode_yaml(f"kubeconfig {path}", read_file("kubeconfig", path), _Kubeconfig)
    for kind, entries in {"cluster": file.clusters, "user": file.users, "context": file.contexts}.items():
        seen = set()
        for entry in entries:
            if entry.name in seen:
                raise PluginError(f'kubeconfig {path}: duplicate {kind} "{entry.name}"')
            seen.add(entry.name)
            _resolve_relative_paths(entry, os.path.dirname(os.path.abspath(path)))
    return file


def _resolve_relative_paths(entry: _Entry, directory: str) -> None:
    """Resolve the paths in `entry` against `directory`, which holds its kubeconfig."""
    user = entry.user
    fields: list[tuple[_Section, str]] = [
        (entry.cluster, "certificate_authority"),
        (user, "client_certificate"),
        (user, "client_key"),
        (user, "token_file"),
    ]
    if user.exec and os.sep in user.exec.command:  # a bare name is looked up on PATH
        fields.append((user.exec, "command"))
    for section, name in fields:
        if path := getattr(section, name):
            setattr(section, name, os.path.join(directory, path))


def _find_entry(entries: list[_Entry], kind: str, name: str) -> _Entry:
    found = next((entry for entry in entries if entry.name == name), None)
    if name and not found:
        raise PluginError(f'{kind} "{name}" does not exist in the kubeconfig')
    return found or _Entry()


def _load_in_cluster_entry() -> _Entry | None:
    host, port = os.environ.get("KUBERNETES_SERVICE_HOST"), os.environ.get("KUBERNETES_SERVICE_PORT")
    if not (host and port and os.path.isfile(SERVICE_ACCOUNT_DIRECTORY / "token")):
        return None
    namespace = os.environ.get("POD_NAMESPACE", "")
    if not namespace and (SERVICE_ACCOUNT_DIRECTORY / "namespace").exists():
        namespace = read_file("the pod's namespace", SERVICE_ACCOUNT_DIRECTORY / "namespace").decode().strip()
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    return _Entry(
        cluster=ClusterConfig(server, certificate_authority=str(SERVICE_ACCOUNT_DIRECTORY / "ca.crt")),
        user=User(token_file=str(SERVICE_ACCOUNT_DIRECTORY / "token")),
        context=_ContextConfig(namespace=namespace),
    )


def _override_fields[S: _Section](section: S, **values: object) -> S:
    """Return `section` with all of `values` if any of them is set, and else unchanged."""
    if not any(values.values()):
        return section
    return msgspec.structs.replace(section, **{name: "" if value is None else value for name, value in values.items()})


def _apply_cluster_flags(cluster: ClusterConfig, flags: ConnectionFlags) -> ClusterConfig:
    cluster = _override_fields(cluster, server=flags.server, tls_server_name=None)
    cluster = _override_fields(cluster, tls_server_name=flags.tls_server_name)
    cluster = _override_fields(cluster, proxy_url=flags.proxy_url)
    cluster = _override_fields(cluster, disable_compression=flags.disable_compression)
    return _override_fields(
        cluster,
        certificate_authority=flags.certificate_authority,
        certificate_authority_data=None,
        insecure_skip_tls_verify=flags.insecure_skip_tls_verify,
    )


def _apply_user_flags(user: User, flags: ConnectionFlags) -> User:
    user = _override_fields(user, token=flags.token)  # a tokenFile still wins, as it does in kubectl
    user = _override_fields(user, client_certificate=flags.client_certificate, client_certificate_data=None)
    user = _override_fields(user, client_key=flags.client_key, client_key_data=None)
    user = _override_fields(user, as_user=flags.as_user)
    user = _override_fields(user, as_uid=flags.as_uid)
    user = _override_fields(user, as_user_extra=_parse_user_extras(flags.as_user_extra))
    return _override_fields(user, as_groups=list(flags.as_group))


def _parse_user_extras(pairs: Sequence[str]) -> dict[str, list[str]]:
    extras: dict[str, list[str]] = {}
    for key, separator, value in (pair.partition("=") for pair in pairs):
        if not (key and separator):
            raise PluginError("--as-user-extra must be KEY=VALUE")
        extras.setdefault(key, []).append(value)
    return extras


def _parse_server_url(server: str) -> str:
    try:
        url = urlsplit(server if "://" in server else f"http://{server}")
        valid = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise PluginError("the cluster's server must be a URL like https://host:6443")
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path.rstrip('/')}"


def _parse_timeout(text: str | None) -> float | None:
    return parse_request_timeout(text) if text else DEFAULT_TIMEOUT_SECONDS
