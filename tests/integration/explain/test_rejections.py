"""Cause each rejection on the control plane, diagnose it live and from a dump, and run the printed fix."""

import re
import uuid
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.builders import (
    build_container,
    build_cron_job,
    build_daemon_set,
    build_deployment,
    build_hpa,
    build_job,
    build_limit_range,
    build_object,
    build_pod,
    build_pod_template,
    build_pvc,
    build_quota,
    build_rolling_update,
    build_stateful_set,
    set_metadata,
)
from tests.support.cli_runner import explain_stdin, run_cli, run_explain, run_fix_command, run_json_report
from tests.support.control_plane.server import wait_until
from tests.support.control_plane.sidecar_injector import SidecarInjector
from tests.support.oracle import list_policy_objects
from tests.support.reports import (
    get_finding,
    get_first_finding,
    get_fix,
    get_owner_chain,
    get_single_error,
    get_workload,
    join_finding_text,
    list_causes,
)
from tests.support.state_builders import format_exceeded_quota
from tests.support.waits import wait_for_pod_count, wait_for_rejection_event

COMPUTE_QUOTA = "ResourceQuota/compute"
WORKLOAD_KINDS = (
    *("Pod", "Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job", "CronJob"),
    *("ReplicationController", "HorizontalPodAutoscaler", "PersistentVolumeClaim", "Event"),
)
RAISE_QUOTA = "raise the quota"


def assert_consistent_error(namespace, *target):
    """Assert that `explain` gives the same error as viewer, as admin, from a dump and without `target`; return it."""
    finding = get_single_error(run_explain(namespace, *target))
    objects = list_policy_objects(namespace, *WORKLOAD_KINDS)
    others = [
        run_explain(namespace, *target, user="admin"),
        run_explain(namespace),
        run_json_report("explain", *target, snapshot=objects),
    ]
    for other in map(get_single_error, others):
        for key in ("cause", "object", "responsible", "resources"):
            assert other[key] == finding[key]
    return finding


def parse_rejected_name(message):
    return re.search(r'"([^"]+)" is forbidden', message)[1]


def build_replica_controller(kind, api_version, selector):
    spec = {"replicas": 3, "selector": selector, "template": build_pod_template("web", cpu="400m")}
    return build_object(api_version, kind, "web", spec)


THREE_POD_WORKLOADS = {
    "deploy": (build_deployment("web", 3, cpu="400m"), "ReplicaSet"),
    "sts": (
        build_stateful_set("web", 3, fields={"podManagementPolicy": "Parallel"}, cpu="400m"),
        "StatefulSet",
    ),
    "job": (build_job("web", {"parallelism": 3, "completions": 3}, cpu="400m"), "Job"),
    "rs": (build_replica_controller("ReplicaSet", "apps/v1", {"matchLabels": {"app": "web"}}), "ReplicaSet"),
    "rc": (build_replica_controller("ReplicationController", "v1", {"app": "web"}), "ReplicationController"),
}


@pytest.mark.parametrize("short_name", THREE_POD_WORKLOADS)
def test_rejected_pod_resolves_to_workload_and_quota_fix_admits_it(namespace, short_name):
    workload, creator = THREE_POD_WORKLOADS[short_name]
    namespace.create(build_quota({"requests.cpu": 1}), workload)
    wait_for_pod_count(namespace, 2)
    name = parse_rejected_name(wait_for_rejection_event(namespace, creator))
    finding = assert_consistent_error(namespace, f"{short_name}/web")
    assert (finding["cause"], finding["object"]) == ("exceeded-quota", f"{workload['kind']}/web")
    assert (finding["responsible"], finding["resources"]) == ([COMPUTE_QUOTA], ["requests.cpu"])
    assert "a pod needs 400m, 200m is free" in join_finding_text(finding)
    finding_by_pod = get_single_error(run_explain(namespace, f"pod/{name}"))
    assert (finding_by_pod["object"], finding_by_pod["responsible"]) == (finding["object"], [COMPUTE_QUOTA])
    run_fix_command(namespace, finding, RAISE_QUOTA)
    wait_for_pod_count(namespace, 3)


def test_daemon_set_quota_fix_admits_one_pod_per_node(namespace):
    namespace.create(build_quota({"pods": 0}), build_daemon_set())
    wait_for_rejection_event(namespace, "DaemonSet")
    nodes = wait_until(lambda: namespace.get("DaemonSet", "agent")["status"]["desiredNumberScheduled"])
    finding = assert_consistent_error(namespace, "ds", "agent")
    assert "so it allows none" in join_finding_text(finding)
    run_fix_command(namespace, finding, RAISE_QUOTA)
    wait_for_pod_count(namespace, nodes)


def create_overdue_cron_job(namespace):
    """Create a CronJob in `namespace` that is due immediately, and then not for a day."""
    now = datetime.now(UTC)
    due = now - timedelta(minutes=2)
    fields = {"timeZone": "Etc/UTC"}
    namespace.create(build_cron_job("report", f"{due.minute} {due.hour} * * *", fields, cpu="400m"))
    last = f"{now - timedelta(hours=1):%Y-%m-%dT%H:%M:%SZ}"
    namespace.patch("CronJob", "report", {"status": {"lastScheduleTime": last}}, "status")


@pytest.mark.parametrize(("hard", "creator"), [("count/jobs.batch", "CronJob"), ("requests.cpu", "Job")])
def test_cron_job_is_reported_for_rejected_job_or_pod(namespace, hard, creator):
    namespace.create(build_quota({hard: 0}))
    create_overdue_cron_job(namespace)
    wait_for_rejection_event(namespace, creator)
    finding = assert_consistent_error(namespace, "cj/report")
    assert (finding["object"], finding["resources"]) == ("CronJob/report", [hard])
    assert get_owner_chain(finding)[1].startswith("Job/report-")
    run_fix_command(namespace, finding, RAISE_QUOTA)
    wait_for_pod_count(namespace, 1)
    assert list_causes(run_explain(namespace), "error") == []


def test_rejected_replica_set_is_reported_with_reclaimable_revisions(namespace_with_kubelet):
    namespace = namespace_with_kubelet
    namespace.create(build_quota({"count/replicasets.apps": 2}), build_deployment())
    for image in ("app:2", "app:3"):
        wait_until(lambda: namespace.get("Deployment", "web")["status"].get("observedGeneration"))
        namespace.patch("Deployment", "web", {"spec": build_deployment(image=image)["spec"]})
        wait_until(lambda: [pod["spec"]["containers"][0]["image"] for pod in namespace.list("Pod")] == ["app:2"])
    name = parse_rejected_name(wait_for_rejection_event(namespace, "Deployment"))
    finding = assert_consistent_error(namespace, f"rs/{name}")
    assert get_owner_chain(finding) == ["Deployment/web", f"ReplicaSet/{name}", COMPUTE_QUOTA]
    assert "1 old ReplicaSet" in get_finding(run_explain(namespace), "reclaimable")["message"]
    run_fix_command(namespace, finding, RAISE_QUOTA)
    wait_until(lambda: len(namespace.list("ReplicaSet")) == 3)


def test_rejected_controller_revision_is_reported_without_event(namespace_with_kubelet):
    namespace = namespace_with_kubelet
    namespace.create(build_quota({"count/controllerrevisions.apps": 1}), build_stateful_set())
    wait_until(lambda: namespace.get("StatefulSet", "db")["status"].get("readyReplicas"))
    namespace.patch("StatefulSet", "db", {"spec": build_stateful_set(image="app:2")["spec"]})
    finding = get_single_error(run_explain(namespace))
    assert finding["resources"] == ["count/controllerrevisions.apps"]
    run_fix_command(namespace, finding, RAISE_QUOTA)
    wait_until(lambda: len(namespace.list("ControllerRevision")) == 2)


def test_rejected_claim_resolves_from_stateful_set_pod_and_pvc(namespace_with_kubelet):
    namespace = namespace_with_kubelet
    namespace.create(build_quota({"requests.storage": "3Gi"}), build_stateful_set("db", 2, "2Gi"))
    wait_for_rejection_event(namespace, "StatefulSet")
    finding = assert_consistent_error(namespace, "sts/db")
    assert get_owner_chain(finding) == ["StatefulSet/db", "PersistentVolumeClaim/data-db-1", COMPUTE_QUOTA]
    for target in ("pod/db-1", "pvc/data-db-1"):
        assert get_single_error(run_explain(namespace, target))["resources"] == ["requests.storage"]
    run_fix_command(namespace, finding, RAISE_QUOTA)
    wait_for_pod_count(namespace, 2)


EPHEMERAL_VOLUME_SPEC = {
    "volumes": [{"name": "tmp", "ephemeral": {"volumeClaimTemplate": {"spec": build_pvc()["spec"]}}}]
}


@pytest.mark.parametrize(
    "controller",
    [build_pod("web", EPHEMERAL_VOLUME_SPEC), build_deployment(spec=EPHEMERAL_VOLUME_SPEC)],
    ids=["pod", "deploy"],
)
def test_rejected_ephemeral_volume_claim_is_reported_for_admitted_pod(namespace, controller):
    namespace.create(build_quota({"requests.storage": "500Mi"}), controller)
    name = parse_rejected_name(wait_for_rejection_event(namespace, "Pod"))
    finding = assert_consistent_error(namespace, f"{controller['kind']}/web")
    assert (finding["object"], finding["resources"]) == (f"{controller['kind']}/web", ["requests.storage"])
    assert get_single_error(run_explain(namespace, f"pvc/{name}"))["object"] == finding["object"]
    run_fix_command(namespace, finding, RAISE_QUOTA)
    wait_until(lambda: namespace.list("PersistentVolumeClaim"), timeout=60)
    assert list_causes(run_explain(namespace)) == ["not-refused"]


def test_only_quota_with_matching_scope_is_responsible(namespace):
    namespace.create(
        build_quota({"pods": 0}, "batch", scopes=["Terminating"]),
        build_quota({"pods": 0}, "main", scopes=["NotTerminating"]),
        build_job(spec={"activeDeadlineSeconds": 600}),
    )
    wait_for_rejection_event(namespace, "Job")
    finding = assert_consistent_error(namespace, "job/migrate")
    assert finding["responsible"] == ["ResourceQuota/batch"]
    assert "sets activeDeadlineSeconds" in join_finding_text(finding)
    assert list_causes(run_explain(namespace, "quota/main")) == ["not-refused"]
    assert get_single_error(run_explain(namespace, "quota/batch"))["object"] == "Job/migrate"


def test_all_exceeded_quotas_are_listed_and_raised(namespace):
    namespace.create(
        build_quota({"pods": 1}, "a"),
        build_quota({"cpu": "100m"}, "b"),
        build_deployment(replicas=2, cpu="100m"),
    )
    wait_for_pod_count(namespace, 1)
    finding = assert_consistent_error(namespace, "deploy/web")
    assert finding["responsible"] == ["ResourceQuota/a", "ResourceQuota/b"]
    run_fix_command(namespace, finding, RAISE_QUOTA)
    wait_for_pod_count(namespace, 2)


def test_quota_increase_covers_all_rejected_workloads(namespace):
    namespace.create(build_quota({"pods": 0}), build_deployment("a", 2), build_deployment("b", 1))
    report = run_explain(namespace)
    assert list_causes(report) == ["exceeded-quota"] * 2
    for finding in report["findings"]:
        run_fix_command(namespace, finding, RAISE_QUOTA)
    wait_for_pod_count(namespace, 3)


LIMIT_RANGE_VIOLATIONS = {
    "limitrange-max": ({"max": {"cpu": "1"}}, {"limits": {"cpu": "2"}}),
    "limitrange-min": ({"min": {"cpu": "100m"}}, {"cpu": "10m"}),
    "limitrange-ratio": ({"default": {"cpu": "1"}, "maxLimitRequestRatio": {"cpu": "2"}}, {"cpu": "10m"}),
    "request-above-limit": ({"default": {"cpu": "500m"}}, {"cpu": "1"}),
}


@pytest.mark.parametrize("cause", LIMIT_RANGE_VIOLATIONS)
def test_responsible_limit_range_is_named_and_resize_fix_admits_pod(namespace, cause):
    bounds, resources = LIMIT_RANGE_VIOLATIONS[cause]
    namespace.create(build_limit_range(**bounds), build_deployment(**resources))
    message = wait_for_rejection_event(namespace, "ReplicaSet", "Error creating")
    finding = assert_consistent_error(namespace, "limits/defaults")
    assert (finding["cause"], finding["responsible"]) == (cause, ["LimitRange/defaults"])
    assert "container app" in join_finding_text(finding)
    assert get_single_error(explain_stdin(message, namespace=namespace, user="viewer"))["object"] == "Deployment/web"
    run_fix_command(namespace, finding, "resize the container")
    wait_for_pod_count(namespace, 1)


@pytest.mark.parametrize("action", ["set what is missing", "add defaults"])
def test_each_must_specify_fix_admits_pod(namespace, action):
    namespace.create(build_quota({"requests.cpu": 1, "limits.memory": "1Gi"}), build_deployment())
    wait_for_rejection_event(namespace, "ReplicaSet")
    finding = assert_consistent_error(namespace, "deploy/web")
    assert (finding["cause"], finding["resources"]) == ("must-specify", ["limits.memory", "requests.cpu"])
    run_fix_command(namespace, finding, action)
    wait_for_pod_count(namespace, 1)


@pytest.mark.parametrize(("hard", "admitted"), [(4, 1), (2, 0)])
def test_injected_container_is_counted_with_or_without_live_pod(namespace, hard, admitted):
    namespace.create(build_quota({"limits.cpu": hard}))
    with SidecarInjector(namespace, build_container("proxy", limits={"cpu": "2"})):
        namespace.create(build_deployment(replicas=2, limits={"cpu": "1"}))
        wait_for_rejection_event(namespace, "ReplicaSet")
        wait_for_pod_count(namespace, admitted)
        finding = assert_consistent_error(namespace, "deploy/web")
        parts = get_workload(run_explain(namespace, "deploy/web"), "web")["podCostParts"]
        added = [part for part in parts if part["resource"] == "limits.cpu" and not part["written"]]
        assert [part["amount"] for part in added] == ["2"]
        assert not admitted or added[0]["container"] == "proxy"
        run_fix_command(namespace, finding, RAISE_QUOTA)
        wait_for_pod_count(namespace, 2)


def test_injected_container_without_resources_is_reported_as_injected(namespace):
    namespace.create(build_quota({"requests.cpu": 1}))
    with SidecarInjector(namespace, build_container("proxy")):
        namespace.create(build_deployment(cpu="100m"))
        wait_for_rejection_event(namespace, "ReplicaSet")
        finding = assert_consistent_error(namespace, "deploy/web")
        assert re.search("proxy.*inject|inject.*proxy", join_finding_text(finding))
        run_fix_command(namespace, finding, "add defaults")
        wait_for_pod_count(namespace, 1)


def test_stuck_rollout_lists_rollback_before_quota_increase(namespace_with_kubelet):
    namespace = namespace_with_kubelet
    namespace.create(build_quota({"requests.cpu": "250m"}), build_deployment(replicas=2, cpu="100m"))
    wait_for_pod_count(namespace, 2)
    namespace.patch("Deployment", "web", {"spec": build_deployment(replicas=2, cpu="200m")["spec"]})
    wait_for_rejection_event(namespace, "ReplicaSet")
    finding = assert_consistent_error(namespace, "deploy/web")
    assert (finding["fixes"][0]["action"], finding["fixes"][-1]["action"]) == ("roll back", RAISE_QUOTA)
    assert re.search(f"requests.cpu from 250m to .*{namespace.name}", get_fix(finding, RAISE_QUOTA)["ask"])
    run_fix_command(namespace, finding, "roll back")
    wait_until(lambda: list_causes(run_explain(namespace)) == ["not-refused"])


def test_current_quota_overrides_stale_replica_failure_condition(namespace):
    namespace.create(build_quota({"requests.cpu": "100m", "pods": 9}), build_deployment(replicas=3, cpu="100m"))
    wait_for_rejection_event(namespace, "ReplicaSet")
    namespace.apply(build_quota({"requests.cpu": 1, "pods": 1}))
    assert assert_consistent_error(namespace, "deploy/web")["resources"] == ["pods"]


@pytest.mark.parametrize("short_name", ["deploy", "sts", "job"])
def test_rejected_pod_resolves_to_workload_without_events(namespace, short_name):
    workload, creator = THREE_POD_WORKLOADS[short_name]
    namespace.create(build_quota({"requests.cpu": 1}), workload)
    wait_for_pod_count(namespace, 2)
    name = parse_rejected_name(wait_for_rejection_event(namespace, creator))
    snapshot = [obj for obj in list_policy_objects(namespace, *WORKLOAD_KINDS) if obj["kind"] != "Event"]
    finding = get_single_error(run_json_report("explain", f"pod/{name}", snapshot=snapshot))
    assert (finding["object"], finding["responsible"]) == (f"{workload['kind']}/web", [COMPUTE_QUOTA])


def test_backoff_with_available_quota_is_note_and_retry_creates_pod(namespace):
    namespace.create(build_quota({"pods": 0}), build_deployment())
    wait_for_rejection_event(namespace, "ReplicaSet")
    # The controller may retry at any time, so the intermediate state is built as a snapshot.
    other_objects = [obj for obj in list_policy_objects(namespace, *WORKLOAD_KINDS) if obj["kind"] != "ResourceQuota"]
    namespace.apply(build_quota({"pods": 1}))
    quota = namespace.get("ResourceQuota", "compute")
    quota["status"]["used"]["pods"] = "0"
    finding = get_first_finding(run_json_report("explain", "deploy/web", snapshot=[*other_objects, quota]))
    assert (finding["cause"], finding["severity"]) == ("backing-off", "note")
    run_fix_command(namespace, finding, "retry now")
    wait_for_pod_count(namespace, 1)
    wait_until(lambda: "kubectl-quota/retry" in namespace.list("ReplicaSet")[0]["metadata"]["annotations"])


def test_quota_used_by_terminating_pod_reports_throttled(namespace_with_kubelet):
    namespace = namespace_with_kubelet
    namespace.create(build_quota({"pods": 1}), build_deployment(annotations={"fake-kubelet/stop-seconds": "inf"}))
    wait_until(lambda: namespace.get("Deployment", "web")["status"].get("readyReplicas"))
    namespace.delete("Pod", namespace.list("Pod")[0]["metadata"]["name"])
    wait_for_rejection_event(namespace, "ReplicaSet")
    wait_until(lambda: not namespace.get("Deployment", "web")["status"].get("replicas"))
    finding = get_first_finding(run_explain(namespace, "deploy/web"))
    assert (finding["cause"], finding["severity"]) == ("rollout-throttled", "warning")
    assert "1 terminating pod" in finding["message"]


def test_healthy_workload_under_full_quota_reports_not_refused(namespace):
    namespace.create(build_deployment(replicas=2), build_hpa(minimum=2))
    wait_until(lambda: namespace.get("Deployment", "web")["status"].get("updatedReplicas") == 2)
    namespace.create(build_quota({"pods": 2, "requests.cpu": 1}))
    name = namespace.list("Pod")[0]["metadata"]["name"]
    for target in ([], ["deploy/web"], ["hpa/web"], [f"pod/{name}"], ["quota/compute"]):
        assert list_causes(run_explain(namespace, *target)) == ["not-refused"]


@pytest.mark.parametrize("user", ["viewer", "admin"])
@pytest.mark.parametrize(
    ("spec", "expected_hint"),
    [
        ({"serviceAccountName": "nobody"}, "ServiceAccount"),
        ({"priorityClassName": "none"}, "priorityclasses"),
    ],
)
def test_non_quota_rejection_names_no_responsible_quota(namespace, spec, expected_hint, user):
    namespace.create(build_quota({"pods": 5}), build_deployment(spec=spec))
    wait_for_rejection_event(namespace, "ReplicaSet")
    finding = get_single_error(run_explain(namespace, "deploy/web", user=user))
    assert (finding["cause"], finding["resources"], finding["responsible"]) == ("not-quota", [], [])
    assert expected_hint in join_finding_text(finding)


def test_arbitrary_owner_kind_resolves_to_its_workloads(namespace):
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "operator"}
    owner["uid"] = namespace.create(build_object("v1", "ConfigMap", "operator"))["metadata"]["uid"]
    workload = build_deployment()
    workload["metadata"]["ownerReferences"] = [owner]
    namespace.create(build_quota({"pods": 0}), workload)
    finding = get_single_error(run_explain(namespace, "cm/operator"))
    assert get_owner_chain(finding)[:2] == ["ConfigMap/operator", "Deployment/web"]


def test_all_namespaces_flag_reports_rejected_workload(namespace):
    name = f"web-{uuid.uuid4().hex[:6]}"
    namespace.create(build_quota({"pods": 0}), build_deployment(name))
    report = run_json_report("explain", "-A", "--kubeconfig", namespace.control_plane.kubeconfig)
    assert [finding["object"] for finding in report["findings"] if finding["namespace"] == namespace.name] == [
        f"Deployment/{name}"
    ]


def test_pods_are_not_listed_when_workloads_are_up_to_date(namespace):
    namespace.create(build_quota({"pods": 1}), build_deployment())
    wait_until(lambda: namespace.get("Deployment", "web")["status"].get("updatedReplicas"))
    log = namespace.run_plugin("explain", "-v", "6", user="viewer").stderr
    assert "/resourcequotas" in log
    assert "/pods" not in log


def test_stdin_message_is_evaluated_against_current_quota(namespace):
    namespace.create(build_quota({"requests.cpu": "100m"}))
    error = namespace.run_kubectl("create", "-f", "-", stdin=[build_pod(cpu="300m")]).stderr
    run_fix_command(
        namespace,
        get_single_error(namespace.run_plugin_json("explain", "-", stdin=error, user="viewer")),
        RAISE_QUOTA,
    )
    wait_until(lambda: "would admit it now" in get_first_finding(explain_stdin(error, namespace=namespace))["message"])
    assert namespace.try_create(build_pod(cpu="300m"))[0] == 201


def restrict_viewer_role(namespace, resources):
    """Replace the viewer's role with one that may only list `resources`, and wait until it applies."""
    rules = [{"apiGroups": ["", "apps"], "resources": resources, "verbs": ["list"]}]
    binding = namespace.get("RoleBinding", "viewer")
    namespace.delete("RoleBinding", "viewer")
    role = {"apiGroup": binding["roleRef"]["apiGroup"], "kind": "Role", "name": "narrow"}
    subjects = binding["subjects"]
    namespace.create(
        build_object(binding["apiVersion"], "Role", "narrow") | {"rules": rules},
        build_object(binding["apiVersion"], "RoleBinding", "narrow") | {"roleRef": role, "subjects": subjects},
    )
    path = f"/api/v1/namespaces/{namespace.name}"
    expected = {f"{path}/events": 200, f"{path}/pods": 403}
    wait_until(
        lambda: all(
            namespace.control_plane.send_request("GET", url, token="viewer")[0] == expected[url] for url in expected
        )
    )


def test_forbidden_pod_list_uses_events_and_reports_gap(namespace):
    namespace.create(build_quota({"pods": 0}), build_deployment())
    wait_for_rejection_event(namespace, "ReplicaSet")
    restrict_viewer_role(namespace, ["resourcequotas", "events", "deployments", "replicasets"])
    report = run_explain(namespace, "deploy/web")
    assert (get_single_error(report)["object"], get_single_error(report)["responsible"]) == (
        "Deployment/web",
        [COMPUTE_QUOTA],
    )
    assert "forbidden" in [gap["cause"] for gap in report["gaps"]]


def test_stdin_message_is_explained_when_quotas_are_forbidden(namespace):
    restrict_viewer_role(namespace, ["events"])
    report = explain_stdin(format_exceeded_quota("p", "pods", 1, 2, 2), namespace=namespace, user="viewer")
    assert (report["exit"], list_causes(report)) == (0, ["exceeded-quota"])
    assert "could not compare with the live quota" in report["gaps"][0]["message"]
    assert run_cli("explain", namespace=namespace, user="viewer").exit_code == 2


def test_job_past_deadline_keeps_its_quota_rejection(namespace):
    namespace.create(build_quota({"requests.cpu": 1}), build_job(fields={"activeDeadlineSeconds": 1}, cpu="2"))
    wait_until(lambda: "'Failed'" in str(namespace.get("Job", "migrate")["status"]))
    finding = assert_consistent_error(namespace, "job/migrate")
    assert finding["message"].startswith("Job/migrate failed before it could create a pod")
    assert '"requests.cpu":"2"' in get_fix(finding, RAISE_QUOTA)["command"]
    namespace.delete("ResourceQuota", "compute")
    finding = get_first_finding(run_explain(namespace, "job/migrate"))
    assert (finding["severity"], [fix["action"] for fix in finding["fixes"]]) == ("note", ["run it again"])
    assert finding["details"][0].endswith("That quota has been deleted since, so try again.")


def test_unrecognized_rejection_is_quoted_as_not_quota(namespace):
    namespace.create(build_quota({"pods": 9}), build_stateful_set("a" * 55))
    wait_for_rejection_event(namespace, "StatefulSet", "63 characters")
    finding = assert_consistent_error(namespace)
    assert (finding["cause"], finding["fixes"]) == ("not-quota", [])
    assert "63 characters" in finding["message"]


def test_stateful_set_within_min_ready_seconds_reports_not_refused(namespace_with_kubelet):
    namespace_with_kubelet.create(
        build_quota({"pods": 9}), build_stateful_set(replicas=2, fields={"minReadySeconds": 600})
    )
    wait_until(lambda: namespace_with_kubelet.get("StatefulSet", "db")["status"].get("readyReplicas"))
    assert list_causes(run_explain(namespace_with_kubelet)) == ["not-refused"]


def test_limit_range_fix_patches_min_and_max(namespace):
    bounds = build_limit_range(min={"cpu": "100m"}, max={"memory": "1Gi"})
    namespace.create(bounds, build_deployment(cpu="50m", limits={"memory": "2Gi"}))
    wait_for_rejection_event(namespace, "ReplicaSet")
    run_fix_command(namespace, get_first_finding(run_explain(namespace)), "relax the limit range")
    wait_for_pod_count(namespace, 1)


def test_rollback_fix_restores_recreate_deployment_without_pods(namespace_with_kubelet):
    namespace, recreate = namespace_with_kubelet, {"strategy": {"type": "Recreate"}}
    namespace.apply(build_quota({"requests.cpu": 1}), build_deployment(fields=recreate, cpu="100m"))
    wait_for_pod_count(namespace, 1)
    namespace.apply(build_deployment(fields=recreate, cpu="2"))
    wait_for_rejection_event(namespace, "ReplicaSet")
    run_fix_command(namespace, get_single_error(run_explain(namespace)), "roll back")
    wait_for_pod_count(namespace, 1)


def test_rollout_with_unready_pod_is_not_predicted_to_finish(namespace_with_kubelet):
    namespace = namespace_with_kubelet
    namespace.apply(build_quota({"requests.cpu": 1}), build_deployment(replicas=2, cpu="400m"))
    wait_until(lambda: namespace.get("Deployment", "web")["status"].get("readyReplicas") == 2)
    namespace.apply(
        build_deployment("web", 2, build_rolling_update(1, 1), cpu="400m", annotations={"fake-kubelet/ready": "false"})
    )
    wait_until(lambda: sum("annotations" in pod["metadata"] for pod in namespace.list("Pod")) == 1)
    finding = get_first_finding(run_explain(namespace))
    assert "only as new ones become Ready" in join_finding_text(finding)
    assert "will finish" not in join_finding_text(finding)
    assert "fake-kubelet/ready" in namespace.run_shell(get_fix(finding, "find out why")["command"]).stdout


def test_stateful_set_pod_below_partition_uses_old_template(namespace_with_kubelet):
    namespace, partition = namespace_with_kubelet, {"updateStrategy": {"rollingUpdate": {"partition": 3}}}
    namespace.apply(build_quota({"requests.cpu": 1}), build_stateful_set(replicas=2, cpu="400m"))
    wait_until(lambda: namespace.get("StatefulSet", "db")["status"].get("readyReplicas") == 2)
    namespace.apply(build_stateful_set(replicas=3, fields=partition, cpu="100m"))
    wait_for_rejection_event(namespace, "StatefulSet", "requested: requests.cpu=400m")
    assert "a pod needs 400m, 200m is free" in join_finding_text(get_single_error(run_explain(namespace)))


def test_tenant_all_namespaces_message_names_only_readable_namespace(namespace):
    finding = get_first_finding(run_explain(namespace, "-A"))
    assert finding["message"] == f"Nothing in namespace {namespace.name} is being refused."


def test_injected_container_is_added_to_default_until_limit_range_changes(namespace):
    namespace.create(build_quota({"requests.cpu": "300m"}), build_limit_range(defaultRequest={"cpu": "250m"}))
    written = namespace.get("LimitRange", "defaults")["metadata"]["managedFields"][0]["time"]
    wait_until(lambda: f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}" > written)
    with SidecarInjector(namespace, build_container("proxy", cpu="100m")):
        namespace.create(build_deployment())
        wait_for_rejection_event(namespace, "ReplicaSet")
        assert "a pod needs 350m" in join_finding_text(assert_consistent_error(namespace, "deploy/web"))
        namespace.patch("LimitRange", "defaults", {"spec": build_limit_range(defaultRequest={"cpu": "50m"})["spec"]})
        assert get_first_finding(run_explain(namespace, "deploy/web"))["severity"] == "note"


def test_viewer_infers_default_storage_class_from_rejection(namespace):
    name = f"gold-{uuid.uuid4().hex[:6]}"
    key = f"{name}.storageclass.storage.k8s.io/requests.storage"
    gold = build_object("storage.k8s.io/v1", "StorageClass", name) | {"provisioner": "example.com/none"}
    namespace.create(
        set_metadata(gold, {"storageclass.kubernetes.io/is-default-class": "true"}), build_quota({key: "5Gi"})
    )
    namespace.create(build_stateful_set(storage="10Gi"))
    wait_for_rejection_event(namespace, "StatefulSet")
    finding = get_single_error(run_explain(namespace, "sts/db"))
    assert (finding["cause"], finding["resources"]) == ("exceeded-quota", [key])
    run_fix_command(namespace, finding, RAISE_QUOTA)
    wait_for_pod_count(namespace, 1)


def test_rejected_claim_is_not_reported_as_pod_mutation(namespace):
    namespace.create(
        build_limit_range(type="PersistentVolumeClaim", max={"storage": "5Gi"}),
        build_stateful_set(storage="9Gi"),
    )
    wait_for_rejection_event(namespace, "StatefulSet")
    finding = assert_consistent_error(namespace, "sts/db")
    assert ("admission has changed" in join_finding_text(finding), bool(finding["fixes"])) == (False, True)


def test_stale_pod_security_rejection_does_not_hide_exceeded_quota(namespace):
    def set_pod_security_level(level):
        namespace.patch(
            "Namespace",
            namespace.name,
            {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": level}}},
        )

    set_pod_security_level("restricted")
    wait_until(lambda: namespace.try_create(build_pod(), dry_run=True)[0] == 403)
    namespace.create(build_quota({"pods": 0}), build_deployment())  # no pod can appear between two reads
    wait_for_rejection_event(namespace, "ReplicaSet", "PodSecurity")
    assert get_single_error(run_explain(namespace))["cause"] == "not-quota"
    set_pod_security_level("baseline")
    assert get_single_error(run_explain(namespace))["cause"] == "exceeded-quota"


def test_admin_request_names_every_rejected_workload(namespace):
    namespace.create(build_quota({"pods": 0}), build_deployment("a"), build_deployment("b"))
    wait_until(lambda: str(namespace.list("Deployment")).count("'ReplicaFailure'") == 2)
    request = get_fix(get_first_finding(run_explain(namespace)), RAISE_QUOTA)["ask"]
    assert "Deployment/a and Deployment/b need it." in request


def test_overcommitted_quota_message_counts_existing_pods(namespace):
    namespace.create(build_quota({"pods": 3}), build_pod(), build_deployment(replicas=3))
    wait_for_pod_count(namespace, 3)
    namespace.patch("ResourceQuota", "compute", {"spec": {"hard": {"pods": "1"}}})
    wait_until(lambda: namespace.get("ResourceQuota", "compute")["status"]["hard"] == {"pods": "1"})
    assert "and has 2, and no more fit" in get_single_error(run_explain(namespace))["message"]


def test_stateful_set_fix_has_no_scale_command(namespace_with_kubelet):
    namespace_with_kubelet.apply(build_quota({"pods": 2}), build_stateful_set(replicas=3))
    wait_for_rejection_event(namespace_with_kubelet, "StatefulSet")
    assert get_fix(get_single_error(run_explain(namespace_with_kubelet)), "run fewer pods")["command"] is None


def test_helm_managed_rollback_fix_has_no_rollout_undo_command(namespace_with_kubelet):
    release = {"meta.helm.sh/release-name": "shop"}
    namespace_with_kubelet.apply(build_quota({"requests.cpu": 1}), set_metadata(build_deployment(cpu="100m"), release))
    wait_for_pod_count(namespace_with_kubelet, 1)
    namespace_with_kubelet.apply(set_metadata(build_deployment(cpu="2"), release))
    wait_for_rejection_event(namespace_with_kubelet, "ReplicaSet")
    rollback = get_fix(get_single_error(run_explain(namespace_with_kubelet)), "roll back")
    assert rollback["command"] is None
    assert "helm history shop" in rollback["summary"]
