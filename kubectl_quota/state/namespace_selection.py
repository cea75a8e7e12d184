"""Narrow `--all-namespaces` to the namespaces that a label selector matches."""

from collections.abc import Sequence

from kubectl_quota.errors import PluginError
from kubectl_quota.model import kinds
from kubectl_quota.model.metadata import LabelSelector, Object
from kubectl_quota.state.object_cache import ObjectCache


class EmptySelectionError(PluginError):
    """No namespace matches the selector. A gate must not pass on a mistyped label."""


def select_namespaces(cache: ObjectCache, names: Sequence[str], selector: LabelSelector | None) -> list[str]:
    """Return those of `names` whose Namespace or Project in `cache` matches `selector`."""
    if selector is None:
        return list(names)
    objects: list[Object] = [*cache.list_cached_objects(kinds.PROJECT), *cache.list_cached_objects(kinds.NAMESPACE)]
    labels_by_name = {obj.name: obj.metadata.labels for obj in objects}
    if not any(labels_by_name.values()):  # the API server labels every namespace with its name
        reason = "the snapshot holds no Namespace objects" if cache.offline else "you may not list namespaces"
        raise PluginError(f"-l needs the labels of namespaces, and {reason}")
    selected = [name for name in names if name in labels_by_name and selector.matches_labels(labels_by_name[name])]
    if not selected:
        raise EmptySelectionError("no namespace has the labels that -l selects")
    return selected
