"""Infer admission mutations from the dry runs that a snapshot saved."""

from copy import replace
from itertools import islice

from kubectl_quota.admission.pod_admission import Mutation
from kubectl_quota.admission.violation import Evidence, EvidenceType
from kubectl_quota.controllers.mutation.injectors import get_injection_metadata
from kubectl_quota.controllers.mutation.live_pods import PodTemplateComparer
from kubectl_quota.model.metadata import ObjectReference
from kubectl_quota.model.workload import Workload
from kubectl_quota.state.namespace_index import NamespaceIndex
from kubectl_quota.state.object_cache import ObjectCache

_MAX_COMPARED_DRY_RUNS = 20


def list_compared_refs(cache: ObjectCache, namespace: str) -> list[ObjectReference]:
    """Return the workloads whose saved dry runs are evidence for the others in `namespace`."""
    return list(islice(cache.saved_dry_runs.get(namespace, {}), _MAX_COMPARED_DRY_RUNS))


def find_saved_mutation(index: NamespaceIndex, workload: Workload) -> Mutation | None:
    """Return the mutation in the saved dry run of `workload`, or the containers that all similar ones got."""
    pods, template = index.cache.saved_dry_runs.get(index.name, {}), workload.pod_template

    def find_mutation(ref: ObjectReference) -> Mutation | None:
        live = index.find_workload(ref) if ref in pods else None
        if not live or get_injection_metadata(live.pod_template) != get_injection_metadata(template):
            return None
        evidence = Evidence(EvidenceType.DRY_RUN)
        return PodTemplateComparer(index).compare_stored_pod(pods[ref], live.pod_template, evidence, template)

    if mutation := find_mutation(workload.ref):
        return mutation if mutation.injected or mutation.overrides else Mutation()
    others = list(filter(None, map(find_mutation, list_compared_refs(index.cache, index.name))))
    if others and all(mutation.injected for mutation in others):
        return replace(others[0], overrides={}, overhead={})
    return None
