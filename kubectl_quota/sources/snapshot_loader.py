"""Open the files of `--snapshot`, as one source for each context that they were saved from."""

import os
from collections import defaultdict
from collections.abc import Sequence
from copy import replace
from datetime import UTC, datetime, timedelta

from kubectl_quota.errors import PluginError
from kubectl_quota.findings.text_format import format_age
from kubectl_quota.sources.cluster.connection_flags import ConnectionFlags
from kubectl_quota.sources.manifests.documents import Document, read_dump
from kubectl_quota.sources.manifests.files import read_dump_files
from kubectl_quota.sources.snapshot_source import SnapshotSource, decode_header


def load_snapshots(
    path: str, namespace: str | None, contexts: Sequence[str], flags: ConnectionFlags, max_age: timedelta | None
) -> dict[str, SnapshotSource]:
    """Return the sources at `path` by context: only `contexts`, or the context of `flags`, if they choose."""
    documents_by_context = _group_documents(path)
    has_several = len(documents_by_context) > 1
    names = contexts or ([flags.context] if has_several and flags.context else sorted(documents_by_context))
    sources = {}
    for name in names:
        if name not in documents_by_context:
            raise PluginError(f'{path} holds no snapshot of context "{name}"')
        kubectl_flags = (replace(flags, context=name) if has_several else flags).format_cluster_flags()
        source = sources[name or "(unnamed)" * has_several] = SnapshotSource(
            documents_by_context[name], namespace, kubectl_flags=kubectl_flags
        )
        _check_source(source, path, max_age)
    return sources


def _group_documents(path: str) -> dict[str, list[Document]]:
    """Assign each object at `path` to the context of the header that precedes it in its file."""
    groups: dict[str, list[Document]] = defaultdict(list)
    plain_documents: list[Document] = []
    for name, data in read_dump_files(path):
        group = plain_documents
        for document in read_dump(name, data):
            if header := decode_header(document):
                group = groups[header.context]
            group.append(document)
    if len(groups) > 1 and plain_documents:
        raise PluginError(
            f"{plain_documents[0].location.file} is a plain dump beside snapshots of several contexts, "
            "so its cluster is unknown; move it, or save it with `kubectl quota snapshot`"
        )
    groups[next(iter(groups), "")] += plain_documents
    return groups


def _check_source(source: SnapshotSource, path: str, max_age: timedelta | None) -> None:
    if not source.has_quotas and os.path.isdir(os.path.join(path, "namespaces")):
        raise PluginError(
            f"{path} holds no quotas, as `oc adm inspect ns/NAME` leaves them out; "
            "add them with `oc adm inspect -n NAME "
            "resourcequotas,limitranges,appliedclusterresourcequotas --dest-dir DIR`"
        )
    if max_age is None:
        return
    if source.taken is None:
        raise PluginError(f"--max-snapshot-age: {path} does not record its age; save it with `kubectl quota snapshot`")
    if (now := datetime.now(UTC)) - source.taken > max_age:
        label = f"the snapshot of context {source.context}" if source.context else "the snapshot"
        raise PluginError(f"{label} in {path} is {format_age(source.taken, now)} old, past --max-snapshot-age")
