import pytest

from tests.support.builders import build_deployment, build_object
from tests.support.cli_runner import (
    run_cli,
    run_json_report,
    run_snapshot_cli,
    run_snapshot_report,
    run_snapshot_whatif,
)
from tests.support.extension_builders import APPLIED_QUOTA_KIND, build_cluster_quota
from tests.support.reports import (
    get_finding,
    get_gap_messages,
    get_quota_consumers,
    get_quota_rows,
    get_workload,
    list_causes,
    list_fix_commands,
)
from tests.support.state_builders import (
    build_deployment_tree,
    build_single_key_quota,
    build_warning_event,
    format_exceeded_quota,
)

TEAM_QUOTA = "ClusterResourceQuota/team"


@pytest.mark.parametrize("kind", [APPLIED_QUOTA_KIND, "ClusterResourceQuota"])
def test_available_quota_subtracts_usage_of_all_projects(kind):
    snapshot = [build_cluster_quota("2", {"shop": 0, "blog": 1500}, kind=kind)]
    report = run_snapshot_whatif(snapshot, build_deployment(replicas=6, cpu="100m"))
    assert get_finding(report, "exceeded-quota")["responsible"] == [TEAM_QUOTA]
    assert get_workload(report, "web")["replicasThatFit"] == 5


def test_usage_reports_other_projects_as_used_elsewhere():
    snapshot = [
        build_cluster_quota("2", {"shop": 200, "blog": 1500}),
        *build_deployment_tree(build_deployment("web", 2, cpu="100m")),
    ]
    report = run_snapshot_report("usage", snapshot=snapshot)
    row = get_quota_rows(report, TEAM_QUOTA)["requests.cpu"]
    assert (row["used"], row["free"], row["usedElsewhere"]) == ("1700m", "300m", "1500m")
    assert get_quota_consumers(report, TEAM_QUOTA)["Deployment/web"] == "200m"
    assert "requests.cpu 0.2 1.7 2 0.3" in run_snapshot_cli("usage", snapshot=snapshot).unwrapped_stdout


@pytest.mark.parametrize(("replicas", "verdict"), [(4, "fits"), (6, "blocked")])
def test_manifests_in_two_projects_share_cluster_quota(replicas, verdict):
    deployment = build_deployment(replicas=replicas, cpu="100m")
    manifests = [deployment | {"metadata": {"name": "web", "namespace": name}} for name in ("shop", "blog")]
    snapshot = [
        build_cluster_quota("1", {"shop": 0, "blog": 0}),
        *(build_object("v1", "Namespace", name) for name in ("shop", "blog")),
    ]
    assert run_json_report("whatif", manifests=manifests, snapshot=snapshot)["verdict"] == verdict


def test_cluster_quota_of_other_projects_does_not_apply():
    snapshot = [build_cluster_quota("1", {"blog": 1000}, kind="ClusterResourceQuota")]
    assert list_causes(run_snapshot_whatif(snapshot, build_deployment(cpu="100m"))) == ["no-quota"]


def test_cluster_quota_without_status_enforces_hard_limit():
    assert run_snapshot_whatif([build_cluster_quota("1", {})], build_deployment(cpu="2"))["verdict"] == "blocked"


def test_manifest_cluster_quota_applies_to_selected_projects():
    project = build_object("v1", "Namespace", "shop", annotations={"openshift.io/requester": "ann"})
    proposed = build_cluster_quota("1", {}, kind="ClusterResourceQuota")
    report = run_snapshot_whatif([project], proposed, build_deployment(cpu="2"))
    assert get_finding(report, "exceeded-quota")["responsible"] == [TEAM_QUOTA]


@pytest.mark.parametrize(("limited", "responsible"), [("2", TEAM_QUOTA), ("1", "ResourceQuota/team")])
def test_hard_limit_distinguishes_quotas_with_same_name(limited, responsible):
    snapshot = [
        build_cluster_quota("2", {"shop": 1000, "blog": 1000}),
        build_single_key_quota("1", "1", name="team"),
    ]
    operator = build_object("example.com/v1", "Widget", "app")
    event = build_warning_event(
        operator, format_exceeded_quota("p", "requests.cpu", "100m", limited, limited, quota="team")
    )
    report = run_snapshot_report("explain", snapshot=[*snapshot, operator, event])
    assert get_finding(report, "exceeded-quota")["responsible"][0] == responsible


def test_quota_fix_patches_cluster_quota_with_oc():
    snapshot = [
        build_cluster_quota("2", {"shop": 200, "blog": 1800}),
        *build_deployment_tree(build_deployment("web", 3, cpu="100m"), 2),
    ]
    commands = list_fix_commands(
        get_finding(run_snapshot_report("explain", "deploy/web", snapshot=snapshot), "exceeded-quota")
    )
    patch = '{"spec":{"quota":{"hard":{"requests.cpu":"2100m"}}}}'
    expected_prefix = f"oc patch clusterresourcequota.quota.openshift.io team --type=merge -p '{patch}'"
    assert any(command.startswith(expected_prefix) for command in commands), commands


@pytest.mark.parametrize("change", [{"spec": {"quota": {"hard": ["cpu"]}}}, {"apiVersion": "quota.openshift.io/v2"}])
def test_malformed_cluster_quota_gives_unknown_verdict(change):
    report = run_snapshot_whatif([build_cluster_quota("1", {"shop": 0}) | change], build_deployment(cpu="2"))
    assert report["verdict"] == "unknown"
    assert f"{APPLIED_QUOTA_KIND}/team" in get_gap_messages(report)["malformed"]


def test_unprocessed_template_error_suggests_oc_process():
    template = build_object("template.openshift.io/v1", "Template", "app") | {"objects": []}
    result = run_cli("whatif", manifests=[template], snapshot=[build_single_key_quota("1")])
    assert result.exit_code == 2
    assert "oc process -f" in result.stderr
