"""Replica headroom for each workload, reclaimable objects, and requests compared with metrics."""

from tests.support.builders import (
    build_container,
    build_cron_job,
    build_deployment,
    build_hpa,
    build_job,
    build_limit_range,
    build_object,
    build_pod,
    build_pvc,
    build_pvc_volumes,
    build_quota,
    build_service,
    build_stateful_set,
    set_metadata,
    set_owner,
)
from tests.support.cli_runner import run_cli, run_json_report
from tests.support.control_plane.server import wait_until
from tests.support.control_plane.sidecar_injector import SidecarInjector
from tests.support.reports import get_consumers, get_finding, get_quota_rows, get_workload, join_messages, list_causes
from tests.support.state_builders import build_owned_pods, build_quota_with_status
from tests.support.waits import wait_for_pod_count, wait_for_usage_report

DEFAULTS = build_limit_range(defaultRequest={"cpu": "100m", "memory": "64Mi"})


def build_pod_metrics(name, cpu, memory):
    usage = {"containers": [{"name": "app", "usage": {"cpu": cpu, "memory": memory}}]}
    return build_object("metrics.k8s.io/v1beta1", "PodMetrics", name) | usage


def test_replica_headroom_equals_admitted_pod_count(namespace):
    namespace.create(
        build_quota({"requests.cpu": 2}),
        DEFAULTS,
        build_deployment(replicas=2, cpu="450m"),
        build_hpa(maximum=6),
    )
    wait_for_pod_count(namespace, 2)
    assert get_workload(wait_for_usage_report(namespace, user="viewer"), "web")["replicasThatFit"] == 4
    assert (
        "Deployment/web 2 900m 128Mi 2 more 6, but only 4 fit" in run_cli("usage", namespace=namespace).unwrapped_stdout
    )
    assert (
        list_causes(run_json_report("usage", namespace=namespace))
        == list_causes(run_json_report("usage", namespace=namespace), "warning")
        == ["exceeded-quota"]
    )
    namespace.patch("Deployment", "web", {"spec": {"replicas": 6}})
    wait_until(lambda: "ReplicaFailure" in str(namespace.get("Deployment", "web")["status"]))
    wait_for_pod_count(namespace, 4)
    assert list_causes(wait_for_usage_report(namespace), "error") == ["exceeded-quota"]


def test_blocked_next_rollout_warns_below_usage_threshold(namespace):
    namespace.create(build_quota({"requests.cpu": 1}), DEFAULTS, build_deployment(cpu="510m"))
    wait_for_pod_count(namespace, 1)
    usage = wait_for_usage_report(namespace, "--fail-above", 80)
    assert (usage["exit"], list_causes(usage, "warning")) == (0, ["next-rollout-stuck"])
    assert "0 more stuck" in run_cli("usage", namespace=namespace).unwrapped_stdout


def test_healthy_namespace_has_no_findings(namespace):
    namespace.create(
        build_quota({"requests.cpu": 4, "pods": 20}),
        DEFAULTS,
        build_deployment(replicas=2),
        build_hpa(maximum=5),
    )
    wait_for_pod_count(namespace, 2)
    usage = wait_for_usage_report(namespace, user="viewer")
    assert (usage["findings"], usage["gaps"]) == ([], [])


def test_namespace_without_quota_still_lists_requests():
    web = build_deployment(replicas=2, cpu="250m")
    text = run_cli("usage", snapshot=[web, *build_owned_pods(web, 2, cpu="250m")]).unwrapped_stdout
    assert "Deployment/web 2 500m" in text
    assert "has no quota" in text


def test_most_restrictive_quota_determines_headroom():
    quotas = [build_quota_with_status({"pods": 5 + (index - 7) % 20}, {"pods": 1}, f"q{index}") for index in range(20)]
    assert get_workload(run_json_report("usage", snapshot=[*quotas, build_pod()]), "p")["replicasThatFit"] == 5


def test_vm_without_quota_for_migration_pod_has_zero_headroom():
    machine = build_object("kubevirt.io/v1", "VirtualMachine", "vm")
    instance = set_owner(build_object("kubevirt.io/v1", "VirtualMachineInstance", "vm"), machine)
    spec = {"containers": [build_container("compute", memory="4Gi")], "runtimeClassName": "kvm"}
    launcher = set_owner(build_pod("launcher", spec | {"overhead": {"memory": "1Gi"}}), instance)
    snapshot = [
        build_quota_with_status({"requests.memory": "8Gi"}, {"requests.memory": "5Gi"}),
        machine,
        instance,
        launcher,
    ]
    text = run_cli("usage", "-o", "wide", "-n", "vms", snapshot=snapshot).unwrapped_stdout
    assert "VirtualMachine/vm 1 0 5Gi 0 more" in text
    assert "compute requests.memory 4Gi set in Pod/launcher" in text
    assert "requests.memory 1Gi overhead of RuntimeClass/kvm" in text


def test_storage_quota_limits_headroom_of_pods_with_claims():
    snapshot = [build_quota_with_status({"requests.storage": "35Gi"}, {"requests.storage": "20Gi"})]
    for name in "ab":
        workflow = build_object("argoproj.io/v1alpha1", "Workflow", name)
        snapshot += [
            workflow,
            set_owner(build_pvc(name, "10Gi"), workflow),
            set_owner(build_pod(name, build_pvc_volumes(name)), workflow),
        ]
    usage = run_json_report("usage", snapshot=snapshot)
    assert get_consumers(get_quota_rows(usage)["requests.storage"]) == {
        "Workflow/a": "10Gi",
        "Workflow/b": "10Gi",
    }
    assert get_workload(usage, "a")["replicasThatFit"] == 2


def test_reclaimable_objects_are_listed_without_commands(namespace):
    namespace.create(build_deployment(replicas=0))
    wait_until(lambda: namespace.list("ReplicaSet"))
    namespace.patch("Deployment", "web", {"spec": {"template": {"metadata": {"annotations": {"again": "1"}}}}})
    wait_until(lambda: len(namespace.list("ReplicaSet")) == 2)
    for number, status in enumerate(["superseded", "superseded", "deployed"]):
        labels = {"owner": "helm", "name": "shop", "status": status}
        namespace.create(
            set_metadata(build_object("v1", "Secret", f"sh.helm.release.v1.shop.v{number}"), labels=labels)
        )
    namespace.create(
        build_pvc("used"),
        build_pvc("spare", "3Gi"),
        build_pod("user", build_pvc_volumes("used")),
        build_pod("done"),
    )
    namespace.create(build_pod("slow", {"nodeName": "node-0", "terminationGracePeriodSeconds": 3600}))
    namespace.create(build_service("lb", "LoadBalancer"))
    namespace.patch("Pod", "done", {"status": {"phase": "Succeeded"}}, "status")
    namespace.delete("Pod", "slow")
    keys = ["count/pods", "count/replicasets.apps", "secrets", "requests.storage", "services.nodeports"]
    namespace.create(build_quota(dict.fromkeys(keys, "1T")))
    notes = [finding for finding in wait_for_usage_report(namespace)["findings"] if finding["cause"] == "reclaimable"]
    assert [finding["message"] for finding in notes] == [
        "1 finished pod accounts for 1 of the 3 count/pods in use: Pod/done. They use no cpu or memory.",
        "1 terminating pod accounts for 1 of the 3 count/pods in use: Pod/slow.",
        "1 old ReplicaSet accounts for 1 of the 2 count/replicasets.apps in use: Deployment/web (1 of 2).",
        "2 Helm history Secrets account for 2 of the 3 secrets in use: release shop (2 of 3).",
        "1 unmounted claim accounts for 3Gi of the 4Gi requests.storage in use: PersistentVolumeClaim/spare.",
        "1 LoadBalancer Service accounts for 1 of the 1 services.nodeports in use: Service/lb. "
        "Each port takes a node port, unless allocateLoadBalancerNodePorts is false.",
    ]
    assert not any(finding["fixes"] for finding in notes)


def test_dump_without_pods_reports_no_unmounted_claim():
    snapshot = [build_quota_with_status({"requests.storage": "9Gi"}, {"requests.storage": "1Gi"}), build_pvc()]
    assert run_json_report("usage", snapshot=snapshot)["findings"] == []


def test_jobs_are_grouped_by_cron_job_with_reclaimable_and_blocked_ones():
    nightly = build_cron_job("nightly")
    complete = {"status": {"succeeded": 1, "conditions": [{"type": "Complete", "status": "True"}]}}
    jobs = [set_owner(build_job(f"nightly-{index}"), nightly) | (complete if index else {}) for index in range(3)]
    snapshot = [
        build_quota_with_status({"count/jobs.batch": 3}, {"count/jobs.batch": 3}),
        nightly,
        build_cron_job("hourly"),
        *jobs,
    ]
    usage = run_json_report("usage", snapshot=snapshot)
    assert get_consumers(get_quota_rows(usage)["count/jobs.batch"]) == {"CronJob/nightly": "3"}
    assert "2 finished Jobs account for 2 of the 3 count/jobs.batch in use: CronJob/nightly (2 of 3)" in str(usage)
    assert "CronJob/hourly cannot complete a run" in join_messages(usage, "exceeded-quota")


def test_stale_quota_status_reports_drift():
    usage = run_json_report("usage", snapshot=[build_quota_with_status({"pods": 3}, {"pods": 3}), build_pod()])
    assert "counts 3 pods, but the objects add up to 1" in join_messages(usage, "drift")
    assert "an admin must look at the quota controller" in join_messages(usage, "drift")


def build_over_reserved_snapshot():
    web, db = (
        build_deployment(replicas=2, cpu="1", memory="1Gi"),
        build_stateful_set(cpu="500m", memory="1Gi"),
    )
    pods = [
        *build_owned_pods(web, 2, cpu="1", memory="1Gi"),
        *build_owned_pods(db, 1, cpu="500m", memory="1Gi"),
    ]
    return [
        build_quota_with_status({"requests.cpu": 8}, {"requests.cpu": "2500m"}),
        DEFAULTS,
        web,
        db,
        build_hpa(maximum=4),
        *pods,
    ]


def test_pod_metrics_report_over_reserved_requests():
    samples = [build_pod_metrics("web-0", "49500000n", "900Mi"), build_pod_metrics("web-1", "50m", "900Mi")]
    snapshot = [*build_over_reserved_snapshot(), *samples, build_pod_metrics("db-0", "400m", "1Gi")]
    usage = run_json_report("usage", snapshot=snapshot)
    assert get_workload(usage, "web")["measured"] == {"cpu": "100m", "memory": "1800Mi"}
    assert list_causes(usage) == ["over-reserved"]
    assert "up to 1.9 requests.cpu: Deployment/web 1.9. That is from one sample" in str(usage)
    assert "Deployment/web 2 2 100m 2Gi 1800Mi 5 more 4 (4 cpu)" in run_cli("usage", snapshot=snapshot).unwrapped_stdout


def test_workload_with_partial_metrics_is_not_over_reserved():
    usage = run_json_report(
        "usage", snapshot=[*build_over_reserved_snapshot(), build_pod_metrics("web-0", "900m", "1Gi")]
    )
    assert (get_workload(usage, "web")["measured"], usage["findings"]) == (None, [])


def test_metrics_columns_are_omitted_without_metrics():
    result = run_cli("usage", snapshot=build_over_reserved_snapshot())
    assert "WORKLOAD PODS CPU MEMORY CAN ADD" in result.unwrapped_stdout
    assert "sample" not in result.stdout + result.stderr


def test_workload_missing_pods_is_error_naming_quota():
    web = build_deployment(replicas=3)
    usage = run_json_report(
        "usage", snapshot=[build_quota_with_status({"pods": 2}, {"pods": 2}), web, *build_owned_pods(web, 2)]
    )
    finding = get_finding(usage, "exceeded-quota")
    assert (finding["severity"], finding["responsible"], usage["exit"]) == (
        "error",
        ["ResourceQuota/compute"],
        0,
    )


def test_headroom_includes_injected_container_from_replica_failure(namespace):
    namespace.create(build_quota({"requests.cpu": "300m"}))
    with SidecarInjector(namespace, build_container("proxy", cpu="250m")):
        namespace.create(build_deployment(cpu="100m"))
        wait_until(lambda: "ReplicaFailure" in str(namespace.get("Deployment", "web")["status"]))
        usage = run_json_report("usage", namespace=namespace, user="viewer")
    assert (get_workload(usage, "web")["replicasThatFit"], list_causes(usage, "error")) == (
        0,
        ["exceeded-quota"],
    )


def test_deployment_created_paused_has_no_error(namespace):
    namespace.create(build_quota({"pods": 0}), build_deployment(fields={"paused": True}))
    assert list_causes(run_json_report("usage", namespace=namespace), "error") == []


def test_claim_referenced_by_idle_workload_is_not_reclaimable():
    workloads = (
        build_cron_job(spec=build_pvc_volumes("nightly")),
        build_deployment(replicas=0, spec=build_pvc_volumes("asleep")),
        build_pod(),
    )
    claims = map(build_pvc, ("nightly", "asleep", "orphan"))
    snapshot = [
        build_quota_with_status({"requests.storage": "9Gi"}, {"requests.storage": "3Gi"}),
        *workloads,
        *claims,
    ]
    assert join_messages(run_json_report("usage", snapshot=snapshot), "reclaimable").endswith(
        ": PersistentVolumeClaim/orphan."
    )


def test_text_lists_most_exceeded_key_first():
    hard = {"limits.cpu": 9, "limits.memory": "9Gi", "pods": 9, "requests.cpu": 2}
    web = build_deployment(replicas=10, limits={"cpu": "1", "memory": "1Gi"})
    text = run_cli("usage", snapshot=[build_quota_with_status(hard, dict.fromkeys(hard, 0)), web]).unwrapped_stdout
    assert text.partition("ResourceQuota/compute limits ")[2].startswith("requests.cpu to 2, and 10 is needed")
