"""Reproductions of public bug reports. Plain objects replace the operators."""

from tests.support.builders import (
    build_container,
    build_cron_job,
    build_custom_resource,
    build_deployment,
    build_job,
    build_limit_range,
    build_object,
    build_service,
    set_metadata,
    set_namespace,
    set_owner,
)
from tests.support.cli_runner import explain_snapshot, explain_stdin, run_cli
from tests.support.reports import (
    get_finding,
    get_first_finding,
    get_fix,
    get_owner_chain,
    get_single_error,
    join_finding_text,
)
from tests.support.state_builders import (
    build_deployment_tree,
    build_quota_with_status,
    build_warning_event,
    format_exceeded_quota,
)

COMPUTE_QUOTA = "ResourceQuota/compute"
CPU_LIMIT_QUOTA = build_quota_with_status({"limits.cpu": 4}, {"limits.cpu": 0})


def render_explain_text(objects, *args):
    return run_cli("explain", *args, snapshot=set_namespace(objects)).unwrapped_stdout


def test_vm_migration_pod_reports_required_and_available_memory():
    machine, key = build_custom_resource("Machine", "vm"), "limits.memory"
    event = build_warning_event(
        machine, format_exceeded_quota("launcher-vm-x2k9q", key, 8858370048, 8858370048, "10Gi")
    )
    finding = get_single_error(
        explain_snapshot([build_quota_with_status({key: "10Gi"}, {key: 8858370048}), machine, event], "machine/vm")
    )
    assert get_owner_chain(finding) == ["Machine/vm", COMPUTE_QUOTA]
    assert "adds 8.25Gi to limits.memory, and 1.75Gi of 10Gi is free" in finding["message"]


def test_deployment_missing_pods_reports_replica_set_and_deficit():
    objects = [
        build_quota_with_status({"pods": 2}, {"pods": 2}),
        *build_deployment_tree(build_deployment(replicas=5), pod_count=2),
    ]
    assert get_owner_chain(get_single_error(explain_snapshot(objects, "deploy/web")))[1] == "ReplicaSet/web-6d4f9c7b8"
    assert "pods to 2, and 5 is needed: over by 3" in render_explain_text(objects, "deploy/web")


def test_knative_revision_resolves_to_container_without_limit():
    revision = build_custom_resource("Revision", "hello")
    objects = [
        CPU_LIMIT_QUOTA,
        revision,
        *build_deployment_tree(set_owner(build_deployment(), revision), pod_count=0),
    ]
    finding = get_single_error(explain_snapshot(objects, "revision/hello"))
    assert get_owner_chain(finding) == ["Revision/hello", "Deployment/web", "ReplicaSet/web-6d4f9c7b8", COMPUTE_QUOTA]
    assert "container app sets no limits.cpu" in finding["message"]


def test_hook_job_without_limits_is_only_error():
    healthy = build_deployment_tree(build_deployment(limits={"cpu": "1"}), pod_count=1)
    finding = get_single_error(explain_snapshot([CPU_LIMIT_QUOTA, *healthy, build_job("hook")]))
    assert (finding["cause"], finding["object"]) == ("must-specify", "Job/hook")


def test_must_specify_names_controller_added_containers():
    workflow = build_custom_resource("Workflow", "train")
    message = 'pods "train-1" is forbidden: failed quota: compute: must specify limits.cpu for: init,wait'
    finding = get_single_error(explain_snapshot([CPU_LIMIT_QUOTA, workflow, build_warning_event(workflow, message)]))
    assert finding["object"] == "Workflow/train"
    assert "Containers init and wait set no limits.cpu" in join_finding_text(finding)
    assert "LimitRange" in join_finding_text(finding)


def test_must_specify_in_forbidden_wrapper_is_not_rbac_error():
    finding = get_first_finding(
        explain_stdin(
            "Forbidden! Service account may have been revoked. "
            'pods "exec-1" is forbidden: failed quota: compute: must specify limits.cpu.'
        )
    )
    assert (finding["cause"], finding["resources"]) == ("must-specify", ["limits.cpu"])
    assert "RBAC is not the cause" in join_finding_text(finding)


def test_sequential_step_containers_are_summed():
    steps = [build_container(f"step-{index}", limits={"cpu": "2"}) for index in range(3)]
    text = render_explain_text([CPU_LIMIT_QUOTA, build_job(spec={"containers": steps})])
    assert "is limited to 6 cpu" in text
    assert all(f"step-{index} 2" in text for index in range(3))


def test_vpa_mutated_limit_is_read_from_rejection():
    key, target = "limits.memory", {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    vpa = build_object("autoscaling.k8s.io/v1", "VerticalPodAutoscaler", "sizer", {"targetRef": target})
    events = [format_exceeded_quota("web-6d4f9c7b8-x2k9q", key, "6Gi", 0, "4Gi")]
    objects = [
        build_quota_with_status({key: "4Gi"}, {key: 0}),
        vpa,
        *build_deployment_tree(build_deployment(limits={"memory": "1Gi"}), 0, events),
    ]
    assert "a pod needs 6Gi" in join_finding_text(get_single_error(explain_snapshot(objects)))
    assert "VerticalPodAutoscaler/sizer" in render_explain_text(objects)


def test_default_limit_below_request_names_limit_range():
    field = "spec.containers[0].resources.requests"
    error = f'{field}: Invalid value: "700m": must be less than or equal to cpu limit'
    finding = get_first_finding(
        explain_stdin(
            f'Pod "p" is invalid: {error}',
            snapshot=set_namespace([build_limit_range(default={"cpu": "500m"})]),
        )
    )
    assert finding["responsible"] == ["LimitRange/defaults"]
    assert "at least the request, 700m cpu" in join_finding_text(finding)


def test_ratio_violation_from_default_reports_minimum_request():
    limit_range = build_limit_range(default={"cpu": "1"}, maxLimitRequestRatio={"cpu": "4"})
    error = "cpu max limit to request ratio per Container is 4, but provided ratio is 100.000000"
    finding = get_first_finding(explain_stdin(f'pods "p" is forbidden: {error}', snapshot=set_namespace([limit_range])))
    assert "from LimitRange/defaults, and must then request at least 250m" in join_finding_text(finding)


def test_acme_solver_below_minimums_reports_owner_and_both_bounds():
    challenge = build_custom_resource("Challenge", "tls")
    message = (
        'pods "solver-x2k9q" is forbidden: [minimum cpu usage per Container is 100m, but request is 10m, '
        "minimum memory usage per Container is 128Mi, but request is 64Mi]"
    )
    objects = [
        build_limit_range(min={"cpu": "100m", "memory": "128Mi"}),
        challenge,
        build_warning_event(challenge, message),
    ]
    for finding in (
        get_single_error(explain_snapshot(objects)),
        get_first_finding(explain_stdin(message, snapshot=set_namespace(objects))),
    ):
        assert (finding["object"], finding["responsible"]) == ("Challenge/tls", ["LimitRange/defaults"])
        assert "at least 100m cpu and 128Mi memory" in join_finding_text(finding)


def test_limit_range_of_other_release_is_named_with_its_manager():
    limit_range = set_metadata(build_limit_range(max={"memory": "1Gi"}), {"meta.helm.sh/release-name": "other"})
    finding = get_single_error(
        explain_snapshot([limit_range, *build_deployment_tree(build_deployment(limits={"memory": "2Gi"}), pod_count=0)])
    )
    assert finding["responsible"] == ["LimitRange/defaults"]
    assert "release other" in join_finding_text(finding)


def test_load_balancer_is_listed_as_node_port_consumer():
    key = "services.nodeports"
    objects = [build_quota_with_status({key: 1}, {key: 1}), build_service("edge", "LoadBalancer")]
    report = explain_stdin(format_exceeded_quota("api", key, 1, 1, 1, "services"), snapshot=set_namespace(objects))
    (row,) = report["namespaces"][0]["quotas"][0]["resources"]
    assert row["consumers"] == [{"object": "Service/edge", "amount": "1"}]


def test_finished_jobs_are_reported_reclaimable_by_cron_job():
    key, hourly, nightly = "count/jobs.batch", build_cron_job("hourly"), build_cron_job("nightly")
    done = {"status": {"conditions": [{"type": "Complete", "status": "True"}]}}
    finished_jobs = [set_owner(build_job(f"hourly-2910456{index}"), hourly) | done for index in range(3)]
    event = build_warning_event(nightly, format_exceeded_quota("nightly-29104570", key, 1, 3, 3, "jobs.batch"))
    report = explain_snapshot([build_quota_with_status({key: 3}, {key: 3}), hourly, nightly, *finished_jobs, event])
    assert get_single_error(report)["object"] == "CronJob/nightly"
    assert "CronJob/hourly" in get_finding(report, "reclaimable")["message"]


def test_critical_priority_class_reports_scope_needs_quota():
    message = "insufficient quota to match these scopes: [{PriorityClass In [system-node-critical]}]"
    workload = build_deployment(spec={"priorityClassName": "system-node-critical"})
    finding = get_single_error(explain_snapshot(build_deployment_tree(workload, 0, [message])))
    assert finding["cause"] == "scope-needs-quota"
    assert '"values":["system-node-critical"]' in get_fix(finding, "add a quota")["command"]


def test_misspelled_quota_key_reports_correct_key():
    key = "fast.storageclass.storage.k8s.io/request.storage"
    message = f'pods "p" is forbidden: status unknown for quota: compute, resources: {key}'
    finding = get_first_finding(
        explain_stdin(message, snapshot=set_namespace([build_quota_with_status({key: "1Gi"}, {})]))
    )
    assert finding["cause"] == "quota-status-unknown"
    assert "fast.storageclass.storage.k8s.io/requests.storage" in join_finding_text(finding)


def test_quota_update_conflict_reports_no_deficit():
    for resource in ("resourcequotas", "clusterresourcequotas.quota.openshift.io"):
        finding = get_first_finding(
            explain_stdin(f'Operation cannot be fulfilled on {resource} "q": the object has been modified')
        )
        assert (finding["cause"], finding["fixes"]) == ("quota-conflict", [])
        assert "The quota is not full" in join_finding_text(finding)


def test_memory_quota_with_milli_suffix_suggests_mebibytes():
    key = "requests.memory"
    live = get_single_error(
        explain_snapshot([build_quota_with_status({key: "512m"}, {key: 0}), build_deployment(memory="64Mi")])
    )
    for finding in (live, get_first_finding(explain_stdin(format_exceeded_quota("p", key, "64Mi", 0, "512m")))):
        assert "512Mi?" in join_finding_text(finding)


def test_zero_quota_managed_by_rancher_names_manager():
    labels = {"resourcequota.management.cattle.io/default-resource-quota": "true"}
    zero_quota = set_metadata(build_quota_with_status({"secrets": 0}, {"secrets": 0}), labels=labels)
    finding = get_first_finding(
        explain_stdin(format_exceeded_quota("tls", "secrets", 1, 0, 0, "secrets"), snapshot=set_namespace([zero_quota]))
    )
    assert "so it allows none. Rancher sets 0" in join_finding_text(finding)
    assert "Rancher" in join_finding_text(finding)


def test_gke_managed_quota_fix_has_no_command():
    key, name = "count/ingresses.networking.k8s.io", "gke-resource-quotas"
    quota_fix = get_fix(
        get_first_finding(explain_stdin(format_exceeded_quota("a", key, 1, 100, 100, "ingresses", name))),
        "raise the quota",
    )
    assert quota_fix["command"] is None
    assert "GKE manages it" in quota_fix["summary"]


def test_exceeded_quota_details_explain_hard_limit_and_no_queueing():
    text = join_finding_text(get_first_finding(explain_stdin(format_exceeded_quota("task", "requests.cpu", 2, 7, 8))))
    assert "does not queue" in text
    assert "`limited` is its hard limit" in text
    assert "allows 4 of that size at once" in text
