import pytest

from tests.support.builders import build_hpa, build_limit_range, build_object, build_pod, set_metadata, set_owner
from tests.support.cli_runner import run_snapshot_report, run_snapshot_whatif
from tests.support.extension_builders import DEPLOYER_LABEL, build_deployment_config, build_deployment_config_tree
from tests.support.reports import (
    get_finding,
    get_gap_messages,
    get_owner_chain,
    get_quota_consumers,
    get_workload,
    list_causes,
    list_fix_commands,
)
from tests.support.state_builders import build_single_key_quota, build_warning_event, format_exceeded_quota

HOOK = {"failurePolicy": "Abort", "execNewPod": {"containerName": "app", "command": ["migrate"]}}
ONE_AT_A_TIME = {"maxUnavailable": 1}


def test_omitted_replicas_default_to_zero():
    report = run_snapshot_whatif([build_single_key_quota("1")], build_deployment_config(replicas=None))
    assert get_workload(report, "web")["replicas"] == 0


@pytest.mark.parametrize(
    ("strategy", "required_millicores"),
    [
        ({}, 450),  # maxUnavailable defaults to 25%, so only the deployer adds usage
        ({"rollingParams": {"maxSurge": 2}}, 550),  # unlike in a Deployment, maxUnavailable then defaults to 0
        ({"rollingParams": {"maxSurge": 0}}, 450),
        ({"rollingParams": {"maxUnavailable": "0%"}}, 550),
        ({"rollingParams": ONE_AT_A_TIME | {"pre": HOOK}}, 550),  # as large as the application's container
        ({"rollingParams": ONE_AT_A_TIME | {"post": HOOK}}, 550),
        ({"rollingParams": ONE_AT_A_TIME | {"post": {"tagImages": [{"containerName": "app"}]}}}, 450),
        ({"type": "Recreate"}, 450),
        ({"type": "Recreate", "recreateParams": {"mid": HOOK}}, 450),  # it runs while no replica does
        ({"type": "Recreate", "recreateParams": {"pre": HOOK}}, 550),
        ({"type": "Recreate", "rollingParams": {"pre": HOOK}}, 450),
    ],
)
def test_rollout_requires_quota_for_deployer_and_hook_pods(strategy, required_millicores):
    live, new = (build_deployment_config(image=image, **strategy) for image in ("app:1", "app:2"))
    insufficient, sufficient = (
        run_snapshot_whatif(
            [build_single_key_quota(f"{millicores}m", "400m"), *build_deployment_config_tree(live)], new
        )
        for millicores in (required_millicores - 1, required_millicores)
    )
    assert (insufficient["verdict"], get_workload(insufficient, "web")["rollout"]["outcome"]) == ("blocked", "stuck")
    assert sufficient["verdict"] != "blocked"


def test_first_rollout_requires_quota_for_deployer():
    assert run_snapshot_whatif([build_single_key_quota("449m")], build_deployment_config())["verdict"] == "blocked"


def test_unchanged_deployment_config_starts_no_rollout():
    config = build_deployment_config()
    report = run_snapshot_whatif(
        [build_single_key_quota("400m", "400m"), *build_deployment_config_tree(config)], config
    )
    assert report["verdict"] == "at-risk"  # the next rollout would be stuck
    assert get_workload(report, "web")["rollout"] is None


@pytest.mark.parametrize(("scope", "verdict"), [("Terminating", "blocked"), ("NotTerminating", "fits")])
def test_deployer_has_terminating_scope_and_no_default_resources(scope, verdict):
    report = run_snapshot_whatif([build_single_key_quota("1", scopes=[scope])], build_deployment_config(deployer=None))
    assert report["verdict"] == verdict
    assert list_causes(report, "error") == ["must-specify"] * (verdict == "blocked")


def test_deployer_gets_limit_range_defaults():
    snapshot = [build_single_key_quota("1"), build_limit_range(defaultRequest={"cpu": "700m"})]
    assert list_causes(run_snapshot_whatif(snapshot, build_deployment_config(deployer=None)), "error") == [
        "exceeded-quota"
    ]


def test_deployer_gets_strategy_labels():
    snapshot = [
        build_single_key_quota("1"),
        build_object("v1", "Namespace", "shop", labels={"istio-injection": "enabled"}),
    ]
    config = build_deployment_config(labels={"sidecar.istio.io/inject": "false"})
    config["spec"]["template"]["metadata"]["labels"]["sidecar.istio.io/inject"] = "false"
    assert run_snapshot_whatif(snapshot, config)["verdict"] == "fits"


@pytest.mark.parametrize("api_version", ["apps.openshift.io/v1", "v1"])
def test_hpa_scales_deployment_config_under_either_api_version(api_version):
    config = build_deployment_config() | {"apiVersion": api_version}
    report = run_snapshot_whatif(
        [build_single_key_quota("700m")], config, build_hpa(kind="DeploymentConfig", api_version=api_version)
    )
    assert report["verdict"] == "blocked"
    assert get_workload(report, "web")["replicasThatFit"] == 7


def test_custom_strategy_gives_unknown_verdict():
    report = run_snapshot_whatif([build_single_key_quota("4")], build_deployment_config(type="Custom"))
    assert report["verdict"] == "unknown"
    assert "Custom strategy" in get_gap_messages(report)["unmodelled-kind"]


def test_usage_attributes_pods_and_deployer_to_deployment_config():
    objects = build_deployment_config_tree(build_deployment_config())
    deployer = set_owner(
        set_metadata(build_pod("web-1-deploy", cpu="50m"), labels={DEPLOYER_LABEL: "web-1"}), objects[1]
    )
    report = run_snapshot_report("usage", snapshot=[build_single_key_quota("1", "450m"), *objects, deployer])
    assert get_quota_consumers(report) == {"DeploymentConfig/web": "450m"}
    assert [workload["object"] for workload in report["namespaces"][0]["workloads"]] == ["DeploymentConfig/web"]


def test_explain_owner_chain_includes_replication_controller():
    report = run_snapshot_report(
        "explain",
        "dc/web",
        snapshot=[
            build_single_key_quota("300m", "300m"),
            *build_deployment_config_tree(build_deployment_config(), 3),
        ],
    )
    owner_chain = get_owner_chain(get_finding(report, "exceeded-quota"))
    assert owner_chain == ["DeploymentConfig/web", "ReplicationController/web-1", "ResourceQuota/compute"]


@pytest.mark.parametrize("target", ["dc/web", "pod/web-1-deploy", "rc/web-1"])
@pytest.mark.parametrize("phase", ["New", "Failed"])
def test_explain_reports_rejected_deployer_pod(target, phase):
    config = build_deployment_config(deployer=None)
    rejection = 'pods "web-1-deploy" is forbidden: failed quota: compute: must specify requests.cpu for: deployment'
    snapshot = [
        build_single_key_quota("1"),
        *build_deployment_config_tree(config, phase=phase),
        build_warning_event(config, f"Error creating deployer pod: {rejection}"),
    ]
    finding = get_finding(run_snapshot_report("explain", target, snapshot=snapshot), "must-specify")
    assert (finding["object"], finding["responsible"]) == ("DeploymentConfig/web", ["ResourceQuota/compute"])
    assert "deploy pod" in str([finding["message"], finding["details"]])
    assert any("strategy" in str(fix) for fix in finding["fixes"])


def test_explain_reports_rejected_hook_pod():
    config = build_deployment_config(1, cpu="1", rollingParams={"post": HOOK})
    rejection = format_exceeded_quota("web-1-hook-post", "requests.cpu", "1", "1050m", "2")
    reason = f"couldn't create lifecycle pod for web-1: {rejection}"
    failed = f"The post-hook failed: {reason}, aborting rollout of shop/web-1"
    snapshot = [
        build_single_key_quota("2"),
        *build_deployment_config_tree(config, phase="Failed"),
        build_warning_event(config, failed, "Failed"),
    ]
    finding = get_finding(run_snapshot_report("explain", "dc/web", snapshot=snapshot), "exceeded-quota")
    assert "oc rollout retry" in str(list_fix_commands(finding))


def test_explain_reports_rejected_replication_controller():
    config = build_deployment_config() | {"status": {"latestVersion": 1}}
    key = "replicationcontrollers"
    quantities = f"requested: {key}=1, used: {key}=2, limited: {key}=2"
    rejection = f'{key} "web-1" is forbidden: exceeded quota: compute, {quantities}'
    event = build_warning_event(config, f"Couldn't deploy version 1: {rejection}", "DeploymentCreationFailed")
    finding = get_finding(
        run_snapshot_report("explain", "dc/web", snapshot=[build_single_key_quota(2, 2, key), config, event]),
        "exceeded-quota",
    )
    assert finding["resources"] == [key]


def test_healthy_deployment_config_reports_not_refused():
    report = run_snapshot_report(
        "explain",
        "dc/web",
        snapshot=[
            build_single_key_quota("400m", "400m"),
            *build_deployment_config_tree(build_deployment_config()),
        ],
    )
    assert list_causes(report) == ["not-refused"]
