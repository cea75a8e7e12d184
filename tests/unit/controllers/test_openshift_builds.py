import pytest

from tests.support.builders import build_deployment, build_limit_range, build_object, build_pvc, set_owner
from tests.support.cli_runner import run_snapshot_cli, run_snapshot_report, run_snapshot_whatif
from tests.support.extension_builders import build_openshift_build
from tests.support.reports import (
    get_finding,
    get_gap_messages,
    get_owner_chain,
    get_quota_consumers,
    get_workload,
    list_causes,
)
from tests.support.state_builders import build_owned_pods, build_single_key_quota, format_exceeded_quota

ROUTE = build_object("route.openshift.io/v1", "Route", "web", {"to": {"kind": "Service", "name": "web"}})
STREAM = build_object("image.openshift.io/v1", "ImageStream", "app", {})
COUNT_KEYS = [
    (ROUTE, "count/routes.route.openshift.io"),
    (STREAM, "count/imagestreams.image.openshift.io"),
    (STREAM, "openshift.io/imagestreams"),
]


@pytest.mark.parametrize("kind", ["Build", "BuildConfig"])
@pytest.mark.parametrize(
    ("hard", "scope", "verdict"),
    [("1", "Terminating", "fits"), ("999m", "Terminating", "blocked"), ("1m", "NotTerminating", "fits")],
)
def test_build_pod_has_terminating_scope_and_counts_resources_once(kind, hard, scope, verdict):
    report = run_snapshot_whatif([build_single_key_quota(hard, scopes=[scope])], build_openshift_build(kind))
    assert report["verdict"] == verdict
    assert get_workload(report, "app-1")["podCost"]["requests.cpu"] == "1"


@pytest.mark.parametrize(("hard", "verdict"), [(4, "blocked"), (5, "fits")])
def test_build_requires_three_config_maps(hard, verdict):
    assert (
        run_snapshot_whatif([build_single_key_quota(hard, 2, "configmaps")], build_openshift_build())["verdict"]
        == verdict
    )


@pytest.mark.parametrize("target", [["build/app-1"], ["bc/app"], ["pod/app-1-build"], []])
def test_explain_reports_rejected_build_pod(target):
    config = build_openshift_build("BuildConfig", "app")
    message = f"Failed creating build pod: {format_exceeded_quota('app-1-build', 'requests.cpu', '1', '500m', '1')}"
    status = {"phase": "New", "reason": "CannotCreateBuildPod", "message": message}
    snapshot = [
        build_single_key_quota("1", "500m"),
        config,
        set_owner(build_openshift_build(), config) | {"status": status},
    ]
    finding = get_finding(run_snapshot_report("explain", *target, snapshot=snapshot), "exceeded-quota")
    assert get_owner_chain(finding)[:2] == ["BuildConfig/app", "Build/app-1"]
    assert finding["responsible"] == ["ResourceQuota/compute"]


@pytest.mark.parametrize("phase", ["Complete", "Failed", "Error", "Cancelled"])
def test_finished_build_reports_not_refused(phase):
    snapshot = [build_single_key_quota("1", "1"), build_openshift_build() | {"status": {"phase": phase}}]
    assert list_causes(run_snapshot_report("explain", snapshot=snapshot)) == ["not-refused"]


def test_usage_attributes_build_pod_to_build_config():
    config = build_openshift_build("BuildConfig", "app")
    running = set_owner(build_openshift_build(), config) | {"status": {"phase": "Running"}}
    snapshot = [build_single_key_quota("2", "1"), config, running, *build_owned_pods(running, 1, cpu="1")]
    assert get_quota_consumers(run_snapshot_report("usage", snapshot=snapshot)) == {"BuildConfig/app": "1"}


@pytest.mark.parametrize(("obj", "key"), COUNT_KEYS)
def test_routes_and_image_streams_count_against_quota(obj, key):
    full_quota = build_single_key_quota(1, 1, key)
    assert get_finding(run_snapshot_whatif([full_quota], obj), "exceeded-quota")["resources"] == [key]
    assert run_snapshot_whatif([full_quota, obj], obj)["verdict"] == "fits"
    assert list(
        get_quota_consumers(run_snapshot_report("usage", snapshot=[full_quota, obj]), resource=key).values()
    ) == ["1"]


def test_image_limit_ranges_are_listed_but_not_applied_to_pods():
    images = build_limit_range("images", "openshift.io/Image", max={"storage": "1Gi", "cpu": "1m"})
    tags = build_limit_range("tags", "openshift.io/ImageStream", max={"openshift.io/image-tags": "20"})
    snapshot = [build_single_key_quota("4"), images, tags]
    assert run_snapshot_whatif(snapshot, build_deployment(cpu="1"), build_pvc(storage="5Gi"))["verdict"] == "fits"
    text = run_snapshot_cli("usage", snapshot=snapshot).unwrapped_stdout
    assert "openshift.io/image-tags" in text
    assert "1Gi" in text


def test_resource_override_without_dry_run_reports_gap():
    label = "clusterresourceoverrides.admission.autoscaling.openshift.io/enabled"
    snapshot = [build_single_key_quota("4"), build_object("v1", "Namespace", "shop", labels={label: "true"})]
    report = run_snapshot_whatif(snapshot, build_deployment(cpu="1"))
    assert report["verdict"] == "unknown"
    assert "ClusterResourceOverride" in get_gap_messages(report)["injector-unseen"]
