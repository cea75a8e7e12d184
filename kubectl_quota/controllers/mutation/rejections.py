"""Infer a pod's mutations from the server's rejection, which does not include the pod."""

import re
from copy import replace
from datetime import datetime
from typing import NamedTuple

from kubectl_quota.admission.limit_ranger import find_responsible_limit_ranges
from kubectl_quota.admission.pod_admission import AdmissionResult, Mutation
from kubectl_quota.admission.pod_resources import compute_pod_resources
from kubectl_quota.admission.quota_evaluators import CPU_AND_MEMORY, get_requirement_key
from kubectl_quota.admission.status_messages.parser import RejectionMessage, parse_rejections
from kubectl_quota.admission.violation import (
    Evidence,
    EvidenceType,
    MissingScopedQuota,
    MutatedPodRejection,
    NonQuotaRejection,
    Violation,
    ViolationCause,
)
from kubectl_quota.model import kinds
from kubectl_quota.model.pod_types import (
    REQUIREMENT_TYPES,
    Container,
    Pod,
    PodTemplate,
    Resources,
    index_container_amounts,
)
from kubectl_quota.model.quantity import Quantity
from kubectl_quota.model.workload import Workload
from kubectl_quota.state.namespace_policy import NamespacePolicy

# The rejections of a dry run that also apply to the real pod. A validation error may not.
_DENIALS = re.compile(
    r"denied (the )?request|violates PodSecurity|security context constraint|no PriorityClass with"
    r"|pod rejected: |being terminated"
)


class ServerRejection(NamedTuple):
    text: str = ""
    timestamp: datetime | None = None
    is_dry_run: bool = False
    """An event's or a condition's rejection may be older than the policy."""


class InferredMutation(NamedTuple):
    mutation: Mutation
    totals: frozenset[str] = frozenset()
    """The requests and limits whose totals the server gave."""


def infer_mutation_from_rejection(
    policy: NamespacePolicy, workload: Workload, mutation: Mutation, rejection: ServerRejection
) -> InferredMutation:
    text, _, is_dry_run = rejection
    result, violations = InferredMutation(mutation), []
    if _DENIALS.search(text) and workload.template_path is not None:
        denial = text.partition('" is forbidden: ')[2].rstrip(". ") or text.rstrip(". ")
        violations.append(Violation(ViolationCause.NOT_QUOTA, NonQuotaRejection(denial)))
    for message in parse_rejections(text):
        if message.rejected_kind == kinds.CLAIM.resource:
            continue
        responsible = tuple(find_responsible_limit_ranges(message, policy.limit_ranges))
        if message.cause == "exceeded-quota" and message.rejected_kind == "pods":
            result = _infer_surplus(policy, workload.pod_template, mutation, get_requested_amounts(message), rejection)
        elif message.cause == "must-specify":
            result = InferredMutation(_infer_containers(policy, workload.pod_template, mutation, message))
            if is_dry_run:
                result = InferredMutation(_infer_removals(policy, workload.pod_template, result.mutation, message))
        elif message.cause == "scope-needs-quota" and not _is_scope_covered(policy, message, is_dry_run):
            missing_quota = MissingScopedQuota(message.text)
            violations.append(Violation(ViolationCause.SCOPE_NEEDS_QUOTA, missing_quota, message.resources))
        elif (
            responsible
            and (is_dry_run or message.cause != "request-above-limit")
            and not _is_predicted(policy, workload, mutation)
        ):
            reason = MutatedPodRejection(message.text)
            violations.append(Violation(ViolationCause(message.cause), reason, message.resources, responsible))
    return result._replace(mutation=replace(result.mutation, violations=violations))


def get_requested_amounts(message: RejectionMessage) -> dict[str, int]:
    """Return the pod's totals that `message` quotes, by request or limit."""
    return {key: amount for name, amount in message.requested.items() if (key := get_requirement_key(name))}


def build_live_policy(policy: NamespacePolicy) -> NamespacePolicy:
    """Return `policy` with the live LimitRanges, under which the server rejected the pod."""
    limit_ranges = policy.index.list_objects(kinds.LIMIT_RANGE)
    return policy if limit_ranges == policy.limit_ranges else replace(policy, limit_ranges=limit_ranges)


def _is_predicted(policy: NamespacePolicy, workload: Workload, mutation: Mutation) -> bool:
    """Return whether the engine derives a violation for `workload`, which has more detail than the message."""
    results = build_live_policy(policy).list_admission_results(workload.pod_template, mutation)
    return any(result.violations for result in results)


def _is_scope_covered(policy: NamespacePolicy, message: RejectionMessage, is_dry_run: bool) -> bool:
    quotas = (quota for quota in policy.quotas if quota.location or not is_dry_run)
    return any(scope.key in message.text for quota in quotas for scope in quota.scopes)


def _infer_surplus(
    policy: NamespacePolicy,
    template: PodTemplate,
    mutation: Mutation,
    totals: dict[str, int],
    rejection: ServerRejection,
) -> InferredMutation:
    pod, *other_outcomes = build_live_policy(policy).list_admission_results(template, replace(mutation, surplus={}))
    if other_outcomes:  # the defaults that the pod got are unknown
        return InferredMutation(mutation)
    overstated = any(pod.pod_resources.get(key, 0) > amount for key, amount in totals.items())
    if rejection.is_dry_run and overstated and (mutation.injected or mutation.overrides):  # only other pods get those
        bare = replace(mutation, containers=(), init_containers=(), overrides={})
        return _infer_surplus(policy, template, bare, totals, rejection)
    if not rejection.is_dry_run and not all(
        limit_range.is_unchanged_since(rejection.timestamp) for limit_range in build_live_policy(policy).limit_ranges
    ):
        defaulted = {key for key in totals for *_, source in pod.list_amounts(key) if source and source.limit_range}
        totals = {key: amount for key, amount in totals.items() if key not in defaulted}
    surplus = _compute_surplus(policy, pod, totals, rejection.is_dry_run)
    return InferredMutation(replace(mutation, surplus=surplus), frozenset(totals))


def match_dry_run_totals(policy: NamespacePolicy, template: PodTemplate, mutation: Mutation, pod: Pod) -> Mutation:
    """Return `mutation` with the surplus that gives `template` the totals of the dry-run `pod`."""
    result, *other_outcomes = build_live_policy(policy).list_admission_results(template, mutation)
    if other_outcomes:
        return mutation
    spec = replace(pod.spec, overhead=result.spec.overhead)  # the dry run may lack a proposed RuntimeClass
    totals = dict.fromkeys(result.pod_resources, 0) | compute_pod_resources(spec)
    return replace(mutation, surplus=_compute_surplus(policy, result, totals, is_dry_run=True))


def _compute_surplus(
    policy: NamespacePolicy, pod: AdmissionResult, totals: dict[str, int], is_dry_run: bool
) -> dict[str, int]:
    """Return `totals` less those of `pod`. Only a dry run under the defaults of `policy` can lower one."""
    has_proposed_class = kinds.RUNTIME_CLASS.build_ref(pod.spec.runtime_class_name or "") in policy.manifests
    may_lower = is_dry_run and not has_proposed_class and policy.defaults == build_live_policy(policy).defaults
    surplus = {key: total - pod.pod_resources.get(key, 0) for key, total in totals.items()}
    return {key: amount for key, amount in surplus.items() if amount > 0 or (amount and may_lower)}


def _infer_removals(
    policy: NamespacePolicy, template: PodTemplate, mutation: Mutation, message: RejectionMessage
) -> Mutation:
    """Add to `mutation` the fields that the engine finds set, and the dry run's `message` reports as unset."""
    pod, *_ = build_live_policy(policy).list_admission_results(template, mutation)
    unset = {(name, get_requirement_key(key)) for key, names in message.containers.items() for name in names}
    fields = index_container_amounts(pod.spec.all_containers)
    return replace(mutation, removed_fields=[field for field in fields if (field[0], ".".join(field[1:])) in unset])


def keep_proposed_defaults(policy: NamespacePolicy, mutation: Mutation) -> Mutation:
    """Return `mutation` without the removals of fields that a new default of `policy` would fill again."""
    new_defaults = policy.defaults[0].keys() - build_live_policy(policy).defaults[0].keys()
    removed_fields = [field for field in mutation.removed_fields if field[1:] not in new_defaults]
    return replace(mutation, removed_fields=removed_fields)


def _infer_containers(
    policy: NamespacePolicy, template: PodTemplate, mutation: Mutation, message: RejectionMessage
) -> Mutation:
    """Add to `mutation` the containers that `message` names and `template` lacks, with zero amounts."""
    known = {*template.spec.resources_by_container, *mutation.injected}
    added = []
    for name in sorted({*names for names in message.containers.values()} - known):
        unset_keys = {get_requirement_key(key) for key, names in message.containers.items() if name in names}
        set_keys = {get_requirement_key(key) for key in policy.hard_keys} - unset_keys
        amounts = (
            {resource: Quantity(0) for resource in CPU_AND_MEMORY if f"{requirement_type}.{resource}" in set_keys}
            for requirement_type in REQUIREMENT_TYPES
        )
        added.append(Container(name, resources=Resources(*amounts)))
    evidence = mutation.evidence or Evidence(EvidenceType.REJECTION)
    return replace(mutation, evidence=evidence, containers=[*mutation.containers, *added])
