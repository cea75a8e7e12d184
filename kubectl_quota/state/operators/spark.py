"""The sizes and counts of the pods of a SparkApplication."""

import re
from typing import Any

import msgspec

from kubectl_quota.model.metadata import Struct

_ROLES = ("driver", "executor")
_MIN_OVERHEAD_MIB = 384
_JAVA_SIZE = re.compile(r"([0-9]{1,15})(?:([kmgtp])b?|(b))?")
_UNCOVERED_SETTING = re.compile(r"podTemplateFile|volumes\.persistentVolumeClaim\..*\.sizeLimit")


class _Gpu(Struct, frozen=True):
    name: str
    quantity: int


class _Pod(Struct, frozen=True):
    instances: int | None = None
    cores: int | None = None
    core_request: str | None = None
    core_limit: str | None = None
    memory: str | None = None
    memory_limit: str | None = None
    memory_overhead: str | None = None
    gpu: _Gpu | None = None


class _DynamicAllocation(Struct, frozen=True):
    enabled: bool = False
    initial_executors: int = 0
    min_executors: int = 0
    max_executors: int | None = None


class _Application(Struct, frozen=True):
    type: str = ""
    driver: _Pod = _Pod()
    executor: _Pod = _Pod()
    dynamic_allocation: _DynamicAllocation = _DynamicAllocation()
    memory_overhead_factor: float | None = None
    spark_conf: dict[str, str] = {}


FIELD_NAMES = frozenset(
    {
        *(*struct.__struct_encode_fields__ for struct in (_Gpu, _Pod, _DynamicAllocation, _Application)),
        *(f"spark.{role}.{name}" for role in _ROLES for name in ("cores", "memory", "memoryOverhead")),
        *(f"spark.kubernetes.{role}.{name}.cores" for role in _ROLES for name in ("request", "limit")),
        *(f"spark.dynamicAllocation.{name}" for name in _DynamicAllocation.__struct_encode_fields__),
        *("spark.executor.instances", "spark.executor.pyspark.memory", "spark.kubernetes.memoryOverheadFactor"),
        *("spark.memory.offHeap.enabled", "spark.memory.offHeap.size"),
    }
)


def compute_pods(spec: dict[str, Any]) -> dict[str, Any]:
    application = msgspec.convert(spec, _Application, strict=False)
    settings, dynamic = application.spark_conf, application.dynamic_allocation
    if not dynamic.enabled:
        fields = {key.removeprefix("spark.dynamicAllocation."): value for key, value in settings.items()}
        dynamic = msgspec.convert(fields, _DynamicAllocation, strict=False)
    instances = application.executor.instances
    if instances is None:
        instances = int(settings.get("spark.executor.instances", 0 if dynamic.enabled else 1))
    return {
        **{role: _compute_resources(application, role) for role in _ROLES},
        "initial": max(instances, dynamic.initial_executors, dynamic.min_executors) if dynamic.enabled else instances,
        "minimum": dynamic.min_executors if dynamic.enabled else None,
        "maximum": dynamic.max_executors if dynamic.enabled else None,
        "hasUncoveredSettings": any(map(_UNCOVERED_SETTING.search, settings)),
    }


def _compute_resources(application: _Application, role: str) -> dict[str, Any]:
    pod: _Pod = getattr(application, role)
    settings = application.spark_conf
    heap = _parse_mebibytes(pod.memory or settings.get(f"spark.{role}.memory", "1g"))
    default_factor = 0.1 if application.type in ("Java", "Scala") else 0.4
    factor = application.memory_overhead_factor or settings.get("spark.kubernetes.memoryOverheadFactor", default_factor)
    overhead = pod.memory_overhead or settings.get(f"spark.{role}.memoryOverhead")
    memory = heap + (_parse_mebibytes(overhead) if overhead else max(int(heap * float(factor)), _MIN_OVERHEAD_MIB))
    if role == "executor" and application.type == "Python":
        memory += _parse_mebibytes(settings.get("spark.executor.pyspark.memory", "0"))
    if role == "executor" and settings.get("spark.memory.offHeap.enabled") == "true":
        memory += _parse_mebibytes(settings.get("spark.memory.offHeap.size", "0"), default_unit="b")
    cores = str(pod.cores or settings.get(f"spark.{role}.cores", 1))
    limits = {
        "cpu": pod.core_limit or settings.get(f"spark.kubernetes.{role}.limit.cores"),
        "memory": f"{_parse_mebibytes(pod.memory_limit) if pod.memory_limit else memory}Mi",
        **({pod.gpu.name: pod.gpu.quantity} if pod.gpu else {}),
    }
    cpu = pod.core_request or settings.get(f"spark.kubernetes.{role}.request.cores", cores)
    return {"requests": {"cpu": cpu, "memory": f"{memory}Mi"}, "limits": limits}


def _parse_mebibytes(text: str, default_unit: str = "m") -> int:
    """Parse `text`, a size in Java's notation, whose units are powers of 1024."""
    if not (match := _JAVA_SIZE.fullmatch(text.lower())):
        raise ValueError(f"{text!r} is not a memory size such as 512m or 4g")
    return int(match[1]) << 10 * "bkmgtp".index(match[2] or match[3] or default_unit) >> 20
