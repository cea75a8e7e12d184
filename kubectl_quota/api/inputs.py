"""Open a cluster, a snapshot or manifests."""

import os
from collections.abc import Mapping, Sequence
from copy import replace
from datetime import timedelta
from typing import Any

from kubectl_quota.errors import PluginError
from kubectl_quota.model.server_version import parse_server_version
from kubectl_quota.sources.cluster.connection_flags import ConnectionFlags
from kubectl_quota.sources.definitions.catalog import DefinitionCatalog
from kubectl_quota.sources.source import Source
lazy from kubectl_quota.model.label_selector import parse_label_selector
lazy from kubectl_quota.model.manifest import ManifestSet
lazy from kubectl_quota.sources.cluster.kubeconfig import resolve_client_config
lazy from kubectl_quota.sources.cluster.source import ClusterSource
lazy from kubectl_quota.sources.manifests.files import read_manifest_files
lazy from kubectl_quota.sources.manifests.loader import load_manifest_set
lazy from kubectl_quota.sources.snapshot_loader import load_snapshots
lazy from kubectl_quota.sources.source_group import SourceGroup, map_contexts

type FilePath = str | os.PathLike[str]


def connect(
    kubeconfig: FilePath | None = None,
    context: str | None = None,
    *,
    contexts: Sequence[str] = (),
    selector: str | None = None,
    definitions: Sequence[FilePath] = (),
    server_version: str | None = None,
    **connection_flags: Any,
) -> Source:
    """Return the cluster that kubectl would use, or those of `contexts`.

    `selector` narrows `all_namespaces` by label, and `server_version` overrides the detected version.
    `connection_flags` are the other fields of `ConnectionFlags`.
    """
    flags = ConnectionFlags(os.fspath(kubeconfig or ""), context, **connection_flags)
    if contexts and (flags.context or flags.cluster or flags.server):
        raise PluginError("--contexts cannot be combined with --context, --cluster or --server")
    flags_by_context = {name: replace(flags, context=name) for name in contexts} or {"": flags}
    # An unknown context is an error, whereas one that cannot log in is a gap.
    arguments = {name: (resolve_client_config(flags), flags) for name, flags in flags_by_context.items()}
    if len(arguments) == 1:
        members: Mapping[str, Source | PluginError] = {name: ClusterSource(*pair) for name, pair in arguments.items()}
    else:
        members = map_contexts(lambda pair: ClusterSource(*pair), arguments)
    return _combine_sources(members, selector, server_version, definitions)


def open_snapshot(
    path: FilePath,
    namespace: str | None = None,
    *,
    contexts: Sequence[str] = (),
    selector: str | None = None,
    definitions: Sequence[FilePath] = (),
    server_version: str | None = None,
    max_age: timedelta | None = None,
    **connection_flags: Any,
) -> Source:
    """Return the snapshot, dump or directory at `path`, which must not be older than `max_age`.

    `namespace` is the default namespace, which also holds the objects that name none. The commands of fixes
    repeat those of `connection_flags` that select a cluster. The other parameters are as in `connect`.
    """
    members = load_snapshots(os.fspath(path), namespace, contexts, ConnectionFlags(**connection_flags), max_age)
    return _combine_sources(members, selector, server_version, definitions)


def _combine_sources(
    members: Mapping[str, Source | PluginError],
    selector: str | None,
    server_version: str | None,
    definitions: Sequence[FilePath],
) -> Source:
    sources = [member for member in members.values() if isinstance(member, Source)]
    catalog = DefinitionCatalog([os.fspath(path) for path in definitions])
    for source in sources:
        source.definitions = catalog
        source.namespace_selector = None if selector is None else parse_label_selector(selector)
        source.server_version = "" if server_version is None else f"v{parse_server_version(server_version)}"
    return sources[0] if len(members) == 1 else SourceGroup(members, any(source.offline for source in sources))


def load_manifests(*filenames: FilePath, recursive: bool = False, kustomize: str | None = None) -> ManifestSet:
    """Return the objects that kubectl reads for `-f filenames`, `-R` and `-k kustomize`."""
    if not filenames and kustomize is None:
        return ManifestSet()
    return load_manifest_set(read_manifest_files([os.fspath(name) for name in filenames], recursive, kustomize))
