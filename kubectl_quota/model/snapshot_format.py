"""The saved snapshot: a plain Kubernetes List with one more key. Every released format must stay readable."""

from copy import replace
from typing import Any

import msgspec

from kubectl_quota.model.history import NamespaceHistory
from kubectl_quota.model.kinds import Kind
from kubectl_quota.model.metadata import Object, ObjectReference, Time
from kubectl_quota.model.missing_data import MissingData
from kubectl_quota.model.pod_types import Pod

FORMAT_VERSION = 2
"""2 records field ownership, the templates of ControllerRevisions, dry runs and the server's version.

A reader ignores header keys that it does not know, so an optional key needs no new version.
"""


class SavedKind(msgspec.Struct, rename="camel", omit_defaults=True):
    api_version: str
    kind: str
    plural: str
    short_names: tuple[str, ...] = ()
    namespaced: bool = True

    @classmethod
    def from_kind(cls, kind: Kind[Any]) -> SavedKind:
        return cls(kind.api_version, kind.name, kind.plural, kind.short_names, kind.namespaced)

    def to_kind(self) -> Kind[Object]:
        group, _, version = self.api_version.rpartition("/")
        return Kind(group, self.kind, Object, version, self.plural, self.short_names, self.namespaced)


class Unread(msgspec.Struct):
    resource: str
    namespace: str | None
    gap: MissingData


class SavedDryRun(msgspec.Struct):
    namespace: str
    workload: ObjectReference
    pod: Pod


class Header(msgspec.Struct, rename="camel"):
    version: int
    taken: Time | None
    context: str
    namespaces: list[str]
    read: list[str]
    """The resources that were queried. The objects of any other are unknown."""
    unread: list[Unread]
    kinds: list[SavedKind]
    complete: bool
    """`kinds` is all that the server had."""
    narrowed: MissingData | None = None
    """Why it holds only some namespaces, although all were requested."""
    server_version: str | None = None
    api_versions: list[str] = []
    """Each served `group/version` and `group/version/Kind`, which a chart can test for."""
    dry_runs: list[SavedDryRun] = []
    history: dict[str, NamespaceHistory] = {}
    has_claim_annotation_keys: bool = False


class Snapshot(msgspec.Struct, rename="camel", kw_only=True):
    api_version: str = "v1"
    kind: str = "List"
    snapshot: Header
    items: list[Object]


def set_namespace(obj: Object, namespace: str | None) -> Object:
    """Return `obj` in `namespace`, unless it names one. A dump or a cluster quota may omit it."""
    if not namespace or obj.metadata.namespace:
        return obj
    return replace(obj, metadata=replace(obj.metadata, namespace=namespace))
