"""What only a server can show: duplicate creates, miscounts, races, and that a pasted error's fixes work."""

import pytest

from kubectl_quota import api
from tests.support.builders import (
    build_container,
    build_deployment,
    build_job,
    build_limit_range,
    build_object,
    build_pod,
    build_quota,
)
from tests.support.cli_runner import explain_stdin, run_explain, run_fix_command
from tests.support.control_plane.server import wait_until
from tests.support.reports import get_first_finding, get_single_error, join_finding_text
from tests.support.waits import wait_for_pod_count, wait_for_rejection_event


def wait_for_rejection(namespace, obj, dry_run=True):
    """Return the server's message once it refuses `obj`."""

    def get_message():
        status, body = namespace.try_create(obj, dry_run=dry_run)
        return status == 403 and body["message"]

    return wait_until(get_message)


TWO_CONTAINERS = {
    "containers": [build_container("a", cpu="1", limits={"cpu": 3}), build_container("b", cpu="1", limits={"cpu": 4})]
}


@pytest.mark.parametrize(
    ("policy", "pod", "action"),
    [
        (build_quota({"cpu": 1, "limits.memory": "1Gi"}), build_pod(), "add defaults"),
        (build_limit_range(min={"cpu": "150m"}), build_pod(cpu="20m"), "relax the limit range"),
        (build_limit_range(max={"cpu": 2}), build_pod(spec=TWO_CONTAINERS), "relax the limit range"),
        (build_limit_range(type="Pod", max={"cpu": 5}), build_pod(spec=TWO_CONTAINERS), "relax the limit range"),
        (
            build_limit_range(min={"cpu": "200m"}, maxLimitRequestRatio={"cpu": 2}),
            build_pod(cpu="300m", limits={"cpu": 1}),
            "relax the limit range",
        ),
    ],
)
def test_policy_fix_for_pasted_error_admits_pod(namespace, policy, pod, action):
    namespace.create(policy)
    finding = get_single_error(explain_stdin(wait_for_rejection(namespace, pod), namespace=namespace))
    run_fix_command(namespace, finding, action)
    assert wait_until(lambda: namespace.try_create(pod, dry_run=True)[0] == 201)


def test_second_create_at_full_quota_is_already_exists(namespace):
    namespace.create(build_quota({"pods": 1}), build_pod())
    finding = get_single_error(explain_stdin(wait_for_rejection(namespace, build_pod()), namespace=namespace))
    assert (finding["cause"], [fix["command"] for fix in finding["fixes"]]) == ("already-exists", [None])


def test_usage_of_failed_creates_is_no_reason_for_increase(namespace):
    namespace.create(build_quota({"pods": 2}), build_pod())
    wait_for_rejection(namespace, build_pod(), dry_run=False)  # the server counts each conflict
    message = wait_for_rejection(namespace, build_pod("other"))
    finding = get_single_error(explain_stdin(message, namespace=namespace))
    assert "counts 2 pods, but the objects that exist add up to 1" in join_finding_text(finding)
    assert [fix["action"] for fix in finding["fixes"]] == ["wait"]


def test_quota_used_by_running_job_is_a_wait_without_rollback(namespace):
    namespace.create(build_quota({"requests.cpu": 2}), build_deployment(cpu="500m"), build_job(cpu="1500m"))
    wait_for_pod_count(namespace, 2)
    namespace.apply(build_deployment(cpu="600m"))
    wait_for_rejection_event(namespace, "ReplicaSet")
    finding = get_first_finding(run_explain(namespace, "deploy/web"))
    assert (finding["cause"], finding["severity"]) == ("waits-for-quota", "warning")
    assert "Job/migrate" in finding["message"]
    assert [fix["action"] for fix in finding["fixes"]] == ["retry", "raise the quota"]


def test_pods_created_between_two_reads_do_not_hide_deficit(namespace):
    deployment = build_deployment(replicas=3)
    deployment["spec"]["template"]["spec"]["serviceAccountName"] = "late"
    namespace.create(build_quota({"pods": 2}), deployment)
    wait_for_rejection_event(namespace, "ReplicaSet", "service account")

    with api.connect(namespace.control_plane.kubeconfig, "viewer") as source:
        execute_queries = source.execute_queries

        def execute_then_create_pods(batch, cache):
            execute_queries(batch, cache)
            source.execute_queries = execute_queries
            namespace.create(build_object("v1", "ServiceAccount", "late"))
            wait_for_pod_count(namespace, 2)

        source.execute_queries = execute_then_create_pods
        finding = api.explain_rejections(source, namespace=namespace.name).findings[0]
    assert (finding.code, finding.severity) == ("exceeded-quota", "error")


def test_pod_security_event_is_no_error_once_label_is_removed(namespace):
    def set_level(level):
        labels = {"pod-security.kubernetes.io/enforce": level}
        namespace.patch("Namespace", namespace.name, {"metadata": {"labels": labels}})

    set_level("restricted")
    wait_for_rejection(namespace, build_pod())
    namespace.create(build_quota({"pods": 0}), build_deployment())
    wait_for_rejection_event(namespace, "ReplicaSet", "PodSecurity")
    set_level(None)
    assert get_single_error(run_explain(namespace))["cause"] == "exceeded-quota"
