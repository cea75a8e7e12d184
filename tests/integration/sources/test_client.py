"""The REST client returns the correct reply or raises a clear error when the server fails."""

import json
import logging
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from kubectl_quota import __version__
from kubectl_quota.errors import PluginError
from kubectl_quota.sources.cluster.rest_client import MAX_CONNECTIONS, ApiError, RestClient
from tests.support.control_plane.client_environment import create_client, get_user_info
from tests.support.control_plane.proxy import HANG, TRUNCATE, Proxy, Reply, build_sequence_rule, build_status_reply
from tests.support.control_plane.server import wait_until

PATH = "/api/v1/namespaces/default"
THROTTLED = build_status_reply(429, "slow down", {"Retry-After": "0"})
HTML = {"Content-Type": "text/html"}


@pytest.fixture
def proxy(control_plane):
    with Proxy(control_plane) as proxy:
        yield proxy


def test_dry_run_creates_no_object(control_plane, namespace):
    path = f"/api/v1/namespaces/{namespace.name}/pods"
    pod = {"metadata": {"name": "web"}, "spec": {"containers": [{"name": "app", "image": "app"}]}}
    client = create_client(control_plane.kubeconfig)
    assert json.loads(client.dry_run(path, json.dumps(pod).encode()))["spec"]["serviceAccountName"] == "default"
    with pytest.raises(ValueError, match="unquoted"):
        client.dry_run(f"{path}#", json.dumps(pod).encode())
    assert namespace.list("Pod") == []
    [event] = wait_until(
        lambda: [event for event in control_plane.read_audit_events() if namespace.name in event["requestURI"]]
    )
    assert (event["requestURI"], event["userAgent"]) == (f"{path}?dryRun=All", f"kubectl-quota/{__version__}")


def test_query_and_accept_header_reach_server(control_plane):
    accept = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
    query = {"labelSelector": "kubernetes.io/metadata.name in (default, nowhere)"}
    reply = json.loads(create_client(control_plane.kubeconfig).fetch_body("/api/v1/namespaces", query, accept))
    assert [(item["kind"], item["metadata"]["name"]) for item in reply["items"]] == [
        ("PartialObjectMetadata", "default")
    ]


@pytest.mark.parametrize(
    ("user", "path", "status", "expected"),
    [
        ("viewer", "/api/v1/nodes", 403, 'nodes is forbidden: User "viewer" cannot list'),
        ("admin", "/api/v1/namespaces/nowhere", 404, 'namespaces "nowhere" not found'),
        ("admin", "/apis/unknown.test/v1/namespaces/default/things", 404, "404 page not found"),
        ("admin", "/apis/apps/v1/namespaces/default/things", 404, "the server could not find"),
    ],
)
def test_api_error_keeps_server_message_and_status(control_plane, user, path, status, expected):
    with pytest.raises(ApiError, match=f"^{expected}") as raised:
        create_client(control_plane.kubeconfig, context=user).fetch_body(path)
    assert raised.value.status == status


@pytest.mark.parametrize(
    "failure",
    [THROTTLED, build_status_reply(500, "etcd"), Reply(502, b"<html>", HTML), TRUNCATE],
    ids=range(4),
)
def test_get_retries_transient_failure(proxy, failure):
    proxy.rule = build_sequence_rule(failure, failure)
    assert json.loads(create_client(proxy.kubeconfig).fetch_body(PATH))["kind"] == "Namespace"
    assert len(proxy.requests) == 3


@pytest.mark.parametrize(
    ("failure", "status", "expected", "attempt_count"),
    [
        (THROTTLED, 429, "slow down", 6),
        (Reply(503, b"service unavailable\n", {}), 503, "service unavailable", 3),
        (build_status_reply(410, "too\nold"), 410, "too old", 1),
        (TRUNCATE, None, "from https://127.0.0.1:.* was cut off", 3),
        (HANG, None, "no answer from https://127.0.0.1:.* in 1s", 1),
        (Reply(200, b"Sign in", HTML), None, "HTML page", 1),
        (Reply(200, b"\n<!doctype html>"), None, "HTML page", 1),
        (Reply(403, b"<h1>Sign in</h1>", HTML), None, "HTML page", 1),
        (Reply(404, b"<h1>Not here</h1>", HTML), None, "HTML page", 1),
        (Reply(302, b"", {"Location": "/login"}), None, "redirect", 1),
        (Reply(403, b'{"message": "denied"}'), None, "not an API reply.*denied", 1),
        (Reply(404, b"default backend", {}), None, "not an API reply: default backend", 1),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_persistent_failure_raises_after_expected_attempts(proxy, failure, status, expected, attempt_count):
    proxy.rule = lambda request: failure
    with pytest.raises(PluginError, match=expected) as raised:
        create_client(proxy.kubeconfig, request_timeout="1s" if failure is HANG else None).fetch_body(PATH)
    assert getattr(raised.value, "status", None) == status
    assert len(proxy.requests) == attempt_count


def test_dry_run_retries_429_but_not_webhook_failure(proxy):
    proxy.rule = build_sequence_rule(THROTTLED, build_status_reply(500, "failed calling webhook"))
    with pytest.raises(ApiError, match="webhook"):
        get_user_info(create_client(proxy.kubeconfig))


def test_sigint_ends_pending_request(proxy):
    proxy.rule = lambda request: HANG
    code = "from tests.support.control_plane.client_environment import create_client; "
    code += f"create_client('{proxy.kubeconfig}').fetch_body('{PATH}')"
    with subprocess.Popen([sys.executable, "-c", code]) as process:
        wait_until(lambda: proxy.requests)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == -signal.SIGINT


def test_threads_share_bounded_connection_pool(proxy):
    client = create_client(proxy.kubeconfig)
    with ThreadPoolExecutor(2 * MAX_CONNECTIONS) as threads:
        assert len(set(threads.map(client.fetch_body, [PATH] * 100))) == 1
    assert len(proxy.connections) <= MAX_CONNECTIONS


def test_requests_are_logged_and_server_warning_is_logged_once(control_plane, caplog):
    caplog.set_level(logging.DEBUG, RestClient.__module__)
    client, path = create_client(control_plane.kubeconfig), f"{PATH}/endpoints"
    client.fetch_body(path)
    client.fetch_body(path)
    assert [record.levelname for record in caplog.records] == ["DEBUG", "WARNING", "DEBUG"]
    assert caplog.messages[0].startswith(f"GET {control_plane.url}{path} 200 in ")
    assert caplog.messages[1].startswith("v1 Endpoints is deprecated")
