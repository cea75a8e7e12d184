"""The manifests of kinds that the user may not list, such as Secrets under the `view` role."""

from collections import defaultdict
from collections.abc import Iterator
from copy import replace

from kubectl_quota.admission.quota_evaluators import compute_count_usage
from kubectl_quota.evaluation.manifest_index import ManifestIndex
from kubectl_quota.evaluation.object_deltas import compute_object_delta
from kubectl_quota.evaluation.scenario import ObjectDelta
from kubectl_quota.findings.text_format import join_items
from kubectl_quota.model import kinds
from kubectl_quota.model.metadata import Object, ObjectReference
from kubectl_quota.model.missing_data import MissingData
from kubectl_quota.model.quantity import ONE
from kubectl_quota.state.namespace_policy import NamespacePolicy


class UnreadableObjects:
    """On an upgrade, unreadable objects are presumed to exist, as far as the quotas' usage allows."""

    def __init__(self, policy: NamespacePolicy, manifests: ManifestIndex) -> None:
        self._policy, self._manifests = policy, manifests
        is_upgrade = manifests.detect_action(policy.index) != "install"
        self._presumed = dict.fromkeys(self._list_presumed_refs() if is_upgrade else ())
        # A live template that names an object is evidence that it exists.
        workloads = policy.index.workloads if self._presumed else ()
        self._referenced_names = {*workload.template.split(b'"') for workload in workloads}

    def compute_delta(self, obj: Object, role: str = "") -> ObjectDelta:
        """Return the delta of applying `obj`, with its usage as a new object if nothing shows that it exists."""
        policy, is_presumed = self._policy, obj.ref in self._presumed
        delta = compute_object_delta(policy, obj, is_presumed, role)
        if is_presumed and obj.name.encode() not in self._referenced_names:
            return replace(delta, if_new=policy.to_vector(policy.compute_new_usage(obj)))
        return delta

    def list_missing_data(self) -> Iterator[MissingData]:
        if self._presumed:
            message = f"took {join_items(self._presumed, max_count=3)} to exist already, like the rest of the release"
            yield MissingData("forbidden", self._policy.index.name, message)

    def _list_presumed_refs(self) -> Iterator[ObjectReference]:
        policy, manifests, cache = self._policy, self._manifests, self._policy.index.cache
        retained_hooks = (hook.object.ref for run, hook in manifests.list_hooks("install") if run.stays)
        refs_by_kind = defaultdict(list)
        for ref in dict.fromkeys([*manifests.applied, *retained_hooks]):
            if cache.get_read_error(kind := cache.rest_mapper.get_kind(ref), policy.index.name):
                refs_by_kind[kind].append(ref)
        for kind, refs in refs_by_kind.items():
            keys = policy.to_vector(compute_count_usage(kind))
            live_count = min((policy.quotas_by_ref[quota].used[key] // ONE for quota, key in keys), default=0)
            has_record = kind == kinds.SECRET and manifests.is_installed_by_helm(policy.index)
            yield from refs[: max(0, live_count - has_record)]
