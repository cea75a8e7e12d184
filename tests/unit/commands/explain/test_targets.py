import pytest

from tests.support.builders import (
    build_container,
    build_cron_job,
    build_custom_resource,
    build_deployment,
    build_hpa,
    build_job,
    build_limit_range,
    build_pod,
    build_stateful_set,
    set_namespace,
    set_owner,
)
from tests.support.cli_runner import explain_snapshot, run_cli, run_json_report
from tests.support.reports import get_first_finding, get_fix, get_owner_chain, get_single_error, list_causes
from tests.support.state_builders import (
    build_deployment_tree,
    build_quota_with_status,
    build_warning_event,
    format_exceeded_quota,
)

FULL_QUOTA = build_quota_with_status({"pods": 0}, {"pods": 0})
REJECTED_POD = "web-6d4f9c7b8-x2k9q"
SNAPSHOT = [
    build_quota_with_status({"requests.cpu": 1}, {"requests.cpu": "700m"}),
    build_hpa(),
    *build_deployment_tree(
        build_deployment(replicas=3, cpu="350m"),
        2,
        [format_exceeded_quota(REJECTED_POD, "requests.cpu", "350m", "700m", 1)],
    ),
]


def run_explain_text(objects, *args):
    return run_cli("explain", *args, snapshot=set_namespace(objects))


def test_rejected_pod_output_has_headline_then_owner_chain():
    assert run_explain_text(SNAPSHOT, f"pod/{REJECTED_POD}").stdout.splitlines()[:6] == [
        f"Pod/{REJECTED_POD} was never created: ResourceQuota/compute refused it, and would again now.",
        "",
        "HorizontalPodAutoscaler/web      desires 3 replicas",
        "└─ Deployment/web                has 2 of 3 pods",
        "   └─ ReplicaSet/web-6d4f9c7b8   FailedCreate",
        "      └─ ResourceQuota/compute   requests.cpu: a pod needs 350m, 300m is free",
    ]


@pytest.mark.parametrize(
    "target",
    ["deploy/web", "Deployment web", "deployments.v1.apps/web", "rs/web-6d4f9c7b8", "hpa/web", REJECTED_POD, ""],
)
def test_every_target_syntax_yields_same_finding(target):
    finding = get_single_error(explain_snapshot(SNAPSHOT, *target.split()))
    assert (finding["object"], finding["responsible"]) == ("Deployment/web", ["ResourceQuota/compute"])


def test_pod_name_without_event_is_not_reported_as_rejected():
    message = get_single_error(explain_snapshot(SNAPSHOT, "pod/web-6d4f9c7b8-bbbbb"))["message"]
    assert "does not exist. By its name it belongs to Deployment/web" in message


@pytest.mark.parametrize(
    ("workload", "pod"),
    [
        (build_deployment(), "web-5f6d7c8b9-x2k9q"),
        (build_job("shard"), "shard-12-x2k9q"),
        (build_job("j" * 61), "j" * 58 + "x2k9q"),
        (build_stateful_set("db-2"), "db-2-0"),
        (build_cron_job(), "report-29104560-x2k9q"),
    ],
)
def test_generated_pod_name_resolves_to_owner_by_prefix(workload, pod):
    finding = get_first_finding(explain_snapshot([FULL_QUOTA, build_stateful_set("db"), workload], f"pod/{pod}"))
    assert finding["object"] == f"{workload['kind']}/{workload['metadata']['name']}"


@pytest.mark.parametrize(
    ("target", "hint"),
    [
        ("deploy/wbe", "did you mean Deployment/web?"),
        ("deploy/chekout", "did you mean Deployment/checkout?"),
        ("sts/checkout", "did you mean Deployment/checkout?"),
        ("deploy/billing", "it has Deployment/checkout and Deployment/web"),
        ("quota/comptue", "did you mean ResourceQuota/compute?"),
        ("pod/checkout-nonsense", "did you mean Deployment/checkout?"),
    ],
)
def test_unknown_target_error_suggests_similar_names(target, hint):
    result = run_explain_text([*SNAPSHOT, build_deployment("checkout")], target)
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.strip().endswith(hint)


@pytest.mark.parametrize("args", [["deploy/"], ["deploy/a", "b"], ["nonsense/a"], ["deploy/web", "-A"]])
def test_malformed_target_prints_one_line_and_exits_2(args):
    result = run_explain_text(SNAPSHOT, *args)
    assert (result.exit_code, len(result.stderr.splitlines())) == (2, 1)


def test_jobs_of_one_cron_job_yield_one_finding():
    parent = build_cron_job()
    runs = [set_owner(build_job(f"report-2910456{index}"), parent) for index in range(4)]
    for target in ([], ["cj/report"]):
        assert get_single_error(explain_snapshot([FULL_QUOTA, parent, *runs], *target))["object"] == "CronJob/report"


def test_cron_job_with_job_after_rejection_reports_not_refused():
    parent = build_cron_job()
    event = build_warning_event(
        parent, format_exceeded_quota("report-29104560", "count/jobs.batch", 1, 1, 1, "jobs.batch")
    )
    later = set_owner(build_job("report-29104561"), parent, creationTimestamp="2025-01-01T12:01:00Z")
    full = build_quota_with_status({"count/jobs.batch": 1}, {"count/jobs.batch": 1})
    report = explain_snapshot([full, parent, event, later | {"status": {"active": 1}}])
    assert list_causes(report) == ["not-refused"]


def test_paused_deployment_reports_not_refused():
    assert list_causes(explain_snapshot([FULL_QUOTA, build_deployment(fields={"paused": True})])) == ["not-refused"]


def test_custom_resource_whose_pod_now_exists_reports_not_refused():
    run = build_custom_resource("Run", "nightly")
    objects = [
        build_quota_with_status({"pods": 1}, {"pods": 1}),
        run,
        build_warning_event(run, format_exceeded_quota("nightly-pod", "pods", 1, 1, 1)),
    ]
    assert get_single_error(explain_snapshot(objects))["object"] == "Run/nightly"
    assert list_causes(explain_snapshot([*objects, set_owner(build_pod("nightly-pod"), run)])) == ["not-refused"]


def test_custom_owner_chain_resolves_from_any_member():
    pipeline = build_custom_resource("Pipeline", "ci")
    run = set_owner(build_custom_resource("Run", "ci-build"), pipeline)
    objects = [
        FULL_QUOTA,
        pipeline,
        run,
        build_warning_event(run, format_exceeded_quota("ci-build-x2k9q", "pods", 1, 0, 0)),
    ]
    for target in ("pipeline/ci", "run/ci-build", "pod/ci-build-x2k9q", "pod/ci-build-bbbbb"):
        assert get_owner_chain(get_single_error(explain_snapshot(objects, target))) == [
            "Pipeline/ci",
            "Run/ci-build",
            "ResourceQuota/compute",
        ]


def test_unschedulable_pod_reports_not_quota():
    unscheduled = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    finding = get_first_finding(
        explain_snapshot([FULL_QUOTA, build_pod() | {"status": {"conditions": [unscheduled]}}], "pod/p")
    )
    assert (finding["cause"], finding["resources"]) == ("not-quota", [])


@pytest.mark.parametrize(
    ("metadata", "expected_manager"),
    [
        ({"labels": {"resourcequota.management.cattle.io/default-resource-quota": "true"}}, "Rancher"),
        ({"labels": {"capsule.clastix.io/tenant": "oil"}}, "Tenant/oil"),
        ({"labels": {"hnc.x-k8s.io/inherited-from": "org"}}, "namespace org"),
        ({"labels": {"generate.kyverno.io/policy-name": "limits"}}, "policy limits"),
        (
            {"annotations": {"argocd.argoproj.io/tracking-id": "base:/ResourceQuota:shop/x"}},
            "application base",
        ),
        ({"annotations": {"meta.helm.sh/release-name": "base"}}, "release base"),
        (
            {
                "labels": {"helm.toolkit.fluxcd.io/name": "base"},
                "annotations": {"meta.helm.sh/release-name": "base"},
            },
            "HelmRelease/base",
        ),
        ({"name": "gke-resource-quotas"}, "GKE"),
    ],
)
def test_managed_quota_fix_names_manager_and_has_no_command(metadata, expected_manager):
    managed = FULL_QUOTA | {"metadata": FULL_QUOTA["metadata"] | metadata}
    quota_fix = get_fix(get_single_error(explain_snapshot([managed, build_deployment()])), "raise the quota")
    assert quota_fix["command"] is None
    assert expected_manager in quota_fix["summary"]


def test_all_namespaces_report_omits_namespaces_without_findings():
    healthy = [obj for index in range(200) for obj in set_namespace([FULL_QUOTA], f"idle-{index}")]
    report = run_json_report("explain", "-A", snapshot=[*healthy, *set_namespace(SNAPSHOT)])
    assert [namespace_report["name"] for namespace_report in report["namespaces"]] == ["shop"]


def test_namespace_target_diagnoses_whole_namespace():
    assert get_single_error(explain_snapshot(SNAPSHOT, "ns/shop"))["object"] == "Deployment/web"
    assert run_explain_text(SNAPSHOT, "ns/shop", "deploy/web").exit_code == 2


def test_deleted_job_is_explained_from_events():
    finding = get_single_error(
        explain_snapshot(
            [FULL_QUOTA, build_warning_event(build_job(), format_exceeded_quota("migrate-x2k9q", "pods", 1, 0, 0))],
            "job/migrate",
        )
    )
    assert finding["message"].startswith("Job/migrate has been deleted")


def test_paused_deployment_gets_no_template_fix():
    paused = build_deployment_tree(build_deployment(replicas=3, fields={"paused": True}, cpu="350m"), 2)
    actions = [fix["action"] for fix in get_single_error(explain_snapshot([SNAPSHOT[0], *paused]))["fixes"]]
    assert actions == ["raise the quota", "run fewer pods"]


def test_request_above_default_limit_gets_only_resize_fix():
    report = explain_snapshot(
        [
            build_limit_range(max={"cpu": "500m"}),
            *build_deployment_tree(build_deployment(cpu="600m"), pod_count=0),
        ]
    )
    assert {fix["action"] for finding in report["findings"] for fix in finding["fixes"]} == {"resize the container"}


def test_fix_that_includes_quota_increase_prints_admin_request():
    text = run_explain_text(
        [
            build_quota_with_status({"requests.cpu": 1}, {"requests.cpu": 1}),
            *build_deployment_tree(build_deployment(), pod_count=0),
        ]
    ).unwrapped_stdout
    assert "in Deployment/web, and raise requests.cpu to 1100m" in text
    assert "Please raise requests.cpu from 1 to 1.1 " in text


def test_must_specify_lists_missing_resources_per_container():
    compute_quota = build_quota_with_status(
        {"requests.cpu": 1, "limits.memory": "1Gi"}, {"requests.cpu": 0, "limits.memory": 0}
    )
    web = build_deployment(spec={"containers": [build_container("app"), build_container("side", cpu="50m")]})
    message = get_single_error(explain_snapshot([compute_quota, *build_deployment_tree(web, pod_count=0)]))["message"]
    assert "containers app and side set no limits.memory, and container app sets no requests.cpu" in message


def test_chain_state_explains_deficit_when_one_more_pod_fits():
    objects = [
        build_quota_with_status({"requests.cpu": 1}, {"requests.cpu": "400m"}),
        *build_deployment_tree(build_deployment(replicas=3, cpu="400m"), 1),
    ]
    assert get_single_error(explain_snapshot(objects))["chain"][-1]["state"].endswith(
        "600m is free, and all that it still has to create needs 800m"
    )
