"""Generated cAdvisor and kube-state-metrics series, and a real Prometheus that holds them."""

import contextlib
import functools
import struct
import time

import urllib3

from tests.support.prometheus import Prometheus

HOUR, DAY, MEBIBYTE = 3600, 86400, 2**20
SCRAPE_INTERVAL = 140  # the longest that always gives two samples in five minutes
_SERVER_FLAGS = ("--storage.tsdb.retention.time=10y", "--web.enable-remote-write-receiver")


class History:
    """Series that end now. A time is given as an age: the seconds before the end."""

    def __init__(self):
        self.end_time = int(time.time())
        self.series = []

    def add_series(self, metric, get_value, start_age=14 * DAY, end_age=0, interval=HOUR, **labels):
        ages = reversed(range(end_age, start_age + 1, interval))
        samples = [(self.end_time - age, get_value(age)) for age in ages]
        self.series.append(({"__name__": metric, **labels}, samples))

    def add_container(self, cpu, memory, start_age=14 * DAY, end_age=0, reset_age=None, **labels):
        """`cpu` is in cores and `memory` in Mi. Each is a number, a function of the age, or None for no series."""
        get_cpu, get_memory = (value if callable(value) else lambda _, value=value: value for value in (cpu, memory))
        total = 0

        def get_counter(age):
            nonlocal total
            is_reset = reset_age is not None and age <= reset_age < age + SCRAPE_INTERVAL
            total = (0 if is_reset else total) + get_cpu(age) * SCRAPE_INTERVAL
            return total

        times = start_age, end_age, SCRAPE_INTERVAL
        if cpu is not None:
            self.add_series("container_cpu_usage_seconds_total", get_counter, *times, **labels)
        if memory is not None:
            self.add_series(
                "container_memory_working_set_bytes", lambda age: get_memory(age) * MEBIBYTE, *times, **labels
            )

    def add_deployment_pod(self, namespace, pod, cpu, memory, start_age=14 * DAY, end_age=0, **options):
        """Add the container `app` of `pod`, whose name is DEPLOYMENT-HASH-SUFFIX, and its owner series."""
        self.add_container(cpu, memory, start_age, end_age, namespace=namespace, pod=pod, container="app", **options)
        replica_set = pod.rpartition("-")[0]
        common = {"get_value": lambda _: 1, "start_age": start_age, "end_age": end_age, "namespace": namespace}
        common |= {"cluster": options["cluster"]} if "cluster" in options else {}
        self.add_series("kube_pod_owner", pod=pod, owner_kind="ReplicaSet", owner_name=replica_set, **common)
        owner = {"owner_kind": "Deployment", "owner_name": replica_set.rpartition("-")[0]}
        self.add_series("kube_replicaset_owner", replicaset=replica_set, instance=pod, **owner, **common)

    @contextlib.contextmanager
    def start_server(self, arguments=()):
        """Yield a Prometheus with these series. It accepts old samples only in its first request, oldest first."""
        with Prometheus({"scrape_configs": []}, arguments=(*_SERVER_FLAGS, *arguments)) as server:
            ordered = sorted(self.series, key=lambda series: series[1][0][0])
            message = b"".join(_encode_field(1, _encode_series(*series)) for series in ordered)
            literal = _encode_varint(len(message)) + b"\xfc" + struct.pack("<I", len(message) - 1) + message
            headers = {"Content-Type": "application/x-protobuf", "Content-Encoding": "snappy"}
            reply = urllib3.request("POST", f"{server.url}/api/v1/write", body=literal, headers=headers, timeout=600)
            assert reply.status == 204, reply.data
            yield server


def _encode_series(labels, samples):
    parts = [
        _encode_field(1, _encode_field(1, name.encode()) + _encode_field(2, value.encode()))
        for name, value in sorted(labels.items())
    ]
    parts += (b"\x12\x10\x09" + struct.pack("<d", value) + _encode_time(seconds) for seconds, value in samples)
    return b"".join(parts)


@functools.cache
def _encode_time(seconds):
    """Return field 2 of a sample. Milliseconds since 1970 take six bytes, so a sample has 16."""
    return b"\x10" + _encode_varint(seconds * 1000)


def _encode_field(number, payload):
    return bytes([number << 3 | 2]) + _encode_varint(len(payload)) + payload


def _encode_varint(value):
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _encode_varint(value >> 7)
