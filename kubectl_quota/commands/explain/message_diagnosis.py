"""Diagnose a rejection from the server's text alone: a pasted error, or the event of an unmodelled owner."""

import operator
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import replace
from typing import Any

from kubectl_quota.admission.limit_ranger import BOUNDS, find_responsible_limit_ranges, list_matching_bounds
from kubectl_quota.admission.quota_evaluators import get_counted_kind, get_requirement_key
from kubectl_quota.admission.resource_quota import Quota
from kubectl_quota.admission.resource_vector import ResourceVector, count_fitting_pods, sum_vectors
from kubectl_quota.admission.status_messages.parser import RejectionMessage
from kubectl_quota.commands.explain.invalid_policy import diagnose_invalid_policy
from kubectl_quota.commands.explain.message_fixes import generate_message_fixes, generate_shrink_fixes
from kubectl_quota.evaluation.checks.policy_lint import check_fractional_bytes
from kubectl_quota.evaluation.result import build_deficits
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding, QuotaDeficit, build_finding
from kubectl_quota.findings.fix import Fix
from kubectl_quota.findings.message import Message
from kubectl_quota.findings.messages import server_rejections as messages
from kubectl_quota.findings.messages.external_causes import NextStep, NoPolicyCause, ServerText
from kubectl_quota.findings.messages.managers import ManagerType
from kubectl_quota.findings.messages.violations import UnsetKeysClause
from kubectl_quota.model import kinds
from kubectl_quota.model.metadata import RANDOM_SUFFIX, Metadata, Object, ObjectReference
from kubectl_quota.model.quantity import ONE, divide_up
from kubectl_quota.remediation.kubectl_command import KubectlCommandBuilder
from kubectl_quota.remediation.quota_increase import build_increase_fix, share_increase_fix
from kubectl_quota.state.managed_by import find_manager
from kubectl_quota.state.namespace_index import NamespaceIndex
from kubectl_quota.state.namespace_policy import NamespacePolicy
from kubectl_quota.state.object_cache import ObjectCache
from kubectl_quota.state.queries import ListQuery
from kubectl_quota.state.rejection_events import get_rejected_ref

_GENERATED_QUOTA_NAMES = {
    "capsule.clastix.io/tenant": r"capsule-(.+)-\d+",
    "resourcequota.management.cattle.io/default-resource-quota": f"default-({RANDOM_SUFFIX})",
}
_BOUND_TESTS: dict[str, Any] = {FindingCode.LIMITRANGE_MIN: operator.ge, FindingCode.LIMITRANGE_MAX: operator.le}


def diagnose_messages_offline(
    rejections: Sequence[RejectionMessage], namespace: str, kubectl: KubectlCommandBuilder
) -> list[Finding]:
    """Return a finding for each of `rejections`, from its own figures. Those of one quota share an increase."""
    findings = {index: _diagnose_offline(rejection, namespace, kubectl) for index, rejection in enumerate(rejections)}
    by_quota = defaultdict(list)
    for index, rejection in enumerate(rejections):
        by_quota[rejection.namespace, rejection.responsible].append(index)
    for indexes in by_quota.values():
        policy = _build_recorded_policy([rejections[index] for index in indexes], namespace)
        shared = share_increase([(rejections[index], findings[index]) for index in indexes], policy, kubectl)
        findings.update(zip(indexes, shared, strict=True))
    return list(findings.values())


def _diagnose_offline(rejection: RejectionMessage, namespace: str, kubectl: KubectlCommandBuilder) -> Finding:
    policy = _build_recorded_policy([rejection], namespace)
    finding = _build_finding(rejection, policy, None, kubectl, is_live=False)
    hints = (check_fractional_bytes(key, hard) for quota in policy.quotas for key, hard in quota.hard.items())
    return replace(finding, details=[*finding.details, *filter(None, hints)])


def _build_recorded_policy(rejections: Sequence[RejectionMessage], namespace: str) -> NamespacePolicy:
    """Return the one quota that `rejections` name, with their latest figures for each key."""
    used = {key: amount for rejection in rejections for key, amount in rejection.used.items()}
    hard = {
        key: amount
        for rejection in rejections
        for key, amount in rejection.limited.items()
        if key in used and key not in rejection.inconsistent_keys
    }
    ref = rejections[0].responsible
    kind, _, name = ref.partition("/")
    quotas = [Quota(ref, _build_quota_stub(name), hard, used)] if hard and kind == kinds.QUOTA.name else []
    return NamespacePolicy(NamespaceIndex(ObjectCache(None), rejections[0].namespace or namespace), quotas, [])


def _build_quota_stub(name: str) -> Object:
    """Return a quota `name`, with the label of the tool that generates such names."""
    matches = ((label, re.fullmatch(pattern, name)) for label, pattern in _GENERATED_QUOTA_NAMES.items())
    labels = {label: match[1] for label, match in matches if match}
    return replace(kinds.QUOTA.build_stub(name), metadata=Metadata(name, labels=labels))


def is_about_namespace_policy(rejection: RejectionMessage) -> bool:
    """Return whether the cause of `rejection` is in the namespace that it names, unlike a hierarchical quota."""
    kind = rejection.responsible.partition("/")[0]
    return rejection.cause != FindingCode.NOT_QUOTA and kind in ("", kinds.QUOTA.name, kinds.LIMIT_RANGE.name)


def diagnose_message_live(
    rejection: RejectionMessage, policy: NamespacePolicy, owner: ObjectReference | None, kubectl: KubectlCommandBuilder
) -> Finding:
    """Return the finding for `rejection` under the live `policy`: a note if it would be admitted now."""
    namespace = policy.index.name
    if rejection.namespace not in ("", namespace):
        finding = _diagnose_offline(rejection, rejection.namespace, kubectl)
        mismatch = [messages.OtherNamespace(rejection.namespace, namespace)] * is_about_namespace_policy(rejection)
        return replace(finding, details=[*mismatch, *finding.details])
    if rejection.cause == FindingCode.EXCEEDED_QUOTA and not list_named_quotas(rejection, policy):
        finding = _diagnose_offline(rejection, namespace, kubectl)
        fixes = [Fix(fix.action, fix.summary) for fix in finding.fixes]
        return replace(finding, fixes=fixes, details=[*finding.details, messages.QuotaNotFound(namespace)])
    finding = _build_finding(rejection, policy, owner, kubectl, is_live=True)
    # Only a namespace in the text, or an owner that was found here, proves that this is the same quota.
    differences = [] if rejection.namespace or owner else list(_list_changed_limits(rejection, policy))[:1]
    if not finding.deficits and _is_admitted_now(rejection, policy):
        return replace(mark_resolved(finding, "admitted-here" if differences else "admitted"), details=differences)
    finding = replace(finding, details=[*differences, *finding.details])
    is_pod_level = rejection.cause == FindingCode.REQUEST_ABOVE_LIMIT and rejection.offending_amounts
    if rejection.cause in BOUNDS and not finding.responsible and not is_pod_level:
        return replace(finding, details=[*finding.details, messages.BoundNotFound(namespace)])
    return finding


def _list_changed_limits(rejection: RejectionMessage, policy: NamespacePolicy) -> Iterator[Message]:
    for quota in list_named_quotas(rejection, policy):
        for key, quoted in rejection.limited.items():
            if quota.hard.get(key, quoted) != quoted and key not in rejection.inconsistent_keys:
                yield messages.HardLimitDiffers(policy.index.name, key, quota.hard[key], quoted)


def diagnose_event(
    rejection: RejectionMessage, policy: NamespacePolicy, owner: ObjectReference, kubectl: KubectlCommandBuilder
) -> Finding:
    """Return the finding for an event. It is certainly of this namespace, so an absent quota was deleted."""
    is_unreadable = policy.index.cache.get_read_error(kinds.APPLIED_QUOTA, policy.index.name)
    if rejection.cause != FindingCode.EXCEEDED_QUOTA or is_unreadable or list_named_quotas(rejection, policy):
        return diagnose_message_live(rejection, policy, owner, kubectl)
    return mark_resolved(_restate_rejection(rejection, policy, owner, kubectl), "quota-deleted")


def mark_resolved(finding: Finding, resolution: messages.Resolution) -> Finding:
    message = messages.ResolvedRejection(finding.message, resolution)
    return replace(finding, severity="note", message=message, deficits=[], fixes=[], details=[])


def share_increase(
    diagnosed: Sequence[tuple[RejectionMessage, Finding]], policy: NamespacePolicy, kubectl: KubectlCommandBuilder
) -> list[Finding]:
    """Return the findings in `diagnosed`, with one increase that is sufficient for all of them."""
    requests = {
        index: _get_requested_usage(rejection, policy).drop_non_positive()
        for index, (rejection, finding) in enumerate(diagnosed)
        if finding.deficits and not finding.chain  # one with a chain was diagnosed from the current state
        if rejection.namespace in ("", policy.index.name) and list_named_quotas(rejection, policy)
    }
    findings = [finding for _, finding in diagnosed]
    if len(requests) < 2:
        return findings
    deficit = sum_vectors(requests.values()).compute_excess(policy.available_quota)
    requesters = [findings[index].object for index in requests]
    fix = build_increase_fix(policy.quotas, deficit, policy.index.name, requesters, kubectl)
    return [
        share_increase_fix(finding, fix) if index in requests else finding for index, finding in enumerate(findings)
    ]


def list_named_quotas(rejection: RejectionMessage, policy: NamespacePolicy) -> list[Quota]:
    """Return the quotas that `rejection` may mean. Only its figures tell a cluster quota from a ResourceQuota."""
    kind, _, name = rejection.responsible.partition("/")
    by_name = [
        quota
        for quota in policy.quotas
        if quota.object.name == name and (kind == kinds.QUOTA.name or quota.is_cluster_quota)
    ]
    by_keys = [quota for quota in by_name if quota.hard.keys() >= set(rejection.resources)]
    by_amounts = [quota for quota in by_keys if rejection.limited.items() <= quota.hard.items()]
    return by_amounts or by_keys or by_name


def list_zero_limits(deficits: Iterable[QuotaDeficit], policy: NamespacePolicy) -> Iterator[Message]:
    for deficit in deficits:
        if not deficit.hard:
            manager = find_manager(policy.quotas_by_ref[deficit.quota].object)
            is_from_rancher = manager is not None and manager.type == ManagerType.RANCHER
            yield messages.ZeroHardLimit(deficit.quota, deficit.resource, is_from_rancher)


def _build_finding(
    rejection: RejectionMessage,
    policy: NamespacePolicy,
    owner: ObjectReference | None,
    kubectl: KubectlCommandBuilder,
    is_live: bool,
) -> Finding:
    """Return the finding for `rejection`, with the deficit that its requested amounts have under `policy`."""
    finding = _restate_rejection(rejection, policy, owner, kubectl)
    requested = _get_requested_usage(rejection, policy).drop_non_positive()
    if not requested or not isinstance(finding.message, messages.RejectedObject):
        return finding
    available = policy.available_quota
    deficit = requested.compute_excess(available)
    deficits = build_deficits(policy, deficit)
    tightest = {key: (ref, key) for ref, key in sorted(requested, key=available.__getitem__, reverse=True)}
    hard = ResourceVector({(ref, key): policy.quotas_by_ref[ref].hard[key] for ref, key in requested})
    amounts = tuple(
        messages.RequestedAmount(key, amount, max(0, available[tightest[key]]), hard[tightest[key]])
        for key, amount in rejection.requested.items()
        if key in tightest
    )
    increase = build_increase_fix(policy.quotas, deficit, policy.index.name, [finding.object], kubectl)
    details = list(list_zero_limits(deficits, policy)) or _list_usage_rules(rejection, policy, requested, hard)
    return replace(
        finding,
        message=replace(finding.message, amounts=amounts, is_live=is_live),
        responsible=list(dict.fromkeys([*finding.responsible, *(ref for ref, _ in sorted(deficit))])),
        deficits=deficits,
        details=[*finding.details, *details],
        fixes=[*generate_shrink_fixes(amounts), increase] if deficit else [],
    )


def _list_usage_rules(
    rejection: RejectionMessage, policy: NamespacePolicy, requested: ResourceVector, hard: ResourceVector
) -> list[Message]:
    """Return what the figures in `rejection` mean for its kind of object."""
    cache, namespace, key = policy.index.cache, policy.index.name, next(iter(requested))[1]
    kind = get_counted_kind(key, cache.rest_mapper)
    if kind in (kinds.SECRET, kinds.CONFIG_MAP):
        is_listed = cache.has_result(ListQuery(kind, namespace)) and not cache.get_read_error(kind, namespace)
        return [] if is_listed else [messages.CheckForLeaks(key)]
    capacity = messages.QuotaCapacity(count_fitting_pods(requested, hard))
    if any(map(get_requirement_key, rejection.requested)):
        return [capacity, messages.PodUsageRule()]
    if any(key.endswith("requests.storage") for key in rejection.requested):
        return [capacity, messages.ClaimUsageRule()]
    return []


def _get_requested_usage(rejection: RejectionMessage, policy: NamespacePolicy) -> ResourceVector:
    """Return the usage in the named quota and in every unscoped one, since the server names one at random."""
    if rejection.cause != FindingCode.EXCEEDED_QUOTA:
        return ResourceVector()
    named = list_named_quotas(rejection, policy)
    quotas = [quota for quota in policy.quotas if quota in named or not quota.scopes]
    amounts = rejection.requested.items()
    return ResourceVector(
        {(quota.ref, key): amount for quota in quotas for key, amount in amounts if key in quota.hard}
    )


def _restate_rejection(
    rejection: RejectionMessage, policy: NamespacePolicy, owner: ObjectReference | None, kubectl: KubectlCommandBuilder
) -> Finding:
    code, namespace = FindingCode(rejection.cause), policy.index.name or None
    ref = get_rejected_ref(rejection, policy.index.cache.rest_mapper)
    if code == FindingCode.NOT_QUOTA:
        message = NoPolicyCause(NextStep(rejection.external_cause))
        server_text = ServerText(f"{rejection.text} {rejection.continuation}".rstrip())
        return build_finding(code, namespace, owner or ref, message, details=[server_text])
    if code == FindingCode.INVALID_POLICY:
        return diagnose_invalid_policy(rejection, policy)
    responsible = _list_responsible(rejection, policy)
    return build_finding(
        code,
        namespace,
        owner or ref,
        messages.RejectedObject(ref, tuple(responsible), rejection),
        responsible=responsible,
        resources=rejection.resources,
        details=list(_generate_details(rejection, policy)),
        fixes=list(generate_message_fixes(rejection, policy, kubectl)),
    )


def _list_responsible(rejection: RejectionMessage, policy: NamespacePolicy) -> list[str]:
    if rejection.responsible:
        return [quota.ref for quota in list_named_quotas(rejection, policy)] or [rejection.responsible]
    if rejection.cause == FindingCode.REQUEST_ABOVE_LIMIT:
        return sorted({default.limit_range for default in _list_default_limits(rejection, policy)})
    return list(find_responsible_limit_ranges(rejection, policy.limit_ranges))


def _generate_details(rejection: RejectionMessage, policy: NamespacePolicy) -> Iterator[Message]:
    if missing := {get_requirement_key(key) or key: names for key, names in rejection.containers.items()}:
        yield messages.Sentence(UnsetKeysClause(tuple(missing.items())))
    for default in _list_default_limits(rejection, policy):
        if rejection.cause == FindingCode.REQUEST_ABOVE_LIMIT:
            yield default
        elif rejection.cause == FindingCode.LIMITRANGE_RATIO and (ratio := rejection.limited.get(default.resource)):
            yield replace(default, min_request=divide_up(default.limit * ONE, ratio))
    if keys := rejection.inconsistent_keys:
        yield messages.InconsistentFigures(tuple(keys))
    if rejection.cause in messages.MEANINGS:
        yield messages.CauseMeaning(FindingCode(rejection.cause))


def _list_default_limits(rejection: RejectionMessage, policy: NamespacePolicy) -> Iterator[messages.DefaultLimit]:
    """Yield each LimitRange default that may be the limit in `rejection`."""
    # Against a pod-level amount, the container's is the one that may be a default.
    quoted = rejection.requested if rejection.offending_amounts else rejection.limited
    for resource in rejection.resources:
        for limit, source in {defaults.get(("limits", resource), (0, "")) for defaults in policy.defaults}:
            is_quoted = quoted.get(resource, limit) == limit
            if limit and (is_quoted or rejection.cause == FindingCode.LIMITRANGE_RATIO):
                yield messages.DefaultLimit(resource, limit, source)


def _is_admitted_now(rejection: RejectionMessage, policy: NamespacePolicy) -> bool:
    """Return whether the rule in `rejection` has been met or changed, given that no quota has a deficit."""
    quotas = list_named_quotas(rejection, policy)
    match rejection.cause:
        case FindingCode.EXCEEDED_QUOTA:
            return bool(_get_requested_usage(rejection, policy))
        case FindingCode.QUOTA_STATUS_UNKNOWN:
            return any(quota.used.keys() >= set(rejection.resources or quota.hard) for quota in quotas)
        case FindingCode.MUST_SPECIFY if quotas and rejection.resources:
            return all(policy.has_default(key) for quota in quotas for key in rejection.resources if key in quota.hard)
        case FindingCode.SCOPE_NEEDS_QUOTA:
            uncovered = {scope.key for scope in rejection.scopes}
            return any(scope.key in uncovered for quota in policy.quotas for scope in quota.scopes)
    if (is_within := _BOUND_TESTS.get(rejection.cause)) and rejection.requested.keys() >= set(rejection.resources):
        bounds = [*list_matching_bounds(rejection, limit_range) for limit_range in policy.limit_ranges]
        return bool(bounds) and all(is_within(rejection.requested[resource], bound) for resource, bound in bounds)
    return False
