"""What KEDA, Argo Rollouts, OpenShift and unknown injectors add is modelled, or is a deciding gap."""

import pytest

from tests.support.builders import build_deployment, build_limit_range, build_object, set_metadata, set_owner
from tests.support.cli_runner import run_snapshot_cli, run_snapshot_report, run_snapshot_whatif
from tests.support.extension_builders import (
    build_argo_rollout,
    build_cluster_quota,
    build_deployment_config,
    build_openshift_build,
    build_scaled_object,
)
from tests.support.reports import get_gap_messages, get_single_error, get_workload, list_causes
from tests.support.state_builders import build_deployment_tree, build_quota_snapshot, build_single_key_quota

ANALYSIS = {"templates": [{"templateName": "smoke"}]}


def update_spec(obj, **fields):
    return obj | {"spec": obj["spec"] | fields}


@pytest.mark.parametrize(
    ("annotation", "value", "verdict"),
    [("paused", "true", "fits"), ("paused-scale-out", "true", "fits"), ("paused", "false", "blocked")],
)
def test_paused_scaled_object_does_not_scale_out(annotation, value, verdict):
    scaled_object = set_metadata(build_scaled_object(minReplicaCount=5), {f"autoscaling.keda.sh/{annotation}": value})
    report = run_snapshot_whatif([build_single_key_quota(4)], build_deployment(replicas=2, cpu="1"), scaled_object)
    assert report["verdict"] == verdict


def test_new_scaled_object_needs_quota_for_its_hpa():
    quota = build_single_key_quota(0, key="count/horizontalpodautoscalers.autoscaling")
    manifests = build_deployment(), build_scaled_object()
    assert "keda-hpa-queue" in get_single_error(run_snapshot_whatif([quota], *manifests))["message"]
    assert run_snapshot_whatif([quota, build_scaled_object()], *manifests)["verdict"] == "fits"


def test_new_service_account_needs_pull_secret_only_on_openshift():
    quota, account = build_single_key_quota(3, 3, key="secrets"), build_object("v1", "ServiceAccount", "app")
    route = build_object("route.openshift.io/v1", "Route", "web")
    assert run_snapshot_whatif([quota, route], account)["verdict"] == "blocked"
    assert run_snapshot_whatif([quota, route, account], account)["verdict"] == "fits"
    assert run_snapshot_whatif([quota], account)["verdict"] == "fits"


@pytest.mark.parametrize(
    ("replicas", "weight", "max_surge", "spare_pods", "is_stuck"),
    [(10, 25, 1, 0, True), (10, 25, 1, 1, False), (10, 20, 1, 0, False), (10, 25, 0, 0, False), (1, 50, 1, 0, True)],
)
def test_canary_step_needs_extra_pod_where_that_is_nearer_its_weight(replicas, weight, max_surge, spare_pods, is_stuck):
    strategy = {"canary": {"maxSurge": max_surge, "maxUnavailable": 1, "steps": [{"setWeight": weight}]}}
    live = build_deployment_tree(build_argo_rollout(strategy, replicas))
    snapshot = build_quota_snapshot({"pods": replicas + spare_pods}, *live)

    report = run_snapshot_whatif(snapshot, build_argo_rollout(strategy, replicas, image="app:2"))

    assert (get_workload(report, "web")["rollout"]["outcome"] == "stuck") == is_stuck


@pytest.mark.parametrize(
    ("manifest", "expected_text"),
    [
        (build_openshift_build("BuildConfig", runPolicy="Parallel"), "runPolicy: Parallel"),
        (build_openshift_build("BuildConfig", cpu=None), "buildDefaults"),
        (update_spec(build_deployment_config(), test=True), "test: true"),
        (update_spec(build_deployment_config(), triggers=[{"type": "ImageChange"}]), "no ConfigChange trigger"),
        (build_argo_rollout({"canary": {"steps": [{"analysis": ANALYSIS}]}}), "runs an analysis"),
        (build_argo_rollout({"blueGreen": {"prePromotionAnalysis": ANALYSIS}}), "runs an analysis"),
        (build_deployment(cpu="1", annotations={"dapr.io/enabled": "true"}), "dapr.io/enabled"),
        (build_deployment(cpu="1", annotations={"mesh.example.test/inject": "enabled"}), "mesh.example.test/inject"),
    ],
)
def test_unmodelled_setting_makes_verdict_unknown(manifest, expected_text):
    snapshot = [build_single_key_quota(50), build_limit_range(defaultRequest={"cpu": "100m"})]
    report = run_snapshot_whatif(snapshot, manifest)
    assert report["verdict"] == "unknown"
    assert expected_text in " ".join(get_gap_messages(report).values())


def test_live_pod_without_injection_clears_unknown_injector():
    deployment = build_deployment(cpu="1", annotations={"mesh.example.test/inject": "true"})
    snapshot = build_quota_snapshot({"requests.cpu": 9}, *build_deployment_tree(deployment))
    assert run_snapshot_whatif(snapshot, deployment)["verdict"] == "fits"


def test_rollout_over_several_running_replica_sets_is_unknown():
    rollout, replica_set, *pods = build_deployment_tree(build_argo_rollout({"blueGreen": {}}))
    older = replica_set | {"metadata": replica_set["metadata"] | {"name": "web-older"}}
    pods[0] = set_owner(pods[0], older)
    snapshot = build_quota_snapshot({"pods": 50}, rollout, replica_set, older, *pods)

    report = run_snapshot_whatif(snapshot, build_argo_rollout({"blueGreen": {}}, image="app:2"))

    assert "several old ReplicaSets" in get_gap_messages(report)["unmodelled-kind"]


@pytest.mark.parametrize(("requester", "verdict"), [("ann", "fits"), ("bob", "unknown")])
def test_cluster_quota_with_changed_selector_is_unknown(requester, verdict):
    live = build_cluster_quota("5", {"shop": 1000, "other": 2000})
    desired = build_cluster_quota("6", {}, kind="ClusterResourceQuota")
    desired["spec"]["selector"]["annotations"] = {"openshift.io/requester": requester}
    assert run_snapshot_whatif([live], desired)["verdict"] == verdict


def test_deployer_annotations_select_injectors_and_stay_out_of_snapshots():
    annotations = {"sidecar.istio.io/inject": "true", "example.test/token": "s3cret"}
    quota, config = build_single_key_quota(9), build_deployment_config(annotations=annotations)

    assert "Istio" in get_gap_messages(run_snapshot_whatif([quota], config))["injector-unseen"]
    saved = run_snapshot_cli("snapshot", snapshot=[quota, config]).stdout
    assert ("sidecar.istio.io/inject" in saved, "s3cret" in saved) == (True, False)


def test_many_disagreeing_limit_ranges_give_one_conflict_and_dearest_valid_default():
    limit_ranges = [build_limit_range(f"range-{size}", defaultRequest={"cpu": f"{size}m"}) for size in range(1, 41)]
    snapshot = [build_single_key_quota(9), *limit_ranges]
    ceiling = build_limit_range("ceiling", max={"cpu": "30m"}, defaultRequest={"cpu": "5m"})

    assert list_causes(run_snapshot_report("usage", snapshot=snapshot)).count("limitrange-conflict") == 1
    for objects, expected_request in ((snapshot, "40m"), ([*snapshot, ceiling], "30m")):
        report = run_snapshot_whatif(objects, build_deployment())
        assert get_workload(report, "web")["podCost"]["requests.cpu"] == expected_request
