"""The rules that differ between Kubernetes versions. Those after 1.34 are taken from upstream's source."""

import pytest

from kubectl_quota.errors import PluginError
from kubectl_quota.model.server_version import ServerVersion, parse_server_version
from tests.support.builders import (
    build_container,
    build_deployment,
    build_limit_range,
    build_object,
    build_pod,
    build_pvc,
    build_quota,
    build_stateful_set,
    set_owner,
)
from tests.support.cli_runner import run_snapshot_cli, run_snapshot_report
from tests.support.reports import get_gap_messages, get_quota_consumers, get_workload
from tests.support.state_builders import build_owned_pods, build_single_key_quota

DRA_API_VERSION = "resource.k8s.io/v1"
GPU = "nvidia.com/gpu"
CLASS_RESOURCE = "deviceclass.resource.kubernetes.io/gpu"
DEVICE_CLASS = build_object(DRA_API_VERSION, "DeviceClass", "gpu", {"extendedResourceName": GPU})
CLAIM_SPEC = {"devices": {"requests": [{"name": "one", "exactly": {"deviceClassName": "gpu"}}]}}
CLAIM_TEMPLATE = build_object(DRA_API_VERSION, "ResourceClaimTemplate", "gpu", {"spec": CLAIM_SPEC})
DEFAULTS = build_limit_range(defaultRequest={"cpu": "100m"}, default={"cpu": "500m"})


def run_whatif(version, snapshot, *manifests, flags=()):
    flags = [*flags, "--server-version", version] if version else flags
    return run_snapshot_report("whatif", *flags, snapshot=snapshot, manifests=list(manifests))


@pytest.mark.parametrize(("text", "expected"), [("v1.33.4-eks-1", (33, 4)), ("v1.35.0+k3s1", (35, 0))])
def test_vendor_suffix_of_version_is_ignored(text, expected):
    assert parse_server_version(text) == ServerVersion(*expected)


@pytest.mark.parametrize("text", ["", "4.20", "1", "1.x", "latest"])
def test_invalid_version_is_an_error(text):
    with pytest.raises(PluginError, match="not a Kubernetes version"):
        parse_server_version(text)


@pytest.mark.parametrize(
    ("version", "pod_level", "request_and_limit"),
    [
        ("1.33", {"limits": {"cpu": "2"}}, ("100m", "500m")),
        ("1.34", {"limits": {"cpu": "2"}}, ("2", "2")),
        ("1.37", {"limits": {"cpu": "2"}}, ("100m", "2")),
        ("1.36", {"requests": {"cpu": "2"}}, ("2", "500m")),
        ("1.37", {"requests": {"cpu": "2"}}, ("2", "2")),
    ],
)
def test_pod_level_resources_follow_version(version, pod_level, request_and_limit):
    report = run_whatif(version, [build_single_key_quota(9), DEFAULTS], build_deployment(spec={"resources": pod_level}))
    cost = get_workload(report, "web")["podCost"]
    assert (cost["requests.cpu"], cost["limits.cpu"]) == request_and_limit


@pytest.mark.parametrize(("version", "verdict"), [("1.33", "fits"), ("1.34", "blocked"), ("1.37", "fits")])
def test_empty_pod_level_resources_are_best_effort_from_1_34_to_1_36(version, verdict):
    quota = build_single_key_quota(0, key="pods", scopes=["BestEffort"])
    assert run_whatif(version, [quota], build_deployment(cpu="1", spec={"resources": {}}))["verdict"] == verdict


def test_unknown_version_is_deciding_gap_only_if_verdict_depends_on_it():
    deployment = build_deployment(replicas=2, spec={"resources": {"limits": {"cpu": "2"}}})
    tight, ample = ([build_single_key_quota(hard), DEFAULTS] for hard in (3, 30))

    report = run_whatif(None, tight, deployment)

    assert (report["verdict"], report["namespaces"][0]["verdict"], report["exit"]) == ("unknown", "unknown", 2)
    assert "fits on older servers, blocked from 1.34, fits from 1.37" in get_gap_messages(report)["server-version"]
    assert "server-version" not in get_gap_messages(run_whatif(None, ample, deployment))
    assert run_whatif(None, tight, deployment, flags=["--ignore", "server-version"])["verdict"] == "blocked"


def test_invalid_server_version_flag_exits_2():
    result = run_snapshot_cli("usage", "--server-version", "4.20", snapshot=[build_single_key_quota(1)])
    assert (result.exit_code, "not a Kubernetes version" in result.stderr) == (2, True)


@pytest.mark.parametrize(("version", "verdict"), [("1.34", "fits"), ("1.35", "blocked")])
def test_device_class_key_is_enforced_from_1_35(version, verdict):
    manifests = build_quota({f"requests.{CLASS_RESOURCE}": 1}), build_deployment(replicas=2, limits={CLASS_RESOURCE: 1})
    live_quota = build_single_key_quota(9, key="pods", name="other")
    assert run_whatif(version, [live_quota], *manifests)["verdict"] == verdict


@pytest.mark.parametrize(("version", "expected_count"), [("1.35", None), ("1.36", 2)])
@pytest.mark.parametrize(
    ("key", "pod_fields"),
    [
        (f"requests.{GPU}", {"spec": {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]}}),
        ("gpu.deviceclass.resource.k8s.io/devices", {"limits": {GPU: 1}}),
        (f"requests.{CLASS_RESOURCE}", {"limits": {GPU: 1}}),
    ],
)
def test_claims_and_extended_resources_share_keys_from_1_36(version, expected_count, key, pod_fields):
    snapshot = [build_single_key_quota(2, key=key), DEVICE_CLASS, CLAIM_TEMPLATE]
    report = run_whatif(version, snapshot, build_deployment(replicas=4, **pod_fields))
    assert get_workload(report, "web")["replicasThatFit"] == expected_count


def test_usage_charges_claims_less_what_their_pod_is_charged():
    pod = build_pod("train", limits={GPU: 1}, requests={GPU: 1})
    annotations = {"resource.kubernetes.io/extended-resource-claim": "true"}
    claims = [
        set_owner(build_object(DRA_API_VERSION, "ResourceClaim", "made", CLAIM_SPEC, annotations=annotations), pod),
        build_object(DRA_API_VERSION, "ResourceClaim", "shared", CLAIM_SPEC),
    ]
    snapshot = [build_single_key_quota(4, 2, key=f"requests.{GPU}"), DEVICE_CLASS, pod, *claims]

    report = run_snapshot_report("usage", "--server-version", "1.36", snapshot=snapshot)

    assert get_quota_consumers(report, resource=f"requests.{GPU}") == {"Pod/train": "1", "ResourceClaim/shared": "1"}


@pytest.mark.parametrize(("version", "expected_usage"), [("1.36", "4"), ("1.37", "3")])
def test_resizing_pod_is_compared_as_a_whole_from_1_37(version, expected_usage):
    desired, actual = {"a": "1", "b": "2"}, {"a": "2", "b": "1"}
    statuses = [{"name": name, "resources": {"requests": {"cpu": cpu}}} for name, cpu in actual.items()]
    pod = build_pod(spec={"containers": [build_container(name, cpu) for name, cpu in desired.items()]})
    snapshot = [build_single_key_quota(9, expected_usage), pod | {"status": {"containerStatuses": statuses}}]

    report = run_snapshot_report("usage", "--server-version", version, snapshot=snapshot)

    assert get_quota_consumers(report) == {"Pod/p": expected_usage}


@pytest.mark.parametrize(
    ("version", "max_unavailable", "new_and_old_pods"),
    [("1.34", 3, (0, 5)), ("1.35.3", 3, (1, 3)), ("1.35", 3, (0, 5)), ("1.37", 3, (1, 3)), ("1.37", "60%", (1, 3))],
)
def test_stateful_set_deletes_max_unavailable_pods_where_enabled(version, max_unavailable, new_and_old_pods):
    live = build_stateful_set(replicas=6, cpu="1")
    snapshot = [build_single_key_quota(6, 6), live, *build_owned_pods(live, 6, {"app": "db"}, cpu="1")]
    strategy = {"updateStrategy": {"rollingUpdate": {"maxUnavailable": max_unavailable}}}

    report = run_whatif(version, snapshot, build_stateful_set(replicas=6, cpu="2", fields=strategy))

    rollout = get_workload(report, "db")["rollout"]
    assert (rollout["newPods"], rollout["oldPods"]) == new_and_old_pods


@pytest.mark.parametrize(("version", "verdict"), [("1.33", "fits"), ("1.34", "blocked")])
def test_volume_attributes_class_matches_scope_from_1_34(version, verdict):
    quota = build_single_key_quota(0, key="persistentvolumeclaims", scopes=["VolumeAttributesClass"])
    claim = build_pvc()
    claim["spec"]["volumeAttributesClassName"] = "gold"
    assert run_whatif(version, [quota], claim)["verdict"] == verdict
