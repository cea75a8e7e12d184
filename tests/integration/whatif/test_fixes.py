"""Each printed fix command works unmodified and makes the smallest sufficient change."""

import pytest

from tests.support.builders import (
    build_container,
    build_deployment,
    build_hpa,
    build_limit_range,
    build_pvc,
    build_quota,
    build_stateful_set,
)
from tests.support.cli_runner import run_cli, run_json_report
from tests.support.control_plane.server import wait_until
from tests.support.state_builders import build_deployment_tree, build_quota_snapshot


def get_fixes_by_action(report):
    return {fix["action"]: fix for fix in report["findings"][0]["fixes"]}


def wait_for_rollout(namespace, replicas):
    def resync_and_check_complete():
        namespace.patch(
            "Deployment",
            "web",
            {"metadata": {"annotations": {"nudge": namespace.get("Deployment", "web")["metadata"]["resourceVersion"]}}},
        )
        status = namespace.get("Deployment", "web")["status"]
        return status.get("replicas") == status.get("updatedReplicas") == status.get("readyReplicas") == replicas

    return wait_until(resync_and_check_complete)


def test_quota_fix_raises_every_exceeded_key_for_rollout(namespace_with_kubelet, apply_and_wait):
    apply_and_wait(
        build_quota({"requests.cpu": "200m", "pods": 2}),
        build_deployment(replicas=2, cpu="100m"),
        pod_count=2,
    )
    larger = build_deployment(replicas=2, cpu="200m")
    command = get_fixes_by_action(run_json_report("whatif", manifests=[larger], namespace=namespace_with_kubelet))[
        "raise the quota"
    ]["command"]
    namespace_with_kubelet.run_shell(command)
    assert namespace_with_kubelet.get("ResourceQuota", "compute")["spec"]["hard"] == {
        "requests.cpu": "500m",
        "pods": "3",
    }
    namespace_with_kubelet.apply(larger)
    assert wait_for_rollout(namespace_with_kubelet, 2)


@pytest.mark.parametrize("action", ["roll back", "change the strategy", "shrink the pod"])
def test_tenant_fix_unblocks_stuck_rollout(namespace_with_kubelet, apply_and_wait, action):
    apply_and_wait(build_quota({"requests.cpu": "500m"}), build_deployment(replicas=2, cpu="200m"), pod_count=2)
    apply_and_wait(build_deployment(replicas=2, cpu="250m"), pod_count=2)
    namespace_with_kubelet.run_shell(
        get_fixes_by_action(run_json_report("whatif", "deploy/web", namespace=namespace_with_kubelet))[action][
            "command"
        ]
    )
    apply_and_wait(pod_count=2)
    assert wait_for_rollout(namespace_with_kubelet, 2)


def test_rollback_fix_restores_stateful_set_pod(namespace_with_kubelet, apply_and_wait):
    apply_and_wait(build_quota({"requests.cpu": "250m"}), build_stateful_set(replicas=2, cpu="100m"), pod_count=2)
    apply_and_wait(build_stateful_set(replicas=2, cpu="200m"), pod_count=1)
    namespace_with_kubelet.run_shell(
        get_fixes_by_action(run_json_report("explain", "sts/db", namespace=namespace_with_kubelet))["roll back"][
            "command"
        ]
    )
    apply_and_wait(pod_count=2)
    assert run_json_report("whatif", namespace=namespace_with_kubelet)["verdict"] == "fits"


@pytest.mark.parametrize(("extra", "action"), [([build_hpa(maximum=9)], "cap the HPA"), ([], "run fewer pods")])
def test_replica_reduction_fix_clears_error(namespace_with_kubelet, apply_and_wait, extra, action):
    apply_and_wait(
        build_quota({"pods": 5}),
        build_deployment(replicas=4 if extra else 9),
        *extra,
        pod_count=4 if extra else 5,
    )
    namespace_with_kubelet.run_shell(
        get_fixes_by_action(run_json_report("whatif", namespace=namespace_with_kubelet))[action]["command"]
    )
    apply_and_wait(pod_count=4 if extra else 5)
    report = run_json_report("whatif", namespace=namespace_with_kubelet)
    assert [finding["cause"] for finding in report["findings"]] == ["rollout-throttled"]  # of a restart at the limit


@pytest.mark.parametrize(
    ("policy", "resources", "action"),
    [
        (build_quota({"limits.memory": "4Gi", "requests.cpu": 1}), {}, "set what is missing"),
        (build_quota({"limits.cpu": 4}), {"cpu": "900m"}, "add defaults"),
        (build_quota({"requests.cpu": "50m"}), {}, "add defaults"),
        (build_limit_range(default={"cpu": "500m"}), {"cpu": "700m"}, "resize the container"),
        (build_limit_range(max={"cpu": "2"}), {"limits": {"cpu": "3"}}, "resize the container"),
        (build_limit_range(max={"cpu": "2"}), {"limits": {"cpu": "3"}}, "relax the limit range"),
        (build_limit_range(min={"memory": "64Mi"}), {"memory": "1Mi"}, "relax the limit range"),
        (
            build_limit_range(maxLimitRequestRatio={"cpu": "3"}),
            {"cpu": "10m", "limits": {"cpu": "1"}},
            "resize the container",
        ),
        (
            build_limit_range(maxLimitRequestRatio={"cpu": "3"}),
            {"cpu": "30m", "limits": {"cpu": "1"}},
            "relax the limit range",
        ),
    ],
)
def test_rejected_pod_is_admitted_after_fix(namespace_with_kubelet, apply_and_wait, policy, resources, action):
    apply_and_wait(policy, build_deployment(fields={"strategy": {"type": "Recreate"}}, **resources), pod_count=0)
    namespace_with_kubelet.run_shell(
        get_fixes_by_action(run_json_report("whatif", namespace=namespace_with_kubelet, user="admin"))[action][
            "command"
        ]
    )
    assert wait_for_rollout(namespace_with_kubelet, 1)


def test_manifest_fixes_are_minimal_and_have_location():
    sidecar = {"containers": [build_container(cpu="250m"), build_container("proxy", cpu="100m")]}
    result = run_cli(
        "whatif",
        manifests=[build_deployment(replicas=3, spec=sidecar), build_hpa(maximum=10)],
        snapshot=build_quota_snapshot({"requests.cpu": 4}, other_usage={"requests.cpu": "1500m"}),
    )
    assert "is limited to 7 replicas by the quota, but its HPA allows 10" in result.unwrapped_stdout
    assert "maxReplicas: 7 (" in result.unwrapped_stdout
    assert "requests.cpu=150m for container app (" in result.unwrapped_stdout
    assert """-p '{"spec":{"hard":{"requests.cpu":"5"}}}'""" in result.stdout


def test_must_specify_fix_lowers_default_value_to_fit_quota():
    report = run_json_report(
        "whatif",
        manifests=[build_deployment(replicas=4, memory="16Mi")],
        snapshot=build_quota_snapshot({"limits.memory": "1Gi"}),
    )
    assert get_fixes_by_action(report)["set what is missing"]["summary"].startswith(
        "limits.memory=256Mi for container app"
    )


@pytest.mark.parametrize("build_manifest", [build_pvc, build_stateful_set])
def test_claim_fix_uses_nearest_size_within_limit_range(namespace, build_manifest):
    namespace.create(build_limit_range(type="PersistentVolumeClaim", max={"storage": "5Gi"}))
    fix = get_fixes_by_action(
        run_json_report("whatif", manifests=[build_manifest(storage="6Gi")], namespace=namespace)
    )["resize the claim"]
    assert fix["summary"].startswith("requests.storage=5Gi for claim data (")
    assert [namespace.try_create(build_pvc(storage=size))[0] for size in ("5121Mi", "5Gi")] == [403, 201]


def test_shrink_fix_is_omitted_below_limit_range_min():
    namespace = build_quota_snapshot({"requests.cpu": 1}, build_limit_range(min={"cpu": "300m"}))
    assert "shrink the pod" not in get_fixes_by_action(
        run_json_report("whatif", manifests=[build_deployment(replicas=4, cpu="400m")], snapshot=namespace)
    )


def test_shrink_fix_keeps_limit_within_ratio():
    namespace = build_quota_snapshot({"requests.cpu": 1}, build_limit_range(maxLimitRequestRatio={"cpu": "2"}))
    report = run_json_report(
        "whatif",
        manifests=[build_deployment(replicas=4, cpu="400m", limits={"cpu": "800m"})],
        snapshot=namespace,
    )
    assert get_fixes_by_action(report)["shrink the pod"]["summary"].startswith("limits.cpu=500m, requests.cpu=250m")


def test_blocked_surge_offers_quota_increase_or_max_unavailable():
    report = run_json_report(
        "whatif",
        manifests=[build_deployment(image="app:2")],
        snapshot=build_quota_snapshot({"pods": 1}, *build_deployment_tree(build_deployment())),
    )
    fixes = get_fixes_by_action(report)
    assert fixes["change the strategy"]["summary"].startswith("maxSurge: 0, maxUnavailable: 1")
    assert fixes["change the strategy"]["risks"] == ["downtime"]
    assert fixes["raise the quota"]["summary"] == "raise pods to 2 in ResourceQuota/compute"


def test_fix_command_repeats_context_flags_but_not_token(namespace):
    namespace.create(build_quota({"pods": 0}))
    command = get_fixes_by_action(
        run_json_report("whatif", "--token", "admin", manifests=[build_deployment()], namespace=namespace)
    )["raise the quota"]["command"]
    assert f"--kubeconfig {namespace.control_plane.kubeconfig} --context admin" in command
    assert "--token" not in command
