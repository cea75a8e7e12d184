"""Lint quotas and LimitRanges for settings that do not have their intended effect."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from copy import replace
from itertools import combinations, islice

from kubectl_quota.admission.limit_ranger import apply_item_defaults
from kubectl_quota.admission.resource_quota import MUST_SPECIFY, Quota
from kubectl_quota.evaluation.checks.quota_keys import KeyChecker
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding, build_finding
from kubectl_quota.findings.fix import Fix
from kubectl_quota.findings.fix_action import FixAction
from kubectl_quota.findings.message import Message
from kubectl_quota.findings.messages import policy as messages
from kubectl_quota.findings.messages.policy import KeyDefect, KeyProblem, PolicyProblem
from kubectl_quota.model import kinds
from kubectl_quota.model.policy_types import LimitRangeItem
from kubectl_quota.model.quantity import MEBIBYTE, ONE, is_bytes
from kubectl_quota.state.namespace_policy import NamespacePolicy

_KIBIBYTE = 2**10 * ONE


def lint_policy(policy: NamespacePolicy) -> Iterator[Finding]:
    for finding in (*_lint_quotas(policy), *_lint_limit_ranges(policy)):
        yield replace(finding, namespace=policy.index.name)


def check_fractional_bytes(resource: str, amount: int) -> messages.FractionalBytes | None:
    """Report an `amount` whose `m` was meant as mega: 900m is less than a byte, and 4000m is stored as 4."""
    is_tiny = 0 < amount < (MEBIBYTE if amount % ONE else _KIBIBYTE)
    return messages.FractionalBytes(resource, amount) if is_tiny and is_bytes(resource) else None


def _build_warning(
    code: FindingCode, refs: list[str], resources: list[str], message: Message, fixes: Sequence[Message] = ()
) -> Finding:
    corrections = [Fix(FixAction.CORRECT_POLICY, summary) for summary in fixes]
    return build_finding(
        code, None, refs[0], message, severity="warning", responsible=refs, resources=resources, fixes=corrections
    )


def _lint_amounts(ref: str, amounts: Sequence[tuple[str, int]]) -> Iterator[Finding]:
    for name, amount in amounts:
        if problem := check_fractional_bytes(name, amount):
            yield _build_warning(FindingCode.FRACTIONAL_BYTES, [ref], [name], PolicyProblem(ref, problem))


def _lint_quotas(policy: NamespacePolicy) -> Iterator[Finding]:
    checker = KeyChecker(policy)
    for quota in policy.quotas:
        for key, hard in quota.hard.items():
            if problem := checker.check_key(quota, key):
                yield _report_key(quota, problem)
            yield from _lint_amounts(quota.ref, [(key, hard)])
        yield from _check_defaults(policy, quota)


def _report_key(quota: Quota, problem: KeyProblem) -> Finding:
    code = FindingCode.QUOTA_STATUS_UNKNOWN if problem.defect == KeyDefect.NOT_COUNTED else FindingCode.INEFFECTIVE_KEY
    fixes = [messages.RenameKey(problem.key, problem.corrected_key, quota.location)] if problem.corrected_key else []
    finding = _build_warning(code, [quota.ref], [problem.key], PolicyProblem(quota.ref, problem), fixes)
    return replace(finding, severity="error") if problem.defect == KeyDefect.INVALID_NAME else finding


def _check_defaults(policy: NamespacePolicy, quota: Quota) -> Iterator[Finding]:
    covers_plain_pods = all(scope.key == "NotTerminating" for scope in quota.scopes)
    if not covers_plain_pods or policy.index.cache.get_read_error(kinds.LIMIT_RANGE, policy.index.name):
        return
    if keys := [key for key in MUST_SPECIFY if key in quota.hard and not policy.has_default(key)]:
        yield _build_warning(FindingCode.NO_DEFAULTS, [quota.ref], keys, messages.NoDefaults(quota.ref, keys))


def _lint_limit_ranges(policy: NamespacePolicy) -> Iterator[Finding]:
    items = [
        (str(limit_range.ref), apply_item_defaults(item))
        for limit_range in policy.limit_ranges
        for item in limit_range.spec.limits
    ]
    for ref, item in items:
        # The server copies one value into the other fields, so only the first is reported.
        amounts = [*item.max.items(), *item.default.items(), *item.default_request.items()]
        yield from islice(_lint_amounts(ref, amounts), 1)
        yield from _check_max_as_default(ref, item)
    for (first_ref, first), (second_ref, second) in combinations(_select_extreme_items(items), 2):
        if first.type == second.type:
            refs = [first_ref, second_ref]
            for name, conflict in sorted(_find_conflicts(first, second).items()):
                message = messages.LimitRangeConflict(refs, conflict)
                yield _build_warning(FindingCode.LIMITRANGE_CONFLICT, refs, [name], message)


def _select_extreme_items(items: Sequence[tuple[str, LimitRangeItem]]) -> list[tuple[str, LimitRangeItem]]:
    """Return the `items` with the lowest or highest value of a field. If any two conflict, two of these do."""
    values = defaultdict(list)
    for index, (_, item) in enumerate(items):
        for field in ("min", "max", "default", "default_request"):
            for resource, amount in getattr(item, field).items():
                values[item.type, field, resource].append((amount, index))
    indexes = {select(column)[1] for column in values.values() for select in (min, max)}
    return [items[index] for index in sorted(indexes)]


def _check_max_as_default(ref: str, item: LimitRangeItem) -> Iterator[Finding]:
    amounts: dict[str, int] = {
        name: maximum
        for name, maximum in item.max.items()
        if item.default_request.get(name) == maximum != item.min.get(name)
    }
    if amounts:
        message = PolicyProblem(ref, messages.MaxBecameDefault(amounts))
        yield _build_warning(FindingCode.MAX_BECAME_DEFAULT, [ref], [*amounts], message, [messages.SetDefaults()])


def _find_conflicts(first: LimitRangeItem, second: LimitRangeItem) -> dict[str, Message]:
    """Return the most severe conflict between `first` and `second` for each resource."""
    conflicts: dict[str, Message] = {}
    for check in (_check_empty_range, _check_default_bounds, _check_equal_defaults):
        for name, conflict in (*check(first, second), *check(second, first)):
            conflicts.setdefault(name, conflict)
    return conflicts


def _check_empty_range(item: LimitRangeItem, other: LimitRangeItem) -> Iterator[tuple[str, Message]]:
    for name, minimum in item.min.items():
        if minimum > other.max.get(name, minimum):
            yield name, messages.EmptyRange(name, minimum, other.max[name])


def _check_default_bounds(item: LimitRangeItem, other: LimitRangeItem) -> Iterator[tuple[str, Message]]:
    for name, amount in (*item.default.items(), *item.default_request.items()):
        minimum, maximum = other.min.get(name, 0), other.max.get(name, amount)
        if not minimum <= amount <= maximum:
            yield name, messages.DefaultOutOfBounds(name, amount, minimum if amount < minimum else maximum)


def _check_equal_defaults(item: LimitRangeItem, other: LimitRangeItem) -> Iterator[tuple[str, Message]]:
    for defaults, other_defaults in ((item.default, other.default), (item.default_request, other.default_request)):
        for name, amount in defaults.items():
            if other_defaults.get(name, amount) != amount:
                yield name, messages.DefaultsDiffer(name)
