"""Check the claims that are created after their pod, for ephemeral volumes and devices. No status shows them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from copy import replace
from typing import Any, NamedTuple

from kubectl_quota.evaluation.evaluator import evaluate_scenario
from kubectl_quota.evaluation.result import EvaluationResult
from kubectl_quota.evaluation.scenario import ObjectDelta, Scenario
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.message import ObjectLabel
from kubectl_quota.findings.messages.pod_claims import PodClaimsExceedQuota, PodWaitsForClaim
from kubectl_quota.model import kinds
from kubectl_quota.model.kinds import Kind
from kubectl_quota.model.metadata import Metadata, Object, ObjectReference
from kubectl_quota.model.pod_types import Pod, PodSpec
from kubectl_quota.state.namespace_index import NamespaceIndex
from kubectl_quota.state.namespace_policy import NamespacePolicy
from kubectl_quota.state.queries import ListQuery


class MissingClaims(NamedTuple):
    owner: ObjectReference
    first_pod: ObjectReference
    result: EvaluationResult
    """The evaluation of creating the claims, with one finding for each cause."""


def has_pod_claims(spec: PodSpec) -> bool:
    has_device_claim = any(claim.resource_claim_template_name for claim in spec.resource_claims)
    return has_device_claim or any(volume.ephemeral for volume in spec.volumes)


def evaluate_pod_claims(policy: NamespacePolicy, pods: Iterable[Pod]) -> Iterator[MissingClaims]:
    """Yield the missing claims of `pods`, by root owner."""
    index = policy.index
    missing: dict[ObjectReference, dict[ObjectReference, list[Object]]] = defaultdict(dict)
    for pod in pods:
        is_pending = pod.status.phase in ("Pending", "") and not pod.metadata.deletion_timestamp
        if is_pending and (claims := [*_list_volume_claims(index, pod), *_list_device_claims(index, pod)]):
            missing[index.get_root_owner(pod)][pod.ref] = claims
    for owner, claims_by_pod in missing.items():
        first_pod, claims = next(iter(claims_by_pod)), [*pod_claims for pod_claims in claims_by_pod.values()]
        deltas = [ObjectDelta.for_creation(policy, claim) for claim in claims]
        result = evaluate_scenario(Scenario(policy, object_deltas=deltas))
        by_code: dict[FindingCode, Finding] = {}
        for finding in result.findings:
            if finding.code == FindingCode.EXCEEDED_QUOTA:
                claim_kinds = tuple(dict.fromkeys(claim.kind for claim in claims))
                message = PodClaimsExceedQuota(ObjectLabel(owner), claim_kinds, len(claims))
                finding = replace(finding, message=message, details=[])
            details = [*finding.details, PodWaitsForClaim(ObjectLabel(first_pod))]
            by_code.setdefault(finding.code, replace(finding, object=str(owner), details=details))
        result.findings = list(by_code.values())
        yield MissingClaims(owner, first_pod, result)


def _list_volume_claims(index: NamespaceIndex, pod: Pod) -> Iterator[Object]:
    for volume in pod.spec.volumes:
        ref = kinds.CLAIM.build_ref(f"{pod.name}-{volume.name}")
        if volume.ephemeral and _is_listed(index, kinds.CLAIM) and not index.find_object(ref):
            template = volume.ephemeral.volume_claim_template
            metadata = Metadata(ref.name, annotations=template.metadata.annotations)
            yield replace(template, kind=ref.kind, metadata=metadata)


def _list_device_claims(index: NamespaceIndex, pod: Pod) -> list[Object]:
    """Return the ResourceClaims that `pod` lacks. The controller creates them in order, and stops at a failure."""
    entries = [entry for entry in pod.spec.resource_claims if entry.resource_claim_template_name]
    if not entries or pod.spec.node_name or not _is_listed(index, kinds.RESOURCE_CLAIM):
        return []
    kind, claims = kinds.RESOURCE_CLAIM, []
    for entry in entries[len(index.list_children(pod.ref, kind)) :]:
        ref = kinds.RESOURCE_CLAIM_TEMPLATE.build_ref(entry.resource_claim_template_name or "")
        if template := index.find_object(ref):
            metadata = Metadata(f"{pod.name}-{entry.name}")
            claims.append(replace(template.spec, api_version=kind.api_version, kind=kind.name, metadata=metadata))
    return claims


def _is_listed(index: NamespaceIndex, kind: Kind[Any]) -> bool:
    return index.cache.has_result(ListQuery(kind, index.name)) and not index.cache.get_read_error(kind, index.name)
