"""A control plane that fills in seconds, and in which no controller runs.

The server admits one prototype of each object, which gives it its defaults and managedFields. Copies of what it
stored then go straight into its etcd. That is protobuf, so a copy may differ only in text of the same length.
"""

import itertools
import json
import uuid
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

import urllib3

from benchmarks import objects
from benchmarks.objects import HASH, Json
from tests.support.builders import build_limit_range, build_object, build_quota, build_reference
from tests.support.control_plane.server import MERGE_PATCH, ControlPlane, wait_until

WEB_PODS, WEB_CPU, APP_CPU = 3, 2000, 100  # millicores
_KIB = 128 * 1024
_BATCH = 100  # etcd takes 128 writes at once
_INDEX_PLACEHOLDER, _MEMORY_PLACEHOLDER = "xxxxx", "700001Ki"  # placeholders that each copy of a prototype replaces


class EtcdRecord(NamedTuple):
    key: bytes
    value: bytes

    def copy(self, changes: dict[str, str]) -> EtcdRecord:
        key, value = self
        for old, new in changes.items():
            assert len(old) == len(new)
            key, value = key.replace(old.encode(), new.encode()), value.replace(old.encode(), new.encode())
        return EtcdRecord(key, value)


type Prototype = tuple[Json, EtcdRecord]


@dataclass(frozen=True)
class NamespaceSpec:
    """A namespace of Deployments `app-N`, and `web`, whose last pod exceeds the quota."""

    name: str
    pods: int
    pods_per_owner: int = 50
    distinct: bool = False
    quotas: int = 1
    events: int = 0
    secrets: int = 0
    free_cpu: int = WEB_CPU - 500

    @property
    def owners(self) -> dict[str, int]:
        starts = range(WEB_PODS, self.pods, self.pods_per_owner)
        apps = {f"app-{index}": min(self.pods_per_owner, self.pods - start) for index, start in enumerate(starts)}
        return apps | {"web": WEB_PODS} if self.pods else {}

    @property
    def cpu(self) -> int:
        return sum(count * _get_pod_cpu(name) for name, count in self.owners.items())


class SeededControlPlane(ControlPlane):
    def __init__(self) -> None:
        super().__init__(controllers=False)
        self._prototypes: dict[object, list[Prototype]] = {}

    def seed_namespaces(self, namespace_specs: Sequence[NamespaceSpec]) -> None:
        generators = (_generate_policies, self._generate_secrets, self._generate_workloads)
        stored = (*generate(namespace_spec) for namespace_spec in namespace_specs for generate in generators)
        while batch := list(itertools.islice(stored, _BATCH)):
            puts = [
                {"requestPut": {"key": _encode_base64(key), "value": _encode_base64(value)}} for key, value in batch
            ]
            self._call_etcd("txn", success=puts)
        # Version 0 is read from the watch cache, so the last pod shows when the server has caught up.
        last = [namespace_spec for namespace_spec in namespace_specs if namespace_spec.pods][-1]
        path = f"/api/v1/namespaces/{last.name}/pods/web-{HASH}-{last.pods - 1:05}?resourceVersion=0"
        wait_until(lambda: self.send_request("GET", path)[0] == 200, timeout=600)

    def record_web_rejection(self, namespace_spec: NamespaceSpec) -> None:
        """Write the ReplicaFailure conditions and FailedCreate events of a rejected `web` pod."""
        message = (
            f'pods "web-{HASH}-x2k9q" is forbidden: exceeded quota: compute, requested: requests.cpu=2, '
            f"used: requests.cpu={namespace_spec.cpu}m, "
            f"limited: requests.cpu={namespace_spec.cpu + namespace_spec.free_cpu}m"
        )
        failure = {"conditions": [objects.build_condition("ReplicaFailure", reason="FailedCreate", message=message)]}
        root = f"/apis/apps/v1/namespaces/{namespace_spec.name}"
        self._write_object("PATCH", f"{root}/deployments/web/status", {"status": failure})
        web = self._write_object("PATCH", f"{root}/replicasets/web-{HASH}/status", {"status": failure})

        def create_event(number: int) -> None:
            event = build_object("v1", "Event", f"event-{number}") | {
                "type": "Warning",
                "reason": "FailedCreate",
                "message": f"Error creating: {message.replace('x2k9q', f'{number:05}')}",
                "involvedObject": build_reference(web) | {"namespace": namespace_spec.name},
                "lastTimestamp": f"{datetime.now(UTC):%FT%TZ}",
            }
            self._write_object("POST", f"/api/v1/namespaces/{namespace_spec.name}/events", event)

        with ThreadPoolExecutor(8) as threads:
            list(threads.map(create_event, range(namespace_spec.events or 1)))

    def _generate_workloads(self, namespace_spec: NamespaceSpec) -> Iterator[EtcdRecord]:
        numbers = itertools.count()
        for name, count in namespace_spec.owners.items():
            namespace, app = "z" * len(namespace_spec.name), "q" * len(name)
            if (key := (namespace, app, count)) not in self._prototypes:
                status = objects.build_ready_status(count)
                manifest = objects.build_realistic_deployment(
                    app, count + (name == "web"), f"{_get_pod_cpu(name)}m", _MEMORY_PLACEHOLDER
                )
                deployment = self._create_prototype(namespace, manifest, status | {"updatedReplicas": count})
                replica_set = self._create_prototype(namespace, objects.build_replica_set(deployment[0]), status)
                self._prototypes[key] = [
                    deployment,
                    replica_set,
                    self._create_prototype(namespace, objects.build_replica_pod(replica_set[0], _INDEX_PLACEHOLDER)),
                ]
            *owners, (pod, stored_pod) = self._prototypes[key]
            changes = {namespace: namespace_spec.name, app: name} | _generate_uids(*(owner for owner, _ in owners))
            yield from (stored.copy(changes | {_MEMORY_PLACEHOLDER: f"{_KIB}Ki"}) for _, stored in owners)
            for number in itertools.islice(numbers, count):
                pod_changes = {
                    _INDEX_PLACEHOLDER: f"{number:05}",
                    _MEMORY_PLACEHOLDER: f"{_KIB + number * namespace_spec.distinct}Ki",
                }
                yield stored_pod.copy(changes | pod_changes | _generate_uids(pod))

    def _generate_secrets(self, namespace_spec: NamespaceSpec) -> Iterator[EtcdRecord]:
        if namespace_spec.secrets:
            namespace, data = "z" * len(namespace_spec.name), {"data": {"key": _encode_base64(bytes(4096))}}
            secret, stored = self._create_prototype(namespace, build_object("v1", "Secret", _INDEX_PLACEHOLDER) | data)
            for number in range(namespace_spec.secrets):
                yield stored.copy(
                    {namespace: namespace_spec.name, _INDEX_PLACEHOLDER: f"{number:05}"} | _generate_uids(secret)
                )

    def _create_prototype(self, namespace: str, obj: Json, status: Json | None = None) -> Prototype:
        """Create `obj`, read its etcd record, delete it, and return the admitted object and the record."""
        self.send_request("POST", "/api/v1/namespaces", build_object("v1", "Namespace", namespace))
        resource, name = self.discover_resource(obj["kind"], obj["apiVersion"]), obj["metadata"]["name"]
        path = f"{resource['root']}/namespaces/{namespace}/{resource['name']}"
        obj = self._write_object("POST", f"{path}?fieldManager=creator", obj)
        if status := objects.build_running_status(obj) if obj["kind"] == "Pod" else status:
            self._write_object("PATCH", f"{path}/{name}/status?fieldManager=controller", {"status": status})
        key = f"/registry/{resource['name']}/{namespace}/{name}".encode()
        value = b64decode(self._call_etcd("range", key=_encode_base64(key))["kvs"][0]["value"])
        self._write_object("DELETE", f"{path}/{name}", {"gracePeriodSeconds": 0})
        return obj, EtcdRecord(key, value)

    def _call_etcd(self, verb: str, **body: object) -> Json:
        flag = next(str(argument) for argument in self._processes["etcd"].args if "--listen-client" in str(argument))
        reply = urllib3.request("POST", f"{flag.partition('=')[2]}/v3/kv/{verb}", json=body, timeout=120)
        assert reply.status == 200, reply.data
        return dict(reply.json())

    def _write_object(self, method: str, path: str, body: Json) -> Json:
        reply: Json
        status, reply = self.send_request(method, path, body, MERGE_PATCH if method == "PATCH" else "application/json")
        assert status < 300, reply
        return reply


def _generate_policies(namespace_spec: NamespaceSpec) -> Iterator[EtcdRecord]:
    """Yield the Namespace, LimitRange and quotas as JSON records, which the server also reads, more slowly."""

    def encode_record(key_prefix: str, obj: Json) -> EtcdRecord:
        return EtcdRecord(f"/registry/{key_prefix}/{obj['metadata']['name']}".encode(), json.dumps(obj).encode())

    kib = _KIB * namespace_spec.pods + sum(range(namespace_spec.pods)) * namespace_spec.distinct
    used = {"requests.cpu": f"{namespace_spec.cpu}m", "requests.memory": f"{kib}Ki", "pods": str(namespace_spec.pods)}
    used |= {"secrets": str(namespace_spec.secrets)} if namespace_spec.secrets else {}
    policies = [build_limit_range(defaultRequest={"cpu": "100m"}, default={"cpu": "500m"})]
    for number in range(namespace_spec.quotas):
        cpu = namespace_spec.cpu + namespace_spec.free_cpu + number * 10**6
        hard_limits = {"requests.cpu": f"{cpu}m", "requests.memory": "8000Gi", "pods": "100k", "secrets": "100k"}
        hard = {key: hard_limits[key] for key in used}
        name = f"large-{number}" if number else "compute"
        policies.append(build_quota(hard, name) | {"status": {"hard": hard, "used": used}})
    yield encode_record("namespaces", build_object("v1", "Namespace", namespace_spec.name))
    for obj in policies:
        obj["metadata"] |= {"namespace": namespace_spec.name, "uid": str(uuid.uuid4())}
        yield encode_record(f"{obj['kind'].lower()}s/{namespace_spec.name}", obj)


def _generate_uids(*prototypes: Json) -> dict[str, str]:
    return {prototype["metadata"]["uid"]: str(uuid.uuid4()) for prototype in prototypes}


def _get_pod_cpu(owner: str) -> int:
    return WEB_CPU if owner == "web" else APP_CPU


def _encode_base64(data: bytes) -> str:
    return b64encode(data).decode()
