"""`whatif -f POLICY -A`, and the memory limits that a proposal gives to running containers."""

import json
import random

import pytest

from kubectl_quota.model.quantity import Quantity, parse_quantity
from tests.support.builders import build_deployment, build_hpa, build_limit_range, build_pod, build_quota, set_namespace
from tests.support.cli_runner import run_cli, run_json_report
from tests.support.data import REPOSITORY_ROOT
from tests.support.extension_builders import build_cluster_quota
from tests.support.fleet_builders import build_namespace, build_pod_metrics, build_running_deployment
from tests.support.reports import list_causes
from tests.support.state_builders import build_quota_snapshot

MEMORY_CAUSES = {"below-measured-use", "unmeasured-memory-limit"}


def build_tenant(name, *objects, hard="20"):
    return build_namespace(name, *build_quota_snapshot({"requests.cpu": hard}, *objects), tenant="true")


def run_policy(snapshot, *manifests, flags=("--only-new",)):
    return run_json_report("whatif", "-A", "-l", "tenant=true", *flags, manifests=list(manifests), snapshot=snapshot)


def get_transitions(report):
    return {impact["namespace"]: (impact["before"], impact["after"]) for impact in report["impacts"]}


def test_limit_range_breaks_only_the_namespace_that_it_changes():
    snapshot = [
        *build_tenant("victim", *build_running_deployment(cpu="1", limits={"memory": "8Gi"})),
        *build_tenant("short", *build_running_deployment(pod_count=1, cpu="1", limits={"memory": "1Gi"}), hard="1"),
        *build_tenant("healthy", *build_running_deployment(cpu="1", limits={"memory": "1Gi"})),
        *build_namespace("unselected", *build_running_deployment(limits={"memory": "16Gi"})),
    ]
    report = run_policy(snapshot, build_limit_range(max={"memory": "4Gi"}))
    assert get_transitions(report) == {
        "victim": ("ok", "blocked"),
        "short": ("blocked", "blocked"),
        "healthy": ("ok", "ok"),
    }
    (value,) = report["safeValues"]
    assert (report["exit"], value["field"], value["withoutErrors"]) == (1, "Container max", "8Gi")
    safe_policy = build_limit_range(max={"memory": "8Gi"})
    assert (run_policy(snapshot, safe_policy)["exit"], run_policy(snapshot, safe_policy, flags=())["exit"]) == (0, 1)


def test_higher_quota_shows_the_namespace_that_it_fixes():
    snapshot = build_tenant("short", *build_running_deployment(pod_count=1, cpu="1"), hard="1")
    assert get_transitions(run_policy(snapshot, build_quota({"requests.cpu": 9}))) == {"short": ("blocked", "ok")}


@pytest.mark.parametrize("seed", range(12))
def test_safe_quota_passes_and_one_millicore_less_fails(seed):
    rng = random.Random(seed)
    snapshot = []
    for name in "abcd":
        objects = [
            *build_running_deployment(f"w{n}", rng.randint(1, 4), cpu=f"{rng.randint(1, 9)}00m") for n in range(2)
        ]
        autoscalers = [build_hpa("w0", rng.randint(4, 12))] * rng.randint(0, 1)
        snapshot += build_tenant(name, *objects, *autoscalers, hard=rng.choice(["8", "20"]))
    (value,) = run_policy(snapshot, build_quota({"requests.cpu": "100m"}))["safeValues"]
    for key, flags in {"withoutErrors": (), "withoutWarnings": ("--strict",)}.items():
        amounts = parse_quantity(value[key]), Quantity(parse_quantity(value[key]) - 1)
        reports = [
            run_policy(snapshot, build_quota({"requests.cpu": n}), flags=("--only-new", *flags)) for n in amounts
        ]
        assert [report["exit"] for report in reports] == [0, 1], key


def test_namespace_that_no_value_helps_is_named():
    snapshot = build_namespace("bare", *build_running_deployment(), tenant="true")
    result = run_cli("whatif", "-A", manifests=[build_quota({"requests.cpu": 4})], snapshot=snapshot)
    assert result.exit_code == 1
    assert "No change of a value helps bare." in result.unwrapped_stdout


@pytest.mark.parametrize(
    ("manifests", "expected_error"),
    [(set_namespace([build_quota({"pods": 1})]), "sets metadata.namespace"), (None, "needs a file")],
)
def test_input_that_suits_no_fleet_exits_2(manifests, expected_error):
    result = run_cli("whatif", "-A", manifests=manifests, snapshot=build_tenant("shop"))
    assert result.exit_code == 2
    assert expected_error in result.stderr


DEFAULT_LIMIT = build_limit_range(default={"memory": "512Mi"})


@pytest.mark.parametrize(
    ("live_limit", "measured_use", "manifest", "expected_causes"),
    [
        (None, "3Gi", DEFAULT_LIMIT, {"below-measured-use"}),
        (None, "400Mi", DEFAULT_LIMIT, set()),
        (None, None, DEFAULT_LIMIT, {"unmeasured-memory-limit"}),
        ("4Gi", "3Gi", DEFAULT_LIMIT, set()),
        ("4Gi", "3Gi", build_deployment(replicas=2, limits={"memory": "2Gi"}), {"below-measured-use"}),
        ("4Gi", None, build_deployment(replicas=2, limits={"memory": "2Gi"}), set()),
        ("2Gi", "3Gi", build_deployment(replicas=2, limits={"memory": "2Gi"}, image="app:2"), set()),
    ],
)
def test_new_memory_limit_is_compared_with_measured_use(live_limit, measured_use, manifest, expected_causes):
    objects = build_running_deployment(limits=live_limit and {"memory": live_limit})
    metrics = build_pod_metrics(objects, memory=measured_use) if measured_use else []
    report = run_json_report("whatif", manifests=[manifest], snapshot=build_namespace("shop", *objects, *metrics))
    assert MEMORY_CAUSES.intersection(list_causes(report, "warning")) == expected_causes


def test_default_limit_does_not_reach_a_bare_pod():
    report = run_json_report("whatif", manifests=[DEFAULT_LIMIT], snapshot=build_namespace("shop", build_pod()))
    assert report["verdict"] == "fits"


def test_request_below_a_minimum_does_not_blame_the_default_limit():
    examples = REPOSITORY_ROOT / "examples"
    report = run_json_report("whatif", "-f", examples / "limits.yaml", "--snapshot", examples / "shop.yaml")
    (finding,) = (finding for finding in report["findings"] if finding["cause"] == "limitrange-min")
    assert finding["responsible"] == ["LimitRange/bounds"]
    assert finding["message"].endswith("below the minimum 1 of LimitRange/bounds.")


@pytest.mark.parametrize("contexts", [["east"], ["east", "west"]])
def test_unlisted_namespaces_make_the_verdict_unknown_in_any_number_of_contexts(contexts, tmp_path):
    saved = json.loads(run_cli("snapshot", "-A", snapshot=build_tenant("shop")).stdout)
    gap = {"cause": "forbidden", "namespace": None, "message": "may not list resourcequotas"}
    for context in contexts:
        saved["snapshot"] |= {"context": context, "taken": "2025-01-01T12:00:00Z", "narrowed": gap}
        (tmp_path / f"{context}.json").write_text(json.dumps(saved))
    result = run_cli("whatif", "-A", "--snapshot", tmp_path, manifests=[build_quota({"requests.cpu": 30})])
    assert (result.exit_code, result.stdout.count("UNKNOWN")) == (2, len(contexts))


def test_verdict_that_depends_on_an_unknown_server_version_is_unknown():
    snapshot = build_tenant("shop", hard="3")
    defaults = build_limit_range(default={"cpu": "100m"})
    deployment = build_deployment(replicas=2, spec={"resources": {"limits": {"cpu": "2"}}})
    report = run_policy([*snapshot, *set_namespace([defaults], "shop")], deployment)
    assert (report["verdict"], [gap["cause"] for gap in report["gaps"] if gap["deciding"]]) == (
        "unknown",
        ["server-version"],
    )


def test_only_namespaces_that_share_a_cluster_quota_compete():
    autoscaled = [build_deployment("api", 1, cpu="100m"), build_hpa("api", 6)]
    manifests = set_namespace([build_deployment(replicas=6, cpu="100m")], "shop")
    manifests += [*set_namespace(autoscaled, "blog"), *set_namespace(autoscaled, "unrelated")]
    snapshot = [*build_namespace(name) for name in ("shop", "blog", "unrelated")]
    snapshot.append(build_cluster_quota("1", {"shop": 0, "blog": 0}, kind="ClusterResourceQuota"))
    findings = run_json_report("whatif", manifests=manifests, snapshot=snapshot)["findings"]
    (message,) = [finding["message"] for finding in findings if finding["namespace"] == "shop"]
    assert ("Deployment/api in blog" in message, "unrelated" in message) == (True, False)
