"""Builders for live objects, with the owners, statuses and events that the controllers would write."""

from collections import Counter

from kubectl_quota.model.quantity import Quantity, parse_quantity
from tests.support.builders import build_object, build_pod, build_quota, build_reference, set_metadata, set_owner

TEMPLATE_HASH = "6d4f9c7b8"


def build_quota_with_status(hard, used, name="compute", **spec):
    quota = build_quota(hard, name, **spec)
    used = {key: str(amount) for key, amount in used.items()}
    return quota | {"status": {"hard": quota["spec"]["hard"], "used": used}}


def build_single_key_quota(hard, used="0", key="requests.cpu", name="compute", **spec):
    return build_quota_with_status({key: hard}, {key: used}, name, **spec)


def build_quota_snapshot(hard, *objects, other_usage=None):
    """Return a quota whose status counts the pods in `objects` plus `other_usage`, followed by `objects`."""
    used = Counter({key: parse_quantity(str(amount)) for key, amount in (other_usage or {}).items()})
    for pod in (obj for obj in objects if obj["kind"] == "Pod"):
        used["pods"] += parse_quantity("1")
        for container in pod["spec"]["containers"]:
            for field, amounts in container["resources"].items():
                used.update({f"{field}.{name}": parse_quantity(str(amount)) for name, amount in amounts.items()})
    return [build_quota_with_status(hard, {key: Quantity(used[key]) for key in hard}), *objects]


def build_owned_pods(owner, count, labels=None, **pod_fields):
    """Return `count` Running and Ready pods that `owner` controls."""
    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    pods = (build_pod(f"{owner['metadata']['name']}-{index}", **pod_fields) for index in range(count))
    return [set_owner(set_metadata(pod, labels=labels), owner) | {"status": status} for pod in pods]


def build_deployment_tree(workload, pod_count=None, rejections=(), template=None):
    """Return `workload` (a Deployment or an Argo Rollout), its ReplicaSet and `pod_count` pods.

    `pod_count` defaults to `spec.replicas`, and `template` to `spec.template`. Each message in `rejections`
    becomes a FailedCreate event on the ReplicaSet.
    """
    replicas, is_rollout = workload["spec"]["replicas"], workload["kind"] == "Rollout"
    pod_count = replicas if pod_count is None else pod_count
    template = template or workload["spec"]["template"]
    hash_label = "rollouts-pod-template-hash" if is_rollout else "pod-template-hash"
    labels = template["metadata"]["labels"] | {hash_label: TEMPLATE_HASH}
    spec = {
        "replicas": replicas,
        "selector": {"matchLabels": labels},
        "template": set_metadata(template, labels=labels),
    }
    name = f"{workload['metadata']['name']}-{TEMPLATE_HASH}"
    annotations = {} if is_rollout else {"deployment.kubernetes.io/revision": "1"}
    replica_set = set_owner(
        build_object("apps/v1", "ReplicaSet", name, spec, labels=labels, annotations=annotations), workload
    )
    status = {"replicas": pod_count, "updatedReplicas": pod_count}
    rollout_status = {"currentPodHash": TEMPLATE_HASH, "observedGeneration": "1"} if is_rollout else {}
    return [
        workload | {"status": status | rollout_status},
        replica_set | {"status": status},
        *build_owned_pods(replica_set, pod_count, labels, spec=template["spec"]),
        *(build_warning_event(replica_set, message) for message in rejections),
    ]


def build_warning_event(involved_object, message, reason="FailedCreate"):
    return build_object("v1", "Event", f"{involved_object['metadata']['name']}.1") | {
        "type": "Warning",
        "reason": reason,
        "message": message,
        "lastTimestamp": "2025-01-01T12:00:00Z",
        "involvedObject": build_reference(involved_object),
    }


def format_exceeded_quota(name, key, requested, used, hard, resource="pods", quota="compute"):
    """Return the API server's message for an object `name` that exceeds `key` of `quota`."""
    quantities = f"requested: {key}={requested}, used: {key}={used}, limited: {key}={hard}"
    return f'{resource} "{name}" is forbidden: exceeded quota: {quota}, {quantities}'
