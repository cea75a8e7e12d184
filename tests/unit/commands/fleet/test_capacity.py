"""`capacity`, and the node checks of `whatif`."""

import csv
import itertools
import random

import pytest

from kubectl_quota.admission.resource_quota import Quota
from kubectl_quota.evaluation.promised_quota import compute_promise
from kubectl_quota.model.metadata import Object, Requirement
from tests.support.builders import build_deployment, build_object, build_pod, build_quota, set_namespace
from tests.support.cli_runner import run_cli, run_json_report
from tests.support.extension_builders import build_cluster_quota
from tests.support.fleet_builders import build_namespace, build_node
from tests.support.reports import get_finding, list_causes
from tests.support.state_builders import build_single_key_quota

GPU = "nvidia.com/gpu"


def build_priority_scope(operator, *values):
    expression = {"scopeName": "PriorityClass", "operator": operator, "values": list(values)}
    return {"scopeSelector": {"matchExpressions": [expression]}}


def get_resources(*objects, flags=()):
    return {row["name"]: row for row in run_json_report("capacity", *flags, snapshot=list(objects))["resources"]}


@pytest.mark.parametrize(
    ("quotas", "expected_promise", "is_bounded"),
    [
        ([({"requests.cpu": 4}, {}), ({"cpu": 3}, {})], "3", True),
        ([({"requests.cpu": 4, "limits.cpu": 2}, {})], "2", True),
        ([({"cpu": 10}, {}), ({"cpu": 4}, build_priority_scope("In", "high"))], "10", True),
        ([({"cpu": 4}, build_priority_scope("In", "high"))], "4", False),
        (
            [({"cpu": 4}, build_priority_scope("In", "high")), ({"cpu": 1}, build_priority_scope("NotIn", "high"))],
            "5",
            True,
        ),
        (
            [({"cpu": 4}, build_priority_scope("In", "high")), ({"pods": 0}, build_priority_scope("NotIn", "high"))],
            "4",
            True,
        ),
        (
            [
                ({"cpu": 10}, {}),
                ({"cpu": 2}, {"scopes": ["Terminating"]}),
                ({"cpu": 6}, {"scopes": ["NotTerminating"]}),
            ],
            "8",
            True,
        ),
        ([({"cpu": 5}, {"scopes": ["NotBestEffort"]})], "5", True),
        ([({"pods": 5}, {})], "0", False),
    ],
)
def test_promise_counts_binding_quotas_once(quotas, expected_promise, is_bounded):
    objects = [build_quota(hard, f"q{index}", **spec) for index, (hard, spec) in enumerate(quotas)]
    row = get_resources(*build_namespace("shop", *objects))["requests.cpu"]
    assert (row["promised"], row["unboundedNamespaces"]) == (expected_promise, [] if is_bounded else ["shop"])


@pytest.mark.parametrize("seed", range(50))
def test_promise_equals_cheapest_cover_by_exhaustive_search(seed):
    rng = random.Random(seed)
    scopes = {"": {0, 1}, "Terminating": {0}, "NotTerminating": {1}}

    def generate_quota(ref):
        scope = rng.choice(list(scopes))
        return Quota(ref, Object(), {"requests.cpu": rng.randint(1, 20)}, {}, [Requirement(scope)] if scope else [])

    shared = [generate_quota(f"ClusterResourceQuota/{index}") for index in range(3)]
    fleet = {
        name: [*rng.sample(shared, rng.randint(0, 2)), *(generate_quota(f"ResourceQuota/{n}") for n in range(2))]
        for name in "abc"
    }
    covered = {}
    for name, quotas in fleet.items():
        for quota in quotas:
            covered.setdefault(quota, set()).update((name, n) for n in scopes["".join(s.key for s in quota.scopes)])
    subsets = (subset for size in range(len(covered) + 1) for subset in itertools.combinations(covered, size))
    all_classes = set().union(*covered.values())
    covers = (subset for subset in subsets if set().union(*map(covered.get, subset)) == all_classes)
    expected_promise = min(sum(quota.hard["requests.cpu"] for quota in cover) for cover in covers)
    assert compute_promise(fleet, "requests.cpu").amount == expected_promise


def test_allocatable_omits_cordoned_unready_and_control_plane_nodes():
    def build_taint(key):
        return {"taints": [{"key": key, "effect": "NoSchedule"}]}

    nodes = [
        build_node("plain"),
        build_node("gpu", spec=build_taint(GPU), **{GPU: "4"}),
        build_node("cordoned", spec={"unschedulable": True}),
        build_node("unready", spec=build_taint("node.kubernetes.io/not-ready")),
        build_node("control", spec=build_taint("node-role.kubernetes.io/control-plane")),
    ]
    resources = get_resources(*nodes, *build_namespace("shop"))
    assert (resources["requests.cpu"]["allocatable"], resources[f"requests.{GPU}"]["allocatable"]) == ("16", "4")


def test_usage_outside_quota_counts_unmatched_scopes_and_skips_finished_pods():
    pods = [
        build_pod("inside", {"priorityClassName": "high"}, cpu="1"),
        build_pod("outside", cpu="2"),
        build_pod("finished", cpu="4") | {"status": {"phase": "Succeeded"}},
    ]
    quota = build_quota({"requests.cpu": 3}, **build_priority_scope("In", "high"))
    snapshot = [*build_namespace("shop", quota, *pods), *build_namespace("free", build_pod(cpu="500m"))]
    row = get_resources(*snapshot)["requests.cpu"]
    assert (row["used"], row["usedOutsideQuota"], row["unboundedNamespaces"]) == ("3500m", "2500m", ["free", "shop"])


def test_missing_nodes_are_a_gap_and_not_zero():
    report = run_json_report("capacity", snapshot=build_namespace("shop", build_pod(cpu="1")))
    assert (report["resources"][0]["allocatable"], report["gaps"][0]["cause"]) == (None, "nodes-unseen")


def build_team_snapshot():
    return [
        build_node(),
        build_cluster_quota("10", {"a": 0, "b": 0}, kind="ClusterResourceQuota"),
        *build_namespace("a", build_pod(cpu="1"), team="=red"),
        *build_namespace("b", team="blue"),
        *build_namespace("c", build_quota({"requests.cpu": 2}), build_pod(cpu="1500m"), team="blue"),
        *build_namespace("d", build_pod(cpu="250m")),
    ]


def test_shared_cluster_quota_counts_once_in_total_and_is_named_in_each_group():
    report = run_json_report("capacity", "--group-by", "team", snapshot=build_team_snapshot())
    assert report["resources"][0]["promised"] == "12"
    groups = [(group["name"], group["resources"][0]["promised"], group["sharedQuotas"]) for group in report["groups"]]
    shared = ["ClusterResourceQuota/team"]
    assert groups == [("=red", "10", shared), ("blue", "12", shared), (None, "0", [])]


def test_group_budgets_print_as_text_markdown_and_csv():
    def run_capacity(*flags):
        return run_cli("capacity", "--group-by", "team", *flags, snapshot=build_team_snapshot())

    assert "blue requests.cpu 12 1.5 (12%) 0" in run_capacity().unwrapped_stdout
    assert "| blue | requests.cpu | 12 | 1.5 (12%) | 0 |" in run_capacity("-o", "markdown").stdout
    first_row = next(csv.DictReader(run_capacity("-o", "csv").stdout.splitlines()))
    assert (first_row["group"], first_row["promised"], first_row["used"]) == ("'=red", "10", "1")


AUTOSCALER_STATUS = set_namespace([build_object("v1", "ConfigMap", "cluster-autoscaler-status")], "kube-system")


@pytest.mark.parametrize(
    ("cluster", "pod_spec", "expected_severities"),
    [
        ([build_node(cpu="4")], {}, ["warning"]),
        ([build_node(cpu="4"), build_node("large", cpu="6")], {}, []),
        (
            [build_node(cpu="4", labels={"pool": "a"}), build_node("large")],
            {"nodeSelector": {"pool": "a"}},
            ["warning"],
        ),
        ([build_node(cpu="4"), build_node("large", memory="1Gi")], {}, ["warning"]),
        ([build_node(cpu="4", labels={"karpenter.sh/nodepool": "a"})], {}, ["note"]),
        ([build_node(cpu="4"), *AUTOSCALER_STATUS], {}, ["note"]),
        ([], {}, []),
    ],
)
def test_pod_larger_than_every_eligible_node_is_reported(cluster, pod_spec, expected_severities):
    manifest = build_deployment(cpu="6", memory="2Gi", spec=pod_spec)
    report = run_json_report(
        "whatif", "-n", "shop", manifests=[manifest], snapshot=[*cluster, *build_namespace("shop")]
    )
    findings = (finding for finding in report["findings"] if finding["cause"] == "pod-exceeds-nodes")
    assert [finding["severity"] for finding in findings] == expected_severities


@pytest.mark.parametrize("manifest", [build_quota({"requests.cpu": 6}), build_deployment(replicas=6, cpu="1")])
def test_quota_increase_shows_new_ratio(manifest):
    namespaces = [*build_namespace(name, build_single_key_quota("4")) for name in ("shop", "other")]
    report = run_json_report("whatif", "-n", "shop", manifests=[manifest], snapshot=[build_node(), *namespaces])
    finding = get_finding(report, "quota-overcommit")
    assert finding["severity"] == "note"
    assert "promise 10 requests.cpu, up from 8. That is 125% of the 8 that its nodes can allocate" in finding["message"]


def test_snapshot_of_one_namespace_shows_no_ratio():
    snapshot = [build_node(), *build_namespace("shop", build_single_key_quota("4"))]
    report = run_json_report("whatif", manifests=[build_quota({"requests.cpu": 6})], snapshot=snapshot)
    assert "quota-overcommit" not in list_causes(report)
