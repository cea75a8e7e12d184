"""Find the ClusterResourceQuotas that select a namespace, without testing each of them."""

from collections import defaultdict
from collections.abc import Sequence

from kubectl_quota.model.core_types import Namespace
from kubectl_quota.model.metadata import LabelSelector
from kubectl_quota.model.policy_types import ClusterResourceQuota, ProjectSelector

type _Key = str | tuple[str, str] | None
"""The name of a namespace, a label or annotation, or None for any namespace."""


class ClusterQuotaIndex:
    def __init__(self, quotas: Sequence[ClusterResourceQuota]) -> None:
        self._quotas = quotas
        self._positions: dict[_Key, list[int]] = defaultdict(list)
        for position, quota in enumerate(quotas):
            names = (entry.namespace for entry in quota.status.namespaces or ())
            for key in (*names, *_list_selector_keys(quota.spec.selector)):
                self._positions[key].append(position)

    def list_quotas(self, namespace: Namespace) -> list[ClusterResourceQuota]:
        """Return the quotas whose status lists `namespace`, or whose selector matches it."""
        keys = (None, namespace.name, *namespace.metadata.labels.items(), *namespace.metadata.annotations.items())
        candidates = (self._quotas[position] for position in sorted({*self._positions.get(key, ()) for key in keys}))
        return [
            quota
            for quota in candidates
            if quota.get_namespace_status(namespace.name) or quota.spec.selector.matches_namespace(namespace)
        ]


def _list_selector_keys(selector: ProjectSelector) -> Sequence[_Key]:
    """Return keys of which every namespace that `selector` matches has at least one."""
    labels = selector.labels or LabelSelector()
    if pairs := labels.match_labels or selector.annotations:
        return list(pairs.items())
    for requirement in labels.match_expressions:
        if requirement.operator == "In":
            return [(requirement.key, value) for value in requirement.values]
    return [None] if selector.labels else []
