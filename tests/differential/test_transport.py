"""TLS and proxy settings behave as in kubectl."""

import ssl
import subprocess
import sys

import pytest

from kubectl_quota.errors import PluginError
from kubectl_quota.sources.cluster.kubeconfig import ConnectionFlags, resolve_client_config
from kubectl_quota.sources.cluster.transport import select_proxy
from tests.support.control_plane.certificates import SERVER_NAME, CertificateAuthority
from tests.support.control_plane.client_environment import create_client
from tests.support.control_plane.proxy import Proxy
from tests.support.control_plane.tunnel import Tunnel

DEV_USER = {"token": "dev"}


@pytest.fixture
def tunnel(control_plane):
    with Tunnel(int(control_plane.url.rpartition(":")[2])) as tunnel:
        yield tunnel


@pytest.mark.parametrize("scheme", ["http", "socks5"])
@pytest.mark.parametrize(("userinfo", "expected_credentials"), [("", ""), ("me:p%40ss@", "me:p@ss")])
def test_proxy_url_overrides_no_proxy(client_environment, tunnel, monkeypatch, scheme, userinfo, expected_credentials):
    monkeypatch.setenv("NO_PROXY", "*")
    proxy = f"{scheme}://{userinfo}{tunnel.address}"
    client_environment.write_kubeconfig(DEV_USER, {"proxy-url": proxy, "tls-server-name": SERVER_NAME})
    assert client_environment.assert_same_identity()["username"] == "dev"
    assert tunnel.connections == [("127.0.0.1", expected_credentials)] * 2


def test_https_proxy_variable_is_ignored_for_loopback(client_environment, tunnel, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", tunnel.address)
    client_environment.write_kubeconfig(DEV_USER)
    client_environment.assert_same_identity()
    assert tunnel.connections == []
    client_environment.assert_same_identity(server=f"https://{SERVER_NAME}")
    assert tunnel.connections == [(SERVER_NAME, "")] * 2


@pytest.mark.parametrize(
    ("server", "no_proxy", "proxied"),
    [
        ("api.lab.test", "other.test", True),
        ("api.lab.test", "other.test, lab.test", False),
        ("api.lab.test", "*.lab.test", False),
        ("192.0.2.7", "192.0.2.0/24", False),
        ("localhost", "", False),
    ],
)
def test_no_proxy_matches_domains_wildcards_and_cidrs(monkeypatch, server, no_proxy, proxied):
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:1")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert bool(select_proxy(resolve_client_config(ConnectionFlags(server=f"https://{server}:6443")))) == proxied


def test_https_proxy_url_connects_over_tls(client_environment, control_plane, tunnel):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*control_plane.authority.issue_certificate("tunnel"))
    tunnel.tls = tls
    client_environment.write_kubeconfig(DEV_USER, {"proxy-url": f"https://{tunnel.address}"})
    assert client_environment.assert_same_identity()["username"] == "dev"
    assert len(tunnel.connections) == 2


def test_multiple_impersonation_groups_over_http_proxy_are_rejected(client_environment):
    client_environment.write_kubeconfig({}, {"server": "http://127.0.0.1:1", "proxy-url": "http://127.0.0.1:1"})
    with pytest.raises(PluginError, match="several groups"):
        create_client(as_user="eve", as_group=["a", "b"])


def test_gzip_is_requested_except_on_loopback(client_environment, control_plane):
    with Proxy(control_plane) as proxy, Tunnel(proxy.server_address[1]) as tunnel:
        remote = {"server": f"https://{SERVER_NAME}", "proxy-url": f"socks5://{tunnel.address}"}
        documents = set()
        for cluster in (remote, remote | {"disable-compression": True}, {"server": proxy.url}):
            client_environment.write_kubeconfig(DEV_USER, cluster)
            documents.add(create_client().fetch_body("/openapi/v3/apis/apps/v1"))  # large enough to be compressed
        client_environment.write_kubeconfig(DEV_USER, remote)
        documents.add(create_client(disable_compression=True).fetch_body("/openapi/v3/apis/apps/v1"))
    assert [request.headers["Accept-Encoding"] for request in proxy.requests] == ["gzip", *["identity"] * 3]
    assert len(documents) == 1


@pytest.mark.filterwarnings("ignore:Unverified HTTPS request")
def test_insecure_skip_tls_verify_emits_no_warning(client_environment):
    client_environment.write_kubeconfig(DEV_USER, {"certificate-authority": None, "insecure-skip-tls-verify": True})
    assert client_environment.assert_same_identity()["username"] == "dev"
    result = subprocess.run([sys.executable, "-m", "kubectl_quota", "usage"], capture_output=True, text=True)
    assert "dev" in result.stderr
    assert "Insecure" not in result.stderr


@pytest.mark.parametrize(
    ("cluster", "expected"),
    [
        ({"certificate-authority": None}, "cannot verify the certificate of https://127.0.0.1"),
        ({"certificate-authority": "ca.crt"}, "cannot verify the certificate of https://127.0.0.1"),
        ({"certificate-authority": "config"}, "not a PEM certificate"),
        ({"certificate-authority-data": "AAAA"}, "both certificate-authority and"),
        ({"tls-server-name": "wrong.test"}, "wrong.test"),
        ({"insecure-skip-tls-verify": True}, "cannot be combined"),
        ({"server": "https://127.0.0.1:1"}, "cannot connect to https://127.0.0.1:1: Connection refused"),
        ({"proxy-url": "http://me:s3cret@127.0.0.1:1"}, "through the proxy: Connection refused"),
        ({"proxy-url": "socks5://me:s3cret@127.0.0.1:1"}, "through the proxy: Connection refused"),
        ({"proxy-url": "ftp://me:s3cret@127.0.0.1:1"}, "the proxy must be"),
        ({"proxy-url": "socks5://me:s3cret@127.0.0.1:port"}, "the proxy must be"),
    ],
)
def test_connection_error_names_cause_without_credentials(client_environment, cluster, expected):
    CertificateAuthority(client_environment.directory)  # writes the ca.crt of an unrelated authority
    client_environment.write_kubeconfig(DEV_USER, cluster)
    message = client_environment.assert_both_fail()
    assert expected in message and "s3cret" not in message
