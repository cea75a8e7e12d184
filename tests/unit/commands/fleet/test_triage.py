"""`usage -A`, `--fail-on` and `--release`."""

import csv

import pytest

from tests.support.builders import build_cron_job, build_hpa, build_limit_range, build_object, set_metadata
from tests.support.cli_runner import run_cli, run_json_report
from tests.support.fleet_builders import build_namespace, build_pod_metrics, build_running_deployment
from tests.support.reports import get_quota_consumers, list_causes
from tests.support.state_builders import (
    build_quota_snapshot,
    build_quota_with_status,
    build_warning_event,
    format_exceeded_quota,
)

GPU = "nvidia.com/gpu"


def build_tenant(name, hard, *objects):
    return build_namespace(name, *build_quota_snapshot({"requests.cpu": hard}, *objects))


def build_fleet():
    web = build_running_deployment(cpu="1")
    return [
        *build_namespace("free", *web),
        *build_tenant("idle", "10"),
        *build_tenant("throttled", "3", *web),
        *build_tenant("stuck", "2", *web),
        *build_tenant("scaling", "5", *web, build_hpa(maximum=9)),
        *build_tenant("batch", "1", build_cron_job(cpu="2")),
        *build_tenant("down", "1", *build_running_deployment(pod_count=0, cpu="2")),
        *build_namespace(
            "bounds", build_limit_range(min={"cpu": "2"}), *build_running_deployment(pod_count=0, cpu="1")
        ),
    ]


def test_namespaces_sort_by_state_and_then_by_fullness():
    rows = run_json_report("usage", "-A", snapshot=build_fleet())["namespaces"]
    assert [(row["name"], row["state"], row["reason"]) for row in rows] == [
        ("bounds", "blocked", "LimitRange/defaults refuses Deployment/web"),
        ("down", "blocked", "Deployment/web has 0 of 2 pods"),
        ("stuck", "at-risk", "the next rollout of Deployment/web would be stuck"),
        ("scaling", "at-risk", "Deployment/web can scale to 5 replicas, not to its maximum of 9"),
        ("batch", "at-risk", "the next run of CronJob/report would be refused"),
        ("throttled", "ok", None),
        ("idle", "ok", None),
        ("free", "no-quota", None),
    ]


def test_piped_table_has_a_summary_and_one_line_for_each_namespace():
    summary, table, findings, hint = run_cli("usage", "-A", "-o", "wide", snapshot=build_fleet()).stdout.split("\n\n")
    assert hint == "For the fixes, run `kubectl quota explain -n NAMESPACE`.\n"
    assert summary == "8 namespaces: 2 blocked, 3 at risk, 2 ok, 1 with no quota"
    assert (len(table.splitlines()), findings.split()[0]) == (9, "error")


def test_rejected_cron_job_is_an_error():
    cron_job = build_cron_job()
    message = format_exceeded_quota("report-29987895", "count/jobs.batch", 1, 0, 0, "jobs.batch")
    objects = [build_quota_with_status({"count/jobs.batch": 0}, {"count/jobs.batch": 0}), cron_job]
    report = run_json_report("usage", snapshot=[*objects, build_warning_event(cron_job, message)])
    assert (report["namespaces"][0]["state"], list_causes(report, "error")) == ("blocked", ["exceeded-quota"])


def test_threshold_warnings_are_grouped_below_the_errors():
    full = [*build_namespace(f"full-{n}", build_quota_with_status({"secrets": 1}, {"secrets": 1})) for n in range(12)]
    result = run_cli("usage", "-A", "--fail-above", 90, snapshot=[*full, *build_fleet()])
    labels = [line.split()[0] for line in result.stdout.splitlines() if line.startswith(("error", "warning"))]
    assert (labels[:3], result.exit_code) == (["error", "error", "warning"], 1)
    assert "12 more quota-above-threshold warnings in" in result.unwrapped_stdout


@pytest.mark.parametrize(
    ("namespace", "cause", "expected_exit"),
    [
        ("down", "error", 1),
        ("down", "warning", 1),
        ("stuck", "error", 0),
        ("stuck", "must-specify,next-rollout-stuck", 1),
        ("stuck", "eror", 2),
    ],
)
def test_fail_on_takes_causes_and_severities(namespace, cause, expected_exit):
    assert run_cli("usage", "-n", namespace, "--fail-on", cause, snapshot=build_fleet()).exit_code == expected_exit


def test_all_namespaces_reads_metrics():
    web = build_running_deployment(cpu="1")
    snapshot = build_tenant("shop", "9", *web, *build_pod_metrics(web, cpu="10m", memory="1Mi"))
    assert "over-reserved" in list_causes(run_json_report("usage", "-A", snapshot=snapshot))


def test_markdown_keeps_names_as_text():
    snapshot = [build_quota_with_status({"pods": 4}, {"pods": 1}, "a|<b>")]
    lines = run_cli("usage", "-o", "markdown", snapshot=snapshot).stdout.splitlines()
    assert (lines[2], lines[6]) == (r"### ResourceQuota/a\|\<b\>", "| pods | 1 | 4 | 3 | 25% | (unseen) 1 |")


def test_csv_ends_with_the_scope():
    snapshot = [build_quota_with_status({"pods": 4}, {"pods": 0}, scopes=["Terminating"])]
    header, row = csv.reader(run_cli("usage", "-o", "csv", snapshot=snapshot).stdout.splitlines())
    assert (header[-1], row[-1]) == ("scope", "Terminating")


def test_workload_table_shows_gpus_and_small_amounts_keep_their_unit():
    trainer = build_running_deployment("llm", 2, 1, requests={GPU: "1", "memory": "48Mi"}, limits={GPU: "1"})
    output = run_cli("usage", snapshot=build_quota_snapshot({f"requests.{GPU}": 1, "requests.memory": "8Gi"}, *trainer))
    assert "requests.memory 48Mi 8Gi" in output.unwrapped_stdout
    assert (
        "MEMORY GPU CAN ADD NEXT ROLLOUT Deployment/llm 1 of 2 0 48Mi 1 0 more blocked now" in output.unwrapped_stdout
    )


def build_release_snapshot():
    deployment, *dependents = build_running_deployment(cpu="1")
    record = build_object("v1", "Secret", "sh.helm.release.v1.shop.v1", labels={"owner": "helm", "name": "shop"})
    release = [set_metadata(deployment, {"meta.helm.sh/release-name": "shop"}), *dependents, record]
    other = build_running_deployment("other", 2, 1, cpu="3")
    return build_quota_snapshot({"requests.cpu": 7, "secrets": 5}, *release, *other, other_usage={"secrets": 1})


def test_release_limits_workloads_consumers_and_findings():
    report = run_json_report("usage", "--release", "shop", "--fail-on", "error", snapshot=build_release_snapshot())
    assert [workload["object"] for workload in report["namespaces"][0]["workloads"]] == ["Deployment/web"]
    assert (get_quota_consumers(report), report["exit"]) == ({"Deployment/web": "2"}, 0)
    text = run_cli("usage", "--release", "shop", snapshot=build_release_snapshot()).unwrapped_stdout
    assert "requests.cpu 2 5 7 2" in text
    assert "secrets 1 1 5 4" in text


def test_unknown_release_exits_2_with_the_nearest_name():
    result = run_cli("usage", "--release", "shp", snapshot=build_release_snapshot())
    assert result.exit_code == 2
    assert "nearest names are shop" in result.stderr
