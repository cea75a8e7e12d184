"""`whatif` evaluates an update as a delta from the live objects."""

import pytest

from tests.support.builders import (
    build_container,
    build_cron_job,
    build_deployment,
    build_hpa,
    build_job,
    build_object,
    build_pod,
    build_pvc,
    build_quota,
    build_rolling_update,
    build_service,
    build_stateful_set,
    set_metadata,
)
from tests.support.cli_runner import run_cli, run_json_report
from tests.support.control_plane.proxy import Proxy
from tests.support.control_plane.server import wait_until
from tests.support.reports import get_finding, get_workload, list_causes

DEFAULTED_POD_SPEC = {
    "serviceAccountName": "default",
    "securityContext": {"runAsUser": 0},
    "containers": [
        build_container(
            cpu=0.1,
            memory="0.5Gi",
            image="app",
            env=[
                {"name": "EMPTY", "value": ""},
                {"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}},
            ],
            ports=[{"containerPort": 80}],
            readinessProbe={"httpGet": {"port": 80}, "initialDelaySeconds": 0},
            livenessProbe={"grpc": {"port": 81}},
            volumeMounts=[{"name": "config", "mountPath": "/etc/app", "readOnly": False}],
        )
    ],
    "volumes": [
        {"name": "config", "configMap": {"name": "app"}},
        {"name": "tmp", "emptyDir": {"sizeLimit": "0.5Gi"}},
        {"name": "host", "hostPath": {"path": "/var"}},
    ],
}
APPLY_FLAGS = {"client-side": (), "server-side": ("--server-side",)}


@pytest.mark.parametrize("flags", APPLY_FLAGS.values(), ids=APPLY_FLAGS)
def test_unchanged_manifests_add_no_usage_and_start_no_rollout(namespace_with_kubelet, apply_and_wait, flags, tmp_path):
    release = [
        build_deployment("web", 4, spec=DEFAULTED_POD_SPEC),
        build_stateful_set(storage="1Gi", cpu="100m", spec={"imagePullSecrets": [{"name": "password"}]}),
        build_service(),
        build_pvc(),
        build_pod(cpu="100m"),
    ]
    release += [build_job(cpu="100m"), build_object("v1", "Secret", "password")]
    full = {
        "requests.cpu": "700m",
        "pods": 7,
        "services": 1,
        "secrets": 1,
        "requests.storage": "2Gi",
        "count/jobs.batch": 1,
    }
    apply_and_wait(*release, pod_count=7, flags=flags)
    namespace_with_kubelet.run_kubectl("rollout", "restart", "deploy/web")
    namespace_with_kubelet.run_kubectl("rollout", "status", "deploy/web")
    apply_and_wait(pod_count=7)
    apply_and_wait(build_quota(full), pod_count=7)
    for user in ("admin", "viewer"):
        report = run_json_report("whatif", manifests=release, namespace=namespace_with_kubelet, user=user)
        assert (report["verdict"], report["findings"]) == ("fits", [])
        assert [workload["rollout"] for workload in report["namespaces"][0]["workloads"]] == [None] * 4
        assert all(row["afterApply"] == row["used"] for row in report["namespaces"][0]["quotas"][0]["resources"])


@pytest.mark.parametrize("flags", APPLY_FLAGS.values(), ids=APPLY_FLAGS)
def test_rollout_is_predicted_exactly_when_server_changes_template(namespace_with_kubelet, apply_and_wait, flags):
    apply_and_wait(build_quota({"pods": 10}), build_deployment(spec=DEFAULTED_POD_SPEC), pod_count=1, flags=flags)
    namespace_with_kubelet.run_kubectl("set", "env", "deploy/web", "BY_HAND=1")
    namespace_with_kubelet.run_kubectl("rollout", "status", "deploy/web")
    apply_and_wait(pod_count=1)
    app = DEFAULTED_POD_SPEC["containers"][0]
    variants = [
        DEFAULTED_POD_SPEC,
        DEFAULTED_POD_SPEC | {"dnsPolicy": "ClusterFirst", "hostNetwork": False, "tolerations": []},
        DEFAULTED_POD_SPEC | {"containers": [app | {"resources": {"requests": {"cpu": "100m", "memory": "512Mi"}}}]},
        DEFAULTED_POD_SPEC | {"containers": [app | {"imagePullPolicy": "Always"}]},
        DEFAULTED_POD_SPEC | {"containers": [app | {"imagePullPolicy": "IfNotPresent"}]},
        DEFAULTED_POD_SPEC | {"containers": [app | {"env": app["env"][:1]}]},
        DEFAULTED_POD_SPEC | {"containers": [{key: value for key, value in app.items() if key != "readinessProbe"}]},
        DEFAULTED_POD_SPEC | {"containers": [app | {"resources": {"requests": {"cpu": "100m"}}}]},
        DEFAULTED_POD_SPEC | {"securityContext": {}},
        DEFAULTED_POD_SPEC | {"volumes": DEFAULTED_POD_SPEC["volumes"][:2]},
        DEFAULTED_POD_SPEC | {"terminationGracePeriodSeconds": 0},
        DEFAULTED_POD_SPEC | {"automountServiceAccountToken": False},
    ]
    stored = namespace_with_kubelet.run_kubectl("get", "deploy/web", "-o", "jsonpath={.spec.template}").stdout
    for spec in variants:
        manifest = [build_deployment(spec=spec)]
        applied = namespace_with_kubelet.run_kubectl(
            "apply", "-f", "-", "--dry-run=server", "-o", "jsonpath={.spec.template}", *flags, stdin=manifest
        )
        assert applied.stdout, applied.stderr
        report = run_json_report("whatif", manifests=manifest, namespace=namespace_with_kubelet, user="viewer")
        assert bool(get_workload(report, "web")["rollout"]) == (applied.stdout != stored), spec


def test_missing_field_ownership_reports_rollout_assumed(namespace_with_kubelet, apply_and_wait, tmp_path):
    namespace_with_kubelet.create(
        build_quota({"pods": 10}), build_deployment(spec={"nodeSelector": {"kubernetes.io/os": "linux"}})
    )
    apply_and_wait(pod_count=1)
    report = run_json_report(
        "whatif",
        "--snapshot",
        namespace_with_kubelet.save_objects(tmp_path / "dump.json"),
        manifests=[build_deployment()],
    )
    assert list_causes(report) == ["rollout-assumed"]
    assert get_workload(report, "web")["rollout"]["outcome"] == "clean"


@pytest.mark.parametrize(
    ("applied", "new_replicas", "expected", "is_reduced"), [(2, 2, 2, True), (2, None, 1, True), (None, None, 5, False)]
)
def test_replicas_under_hpa_match_kubectl_apply(
    namespace_with_kubelet, apply_and_wait, applied, new_replicas, expected, is_reduced
):
    apply_and_wait(
        build_quota({"pods": 20}),
        build_deployment(replicas=applied),
        build_hpa(maximum=8),
        pod_count=applied or 1,
    )
    namespace_with_kubelet.run_kubectl("scale", "deploy/web", "--replicas=5")
    apply_and_wait(pod_count=5)
    report = run_json_report(
        "whatif", manifests=[build_deployment(replicas=new_replicas)], namespace=namespace_with_kubelet, user="viewer"
    )
    namespace_with_kubelet.apply(build_deployment(replicas=new_replicas))
    assert (
        get_workload(report, "web")["replicas"]
        == namespace_with_kubelet.get("Deployment", "web")["spec"]["replicas"]
        == expected
    )
    assert (get_workload(report, "web")["maxReplicas"], "replicas-cut" in list_causes(report)) == (8, is_reduced)


def test_renamed_workload_finishes_only_with_release_pruning(namespace_with_kubelet, apply_and_wait):
    def set_shop_release(obj):
        return set_metadata(obj, {"meta.helm.sh/release-name": "shop"})

    apply_and_wait(
        build_quota({"pods": 4, "services": 2}),
        set_shop_release(build_deployment("old", 4)),
        set_shop_release(build_service("front")),
        pod_count=4,
    )
    renamed = [build_deployment("new", 4), build_service("front")]
    unpruned = run_json_report("whatif", manifests=renamed, namespace=namespace_with_kubelet, user="viewer")
    assert unpruned["verdict"] == "blocked"
    assert "Deployment/old" in get_finding(unpruned, "release-leftovers")["message"]
    pruned = run_json_report(
        "whatif", "--release", "shop", manifests=renamed, namespace=namespace_with_kubelet, user="viewer"
    )
    assert (pruned["verdict"], list_causes(pruned, "warning")) == ("at-risk", ["waits-for-quota"])


def test_pruned_quota_is_unavailable_to_objects_in_same_apply(namespace):
    namespace.create(
        build_quota({"services": 1}),
        set_metadata(build_service("old"), {"argocd.argoproj.io/tracking-id": "shop:/Service:x/old"}),
    )
    assert (
        run_json_report("whatif", "--release", "shop", manifests=[build_service("new")], namespace=namespace)["verdict"]
        == "blocked"
    )


def test_updated_claim_and_service_are_charged_usage_delta(namespace):
    namespace.create(
        build_quota({"requests.storage": "5Gi", "services.nodeports": 2}),
        build_pvc(storage="4Gi"),
        build_service(type="NodePort"),
    )
    for manifest, verdict in [
        (build_pvc(storage="5Gi"), "fits"),
        (build_pvc(storage="6Gi"), "blocked"),
        (build_service(type="NodePort", ports=2), "fits"),
        (build_service(type="LoadBalancer", ports=3), "blocked"),
    ]:
        assert run_json_report("whatif", manifests=[manifest], namespace=namespace, user="viewer")["verdict"] == verdict


def test_stale_watch_cache_pods_are_listed_again(namespace_with_kubelet, apply_and_wait):
    apply_and_wait(build_quota({"pods": 4}), build_deployment(replicas=4), pod_count=4)

    def return_stale_pods(request):
        if request.query.get("resourceVersion") == "0":
            request.query["labelSelector"] = "app=none"

    for rule, reads in ((lambda _: None, 1), (return_stale_pods, 2)):
        with Proxy(namespace_with_kubelet.control_plane, rule) as proxy:
            flags = "--kubeconfig", proxy.kubeconfig, "-n", namespace_with_kubelet.name
            assert run_json_report("whatif", *flags, manifests=[build_deployment(replicas=4)])["verdict"] == "fits"
            selected = [
                request
                for request in proxy.requests
                if request.path.endswith("/pods") and "labelSelector" in request.query
            ]
            assert len(selected) == reads


@pytest.fixture
def run_live_and_snapshot_whatif(tmp_path):
    def run_live_and_snapshot_whatif(namespace, *manifests):
        (tmp_path / "saved.json").write_text(run_cli("snapshot", namespace=namespace).stdout)
        saved = run_json_report("whatif", "--snapshot", tmp_path / "saved.json", manifests=manifests)
        return run_json_report("whatif", manifests=manifests, namespace=namespace, user="viewer"), saved

    return run_live_and_snapshot_whatif


def test_fields_patched_on_live_object_survive_apply(
    namespace_with_kubelet, apply_and_wait, run_live_and_snapshot_whatif
):
    apply_and_wait(build_quota({"pods": 3}), build_deployment(replicas=3), build_cron_job(), pod_count=3)
    namespace_with_kubelet.patch("Deployment", "web", {"spec": build_rolling_update(0, 1)})
    namespace_with_kubelet.patch("CronJob", "report", {"spec": {"suspend": True}})
    apply_and_wait(pod_count=3)
    for report in run_live_and_snapshot_whatif(
        namespace_with_kubelet, build_deployment(replicas=3, image="app:2"), build_cron_job()
    ):
        assert (report["exit"], get_workload(report, "web")["rollout"]["newPods"]) == (0, 3)


@pytest.mark.parametrize("flags", APPLY_FLAGS.values(), ids=APPLY_FLAGS)
def test_apply_keeps_fields_written_by_kubectl_create(namespace, flags, run_live_and_snapshot_whatif):
    namespace.run_kubectl(
        "create", "-f", "-", stdin=[build_quota({"requests.cpu": 9, "pods": 2}), build_deployment(cpu="900m")]
    )
    wait_until(lambda: namespace.get("ResourceQuota", "compute")["status"].get("used", {}).get("pods") == "1")
    release = build_quota({"requests.cpu": 9}), build_deployment(replicas=3)
    live, saved = run_live_and_snapshot_whatif(namespace, *release)
    assert get_finding(live, "exceeded-quota")["resources"] == ["pods"]
    assert [row["name"] for row in saved["namespaces"][0]["quotas"][0]["resources"]] == [
        "requests.cpu",
        "pods",
    ]
    namespace.apply(*release, flags=[*flags, "--force-conflicts"] if flags else ())
    (app,) = namespace.get("Deployment", "web")["spec"]["template"]["spec"]["containers"]
    assert get_workload(live, "web")["podCost"]["requests.cpu"] == app["resources"]["requests"]["cpu"] == "900m"
    assert namespace.get("ResourceQuota", "compute")["spec"]["hard"]["pods"] == "2"


@pytest.mark.parametrize("is_patched", [True, False])
def test_omitted_service_type_is_kept_only_if_patched(namespace, is_patched, run_live_and_snapshot_whatif):
    def build_untyped_service(ports):
        return build_object("v1", "Service", "web", {"ports": build_service(ports=ports)["spec"]["ports"]})

    namespace.apply(build_quota({"services.nodeports": 1}))
    namespace.apply(build_untyped_service(1) if is_patched else build_service(type="NodePort"))
    namespace.patch("Service", "web", {"spec": {"type": "NodePort"}})
    assert [report["exit"] for report in run_live_and_snapshot_whatif(namespace, build_untyped_service(2))] == [
        is_patched
    ] * 2
    assert (
        "exceeded quota" in namespace.run_kubectl("apply", "-f", "-", stdin=[build_untyped_service(2)]).stderr
    ) == is_patched


@pytest.mark.parametrize(("policy", "verdict"), [("Delete", "at-risk"), ("Retain", "blocked")])
def test_scale_down_frees_claims_only_with_delete_retention_policy(
    namespace_with_kubelet, apply_and_wait, policy, verdict
):
    def build_database(replicas):
        fields = {"persistentVolumeClaimRetentionPolicy": {"whenScaled": policy}}
        return build_stateful_set("db", replicas, "4Gi", fields=fields)

    apply_and_wait(build_quota({"requests.storage": "10Gi"}), build_database(2), pod_count=2)
    release = build_database(1), build_stateful_set("cache", 1, "4Gi")
    assert (
        run_json_report("whatif", manifests=release, namespace=namespace_with_kubelet, user="viewer")["verdict"]
        == verdict
    )
    apply_and_wait(*release, pod_count=1 if verdict == "blocked" else 2)


def test_shrink_fix_for_existing_job_requires_recreation(namespace):
    def get_shrink_summary():
        return get_finding(
            run_json_report("whatif", manifests=[build_job(cpu="3")], namespace=namespace), "exceeded-quota"
        )["fixes"][0]["summary"]

    namespace.create(build_quota({"requests.cpu": 2}))
    assert "created again" not in get_shrink_summary()
    namespace.apply(build_job(cpu="3"))
    assert "created again" in get_shrink_summary()


def test_viewer_assumes_no_more_secrets_than_quota_counts(namespace):
    first_secret, second_secret = (build_object("v1", "Secret", name) for name in "ab")
    namespace.create(first_secret, build_deployment(), build_quota({"secrets": 1}))
    same = run_json_report("whatif", manifests=[build_deployment(), first_secret], namespace=namespace, user="viewer")
    assert (same["verdict"], "took Secret/a to exist" in str(same["gaps"])) == ("at-risk", True)
    assert (
        run_json_report(
            "whatif", manifests=[build_deployment(), first_secret, second_secret], namespace=namespace, user="viewer"
        )["verdict"]
        == "blocked"
    )


def test_paused_deployment_rollout_is_evaluated_on_resume(namespace_with_kubelet, apply_and_wait):
    apply_and_wait(build_quota({"requests.cpu": "300m"}), build_deployment(cpu="100m"), pod_count=1)
    paused = build_deployment(fields={"paused": True}, cpu="300m")
    assert list_causes(run_json_report("whatif", manifests=[paused], namespace=namespace_with_kubelet), "warning") == [
        "next-rollout-stuck"
    ]
    apply_and_wait(paused, pod_count=1)
    assert (
        "is resumed"
        in get_finding(run_json_report("whatif", namespace=namespace_with_kubelet), "next-rollout-stuck")["message"]
    )
    resumed = run_json_report("whatif", manifests=[build_deployment(cpu="300m")], namespace=namespace_with_kubelet)
    assert get_workload(resumed, "web")["rollout"] == {"outcome": "stuck", "newPods": 0, "oldPods": 1}


def test_reverting_template_unblocks_stuck_rollout(namespace_with_kubelet, apply_and_wait):
    apply_and_wait(build_quota({"requests.cpu": "500m"}), build_deployment(replicas=2, cpu="100m"), pod_count=2)
    apply_and_wait(build_deployment(replicas=2, cpu="250m"), pod_count=2)
    namespace_with_kubelet.run_kubectl("wait", "deploy/web", "--for=jsonpath={.status.updatedReplicas}=1")
    apply_and_wait(pod_count=2)
    stuck = run_json_report("whatif", "deploy/web", namespace=namespace_with_kubelet, user="viewer")
    assert get_workload(stuck, "web")["rollout"] == {"outcome": "stuck", "newPods": 1, "oldPods": 1}
    reverted = run_json_report(
        "whatif",
        manifests=[build_deployment(replicas=2, cpu="100m")],
        namespace=namespace_with_kubelet,
        user="viewer",
    )
    assert (reverted["exit"], get_workload(reverted, "web")["rollout"]["newPods"]) == (0, 2)
