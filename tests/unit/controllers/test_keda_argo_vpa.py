"""KEDA, Argo Rollouts, VPA and unmodelled controllers."""

import pytest

from tests.support.builders import (
    build_deployment,
    build_hpa,
    build_object,
    build_pod_template,
    build_reference,
    set_metadata,
    set_owner,
)
from tests.support.cli_runner import run_snapshot_report, run_snapshot_whatif
from tests.support.extension_builders import build_argo_rollout, build_deployment_config, build_scaled_object, build_vpa
from tests.support.reports import (
    get_finding,
    get_gap_messages,
    get_owner_chain,
    get_quota_consumers,
    get_workload,
    list_causes,
    list_fix_commands,
)
from tests.support.state_builders import build_deployment_tree, build_single_key_quota

WEB_DEPLOYMENT = build_deployment(replicas=2, cpu="100m")
UNMODELLED_CONTROLLERS = [
    build_object("serving.knative.dev/v1", "Configuration", "app", {"template": build_pod_template("app", cpu="1")}),
    build_object("monitoring.coreos.com/v1", "ThanosRuler", "app", {"replicas": 2}),
    build_object("example.com/v1", "Widget", "app", {"workers": [{"template": build_pod_template("app")}]}),
]


def append_keda_hpa(scaled_object, maximum):
    hpa = build_hpa(maximum=maximum) | {"metadata": {"name": "keda-hpa-queue"}}
    return [scaled_object, set_owner(hpa, scaled_object)]


def build_traffic_routed_canary(*steps, routing=None, **fields):
    steps = [{"setWeight": step} if isinstance(step, int) else step for step in steps]
    return {"canary": {"trafficRouting": {"nginx": {}, **(routing or {})}, "steps": steps, **fields}}


def build_workload_ref_rollout(**reference):
    obj = build_argo_rollout({"canary": {}}, workloadRef=build_reference(WEB_DEPLOYMENT) | reference)
    obj["spec"]["template"] = {"metadata": {}, "spec": {"containers": None}}  # Go's encoding of an unset template
    return obj


def test_scaled_object_max_replicas_defaults_to_100():
    report = run_snapshot_whatif([build_single_key_quota("1")], WEB_DEPLOYMENT, build_scaled_object())
    assert (report["verdict"], get_workload(report, "web")["maxReplicas"]) == ("blocked", 100)
    assert "maxReplicaCount: 10" in str(get_finding(report, "exceeded-quota")["fixes"])


def test_scaled_object_scales_workload_up_from_zero():
    idle_deployment = build_deployment(replicas=0, cpu="100m")
    assert (
        run_snapshot_whatif([build_single_key_quota("1")], idle_deployment, build_scaled_object())["verdict"]
        == "blocked"
    )


def test_paused_replicas_annotation_fixes_replica_count():
    paused = set_metadata(build_scaled_object(), {"autoscaling.keda.sh/paused-replicas": "3"})
    workload = get_workload(run_snapshot_whatif([build_single_key_quota("1")], WEB_DEPLOYMENT, paused), "web")
    assert (workload["replicas"], workload["maxReplicas"]) == (3, 3)


@pytest.mark.parametrize(("hard", "verdict"), [("1", "fits"), ("700m", "blocked")])
def test_scaled_object_and_its_hpa_count_once(hard, verdict):
    snapshot = [
        build_single_key_quota(hard, "200m"),
        *build_deployment_tree(WEB_DEPLOYMENT),
        *append_keda_hpa(build_scaled_object(maxReplicaCount=8), 8),
    ]
    assert run_snapshot_report("whatif", snapshot=snapshot)["verdict"] == verdict
    assert get_workload(run_snapshot_report("usage", snapshot=snapshot), "web")["maxReplicas"] == 8


@pytest.mark.parametrize("visible", [slice(None), slice(1, None)], ids=["both", "only the HPA"])
def test_max_replicas_fix_patches_scaled_object_not_hpa(visible):
    snapshot = [
        build_single_key_quota("1", "200m"),
        *build_deployment_tree(WEB_DEPLOYMENT),
        *append_keda_hpa(build_scaled_object(), 100)[visible],
    ]
    commands = list_fix_commands(
        get_finding(run_snapshot_report("whatif", "deploy/web", snapshot=snapshot), "exceeded-quota")
    )
    assert any("scaledobject.keda.sh queue" in command and "maxReplicaCount" in command for command in commands)
    assert "keda-hpa" not in str(commands)


def test_manifest_scaled_object_overrides_live_hpa_maximum():
    snapshot = [
        build_single_key_quota("1", "200m"),
        *build_deployment_tree(WEB_DEPLOYMENT),
        *append_keda_hpa(build_scaled_object(), 100),
    ]
    assert run_snapshot_whatif(snapshot, build_scaled_object(maxReplicaCount=5))["verdict"] == "fits"


def test_explain_owner_chain_starts_at_scaled_object():
    snapshot = [
        build_single_key_quota("100m", "100m"),
        *build_deployment_tree(WEB_DEPLOYMENT, 1),
        *append_keda_hpa(build_scaled_object(), 100),
    ]
    finding = get_finding(run_snapshot_report("explain", "scaledobject/queue", snapshot=snapshot), "exceeded-quota")
    assert get_owner_chain(finding)[:2] == ["ScaledObject/queue", "Deployment/web"]


@pytest.mark.parametrize(
    ("strategy", "required_pods"),
    [
        ({"canary": {}}, 4),
        ({"canary": {"maxUnavailable": 0}}, 5),
        ({"blueGreen": {"activeService": "web"}}, 8),
        ({"blueGreen": {"previewReplicaCount": 1}}, 8),
        (build_traffic_routed_canary(25, 50, maxSurge=1), 8),
        (build_traffic_routed_canary({"setCanaryScale": {"replicas": 6}}), 10),
        (build_traffic_routed_canary(25, {"pause": {}}, 50, 75, dynamicStableScale=True), 5),
        (build_traffic_routed_canary(25, dynamicStableScale=True), 7),
        (
            build_traffic_routed_canary(20, 40, 60, 80, dynamicStableScale=True),
            6,
        ),  # the stable and canary counts both round up
        (build_traffic_routed_canary(25, 50, 75, dynamicStableScale=True, minPodsPerReplicaSet=3), 7),
        (build_traffic_routed_canary(250, 500, 750, dynamicStableScale=True, routing={"maxTrafficWeight": 1000}), 5),
        (build_traffic_routed_canary({"setCanaryScale": {"weight": 100}}, 25, 50, 75, dynamicStableScale=True), 8),
    ],
)
def test_argo_strategy_requires_expected_pod_quota(strategy, required_pods):
    live, new = (build_argo_rollout(strategy, image=image) for image in ("app:1", "app:2"))
    insufficient, sufficient = (
        run_snapshot_whatif([build_single_key_quota(index, 4, "pods"), *build_deployment_tree(live)], new)
        for index in (required_pods - 1, required_pods)
    )
    assert (insufficient["verdict"], get_workload(insufficient, "web")["rollout"]["outcome"]) == ("blocked", "stuck")
    assert sufficient["verdict"] != "blocked"


def test_first_blue_green_release_without_surge_quota_is_at_risk():
    assert (
        run_snapshot_whatif([build_single_key_quota(7, 0, "pods")], build_argo_rollout({"blueGreen": {}}))["verdict"]
        == "at-risk"
    )


def test_argo_experiment_step_gives_unknown_verdict():
    step = {"experiment": {"templates": [{"name": "baseline", "specRef": "stable"}]}}
    report = run_snapshot_whatif([build_single_key_quota("4")], build_argo_rollout({"canary": {"steps": [step]}}))
    assert report["verdict"] == "unknown"
    assert "experiment" in get_gap_messages(report)["unmodelled-kind"]


def test_hpa_scales_argo_rollout():
    hpa = build_hpa(kind="Rollout", api_version="argoproj.io/v1alpha1")
    report = run_snapshot_whatif([build_single_key_quota("700m")], build_argo_rollout({"canary": {}}), hpa)
    assert (report["verdict"], get_workload(report, "web")["replicasThatFit"]) == ("blocked", 7)


@pytest.mark.parametrize(("scale_down", "blocked"), [("never", True), ("onsuccess", True), ("progressively", False)])
def test_workload_ref_deployment_keeps_pods_unless_scaled_down_progressively(scale_down, blocked):
    report = run_snapshot_whatif(
        [build_single_key_quota("500m", "200m"), *build_deployment_tree(WEB_DEPLOYMENT)],
        build_workload_ref_rollout(scaleDown=scale_down),
    )
    assert get_workload(report, "web")["podCost"] == {"requests.cpu": "100m"}
    assert (report["verdict"] == "blocked") == blocked


def test_workload_ref_template_change_starts_argo_rollout():
    live, new = (build_deployment(replicas=0, cpu=cpu) for cpu in ("100m", "500m"))
    snapshot = [
        build_single_key_quota("1", "400m"),
        live,
        *build_deployment_tree(build_workload_ref_rollout(), template=live["spec"]["template"]),
    ]
    assert get_finding(run_snapshot_whatif(snapshot, new), "exceeded-quota")["object"] == "Rollout/web"
    assert (
        get_finding(run_snapshot_whatif(snapshot, new, build_workload_ref_rollout()), "exceeded-quota")["object"]
        == "Rollout/web"
    )


def test_missing_workload_ref_gives_unknown_verdict():
    report = run_snapshot_whatif([build_single_key_quota("1")], build_workload_ref_rollout())
    assert report["verdict"] == "unknown"
    assert "Deployment/web" in get_gap_messages(report)["unmodelled-kind"]


def test_usage_and_explain_attribute_pods_to_argo_rollout():
    snapshot = [
        build_single_key_quota("300m", "300m"),
        *build_deployment_tree(build_argo_rollout({"canary": {}}), 3),
    ]
    assert get_quota_consumers(run_snapshot_report("usage", snapshot=snapshot)) == {"Rollout/web": "300m"}
    finding = get_finding(run_snapshot_report("explain", "rollout/web", snapshot=snapshot), "exceeded-quota")
    assert get_owner_chain(finding) == ["Rollout/web", "ReplicaSet/web-6d4f9c7b8", "ResourceQuota/compute"]


@pytest.mark.parametrize(("mode", "gaps"), [(None, ["vpa"]), ("Initial", ["vpa"]), ("Off", [])])
def test_vpa_that_mutates_requests_reports_gap(mode, gaps):
    for report in (
        run_snapshot_whatif([build_single_key_quota("1"), build_vpa(mode)], WEB_DEPLOYMENT),
        run_snapshot_whatif([build_single_key_quota("1")], WEB_DEPLOYMENT, build_vpa(mode)),
    ):
        assert list(get_gap_messages(report)) == [*gaps, "dry-run"]
        assert report["verdict"] == ("unknown" if gaps else "fits")


@pytest.mark.parametrize("controller", UNMODELLED_CONTROLLERS, ids=lambda obj: obj["kind"])
def test_unmodelled_pod_controller_reports_gap_and_owns_live_usage(controller):
    name = f"{controller['kind']}/app"
    report = run_snapshot_whatif([build_single_key_quota("1")], controller)
    assert report["verdict"] == "unknown"
    assert name in get_gap_messages(report)["unmodelled-kind"]
    assert run_snapshot_whatif([build_single_key_quota(1, 0, "services")], controller)["verdict"] == "fits"
    snapshot = [
        build_single_key_quota("1", "200m"),
        controller,
        *build_deployment_tree(set_owner(WEB_DEPLOYMENT, controller)),
    ]
    assert get_quota_consumers(run_snapshot_report("usage", snapshot=snapshot)) == {name: "200m"}


def test_custom_resource_without_pods_fits_without_deciding_gap():
    monitor = build_object("monitoring.coreos.com/v1", "ServiceMonitor", "web", {})
    report = run_snapshot_whatif([build_single_key_quota("1")], monitor)
    assert (report["verdict"], list_causes(report)) == ("fits", [])
    assert [gap["deciding"] for gap in report["gaps"]] == [False]


MALFORMED_RESOURCES = [
    build_scaled_object(maxReplicaCount="many"),
    build_scaled_object() | {"apiVersion": "keda.sh/v2"},
    build_vpa() | {"spec": {"targetRef": "web"}},
    build_argo_rollout({"canary": {"maxSurge": "lots"}}),
    build_deployment_config() | {"apiVersion": "apps.openshift.io/v2"},
]


@pytest.mark.parametrize("malformed", MALFORMED_RESOURCES, ids=lambda obj: obj["apiVersion"])
def test_malformed_manifest_resource_reports_gap_with_its_name(malformed):
    report = run_snapshot_whatif([build_single_key_quota("1")], WEB_DEPLOYMENT, malformed)
    assert report["verdict"] == "unknown"
    assert "{kind}/{name}".format(**build_reference(malformed)) in get_gap_messages(report)["malformed"]


@pytest.mark.parametrize("malformed", MALFORMED_RESOURCES, ids=lambda obj: obj["apiVersion"])
def test_malformed_live_resource_reports_gap_with_its_name(malformed):
    report = run_snapshot_report(
        "whatif", snapshot=[build_single_key_quota("1", "200m"), *build_deployment_tree(WEB_DEPLOYMENT), malformed]
    )
    assert "{kind}/{name}".format(**build_reference(malformed)) in get_gap_messages(report)["malformed"]


@pytest.mark.parametrize("status", [{"abort": True}, {"phase": "Paused"}])
def test_paused_or_aborted_argo_rollout_is_warning(status):
    parent = build_argo_rollout({"blueGreen": {}}, image="app:2")
    stored, *dependents = build_deployment_tree(parent, template=build_pod_template("web", cpu="100m"))
    stored["status"] |= {"currentPodHash": "7c5b8d9f6", "updatedReplicas": 0} | status
    idle = {"replicas": 0, "template": parent["spec"]["template"]}
    new = set_owner(build_object("apps/v1", "ReplicaSet", "web-7c5b8d9f6", idle), parent)
    finding = get_finding(
        run_snapshot_report("explain", snapshot=[build_single_key_quota("600m", "400m"), stored, *dependents, new]),
        "exceeded-quota",
    )
    assert finding["severity"] == "warning"
    assert finding["message"].endswith("and nothing is refused for now.")
