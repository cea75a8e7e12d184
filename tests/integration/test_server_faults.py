"""When the API server fails, a command gives the correct report, a report with a gap, or a clear error."""

import json

import pytest

from tests.support.builders import build_deployment, build_hpa, build_limit_range, build_pod, build_quota
from tests.support.cli_runner import run_cli
from tests.support.control_plane.namespace import Namespace
from tests.support.control_plane.proxy import HANG, TRUNCATE, Proxy, Reply, build_status_reply
from tests.support.control_plane.server import wait_until

COMMANDS = ["usage", "whatif", "explain"]
LOGIN_PAGE = Reply(200, b"<html><body>Sign in</body></html>", {"Content-Type": "text/html"})
UNAVAILABLE = Reply(503, b"service unavailable", {"Content-Type": "text/plain"})
every_command = pytest.mark.parametrize("command", COMMANDS)


@pytest.fixture(scope="module")
def shop_namespace(control_plane):
    """Yield a namespace where `web` (sized by a LimitRange) exceeds quota at maxReplicas and `big` is rejected."""
    with Namespace(control_plane) as namespace:
        namespace.create(build_limit_range(defaultRequest={"cpu": "200m"}), build_quota({"requests.cpu": "1"}))
        wait_until(lambda: namespace.try_create(build_pod(), dry_run=True)[0] == 201)
        namespace.apply(build_deployment("web", 2), build_hpa("web"))
        wait_until(lambda: namespace.get("Deployment", "web")["status"].get("updatedReplicas") == 2)
        namespace.apply(build_deployment("big", cpu="900m"))
        wait_until(lambda: "FailedCreate" in str(namespace.get("Deployment", "big")["status"]))
        wait_until(lambda: namespace.get("ResourceQuota", "compute")["status"]["used"] == {"requests.cpu": "400m"})
        yield namespace


@pytest.fixture(scope="module")
def proxy(control_plane):
    with Proxy(control_plane) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def run_via_proxy(shop_namespace, proxy, tmp_path_factory):
    manifest = tmp_path_factory.mktemp("release") / "web.json"
    manifest.write_text(json.dumps(build_deployment("web", 2, image="app:2")))

    def run_via_proxy(command, rule=lambda request: None, *flags):
        proxy.rule, proxy.requests = rule, []
        target = "--kubeconfig", proxy.kubeconfig, "--context", "dev", "-n", shop_namespace.name
        manifest_flags = ["-f", manifest] if command == "whatif" else []
        return run_cli(command, *target, *manifest_flags, "-o", "json", *flags)

    return run_via_proxy


@pytest.fixture(scope="module")
def expected_reports(run_via_proxy):
    reports = {command: get_comparable_fields(run_via_proxy(command)) for command in COMMANDS}
    assert [report["exit"] for report in reports.values()] == [0, 1, 0]
    assert all("exceeded-quota" in str(reports[command]["findings"]) for command in ("whatif", "explain"))
    return reports


def get_comparable_fields(result):
    """Return the report fields of `result` that do not vary between runs."""
    assert result.stdout, result.stderr
    report = json.loads(result.stdout)
    findings = [(finding["cause"], finding["severity"], finding["object"]) for finding in report["findings"]]
    return {
        "exit": result.exit_code,
        "findings": findings,
        "namespaces": report["namespaces"],
        "gaps": report["gaps"],
    }


def build_path_rule(path_suffix, outcome):
    return lambda request: outcome if request.path.endswith(path_suffix) else None


def build_single_failure_rule(outcome):
    """Return a proxy rule that gives `outcome` to the first ResourceQuota request only."""
    outcomes = [outcome]
    return lambda request: outcomes.pop() if outcomes and request.path.endswith("/resourcequotas") else None


def list_requested_paths(run_via_proxy, proxy, command):
    run_via_proxy(command)
    return sorted({request.path for request in proxy.requests})


def assert_error(result, expected_text):
    assert (result.exit_code, result.stdout) == (2, "")
    assert expected_text in result.stderr


def assert_correct_or_incomplete(result, expected, path):
    if not result.stdout:
        assert (result.exit_code, bool(result.stderr)) == (2, True), path
        return
    report = get_comparable_fields(result)
    assert report == expected or report["gaps"], path
    assert json.loads(result.stdout).get("verdict") not in ("fits", "at-risk"), path


@every_command
def test_plain_kubernetes_yields_no_failed_request_or_gap(run_via_proxy, proxy, command):
    failed = []

    def record_failures(request):
        reply = proxy.forward_request(request)
        if reply.status >= 400 and request.method == "GET":
            failed.append(request.path)
        return reply

    result = run_via_proxy(command, record_failures)
    # whatif compares each pod with the nodes, and only the request tells whether a tenant may list them.
    expected_failures = ["/api/v1/nodes"] if command == "whatif" else []
    assert (failed, result.stderr, get_comparable_fields(result)["gaps"]) == (expected_failures, "", [])
    assert [request.path for request in proxy.requests].count("/apis") == 1


@every_command
def test_page_size_one_yields_same_report(run_via_proxy, proxy, expected_reports, command):
    def set_page_size_one(request):
        if int(request.query.get("limit", 0)) > 100:  # a lower limit is a sampling query
            request.query["limit"] = "1"

    assert get_comparable_fields(run_via_proxy(command, set_page_size_one)) == expected_reports[command]
    assert command == "whatif" or any("continue" in request.query for request in proxy.requests)


@every_command
def test_expired_continue_token_restarts_list(run_via_proxy, expected_reports, command):
    def expire_continue_token(request):
        if int(request.query.get("limit", 0)) > 100:
            request.query["limit"] = "1"
        return build_status_reply(410, "the continue token is too old") if "continue" in request.query else None

    assert get_comparable_fields(run_via_proxy(command, expire_continue_token)) == expected_reports[command]


def test_endless_pagination_exits_2(run_via_proxy):
    page = Reply(200, b'{"items": [], "metadata": {"continue": "again"}}')
    assert_error(run_via_proxy("usage", build_path_rule("/pods", page)), "never ends")


@every_command
@pytest.mark.parametrize(
    "fault",
    [build_status_reply(429, "slow down", {"Retry-After": "0"}), UNAVAILABLE, TRUNCATE],
    ids=["429", "503", "cut off"],
)
def test_transient_failure_is_retried(run_via_proxy, expected_reports, command, fault):
    assert get_comparable_fields(run_via_proxy(command, build_single_failure_rule(fault))) == expected_reports[command]


@every_command
@pytest.mark.parametrize(
    ("fault", "expected_text"),
    [
        (build_status_reply(403, "dev may not list quotas"), "dev may not list quotas"),
        (build_status_reply(429, "slow down", {"Retry-After": "0"}), "slow down"),
        (build_status_reply(500, "etcd is down"), "etcd is down"),
        (TRUNCATE, "cut off"),
        (LOGIN_PAGE, "HTML page"),
        (Reply(200, b"{}"), "garbled"),
        (Reply(200, b""), "garbled"),
    ],
    ids=["403", "429", "500", "cut off", "HTML", "no list", "empty"],
)
def test_unreadable_quotas_exit_2(run_via_proxy, command, fault, expected_text):
    assert_error(run_via_proxy(command, build_path_rule("/resourcequotas", fault)), expected_text)


@every_command
def test_unanswered_request_exits_2_at_timeout(run_via_proxy, command):
    assert_error(
        run_via_proxy(command, build_path_rule("/limitranges", HANG), "--request-timeout", "300ms"), "--request-timeout"
    )


@every_command
def test_forbidden_kind_yields_gap_or_error(run_via_proxy, proxy, expected_reports, command):
    for path in list_requested_paths(run_via_proxy, proxy, command):
        assert_correct_or_incomplete(
            run_via_proxy(command, build_path_rule(path, build_status_reply(403, "forbidden"))),
            expected_reports[command],
            path,
        )


@pytest.mark.parametrize(
    "fault",
    [LOGIN_PAGE, Reply(200, b'{"kind": "Other"}'), Reply(404, b"not here")],
    ids=["HTML", "JSON", "404"],
)
def test_non_api_reply_is_not_treated_as_empty_list(run_via_proxy, proxy, expected_reports, fault):
    for path in list_requested_paths(run_via_proxy, proxy, "whatif"):
        assert_correct_or_incomplete(
            run_via_proxy("whatif", build_path_rule(path, fault)), expected_reports["whatif"], path
        )


@every_command
def test_persistently_failing_kind_reports_gap(run_via_proxy, expected_reports, command):
    result = run_via_proxy(
        command, build_path_rule("/horizontalpodautoscalers", build_status_reply(500, "etcd is down"))
    )
    assert_correct_or_incomplete(result, expected_reports[command], command)
    assert [gap["cause"] for gap in get_comparable_fields(result)["gaps"]] == ["unavailable"]


def test_failed_dry_run_reports_gap(run_via_proxy):
    report = get_comparable_fields(
        run_via_proxy("whatif", lambda request: UNAVAILABLE if request.method == "POST" else None)
    )
    assert (report["exit"], [gap["cause"] for gap in report["gaps"]]) == (1, ["dry-run"])


def build_discovery_rule(proxy, aggregated, unavailable_group=None):
    """Return a proxy rule for `aggregated` or legacy discovery that adds `unavailable_group`, which returns 503."""

    def handle_request(request):
        if unavailable_group and request.path.startswith(f"/apis/{unavailable_group}"):
            return UNAVAILABLE
        if request.path != "/apis":
            return None
        if not aggregated:
            request.headers.replace_header("Accept", "application/json")
        groups = json.loads(proxy.forward_request(request).body)
        if unavailable_group:
            name, version = unavailable_group.split("/")
            group = {"name": name, "metadata": {"name": name}}
            groups["items" if aggregated else "groups"].append(
                group | {"versions": [{"version": version, "freshness": "Stale"}]}
            )
        return Reply(200, json.dumps(groups).encode())

    return handle_request


@every_command
def test_legacy_discovery_yields_same_report(run_via_proxy, proxy, expected_reports, command):
    assert (
        get_comparable_fields(run_via_proxy(command, build_discovery_rule(proxy, aggregated=False)))
        == expected_reports[command]
    )
    assert "/apis/apps/v1" in [request.path for request in proxy.requests]


@every_command
def test_unavailable_unrelated_api_group_yields_same_report(run_via_proxy, proxy, expected_reports, command):
    assert (
        get_comparable_fields(run_via_proxy(command, build_discovery_rule(proxy, True, "metrics.k8s.io/v1beta1")))
        == expected_reports[command]
    )


@pytest.mark.parametrize("aggregated", [True, False])
def test_unavailable_cluster_quota_api_reports_deciding_gap(run_via_proxy, proxy, aggregated):
    gaps = get_comparable_fields(
        run_via_proxy("whatif", build_discovery_rule(proxy, aggregated, "quota.openshift.io/v1"))
    )["gaps"]
    assert [(gap["cause"], gap["deciding"]) for gap in gaps] == [("unavailable", True)]
