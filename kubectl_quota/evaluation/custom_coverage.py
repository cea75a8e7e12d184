"""Load the live state of the custom resources in the manifests, and report what could not be counted of them."""

from collections.abc import Iterator, Mapping

from kubectl_quota.admission.quota_evaluators import get_counted_kind
from kubectl_quota.controllers.release_phases import is_hook
from kubectl_quota.errors import PluginError
from kubectl_quota.evaluation.scenario import ObjectDelta
from kubectl_quota.findings.text_format import join_items
from kubectl_quota.model import kinds
from kubectl_quota.model.metadata import ObjectReference
from kubectl_quota.model.missing_data import MissingData
from kubectl_quota.model.workload import Workload
from kubectl_quota.state.namespace_index import NamespaceIndex
from kubectl_quota.state.namespace_policy import NamespacePolicy
from kubectl_quota.state.operators.queries import OPERAND_KINDS, build_operand_queries
from kubectl_quota.state.policy_overlay import Manifests
from kubectl_quota.state.queries import ListQuery
from kubectl_quota.state.query_planner import QueryTask, build_reference_queries
lazy from kubectl_quota.evaluation.custom_manifests import CustomManifests, is_unchanged
lazy from kubectl_quota.evaluation.unknown_kinds import find_deploy_namespace, find_manifest_evidence, is_passive_kind


def load_custom_resources(index: NamespaceIndex, manifests: Manifests) -> QueryTask[None]:
    """Load the live custom resources of `manifests`, and what their operators may have created."""
    cache, rest_mapper = index.cache, index.cache.rest_mapper
    refs = [ref for ref in _list_custom_refs(manifests) if ref[:2] in cache.definitions or not is_passive_kind(ref)]
    rest_mapper.kinds_with_spec.update(ref[:2] for ref in refs)
    undefined_refs = [ref for ref in refs if ref[:2] not in cache.definitions]
    undecided = {rest_mapper.get_kind(ref) for ref in undefined_refs if not find_manifest_evidence(manifests[ref])}
    queries = build_reference_queries(cache, index.name, refs, optional=True)
    queries += (ListQuery(kinds.CRD, name=kind.resource, optional=True) for kind in undecided)
    if undecided or len(undefined_refs) < len(refs):
        queries += build_operand_queries(index.name)
    if queries:
        yield [*queries]


def list_custom_workloads(index: NamespaceIndex, manifests: Manifests) -> Mapping[ObjectReference, Workload]:
    defined = _select_defined(index, manifests)
    return CustomManifests(index, defined).workloads if defined else {}


def list_custom_deltas(policy: NamespacePolicy, manifests: Manifests) -> Iterator[ObjectDelta]:
    if defined := _select_defined(policy.index, manifests):
        yield from CustomManifests(policy.index, defined).list_deltas(policy)


def check_custom_target(index: NamespaceIndex, ref: ObjectReference) -> None:
    """Raise if the live object `ref` is a custom resource whose pods are unknown."""
    if ref[:2] in kinds.KNOWN_KINDS or index.custom_resources.list_workloads(ref):
        return
    if ref[:2] not in index.cache.definitions:
        reason = "its kind has no definition; give one with --definitions, or name a workload that it owns"
    elif expansion := index.custom_resources.expansions.get(ref):
        reason = expansion.error or "it creates no pods"
    else:
        reason = "its spec was not saved"
    raise PluginError(f"cannot evaluate {ref}: {reason}")


def _select_defined(index: NamespaceIndex, manifests: Manifests) -> Manifests:
    """Return the `manifests` that have a definition. The pods of a hook may end at any time, so it has none."""
    definitions = index.cache.definitions
    return {ref: item for ref, item in manifests.items() if ref[:2] in definitions and not is_hook(item.object)}


def check_custom_resources(policy: NamespacePolicy, manifests: Manifests) -> Iterator[MissingData]:
    """Yield a gap for each custom resource in `manifests` that may create pods or claims, and one for the rest."""
    index, counted_refs = policy.index, []
    is_bounded = bool(policy.limit_ranges) or any(
        get_counted_kind(key, index.cache.rest_mapper) in (kinds.POD, kinds.CLAIM) for key in policy.hard_keys
    )
    evidence_by_kind: dict[tuple[str, str], str | None] = {}
    if defined := _select_defined(index, manifests):
        yield from CustomManifests(index, defined).list_missing_data(policy, is_bounded)
    for ref in (ref for ref in _list_custom_refs(manifests) if ref not in defined):
        manifest = manifests[ref]
        if is_passive_kind(ref) or is_unchanged(manifest, index):
            counted_refs.append(ref)
        elif target := find_deploy_namespace(manifest, index.name):
            message = f"could not count what {ref} ({manifest.location}) deploys: render it, and pass that with -f"
            affects_verdict = is_bounded or bool(policy.quotas) or target != index.name
            yield MissingData("unmodelled-kind", index.name, message, affects_verdict)
        else:
            if ref[:2] not in evidence_by_kind:
                evidence_by_kind[ref[:2]] = _find_kind_evidence(policy, ref)
            if evidence := find_manifest_evidence(manifest) or evidence_by_kind[ref[:2]]:
                subject = f"{ref} ({manifest.location})"
                message = f"could not count the pods or claims of {subject} without a definition: {evidence}"
                yield MissingData("unmodelled-kind", index.name, message, is_bounded)
            else:
                counted_refs.append(ref)
    if counted_refs and (is_bounded or policy.quotas):
        message = f"only counted {join_items(counted_refs)}, as adding no pods or claims"
        yield MissingData("unmodelled-kind", index.name, message)


def _list_custom_refs(manifests: Manifests) -> list[ObjectReference]:
    return [ref for ref in manifests if ref[:2] not in kinds.KNOWN_KINDS]


def _find_kind_evidence(policy: NamespacePolicy, ref: ObjectReference) -> str | None:
    """Return what shows that objects of the kind of `ref` create pods or claims."""
    index = policy.index
    for crd in policy.list_objects(kinds.CRD):
        is_scalable = any(version.subresources.scale for version in crd.spec.versions)
        if is_scalable and (crd.spec.group, crd.spec.names.kind) == ref[:2]:
            return "its CustomResourceDefinition has a scale subresource"
    for obj in (*index.list_objects(kind) for kind in OPERAND_KINDS):
        if owner := next((owner for owner in index.get_owners(obj) if owner[:2] == ref[:2]), None):
            return f"{owner} owns {obj.ref}"
    return None
