"""The LimitRanger admission plugin: defaults, and then minimum, maximum and ratio."""

import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import replace
from functools import partial
from itertools import permutations
from typing import Literal, NamedTuple

from kubectl_quota.admission.pod_resources import sum_pod_amounts
from kubectl_quota.admission.status_messages.parser import RejectionMessage
from kubectl_quota.admission.violation import OutOfBounds, RatioExceeded, RequiredValue, Violation, ViolationCause
from kubectl_quota.model.pod_types import POD_LEVEL, REQUIREMENT_TYPES, PersistentVolumeClaim, PodSpec
from kubectl_quota.model.policy_types import LimitRange, LimitRangeItem
from kubectl_quota.model.quantity import ONE, Quantity, divide_up

type Defaults = dict[tuple[str, str], tuple[Quantity, str]]
"""The amount and the LimitRange that sets it, by requirement type and resource."""

BOUNDS: dict[str, str] = {
    ViolationCause.LIMITRANGE_MIN: "min",
    ViolationCause.LIMITRANGE_MAX: "max",
    ViolationCause.LIMITRANGE_RATIO: "max_limit_request_ratio",
    ViolationCause.REQUEST_ABOVE_LIMIT: "default",
}
"""The LimitRangeItem field behind each cause."""

_MAX_PERMUTED_ITEMS = 5


class _Target(NamedTuple):
    """A container, a pod or a claim."""

    name: str
    requests: Mapping[str, int]
    limits: Mapping[str, int]


def list_limit_items(limit_range: LimitRange, item_type: str) -> Iterator[LimitRangeItem]:
    return (apply_item_defaults(item) for item in limit_range.spec.limits if item.type == item_type)


def apply_item_defaults(item: LimitRangeItem) -> LimitRangeItem:
    """Return `item` as stored: a Container item fills its defaults from `max`, and then from `min`."""
    if item.type != "Container":
        return item
    default = item.max | item.default
    return replace(item, default=default, default_request=item.min | default | item.default_request)


def list_possible_defaults(limit_ranges: Sequence[LimitRange]) -> list[Defaults]:
    """Return the distinct merges of `limit_ranges`. The first to set a key wins, and their order is random.

    If there are too many orders, the merges include the lowest and the highest value of each key.
    """
    item_defaults = list_item_defaults(limit_ranges)
    if len(item_defaults) > _MAX_PERMUTED_ITEMS:
        return _remove_duplicates(_select_extreme_merges(item_defaults, limit_ranges))
    return _remove_duplicates({**defaults for defaults in reversed(order)} for order in permutations(item_defaults))


def has_too_many_orders(limit_ranges: Sequence[LimitRange]) -> bool:
    """Return whether `list_possible_defaults` omits some merges of `limit_ranges`."""
    return len(list_item_defaults(limit_ranges)) > _MAX_PERMUTED_ITEMS


def list_item_defaults(limit_ranges: Sequence[LimitRange]) -> list[Defaults]:
    """Return the distinct defaults of the Container items of `limit_ranges`, oldest first."""
    return _remove_duplicates(
        {
            (requirement_type, resource): (amount, str(limit_range.ref))
            for requirement_type, amounts in (("requests", item.default_request), ("limits", item.default))
            for resource, amount in amounts.items()
        }
        for limit_range in sorted(limit_ranges, key=lambda limit_range: limit_range.creation_order)
        for item in list_limit_items(limit_range, "Container")
    )


def _remove_duplicates(merges: Iterable[Defaults]) -> list[Defaults]:
    """Return the first of `merges` for each set of amounts."""
    outcomes: dict[frozenset[tuple[tuple[str, str], int]], Defaults] = {}
    for merged in merges:
        outcomes.setdefault(frozenset((key, value[0]) for key, value in merged.items()), merged)
    return list(outcomes.values())


def _select_extreme_merges(item_defaults: Sequence[Defaults], limit_ranges: Sequence[LimitRange]) -> list[Defaults]:
    """Let each of `item_defaults` come first once, and keep each key's extremes, in bounds and overall."""
    items = [*list_limit_items(limit_range, "Container") for limit_range in limit_ranges]
    minimums = dict(sorted(bound for item in items for bound in item.min.items()))
    maximums = dict(sorted((bound for item in items for bound in item.max.items()), reverse=True))

    def is_in_bounds(merged: Defaults) -> bool:
        return all(
            minimums.get(name, 0) <= amount <= maximums.get(name, amount) for (_, name), (amount, _) in merged.items()
        )

    fallback = {**defaults for defaults in reversed(item_defaults)}
    merges = [fallback | defaults for defaults in item_defaults]
    valid_merges = list(filter(is_in_bounds, merges)) or merges
    selectors = [partial(select, key=operator.itemgetter(key)) for key in fallback for select in (min, max)]
    return [valid_merges[0], *(select(group) for group in (valid_merges, merges) for select in selectors)]


def find_responsible_limit_ranges(message: RejectionMessage, limit_ranges: Sequence[LimitRange]) -> Iterator[str]:
    """Yield those of `limit_ranges` with the bound that `message` quotes. The server never names them."""
    for limit_range in limit_ranges if message.cause in BOUNDS else ():
        bounds = list_matching_bounds(message, limit_range)
        if any(message.limited.get(resource, bound) == bound for resource, bound in bounds):
            yield str(limit_range.ref)


def list_matching_bounds(message: RejectionMessage, limit_range: LimitRange) -> Iterator[tuple[str, int]]:
    """Yield the resources and bounds of `limit_range` of the type that `message` reports."""
    for item in map(apply_item_defaults, limit_range.spec.limits):
        bounds = getattr(item, BOUNDS[message.cause])
        yield from ((resource, bounds[resource]) for resource in message.resources if resource in bounds)


def check_pod(spec: PodSpec, limit_ranges: Sequence[LimitRange]) -> Iterator[Violation]:
    for limit_range in limit_ranges:
        for item in list_limit_items(limit_range, "Container"):
            for container in spec.all_containers:
                target = _Target(container.name, container.resources.requests, container.resources.limits)
                yield from _check_item(str(limit_range.ref), item, target)
        for item in list_limit_items(limit_range, "Pod"):
            totals = (sum_pod_amounts(spec, requirement_type, overhead=False) for requirement_type in REQUIREMENT_TYPES)
            yield from _check_item(str(limit_range.ref), item, _Target(POD_LEVEL, *totals))


def check_claim(claim: PersistentVolumeClaim, limit_ranges: Sequence[LimitRange]) -> Iterator[Violation]:
    """Check `claim` against `limit_ranges` by its requests alone: the server ignores limits and ratios."""
    target = _Target(claim.name, claim.spec.resources.requests, {})
    for limit_range in limit_ranges:
        for item in list_limit_items(limit_range, "PersistentVolumeClaim"):
            yield from _check_bounds(str(limit_range.ref), item, target, "min", "requests")
            yield from _check_bounds(str(limit_range.ref), item, target, "max", "requests")


def _check_item(limit_range: str, item: LimitRangeItem, target: _Target) -> Iterator[Violation]:
    yield from _check_bounds(limit_range, item, target, "min", "requests")
    yield from _check_bounds(limit_range, item, target, "max", "limits")
    yield from _check_ratios(limit_range, item, target)


def _check_bounds(
    limit_range: str, item: LimitRangeItem, target: _Target, bound_type: Literal["min", "max"], required_type: str
) -> Iterator[Violation]:
    """Check `target` against one bound of `item`, which applies to both types and needs `required_type` set."""
    violates = operator.lt if bound_type == "min" else operator.gt
    lists = {"requests": target.requests, "limits": target.limits}
    is_claim = item.type == "PersistentVolumeClaim"
    for resource, bound in getattr(item, bound_type).items():
        amounts = {name: amounts[resource] for name, amounts in lists.items() if resource in amounts}
        failing = [name for name, amount in amounts.items() if violates(amount, bound)]
        if failing := failing if required_type in amounts else [required_type]:
            reported = required_type if required_type in failing else failing[0]
            amount = amounts.get(reported)
            reason = OutOfBounds(target.name, resource, limit_range, is_claim, reported, amount, bound_type, bound)
            required = tuple(RequiredValue(target.name, name, resource, bound) for name in failing)
            yield Violation(ViolationCause(f"limitrange-{bound_type}"), reason, (resource,), (limit_range,), required)


def _check_ratios(limit_range: str, item: LimitRangeItem, target: _Target) -> Iterator[Violation]:
    for resource, ratio in item.max_limit_request_ratio.items():
        request, limit = target.requests.get(resource, 0), target.limits.get(resource, 0)
        if not request or not limit:
            requirement_type, amount = "limits" if request else "requests", request or limit
        elif exceeds_ratio(limit, request, ratio):
            requirement_type, amount = "requests", divide_up(limit * ONE, max(ratio, 1))
            amount += exceeds_ratio(limit, amount, ratio)
        else:
            continue
        reason = RatioExceeded(target.name, resource, limit_range, request, limit, ratio)
        required = (RequiredValue(target.name, requirement_type, resource, amount),) if amount else ()
        yield Violation(ViolationCause.LIMITRANGE_RATIO, reason, (resource,), (limit_range,), required)


def exceeds_ratio(limit: int, request: int, ratio: int) -> bool:
    """Compare in doubles and in this order, as the server does: 2007m over 1 fails a ratio of 2.007."""
    return float(limit) / float(request) * ONE > ratio
