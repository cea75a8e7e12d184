"""Fixes that resize a PersistentVolumeClaim or a claim template."""

from collections.abc import Iterator, Mapping, Sequence
from copy import replace
from typing import NamedTuple

from kubectl_quota.admission.resource_vector import QuotaResourceKey, ResourceVector, compute_elementwise_max
from kubectl_quota.controllers.workload_demand import WorkloadDemand
from kubectl_quota.evaluation.result import get_deficit_vector
from kubectl_quota.evaluation.scenario import ObjectDelta, Scenario
from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.fix import FieldEdit
from kubectl_quota.findings.fix_action import FixAction
from kubectl_quota.findings.messages.fixes import ClaimSize, ClaimSizes, ImmutableClaimTemplateChange, ResizeClaims
from kubectl_quota.model import kinds
from kubectl_quota.model.pod_set import PodSetWorkload
from kubectl_quota.model.pod_types import PersistentVolumeClaim, Resources
from kubectl_quota.model.quantity import MEBIBYTE, Quantity, build_quantity, divide_up
from kubectl_quota.remediation.candidate import FixCandidate, ScenarioContext, WorkloadContext, build_object_fix
from kubectl_quota.state.namespace_policy import NamespacePolicy

_SIZE_PATH = "spec", "resources", "requests", "storage"
_TEMPLATES_PATH = "spec", "volumeClaimTemplates"
_GIBIBYTE = 1024 * MEBIBYTE
_MAX_REDUCTION_FACTOR = 10


class _NewClaim(NamedTuple):
    """A claim that the scenario creates, or a claim template with the number of claims that it creates."""

    claim: PersistentVolumeClaim
    replicas: int
    source: ObjectDelta | WorkloadDemand


# Claims that a LimitRange rejects.


def generate_claim_bound_candidates(context: ScenarioContext) -> Iterator[FixCandidate]:
    for delta in context.scenario.object_deltas:
        claim = delta.object
        if not isinstance(claim, PersistentVolumeClaim) or str(claim.ref) != context.findings[0].object:
            continue
        if size := _find_admitted_size(context.scenario.policy, claim):
            yield _resize_claim(context, delta, claim, size)


def generate_template_bound_candidates(context: WorkloadContext) -> Iterator[FixCandidate]:
    templates, policy = context.state.workload.claim_templates, context.demand.policy
    if sizes := {claim.name: size for claim in templates if (size := _find_admitted_size(policy, claim))}:
        yield _resize_templates(context, context.demand, sizes)


def _find_admitted_size(policy: NamespacePolicy, claim: PersistentVolumeClaim) -> int | None:
    """Return the size nearest to that of `claim` that the LimitRanges admit, or None if they admit `claim`."""
    values = [*violation.required_values for violation in policy.check_object(claim)]
    return next((value.amount for value in reversed(values) if value.resource == "storage"), None)


# Claims that exceed a quota.


def generate_claim_shrink_candidates(context: ScenarioContext) -> Iterator[FixCandidate]:
    """Take the whole storage deficit from one claim that does not exist yet, starting with the largest."""
    policy = context.scenario.policy
    deficit = compute_elementwise_max(map(get_storage_deficit, context.findings))
    for claim, count, source in _list_new_claims(context.scenario) if deficit else ():
        if isinstance(source, WorkloadDemand) and source.state.live_replicas is not None:
            continue  # the claim templates of a live StatefulSet are immutable
        keys = policy.to_vector(policy.compute_new_usage(claim))
        excess = max((deficit[key] for key in keys), default=0)
        size = _get_size(claim) - divide_up(excess, count)
        size -= size % (_GIBIBYTE if size >= _GIBIBYTE else MEBIBYTE)
        if not excess or size * _MAX_REDUCTION_FACTOR < _get_size(claim):
            continue
        if isinstance(source, ObjectDelta):
            yield _resize_claim(context, source, claim, size)
        else:
            yield _resize_templates(context, source, {claim.name: size})


def describe_claims(scenario: Scenario, keys: frozenset[QuotaResourceKey]) -> ClaimSizes | None:
    """Return the new and existing claims that count toward the storage `keys`, largest first."""
    policy = scenario.policy
    if not keys:
        return None
    sizes = [
        ClaimSize(claim.name, _get_size(claim), count, source.state.ref if isinstance(source, WorkloadDemand) else None)
        for claim, count, source in _list_new_claims(scenario)
        if not keys.isdisjoint(policy.to_vector(policy.compute_new_usage(claim)))
    ]
    existing = [
        ClaimSize(claim.name, _get_size(claim))
        for claim in sorted(policy.index.list_objects(kinds.CLAIM), key=_get_size, reverse=True)
        if not keys.isdisjoint(policy.to_vector(policy.index.compute_usage(claim)))
    ]
    return ClaimSizes(tuple(sizes), tuple(existing)) if len(sizes) + len(existing) > 1 else None


def get_storage_deficit(finding: Finding) -> ResourceVector:
    deficit = get_deficit_vector(finding)
    return deficit.select_keys(key for key in deficit if key[1].endswith("requests.storage"))


def _list_new_claims(scenario: Scenario) -> list[_NewClaim]:
    index = scenario.policy.index
    claims = [
        _NewClaim(delta.object, 1, delta)
        for delta in scenario.object_deltas
        if isinstance(delta.object, PersistentVolumeClaim) and not index.find_object(delta.object.ref)
    ]
    for demand in scenario.demands:
        state, first = demand.state, demand.state.workload.first_ordinal
        for template in state.workload.claim_templates:
            ordinals: Sequence[int] = scenario.policy.claim_ordinals.get(f"{template.name}-{state.ref.name}", ())
            if isinstance(state.workload, PodSetWorkload):
                ordinals = range(state.workload.claim_counts[template.name])
            if count := state.max_replicas - sum(first <= ordinal < first + state.max_replicas for ordinal in ordinals):
                claims.append(_NewClaim(template, count, demand))
    return sorted(claims, key=lambda new: _get_size(new.claim) * new.replicas, reverse=True)


# Building the candidates.


def _resize_claim(context: ScenarioContext, delta: ObjectDelta, old: PersistentVolumeClaim, size: int) -> FixCandidate:
    scenario, policy, new = context.scenario, context.scenario.policy, _set_size(old, size)
    new_usage, old_usage = (policy.to_vector(policy.compute_new_usage(claim)) for claim in (new, old))
    resized = replace(delta, object=new, delta=delta.delta + new_usage - old_usage, violations=policy.check_object(new))
    location = manifest.location.join_path(*_SIZE_PATH) if (manifest := policy.manifests.get(old.ref)) else None
    change, edit = ResizeClaims(((new.name, _get_size(new)),)), FieldEdit(old.ref, _SIZE_PATH, str(_get_size(new)))
    fix = build_object_fix(old, location, FixAction.RESIZE_CLAIM, change, [edit])
    deltas = [resized if other is delta else other for other in scenario.object_deltas]
    return FixCandidate(fix, replace(scenario, object_deltas=deltas))


def _resize_templates(context: ScenarioContext, demand: WorkloadDemand, sizes: Mapping[str, int]) -> FixCandidate:
    state, workload = demand.state, demand.state.workload
    templates = tuple(
        _set_size(claim, sizes[claim.name]) if claim.name in sizes else claim for claim in workload.claim_templates
    )
    edits = [
        FieldEdit(state.ref, (*_TEMPLATES_PATH, index, *_SIZE_PATH), str(_get_size(claim)))
        for index, claim in enumerate(templates)
        if claim.name in sizes
    ]
    change = ResizeClaims(tuple((claim.name, _get_size(claim)) for claim in templates if claim.name in sizes))
    location = workload.location and workload.location.join_path(*edits[0].path)
    fix = build_object_fix(workload.object, location, FixAction.RESIZE_CLAIM, change, edits)
    if state.live_replicas is not None:
        fix = replace(fix, summary=ImmutableClaimTemplateChange(fix.summary))
    resized = replace(state, workload=replace(workload, claim_templates=templates))
    return FixCandidate(fix, context.apply_changes({demand: resized}))


def _get_size(claim: PersistentVolumeClaim) -> Quantity:
    return build_quantity("storage", claim.spec.resources.requests.get("storage", 0))


def _set_size(claim: PersistentVolumeClaim, size: int) -> PersistentVolumeClaim:
    requests = claim.spec.resources.requests | {"storage": build_quantity("storage", size)}
    return replace(claim, spec=replace(claim.spec, resources=Resources(requests)))
