"""The measured peaks of namespaces, which reports show beside their requests."""

from collections.abc import Iterable

from kubectl_quota.model import kinds
from kubectl_quota.model.quantity import Quantity, build_quantity
from kubectl_quota.state.object_cache import ObjectCache
from kubectl_quota.state.queries import HistoryQuery, QueryBatch

_RESOURCES_BY_KEY = {key: resource for resource in ("cpu", "memory") for key in (resource, f"requests.{resource}")}


def build_history_queries(cache: ObjectCache, names: Iterable[str], containers: bool, peak: bool = True) -> QueryBatch:
    """Return a query for each of the namespaces `names` that has pods. Any other may have no series at all."""
    return [HistoryQuery(name, containers, peak) for name in names if _has_pods(cache, name)]


def _has_pods(cache: ObjectCache, name: str) -> bool:
    is_unknown = cache.without_pods or cache.get_read_error(kinds.POD, name)
    return bool(is_unknown or cache.list_cached_objects(kinds.POD, name))


def sum_peaks(cache: ObjectCache, names: Iterable[str], key: str) -> Quantity | None:
    """Return the sum of the peaks of `key` in the namespaces `names`, or None unless each with pods has one."""
    resource = _RESOURCES_BY_KEY.get(key, "")
    histories = [cache.history.get(name) for name in names if name in cache.history or _has_pods(cache, name)]
    peaks = [history.peak[resource] for history in histories if history and resource in history.peak]
    return build_quantity(key, sum(peaks)) if peaks and len(peaks) == len(histories) else None
