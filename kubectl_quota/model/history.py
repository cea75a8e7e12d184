"""The summary of a namespace's measured use over a time window. A snapshot saves it, so its keys are stable."""

import msgspec

from kubectl_quota.model.metadata import ResourceList
from kubectl_quota.model.quantity import Quantity

MIN_MEASURED_HOURS = 24


class ContainerHistory(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    """One container, over all the current and past pods of one workload."""

    measured_hours: int
    """The whole hours in which both its CPU and its memory were measured."""
    cpu_p95: Quantity
    memory_peak: Quantity
    cpu_trend: list[int | None] = []
    """The mean millicores of its busiest pod, in equal parts of the window."""
    oom_limit: Quantity | None = None
    """The highest memory limit at which it was killed, or 0 if that limit is unknown."""
    total_p95: ResourceList = {}
    """Its use summed over the pods. This and `total_peak` are read only for the target of an HPA."""
    total_peak: ResourceList = {}

    @property
    def is_sufficient(self) -> bool:
        return self.measured_hours >= MIN_MEASURED_HOURS


class NamespaceHistory(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    window_hours: int
    workloads: dict[str, dict[str, ContainerHistory]] = {}
    """By the Kind/name of the workload, and then by container."""
    peak: ResourceList = {}
    """The peak of the summed usage of all pods."""
