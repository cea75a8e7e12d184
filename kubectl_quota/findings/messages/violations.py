"""Why admission rejects an object."""

from collections.abc import Iterable, Sequence

from kubectl_quota.admission import violation as reasons
from kubectl_quota.admission.violation import AmountOrigin, AmountSource, EvidenceType, Reason, ResourceRule, Violation
from kubectl_quota.findings.message import Message
from kubectl_quota.findings.text_format import join_items
from kubectl_quota.model.pod_types import POD_LEVEL
from kubectl_quota.model.quantity import ONE, format_quantities, format_quantity

_BOUND_WORDS = {"min": ("below", "minimum"), "max": ("above", "maximum")}
_ORIGIN_TEMPLATES = {
    AmountOrigin.LIMIT: "copied from its limit",
    AmountOrigin.REQUEST: "copied from its request",
    AmountOrigin.CONTAINER_TOTAL: "the total of its containers",
    AmountOrigin.LIMIT_RANGE: "default of {limit_range}",
    AmountOrigin.RUNTIME_CLASS: "overhead of RuntimeClass/{runtime_class}",
    AmountOrigin.INJECTED: "injected",
    AmountOrigin.OVERRIDDEN: "set at admission",
    AmountOrigin.SURPLUS: "added at admission, by the figures of a refusal",
}
_EVIDENCE_TEMPLATES = {
    EvidenceType.DRY_RUN: "a server dry run",
    EvidenceType.OWN_POD: "live pod {}",
    EvidenceType.OTHER_POD: "another workload's pod {}",
    EvidenceType.REJECTION: "the server's refusal",
}
_RULE_TEMPLATES = {
    ResourceRule.LIMIT_EQUALS_REQUEST: "needs a {} limit equal to its request",
    ResourceRule.WHOLE_UNITS: "asks for a fraction of a {}",
    ResourceRule.NEEDS_CPU_OR_MEMORY: "needs cpu or memory beside {}",
    ResourceRule.CONTAINER_ONLY: "asks for {}, which only a container can",
    ResourceRule.KNOWN_NAME: "asks for {}, which is not a known resource",
}


class ViolationClause(Message, frozen=True):
    """A clause such as "container app has a cpu limit of 3, above the maximum 2 of LimitRange/bounds"."""

    violation: Violation

    def __str__(self) -> str:
        violation = self.violation
        text = _format_reason(violation.reason)
        if origins := dict.fromkeys(
            f"the {requirement_type[:-1]} of {name} is {'the ' * bool(source.limit_range)}{AmountSourceClause(source)}"
            for (name, requirement_type, _), source in violation.sources
        ):
            text += f" ({'; '.join(origins)})"
        if violation.injected_containers:
            text += f" (admission injected {join_items(violation.injected_containers)}, so it is in no manifest)"
        return f"in its {violation.lifecycle_pod} pod, {text}" if violation.lifecycle_pod else text


class AmountSourceClause(Message, frozen=True):
    """A phrase such as "default of LimitRange/bounds"."""

    source: AmountSource

    def __str__(self) -> str:
        source, evidence = self.source, self.source.evidence
        text = _ORIGIN_TEMPLATES[source.origin].format(**source._asdict())
        return f"{text}, seen in {_EVIDENCE_TEMPLATES[evidence.type].format(evidence.pod_name)}" if evidence else text


class UnsetKeysClause(Message, frozen=True):
    """A clause such as "container app sets no limits.cpu or limits.memory"."""

    containers_by_key: Iterable[tuple[str, Sequence[str]]]

    def __str__(self) -> str:
        keys_by_containers: dict[tuple[str, ...], list[str]] = {}
        for key, names in self.containers_by_key:
            keys_by_containers.setdefault(tuple(sorted(names)), []).append(key)
        return ", and ".join(
            f"containers {', '.join(names[:-1])} and {names[-1]} set no {' or '.join(keys)}"
            if len(names) > 1
            else f"container {names[0]} sets no {' or '.join(keys)}"
            for names, keys in keys_by_containers.items()
        )


class InjectorHint(Message, frozen=True):
    injector: str
    annotations: str

    def __str__(self) -> str:
        return f"To size what {self.injector} injects, annotate the pod template with {self.annotations}."


def _format_reason(reason: Reason) -> str:
    match reason:
        case reasons.UncountedKeys(quota, keys):
            return f"{quota} has not counted {', '.join(keys)} yet, and refuses them until it has"
        case reasons.UnspecifiedResources(quota, containers_by_key):
            return f"{UnsetKeysClause(containers_by_key)}, which {quota} requires"
        case reasons.OutOfBounds():
            target = f"claim {reason.name}".strip() if reason.is_claim else format_container(reason.name)
            return f"{target} {_format_bound(reason)} of {reason.limit_range}"
        case reasons.RatioExceeded():
            return f"{format_container(reason.name)} {_format_ratio(reason)} of {reason.limit_range}"
        case reasons.RequestAboveLimit(name, resource, request, limit):
            request_text, limit_text = format_quantities(resource, request, limit)
            return f"{format_container(name)} requests {request_text} {resource}, above its limit of {limit_text}"
        case reasons.ContainersAbovePod(_, resource, requirement_type, containers, total, pod_amount):
            total_text, pod_text = format_quantities(resource, total, pod_amount)
            amounts = f"the {resource} {requirement_type} of {', '.join(containers)}"
            return f"{amounts} come to {total_text}, above the pod's {pod_text}"
        case reasons.InvalidResource(name, resource, rule):
            return f"{format_container(name)} {_RULE_TEMPLATES[rule].format(resource)}"
        case reasons.MissingScopedQuota(server_message):
            return f"a quota is missing, not full: {server_message}"
        case reasons.MutatedPodRejection(server_message):
            return f"once admission has changed it, {server_message}"
        case reasons.NonQuotaRejection(server_message):
            return server_message
    raise NotImplementedError(type(reason).__name__)


def format_container(name: str) -> str:
    return "the pod" if name == POD_LEVEL else f"container {name}"


def _format_bound(reason: reasons.OutOfBounds) -> str:
    direction, bound_name = _BOUND_WORDS[reason.bound_type]
    field = f"{reason.resource} {reason.requirement_type[:-1]}"
    if reason.amount is None:
        return f"has no {field}, so it cannot meet the {bound_name} {format_quantity(reason.resource, reason.bound)}"
    amount, bound = format_quantities(reason.resource, reason.amount, reason.bound)
    return f"has a {field} of {amount}, {direction} the {bound_name} {bound}"


def _format_ratio(reason: reasons.RatioExceeded) -> str:
    bound = f"the maxLimitRequestRatio {reason.max_ratio / ONE:g}"
    if not reason.request or not reason.limit:
        return f"has no {reason.resource} {'limit' if reason.request else 'request'}, so it cannot meet {bound}"
    return f"has a {reason.resource} limit {reason.limit / reason.request:.4g} times its request, above {bound}"
