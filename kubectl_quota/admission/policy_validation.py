"""The API server's schema validation of a ResourceQuota and a LimitRange."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from itertools import combinations
from typing import NamedTuple

from kubectl_quota.admission.limit_ranger import apply_item_defaults
from kubectl_quota.admission.quota_evaluators import COMPUTE_RESOURCES, COUNT_ALIASES, is_extended, is_hugepages
from kubectl_quota.admission.resource_quota import MUST_SPECIFY
from kubectl_quota.model.policy_types import LimitRangeItem, LimitRangeSpec, QuotaSpec, ScopeRequirement
from kubectl_quota.model.quantity import ONE
from kubectl_quota.model.server_version import Feature, FeatureGates
from kubectl_quota.model.source_location import FieldPath

_LABEL_VALUE = r"(?=.{1,63}\Z)[A-Za-z0-9]([-\w.]*[A-Za-z0-9])?"
_DNS_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_QUALIFIED_NAME = rf"((?=[^/]{{1,253}}/){_DNS_LABEL}(\.{_DNS_LABEL})*/)?{_LABEL_VALUE}"

_COUNT_KEYS = {"pods", "services.loadbalancers", "services.nodeports"} | {
    alias for alias in COUNT_ALIASES.values() if "/" not in alias
}
_EPHEMERAL_KEYS = {"ephemeral-storage", "requests.ephemeral-storage", "limits.ephemeral-storage"}
STANDARD_KEYS = {*MUST_SPECIFY, *_COUNT_KEYS, *_EPHEMERAL_KEYS, "requests.storage"}
_POD_KEYS = {"pods", *MUST_SPECIFY}
# The standard keys that each scope allows. Any key with a slash passes.
_SCOPE_KEYS = {
    **dict.fromkeys(["Terminating", "NotTerminating", "NotBestEffort"], _POD_KEYS),
    **dict.fromkeys(["PriorityClass", "CrossNamespacePodAffinity"], _POD_KEYS),
    "BestEffort": {"pods"},
    "VolumeAttributesClass": {"persistentvolumeclaims", "requests.storage"},
}
_CLASS_SCOPES = ("PriorityClass", "VolumeAttributesClass")
_OPERATOR_TAKES_VALUES = {"In": True, "NotIn": True, "Exists": False, "DoesNotExist": False}
_ITEM_TYPES = ("Container", "Pod", "PersistentVolumeClaim")


class PolicyRule(Enum):
    KEY_NAME = auto()
    WHOLE_NUMBER = auto()
    SCOPE_NAME = auto()
    SCOPE_KEY = auto()
    SCOPE_CONFLICT = auto()
    OPERATOR = auto()
    VALUES_REQUIRED = auto()
    VALUES_FORBIDDEN = auto()
    LABEL_VALUE = auto()
    """The server stores such a quota, and then fails to admit any object that it evaluates against it."""
    IMMUTABLE_SCOPES = auto()
    ITEM_TYPE = auto()
    DUPLICATE_TYPE = auto()
    RESOURCE_NAME = auto()
    POD_DEFAULTS = auto()
    STORAGE_BOUND = auto()
    BOUND_ORDER = auto()
    RATIO_BELOW_ONE = auto()
    RATIO_ABOVE_RANGE = auto()
    EQUAL_DEFAULTS = auto()


class PolicyError(NamedTuple):
    rule: PolicyRule
    path: FieldPath
    """Relative to the spec."""
    resource: str = ""
    names: tuple[str, ...] = ()
    """The scopes, types or fields that conflict."""
    amounts: tuple[int, ...] = ()


def validate_quota(spec: QuotaSpec, features: FeatureGates) -> Iterator[PolicyError]:
    for key, hard in spec.hard.items():
        if not _is_qualified(key) or not ("/" in key or _is_standard_key(key)):
            yield PolicyError(PolicyRule.KEY_NAME, ("hard", key), key)
        elif hard % ONE and (key in _COUNT_KEYS or is_extended(key)):
            yield PolicyError(PolicyRule.WHOLE_NUMBER, ("hard", key), key, amounts=(hard,))
    expressions, path = spec.scope_selector.match_expressions, ("scopeSelector", "matchExpressions")
    yield from _validate_scopes(spec, spec.scopes, ("scopes",), features)
    yield from _validate_scopes(spec, [expression.scope_name for expression in expressions], path, features)
    for index, expression in enumerate(expressions):
        if rule := _find_broken_operator_rule(expression):
            yield PolicyError(rule, (*path, index), names=(expression.scope_name, expression.operator))


def _validate_scopes(
    spec: QuotaSpec, scopes: list[str], path: FieldPath, features: FeatureGates
) -> Iterator[PolicyError]:
    for scope in dict.fromkeys(scopes):
        is_too_new = scope == "VolumeAttributesClass" and not features.is_enabled(Feature.VOLUME_ATTRIBUTES_SCOPE)
        if scope not in _SCOPE_KEYS or is_too_new:
            yield PolicyError(PolicyRule.SCOPE_NAME, path, names=(scope,))
            continue
        for key in spec.hard:
            if _is_standard_key(key) and key not in _SCOPE_KEYS[scope]:
                yield PolicyError(PolicyRule.SCOPE_KEY, ("hard", key), key, (scope,))
        if scope in ("Terminating", "BestEffort") and f"Not{scope}" in scopes:
            yield PolicyError(PolicyRule.SCOPE_CONFLICT, path, names=(scope, f"Not{scope}"))


def _find_broken_operator_rule(expression: ScopeRequirement) -> PolicyRule | None:
    if expression.operator not in (_OPERATOR_TAKES_VALUES if expression.scope_name in _CLASS_SCOPES else ["Exists"]):
        return PolicyRule.OPERATOR
    if _OPERATOR_TAKES_VALUES[expression.operator] != bool(expression.values):
        return PolicyRule.VALUES_FORBIDDEN if expression.values else PolicyRule.VALUES_REQUIRED
    is_valid = all(re.fullmatch(f"({_LABEL_VALUE})?", value, re.ASCII) for value in expression.values)
    return None if is_valid else PolicyRule.LABEL_VALUE


def validate_limit_range(spec: LimitRangeSpec) -> Iterator[PolicyError]:
    item_types = set()
    for index, item in enumerate(spec.limits):
        if not _is_qualified(item.type) or not ("/" in item.type or item.type in _ITEM_TYPES):
            yield PolicyError(PolicyRule.ITEM_TYPE, ("limits", index), names=(item.type,))
        elif item.type in item_types:
            yield PolicyError(PolicyRule.DUPLICATE_TYPE, ("limits", index), names=(item.type,))
        item_types.add(item.type)
        yield from _validate_item(item, ("limits", index))


def _validate_item(item: LimitRangeItem, path: FieldPath) -> Iterator[PolicyError]:
    if item.type == "Pod" and (item.default or item.default_request):
        yield PolicyError(PolicyRule.POD_DEFAULTS, path)
    if item.type == "PersistentVolumeClaim" and "storage" not in item.min | item.max:
        yield PolicyError(PolicyRule.STORAGE_BOUND, path)
    # The defaults that the server fills from these fields cannot break their order.
    bounds = {"min": item.min, "defaultRequest": item.default_request, "default": item.default, "max": item.max}
    stored = apply_item_defaults(item)
    for resource in {**bound for bound in (*bounds.values(), item.max_limit_request_ratio)}:
        amounts = {name: bound[resource] for name, bound in bounds.items() if resource in bound}
        ratio = item.max_limit_request_ratio.get(resource)
        defaults = [field[resource] for field in (stored.default_request, stored.default) if resource in field]
        if not _is_valid_resource(resource, item.type):
            yield PolicyError(PolicyRule.RESOURCE_NAME, path, resource, (item.type,))
        elif pair := next((pair for pair in combinations(amounts, 2) if amounts[pair[0]] > amounts[pair[1]]), None):
            pair_amounts = amounts[pair[0]], amounts[pair[1]]
            yield PolicyError(PolicyRule.BOUND_ORDER, (*path, pair[0]), resource, pair, pair_amounts)
        elif ratio is not None and ratio < ONE:
            yield PolicyError(PolicyRule.RATIO_BELOW_ONE, (*path, "maxLimitRequestRatio"), resource)
        elif ratio and amounts.get("min") and "max" in amounts and ratio / ONE > amounts["max"] / amounts["min"]:
            yield PolicyError(PolicyRule.RATIO_ABOVE_RANGE, (*path, "maxLimitRequestRatio"), resource)
        elif len(set(defaults)) > 1 and (is_hugepages(resource) or not _is_native(resource)):
            yield PolicyError(PolicyRule.EQUAL_DEFAULTS, path, resource)


def _is_valid_resource(resource: str, item_type: str) -> bool:
    if not _is_qualified(resource):
        return False
    if item_type not in ("Container", "Pod"):
        return "/" in resource or resource == "storage" or _is_standard_key(resource)
    if "/" not in resource:
        return resource in COMPUTE_RESOURCES or is_hugepages(resource)
    return _is_native(resource) or is_extended(resource)


def _is_native(resource: str) -> bool:
    return "/" not in resource or "kubernetes.io/" in resource


def _is_qualified(name: str) -> bool:
    return bool(re.fullmatch(_QUALIFIED_NAME, name, re.ASCII))


def _is_standard_key(key: str) -> bool:
    return key in STANDARD_KEYS or is_hugepages(key.removeprefix("requests."))
