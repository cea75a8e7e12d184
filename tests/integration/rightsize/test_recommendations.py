"""Recommendations from a real Prometheus, for the objects of a dump."""

import csv

import pytest

from tests.support.builders import (
    build_container,
    build_deployment,
    build_hpa,
    build_limit_range,
    build_object,
    set_metadata,
    set_namespace,
)
from tests.support.cli_runner import run_cli, run_json_report
from tests.support.reports import get_finding, get_gap_messages, join_messages, list_causes
from tests.support.state_builders import build_deployment_tree, build_quota_snapshot

ROOMY = {"requests.cpu": 20, "requests.memory": "20Gi"}


def build_dump(*objects, namespace="shop", hard=ROOMY, replicas=2, **resources):
    tree = build_deployment_tree(build_deployment("web", replicas, **resources))
    return set_namespace(build_quota_snapshot(hard, *tree, *objects), namespace)


@pytest.fixture
def rightsize(prometheus):
    return lambda dump, *args: run_json_report("rightsize", "--prometheus", prometheus.url, *args, snapshot=dump)


def get_container(report, index=0):
    return report["namespaces"][0]["containers"][index]


def list_step_fixes(report):
    return [finding["fixes"][0] for finding in report["findings"] if finding["cause"] == "rightsize-step"]


def test_cpu_follows_the_p95_and_memory_the_peak_of_a_replaced_pod(rightsize):
    report = rightsize(build_dump(cpu="1200m", memory="2Gi", limits={"cpu": "2", "memory": "4Gi"}))
    assert get_container(report)["measured"] == {"cpu": "340m", "memory": "880Mi"}
    expected = {"requests.cpu": "400m", "requests.memory": "1Gi", "limits.cpu": "2", "limits.memory": "1Gi"}
    assert get_container(report)["recommended"] == expected
    assert list_step_fixes(report)[0]["risks"] == ["restart", "out-of-memory"]
    assert [row["freed"] for row in report["namespaces"][0]["savings"]] == ["1600m", "2Gi"]
    assert report["exit"] == 0


def test_window_and_headroom(rightsize):
    report = rightsize(build_dump(cpu="1", memory="1Gi"), "--window", "5d", "--headroom", "0%")
    assert get_container(report)["recommended"] == {"requests.cpu": "340m", "requests.memory": "304Mi"}


def test_under_a_day_gives_no_recommendation(rightsize):
    report = rightsize(build_dump(*build_deployment_tree(build_deployment("new", cpu="1"))), "deploy/new")
    assert (get_container(report)["recommended"], get_container(report)["measuredHours"]) == (None, 22)
    assert "Under a day of history" in join_messages(report, "rightsize-withheld")


def test_injected_sidecar_is_sized_but_not_edited(rightsize):
    dump = build_dump(cpu="1", memory="1Gi")
    for pod in (obj for obj in dump if obj["kind"] == "Pod"):
        pod["spec"] = {"containers": [*pod["spec"]["containers"], build_container("proxy", "500m", "128Mi")]}
    report = rightsize(dump)
    assert get_container(report, 1)["injected"]
    assert get_container(report, 1)["recommended"] == {"requests.cpu": "50m", "requests.memory": "46Mi"}
    assert "proxy" not in list_step_fixes(report)[0]["command"]


@pytest.mark.parametrize(
    ("bounds", "expected"), [({"min": {"cpu": "500m"}}, "500m"), ({"maxLimitRequestRatio": {"cpu": "2"}}, "1")]
)
def test_limit_range_raises_the_request_and_keeps_the_cpu_limit(rightsize, bounds, expected):
    report = rightsize(build_dump(build_limit_range(**bounds), cpu="2", memory="1Gi", limits={"cpu": "2"}))
    assert get_container(report)["recommended"] == {
        "requests.cpu": expected,
        "requests.memory": "1Gi",
        "limits.cpu": "2",
    }


def test_increase_that_exceeds_the_quota_still_releases_the_other_resource(rightsize):
    report = rightsize(build_dump(hard={"requests.cpu": 9, "requests.memory": "1Gi"}, cpu="2", memory="256Mi"))
    assert "requests 256Mi memory, and its peak is 880Mi" in join_messages(report, "under-requested")
    (step,) = list_step_fixes(report)
    assert "--requests=cpu=400m " in step["command"]
    assert get_finding(report, "rightsize-withheld")["fixes"][0]["action"] == "raise the quota"


@pytest.mark.parametrize(
    ("namespace", "limit", "expected", "is_reported"),
    [("oom", "512Mi", "592Mi", True), ("oom", "592Mi", "592Mi", False), ("oom-unknown-limit", "1Gi", "1Gi", True)],
)
def test_oom_kill_sets_a_floor_that_does_not_ratchet(rightsize, namespace, limit, expected, is_reported):
    report = rightsize(build_dump(namespace=namespace, cpu="120m", memory=limit, limits={"memory": limit}))
    assert get_container(report)["recommended"]["limits.memory"] == expected
    assert ("under-requested" in list_causes(report)) == is_reported


@pytest.mark.parametrize(
    ("request_cpu", "minimum", "maximum", "expected"),
    [
        ("3", 2, 20, "460m"),  # the p95 of 400m fills 2 replicas to 50%
        ("3", 2, 4, "1380m"),  # the peak of 2400m fills 4
        ("400m", 2, 20, "400m"),  # a smaller request would only add replicas
        ("100m", 2, 10, "560m"),
    ],
)
def test_autoscaled_workload_is_sized_from_its_summed_use(rightsize, request_cpu, minimum, maximum, expected):
    hpa = build_hpa(minimum=minimum, maximum=maximum)
    target = {"type": "Utilization", "averageUtilization": 50}
    hpa["spec"]["metrics"] = [{"type": "Resource", "resource": {"name": "cpu", "target": target}}]
    for cpu in (request_cpu, expected):
        report = rightsize(build_dump(hpa, namespace="scaled", cpu=cpu, memory="116Mi"))
        assert get_container(report)["recommended"]["requests.cpu"] == expected


def test_managed_workload_gets_values_and_the_quota_no_command(rightsize):
    dump = build_dump(cpu="2", memory="1Gi")
    dump[1] = set_metadata(dump[1], annotations={"meta.helm.sh/release-name": "shop"})
    resize, lower = list_step_fixes(rightsize(dump))
    assert "requests.cpu=400m" in resize["summary"]
    assert (resize["command"], lower["action"], lower["command"]) == (None, "lower the quota", None)


@pytest.mark.parametrize(
    ("namespace", "expected"),
    [
        ("no-memory", "has no container_memory_working_set_bytes for"),
        ("no-owner", "has no kube_pod_owner for"),
        ("clusters", "choose one with --prometheus-selector"),
    ],
)
def test_incomplete_or_ambiguous_series_are_a_gap(rightsize, namespace, expected):
    report = rightsize(build_dump(namespace=namespace, cpu="1"))
    assert expected in get_gap_messages(report)["history"]
    assert (get_container(report)["recommended"], report["findings"], report["exit"]) == (None, [], 2)


def test_selector_value_is_escaped(rightsize):
    report = rightsize(build_dump(namespace="clusters", cpu="1"), "--prometheus-selector", 'cluster=we"st')
    assert get_container(report)["measured"]["cpu"] == "200m"


def test_all_namespaces_keeps_each_gap_to_its_namespace(rightsize):
    report = rightsize([*build_dump(cpu="1"), *build_dump(namespace="no-owner", cpu="1")], "-A")
    assert [bool(row["containers"][0]["recommended"]) for row in report["namespaces"]] == [False, True]


def test_without_prometheus_it_shows_the_sample_and_recommends_nothing():
    sample = build_object("metrics.k8s.io/v1beta1", "PodMetrics", "web-6d4f9c7b8-0")
    sample["containers"] = [{"name": "app", "usage": {"cpu": "7m", "memory": "9Mi"}}]
    report = run_json_report("rightsize", snapshot=build_dump(sample, cpu="1"))
    assert get_container(report)["measured"] == {"cpu": "7m", "memory": "9Mi"}
    assert (get_container(report)["recommended"], report["exit"]) == (None, 0)
    assert "--prometheus URL" in get_gap_messages(report)["history"]


def test_csv_and_markdown_read_the_address_from_the_environment(prometheus, monkeypatch):
    monkeypatch.setenv("KUBECTL_QUOTA_PROMETHEUS", prometheus.url)
    dump = build_dump(cpu="1", memory="2Gi")
    (row,) = csv.DictReader(run_cli("rightsize", "-o", "csv", snapshot=dump).stdout.splitlines())
    assert (row["cpu p95"], row["recommended requests.cpu"], row["recommended limits.cpu"]) == ("0.34", "0.4", "")
    markdown = run_cli("rightsize", "-o", "markdown", snapshot=dump).stdout
    assert "\n      kubectl set resources deploy web" in markdown
