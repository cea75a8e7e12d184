"""A fake scheduler and kubelet for the pods of one namespace.

It binds pods, reports them Running and Ready, and finishes a deletion after a delay, so that a terminating
pod holds its quota for a while. Annotations on a pod control its lifecycle:

    fake-kubelet/start-seconds   from binding to Running
    fake-kubelet/stop-seconds    from deletion to removal; "inf" is a dead node
    fake-kubelet/ready           "false" is Running but not Ready; may be changed on a live pod
    fake-kubelet/run-seconds     exit this long after starting
    fake-kubelet/exit-code       0 is Succeeded, anything else Failed

Placement honours nodeName, nodeSelector, scheduling gates and the node that a DaemonSet pins its pod to.
"""

import http.client
import itertools
import json
import math
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from tests.support.control_plane.server import MERGE_PATCH

TERMINAL_PHASES = ("Succeeded", "Failed")


def add_node(control_plane, name, labels=None, taints=(), unschedulable=False):
    """Register a Ready node, or update one that exists."""
    capacity = {"cpu": "1000", "memory": "4Ti", "pods": "10000"}
    status = {"capacity": capacity, "allocatable": capacity, "conditions": [{"type": "Ready", "status": "True"}]}
    control_plane.send_request("POST", "/api/v1/nodes", {"metadata": {"name": name}, "status": status})
    # Admission adds the not-ready taint to a new node, and no node lifecycle controller runs to remove it.
    patch = {
        "metadata": {"labels": {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", **(labels or {})}},
        "spec": {"taints": list(taints), "unschedulable": unschedulable},
    }
    code, reply = control_plane.send_request("PATCH", f"/api/v1/nodes/{name}", patch, MERGE_PATCH)
    assert code == 200, reply


class FakeKubelet:
    def __init__(self, control_plane, namespace, start_delay=0.2, stop_delay=1.0):
        self.start_delay, self.stop_delay = start_delay, stop_delay
        self._control_plane = control_plane
        self._path = f"/api/v1/namespaces/{namespace}/pods"
        self.on_pod_added = lambda active_pods: None
        self._pods = {}
        self._first_due = {}
        self._node_counter = itertools.count()
        self._stopping = threading.Event()

    def __enter__(self):
        self._connection = http.client.HTTPSConnection(
            self._control_plane.url.removeprefix("https://"), context=self._control_plane.tls
        )
        self._connection.request(
            "GET",
            f"{self._path}?watch=1&resourceVersion=0&timeoutSeconds=86400",
            headers={"Authorization": "Bearer admin-unaudited"},
        )
        events = self._connection.getresponse()
        assert events.status == 200, events.read()
        self._threads = ThreadPoolExecutor()
        self._loops = [self._threads.submit(self._watch_pods, events), self._threads.submit(self._run_sync_loop)]
        return self

    def __exit__(self, *_):
        self._stopping.set()
        # Shut down the raw socket, because the reading thread owns the TLS state.
        socket.socket.shutdown(self._connection.sock, socket.SHUT_RDWR)
        self._threads.shutdown()
        self._connection.close()
        for loop in self._loops:
            loop.result()

    def _watch_pods(self, events):
        try:
            for event in map(json.loads, events):
                pod = event["object"]
                if event["type"] == "DELETED":
                    self._pods.pop(pod["metadata"]["uid"], None)
                else:
                    self._pods[pod["metadata"]["uid"]] = pod
                if event["type"] == "ADDED":
                    self.on_pod_added(
                        [pod for pod in self._pods.values() if pod["status"].get("phase") not in TERMINAL_PHASES]
                    )
        except OSError, ValueError, http.client.HTTPException:
            if not self._stopping.is_set():
                raise
        assert self._stopping.is_set(), "the server ended the watch"

    def _run_sync_loop(self):
        while not self._stopping.wait(0.02):
            for uid in list(self._pods):
                if pod := self._pods.get(uid):
                    step, delay = self._get_next_step(pod)
                    live = time.monotonic()
                    if live >= self._first_due.setdefault((uid, step), live) + float(delay):
                        step(pod)

    def _get_next_step(self, pod):
        phase = pod["status"].get("phase")
        if "deletionTimestamp" in pod["metadata"]:
            # With a grace period of zero, only a finalizer delays removal.
            if pod["metadata"]["deletionGracePeriodSeconds"]:
                return self._remove_pod, _get_option(pod, "stop-seconds", self.stop_delay)
        elif phase in TERMINAL_PHASES or pod["spec"].get("schedulingGates"):
            pass
        elif not pod["spec"].get("nodeName"):
            return self._bind_pod, 0
        elif phase == "Pending":
            return self._start_pod, _get_option(pod, "start-seconds", self.start_delay)
        elif _is_ready(pod) != _should_be_ready(pod):
            return self._start_pod, 0
        else:
            return self._terminate_pod, _get_option(pod, "run-seconds", math.inf)
        return None, math.inf

    def _bind_pod(self, pod):
        nodes = [node["metadata"] for node in self._control_plane.send_request("GET", "/api/v1/nodes")[1]["items"]]
        selector = pod["spec"].get("nodeSelector", {})
        eligible_nodes = [
            node["name"]
            for node in nodes
            if selector.items() <= node.get("labels", {}).items() and _get_pinned_node(pod) in (None, node["name"])
        ]
        if eligible_nodes:
            target = {"kind": "Node", "name": eligible_nodes[next(self._node_counter) % len(eligible_nodes)]}
            self._send_request("POST", pod, "/binding", {"metadata": _get_identity(pod), "target": target})
        else:
            self._first_due[pod["metadata"]["uid"], self._bind_pod] = time.monotonic() + 0.5

    def _start_pod(self, pod):
        self._patch_status(pod, "Running", _should_be_ready(pod), {"running": {"startedAt": _format_now()}})

    def _terminate_pod(self, pod):
        code = int(_get_option(pod, "exit-code", 0))
        termination = {"exitCode": code, "reason": "Error" if code else "Completed", "finishedAt": _format_now()}
        self._patch_status(pod, "Failed" if code else "Succeeded", False, {"terminated": termination})

    def _remove_pod(self, pod):
        if pod["status"].get("phase") not in TERMINAL_PHASES:
            self._terminate_pod(pod)
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}}
        self._send_request("DELETE", pod, "", options)

    def _patch_status(self, pod, phase, ready, state):
        conditions = {"PodScheduled": True, "Initialized": True, "ContainersReady": ready, "Ready": ready}
        status = {
            "phase": phase,
            "startTime": pod["status"].get("startTime", _format_now()),
            "conditions": [
                {"type": name, "status": str(value), "lastTransitionTime": _format_now()}
                for name, value in conditions.items()
            ],
            "containerStatuses": [
                {"name": container["name"], "image": container["image"], "ready": ready, "state": state}
                for container in pod["spec"]["containers"]
            ],
        }
        self._send_request("PATCH", pod, "/status", {"metadata": _get_identity(pod), "status": status}, MERGE_PATCH)

    def _send_request(self, method, pod, subresource, body, content_type="application/json"):
        path = f"{self._path}/{pod['metadata']['name']}{subresource}"
        code, reply = self._control_plane.send_request(method, path, body, content_type)
        # A deleted or modified pod is synced again after the next watch event.
        assert code < 300 or code in (403, 404, 409, 422), reply


def _get_identity(pod):
    """Return the name and uid of `pod`. The uid prevents a late write to a newer pod with the same name."""
    return {"name": pod["metadata"]["name"], "uid": pod["metadata"]["uid"]}


def _format_now():
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def _get_option(pod, name, default):
    return pod["metadata"].get("annotations", {}).get(f"fake-kubelet/{name}", default)


def _should_be_ready(pod):
    return _get_option(pod, "ready", "true") != "false"


def _is_ready(pod):
    return any(
        condition["type"] == "Ready" and condition["status"] == "True"
        for condition in pod["status"].get("conditions", [])
    )


def _get_pinned_node(pod):
    affinity = pod["spec"].get("affinity", {}).get("nodeAffinity", {})
    required = affinity.get("requiredDuringSchedulingIgnoredDuringExecution", {})
    fields = [field for term in required.get("nodeSelectorTerms", []) for field in term.get("matchFields", [])]
    return next((field["values"][0] for field in fields if field["operator"] == "In"), None)
