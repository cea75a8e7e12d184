"""Addresses, credentials and failures. A loopback gateway stands in front of the real Prometheus."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import urllib3

from tests.support.builders import build_deployment, build_pod, set_namespace
from tests.support.cli_runner import run_cli, run_json_report
from tests.support.reports import get_gap_messages
from tests.support.state_builders import build_deployment_tree

DUMP = set_namespace(build_deployment_tree(build_deployment(cpu="1")), "oom")
EMPTY_RESULT = {"status": "success", "data": {"resultType": "vector", "result": []}}


class Gateway(ThreadingHTTPServer):
    """Records requests and forwards them, except that the query for OOM kills gets `failure` if that is set."""

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), GatewayHandler)
        self.upstream, self.url = upstream, f"http://127.0.0.1:{self.server_port}"
        self.requests, self.failure, self.closed = [], None, threading.Event()


class GatewayHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        gateway = self.server
        gateway.requests.append((self.path, self.headers))
        if gateway.failure == "timeout":
            gateway.closed.wait()
            return
        if gateway.failure and "OOMKilled" in self.path:
            status, body = gateway.failure[0], json.dumps(gateway.failure[1]).encode()
        else:
            reply = urllib3.request("GET", gateway.upstream + self.path, timeout=120)
            status, body = reply.status, reply.data
        self.send_response(status)
        self.send_header("Location", f"{gateway.url}/redirected")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def gateway(prometheus):
    with Gateway(prometheus.url) as gateway:
        threading.Thread(target=gateway.serve_forever, args=[0.01]).start()
        yield gateway
        gateway.closed.set()
        gateway.shutdown()


@pytest.mark.parametrize(
    ("failure", "expected"),
    [
        ((401, "denied"), "HTTP 401; pass --prometheus-token-file"),
        ((422, {"status": "error", "error": "too many samples"}), "HTTP 422: too many samples"),
        ((302, ""), "redirect"),
        ((200, EMPTY_RESULT | {"warnings": ["store is down"]}), "partial: store is down"),
        ((200, EMPTY_RESULT | {"isPartial": True}), "partial"),
        ((200, "<html>"), "not a query result"),
        ("timeout", "in 0.1s (see --request-timeout)"),
    ],
)
def test_one_failed_query_leaves_no_recommendation(gateway, failure, expected):
    gateway.failure = failure
    timeout = ["--request-timeout", "100ms"] * (failure == "timeout")
    report = run_json_report("rightsize", "--prometheus", gateway.url, *timeout, snapshot=DUMP)
    assert expected in get_gap_messages(report)["history"]
    assert (report["namespaces"][0]["containers"][0]["recommended"], report["exit"]) == (None, 2)
    assert "/redirected" not in dict(gateway.requests)


def test_five_queries_carry_the_token_and_headers(gateway, tmp_path):
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbfs3cret\r\n")
    flags = "--prometheus-token-file", tmp_path / "token", "--prometheus-header", "X-Scope-OrgID: shop"
    assert run_cli("rightsize", "--prometheus", gateway.url + "/", *flags, snapshot=DUMP).exit_code == 0
    sent = [(headers["Authorization"], headers["X-Scope-OrgID"]) for _, headers in gateway.requests]
    assert sent == [("Bearer s3cret", "shop")] * 5


@pytest.mark.parametrize(("flags", "expected"), [((), None), (("--prometheus-kubeconfig-token",), "Bearer viewer")])
def test_kubeconfig_token_is_sent_only_on_request(gateway, namespace, flags, expected):
    namespace.create(build_pod())
    run_cli("rightsize", "--prometheus", gateway.url, *flags, namespace=namespace, user="viewer")
    assert {headers["Authorization"] for _, headers in gateway.requests} == {expected}


@pytest.mark.parametrize(("user", "expected"), [("viewer", '"services/proxy"'), ("dev", '"prometheus" not found')])
def test_service_address_reaches_the_proxy_of_the_api_server(namespace, user, expected):
    namespace.create(build_pod())
    address = f"svc/{namespace.name}/prometheus:p0"
    report = run_json_report("rightsize", "--prometheus", address, namespace=namespace, user=user)
    assert expected in get_gap_messages(report)["history"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("--prometheus localhost:9090", "must be an http:// or https:// URL"),
        ("--prometheus http://user:s3cret@127.0.0.1:port", "must be an http:// or https:// URL"),
        ("--prometheus svc/monitoring/../secrets:80", "svc/NAMESPACE/NAME:PORT"),
        ("--prometheus svc/monitoring/prometheus:80", "needs a cluster"),
        ("--prometheus URL --prometheus-header s3cret", '"Name: value"'),
        ("--prometheus URL --prometheus-selector east", "labels with values"),
        ("--prometheus URL --prometheus-token-file absent", "cannot read --prometheus-token-file"),
        ("--prometheus URL --prometheus-kubeconfig-token", "needs a live cluster"),
        ("--prometheus URL --window 400d", "between 1h and 365d"),
        ("--window 7d", "--window needs --prometheus"),
    ],
)
def test_invalid_flags_are_refused_before_any_request(gateway, arguments, expected):
    result = run_cli("rightsize", *arguments.replace("URL", gateway.url).split(), snapshot=DUMP)
    assert (result.exit_code, gateway.requests) == (2, [])
    assert expected in result.stderr
    assert "s3cret" not in result.stderr
