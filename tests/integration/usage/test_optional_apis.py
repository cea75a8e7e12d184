"""The metrics API and OpenShift projects, served as CRDs."""

import pytest

from tests.support.builders import build_crd, build_object, build_pod, build_quota
from tests.support.cli_runner import run_cli, run_json_report
from tests.support.control_plane.namespace import RBAC_GROUP, Namespace
from tests.support.control_plane.server import ControlPlane, wait_until
from tests.support.reports import get_workload

UNAPPROVED = {"api-approved.kubernetes.io": "unapproved, a stand-in"}


@pytest.fixture(scope="module")
def control_plane():
    """Yield a separate control plane, because these CRDs would change discovery for other tests."""
    with ControlPlane() as control_plane:
        yield control_plane


def test_pod_metrics_are_shown_if_readable_and_never_report_gap(namespace):
    metrics = build_crd("PodMetrics", "metrics.k8s.io", "v1beta1", "pods", annotations=UNAPPROVED)
    sample = {"containers": [{"name": "app", "usage": {"cpu": "20000001n", "memory": "2048Ki"}}]}
    namespace.create(metrics, build_pod(cpu="1"), build_object("metrics.k8s.io/v1beta1", "PodMetrics", "p") | sample)
    measured = wait_until(lambda: get_workload(run_json_report("usage", namespace=namespace), "p")["measured"])
    assert measured == {"cpu": "21m", "memory": "2Mi"}
    assert "beside one sample" in run_cli("usage", namespace=namespace).stdout
    denied = run_json_report("usage", namespace=namespace, user="viewer")
    assert (get_workload(denied, "p")["measured"], denied["gaps"]) == (None, [])


def test_tenant_all_namespaces_uses_openshift_project_list(control_plane, namespace):
    projects = build_crd("Project", "project.openshift.io", namespaced=False)
    rule = {"apiGroups": ["project.openshift.io"], "resources": ["projects"], "verbs": ["list"]}
    binding = {
        "roleRef": {"apiGroup": RBAC_GROUP, "kind": "ClusterRole", "name": "projects"},
        "subjects": [{"apiGroup": RBAC_GROUP, "kind": "User", "name": "viewer"}],
    }
    namespace.create(
        projects,
        build_object(f"{RBAC_GROUP}/v1", "ClusterRole", "projects") | {"rules": [rule]},
        build_object(f"{RBAC_GROUP}/v1", "ClusterRoleBinding", "projects") | binding,
    )
    with Namespace(control_plane) as other:
        other.create(build_pod(), build_quota({"pods": 1}))
        for name in (namespace.name, other.name):
            namespace.create(build_object("project.openshift.io/v1", "Project", name))
        wait_until(lambda: len(run_json_report("usage", "-A", namespace=namespace, user="viewer")["namespaces"]) > 1)
        usage = run_json_report("usage", "-A", namespace=namespace, user="viewer")
    assert [namespace_report["name"] for namespace_report in usage["namespaces"]] == [other.name, namespace.name]
    assert "only the 2 that you may read" in usage["gaps"][0]["message"]
