"""Minimal reproductions of public bug reports, with the text that the output must contain."""

import pytest

from tests.support.builders import (
    build_container,
    build_deployment,
    build_hpa,
    build_job,
    build_limit_range,
    build_object,
    build_pod,
    build_pvc,
    build_quota,
    build_rolling_update,
    build_stateful_set,
    set_metadata,
)
from tests.support.cli_runner import run_cli
from tests.support.control_plane.sidecar_injector import SidecarInjector
from tests.support.state_builders import build_deployment_tree, build_quota_snapshot

EPHEMERAL_VOLUME_SPEC = {
    "volumes": [{"name": "work", "ephemeral": {"volumeClaimTemplate": {"spec": build_pvc(storage="4Gi")["spec"]}}}]
}
STEP = build_pod(
    "step",
    {
        "containers": [build_container("main", cpu="1"), build_container("wait")],
        "initContainers": [build_container("init")],
    },
)
WORKFLOW = [{"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "name": "train"}]


def append_terminating_pod(objects):
    last = objects[-1]
    return [
        *objects,
        last | {"metadata": last["metadata"] | {"name": "going", "deletionTimestamp": "2030-01-01T00:00:00Z"}},
    ]


PROBLEMS = {
    "a quota equal to the steady state deadlocks the rollout": (
        build_quota_snapshot({"pods": 1}, *build_deployment_tree(build_deployment())),
        [build_deployment(image="app:2")],
        [
            "BLOCKED",
            "permanently stuck at 0 new and 1 old pod",
            '"pods":"2"',
            "maxUnavailable: 1",
            "downtime",
        ],
    ),
    "terminating pods throttle a rollout even with no surge": (
        build_quota_snapshot(
            {"pods": 4},
            *append_terminating_pod(
                build_deployment_tree(build_deployment(replicas=4, fields=build_rolling_update(0, 1)))
            ),
        ),
        [build_deployment(replicas=4, fields=build_rolling_update(0, 1), image="app:2")],
        ["AT-RISK", "terminating pods still hold quota", "17 minutes", "1 terminating pod now"],
    ),
    "one autoscaler can consume the quota that another needs": (
        build_quota_snapshot(
            {"requests.cpu": 6},
            *build_deployment_tree(build_deployment("api", 2, cpu="1")),
            build_hpa("api", 6),
        ),
        [build_deployment(cpu="500m"), build_hpa(maximum=4)],
        ["AT-RISK", "but not while Deployment/api also grows"],
    ),
    "an apply succeeds although its pods will be rejected": (
        build_quota_snapshot({"requests.cpu": 1}, build_limit_range(defaultRequest={"cpu": "300m"})),
        [build_deployment(replicas=50)],
        ["BLOCKED", "needs 50 pods, and only 3 fit", "300m default of LimitRange/defaults"],
    ),
    "a hook with no resources blocks the install": (
        build_quota_snapshot({"limits.cpu": 4}),
        [build_deployment(limits={"cpu": "1"}), set_metadata(build_job(), {"helm.sh/hook": "post-install"})],
        ["BLOCKED", "Job/migrate (post-install hook) cannot create its pods", "ResourceQuota/compute"],
    ),
    "a new quota rejects the containers that a controller adds": (
        [STEP | {"metadata": STEP["metadata"] | {"ownerReferences": WORKFLOW}}],
        [build_quota({"requests.cpu": 8})],
        ["BLOCKED", "containers init and wait set no requests.cpu", "add defaults"],
    ),
    "a default limit is below the request": (
        build_quota_snapshot({"pods": 9}, build_limit_range(default={"cpu": "500m"})),
        [build_deployment(cpu="700m")],
        ["above its limit of 500m", "default of LimitRange/defaults", "limits.cpu=700m for container app"],
    ),
    "a max alone becomes the default": (
        build_quota_snapshot({"requests.cpu": 3}),
        [build_limit_range(max={"cpu": "2"}), build_deployment(replicas=2)],
        ["BLOCKED", "its max became the default"],
    ),
    "a new limit range rejects the next pod of a running workload": (
        build_deployment_tree(build_deployment(limits={"memory": "4Gi"})),
        [build_limit_range(max={"memory": "1Gi"})],
        ["BLOCKED", "Deployment/web runs, but its pods would be refused if re-created"],
    ),
    "a provider's quota stops a large apply": (
        [
            obj | {"metadata": {"name": "gke-resource-quotas"}}
            for obj in build_quota_snapshot({"count/ingresses.networking.k8s.io": 2})
        ],
        [build_object("networking.k8s.io/v1", "Ingress", f"site-{index}") for index in range(5)],
        ["of 5 objects", "2 fit", "GKE manages it"],
    ),
    "parallel Job pods exhaust the storage quota": (
        build_quota_snapshot({"requests.storage": "10Gi"}),
        [build_job(fields={"parallelism": 5}, spec=EPHEMERAL_VOLUME_SPEC)],
        ["AT-RISK", "only 2 of its 5 pods at a time"],
    ),
    "a lowered hard limit blocks the next rollout": (
        build_quota_snapshot(
            {"requests.memory": "4Gi"}, *build_deployment_tree(build_deployment(replicas=2, memory="1Gi"))
        ),
        [build_quota({"requests.memory": "2Gi"})],
        ["AT-RISK", "next rollout or restart would be stuck", "raise requests.memory to 3Gi"],
    ),
}


@pytest.mark.parametrize(("namespace", "manifests", "expected_texts"), PROBLEMS.values(), ids=PROBLEMS)
def test_reported_problem_output_contains_expected_text(namespace, manifests, expected_texts):
    output = run_cli("whatif", manifests=manifests, snapshot=namespace).unwrapped_stdout
    assert [text for text in expected_texts if text not in output] == [], output


def test_stateful_set_resize_that_loses_only_pod_reports_outage(namespace_with_kubelet, apply_and_wait):
    apply_and_wait(build_quota({"requests.memory": "2Gi"}), build_stateful_set(memory="2Gi"), pod_count=1)
    output = run_cli(
        "whatif", manifests=[build_stateful_set(memory="4Gi")], namespace=namespace_with_kubelet
    ).unwrapped_stdout
    assert "That is an outage: it deletes 1 pod that cannot come back" in output


def test_istio_proxy_limit_is_listed_with_override_annotation(namespace):
    namespace.create(build_quota({"limits.cpu": 5}))
    with SidecarInjector(namespace, build_container("istio-proxy", limits={"cpu": "2"})):
        output = run_cli(
            "whatif", manifests=[build_deployment(replicas=2, limits={"cpu": "1"})], namespace=namespace
        ).unwrapped_stdout
    assert "One pod of Deployment/web is limited to 3 cpu" in output
    assert "istio-proxy 2 injected" in output
    assert "proxyCPULimit" in output
