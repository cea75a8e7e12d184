"""The live objects of each Helm release or Argo CD application."""

import difflib
from collections import defaultdict
from collections.abc import Sequence

from kubectl_quota.errors import PluginError
from kubectl_quota.findings.text_format import join_items
from kubectl_quota.model import kinds
from kubectl_quota.model.metadata import Object
from kubectl_quota.state.managed_by import get_release_name
from kubectl_quota.state.namespace_index import NamespaceIndex


def group_by_release(index: NamespaceIndex) -> dict[str, set[str]]:
    """Return the references, as KIND/NAME, of the objects read into `index`, by the release of their root owner."""
    releases = defaultdict(set)
    for kind in {query.kind for query in index.cache.results if query.kind.namespaced}:
        for obj in index.list_objects(kind):
            root = index.get_root_owner(obj)
            if release := _detect_release(index.find_object(root) or obj):
                releases[release].update([str(obj.ref), str(root)])
    return releases


def build_release_error(release: str, indexes: Sequence[NamespaceIndex]) -> PluginError:
    """Return the error for a `release` that has no object in any of `indexes`."""
    nearest = difflib.get_close_matches(release, {*group_by_release(index) for index in indexes}, n=3, cutoff=0)
    location = f"namespace {indexes[0].name}" if len(indexes) == 1 else "any namespace"
    hint = f"; the nearest names are {join_items(nearest)}" if nearest else ""
    return PluginError(f'found no object of release "{release}" in {location}{hint}')


def _detect_release(obj: Object) -> str | None:
    """Return the release of `obj`. Helm annotates neither its release records nor its hooks, so labels name theirs."""
    labels = obj.metadata.labels
    if kinds.SECRET.matches_ref(obj.ref) and labels.get("owner") == "helm":
        return labels.get("name")
    hook_release = labels.get("app.kubernetes.io/instance", labels.get("release"))
    return get_release_name(obj) or (hook_release if obj.metadata.annotations.helm_hook else None)
