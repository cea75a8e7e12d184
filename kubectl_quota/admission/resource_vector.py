"""Arithmetic on amounts that are indexed by quota and resource name."""

from collections.abc import Iterable

type QuotaResourceKey = tuple[str, str]
"""One key of one quota, such as ("ResourceQuota/compute", "requests.cpu")."""


class ResourceVector(dict[QuotaResourceKey, int]):
    """Amounts by quota and resource name, with vector arithmetic. A missing key is zero."""

    __slots__ = ()

    def __missing__(self, key: QuotaResourceKey) -> int:
        return 0

    def add_multiple(self, other: ResourceVector, times: int = 1) -> ResourceVector:
        result = ResourceVector(self)
        for key, amount in other.items() if times else ():
            result[key] += amount * times
        return result

    def __add__(self, other: ResourceVector) -> ResourceVector:
        return self.add_multiple(other)

    def __sub__(self, other: ResourceVector) -> ResourceVector:
        return self.add_multiple(other, -1)

    def __mul__(self, times: int) -> ResourceVector:
        return ResourceVector().add_multiple(self, times)

    def drop_non_positive(self) -> ResourceVector:
        return ResourceVector({key: amount for key, amount in self.items() if amount > 0})

    def select_keys(self, keys: Iterable[QuotaResourceKey]) -> ResourceVector:
        return ResourceVector({key: self[key] for key in keys})

    def compute_excess(self, available: ResourceVector) -> ResourceVector:
        """Return the amounts above `available`. A zero amount passes even an exceeded quota."""
        return ResourceVector(
            {key: amount - available[key] for key, amount in self.items() if amount > 0 and amount > available[key]}
        )


def sum_vectors(vectors: Iterable[ResourceVector]) -> ResourceVector:
    result = ResourceVector()
    for vector in vectors:
        for key, amount in vector.items():
            result[key] += amount
    return result


def compute_elementwise_max(vectors: Iterable[ResourceVector]) -> ResourceVector:
    result = ResourceVector()
    for vector in vectors:
        for key, amount in vector.items():
            result[key] = max(result[key], amount)
    return result


def count_fitting_pods(pod_usage: ResourceVector, available: ResourceVector, max_count: int = 2**63) -> int:
    return max(0, min([max_count, *(available[key] // amount for key, amount in pod_usage.items())]))
