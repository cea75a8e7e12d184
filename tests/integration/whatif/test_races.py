"""Verdicts that depend on the order in which objects consume quota."""

import pytest

from tests.support.builders import build_deployment, build_job, build_quota, build_service
from tests.support.cli_runner import run_fix_command, run_json_report
from tests.support.control_plane.server import wait_until
from tests.support.reports import get_finding, get_fix, list_causes
from tests.support.state_builders import build_deployment_tree, build_quota_with_status, format_exceeded_quota
from tests.support.waits import wait_for_pod_count, wait_for_rejection_event

RECREATE = {"strategy": {"type": "Recreate"}}


def test_blocked_workload_competing_for_released_quota_reports_race(namespace_with_kubelet, apply_and_wait):
    def run_whatif(**changes):
        web = build_deployment(replicas=2, fields=RECREATE, cpu="500m", **changes)
        return run_json_report("whatif", manifests=[web], namespace=namespace_with_kubelet, user="viewer")

    apply_and_wait(
        build_quota({"requests.cpu": 2}),
        build_deployment(replicas=2, fields=RECREATE, cpu="500m"),
        pod_count=2,
    )
    apply_and_wait(build_deployment("worker", 4, cpu="500m"), pod_count=4)
    wait_for_rejection_event(namespace_with_kubelet, "ReplicaSet")
    assert run_whatif()["verdict"] == "fits"
    race = get_finding(run_whatif(image="app:2"), "rollout-race")
    assert ("Deployment/worker" in race["message"], race["shortages"][0]["needed"]) == (True, "3")
    apply_and_wait(build_deployment("worker", 2, cpu="500m"), pod_count=4)
    wait_until(lambda: "rollout-race" not in list_causes(run_whatif(image="app:2")))


def test_blocked_workload_that_never_fits_does_not_compete(namespace):
    namespace.create(build_quota({"requests.cpu": 2}), build_deployment("huge", cpu="3"))
    wait_for_rejection_event(namespace, "ReplicaSet")
    assert run_json_report("whatif", manifests=[build_deployment(cpu="500m")], namespace=namespace)["verdict"] == "fits"


@pytest.mark.parametrize(("hard", "warnings"), [(5, []), (4, ["rollout-race"])])
def test_workload_in_backoff_reports_one_race_only_if_quota_is_insufficient(hard, warnings):
    worker = build_deployment_tree(
        build_deployment("worker", 3), 1, [format_exceeded_quota("worker-x", "pods", 1, 1, 1)]
    )
    release = [build_deployment(name, fields=RECREATE) for name in "ab"]
    report = run_json_report(
        "whatif", manifests=release, snapshot=[build_quota_with_status({"pods": hard}, {"pods": 1}), *worker]
    )
    assert list_causes(report, "warning") == warnings


def test_quota_increase_covers_other_blocked_workload(namespace):
    namespace.create(build_quota({"pods": 4}), build_deployment("worker", 6))
    wait_for_pod_count(namespace, 4)
    wait_for_rejection_event(namespace, "ReplicaSet")
    wait_until(lambda: namespace.list("ReplicaSet")[0]["status"]["replicas"] == 4)
    finding = get_finding(
        run_json_report("whatif", manifests=[build_deployment()], namespace=namespace), "exceeded-quota"
    )
    assert "pods to 7" in get_fix(finding, "raise the quota")["summary"]
    assert "Deployment/worker" in finding["details"][0]
    run_fix_command(namespace, finding, "raise the quota")
    wait_until(lambda: namespace.get("ResourceQuota", "compute")["status"]["hard"] == {"pods": "7"})
    namespace.run_kubectl("annotate", "deploy/worker", "retry=now")
    wait_for_pod_count(namespace, 6)
    namespace.create(build_deployment())
    wait_for_pod_count(namespace, 7)


@pytest.mark.parametrize(("order", "verdict"), [(1, "at-risk"), (-1, "blocked")])
def test_job_is_at_risk_before_deployment_and_blocked_after_it(namespace, order, verdict):
    namespace.create(build_quota({"requests.cpu": 2}))
    release = [build_job(cpu="1"), build_deployment(replicas=3, cpu="500m")][::order]
    assert run_json_report("whatif", manifests=release, namespace=namespace)["verdict"] == verdict


@pytest.mark.parametrize(("order", "verdict"), [(1, "at-risk"), (-1, "blocked")])
def test_object_needing_quota_freed_earlier_in_apply_is_at_risk(namespace, order, verdict):
    namespace.apply(build_quota({"services.nodeports": 1}))
    namespace.apply(build_service("old", "NodePort"))
    release = [build_service("old"), build_service("new", "NodePort")][::order]
    assert run_json_report("whatif", manifests=release, namespace=namespace)["verdict"] == verdict
