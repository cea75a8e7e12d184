"""Objects of the size that real clusters hold, with the statuses that controllers and kubelets write."""

from typing import Any

from tests.support.builders import (
    build_container,
    build_deployment,
    build_object,
    build_reference,
    build_rolling_update,
)

type Json = dict[str, Any]

HASH = "6d4f9c7b8"
_TIMESTAMP = "2025-01-01T00:00:00Z"


def build_realistic_deployment(name: str, replicas: int, cpu: str, memory: str = "128Mi", tag: str = "1.4.2") -> Json:
    probe = {"httpGet": {"path": "/healthz", "port": "http"}, "initialDelaySeconds": 5}
    app = build_container(
        cpu=cpu,
        memory=memory,
        limits={"cpu": "8", "memory": "1Gi"},
        image=f"registry.example.test/shop/{name}:{tag}",
        env=[{"name": f"SHOP_SETTING_{index}", "value": f"the value of setting {index}"} for index in range(10)],
        ports=[{"name": "http", "containerPort": 8080}],
        livenessProbe=probe,
        readinessProbe=probe,
        volumeMounts=[{"name": "config", "mountPath": "/etc/shop", "readOnly": True}],
        securityContext={"runAsNonRoot": True, "capabilities": {"drop": ["ALL"]}},
    )
    spec = {"containers": [app], "volumes": [{"name": "config", "configMap": {"name": name}}]}
    scraping = {"prometheus.io/scrape": "true", "prometheus.io/port": "8080"}
    obj: Json = build_deployment(name, replicas, build_rolling_update(1, 0), spec=spec, annotations=scraping)
    obj["metadata"]["annotations"] = {"deployment.kubernetes.io/revision": "1"}
    return obj


def build_replica_set(owner: Json) -> Json:
    template = owner["spec"]["template"]
    labels = template["metadata"]["labels"] | {"pod-template-hash": HASH}
    spec = {
        "replicas": owner["spec"]["replicas"],
        "selector": {"matchLabels": labels},
        "template": template | {"metadata": template["metadata"] | {"labels": labels}},
    }
    metadata = {"labels": labels, "annotations": owner["metadata"]["annotations"]}
    return _build_owned_object(owner, "apps/v1", "ReplicaSet", HASH, spec, metadata)


def build_replica_pod(owner: Json, suffix: str) -> Json:
    template = owner["spec"]["template"]
    return _build_owned_object(
        owner, "v1", "Pod", suffix, template["spec"] | {"nodeName": "node-0"}, template["metadata"]
    )


def _build_owned_object(owner: Json, api_version: str, kind: str, suffix: str, spec: Json, metadata: Json) -> Json:
    name = owner["metadata"]["name"]
    obj: Json = build_object(api_version, kind, f"{name}-{suffix}", spec, **metadata)
    obj["metadata"]["ownerReferences"] = [build_reference(owner) | {"controller": True}]
    return obj


def build_condition(kind: str, **fields: str) -> Json:
    return {"type": kind, "status": "True", "lastTransitionTime": _TIMESTAMP, **fields}


def build_ready_status(replicas: int) -> Json:
    return dict.fromkeys(("replicas", "readyReplicas", "availableReplicas"), replicas) | {"observedGeneration": 1}


def build_running_status(admitted: Json) -> Json:
    (app,) = admitted["spec"]["containers"]
    container = {
        "name": app["name"],
        "image": app["image"],
        "imageID": f"{app['image']}@sha256:{'ab' * 32}",
        "containerID": f"containerd://{'cd' * 32}",
        "ready": True,
        "started": True,
        "restartCount": 0,
        "state": {"running": {"startedAt": _TIMESTAMP}},
        "resources": app["resources"],
        "allocatedResources": app["resources"]["requests"],
    }
    condition_types = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
    return {
        "phase": "Running",
        "startTime": _TIMESTAMP,
        "hostIP": "192.0.2.1",
        "podIP": "198.51.100.1",
        "conditions": [build_condition(condition_type) for condition_type in condition_types],
        "containerStatuses": [container],
    }
