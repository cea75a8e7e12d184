"""The `kubernetes` package's connection pool, with kubectl's TLS and proxy rules."""

import importlib
import ipaddress
import os
import ssl
import sys
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote, urlsplit
lazy import tempfile

import urllib3
lazy from kubernetes.client import Configuration
lazy from kubernetes.client.rest import RESTClientObject, should_bypass_proxies

from kubectl_quota.errors import PluginError
from kubectl_quota.sources.cluster.credentials import format_basic_authorization
from kubectl_quota.sources.cluster.kubeconfig import ClientConfig, ClusterConfig


def _import_kubernetes() -> None:
    """Import the package's transport lazily: it would load OAuth and WebSocket clients, and multiprocessing."""
    previous_mode = sys.get_lazy_imports()
    sys.set_lazy_imports("all")
    try:
        for module in ("utils", "client.configuration", "client.rest"):
            importlib.import_module(f"kubernetes.{module}")
    finally:
        sys.set_lazy_imports(previous_mode)


_import_kubernetes()


class _SharedContext(ssl.SSLContext):
    def set_alpn_protocols(self, alpn_protocols: Iterable[str]) -> None:
        """Ignore `alpn_protocols`: urllib3 sets them per connection, which races with other threads."""
        # Without ALPN, a server uses HTTP/1.1.


def open_pool(config: ClientConfig, certificate: bytes, size: int) -> urllib3.PoolManager:
    cluster = config.cluster
    settings = Configuration(host=config.server, proxy="", no_proxy="", connection_pool_maxsize=size)
    settings.verify_ssl = not cluster.insecure_skip_tls_verify
    settings.tls_server_name = cluster.tls_server_name
    # One context for all connections: urllib3 would load the certificates again for each.
    ssl_context = settings.proxy_ssl_context = _create_ssl_context(cluster, certificate)
    try:
        if proxy := select_proxy(config):
            _configure_proxy(settings, proxy)
        pool: urllib3.PoolManager = RESTClientObject(settings).pool_manager
    except ValueError:  # its text can hold the proxy's password
        raise PluginError("the proxy must be an http://, https:// or socks5:// URL") from None
    has_repeated_headers = max(map(len, [config.user.as_groups, *config.user.as_user_extra.values()])) > 1
    if has_repeated_headers and config.server.startswith("http:") and isinstance(pool, urllib3.ProxyManager):
        # urllib3 would join the headers, and the server would see one group named "a, b".
        raise PluginError("cannot impersonate several groups through a proxy to an http:// server")
    pool.connection_pool_kw.update(ssl_context=ssl_context, block=True)
    return pool


def select_proxy(config: ClientConfig) -> str:
    """Return the kubeconfig's proxy, or else the environment's, which NO_PROXY and loopback bypass."""
    if config.cluster.proxy_url:
        return config.cluster.proxy_url
    no_proxy = _get_proxy_variable("NO_PROXY").replace("*.", ".")
    if is_loopback(config.server) or should_bypass_proxies(config.server, no_proxy):
        return ""
    return _get_proxy_variable(f"{urlsplit(config.server).scheme}_PROXY")


def is_loopback(server: str) -> bool:
    host = urlsplit(server).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _get_proxy_variable(name: str) -> str:
    return os.environ.get(name.upper()) or os.environ.get(name.lower(), "")


def _configure_proxy(settings: Configuration, proxy: str) -> None:
    url = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
    if not url.hostname:
        raise ValueError("no host")
    if url.scheme.startswith("socks5"):
        settings.proxy = url._replace(scheme="socks5h").geturl()  # kubectl lets the proxy resolve names
        return
    settings.proxy = f"{url.scheme}://{url.netloc.rpartition('@')[2]}"
    if url.username:
        authorization = format_basic_authorization(unquote(url.username), unquote(url.password or ""))
        settings.proxy_headers = {"Proxy-Authorization": authorization}


def _create_ssl_context(cluster: ClusterConfig, certificate: bytes) -> ssl.SSLContext:
    # Unlike Python's default context, this accepts older clusters' certificates, as Go does.
    ssl_context = _SharedContext(ssl.PROTOCOL_TLS_CLIENT)
    ssl_context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    authority = cluster.read_certificate_authority()
    if cluster.insecure_skip_tls_verify:
        if authority:
            raise PluginError("insecure-skip-tls-verify cannot be combined with a certificate authority")
        ssl_context.check_hostname = False
        ssl_context.verify_mode = ssl.CERT_NONE
    elif authority:
        try:
            ssl_context.load_verify_locations(cadata=authority.decode("ascii", "ignore"))
        except ssl.SSLError, ValueError:
            raise PluginError("the certificate authority is not a PEM certificate") from None
    else:
        ssl_context.load_default_certs()
    if certificate:
        # OpenSSL reads a key only from a file.
        with tempfile.TemporaryDirectory() as private_directory:
            path = Path(private_directory, "client.pem")
            path.write_bytes(certificate)
            try:
                ssl_context.load_cert_chain(path, password="")
            except ssl.SSLError:
                raise PluginError("the client certificate and key are not an unencrypted PEM pair") from None
    return ssl_context
