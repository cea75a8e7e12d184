"""What a change does to other workloads, what it waits for, and whether a finding is new."""

import pytest

from tests.support.builders import (
    build_cron_job,
    build_deployment,
    build_hpa,
    build_job,
    build_limit_range,
    build_pod,
    build_quota,
    set_metadata,
    set_owner,
)
from tests.support.cli_runner import run_json_report
from tests.support.reports import get_finding, list_causes
from tests.support.state_builders import build_deployment_tree, build_quota_snapshot

RELEASE = {"meta.helm.sh/release-name": "shop"}


def run_whatif(live, *manifests, flags=(), hard="1"):
    snapshot = build_quota_snapshot({"requests.cpu": hard}, *live)
    return run_json_report("whatif", *flags, manifests=list(manifests) or None, snapshot=snapshot)


def summarize_findings(report):
    return [(item["severity"], item["object"], item["stage"], item["change"]) for item in report["findings"]]


def build_filler(replicas):
    return build_deployment("filler", replicas, {"strategy": {"type": "Recreate"}}, cpu="100m")


@pytest.mark.parametrize(("replicas", "expected"), [(5, []), (6, [("error", "CronJob/report", "next-rollout", "new")])])
def test_starving_live_cron_job_is_blocked(replicas, expected):
    assert summarize_findings(run_whatif([build_cron_job(cpu="500m")], build_filler(replicas))) == expected


def test_blocking_next_rollout_of_neighbor_is_at_risk_until_printed_increase():
    live = build_deployment_tree(build_deployment("api", cpu="300m"))
    report = run_whatif(live, build_filler(5))
    assert summarize_findings(report) == [("warning", "Deployment/api", "next-rollout", "new")]
    assert report["findings"][0]["shortages"][0]["needed"] == "1100m"
    assert run_whatif(live, build_filler(5), hard="1100m")["verdict"] == "fits"


def test_neighbor_that_was_stuck_before_does_not_decide_verdict():
    report = run_whatif(build_deployment_tree(build_deployment("api", cpu="600m")), build_filler(1))
    assert (report["verdict"], summarize_findings(report)) == (
        "fits",
        [("note", "Deployment/api", "next-rollout", "worse")],
    )


@pytest.mark.parametrize("policy", [build_quota({"requests.cpu": "700m"}), build_limit_range(max={"cpu": "100m"})])
def test_policy_that_prevents_replacing_lost_pod_is_blocked(policy):
    report = run_whatif(
        build_deployment_tree(build_deployment(replicas=4, cpu="200m")), policy, flags=["--only-new"], hard="2"
    )
    assert report["verdict"] == "blocked"
    assert ("error", "Deployment/web", "next-rollout", "new") in summarize_findings(report)


@pytest.mark.parametrize(("cpu", "change", "verdict"), [("100m", "unchanged", "fits"), ("150m", "worse", "blocked")])
def test_only_new_ignores_unchanged_hpa_shortfall(cpu, change, verdict):
    live = [*build_deployment_tree(build_deployment(replicas=2, cpu="100m")), build_hpa(maximum=20)]
    update = build_deployment(replicas=2, cpu=cpu, image="app:2")
    assert run_whatif(live, update)["verdict"] == "blocked"
    report = run_whatif(live, update, flags=["--only-new"])
    assert (report["verdict"], summarize_findings(report)) == (
        verdict,
        [("error", "Deployment/web", "max-replicas", change)],
    )


def test_only_new_counts_own_rollout_that_was_stuck_before():
    stuck = build_deployment(replicas=4, cpu="300m")
    assert run_whatif(build_deployment_tree(stuck, pod_count=3), stuck, flags=["--only-new"])["verdict"] == "blocked"


@pytest.mark.parametrize(
    ("manifest", "verdict"), [(build_deployment(cpu="400m"), "at-risk"), (build_pod(cpu="400m"), "blocked")]
)
def test_only_retried_pods_wait_for_terminating_pod(manifest, verdict):
    pod = build_pod("old", cpu="800m")
    report = run_whatif([pod | {"metadata": pod["metadata"] | {"deletionTimestamp": "2030-01-01T00:00:00Z"}}], manifest)
    assert (report["verdict"], "waits-for-quota" in list_causes(report)) == (verdict, verdict == "at-risk")


def test_bare_whatif_reports_throttled_restart():
    report = run_whatif(build_deployment_tree(build_deployment(replicas=4, cpu="200m")))
    assert summarize_findings(report) == [("warning", "Deployment/web", "next-rollout", None)]
    assert list_causes(report) == ["rollout-throttled"]


@pytest.mark.parametrize(("policy", "causes"), [("Allow", ["jobs-compete"]), ("Forbid", [])])
def test_cron_job_whose_past_runs_overlapped_needs_quota_for_both(policy, causes):
    cron_job = build_cron_job(fields={"concurrencyPolicy": policy}, cpu="600m")
    runs = [
        set_owner(build_job(f"report-{minute}"), cron_job, creationTimestamp=f"2026-01-01T00:0{minute}:00Z")
        | {
            "status": {
                "completionTime": f"2026-01-01T00:0{minute + 1}:30Z",
                "conditions": [{"type": "Complete", "status": "True"}],
            }
        }
        for minute in (1, 2)
    ]
    assert list_causes(run_whatif([cron_job, *runs], cron_job)) == causes


def test_changes_list_what_is_created_rolled_scaled_and_deleted():
    live = [*build_deployment_tree(set_metadata(build_deployment(name, cpu="10m"), RELEASE)) for name in "abcd"]
    manifests = [
        build_deployment("a", cpu="10m"),
        build_deployment("b", cpu="20m"),
        build_deployment("c", 2, cpu="10m"),
        build_deployment("e", cpu="10m"),
    ]
    changes = run_whatif(live, *manifests, flags=["--release", "shop"])["namespaces"][0]["changes"]
    actions = {change["object"].removeprefix("Deployment/"): change["action"] for change in changes}
    assert actions == {"a": "none", "b": "rollout", "c": "scale", "d": "delete", "e": "create"}


@pytest.mark.parametrize(("name", "severity"), [("web", "warning"), ("other", "note")])
def test_release_that_matches_nothing_is_reported(name, severity):
    live = build_deployment_tree(set_metadata(build_deployment(cpu="10m"), RELEASE))
    report = run_whatif(live, build_deployment(name, cpu="10m"), flags=["--release", "shpo"])
    assert get_finding(report, "release-not-found")["severity"] == severity


def test_increase_covers_stuck_rollout_that_retries_before_the_apply():
    stuck = build_deployment(cpu="900m", image="app:2")
    live = build_deployment_tree(stuck, template=build_deployment(cpu="100m")["spec"]["template"])
    live[0]["status"]["updatedReplicas"] = 0
    report = run_whatif(live, build_deployment(cpu="200m", image="app:3"), build_filler(9), hard="500m")
    increase = next(fix for fix in get_finding(report, "exceeded-quota")["fixes"] if fix["action"] == "raise the quota")
    assert int(increase["command"].split('"')[-2].removesuffix("m")) >= 900 + 200 + 900
