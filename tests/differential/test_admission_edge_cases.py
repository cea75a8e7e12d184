"""Admission rules that the random cases rarely or never cover."""

import msgspec
import pytest

from kubectl_quota.controllers.daemon_set import is_eligible_node
from kubectl_quota.model.core_types import Node
from kubectl_quota.model.pod_types import TemplateSpec
from tests.support.builders import build_container, build_deployment, build_limit_range, build_pod, build_quota
from tests.support.cli_runner import run_json_report
from tests.support.control_plane.server import wait_until
from tests.support.oracle import VERSION_FLAG, create_or_get_rejection, open_admission_barrier, parse_server_causes
from tests.support.reports import get_workload, list_causes

HUGE_PAGES = {"hugepages-2Mi": "2Mi"}
INVALID_PODS = {
    "a fraction of a device": build_pod(limits={"example.com/gpu": "500m"}),
    "a device with no limit": build_pod(requests={"example.com/gpu": 1}),
    "a fraction of a page": build_pod(cpu="1", limits={"hugepages-2Mi": "3Mi"}),
    "huge pages without cpu or memory": build_pod(limits=HUGE_PAGES),
    "no such resource": build_pod(requests={"gpu": 1}),
    "pod-level storage": build_pod(spec={"resources": {"limits": {"ephemeral-storage": "1Gi"}}}),
    "a container limit above the pod limit": build_pod(
        spec={"resources": {"limits": {"cpu": 1}}}, cpu="1", limits={"cpu": 2}
    ),
}


@pytest.mark.parametrize("manifest", INVALID_PODS.values(), ids=INVALID_PODS)
def test_invalid_pod_has_same_cause_as_api_server(namespace, manifest):
    report = run_json_report("whatif", VERSION_FLAG, manifests=[manifest], snapshot=[build_quota({"pods": 5})])
    rejection = create_or_get_rejection(namespace, manifest)  # None where the server drops pod-level resources
    assert set(list_causes(report, "error")) == (parse_server_causes(rejection) if rejection else set())


@pytest.mark.parametrize("cpu_requests", [("100500u", "100500u"), ("100700u", "100700u")])
def test_pod_level_request_is_filled_before_rounding_only_in_a_bare_pod(namespace, cpu_requests):
    namespace.create(build_quota({"pods": 5}))
    containers = [build_container(f"app-{index}", cpu) for index, cpu in enumerate(cpu_requests)]
    spec = {"containers": containers, "resources": {"limits": {"cpu": 1}}}
    pod, deployment = build_pod(spec=spec), build_deployment(spec=spec)
    report = run_json_report("whatif", manifests=[pod, deployment], namespace=namespace)
    errors = [finding["object"] for finding in report["findings"] if finding["severity"] == "error"]
    assert errors == ["Pod/p"] * bool(create_or_get_rejection(namespace, pod))
    namespace.create(deployment)
    wait_until(lambda: any("ownerReferences" in pod["metadata"] for pod in namespace.list("Pod")))


@pytest.mark.parametrize(("ratio", "is_rejected"), [("2007m", True), ("2006m", False)])
def test_limit_request_ratio_is_compared_as_float64(namespace, ratio, is_rejected):
    manifest = build_pod(cpu="1", limits={"cpu": ratio})
    with open_admission_barrier(namespace.control_plane) as wait_for_admission:
        namespace.create(build_limit_range(maxLimitRequestRatio={"cpu": ratio}))
        wait_for_admission()
    report = run_json_report("whatif", "--no-dry-run", manifests=[manifest], namespace=namespace)
    assert (
        ("limitrange-ratio" in list_causes(report)) == bool(create_or_get_rejection(namespace, manifest)) == is_rejected
    )


def test_exported_pod_qos_class_selects_quota_scope(namespace):
    manifest = build_pod(cpu="1") | {"status": {"qosClass": "BestEffort"}}
    with open_admission_barrier(namespace.control_plane) as wait_for_admission:
        namespace.create(build_quota({"pods": 0}, scopes=["BestEffort"]))
        wait_for_admission()
    report = run_json_report("whatif", "--no-dry-run", manifests=[manifest], namespace=namespace)
    assert set(list_causes(report, "error")) == parse_server_causes(create_or_get_rejection(namespace, manifest))


def test_conflicting_limit_ranges_use_highest_default():
    limit_ranges = [
        build_limit_range(name, defaultRequest={"cpu": cpu}) for name, cpu in (("a", "100m"), ("b", "500m"))
    ]
    report = run_json_report(
        "whatif", manifests=[build_deployment()], snapshot=[build_quota({"cpu": 2}), *limit_ranges]
    )
    assert get_workload(report, "web")["replicasThatFit"] == 4
    assert "limitrange-order" in list_causes(report, "warning")


def test_default_in_a_dry_run_is_not_taken_for_a_mutation_under_many_limit_ranges(namespace, wait_for_admission):
    namespace.create(*(build_limit_range(f"cpu-{cpu}", defaultRequest={"cpu": f"{cpu}m"}) for cpu in range(1, 21)))
    wait_for_admission()
    manifests = [build_deployment(f"web-{index}") for index in range(3)]
    report = run_json_report("whatif", manifests=manifests, namespace=namespace)
    assert list_causes(report, "warning") == ["limitrange-order"] * 3


def test_quota_key_without_status_rejects_pods():
    uncounted = build_quota({"pods": 5}) | {"status": {"hard": {"pods": "5"}}}
    assert list_causes(run_json_report("whatif", manifests=[build_pod()], snapshot=[uncounted]), "error") == [
        "quota-status-unknown"
    ]


def build_node_affinity(*terms):
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    return {"affinity": {"nodeAffinity": required}}


def build_selector_term(key, operator, *values, field="matchExpressions"):
    return {field: [{"key": key, "operator": operator, "values": values}]}


DEDICATED_TAINT = {"key": "dedicated", "value": "db", "effect": "NoSchedule"}
NO_NETWORK_TAINT = {"key": "node.kubernetes.io/network-unavailable", "effect": "NoSchedule"}


@pytest.mark.parametrize(
    ("spec", "taint", "is_eligible"),
    [
        ({"nodeSelector": {"cores": "8"}}, None, True),
        ({"nodeSelector": {"cores": "4"}}, None, False),
        ({"nodeName": "other"}, None, False),
        (
            build_node_affinity(build_selector_term("cores", "Lt", "8"), build_selector_term("cores", "Gt", "4")),
            None,
            True,
        ),
        (build_node_affinity(build_selector_term("metadata.name", "NotIn", "n", field="matchFields")), None, False),
        (build_node_affinity({}), None, False),
        ({}, DEDICATED_TAINT, False),
        ({}, DEDICATED_TAINT | {"effect": "PreferNoSchedule"}, True),
        ({"tolerations": [DEDICATED_TAINT]}, DEDICATED_TAINT, True),
        ({"tolerations": [DEDICATED_TAINT | {"value": "web"}]}, DEDICATED_TAINT, False),
        ({"tolerations": [{"operator": "Exists"}]}, DEDICATED_TAINT, True),
        ({}, {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}, True),
        ({}, NO_NETWORK_TAINT, False),
        ({"hostNetwork": True}, NO_NETWORK_TAINT, True),
    ],
)
def test_daemon_set_node_eligibility_follows_selectors_and_tolerations(spec, taint, is_eligible):
    node = {"metadata": {"name": "n", "labels": {"cores": "8"}}, "spec": {"taints": [taint] if taint else []}}
    assert is_eligible_node(msgspec.convert(spec, TemplateSpec), msgspec.convert(node, Node)) == is_eligible
