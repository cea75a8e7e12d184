"""kubectl's flags, declared once, and those that several commands share."""

import functools
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from msgspec.structs import asdict

from kubectl_quota import api
from kubectl_quota.cli.flag_groups import FlagGroup, declare_flag
from kubectl_quota.errors import PluginError
lazy from kubectl_quota.cli.terminal import show_spinner
lazy from kubectl_quota.model.duration import parse_duration
lazy from kubectl_quota.sources.cluster.connection_flags import ConnectionFlags
lazy from kubectl_quota.sources.source import Source

Flag = str | None
RepeatedFlag = list[str] | None
KUBECTL_FLAGS_PANEL = "Connection flags, as in kubectl"


_declare_kubectl_flag = functools.partial(declare_flag, rich_help_panel=KUBECTL_FLAGS_PANEL)


class GlobalFlags(FlagGroup, frozen=True):
    """The flags of every command: the source to read, and the credentials."""

    namespace: Annotated[Flag, declare_flag("--namespace -n NAME", "The namespace.")] = None
    snapshot: Annotated[Flag, declare_flag("--snapshot PATH", "Read a saved file or directory, not a cluster.")] = None
    max_snapshot_age: Annotated[
        Flag, declare_flag("--max-snapshot-age TIME", "Exit 2 if the snapshot is older, such as 24h.")
    ] = None
    server_version: Annotated[
        Flag, declare_flag("--server-version VERSION", "The Kubernetes version of a dump, such as 1.37.")
    ] = None
    selector: Annotated[Flag, declare_flag("--selector -l LABELS", "With -A, only namespaces with these labels.")] = (
        None
    )
    contexts: Annotated[
        RepeatedFlag, declare_flag("--contexts NAMES", "Read these contexts into one report, as in east,west.")
    ] = None
    definitions: Annotated[
        RepeatedFlag, declare_flag("--definitions PATH", "Definitions of custom resources; repeatable.")
    ] = None
    kubeconfig: Annotated[Flag, _declare_kubectl_flag("--kubeconfig PATH", "The kubeconfig file.")] = None
    context: Annotated[Flag, _declare_kubectl_flag("--context NAME", "The kubeconfig context.")] = None
    cluster: Annotated[Flag, _declare_kubectl_flag("--cluster NAME", "The kubeconfig cluster.")] = None
    user: Annotated[Flag, _declare_kubectl_flag("--user NAME", "The kubeconfig user.")] = None
    server: Annotated[Flag, _declare_kubectl_flag("--server -s URL", "The API server.")] = None
    token: Annotated[Flag, _declare_kubectl_flag("--token TOKEN", "A bearer token.")] = None
    as_user: Annotated[Flag, _declare_kubectl_flag("--as NAME", "The user to impersonate.")] = None
    as_group: Annotated[RepeatedFlag, _declare_kubectl_flag("--as-group NAME", "Its group; repeatable.")] = None
    as_uid: Annotated[Flag, _declare_kubectl_flag("--as-uid UID", "Its UID.")] = None
    as_user_extra: Annotated[
        RepeatedFlag, _declare_kubectl_flag("--as-user-extra KEY=VALUE", "Its extra field; repeatable.")
    ] = None
    certificate_authority: Annotated[Flag, _declare_kubectl_flag("--certificate-authority PATH", "The CA file.")] = None
    client_certificate: Annotated[Flag, _declare_kubectl_flag("--client-certificate PATH", "Your certificate.")] = None
    client_key: Annotated[Flag, _declare_kubectl_flag("--client-key PATH", "Its key.")] = None
    tls_server_name: Annotated[Flag, _declare_kubectl_flag("--tls-server-name NAME", "The name to verify.")] = None
    insecure_skip_tls_verify: Annotated[
        bool, _declare_kubectl_flag("--insecure-skip-tls-verify", "Trust any certificate.")
    ] = False
    disable_compression: Annotated[bool, _declare_kubectl_flag("--disable-compression", "Ask for no gzip.")] = False
    proxy_url: Annotated[Flag, _declare_kubectl_flag("--proxy-url URL", "The proxy.")] = None
    kuberc: Annotated[Flag, _declare_kubectl_flag("--kuberc PATH", "The credential plugin policy's file.")] = None
    cache_dir: Annotated[Flag, _declare_kubectl_flag("--cache-dir PATH", "Ignored: nothing is cached.")] = None
    request_timeout: Annotated[Flag, _declare_kubectl_flag("--request-timeout TIME", "Such as 5s; 0 is none.")] = None
    verbosity: Annotated[int, _declare_kubectl_flag("--v -v [LEVEL]", "Log each request with its time.")] = 0

    def prepare_command(self, values: dict[str, Any]) -> None:
        if self.selector is not None and not values.get("all_namespaces", True):
            raise PluginError("-l selects namespaces by label, so it needs -A")
        logging.getLogger("kubectl_quota").setLevel(logging.DEBUG if self.verbosity else logging.WARNING)

    @property
    def connection(self) -> ConnectionFlags:
        values = {name: getattr(self, name) for name in ConnectionFlags.__struct_fields__}
        return ConnectionFlags(**{name: value for name, value in values.items() if value})

    @contextmanager
    def open_source(self) -> Iterator[Source]:
        """Open the snapshot or the cluster, and show a spinner until the block ends."""
        with self.create_source() as source, show_spinner():
            yield source

    def create_source(self) -> Source:
        contexts = [name.strip() for names in self.contexts or () for name in names.split(",")]
        if "" in contexts:  # as in "east,$UNSET", which would select the current context
            raise PluginError("--contexts has an empty name")
        options: dict[str, Any] = {"contexts": contexts, "selector": self.selector, **asdict(self.connection)}
        options["server_version"] = self.server_version
        options["definitions"] = self.definitions or ()
        max_age = None if self.max_snapshot_age is None else parse_duration(self.max_snapshot_age, "--max-snapshot-age")
        if self.snapshot is None:
            return api.connect(**options)
        return api.open_snapshot(self.snapshot, self.namespace, max_age=max_age, **options)


AllNamespaces = Annotated[bool, declare_flag("--all-namespaces -A", "Across all namespaces.")]
Nodes = Annotated[
    int | None, declare_flag("--nodes N", "The nodes of a new DaemonSet, if you may not list them.", ge=0, le=2**31 - 1)
]
NoDryRun = Annotated[bool, declare_flag("--no-dry-run", "Do not ask the server what admission adds to a pod.")]
Release = Annotated[Flag, declare_flag("--release NAME", "Only this Helm release or Argo CD application.")]
ChartRelease = Annotated[Flag, declare_flag("--release NAME", "The Helm release of --chart.")]
