"""The kinds whose pod sizes need arithmetic. Their definitions read the result as `computed`."""

from collections.abc import Callable
from typing import Any, NamedTuple

from kubectl_quota.state.operators import kubevirt, spark


class Adapter(NamedTuple):
    compute: Callable[[dict[str, Any]], dict[str, Any]]
    """It receives the spec, and raises ValueError or OverflowError if that is invalid."""
    field_names: frozenset[str]
    """The fields of the spec that `compute` reads."""


ADAPTERS = {
    ("cdi.kubevirt.io", "DataVolume"): Adapter(kubevirt.compute_data_volume, kubevirt.FIELD_NAMES),
    ("kubevirt.io", "VirtualMachine"): Adapter(kubevirt.compute_virtual_machine, kubevirt.FIELD_NAMES),
    ("sparkoperator.k8s.io", "SparkApplication"): Adapter(spark.compute_pods, spark.FIELD_NAMES),
}
