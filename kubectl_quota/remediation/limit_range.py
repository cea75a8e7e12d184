"""Fixes that add a LimitRange with defaults, or relax the bounds of one."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import replace
from itertools import count
from typing import Any

from kubectl_quota.admission.limit_ranger import BOUNDS, apply_item_defaults, exceeds_ratio
from kubectl_quota.admission.pod_resources import sum_pod_amounts
from kubectl_quota.admission.violation import ViolationCause
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.fix import FieldEdit, Fix
from kubectl_quota.findings.fix_action import FixAction
from kubectl_quota.findings.messages.fixes import AddDefaults, BoundChange, RelaxBounds
from kubectl_quota.model import kinds
from kubectl_quota.model.metadata import ResourceList
from kubectl_quota.model.pod_types import PodSpec
from kubectl_quota.model.policy_types import LimitRange, LimitRangeItem, LimitRangeMetadata, LimitRangeSpec
from kubectl_quota.model.quantity import ONE, Quantity, build_quantity, divide_up
from kubectl_quota.remediation.candidate import FixCandidate, WorkloadContext, build_object_fix
from kubectl_quota.remediation.container_amounts import INITIAL_AMOUNTS
from kubectl_quota.remediation.kubectl_command import KubectlCommandBuilder, format_json_pointer
from kubectl_quota.state.namespace_policy import NamespacePolicy

type RequestsAndLimits = tuple[Mapping[str, int], Mapping[str, int]]


def build_default_limit_range(
    specs: Iterable[PodSpec], requirements: Iterable[tuple[str, str]], existing_names: Iterable[str]
) -> LimitRange:
    """Return a LimitRange with a default for each of `requirements`. No limit is below a request in `specs`."""
    requests: ResourceList = {}
    limits: ResourceList = {}
    containers = [container.resources for spec in specs for container in spec.all_containers]
    for requirement_type, resource in sorted(set(requirements)):
        requests[resource] = INITIAL_AMOUNTS["requests", resource]
        if requirement_type == "limits":
            unlimited = (own.requests.get(resource, 0) for own in containers if resource not in own.limits)
            limits[resource] = build_quantity(resource, max([INITIAL_AMOUNTS["limits", resource], *unlimited]))
    names = set(existing_names)
    name = next(name for number in count(1) if (name := f"defaults-{number}".removesuffix("-1")) not in names)
    item = LimitRangeItem("Container", default=limits, default_request=requests)
    return LimitRange("v1", kinds.LIMIT_RANGE.name, LimitRangeMetadata(name), LimitRangeSpec([item]))


def build_defaults_fix(
    policy: NamespacePolicy,
    requirements: Iterable[tuple[str, str]],
    kubectl: KubectlCommandBuilder,
    specs: Iterable[PodSpec] = (),
) -> tuple[Fix, list[LimitRange]]:
    """Return the fix that adds defaults for `requirements`, and the LimitRanges after it.

    The defaults suit `specs` and the templates of the live workloads.
    """
    live_specs = (workload.pod_template.spec for workload in policy.index.get_current().workloads)
    existing = policy.list_objects(kinds.LIMIT_RANGE)  # including those that the release prunes
    added = build_default_limit_range([*specs, *live_specs], requirements, (obj.name for obj in existing))
    item = added.spec.limits[0]
    defaults = [(f"requests.{resource}", amount) for resource, amount in item.default_request.items()]
    defaults += [(f"limits.{resource}", amount) for resource, amount in item.default.items()]
    commands = kubectl.build_create_command(added, policy.index.name)
    return Fix(FixAction.ADD_DEFAULTS, AddDefaults(added.ref, tuple(defaults)), commands), [*policy.limit_ranges, added]


def generate_default_candidates(context: WorkloadContext) -> Iterator[FixCandidate]:
    if context.finding.code != FindingCode.MUST_SPECIFY:
        return
    demand = context.demand
    requirements = [
        value[1:3]
        for violation in demand.violations
        if violation.cause == ViolationCause.MUST_SPECIFY
        for value in violation.required_values
    ]
    specs = [other.admission.spec for other in (*context.scenario.all_demands, *demand.lifecycle_pods.values())]
    yield _build_candidate(context, *build_defaults_fix(demand.policy, requirements, context.kubectl, specs))


def _compute_min_ratio(ratio: int, request: int, limit: int) -> int:
    if exceeds_ratio(limit, request, ratio):
        ratio = divide_up(limit * ONE, request)
    return ratio + exceeds_ratio(limit, request, ratio)


# For each cause: its API field, and a function of (bound, request, limit) that returns the bound that admits them.
_RELAXATIONS: dict[str, tuple[str, Callable[[int, int, int], int]]] = {
    FindingCode.LIMITRANGE_MIN: ("min", min),
    FindingCode.LIMITRANGE_MAX: ("max", max),
    FindingCode.LIMITRANGE_RATIO: ("maxLimitRequestRatio", _compute_min_ratio),
}


def generate_bound_candidates(context: WorkloadContext) -> Iterator[FixCandidate]:
    # No bound admits a request above the default limit, and a higher default would apply to every pod.
    causes = {violation.cause for violation in context.demand.violations}
    if context.finding.code not in _RELAXATIONS or ViolationCause.REQUEST_ABOVE_LIMIT in causes:
        return
    spec = context.demand.admission.spec
    amounts: dict[str, list[RequestsAndLimits]] = {
        "Container": [(container.resources.requests, container.resources.limits) for container in spec.all_containers],
        "Pod": [(sum_pod_amounts(spec, "requests", overhead=False), sum_pod_amounts(spec, "limits", overhead=False))],
    }
    for fix, limit_ranges in generate_relax_fixes(context.demand.policy, amounts, context.kubectl):
        yield _build_candidate(context, fix, limit_ranges)


def generate_relax_fixes(
    policy: NamespacePolicy, amounts: Mapping[str, Sequence[RequestsAndLimits]], kubectl: KubectlCommandBuilder
) -> Iterator[tuple[Fix, list[LimitRange]]]:
    """For each LimitRange that rejects `amounts` (by item type), yield the minimal fix and the LimitRanges after it."""
    for old in policy.limit_ranges:
        items, changes = [], []
        for index, item in enumerate(map(apply_item_defaults, old.spec.limits)):
            bounds: dict[str, Any] = {attribute: dict(getattr(item, attribute)) for attribute in BOUNDS.values()}
            for cause, (field, _) in _RELAXATIONS.items():
                for resource, bound in _list_relaxed_bounds(item, cause, amounts.get(item.type, ())):
                    changes.append(BoundChange(index, item.type, field, resource, bound))
                    bounds[BOUNDS[cause]][resource] = bound
            items.append(replace(item, **bounds))
        if changes:
            fix, new = _build_relax_fix(policy, old, changes, kubectl), replace(old, spec=LimitRangeSpec(items))
            yield fix, [new if other is old else other for other in policy.limit_ranges]


def _list_relaxed_bounds(
    item: LimitRangeItem, cause: str, amounts: Sequence[RequestsAndLimits]
) -> Iterator[tuple[str, Quantity]]:
    for resource, old_bound in getattr(item, BOUNDS[cause]).items():
        bound = old_bound
        for requests, limits in amounts:
            if request := requests.get(resource):
                bound = _RELAXATIONS[cause][1](bound, request, limits.get(resource, request))
        if bound != old_bound:
            is_ratio = cause == FindingCode.LIMITRANGE_RATIO
            yield resource, Quantity(bound) if is_ratio else build_quantity(resource, bound)


def _build_relax_fix(
    policy: NamespacePolicy, obj: LimitRange, changes: Sequence[BoundChange], kubectl: KubectlCommandBuilder
) -> Fix:
    edits = [
        FieldEdit(obj.ref, ("spec", "limits", change.item_index, change.field, change.resource), str(change.bound))
        for change in changes
    ]
    patch = [{"op": "replace", "path": format_json_pointer(edit.path), "value": edit.value} for edit in edits]
    commands = kubectl.build_patch_command(obj.ref, policy.index.name, patch)
    location = manifest.location if (manifest := policy.manifests.get(obj.ref)) else None
    return build_object_fix(obj, location, FixAction.RELAX_LIMIT_RANGE, RelaxBounds(tuple(changes)), edits, commands)


def _build_candidate(context: WorkloadContext, fix: Fix, limit_ranges: Sequence[LimitRange]) -> FixCandidate:
    policy = replace(context.demand.policy, limit_ranges=limit_ranges)
    return FixCandidate(fix, context.scenario.replace_policy(policy), needs_retry=True)
