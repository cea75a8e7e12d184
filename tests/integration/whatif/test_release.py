"""`whatif` evaluates all the manifests of a release together."""

import pytest

from tests.support.builders import (
    build_cron_job,
    build_daemon_set,
    build_deployment,
    build_hpa,
    build_job,
    build_limit_range,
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
from tests.support.control_plane.server import wait_until
from tests.support.reports import get_finding, get_workload, list_causes
from tests.support.state_builders import build_deployment_tree, build_quota_snapshot


def run_whatif(hard, manifests, *flags, live=(), other_usage=None):
    return run_json_report(
        "whatif",
        *flags,
        manifests=manifests,
        snapshot=build_quota_snapshot(hard, *live, other_usage=other_usage),
    )


def set_helm_hook(obj, events, **hook_options):
    return set_metadata(
        obj,
        {
            "helm.sh/hook": events,
            **{f"helm.sh/hook-{key}".replace("_", "-"): value for key, value in hook_options.items()},
        },
    )


def test_workloads_in_one_release_share_available_quota():
    report = run_whatif({"pods": 9}, [build_deployment("a", 5), build_deployment("b", 5)])
    assert [(finding["object"], finding["severity"]) for finding in report["findings"]] == [
        ("Deployment/a", "error"),
        ("Deployment/b", "error"),
    ]
    assert get_workload(report, "a")["replicasThatFit"] == 4
    assert report["findings"][0]["message"].endswith("only 4 fit beside the other workloads.")


@pytest.mark.parametrize(
    ("resources", "hard", "verdict", "expected_cause"),
    [
        (("100m", "100m"), "900m", "at-risk", "rollout-throttled"),
        (("100m", "100m"), "1", "at-risk", "rollouts-queue"),
        (("150m", "150m"), "1200m", "blocked", "exceeded-quota"),
        (("50m", "140m"), "900m", "at-risk", "rollout-throttled"),
    ],
    ids=["one spare pod", "sequential", "deadlock", "one frees quota for the other"],
)
def test_concurrent_rollouts_have_expected_verdict_and_cause(resources, hard, verdict, expected_cause):
    live = [
        obj
        for name in "ab"
        for obj in build_deployment_tree(build_deployment(name, 4, build_rolling_update(1, 0), cpu="100m"))
    ]
    new = [
        build_deployment(name, 4, build_rolling_update(1, 0), cpu=cpu, image="app:2")
        for name, cpu in zip("ab", resources, strict=True)
    ]
    report = run_whatif({"requests.cpu": hard}, new, live=live)
    assert (report["verdict"], expected_cause in list_causes(report)) == (verdict, True)


def test_max_int32_replica_count_is_evaluated():
    maximum = 2**31 - 1
    report = run_whatif({"pods": maximum - 1}, [build_deployment(replicas=maximum - 9), build_hpa(maximum=maximum)])
    assert (report["verdict"], get_workload(report, "web")["replicasThatFit"]) == ("blocked", maximum - 1)


@pytest.mark.parametrize(("replicas", "maximum", "hard"), [(3, None, 3), (1, 3, 3)])
def test_quota_without_surge_capacity_reports_next_rollout_stuck(replicas, maximum, hard):
    report = run_whatif(
        {"pods": hard},
        [build_deployment(replicas=replicas), *([build_hpa(maximum=maximum)] if maximum else [])],
    )
    assert (report["verdict"], report["exit"], list_causes(report)) == ("at-risk", 0, ["next-rollout-stuck"])


def test_hpa_maximum_competing_with_other_hpa_is_at_risk():
    live = [*build_deployment_tree(build_deployment("api", 2)), build_hpa("api", 8)]
    report = run_whatif({"pods": 12}, [build_deployment(), build_hpa(maximum=6)], live=live)
    assert (report["verdict"], "Deployment/api" in get_finding(report, "autoscalers-compete")["message"]) == (
        "at-risk",
        True,
    )


@pytest.mark.parametrize(
    ("hard", "manifests", "verdict"),
    [
        ({"pods": 1}, [build_job(fields={"parallelism": 3, "completions": 6})], "at-risk"),
        ({"pods": 2}, [build_job(fields={"parallelism": 3, "completions": 2})], "fits"),
        ({"count/pods": 5}, [build_job(fields={"completions": 6})], "blocked"),
        (
            {"pods": 0},
            [build_job(fields={"suspend": True}), build_cron_job(fields={"suspend": True})],
            "fits",
        ),
        ({"pods": 0}, [build_cron_job()], "blocked"),
        ({"pods": 1}, [build_cron_job("a"), build_cron_job("b")], "at-risk"),
        ({"count/jobs.batch": 4}, [build_cron_job()], "at-risk"),
        ({"count/jobs.batch": 5}, [build_cron_job()], "fits"),
        ({"pods": 4}, [build_deployment(replicas=4), build_job()], "blocked"),
        ({"count/replicasets.apps": 0}, [build_deployment()], "blocked"),
        ({"count/replicasets.apps": 1}, [build_deployment()], "at-risk"),
        ({"count/controllerrevisions.apps": 0}, [build_stateful_set()], "blocked"),
        ({"requests.storage": "2Gi"}, [build_stateful_set(replicas=3, storage="1Gi")], "blocked"),
        ({"count/endpointslices.discovery.k8s.io": 0}, [build_service(selector={"app": "web"})], "blocked"),
        ({"count/endpoints": 0}, [build_service()], "fits"),
        (
            {"count/widgets.example.com": 1},
            [build_object("example.com/v1", "Widget", name) for name in "ab"],
            "blocked",
        ),
        (
            {"count/clusterroles.rbac.authorization.k8s.io": 0},
            [build_object("rbac.authorization.k8s.io/v1", "ClusterRole", "r")],
            "fits",
        ),
        (
            {"pods": 1},
            [build_object("apps/v1", "ReplicaSet", "r", build_deployment(replicas=2)["spec"])],
            "blocked",
        ),
        (
            {"pods": 1},
            [
                build_object(
                    "v1",
                    "ReplicationController",
                    "r",
                    {"replicas": 2, "template": build_deployment()["spec"]["template"]},
                )
            ],
            "blocked",
        ),
        ({"pods": 1}, [build_pod("a"), build_pod("b")], "blocked"),
        ({"pods": 9}, [build_hpa("gone")], "unknown"),
        (
            {"pods": 9},
            [build_object("example.com/v1", "Runner", "r", {"template": build_deployment()["spec"]["template"]})],
            "unknown",
        ),
        (
            {"services": 9},
            [build_object("example.com/v1", "Runner", "r", {"template": build_deployment()["spec"]["template"]})],
            "fits",
        ),
        ({"pods": 9}, [build_daemon_set()], "unknown"),
    ],
)
def test_each_kind_is_charged_for_objects_it_creates(hard, manifests, verdict):
    report = run_whatif(hard, manifests)
    assert (report["verdict"], report["exit"]) == (verdict, {"blocked": 1, "unknown": 2}.get(verdict, 0))


def test_standalone_pod_cannot_use_quota_freed_by_same_apply():
    report = run_whatif(
        {"pods": 5},
        [build_deployment(replicas=1), build_pod("a"), build_pod("b")],
        live=build_deployment_tree(build_deployment(replicas=4)),
    )
    assert [finding["object"] for finding in report["findings"] if finding["severity"] == "error"] == ["Pod/b"]


def test_stateful_set_adopts_claims_from_manifests():
    release = [build_pvc("data-db-0"), build_pvc("data-db-1"), build_stateful_set(replicas=2, storage="1Gi")]
    assert run_whatif({"persistentvolumeclaims": 2}, release)["verdict"] == "fits"


def test_dump_without_pods_uses_workload_status():
    web = build_deployment(replicas=4, cpu="100m")
    live = {"live": build_deployment_tree(web)[:1], "other_usage": {"requests.cpu": "400m"}}
    unchanged = run_whatif({"requests.cpu": "400m"}, [web], **live)
    assert (unchanged["verdict"], [gap["cause"] for gap in unchanged["gaps"]]) == (
        "fits",
        ["not-in-snapshot", "dry-run"],
    )
    larger = run_whatif({"requests.cpu": "400m"}, [build_deployment(replicas=4, cpu="200m")], **live)
    assert get_workload(larger, "web")["rollout"] == {"outcome": "stuck", "newPods": 0, "oldPods": 3}


def test_ephemeral_volume_is_charged_per_pod():
    volumes = {
        "volumes": [
            {
                "name": "scratch",
                "ephemeral": {"volumeClaimTemplate": {"spec": build_pvc(storage="2Gi")["spec"]}},
            }
        ]
    }
    assert (
        get_workload(run_whatif({"requests.storage": "7Gi"}, [build_deployment(spec=volumes)]), "web")[
            "replicasThatFit"
        ]
        == 3
    )


def test_object_count_finding_reports_how_many_objects_fit():
    ingresses = [build_object("networking.k8s.io/v1", "Ingress", f"site-{index}") for index in range(12)]
    (finding,) = run_whatif({"count/ingresses.networking.k8s.io": 5}, ingresses)["findings"]
    assert "of 12 objects" in finding["message"]
    assert "5 fit" in finding["message"]


@pytest.mark.parametrize(
    ("events", "installed", "verdict"),
    [
        ("pre-install", False, "fits"),
        ("post-install", False, "blocked"),
        ("pre-upgrade", False, "fits"),
        ("pre-install,pre-upgrade", True, "blocked"),
        ("post-install", True, "fits"),
        ("pre-rollback", True, "at-risk"),
        ("test", True, "fits"),
        ("Post-Install", False, "blocked"),
    ],
)
def test_helm_hook_is_evaluated_in_its_phase(events, installed, verdict):
    web = build_deployment(replicas=4)
    assert (
        run_whatif(
            {"pods": 4},
            [web, set_helm_hook(build_job(), events)],
            live=build_deployment_tree(web) if installed else (),
        )["verdict"]
        == verdict
    )


def test_helm_hooks_run_sequentially_and_retain_jobs():
    hooks = [
        set_helm_hook(build_job(name), "pre-install", weight=weight)
        for name, weight in (("second", "5"), ("first", "-5"))
    ]
    assert run_whatif({"pods": 1}, hooks)["verdict"] == "fits"
    assert get_finding(run_whatif({"count/jobs.batch": 1}, hooks), "exceeded-quota")["object"] == "Job/second"
    self_deleting_hook = set_helm_hook(build_job(), "pre-install", delete_policy="hook-succeeded")
    assert run_whatif({"count/jobs.batch": 1}, [self_deleting_hook, build_job("main")])["verdict"] == "fits"
    assert (
        run_whatif({"count/jobs.batch": 1}, [set_helm_hook(build_job(), "pre-install"), build_job("main")])["verdict"]
        == "blocked"
    )


def test_long_running_hook_keeps_its_usage():
    database = set_helm_hook(build_stateful_set(replicas=3), "pre-install")
    assert (
        get_finding(run_whatif({"pods": 4}, [database, build_deployment(replicas=3)]), "exceeded-quota")["object"]
        == "Deployment/web"
    )
    assert get_finding(run_whatif({"pods": 2}, [database]), "exceeded-quota")["object"] == "StatefulSet/db"


def test_argo_cd_hook_is_charged_on_every_sync():
    migrate = set_metadata(build_job(), {"argocd.argoproj.io/hook": "PreSync"})
    done = migrate | {"status": {"succeeded": 1, "conditions": [{"type": "Complete", "status": "True"}]}}
    assert run_whatif({"pods": 0}, [build_job()], live=[done])["verdict"] == "fits"
    assert run_whatif({"pods": 0}, [migrate], live=[done])["verdict"] == "blocked"


def test_helm_create_chart_requires_release_secret(namespace, tmp_path):
    namespace.create(build_quota({"secrets": 0, "pods": 5}))
    chart = tmp_path / "shop"
    namespace.run_shell(f"helm create {chart}")
    rendered = namespace.run_shell(f"helm template shop {chart}").stdout
    report = namespace.run_plugin_json("whatif", "-f", "-", stdin=rendered, user="viewer")
    assert [finding["object"] for finding in report["findings"]] == ["Secret/sh.helm.release.v1.shop"]
    assert [workload["object"] for workload in report["namespaces"][0]["workloads"]] == ["Deployment/shop"]


def test_helm_release_secret_uses_chart_namespace():
    def move_to_shop(obj):
        return obj | {"metadata": obj["metadata"] | {"namespace": "shop"}}

    chart = [move_to_shop(set_metadata(build_deployment(), labels={"app.kubernetes.io/managed-by": "Helm"}))]
    snapshot = [*map(move_to_shop, build_quota_snapshot({"secrets": 0})), build_pod()]
    assert run_json_report("whatif", manifests=chart, snapshot=snapshot)["verdict"] == "blocked"


def test_new_namespace_is_evaluated_empty_under_manifest_policy(control_plane):
    def move_to_new_namespace(obj):
        return obj | {"metadata": obj["metadata"] | {"namespace": "not-yet"}}

    manifests = [
        build_quota({"requests.cpu": 1}),
        build_limit_range(defaultRequest={"cpu": "300m"}),
        build_deployment(replicas=4),
    ]
    flags = "whatif", "--kubeconfig", control_plane.kubeconfig
    report = run_json_report(
        *flags, manifests=[build_object("v1", "Namespace", "not-yet"), *map(move_to_new_namespace, manifests)]
    )
    assert (report["verdict"], get_workload(report, "web")["replicasThatFit"]) == ("blocked", 3)
    assert run_cli(*flags, manifests=list(map(move_to_new_namespace, manifests)))[::2] == (
        2,
        'namespace "not-yet" not found\n',
    )


def test_daemon_set_replicas_equal_eligible_node_count(namespace):
    namespace.create(build_quota({"pods": 50}))
    single_node_daemon_set = build_daemon_set("one", spec={"nodeSelector": {"kubernetes.io/hostname": "node-1"}})
    report = run_json_report("whatif", manifests=[build_daemon_set(), single_node_daemon_set], namespace=namespace)
    namespace.apply(build_daemon_set())
    scheduled = wait_until(lambda: namespace.get("DaemonSet", "agent")["status"]["desiredNumberScheduled"])
    assert (get_workload(report, "agent")["replicas"], get_workload(report, "one")["replicas"]) == (
        scheduled,
        1,
    )
    assert (
        run_json_report("whatif", manifests=[single_node_daemon_set], namespace=namespace, user="viewer")["verdict"]
        == "unknown"
    )
    assert (
        run_json_report(
            "whatif", "--nodes", 60, manifests=[single_node_daemon_set], namespace=namespace, user="viewer"
        )["verdict"]
        == "blocked"
    )
    assert (
        get_workload(
            run_json_report("whatif", manifests=[build_daemon_set()], namespace=namespace, user="viewer"),
            "agent",
        )["replicas"]
        == scheduled
    )


def test_daemon_set_rollout_stops_deleting_after_first_rejection(namespace_with_kubelet, apply_and_wait):
    max_unavailable_two = {"updateStrategy": build_rolling_update(0, 2)["strategy"]}
    apply_and_wait(
        build_quota({"requests.memory": "576Mi"}),
        build_daemon_set(fields=max_unavailable_two, memory="192Mi"),
        pod_count=3,
    )
    report = run_json_report(
        "whatif",
        manifests=[build_daemon_set(fields=max_unavailable_two, memory="256Mi")],
        namespace=namespace_with_kubelet,
    )
    assert get_workload(report, "agent")["rollout"] == {"outcome": "stuck", "newPods": 1, "oldPods": 1}


def test_larger_stateful_set_reports_outage_unless_partitioned(namespace_with_kubelet, apply_and_wait):
    apply_and_wait(
        build_quota({"requests.cpu": "500m", "persistentvolumeclaims": 3}),
        build_stateful_set(replicas=3, storage="1Gi", cpu="100m"),
        pod_count=3,
    )
    report = run_json_report(
        "whatif",
        manifests=[build_stateful_set(replicas=3, storage="1Gi", cpu="250m")],
        namespace=namespace_with_kubelet,
        user="viewer",
    )
    assert "outage" in get_finding(report, "exceeded-quota")["message"]
    assert get_workload(report, "db")["rollout"] == {"outcome": "stuck", "newPods": 1, "oldPods": 1}
    partition = {"updateStrategy": {"rollingUpdate": {"partition": 2}}}
    partitioned = run_json_report(
        "whatif",
        manifests=[build_stateful_set("db", 3, "1Gi", fields=partition, cpu="250m")],
        namespace=namespace_with_kubelet,
    )
    assert get_workload(partitioned, "db")["rollout"] == {"outcome": "clean", "newPods": 1, "oldPods": 2}


def test_replica_flags_evaluate_live_workloads(namespace_with_kubelet, apply_and_wait):
    apply_and_wait(
        build_quota({"pods": 10}),
        build_deployment(replicas=2),
        build_deployment("api", 2),
        build_hpa("api", 9),
        pod_count=4,
    )

    def get_verdict(*args):
        return run_json_report("whatif", *args, namespace=namespace_with_kubelet, user="viewer")["verdict"]

    assert get_verdict("deploy", "web", "--replicas", 9) == get_verdict("deploy/web", "--max-replicas", 9) == "blocked"
    assert get_verdict("deploy/web", "--replicas", 7) == get_verdict("deploy/api", "--max-replicas", 7) == "fits"
    assert get_verdict("deploy/web", "--replicas", 8) == "at-risk"  # api has no spare pod for its next rollout
    assert (
        get_finding(run_json_report("whatif", namespace=namespace_with_kubelet, user="viewer"), "exceeded-quota")[
            "object"
        ]
        == "Deployment/api"
    )
    assert run_cli("whatif", "deploy/gone", namespace=namespace_with_kubelet).exit_code == 2


def test_manifest_policy_reports_live_workloads_that_cannot_restart(namespace_with_kubelet, apply_and_wait):
    apply_and_wait(build_quota({"requests.cpu": 2}), build_deployment(replicas=2, cpu="400m"), pod_count=2)
    finding = get_finding(
        run_json_report(
            "whatif",
            manifests=[build_quota({"requests.cpu": 1})],
            namespace=namespace_with_kubelet,
            user="viewer",
        ),
        "next-rollout-stuck",
    )
    assert (finding["object"], finding["shortages"][0]["needed"]) == ("Deployment/web", "1200m")
    assert (
        run_json_report("whatif", manifests=[build_quota({"requests.cpu": "1200m"})], namespace=namespace_with_kubelet)[
            "verdict"
        ]
        == "fits"
    )
    new = run_json_report(
        "whatif",
        manifests=[build_quota({"limits.memory": "1Gi"}, "memory"), build_limit_range(max={"cpu": "300m"})],
        namespace=namespace_with_kubelet,
    )
    assert {"must-specify", "request-above-limit"} <= set(list_causes(new, "error"))


def test_conflicting_limit_ranges_report_every_outcome():
    limits = [
        build_limit_range(name, defaultRequest={"cpu": cpu}) for name, cpu in (("small", "100m"), ("large", "900m"))
    ]
    report = run_whatif({"requests.cpu": 1}, [build_deployment(replicas=4)], live=limits)
    assert report["verdict"] == "at-risk"
    assert len(get_finding(report, "limitrange-order")["details"]) == 2


def test_namespace_without_quota_fits_with_note(namespace):
    result = run_cli("whatif", manifests=[build_deployment()], namespace=namespace)
    assert (result.exit_code, "has no quota" in result.unwrapped_stdout) == (0, True)


@pytest.mark.parametrize(("replicas", "warnings"), [(2, []), (3, ["autoscalers-compete"])])
def test_new_workload_limiting_other_hpa_is_at_risk(replicas, warnings):
    live = [*build_deployment_tree(build_deployment(replicas=2)), build_hpa(maximum=8)]
    assert list_causes(run_whatif({"pods": 10}, [build_deployment("new", replicas)], live=live), "warning") == warnings


def test_other_hpa_maximum_that_never_fit_is_note():
    report = run_whatif(
        {"pods": 10},
        [build_deployment("new")],
        live=[*build_deployment_tree(build_deployment()), build_hpa(maximum=100)],
    )
    assert (report["verdict"], list_causes(report)) == ("fits", ["autoscalers-compete"])


@pytest.mark.parametrize(
    ("events", "weight", "verdict"),
    [
        ("pre-install", "-1", "fits"),
        ("pre-install", "5", "blocked"),
        ("post-install", "-1", "blocked"),
        ("pre-upgrade", "-1", "blocked"),
    ],
)
def test_limit_range_hook_applies_only_to_later_hooks(events, weight, verdict):
    defaults = set_helm_hook(build_limit_range(defaultRequest={"cpu": "100m"}), events, weight=weight)
    assert run_whatif({"requests.cpu": 1}, [defaults, set_helm_hook(build_job(), "pre-install")])["verdict"] == verdict


@pytest.mark.parametrize(("wave", "verdict"), [("-1", "fits"), ("0", "at-risk")])
def test_quota_increase_in_earlier_sync_wave_fits(wave, verdict):
    larger_quota = set_metadata(build_quota({"pods": 1}), {"argocd.argoproj.io/sync-wave": wave})
    assert run_whatif({"pods": 0}, [larger_quota, build_pod()])["verdict"] == verdict


def test_running_job_using_required_quota_is_named():
    nightly = build_job("nightly", cpu="800m") | {"status": {"active": 1}}
    report = run_whatif(
        {"requests.cpu": 1},
        [build_deployment(cpu="400m")],
        live=[nightly],
        other_usage={"requests.cpu": "800m"},
    )
    assert (report["verdict"], list_causes(report, "error")) == ("at-risk", [])
    assert "until Job/nightly has finished" in get_finding(report, "waits-for-quota")["message"]


def test_default_limit_fix_admits_existing_workloads(namespace):
    namespace.create(build_quota({"limits.memory": "4Gi"}, scopes=["Terminating"]), build_deployment(memory="1Gi"))
    report = run_json_report("whatif", manifests=[build_job(spec={"activeDeadlineSeconds": 600})], namespace=namespace)
    namespace.run_shell(get_finding(report, "must-specify")["fixes"][-1]["command"])
    wait_until(lambda: "limits" in str(namespace.try_create(build_pod(), dry_run=True)[1]["spec"]))
    assert namespace.try_create(build_pod(memory="1Gi"))[0] == 201


def test_hard_limit_below_usage_is_at_risk():
    report = run_whatif(
        {"requests.storage": "20Gi"},
        [build_quota({"requests.storage": "5Gi"})],
        other_usage={"requests.storage": "9Gi"},
    )
    assert report["verdict"] == "at-risk"
    assert "would allow requests.storage 5Gi, and 9Gi is in use" in report["findings"][0]["message"]


def test_workload_at_zero_replicas_is_not_reported_to_fit_at_maximum():
    result = run_cli(
        "whatif",
        manifests=[build_deployment(replicas=0), build_hpa(maximum=50)],
        snapshot=build_quota_snapshot({"pods": 1}),
    )
    assert "Deployment/web asks for no pods" in result.unwrapped_stdout


def test_nodes_and_replicas_flags_apply_only_to_matching_workloads():
    agent = build_daemon_set() | {"status": {"desiredNumberScheduled": 3, "currentNumberScheduled": 3}}
    for nodes, expected_replicas in ((50, 50), (1, 3)):
        report = run_json_report(
            "whatif", "ds/agent", "--nodes", nodes, snapshot=build_quota_snapshot({"pods": 9}, agent)
        )
        assert get_workload(report, "agent")["replicas"] == expected_replicas
    manifest_report = run_json_report(
        "whatif",
        "--nodes",
        50,
        manifests=[build_daemon_set()],
        snapshot=build_quota_snapshot({"pods": 9}, agent),
    )
    assert get_workload(manifest_report, "agent")["replicas"] == 3  # with -f, --nodes applies only to new DaemonSets
    assert (
        run_cli(
            "whatif", "--replicas", 5, manifests=[build_job()], snapshot=build_quota_snapshot({"pods": 9})
        ).exit_code
        == 2
    )


def test_exported_pods_and_their_owner_count_once():
    report = run_whatif({"pods": 5}, build_deployment_tree(build_deployment(replicas=3)))
    assert (report["verdict"], len(report["namespaces"][0]["workloads"])) == ("fits", 1)
