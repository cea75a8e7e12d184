"""The launcher pod of a KubeVirt VirtualMachine and the claims of a DataVolume, under the default settings."""

import math
from typing import Any

import msgspec

from kubectl_quota.model.metadata import Metadata, Struct, decode_quantity
from kubectl_quota.model.pod_types import Resources
from kubectl_quota.model.quantity import ONE, build_quantity, divide_up, round_up

_MEBIBYTE = 2**20
_CPU_ALLOCATION_RATIO = 10
_FIXED_OVERHEAD_MIB = 248  # the launcher's processes, and one I/O thread
_EPHEMERAL_OVERHEAD = 50_000_000 * ONE
_FILESYSTEM_OVERHEAD = 0.06
_UNCOVERED_FIELDS = (
    "hugepages",
    "dedicatedCpuPlacement",
    "gpus",
    "hostDevices",
    "sriov",
    "tpm",
    "launchSecurity",
    "exec",
)
_SOURCES_WITHOUT_SCRATCH = ("blank", "pvc", "snapshot")


class _Storage(Struct, frozen=True):
    resources: Resources = Resources()
    storage_class_name: str | None = None
    volume_mode: str = ""


class _DataVolumeSpec(Struct, frozen=True):
    source: dict[str, Any] = {}
    pvc: _Storage | None = None
    storage: _Storage = _Storage()


class _DataVolume(Struct, frozen=True):
    metadata: Metadata = Metadata()
    spec: _DataVolumeSpec = _DataVolumeSpec()


class _Cpu(Struct, frozen=True):
    cores: int = 0
    sockets: int = 0
    threads: int = 0


class _Memory(Struct, frozen=True):
    guest: str | int = 0


class _Devices(Struct, frozen=True):
    autoattach_graphics_device: bool = True


class _Resources(Resources, frozen=True):
    overcommit_guest_overhead: bool = False


class _Domain(Struct, frozen=True):
    cpu: _Cpu = _Cpu()
    memory: _Memory = _Memory()
    devices: _Devices = _Devices()
    resources: _Resources = _Resources()


class _Instance(Struct, frozen=True):
    domain: _Domain = _Domain()


class _Template(Struct, frozen=True):
    spec: _Instance = _Instance()


class _Machine(Struct, frozen=True):
    template: _Template = _Template()
    data_volume_templates: list[_DataVolume] = []


_STRUCTS = (_Storage, _DataVolumeSpec, _Cpu, _Memory, _Devices, _Resources, _Domain, _Instance, _Machine)
FIELD_NAMES = frozenset(
    {*struct.__struct_encode_fields__ for struct in _STRUCTS}.union(_UNCOVERED_FIELDS, _SOURCES_WITHOUT_SCRATCH)
)


def compute_data_volume(spec: dict[str, Any]) -> dict[str, Any]:
    return _compute_claims(msgspec.convert(spec, _DataVolumeSpec, dec_hook=decode_quantity))


def compute_virtual_machine(spec: dict[str, Any]) -> dict[str, Any]:
    machine = msgspec.convert(spec, _Machine, dec_hook=decode_quantity)
    template = msgspec.json.encode(spec.get("template"))
    return {
        "launcher": _compute_launcher(machine.template.spec.domain),
        "volumes": [
            {"name": item.metadata.name, **_compute_claims(item.spec)} for item in machine.data_volume_templates
        ],
        "hasUncoveredSettings": any(f'"{name}":'.encode() in template for name in _UNCOVERED_FIELDS),
    }


def _compute_claims(spec: _DataVolumeSpec) -> dict[str, Any]:
    """Return the claim of `spec`, and the names of those of its size that exist only during the import."""
    storage = spec.pvc or spec.storage
    size = storage.resources.requests.get("storage", 0) // ONE
    if not spec.pvc and storage.volume_mode != "Block":
        size = math.ceil(round_up(size, _MEBIBYTE) * (1 + _FILESYSTEM_OVERHEAD))
    needs_scratch = spec.source and spec.source.keys().isdisjoint(_SOURCES_WITHOUT_SCRATCH)
    return {
        "claim": {"resources": {"requests": {"storage": size}}, "storageClassName": storage.storage_class_name},
        "temporaryClaims": ["prime", "scratch"] if needs_scratch else ["prime"],
    }


def _compute_launcher(domain: _Domain) -> dict[str, Any]:
    """Return the resources of the compute container, with the limits that KubeVirt adds under a quota on limits."""
    requests: dict[str, int] = {**domain.resources.limits, **domain.resources.requests}
    limits: dict[str, int] = dict(domain.resources.limits)
    topology = [count for count in msgspec.structs.astuple(domain.cpu) if count]
    cpu = limits.get("cpu") or requests.get("cpu", 0)
    vcpu_count = math.prod(topology) if topology else max(1, divide_up(cpu, ONE))
    memory = requests.get("memory") or decode_quantity(int, domain.memory.guest)
    overhead_mib = _FIXED_OVERHEAD_MIB + 8 * vcpu_count + 32 * domain.devices.autoattach_graphics_device
    page_tables = divide_up(memory, 1000 * ONE) * 1000 // 512
    overhead = (page_tables + overhead_mib * _MEBIBYTE) * ONE
    requests["memory"] = memory + (0 if domain.resources.overcommit_guest_overhead else overhead)
    limits["memory"] = limits["memory"] + overhead if "memory" in limits else 2 * requests["memory"]
    requests.setdefault("cpu", vcpu_count * ONE // _CPU_ALLOCATION_RATIO)
    limits.setdefault("cpu", max(vcpu_count * ONE, requests["cpu"]))
    requests["ephemeral-storage"] = requests.get("ephemeral-storage", 0) + _EPHEMERAL_OVERHEAD
    if "ephemeral-storage" in limits:
        limits["ephemeral-storage"] += _EPHEMERAL_OVERHEAD
    return {
        requirement_type: {name: str(build_quantity(name, amount)) for name, amount in amounts.items()}
        for requirement_type, amounts in (("requests", requests), ("limits", limits))
    }
