"""What the operators will create for the custom resources in the manifests that have a definition."""

from collections.abc import Collection, Iterator, Mapping
from copy import replace
from typing import Any, NamedTuple

import msgspec

from kubectl_quota.admission.quota_evaluators import compute_count_usage
from kubectl_quota.evaluation.object_deltas import compute_object_delta, list_derived_deltas
from kubectl_quota.evaluation.scenario import ObjectDelta
from kubectl_quota.findings.text_format import join_items
from kubectl_quota.model import kinds
from kubectl_quota.model.custom_resource import decode_document, is_same_value, merge_spec
from kubectl_quota.model.manifest import Manifest
from kubectl_quota.model.metadata import ObjectReference
from kubectl_quota.model.missing_data import MissingData
from kubectl_quota.model.pod_set import PodSetWorkload
from kubectl_quota.model.pod_types import PersistentVolumeClaim
from kubectl_quota.model.quantity import ONE
from kubectl_quota.state.namespace_index import NamespaceIndex
from kubectl_quota.state.namespace_policy import NamespacePolicy
from kubectl_quota.state.operators.expansion import Claim, Expansion, expand_resource
from kubectl_quota.state.operators.saved_fields import select_saved_fields

# Operators create objects of these kinds in numbers that depend on their version and settings.
_UNCOUNTED_KINDS = (
    *(kinds.SECRET, kinds.CONFIG_MAP, kinds.SERVICE_ACCOUNT, kinds.JOB),
    *(kind for kind in kinds.KNOWN_KINDS.values() if kind.name in ("Role", "RoleBinding", "PodDisruptionBudget")),
)
_SERVICE_KEYS = ("services", "count/services", "services.nodeports", "services.loadbalancers")
_MAX_UNCOUNTED_OBJECTS = 15
"""The most that a resource is assumed to need of each kind, besides one for each pod."""


class _Change(NamedTuple):
    manifest: Manifest
    desired: Expansion
    live: Expansion | None


class CustomManifests:
    def __init__(self, index: NamespaceIndex, manifests: Mapping[ObjectReference, Manifest]) -> None:
        """Expand `manifests`, all of which have a definition, over their live objects in `index`."""
        self._index, self._live = index, index.custom_resources
        self._changes = list(map(self._expand_manifest, manifests.values()))
        self.workloads = {pod_set.ref: pod_set for change in self._changes for pod_set in self._list_pod_sets(change)}

    def _expand_manifest(self, manifest: Manifest) -> _Change:
        obj, fields = manifest.object, msgspec.json.decode(manifest.json)
        definition, live = self._index.cache.definitions[obj.ref[:2]], self._live.expansions.get(obj.ref)
        if not isinstance(spec := fields.get("spec", {}), dict):
            return _Change(manifest, Expansion(error="its spec is not a map"), live)
        document: dict[str, Any] = decode_document(obj) | {"spec": spec, "status": None}
        live_object = self._index.find_object(obj.ref)
        generation = (live_object.metadata.generation or 1) if live_object else 0
        document["metadata"] |= {"annotations": fields["metadata"].get("annotations"), "generation": generation}
        if live:
            live_document = decode_document(live_object)
            document["spec"] = spec = merge_spec(spec, live_object, manifest.server_side)
            is_partial = live_object.metadata.annotations.partial_template
            if is_same_value(select_saved_fields(definition, spec) if is_partial else spec, live_document["spec"]):
                document["status"] = live_document["status"]  # a resource that has finished runs again if it changes
        desired = expand_resource(definition, obj, document)
        if live and live.error:
            desired = Expansion(error=live.error)
        elif not live and (live_object or any(map(self._live.list_pods, desired.pod_sets))):
            desired = Expansion(error="could not read the spec of the live object")
        return _Change(manifest, desired, live)

    def _list_pod_sets(self, change: _Change) -> Iterator[PodSetWorkload]:
        """Yield the desired pod sets, and with no replicas the live ones that the manifest removes."""
        desired_refs = {pod_set.ref for pod_set in change.desired.pod_sets}
        for pod_set in change.desired.pod_sets:
            yield replace(self._apply_live_state(pod_set), location=change.manifest.location)
        for pod_set in change.live.pod_sets if change.live and not change.desired.error else ():
            if pod_set.ref not in desired_refs:
                yield replace(self._live.pod_sets[pod_set.ref].workload, replicas=0, autoscaler=None)

    def _apply_live_state(self, desired: PodSetWorkload) -> PodSetWorkload:
        if not (item := self._live.pod_sets.get(desired.ref)):
            return replace(desired, claim_counts=self._live.count_claims(desired, pod_count=0))
        live, replicas = item.workload, desired.replicas or 0
        desired = item.measurement.apply_to(desired) if item.measurement else desired
        if desired.document["status"] is not None or desired.document["spec"] == live.document["spec"]:
            replicas = live.replicas or 0
        elif desired.min_replicas is not None and (replicas or desired.autoscaler):
            replicas = max(replicas, live.replicas or 0)
        claim_counts = self._live.count_claims(desired, live.status_replicas)
        return replace(desired, replicas=replicas, claim_counts=claim_counts, controllers=live.controllers)

    def list_deltas(self, policy: NamespacePolicy) -> Iterator[ObjectDelta]:
        """Yield the objects and single claims that the operators create, and the claims that they expand."""
        for manifest, desired, live in self._changes:
            role = f"made for {manifest.object.ref}"
            live_objects = {obj.ref: obj for obj in live.objects} if live else {}
            for obj in desired.objects:
                delta = ObjectDelta.for_creation(policy, obj, role)
                if previous := live_objects.get(obj.ref):
                    yield ObjectDelta(obj, delta.delta - ObjectDelta.for_creation(policy, previous).delta, role=role)
                elif not self._index.find_object(obj.ref):
                    yield from (delta, *list_derived_deltas(policy, obj))
            live_names = {claim.template.name for claim in live.claims} if live else set()
            for claim in desired.claims:
                if claim.template.name not in live_names and not self._live.list_claims(claim.template):
                    yield ObjectDelta.for_creation(policy, claim.template, role)
            for claim in (*desired.claims, *desired.replica_claims):
                yield from (compute_object_delta(policy, obj, role=role) for obj in self._list_expanded_claims(claim))

    def _list_expanded_claims(self, claim: Claim) -> Iterator[PersistentVolumeClaim]:
        size = claim.template.spec.resources.requests["storage"]
        for live in self._live.list_claims(claim.template) if claim.definition.expands else ():
            if size > live.spec.resources.requests.get("storage", 0):
                yield replace(live, spec=claim.template.spec)

    def _list_uncovered(self, ref: ObjectReference, desired: Expansion, live: Expansion | None) -> list[str]:
        is_measured = all(pod_set.measured_pod for pod_set in self._live.list_workloads(ref))
        measured = live.uncovered_sidecars if live and is_measured else {}
        sidecars = (name for name, value in desired.uncovered_sidecars.items() if measured.get(name) != value)
        return list(dict.fromkeys([*desired.uncovered, *sidecars]))

    def list_missing_data(self, policy: NamespacePolicy, is_bounded: bool) -> Iterator[MissingData]:
        """Yield what the definitions do not cover. With `is_bounded`, a policy limits pods or claims."""
        for manifest, desired, live in self._changes:
            subject = f"{manifest.object.ref} ({manifest.location})"
            affects_verdict = is_bounded and not is_unchanged(manifest, self._index)
            if desired.error:
                message = f"could not count the pods or claims of {subject}: {desired.error}"
                yield MissingData("unmodelled-kind", self._index.name, message, affects_verdict)
            elif names := self._list_uncovered(manifest.object.ref, desired, live):
                message = f"the definition of {subject} does not cover {join_items(names)}"
                yield MissingData("unmodelled-kind", self._index.name, message, affects_verdict)
            uncounted_keys = list(_SERVICE_KEYS) if desired.has_uncounted_services else []
            if self._index.cache.definitions[manifest.object.ref[:2]].creates_configuration:
                uncounted_keys += (*compute_count_usage(kind).amounts for kind in _UNCOUNTED_KINDS)
            if not live and (keys := _list_scarce_keys(policy, desired, uncounted_keys)):
                message = f"could not count the {join_items(keys)} that the operator of {subject} creates"
                yield MissingData("unmodelled-kind", self._index.name, message, affects_verdict=True)


def is_unchanged(manifest: Manifest, index: NamespaceIndex) -> bool:
    """Return whether applying `manifest` leaves the spec of its live object as it is."""
    live, desired = index.find_object(manifest.object.ref), msgspec.json.decode(manifest.json).get("spec")
    live_spec = live and decode_document(live)["spec"]
    if not live_spec or not isinstance(desired, dict):
        return False
    return is_same_value(merge_spec(desired, live, manifest.server_side), live_spec)


def _list_scarce_keys(policy: NamespacePolicy, expansion: Expansion, keys: Collection[str]) -> list[str]:
    """Return those of the quota keys `keys` of which `expansion` may need more than is available."""
    required_count = _MAX_UNCOUNTED_OBJECTS + sum(pod_set.replicas or 0 for pod_set in expansion.pod_sets)
    available = policy.available_quota.items()
    return sorted({key for (_, key), amount in available if key in keys and amount < required_count * ONE})
