"""StatefulSet ordinals, earlier ControllerRevisions, and DaemonSets that move between nodes."""

import pytest

from tests.support.builders import (
    build_daemon_set,
    build_object,
    build_pod,
    build_stateful_set,
    set_metadata,
    set_owner,
)
from tests.support.cli_runner import run_snapshot_report, run_snapshot_whatif
from tests.support.reports import get_single_error, get_workload, list_causes
from tests.support.state_builders import build_quota_snapshot

SURGE = {"updateStrategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}}


def build_running_pod(owner, name, labels=None, **pod_fields):
    pod = set_metadata(build_pod(name, **pod_fields), labels={"app": owner["metadata"]["name"]} | (labels or {}))
    return set_owner(pod, owner) | {"status": {"phase": "Running"}}


def build_ordinal_snapshot(hard_cpu, replicas, ordinals):
    live = build_stateful_set(replicas=replicas, cpu="400m")
    live["status"] = {"replicas": len(ordinals), "updatedReplicas": len(ordinals)}
    pods = (build_running_pod(live, f"db-{ordinal}", cpu="400m") for ordinal in ordinals)
    return build_quota_snapshot({"requests.cpu": hard_cpu}, live, *pods)


@pytest.mark.parametrize(
    ("ordinals", "start", "replicas", "required_cpu", "condemned"),
    [
        ([0, 1], 2, 2, "1600m", "db-0 and db-1"),
        ([0, 1], 1, 2, "1200m", "db-0"),
        ([1, 2], 0, 2, "1200m", "db-2"),
    ],
)
def test_missing_ordinals_are_created_before_condemned_pods_are_deleted(
    ordinals, start, replicas, required_cpu, condemned
):
    manifest = build_stateful_set(replicas=replicas, cpu="400m", fields={"ordinals": {"start": start}})
    error = get_single_error(run_snapshot_whatif(build_ordinal_snapshot("1", max(ordinals) + 1, ordinals), manifest))
    assert f"only then would it delete {condemned}." in error["message"]
    assert f'"requests.cpu":"{required_cpu}"' in str([fix["command"] for fix in error["fixes"]])
    raised = run_snapshot_whatif(build_ordinal_snapshot(required_cpu, max(ordinals) + 1, ordinals), manifest)
    assert list_causes(raised, "error") == []


def test_scale_down_with_no_missing_ordinal_fits_a_full_quota():
    manifest = build_stateful_set(replicas=1, cpu="400m")
    assert run_snapshot_whatif(build_ordinal_snapshot("1200m", 3, [0, 1, 2]), manifest)["verdict"] == "fits"


@pytest.mark.parametrize("command", ["whatif", "usage"])
def test_live_set_with_complete_status_and_missing_ordinal_is_an_error(command):
    report = run_snapshot_report(command, snapshot=build_ordinal_snapshot("1", 2, [1, 2]))
    assert get_single_error(report)["object"] == "StatefulSet/db"


def build_revision(owner, manifest, number, revision_hash):
    template = manifest["spec"]["template"] | {"$patch": "replace"}
    name = f"{owner['metadata']['name']}-{revision_hash}"
    revision = build_object("apps/v1", "ControllerRevision", name, labels=template["metadata"]["labels"])
    return set_owner(revision, owner) | {"revision": number, "data": {"spec": {"template": template}}}


def set_daemon_status(manifest, pod_count, generation):
    status = {"desiredNumberScheduled": pod_count, "currentNumberScheduled": pod_count}
    return set_metadata(manifest, {"deprecated.daemonset.template.generation": generation}) | {"status": status}


@pytest.mark.parametrize(("image", "expected_rollout"), [("app:1", None), ("app:3", "stuck")])
def test_daemon_set_reuses_the_revision_that_its_pods_run(image, expected_rollout):
    first, second = (build_daemon_set(fields=SURGE, cpu="300m", image=name) for name in ("app:1", "app:2"))
    live = set_daemon_status(second, 3, "2")
    labels = {"controller-revision-hash": "5f6d", "pod-template-generation": "1"}
    pods = [build_running_pod(live, f"agent-{index}", labels, cpu="300m") for index in range(3)]
    revisions = build_revision(live, first, 1, "5f6d"), build_revision(live, second, 2, "7c9b")
    snapshot = build_quota_snapshot({"requests.cpu": 1}, live, *revisions, *pods)
    report = run_snapshot_whatif(snapshot, build_daemon_set(fields=SURGE, cpu="300m", image=image))
    assert (get_workload(report, "agent")["rollout"] or {}).get("outcome") == expected_rollout


def test_daemon_set_pods_of_a_reused_revision_are_updated_despite_their_generation():
    manifest = build_daemon_set(fields=SURGE, cpu="300m")
    live = set_daemon_status(manifest, 3, "3")
    labels = {"controller-revision-hash": "5f6d", "pod-template-generation": "1"}
    pods = [build_running_pod(live, f"agent-{index}", labels, cpu="300m") for index in range(3)]
    snapshot = build_quota_snapshot({"requests.cpu": 1}, live, build_revision(live, manifest, 3, "5f6d"), *pods)
    assert list_causes(run_snapshot_report("whatif", snapshot=snapshot), "error") == []


def test_stateful_set_reuses_the_revision_that_its_pods_run():
    first, second = (build_stateful_set(replicas=2, cpu=cpu) for cpu in ("400m", "900m"))
    live = second | {"status": {"replicas": 1, "updateRevision": "db-7c9b"}}
    pod = build_running_pod(live, "db-0", {"controller-revision-hash": "db-5f6d"}, cpu="400m")
    revisions = build_revision(live, first, 1, "5f6d"), build_revision(live, second, 2, "7c9b")
    hard = {"requests.cpu": 1, "count/controllerrevisions.apps": 2}
    snapshot = build_quota_snapshot(hard, live, *revisions, pod, other_usage={"count/controllerrevisions.apps": 2})
    report = run_snapshot_whatif(snapshot, first)
    assert (list_causes(report, "error"), get_workload(report, "db")["rollout"]) == ([], None)


@pytest.mark.parametrize(
    ("new_selector", "has_nodes", "is_blocked"),
    [
        ({"pool": "b"}, True, False),
        ({"pool": "b"}, False, False),
        ({"zone": "b"}, True, False),
        ({"zone": "a"}, True, True),
    ],
)
def test_daemon_set_pod_on_ineligible_node_is_deleted_without_a_replacement(new_selector, has_nodes, is_blocked):
    live = set_daemon_status(build_daemon_set(fields=SURGE, cpu="500m", spec={"nodeSelector": {"pool": "a"}}), 1, "1")
    live["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"] = (
        '{"spec":{"template":{"spec":{"nodeSelector":{"pool":"a"}}}}}'
    )
    pod = build_running_pod(live, "agent-x", cpu="500m", spec={"nodeName": "a"})
    nodes = [build_object("v1", "Node", name, labels={"pool": name, "zone": name}) for name in "ab" if has_nodes]
    report = run_snapshot_report(
        "whatif",
        *([] if has_nodes else ["--nodes", 1]),
        snapshot=build_quota_snapshot({"requests.cpu": "500m"}, live, pod, *nodes),
        manifests=[build_daemon_set(fields=SURGE, cpu="500m", spec={"nodeSelector": new_selector})],
    )
    assert report["verdict"] == ("blocked" if is_blocked else "at-risk")
