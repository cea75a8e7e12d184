"""No fix deletes data, bypasses a manager or reaches another cluster, and each states its side effects."""

import json

import pytest

from tests.support.builders import (
    build_daemon_set,
    build_deployment,
    build_hpa,
    build_object,
    build_stateful_set,
    set_metadata,
    set_namespace,
)
from tests.support.cli_runner import explain_snapshot, run_cli, run_json_report, run_snapshot_whatif
from tests.support.reports import get_first_finding, get_fix, list_fix_commands
from tests.support.state_builders import build_deployment_tree, build_owned_pods, build_quota_snapshot

RECREATE = {"strategy": {"type": "Recreate"}}


def list_actions(report):
    return [fix["action"] for fix in get_first_finding(report)["fixes"]]


def build_stateful_set_tree(replicas, ordinals, when_scaled="Retain"):
    fields = {"persistentVolumeClaimRetentionPolicy": {"whenScaled": when_scaled}}
    stateful_set = build_stateful_set(replicas=replicas, storage="1Gi", fields=fields, cpu="400m")
    pods = build_owned_pods(stateful_set, replicas, {"app": "db"}, cpu="400m")
    return [stateful_set | {"status": {"replicas": len(ordinals)}}, *(pods[ordinal] for ordinal in ordinals)]


def build_pod_metrics(pod, **usage):
    metrics = build_object(
        "metrics.k8s.io/v1beta1", "PodMetrics", pod["metadata"]["name"], labels=pod["metadata"]["labels"]
    )
    return metrics | {"containers": [{"name": "app", "usage": usage}]}


@pytest.mark.parametrize("autoscalers", [[], [build_hpa("db", maximum=3, kind="StatefulSet")]], ids=["fixed", "HPA"])
@pytest.mark.parametrize(
    ("ordinals", "when_scaled", "is_offered"),
    [([0, 1], "Retain", True), ([0, 1], "Delete", False), ([1, 2], "Retain", False), ([1, 2], "Delete", False)],
)
def test_stateful_set_scale_down_has_no_command_and_deletes_nothing(ordinals, when_scaled, is_offered, autoscalers):
    objects = build_stateful_set_tree(3, ordinals, when_scaled)
    finding = get_first_finding(explain_snapshot(build_quota_snapshot({"requests.cpu": 1}, *objects, *autoscalers)))
    scale_downs = [fix for fix in finding["fixes"] if fix["action"] in ("run fewer pods", "cap the HPA")]
    assert [fix["command"] for fix in scale_downs] == [None] * is_offered


def test_no_command_unblocks_scale_down_that_deletes_claim():
    stateful_set, *pods = build_stateful_set_tree(3, [1, 2], "Delete")
    stateful_set["spec"]["replicas"] = 2
    finding = get_first_finding(explain_snapshot(build_quota_snapshot({"requests.cpu": 1}, stateful_set, *pods)))
    assert list_fix_commands(finding) == []
    assert "deletes PersistentVolumeClaim/data-db-2" in get_fix(finding, "raise the quota")["notes"][-1]


def test_manifest_fix_does_not_scale_stateful_set_below_its_pods():
    snapshot = build_quota_snapshot({"requests.cpu": "1200m"}, *build_stateful_set_tree(3, [0, 1, 2], "Delete"))
    autoscaler = build_hpa("db", maximum=5, kind="StatefulSet")
    report = run_snapshot_whatif(
        set_namespace(snapshot), build_stateful_set(replicas=3, storage="1Gi", cpu="600m"), autoscaler
    )
    assert list_actions(report) == ["shrink the pod", "raise the quota"]


def build_stuck_rollout(**metadata):
    """Return a Deployment at revision 2, whose one pod is of revision 1."""
    deployment = set_metadata(build_deployment(cpu="2", image="app:2"), **metadata)
    _, old, pod = build_deployment_tree(deployment, template=build_deployment(cpu="500m")["spec"]["template"])
    new = build_deployment_tree(deployment, pod_count=0)[1]
    new["metadata"] |= {"name": "web-new", "annotations": {"deployment.kubernetes.io/revision": "2"}}
    return build_quota_snapshot({"requests.cpu": 1}, deployment | {"status": {"replicas": 1}}, old, new, pod)


@pytest.mark.parametrize(
    ("metadata", "expected"),
    [
        ({"annotations": {"meta.helm.sh/release-name": "r"}}, "`helm history r -n shop`"),
        ({"annotations": {"argocd.argoproj.io/tracking-id": "app:apps/Deployment:shop/web"}}, "application app"),
        ({"labels": {"kustomize.toolkit.fluxcd.io/name": "apps"}}, "Kustomization/apps"),
        (
            {"labels": {"helm.toolkit.fluxcd.io/name": "r"}, "annotations": {"meta.helm.sh/release-name": "r"}},
            "HelmRelease/r",
        ),
    ],
)
def test_managed_workload_is_changed_only_through_its_manager(metadata, expected):
    finding = get_first_finding(explain_snapshot(build_stuck_rollout(**metadata)))
    assert expected in get_fix(finding, "roll back")["summary"]
    assert list_fix_commands(finding) == [get_fix(finding, "raise the quota")["command"]]


def test_unmanaged_workload_is_rolled_back_with_kubectl():
    fix = get_first_finding(explain_snapshot(build_stuck_rollout()))["fixes"][0]
    assert (fix["command"], fix["risks"]) == ("kubectl rollout undo deploy web -n shop --to-revision=1", [])


def test_commands_name_context_of_snapshot(tmp_path):
    dump = set_namespace(
        build_quota_snapshot({"requests.cpu": 1}, *build_deployment_tree(build_deployment(replicas=3, cpu="400m"), 2))
    )
    snapshot = json.loads(run_cli("snapshot", "-n", "shop", snapshot=dump).stdout)
    snapshot["snapshot"]["context"] = "prod east"
    (path := tmp_path / "snapshot.json").write_text(json.dumps(snapshot))
    finding = get_first_finding(run_json_report("explain", "--snapshot", path))
    commands = [command for line in list_fix_commands(finding) for command in line.split(" && ")]
    assert len(commands) == 4
    assert all("-n shop --context 'prod east'" in command for command in commands)
    assert "of namespace shop (context prod east)" in get_fix(finding, "raise the quota")["ask"]


def test_fixes_state_risks_and_are_ordered_by_harm():
    deployment = build_deployment(replicas=3, fields=RECREATE, limits={"memory": "4Gi"})
    snapshot = build_quota_snapshot({"limits.memory": "8Gi"}, *build_deployment_tree(deployment, 2))
    fixes = get_first_finding(explain_snapshot(snapshot))["fixes"]
    assert [(fix["action"], fix["risks"]) for fix in fixes] == [
        ("raise the quota", []),
        ("run fewer pods", ["fewer-replicas"]),
        ("shrink the pod", ["restart", "out-of-memory", "downtime"]),
    ]
    text = run_cli("explain", snapshot=set_namespace(snapshot)).unwrapped_stdout
    assert "This restarts the pods, may get a container OOMKilled at its new memory limit and causes downtime" in text


@pytest.mark.parametrize(
    ("sizes", "key", "used", "is_offered"),
    [
        ({"memory": "3Gi"}, "requests.memory", "2000Mi", True),
        ({"memory": "3Gi"}, "requests.memory", "2100Mi", False),
        ({"limits": {"memory": "3Gi"}}, "limits.memory", "1700Mi", True),
        ({"limits": {"memory": "3Gi"}}, "limits.memory", "2000Mi", False),
    ],
)
def test_shrink_stays_above_measured_use(sizes, key, used, is_offered):
    *objects, idle, busy = build_deployment_tree(build_deployment(replicas=3, fields=RECREATE, **sizes), 2)
    metrics = build_pod_metrics(idle, memory="10Mi"), build_pod_metrics(busy, memory=used)
    report = explain_snapshot(build_quota_snapshot({key: "6Gi"}, *objects, idle, busy, *metrics))
    assert ("shrink the pod" in list_actions(report)) == is_offered


def test_missing_limit_is_set_above_measured_use():
    *objects, pod = build_deployment_tree(build_deployment(replicas=2), 1)
    snapshot = build_quota_snapshot({"limits.memory": "20Gi"}, *objects, pod, build_pod_metrics(pod, memory="2000Mi"))
    finding = get_first_finding(explain_snapshot(snapshot))
    assert [fix["action"] for fix in finding["fixes"]] == ["set what is missing"]
    assert finding["fixes"][0]["command"].endswith("--limits=memory=2300Mi")


def test_daemon_set_shrink_fits_missing_pod_beside_old_pods():
    """The controller deletes no old pod while the creation of a missing one fails."""
    strategy = {"updateStrategy": {"rollingUpdate": {"maxUnavailable": 2}}}
    daemon_set = set_metadata(
        build_daemon_set(fields=strategy, cpu="900m"), {"deprecated.daemonset.template.generation": "2"}
    )
    pods = build_owned_pods(daemon_set, 2, {"app": "agent", "pod-template-generation": "1"}, cpu="500m")
    status = {"desiredNumberScheduled": 3, "currentNumberScheduled": 2}
    report = explain_snapshot(build_quota_snapshot({"requests.cpu": "1200m"}, daemon_set | {"status": status}, *pods))
    assert get_fix(get_first_finding(report), "shrink the pod")["command"].endswith("--requests=cpu=200m")
