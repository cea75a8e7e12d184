"""Which live objects belong to a Helm release or an Argo CD application, and which of them a deploy deletes."""

from collections.abc import Collection, Iterator
from typing import Any

from kubectl_quota.controllers.release_phases import get_known_annotations, is_hook
from kubectl_quota.model import kinds
from kubectl_quota.model.field_ownership import find_deploy_manager
from kubectl_quota.model.kinds import Kind
from kubectl_quota.model.metadata import AppliedMetadata, Object, ObjectReference
from kubectl_quota.state.managed_by import get_argo_application
from kubectl_quota.state.namespace_index import NamespaceIndex

_FLUX_FORCE_LABEL = "kustomize.toolkit.fluxcd.io/force"
INSTANCE_LABEL = "app.kubernetes.io/instance"
"""Charts put the release name in it, and Argo CD 2 tracks its applications by it."""


class Release:
    """The live objects in one namespace of the Helm release or Argo CD application `name`."""

    def __init__(self, index: NamespaceIndex, name: str | None) -> None:
        self._index, self._name = index, (name or "").replace("/", "_")
        objects = (workload.object for workload in index.workloads) if name else ()
        self._is_tracked_by_label = any(self._has_label(obj) and _may_be_tracked_by_label(obj) for obj in objects)

    def has_member(self, obj: Object) -> bool:
        if application := get_argo_application(obj):
            # An application outside Argo CD's own namespace is tracked as NAMESPACE_NAME.
            return self._name in (application, application.partition("_")[2] or application)
        if helm_release := obj.metadata.annotations.helm_release:
            return helm_release == self._name
        return self._is_tracked_by_label and self._has_label(obj) and _may_be_tracked_by_label(obj)

    def list_prunable_objects(
        self, object_kinds: Collection[Kind[Any]], desired: Collection[ObjectReference]
    ) -> Iterator[Object]:
        """Yield the members among `object_kinds` that a deploy of `desired` deletes."""
        for kind in object_kinds if self._name else ():
            objects = self._index.cache.list_cached_objects(kind, self._index.name)
            yield from (obj for obj in objects if obj.ref not in desired and self.is_pruned(obj))

    def is_pruned(self, obj: Object) -> bool:
        """Return whether a deploy whose manifests lack `obj` deletes it."""
        return self.has_member(obj) and not self._is_retained(obj)

    def _has_label(self, obj: Object) -> bool:
        return self._name.rpartition("_")[2] == obj.metadata.labels.get(INSTANCE_LABEL, "").rpartition("_")[2]

    def _is_retained(self, obj: Object) -> bool:
        # A controller copies labels and annotations to what it creates, which is deleted only with its parent.
        if is_hook(obj) or self._index.get_root_owner(obj) != obj.ref or kinds.ENDPOINTS.matches_ref(obj.ref):
            return True
        if obj.metadata.annotations.helm_release and not get_argo_application(obj):
            return obj.metadata.annotations.helm_resource_policy == "keep"
        return not get_sync_options(obj).isdisjoint(["Prune=false", "Prune=confirm"])


def get_sync_options(obj: Object) -> set[str]:
    return {option.strip() for option in get_known_annotations(obj).argo_sync_options.split(",")}


def is_recreated(obj: Object) -> bool:
    """Return whether the deploy tool deletes and creates `obj` when an update of it is rejected."""
    flux_force = get_known_annotations(obj).flux_force or obj.metadata.labels.get(_FLUX_FORCE_LABEL, "")
    return is_hook(obj) or "Force=true" in get_sync_options(obj) or flux_force.lower() == "enabled"


def is_synced_by_argo(obj: Object) -> bool:
    return bool(get_argo_application(obj)) or (_find_manager(obj) or "").startswith("argocd")


def _find_manager(obj: Object) -> str | None:
    return find_deploy_manager(obj.metadata) if isinstance(obj.metadata, AppliedMetadata) else None


def _may_be_tracked_by_label(obj: Object) -> bool:
    """Return whether no annotation and no field manager of `obj` shows that something else tracks it."""
    if get_argo_application(obj) or obj.metadata.annotations.helm_release:
        return False
    return _find_manager(obj) is None or is_synced_by_argo(obj)
