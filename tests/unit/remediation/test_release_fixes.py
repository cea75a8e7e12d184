"""Fixes that span containers and workloads, fixes of other objects, and the size of the quota increase."""

import re

import pytest
import yaml

from tests.support.builders import (
    build_container,
    build_deployment,
    build_hpa,
    build_limit_range,
    build_pod,
    build_pvc,
    build_rolling_update,
    build_service,
    build_stateful_set,
    set_metadata,
    set_namespace,
)
from tests.support.cli_runner import explain_snapshot, run_snapshot_report, run_snapshot_whatif
from tests.support.reports import get_first_finding, get_fix
from tests.support.state_builders import build_deployment_tree, build_quota_snapshot, build_quota_with_status

RECREATE = {"strategy": {"type": "Recreate"}}


def run_whatif(hard, *manifests, policies=()):
    return run_snapshot_whatif(set_namespace(build_quota_snapshot(hard, *policies)), *manifests)


def get_change(report, action):
    """Return the summary of the fix `action` of the first finding, without file locations."""
    return re.sub(r" \(\S+:\d+\)", "", get_fix(get_first_finding(report), action)["summary"])


def test_small_reduction_changes_only_largest_container():
    spec = {"containers": [build_container("a", cpu="600m"), build_container("b", cpu="500m")]}
    report = run_whatif({"requests.cpu": 1}, build_deployment(spec=spec, fields=RECREATE))
    assert get_change(report, "shrink the pod") == "requests.cpu=500m for container a"


def test_large_reduction_is_shared_among_containers():
    spec = {"containers": [build_container(name, cpu="1") for name in "abc"]}
    report = run_whatif({"requests.cpu": "1800m"}, build_deployment(spec=spec, fields=RECREATE))
    assert get_change(report, "shrink the pod") == "; ".join(
        f"requests.cpu=600m for container {name}" for name in "abc"
    )


@pytest.mark.parametrize(
    ("init", "app", "expected"),
    [
        ("1", "1", {"app": "450m", "init": "450m"}),
        ("1", "400m", {"init": "450m"}),
        ("400m", "1", {"app": "450m"}),
        ("500m", "1", {"app": "450m", "init": "450m"}),
    ],
)
def test_init_container_is_reduced_only_as_far_as_it_counts(init, app, expected):
    spec = {"containers": [build_container(cpu=app)], "initContainers": [build_container("init", cpu=init)]}
    report = run_whatif({"requests.cpu": "450m"}, build_deployment(spec=spec, fields=RECREATE))
    changes = (f"requests.cpu={amount} for container {name}" for name, amount in expected.items())
    assert get_change(report, "shrink the pod") == "; ".join(changes)


def test_release_deficit_gets_one_fix_for_all_workloads():
    report = run_whatif({"requests.cpu": 3}, *(build_deployment(name, fields=RECREATE, cpu="1") for name in "abcde"))
    assert len({get_fix(finding, "shrink the release")["summary"] for finding in report["findings"]}) == 1
    assert get_change(report, "shrink the release") == "; ".join(
        f"Deployment/{name}: requests.cpu=500m for container app" for name in "abcd"
    )


def test_missing_values_of_all_workloads_are_set_by_one_fix():
    report = run_whatif({"limits.memory": "1Gi"}, *(build_deployment(name, fields=RECREATE) for name in "abcd"))
    assert len({get_fix(finding, "set what is missing")["summary"] for finding in report["findings"]}) == 1
    assert get_change(report, "set what is missing").count("limits.memory=256Mi") == 4


@pytest.mark.parametrize(
    ("bounds", "expected"),
    [
        ({"max": {"memory": "2Gi"}}, "limits.memory=682Mi for container a; limits.memory=1365Mi for container b"),
        ({"min": {"memory": "6Gi"}}, "limits.memory=2Gi for container a; limits.memory=4Gi for container b"),
    ],
)
def test_pod_bound_is_distributed_over_containers(bounds, expected):
    containers = [build_container("a", limits={"memory": "1Gi"}), build_container("b", limits={"memory": "2Gi"})]
    report = run_whatif(
        {"pods": 5}, build_pod(spec={"containers": containers}), policies=[build_limit_range(type="Pod", **bounds)]
    )
    assert get_change(report, "resize the container") == expected


def test_storage_deficit_names_claims_and_shrinks_largest_new_one():
    sets = build_stateful_set("db", storage="100Gi"), build_stateful_set("worker", storage="1Gi")
    report = run_whatif({"requests.storage": "100Gi"}, *sets)
    assert get_change(report, "resize the claim") == "requests.storage=99Gi for claim data"
    assert (
        "New claims: data of StatefulSet/db (100Gi) and data of StatefulSet/worker (1Gi)."
        in get_first_finding(report)["details"]
    )


def test_existing_claim_is_listed_and_never_shrunk():
    snapshot = [
        build_quota_with_status({"requests.storage": "100Gi"}, {"requests.storage": "90Gi"}),
        build_pvc("old", "90Gi"),
    ]
    report = run_snapshot_whatif(set_namespace(snapshot), build_pvc("old", "90Gi"), build_pvc("new", "30Gi"))
    assert get_change(report, "resize the claim") == "requests.storage=10Gi for claim new"
    assert "New claims: new (30Gi). Existing claims: old (90Gi)." in get_first_finding(report)["details"]


@pytest.mark.parametrize(("service_type", "expected"), [("LoadBalancer", ["use no node ports"]), ("NodePort", [])])
def test_load_balancer_can_do_without_node_ports(service_type, expected):
    report = run_whatif({"services.nodeports": 0}, build_service(type=service_type))
    assert [fix["action"] for fix in get_first_finding(report)["fixes"]] == [*expected, "raise the quota"]


def test_explain_and_whatif_give_same_increase_with_all_stages():
    tree = build_deployment_tree(build_deployment(replicas=6, fields=build_rolling_update(1, 0), cpu="1"), 4)
    snapshot = build_quota_snapshot({"requests.cpu": 4}, *tree, build_hpa(maximum=10))
    for command in ("explain", "whatif"):
        fix = get_fix(
            get_first_finding(run_snapshot_report(command, snapshot=set_namespace(snapshot))), "raise the quota"
        )
        assert '{"requests.cpu":"10"}' in fix["command"]
        assert fix["notes"] == [
            "For requests.cpu, 6 is enough now; it takes 10 at the autoscaler's maximum "
            "and 12 to roll out with no pod refused."
        ]
        assert fix["ask"].endswith(fix["notes"][0])


def test_quota_in_git_gets_yaml_and_no_command():
    quota, *objects = build_quota_snapshot({"pods": 1}, *build_deployment_tree(build_deployment(replicas=2), 1))
    quota = set_metadata(quota, labels={"kustomize.toolkit.fluxcd.io/name": "tenants"})
    fix = get_fix(get_first_finding(explain_snapshot([quota, *objects])), "raise the quota")
    assert fix["command"] is None
    assert yaml.safe_load(fix["manifest"]) == {
        "apiVersion": "v1",
        "kind": "ResourceQuota",
        "metadata": {"name": "compute", "namespace": "shop"},
        "spec": {"hard": {"pods": "2"}},
    }


def test_increase_for_a_release_covers_the_quotas_of_every_workload():
    quotas = [
        build_quota_with_status({"requests.cpu": 1}, {"requests.cpu": 0}, "cpu"),
        build_quota_with_status({"requests.storage": "1Gi"}, {"requests.storage": 0}, "storage"),
    ]
    report = run_snapshot_whatif(quotas, build_deployment(cpu="2"), build_stateful_set(storage="2Gi", cpu="1m"))
    errors = [finding for finding in report["findings"] if finding["severity"] == "error"]
    commands = [get_fix(finding, "raise the quota")["command"] for finding in errors]
    assert [re.findall(r"patch quota (\w+)", command) for command in commands] == [["cpu", "storage"]] * 2
