"""Causes other than a small quota, harm without a rejection, and the selection and grouping of findings."""

import pytest

from tests.support.builders import (
    build_deployment,
    build_job,
    build_limit_range,
    build_object,
    build_pod,
    build_pod_spec,
    build_quota,
    build_stateful_set,
    set_metadata,
    set_namespace,
    set_owner,
)
from tests.support.cli_runner import explain_snapshot, explain_stdin, run_cli
from tests.support.reports import get_finding, get_first_finding, get_single_error, join_finding_text, list_causes
from tests.support.state_builders import (
    build_deployment_tree,
    build_owned_pods,
    build_single_key_quota,
    build_warning_event,
    format_exceeded_quota,
)

REFUSED_WEB = build_deployment_tree(build_deployment(cpu=1), 0)
UNSCHEDULABLE = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}


def list_actions(finding):
    return [fix["action"] for fix in finding["fixes"]]


def build_job_with_pod(pod_status, **pod_fields):
    job = build_job("batch", **pod_fields) | {"status": {"active": 1}}
    return [job, build_owned_pods(job, 1, **pod_fields)[0] | {"status": pod_status}]


@pytest.mark.parametrize(
    ("names", "expected_action"),
    [
        ([f"ci-token-{number}x" for number in range(6)], "free the quota"),
        (["ca", "db", "tls", "smtp", "oauth", "registry"], "raise the quota"),
    ],
)
def test_leaked_objects_replace_increase(names, expected_action):
    snapshot = [build_single_key_quota(6, 6, "secrets"), *(build_object("v1", "Secret", name) for name in names)]
    report = explain_stdin(
        format_exceeded_quota("new", "secrets", 1, 6, 6, "secrets"), snapshot=set_namespace(snapshot)
    )
    assert list_actions(get_single_error(report)) == [expected_action]
    assert ("Secret/ci-token-* (all 6)" in str(report)) == (expected_action == "free the quota")


@pytest.mark.parametrize(("pending_cpu", "is_enough"), [("2", True), ("100m", False)])
def test_unschedulable_pod_replaces_increase_if_it_frees_enough(pending_cpu, is_enough):
    holder = build_job_with_pod({"phase": "Pending", "conditions": [UNSCHEDULABLE]}, cpu=pending_cpu)
    report = explain_snapshot([build_single_key_quota(2, 2), *holder, *REFUSED_WEB], "deploy/web")
    actions = list_actions(get_single_error(report))
    assert ("free the quota" in actions, "raise the quota" in actions) == (is_enough, not is_enough)
    assert "1 unschedulable pod" in get_finding(report, "reclaimable")["message"]


def test_terminating_pod_of_other_workload_is_a_wait():
    pod = build_pod("old", cpu=2)
    pod["metadata"] |= {"deletionTimestamp": "2099-01-01T00:00:00Z", "deletionGracePeriodSeconds": 30}
    finding = get_first_finding(explain_snapshot([build_single_key_quota(2, 2), pod, *REFUSED_WEB], "deploy/web"))
    assert (finding["cause"], finding["severity"]) == ("waits-for-quota", "warning")
    assert "Pod/old" in finding["message"]


def test_stateful_set_with_complete_status_is_refused_its_missing_ordinal():
    stateful_set = build_stateful_set(replicas=2, cpu=1) | {"status": {"replicas": 2, "updatedReplicas": 2}}
    event = build_warning_event(stateful_set, format_exceeded_quota("db-0", "requests.cpu", 1, 2, 2))
    _, *pods = build_owned_pods(stateful_set, 3, {"app": "db"}, cpu=1)
    finding = get_single_error(explain_snapshot([build_single_key_quota(2, 2), stateful_set, *pods, event]))
    assert (finding["cause"], finding["object"]) == ("exceeded-quota", "StatefulSet/db")


def build_oom_killed_tree(limit_ranger_note, is_ready):
    *owners, pod = build_deployment_tree(build_deployment(limits={"memory": "96Mi"}))
    killed = {"name": "app", "lastState": {"terminated": {"reason": "OOMKilled"}}}
    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": str(is_ready)}]}
    annotations = {"kubernetes.io/limit-ranger": f"LimitRanger plugin set: {limit_ranger_note} for container app"}
    pod = set_metadata(pod, annotations) | {"status": status | {"containerStatuses": [killed]}}
    return [build_limit_range(default={"memory": "96Mi"}), *owners, pod]


@pytest.mark.parametrize("target", [(), ("deploy/web",), ("limits/defaults",)])
@pytest.mark.parametrize(("is_ready", "expected_severity"), [(False, "error"), (True, "warning")])
def test_oom_kill_at_default_limit_names_limit_range(target, is_ready, expected_severity):
    (finding,) = explain_snapshot(build_oom_killed_tree("memory limit", is_ready), *target)["findings"]
    assert (finding["cause"], finding["severity"]) == ("oom-default-limit", expected_severity)
    assert "default of 96Mi from LimitRange/defaults" in finding["message"]


def test_oom_kill_at_own_limit_is_not_reported():
    assert list_causes(explain_snapshot(build_oom_killed_tree("memory request", False))) == ["not-refused"]


@pytest.mark.parametrize(("pod_time", "expected_cause"), [("12:01", "not-refused"), ("13:00", "quota-not-enforced")])
def test_quota_without_status_is_unenforced_after_one_resync(pod_time, expected_cause):
    quota, pod = build_quota({"pods": 1}), build_pod()
    quota["metadata"]["creationTimestamp"] = "2026-01-01T12:00:00Z"
    pod["metadata"]["creationTimestamp"] = f"2026-01-01T{pod_time}:00Z"
    assert list_causes(explain_snapshot([quota, pod], "quota/compute")) == [expected_cause]


@pytest.mark.parametrize(
    ("limits", "expected_cause"), [(None, "unbounded-resource"), ({"ephemeral-storage": "1Gi"}, "not-refused")]
)
def test_pod_without_storage_limit_escapes_quota(limits, expected_cause):
    quota = build_single_key_quota("3Gi", key="limits.ephemeral-storage")
    assert list_causes(explain_snapshot([quota, *build_deployment_tree(build_deployment(limits=limits))])) == [
        expected_cause
    ]


@pytest.mark.parametrize(("has_claim", "expected_cause"), [(False, "exceeded-quota"), (True, "not-refused")])
def test_refused_device_claim_is_traced_to_deployment(has_claim, expected_cause):
    spec = build_pod_spec() | {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": "gpu"}]}
    *owners, pod = build_deployment_tree(build_deployment(spec=spec))
    devices = {"devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": "gpu.example"}}]}}
    claim = set_owner(build_object("resource.k8s.io/v1", "ResourceClaim", "web-gpu-x2k9q", devices), pod)
    snapshot = [
        build_single_key_quota(1, 1, "gpu.example.deviceclass.resource.k8s.io/devices"),
        build_object("resource.k8s.io/v1", "ResourceClaimTemplate", "gpu", {"spec": devices}),
        *owners,
        pod | {"status": {"phase": "Pending"}},
        *[claim] * has_claim,
    ]
    assert list_causes(explain_snapshot(snapshot)) == [expected_cause]


@pytest.mark.parametrize(
    ("reason", "expected_severity"),
    [
        ("insufficient unused quota for cpu in flavor a", "warning"),
        ("resource cpu unavailable in ClusterQueue", "error"),
    ],
)
def test_suspended_job_names_kueue_and_its_reason(reason, expected_severity):
    job = set_metadata(build_job(fields={"suspend": True}), labels={"kueue.x-k8s.io/queue-name": "team"})
    workload = build_object("kueue.x-k8s.io/v1beta2", "Workload", "job-migrate-1a2b3")
    event = build_warning_event(workload, f"couldn't assign flavors to pod set main: {reason}", "Pending")
    for target in ((), ("job/migrate",)):
        (finding,) = explain_snapshot([job, event], *target)["findings"]
        assert (finding["cause"], finding["severity"]) == ("not-quota", expected_severity)
        assert "LocalQueue/team" in finding["message"]
        assert reason in join_finding_text(finding)


def build_release(name, workload_count):
    annotations = {"meta.helm.sh/release-name": name}
    deployments = (build_deployment(f"{name}-{index}", cpu="300m") for index in range(workload_count))
    return [*build_deployment_tree(set_metadata(deployment, annotations), 0) for deployment in deployments]


FULL_NAMESPACE = [build_single_key_quota(2, 2), *build_release("shop", 2), *build_release("blog", 28)]


def test_release_selects_its_own_findings_with_an_increase_for_all():
    findings = explain_snapshot(FULL_NAMESPACE, "--release", "shop")["findings"]
    assert [finding["object"] for finding in findings] == ["Deployment/shop-0", "Deployment/shop-1"]
    assert "requests.cpu to 11 " in join_finding_text(findings[0])


def test_unknown_release_exits_2_with_nearest_name():
    result = run_cli("explain", "--release", "shpo", snapshot=set_namespace(FULL_NAMESPACE))
    assert (result.exit_code, "nearest names are shop" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("flags", "expected_exit_code"),
    [((), 0), (("error",), 1), (("exceeded-quota",), 1), (("must-specify",), 0), (("exceded-quota",), 2)],
)
def test_fail_on_sets_exit_code(flags, expected_exit_code):
    snapshot = set_namespace([build_single_key_quota(2, 2), *REFUSED_WEB])
    assert (
        run_cli("explain", *(f"--fail-on={flag}" for flag in flags), snapshot=snapshot).exit_code == expected_exit_code
    )


def test_one_shortage_of_many_workloads_is_one_short_message():
    output = run_cli("explain", snapshot=set_namespace(FULL_NAMESPACE)).stdout
    assert output.startswith("30 workloads are refused by ResourceQuota/compute, with 0 of 2 requests.cpu free.")
    assert (output.count("kubectl patch"), len(output.splitlines()) < 30) == (1, True)
