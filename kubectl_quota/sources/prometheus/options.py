"""Which Prometheus to read, and how to authenticate to it."""

from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Prometheus:
    address: str = field(repr=False)
    """A URL, or svc/NAMESPACE/NAME:PORT[/PATH] for the proxy of the API server."""
    window: str = "14d"
    token_file: str | None = None
    headers: Sequence[str] = field(default=(), repr=False)
    """Each is "Name: value"."""
    ca_file: str | None = None
    selector: str | None = None
    """The labels of one cluster in a store that holds several, such as cluster=east."""
    use_kubeconfig_token: bool = False
    request_timeout: str | None = None
    """For one query to a URL, as in kubectl's --request-timeout."""

    @property
    def is_service(self) -> bool:
        return self.address.startswith(("svc/", "service/"))
