"""The container values that a quota's keys make mandatory, and the LimitRange that supplies them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from kubectl_quota.admission.resource_quota import Quota, check_constraints
from kubectl_quota.controllers.workload_demand import WorkloadDemand
from kubectl_quota.model.metadata import Object, Requirement
from kubectl_quota.model.policy_types import LimitRange
from kubectl_quota.model.quantity import build_quantity
from kubectl_quota.remediation.limit_range import build_default_limit_range
from kubectl_quota.state.namespace_policy import NamespacePolicy

type UnsetValues = Mapping[tuple[str, str], Sequence[WorkloadDemand]]
"""The workloads that lack a value, by requirement type and resource."""


def find_unset_values(
    demands: Iterable[WorkloadDemand], keys: Collection[str], scopes: Sequence[Requirement]
) -> UnsetValues:
    """Return the values that a quota with `keys` and `scopes` requires, and that a container of `demands` lacks."""
    zeros = dict.fromkeys(keys, 0)
    quotas = [Quota("", Object(), zeros, zeros, scopes)]
    unset_values = defaultdict(list)
    for demand in demands:
        violations = check_constraints(quotas, demand.admission.usage, demand.admission.spec)
        values = (*violation.required_values for violation in violations)
        for requirement in {(value.requirement_type, value.resource) for value in values}:
            unset_values[requirement].append(demand)
    return unset_values


def build_defaults(
    policy: NamespacePolicy, demands: Iterable[WorkloadDemand], requirements: Collection[tuple[str, str]]
) -> LimitRange:
    """Return a LimitRange with a default for each of `requirements`, which suits `demands`."""
    existing_names = (limit_range.name for limit_range in policy.limit_ranges)
    limit_range = build_default_limit_range((demand.admission.spec for demand in demands), requirements, existing_names)
    # LimitRanges that disagree on a default give each pod one at random.
    requests = limit_range.spec.limits[0].default_request
    for (requirement_type, resource), (amount, _) in policy.defaults[0].items():
        if requirement_type == "requests" and resource in requests:
            requests[resource] = build_quantity(resource, amount)
    return limit_range
