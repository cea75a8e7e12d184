"""The queries that a command sends to a source."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import msgspec

from kubectl_quota.model.kinds import Kind
from kubectl_quota.model.pod_types import Pod

type Selector = tuple[tuple[str, tuple[str, ...]], ...]
"""Label keys, each with the values that it may have."""

_MAX_QUERIES_BY_NAME = 4


@dataclass(frozen=True, slots=True)
class ListQuery:
    kind: Kind[Any]
    namespace: str | None = None
    """None for a cluster-scoped kind, or for all namespaces."""
    name: str = ""
    selector: Selector = ()
    reason: str = ""
    """A field selector for events."""
    limit: int = 0
    is_reread: bool = False
    """A repeated read, which distinguishes a persistent state from a transient one."""
    cached: bool = False
    """The server may answer from its watch cache, which selects faster and can be stale."""
    optional: bool = field(default=False, compare=False)
    """A read error is not reported as missing data."""


class DryRunQuery(msgspec.Struct, frozen=True):
    namespace: str
    pod: bytes


class AccessQuery(msgspec.Struct, frozen=True):
    """Whether the user may patch one object."""

    kind: Kind[Any]
    namespace: str | None
    name: str


class DiscoveryQuery(msgspec.Struct, frozen=True):
    pass


class HistoryQuery(msgspec.Struct, frozen=True):
    """The measured use of `namespace`, if the source has any. It runs after the lists of its batch."""

    namespace: str
    containers: bool = True
    peak: bool = False


type QueryBatch = list[ListQuery | HistoryQuery | DryRunQuery | AccessQuery | DiscoveryQuery]


def build_name_queries(
    kind: Kind[Any], namespace: str, names: Collection[str], optional: bool = False
) -> list[ListQuery]:
    """Return one query for each of `names`, or one for the whole list if that is cheaper."""
    if len(names) > _MAX_QUERIES_BY_NAME:
        return [ListQuery(kind, namespace, optional=optional)]
    return [ListQuery(kind, namespace, name, optional=optional) for name in sorted(names)]


class DryRunResult(msgspec.Struct, frozen=True):
    """The admitted pod of a dry run, or the message that rejected it."""

    pod: Pod | None = None
    rejection: str = ""
    answered: bool = True
    """False if the server failed, and so said nothing about the pod."""
