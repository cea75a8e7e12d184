"""Admission mutations of a pod, detected from dry runs, live pods and rejections."""

import re

import pytest

from tests.support.builders import (
    build_container,
    build_deployment,
    build_limit_range,
    build_object,
    build_pod,
    build_quota,
    build_stateful_set,
)
from tests.support.cli_runner import run_cli, run_json_report
from tests.support.control_plane.namespace import Namespace
from tests.support.control_plane.sidecar_injector import SidecarInjector
from tests.support.reports import get_finding, get_workload, list_causes

PROXY_CONTAINER = build_container("istio-proxy", cpu="100m", limits={"cpu": "2"})


def get_pod_amount_and_sources(report, name="web", key="requests.cpu"):
    workload = get_workload(report, name)
    return workload["podCost"][key], [part["source"] for part in workload["podCostParts"] if part["resource"] == key]


def assert_no_complete_pod_list(namespace, first_event_index):
    uris = [event["requestURI"] for event in namespace.control_plane.read_audit_events()[first_event_index:]]
    pod_uris = [uri for uri in uris if f"/{namespace.name}/pods" in uri]
    assert pod_uris
    assert [uri for uri in pod_uris if not re.search(r"dryRun|labelSelector|limit=20\b", uri)] == []


@pytest.mark.parametrize("native", [False, True])
def test_dry_run_detects_injected_container(namespace, native):
    namespace.create(build_quota({"limits.cpu": 5}))
    manifests = [build_deployment(replicas=2, limits={"cpu": "1"})]
    with SidecarInjector(namespace, PROXY_CONTAINER, native):
        report = run_json_report("whatif", manifests=manifests, namespace=namespace, user="dev")
        without_dry_run = run_json_report(
            "whatif", "--no-dry-run", manifests=manifests, namespace=namespace, user="dev"
        )
    total, sources = get_pod_amount_and_sources(report, key="limits.cpu")
    assert (report["verdict"], total, sources[1]) == ("blocked", "3", "injected, seen in a server dry run")
    assert get_pod_amount_and_sources(without_dry_run, key="limits.cpu")[0] == "1"


def test_dry_run_rejection_yields_pod_resources_when_quota_is_full(namespace):
    namespace.create(build_quota({"requests.cpu": "300m"}))
    with SidecarInjector(namespace, PROXY_CONTAINER):
        report = run_json_report("whatif", manifests=[build_deployment(cpu="250m")], namespace=namespace, user="dev")
    assert (report["verdict"], get_pod_amount_and_sources(report)[0], report["gaps"]) == ("blocked", "350m", [])


def test_viewer_infers_injection_from_own_then_other_pods(namespace_with_kubelet, apply_and_wait):
    with SidecarInjector(namespace_with_kubelet, PROXY_CONTAINER):
        apply_and_wait(build_quota({"requests.cpu": 5}), build_deployment(cpu="250m"), pod_count=1)
    report = run_json_report(
        "whatif",
        manifests=[build_deployment(cpu="300m"), build_deployment("api", cpu="50m")],
        namespace=namespace_with_kubelet,
        user="viewer",
    )
    assert (get_pod_amount_and_sources(report)[0], "live pod" in get_pod_amount_and_sources(report)[1][1]) == (
        "400m",
        True,
    )
    assert (
        get_pod_amount_and_sources(report, "api")[0],
        "another workload's pod" in get_pod_amount_and_sources(report, "api")[1][1],
    ) == ("150m", True)


def test_unobserved_active_injector_gives_unknown_verdict(control_plane):
    with Namespace(control_plane, {"istio-injection": "enabled"}) as namespace:
        namespace.create(
            build_quota({"requests.cpu": 5}),
            build_pod(spec={"containers": [build_container(cpu="1"), PROXY_CONTAINER]}),
        )
        report = run_json_report("whatif", manifests=[build_deployment(cpu="100m")], namespace=namespace, user="viewer")
        assert (report["verdict"], report["exit"], report["gaps"][0]["cause"]) == (
            "unknown",
            2,
            "injector-unseen",
        )
        opted_out = build_deployment(cpu="100m", annotations={"sidecar.istio.io/inject": "false"})
        assert run_json_report("whatif", manifests=[opted_out], namespace=namespace, user="viewer")["verdict"] == "fits"
        assert (
            run_json_report(
                "whatif",
                "--ignore",
                "injector-unseen",
                manifests=[build_deployment(cpu="100m")],
                namespace=namespace,
                user="viewer",
            )["exit"]
            == 0
        )


def test_injected_container_without_resources_is_named(namespace):
    namespace.create(build_quota({"requests.cpu": 5}))
    with SidecarInjector(namespace, build_container("linkerd-proxy")):
        finding = get_finding(
            run_json_report("whatif", manifests=[build_deployment(cpu="100m")], namespace=namespace, user="dev"),
            "must-specify",
        )
    assert "linkerd-proxy" in finding["message"]
    assert "injected" in finding["message"]
    assert [fix["action"] for fix in finding["fixes"]] == ["add defaults"]


def test_changed_limit_range_default_is_not_treated_as_injection(namespace_with_kubelet, apply_and_wait):
    apply_and_wait(
        build_quota({"requests.cpu": 5}),
        build_limit_range(defaultRequest={"cpu": "500m"}),
        build_deployment(),
        pod_count=1,
    )
    namespace_with_kubelet.apply(build_limit_range(defaultRequest={"cpu": "100m"}))
    assert (
        get_pod_amount_and_sources(
            run_json_report("whatif", manifests=[build_deployment()], namespace=namespace_with_kubelet, user="viewer")
        )[0]
        == "100m"
    )


def test_dry_run_pod_of_stateful_set_includes_claim_volumes(namespace):
    namespace.create(build_quota({"requests.cpu": 5}))
    mounted = build_container(cpu="100m", image=" ", volumeMounts=[{"name": "data", "mountPath": "/data"}])
    db = build_stateful_set(storage="1Gi", spec={"containers": [mounted], "serviceAccountName": "not-yet"})
    with SidecarInjector(namespace, PROXY_CONTAINER):
        assert (
            get_pod_amount_and_sources(
                run_json_report("whatif", manifests=[db], namespace=namespace, user="dev"), "db"
            )[0]
            == "200m"
        )


def test_dry_run_denial_blocks_but_validation_error_does_not(control_plane):
    with Namespace(control_plane, {"pod-security.kubernetes.io/enforce": "baseline"}) as namespace:
        namespace.create(build_quota({"pods": 5}))
        denied = run_json_report(
            "whatif",
            manifests=[build_deployment(spec={"hostNetwork": True})],
            namespace=namespace,
            user="dev",
        )
        assert (denied["verdict"], list_causes(denied), denied["findings"][0]["resources"]) == (
            "blocked",
            ["not-quota"],
            [],
        )
        invalid = build_deployment(volumeMounts=[{"name": "missing", "mountPath": "/x"}])
        assert run_json_report("whatif", manifests=[invalid], namespace=namespace, user="dev")["verdict"] == "fits"


def test_runtime_class_overhead_comes_from_manifest_or_dry_run_else_gap(namespace):
    sandbox = build_object("node.k8s.io/v1", "RuntimeClass", namespace.name) | {
        "handler": "kata",
        "overhead": {"podFixed": {"cpu": "50m"}},
    }
    manifests = [build_deployment(cpu="100m", spec={"runtimeClassName": namespace.name})]
    namespace.create(build_quota({"requests.cpu": 5}))
    assert (
        get_pod_amount_and_sources(
            run_json_report("whatif", manifests=[sandbox, *manifests], namespace=namespace, user="dev")
        )[0]
        == "150m"
    )
    namespace.create(sandbox)
    assert (
        get_pod_amount_and_sources(run_json_report("whatif", manifests=manifests, namespace=namespace, user="dev"))[0]
        == "150m"
    )
    assert run_json_report("whatif", manifests=manifests, namespace=namespace, user="viewer")["verdict"] == "unknown"


def test_manifest_secret_value_is_not_printed(namespace):
    namespace.create(build_quota({"secrets": 0}))
    secret = build_object("v1", "Secret", "password") | {"stringData": {"password": "hunter2"}}
    result = run_cli("whatif", "-o", "yaml", "-v", manifests=[secret, build_deployment()], namespace=namespace)
    assert (result.exit_code, "hunter2" in result.stdout + result.stderr) == (1, False)


def test_opt_in_sidecar_is_not_added_to_other_workloads(namespace_with_kubelet, apply_and_wait, tmp_path):
    opted_in = build_deployment(cpu="250m", annotations={"sidecar.opentelemetry.io/inject": "my-collector"})
    with SidecarInjector(namespace_with_kubelet, PROXY_CONTAINER):
        apply_and_wait(build_quota({"requests.cpu": 5}), opted_in, pod_count=1)
    saved = tmp_path / "snapshot.json"
    saved.write_text(namespace_with_kubelet.run_plugin("snapshot", user="viewer").stdout)
    assert "my-collector" not in saved.read_text()
    for source in ((), ("--snapshot", saved)):
        report = run_json_report(
            "whatif",
            *source,
            manifests=[opted_in, build_deployment("api", cpu="50m")],
            namespace=namespace_with_kubelet,
            user="viewer",
        )
        assert (get_pod_amount_and_sources(report)[0], get_pod_amount_and_sources(report, "api")[0]) == ("350m", "50m")
    assert "rollout-assumed" in [finding["cause"] for finding in report["findings"]]


def test_neighbor_is_charged_its_sidecar_without_a_list_of_all_pods(namespace_with_kubelet, apply_and_wait):
    with SidecarInjector(namespace_with_kubelet, PROXY_CONTAINER):
        apply_and_wait(build_quota({"requests.cpu": 1}), build_deployment("api", cpu="200m"), pod_count=1)
        event_count = len(namespace_with_kubelet.control_plane.read_audit_events())
        starving, blocked = (
            run_json_report("whatif", manifests=[build_deployment(cpu=cpu)], namespace=namespace_with_kubelet)
            for cpu in ("350m", "700m")
        )
    # 250m stay free, and the next pod of Deployment/api needs 200m and its sidecar's 100m.
    assert "Deployment/api" in [finding["object"] for finding in starving["findings"] if finding["severity"] != "note"]
    assert blocked["verdict"] == "blocked"
    assert_no_complete_pod_list(namespace_with_kubelet, event_count)


def test_pod_count_of_the_quota_rules_out_terminating_pods(namespace_with_kubelet, apply_and_wait):
    with SidecarInjector(namespace_with_kubelet, PROXY_CONTAINER):
        apply_and_wait(build_quota({"requests.cpu": 1, "pods": 9}), build_deployment("api", cpu="200m"), pod_count=1)
    apply_and_wait(build_deployment("plain", cpu="200m"), pod_count=2)
    event_count = len(namespace_with_kubelet.control_plane.read_audit_events())
    report = run_json_report("whatif", manifests=[build_deployment(cpu="600m")], namespace=namespace_with_kubelet)
    assert report["verdict"] == "blocked"
    assert_no_complete_pod_list(namespace_with_kubelet, event_count)


def test_priority_class_is_checked_by_a_dry_run_without_any_quota(namespace):
    manifests = [build_deployment(spec={"priorityClassName": "absent"})]
    assert list_causes(run_json_report("whatif", manifests=manifests, namespace=namespace), "error") == ["not-quota"]
