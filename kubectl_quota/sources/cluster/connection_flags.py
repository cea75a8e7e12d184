"""kubectl's connection flags, which override the kubeconfig."""

import re
from collections.abc import Sequence

import msgspec


class ConnectionFlags(msgspec.Struct, frozen=True):
    kubeconfig: str | None = None
    context: str | None = None
    cluster: str | None = None
    user: str | None = None
    server: str | None = None
    token: str | None = None
    as_user: str | None = None
    as_uid: str | None = None
    as_group: Sequence[str] = ()
    as_user_extra: Sequence[str] = ()
    certificate_authority: str | None = None
    client_certificate: str | None = None
    client_key: str | None = None
    tls_server_name: str | None = None
    insecure_skip_tls_verify: bool = False
    disable_compression: bool = False
    request_timeout: str | None = None
    proxy_url: str | None = None
    kuberc: str | None = None

    __repr__ = object.__repr__  # a value may be a credential

    def format_cluster_flags(self) -> list[str]:
        """Return the arguments that make kubectl select the same cluster. They hold no credential."""
        values = {
            "--kubeconfig": self.kubeconfig,
            "--context": self.context,
            "--cluster": self.cluster,
            "--user": self.user,
            "--server": self.server and re.sub(r"[^/]*@", "", self.server),
        }
        return [argument for name, value in values.items() if value for argument in (name, value)]
