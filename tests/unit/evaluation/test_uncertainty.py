"""Verdicts that depend on fields that a snapshot or a dump lacks, or on a quota status that is out of date."""

import pytest

from tests.support.builders import build_container, build_deployment, build_job, build_service, set_metadata
from tests.support.cli_runner import run_snapshot_whatif
from tests.support.reports import get_finding, get_gap_messages, list_causes
from tests.support.state_builders import build_deployment_tree, build_quota_snapshot, build_quota_with_status

PARTIAL = {"kubectl-quota/partial-template": "true"}
RECREATE = {"strategy": {"type": "Recreate"}}


def build_pod_spec_with_env(**container_fields):
    return {"containers": [build_container(env=[{"name": "A", "value": "b"}], **container_fields)]}


@pytest.mark.parametrize(
    ("hard_cpu", "container_fields", "verdict"),
    [
        ("700m", {"cpu": "500m"}, "unknown"),
        ("1", {"cpu": "500m"}, "fits"),
        ("700m", {"cpu": "500m", "image": "app:2"}, "blocked"),
        ("700m", {"cpu": "500m", "memory": "1Gi"}, "blocked"),
    ],
)
def test_dropped_field_is_unknown_only_if_it_decides_the_verdict(hard_cpu, container_fields, verdict):
    live = build_deployment_tree(set_metadata(build_deployment(cpu="500m"), PARTIAL))
    manifest = build_deployment(spec=build_pod_spec_with_env(**container_fields))
    report = run_snapshot_whatif(build_quota_snapshot({"requests.cpu": hard_cpu}, *live), manifest)
    assert report["verdict"] == verdict
    assert ("not-in-snapshot" in get_gap_messages(report)) == (verdict == "unknown")
    assert ("rollout-assumed" in list_causes(report)) == (verdict == "fits")


@pytest.mark.parametrize(("hard_storage", "verdict"), [("2Gi", "unknown"), ("4Gi", "fits")])
def test_live_amount_of_unknown_ownership_is_evaluated_as_kept_and_as_removed(hard_storage, verdict):
    live = build_deployment_tree(build_deployment(fields=RECREATE, requests={"ephemeral-storage": "1Gi"}))
    snapshot = [
        build_quota_with_status({"requests.ephemeral-storage": hard_storage}, {"requests.ephemeral-storage": "1Gi"})
    ]
    report = run_snapshot_whatif([*snapshot, *live], build_deployment(replicas=4, fields=RECREATE))
    assert report["verdict"] == verdict


@pytest.mark.parametrize(
    ("hard_node_ports", "ports", "verdict"),
    [(2, [80, 81], "fits"), (2, [80, 82], "unknown"), (3, [80, 82], "fits"), (2, [80, 82, 83], "blocked")],
)
def test_service_port_of_unknown_ownership_is_evaluated_as_kept_and_as_removed(hard_node_ports, ports, verdict):
    quota = build_quota_with_status({"services.nodeports": hard_node_ports}, {"services.nodeports": 2})
    manifest = build_service(type="NodePort")
    manifest["spec"]["ports"] = [{"name": f"p{port}", "port": port} for port in ports]
    report = run_snapshot_whatif([quota, build_service(type="NodePort", ports=2)], manifest)
    assert report["verdict"] == verdict
    assert ("Service/web" in get_gap_messages(report).get("not-in-snapshot", "")) == (verdict == "unknown")


def test_job_template_that_a_snapshot_dropped_is_unknown():
    snapshot = build_quota_snapshot({"pods": 5}, set_metadata(build_job(), PARTIAL))
    report = run_snapshot_whatif(snapshot, build_job(spec=build_pod_spec_with_env()))
    assert (report["verdict"], list_causes(report, "error")) == ("unknown", [])


@pytest.mark.parametrize(("hard_pods", "causes"), [(5, ["drift"]), (9, [])])
def test_quota_status_below_the_listed_pods_is_at_risk_if_it_decides_the_verdict(hard_pods, causes):
    live = build_deployment_tree(build_deployment(replicas=4, fields=RECREATE))
    snapshot = [build_quota_with_status({"pods": hard_pods}, {"pods": 3}), *live]
    report = run_snapshot_whatif(snapshot, build_deployment(replicas=6, fields=RECREATE))
    assert list_causes(report, "warning") == causes
    assert report["verdict"] == ("at-risk" if causes else "fits")
    if causes:
        assert "reports pods 3 in use, but the listed pods use 4" in get_finding(report, "drift")["message"]


@pytest.mark.parametrize(
    ("pod_cpu", "pod_metadata", "verdict", "gap_causes"),
    [
        (None, {}, "fits", ["dry-run"]),
        ("100m", {}, "fits", []),
        ("250m", {}, "unknown", ["injector-unseen"]),
        ("250m", {"annotations": {"vpaUpdates": "Pod resources updated"}}, "fits", []),
        ("250m", {"generation": 2}, "fits", []),
    ],
)
def test_live_pods_stand_in_for_a_dry_run(pod_cpu, pod_metadata, verdict, gap_causes):
    *owners, pod = build_deployment_tree(build_deployment("api", cpu="100m"))
    pod |= {"metadata": pod["metadata"] | pod_metadata, "spec": {"containers": [build_container(cpu=pod_cpu)]}}
    snapshot = build_quota_snapshot({"requests.cpu": 5}, *([*owners, pod] if pod_cpu else []))
    report = run_snapshot_whatif(snapshot, build_deployment(cpu="100m"))
    assert (report["verdict"], list(get_gap_messages(report))) == (verdict, gap_causes)
