"""Builders for snapshots of several namespaces and their nodes."""

from tests.support.builders import build_deployment, build_object, set_namespace
from tests.support.state_builders import build_deployment_tree


def build_namespace(name, *objects, **labels):
    """Return a Namespace with `labels`, followed by `objects` in it."""
    namespace = build_object("v1", "Namespace", name, labels={"kubernetes.io/metadata.name": name, **labels})
    return [namespace, *set_namespace(objects, name)]


def build_node(name="node-a", labels=None, spec=None, **allocatable):
    amounts = {"cpu": "8", "memory": "32Gi", "pods": "110"} | allocatable
    return build_object("v1", "Node", name, spec or {}, labels=labels or {}) | {"status": {"allocatable": amounts}}


def build_running_deployment(name="web", replicas=2, pod_count=None, node="node-a", **pod_fields):
    """Return a Deployment, its ReplicaSet, and `pod_count` pods that run on `node`."""
    return bind_pods(build_deployment_tree(build_deployment(name, replicas, **pod_fields), pod_count), node)


def bind_pods(objects, node="node-a"):
    return [obj | {"spec": obj["spec"] | {"nodeName": node}} if obj["kind"] == "Pod" else obj for obj in objects]


def build_pod_metrics(objects, **usage):
    """Return a sample with `usage` for container `app` of each pod in `objects`."""
    names = (obj["metadata"]["name"] for obj in objects if obj["kind"] == "Pod")
    sample = {"containers": [{"name": "app", "usage": usage}]}
    return [build_object("metrics.k8s.io/v1beta1", "PodMetrics", name) | sample for name in names]
