"""Fixes whose safety depends on other workloads, Helm's history or the user's rights, on the control plane."""

import time

import pytest

from tests.integration.whatif.test_helm import HelmRelease
from tests.support.builders import build_deployment, build_pvc, build_quota, build_rolling_update
from tests.support.cli_runner import run_explain, run_fix_command, run_json_report
from tests.support.control_plane.server import wait_until
from tests.support.reports import get_first_finding, get_fix
from tests.support.waits import wait_for_rejection_event, wait_for_steady_state


def list_rejected_replica_sets(namespace):
    return {event["involvedObject"]["name"] for event in namespace.list("Event") if event["reason"] == "FailedCreate"}


def test_fix_is_verified_beside_refused_competitor(namespace_with_kubelet, apply_and_wait):
    namespace, strategy = namespace_with_kubelet, build_rolling_update(1, 0)
    apply_and_wait(
        build_quota({"requests.cpu": "1"}), build_deployment(replicas=3, fields=strategy, cpu="300m"), pod_count=3
    )
    namespace.apply(build_deployment(replicas=3, fields=strategy, cpu="300m", image="app:2"))
    wait_for_rejection_event(namespace, "ReplicaSet")
    assert get_fix(get_first_finding(run_explain(namespace, "deploy/web")), "change the strategy")

    namespace.apply(build_deployment("worker", replicas=2, cpu="200m"))
    wait_until(lambda: len(list_rejected_replica_sets(namespace)) == 2)
    for arguments in (["deploy/web"], []):
        findings = run_explain(namespace, *arguments)["findings"]
        finding = next(finding for finding in findings if finding["object"] == "Deployment/web")
        assert "change the strategy" not in [fix["action"] for fix in finding["fixes"]]
        assert '"requests.cpu":"1600m"' in get_fix(finding, "raise the quota")["command"]


@pytest.fixture
def release(namespace_with_kubelet, tmp_path):
    namespace_with_kubelet.kubelet.start_delay = namespace_with_kubelet.kubelet.stop_delay = 0.02
    return HelmRelease(namespace_with_kubelet, tmp_path)


def upgrade_release(release, *objects):
    """Upgrade in a later second than the previous revision, since creation timestamps have no finer resolution."""
    time.sleep(1 - time.time() % 1)
    assert "STATUS: deployed" in release.run_upgrade(*objects)


def test_helm_rollback_returns_to_last_working_revision(release):
    namespace = release.namespace
    namespace.create(build_quota({"requests.cpu": "1"}))
    upgrade_release(release, build_deployment(cpu="500m"))
    upgrade_release(release, build_deployment(replicas=2, cpu="500m"))
    wait_for_steady_state(namespace, 2)
    for image in ("app:3", "app:4"):
        upgrade_release(release, build_deployment(replicas=2, cpu="900m", image=image))
        wait_until(lambda image=image: image in str(namespace.list("ReplicaSet")))
    wait_until(lambda: len(list_rejected_replica_sets(namespace)) == 2)

    assert get_fix(get_first_finding(run_explain(namespace)), "roll back")["command"] is None  # may not list Secrets
    finding = get_first_finding(run_explain(namespace, user="dev"))
    assert get_fix(finding, "roll back")["command"].startswith(
        f"helm rollback shop 2 -n {namespace.name} --kube-context dev"
    )
    run_fix_command(namespace, finding, "roll back")
    wait_until(lambda: namespace.get("Deployment", "web")["status"].get("updatedReplicas") == 2)
    wait_for_steady_state(namespace, 2)
    upgrade_release(release, build_deployment(replicas=2, cpu="100m", image="app:5"))


def test_helm_rollback_has_no_command_if_it_would_delete_claim(release):
    namespace = release.namespace
    namespace.create(build_quota({"requests.cpu": "1"}))
    upgrade_release(release, build_deployment(cpu="500m"))
    wait_for_steady_state(namespace, 1)
    upgrade_release(release, build_deployment(cpu="900m"), build_pvc())
    wait_for_rejection_event(namespace, "ReplicaSet")
    fix = get_fix(get_first_finding(run_explain(namespace, user="dev")), "roll back")
    assert fix["command"] is None
    assert "could delete a claim" in fix["summary"]


def test_history_max_lets_upgrade_pass_full_secret_quota(release):
    namespace, deployment = release.namespace, build_deployment(replicas=0)
    for _ in range(4):
        release.run_upgrade(deployment)
    namespace.create(build_quota({"secrets": 4}))
    report = run_json_report("whatif", "--release", "shop", manifests=[deployment], namespace=namespace, user="dev")
    assert "--history-max 3 " in get_fix(get_first_finding(report), "keep less history")["summary"]
    wait_until(lambda: "STATUS: deployed" in release.run_upgrade(deployment, flags="--history-max 3"))
    assert len(namespace.list("Secret")) == 3


@pytest.mark.parametrize(("user", "has_request"), [("dev", True), ("admin", False)])
def test_admin_request_is_only_for_user_who_may_not_patch_quota(namespace, user, has_request):
    namespace.create(build_quota({"pods": 0}))
    report = run_json_report("whatif", manifests=[build_deployment()], namespace=namespace, user=user)
    request = get_fix(get_first_finding(report), "raise the quota")["ask"]
    assert bool(request) == has_request
    assert not request or (f"of namespace {namespace.name} (context dev)" in request and "--" not in request)
