"""Fixes for a rejection that is known from the server's text alone."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import replace

from kubectl_quota.admission.limit_ranger import BOUNDS
from kubectl_quota.admission.pod_admission import Mutation
from kubectl_quota.admission.quota_evaluators import get_requirement_key
from kubectl_quota.admission.resource_quota import MUST_SPECIFY
from kubectl_quota.admission.status_messages.parser import RejectionMessage
from kubectl_quota.admission.violation import ViolationCause
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.fix import Fix, Risk
from kubectl_quota.findings.fix_action import FixAction
from kubectl_quota.findings.messages import message_fixes as messages
from kubectl_quota.findings.messages.server_rejections import RequestedAmount
from kubectl_quota.model import kinds
from kubectl_quota.model.pod_types import Container, PodTemplate, TemplateSpec
from kubectl_quota.model.policy_types import LimitRangeItem, LimitRangeSpec
from kubectl_quota.model.quantity import ONE
from kubectl_quota.remediation.kubectl_command import KubectlCommandBuilder
from kubectl_quota.remediation.limit_range import RequestsAndLimits, build_defaults_fix, generate_relax_fixes
from kubectl_quota.remediation.objects import build_node_port_fix
from kubectl_quota.state.namespace_policy import NamespacePolicy

_COVERING_POD_LIMIT = "1k"
_MAX_SHRINK_FACTOR = 2
_RISKS_BY_KEY: dict[str | None, Risk] = {"limits.memory": "out-of-memory", "limits.cpu": "cpu-throttling"}


def generate_message_fixes(
    rejection: RejectionMessage, policy: NamespacePolicy, kubectl: KubectlCommandBuilder
) -> Iterator[Fix]:
    """Yield the fixes for a `rejection` that no deficit causes: the change to the object, then to `policy`."""
    match rejection.cause:
        case FindingCode.SCOPE_NEEDS_QUOTA:
            yield from _generate_covering_quota(rejection, policy.index.name, kubectl)
        case FindingCode.MUST_SPECIFY:
            keys = tuple(dict.fromkeys(get_requirement_key(key) or key for key in rejection.resources))
            yield Fix(FixAction.SET_MISSING_RESOURCES, messages.SetMissingKeys(keys))
            # Unlike a patch, a create succeeds in the wrong namespace too.
            is_located = rejection.namespace or rejection.responsible in policy.refs
            for fix in _generate_defaults(keys, policy, kubectl):
                yield fix if is_located else replace(fix, commands=())
        case FindingCode.REQUEST_ABOVE_LIMIT:
            is_pod_level = bool(rejection.offending_amounts)
            yield Fix(FixAction.RESIZE_OBJECT, messages.RaiseLimit(tuple(rejection.requested.items()), is_pod_level))
        case FindingCode.LIMITRANGE_MIN | FindingCode.LIMITRANGE_MAX | FindingCode.LIMITRANGE_RATIO:
            bounds = tuple((resource, rejection.limited.get(resource)) for resource in rejection.resources)
            capped = (f"limits.{resource}" for resource in rejection.resources)
            risks = _list_risks(capped) if rejection.cause == FindingCode.LIMITRANGE_MAX else ()
            change = messages.MeetBounds(rejection.cause, bounds, rejection.offending_amounts)
            yield Fix(FixAction.RESIZE_OBJECT, change, risks=risks)
            yield from _generate_relaxations(rejection, policy, kubectl)


def generate_shrink_fixes(amounts: Sequence[RequestedAmount]) -> Iterator[Fix]:
    """Yield the smaller size that fits, unless that is below half of a requested amount or is no size at all."""
    exceeded = tuple(amount for amount in amounts if amount.requested > amount.available)
    if [amount.key for amount in exceeded] == ["services.nodeports"]:
        yield build_node_port_fix()
    is_size = all(get_requirement_key(amount.key) or amount.key.endswith("requests.storage") for amount in exceeded)
    if exceeded and is_size and all(item.available * _MAX_SHRINK_FACTOR >= item.requested for item in exceeded):
        risks = _list_risks(get_requirement_key(amount.key) for amount in exceeded)
        yield Fix(FixAction.RESIZE_OBJECT, messages.LowerAmounts(exceeded), risks=risks)


def _list_risks(lowered_keys: Iterable[str | None]) -> tuple[Risk, ...]:
    return tuple(filter(None, map(_RISKS_BY_KEY.get, lowered_keys)))


def _generate_covering_quota(
    rejection: RejectionMessage, namespace: str, kubectl: KubectlCommandBuilder
) -> Iterator[Fix]:
    if scopes := rejection.scopes:
        expressions = [{"scopeName": scope.key, "operator": scope.operator, "values": scope.values} for scope in scopes]
        quota = {
            "apiVersion": "v1",
            "kind": kinds.QUOTA.name,
            "metadata": {"generateName": "scoped-"},
            "spec": {"hard": {"pods": _COVERING_POD_LIMIT}, "scopeSelector": {"matchExpressions": expressions}},
        }
        yield Fix(FixAction.ADD_QUOTA, messages.AddCoveringQuota(), kubectl.build_create_command(quota, namespace))
    elif rejection.resources:
        yield Fix(FixAction.ADD_QUOTA, messages.AddCoveringQuota(rejection.resources))


def _generate_defaults(keys: Sequence[str], policy: NamespacePolicy, kubectl: KubectlCommandBuilder) -> Iterator[Fix]:
    """Yield a LimitRange with defaults for `keys`, if `policy` then admits a container that sets nothing."""
    requirements = [key.partition(".")[::2] for key in keys if key in MUST_SPECIFY and not policy.has_default(key)]
    if not requirements:
        return
    fix, limit_ranges = build_defaults_fix(policy, requirements, kubectl)
    template = PodTemplate(spec=TemplateSpec([Container("app")]))
    pod, *_ = replace(policy, limit_ranges=limit_ranges).list_admission_results(template, Mutation())
    if all(violation.cause == ViolationCause.MUST_SPECIFY for violation in pod.violations):
        yield fix


def _generate_relaxations(
    rejection: RejectionMessage, policy: NamespacePolicy, kubectl: KubectlCommandBuilder
) -> Iterator[Fix]:
    amounts: dict[str, list[RequestsAndLimits]] = defaultdict(list)
    for item_type, resource, amount in rejection.offending_amounts:
        request = ONE if rejection.cause == FindingCode.LIMITRANGE_RATIO else amount
        amounts[item_type].append(({resource: request}, {resource: amount}))
    # The text gives one side of each container only, so the other kinds of bound are left out.
    field = BOUNDS[ViolationCause(rejection.cause)]
    limit_ranges = []
    for limit_range in policy.limit_ranges:
        items = [LimitRangeItem(item.type, **{field: getattr(item, field)}) for item in limit_range.spec.limits]
        limit_ranges.append(replace(limit_range, spec=LimitRangeSpec(items)))
    yield from (fix for fix, _ in generate_relax_fixes(replace(policy, limit_ranges=limit_ranges), amounts, kubectl))
    if amounts and not limit_ranges:
        yield Fix(
            FixAction.RELAX_LIMIT_RANGE, messages.RelaxUnreadLimitRange(rejection.cause, rejection.offending_amounts)
        )
