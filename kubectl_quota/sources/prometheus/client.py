"""Send queries to Prometheus: to its URL, or through the service proxy of the API server."""

import re
from collections.abc import Mapping
from urllib.parse import quote, unquote, urlencode, urlsplit

from kubectl_quota.errors import PluginError
from kubectl_quota.sources.cluster.credentials import format_basic_authorization
from kubectl_quota.sources.cluster.kubeconfig import ClientConfig, ClusterConfig, User, read_file
from kubectl_quota.sources.cluster.rest_client import RestClient
from kubectl_quota.sources.cluster.transport import is_loopback
from kubectl_quota.sources.prometheus.options import Prometheus
from kubectl_quota.sources.prometheus.reply import Series, decode_series

_NAME = "[a-z0-9][-a-z0-9]*"
_SERVICE = re.compile(rf"(?:svc|service)/({_NAME})/((?:https?:)?{_NAME}:{_NAME})((?:/\w[-\w.]*)*)/?", re.ASCII)
_HEADER = re.compile(r"([-\w]+): *([ -~]*)", re.ASCII)
_ADDRESS_ERROR = "--prometheus must be an http:// or https:// URL with no query, or svc/NAMESPACE/NAME:PORT"


class UnreachableError(PluginError):
    """A failure that every further query would repeat."""


class PrometheusClient:
    def __init__(self, options: Prometheus, cluster_client: RestClient | None, timeout: float | None) -> None:
        """`cluster_client` is None for a snapshot. `timeout` is in seconds, and applies to a URL."""
        self._headers = {"Accept": "application/json", **dict(map(_parse_header, options.headers))}
        self._path_prefix = ""
        if options.is_service:
            self._client, self._path_prefix = self._connect_service(options, cluster_client)
        else:
            self._client = self._connect_url(options, cluster_client, timeout)

    def _connect_service(self, options: Prometheus, cluster_client: RestClient | None) -> tuple[RestClient, str]:
        if not (service := _SERVICE.fullmatch(options.address)):
            raise PluginError(_ADDRESS_ERROR)
        if not cluster_client:
            raise PluginError("--prometheus svc/... needs a cluster; with --snapshot, give a URL")
        if options.token_file or options.ca_file or options.use_kubeconfig_token or "Authorization" in self._headers:
            raise PluginError("the API server's proxy forwards no token and takes no CA file; give --prometheus a URL")
        return cluster_client, "/api/v1/namespaces/{}/services/{}/proxy{}".format(*service.groups())

    def _connect_url(self, options: Prometheus, cluster_client: RestClient | None, timeout: float | None) -> RestClient:
        try:
            url = urlsplit(options.address)
            is_valid = url.scheme in ("http", "https") and url.hostname and url.port != 0
        except ValueError:
            is_valid = False
        if not is_valid or url.query or url.fragment:
            raise PluginError(_ADDRESS_ERROR)
        server = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{quote(url.path.rstrip('/'), '/%:')}"
        authorizations = [self._headers["Authorization"]] if "Authorization" in self._headers else []
        if url.username:
            authorizations.append(format_basic_authorization(unquote(url.username), unquote(url.password or "")))
        if options.token_file:
            authorizations.append(f"Bearer {_read_token(options.token_file)}")
        if options.use_kubeconfig_token:
            authorizations.append(_get_kubeconfig_authorization(cluster_client))
        if len(authorizations) > 1:
            raise PluginError(
                "give Prometheus one credential: a token file, a header, a user or the kubeconfig's token"
            )
        if (options.token_file or options.use_kubeconfig_token) and url.scheme == "http" and not is_loopback(server):
            raise PluginError("a token is sent only to an https:// URL or to localhost")
        if authorizations:
            self._headers["Authorization"] = authorizations[0]
        cluster = ClusterConfig(certificate_authority=options.ca_file or "")
        return RestClient(ClientConfig("", "", server, cluster, User(), timeout, None))

    def fetch_series(self, endpoint: str, parameters: Mapping[str, object]) -> list[Series]:
        """Return the result of `endpoint`, "query" or "query_range". OpenShift authorizes a tenant only for GET."""
        target = f"{self._path_prefix}/api/v1/{endpoint}?{urlencode(parameters)}"
        try:
            reply = self._client.send_get(target, self._headers)
        except PluginError as error:
            raise UnreachableError(str(error)) from None
        return decode_series(reply.status, reply.data)

    def close(self) -> None:
        if not self._path_prefix:  # the source owns the client of the API server
            self._client.close()


def _parse_header(text: str) -> tuple[str, str]:
    if not (header := _HEADER.fullmatch(text.strip())):
        raise PluginError('--prometheus-header must be "Name: value", in printable ASCII')
    return header[1].title(), header[2]


def _read_token(path: str) -> str:
    token = read_file("--prometheus-token-file", path).decode("utf-8-sig", "replace").strip()
    if not re.fullmatch("[!-~]+", token):
        raise PluginError("--prometheus-token-file must hold one token, as UTF-8 text")
    return token


def _get_kubeconfig_authorization(cluster_client: RestClient | None) -> str:
    authorization = cluster_client.get_authorization() if cluster_client else ""
    if not authorization.startswith("Bearer "):
        raise PluginError("--prometheus-kubeconfig-token needs a live cluster whose user has a bearer token")
    return authorization
