import re
from collections.abc import Collection

from kubectl_quota.api.contexts import merge_contexts
from kubectl_quota.commands.suggest.report import SuggestOptions, build_suggest_report
from kubectl_quota.errors import PluginError
from kubectl_quota.evaluation.scenario_options import ScenarioOptions
from kubectl_quota.findings.suggest_schema import SuggestReport
from kubectl_quota.model.manifest import ManifestSet
from kubectl_quota.model.policy_types import LimitRange
from kubectl_quota.sources.source import Source
lazy from kubectl_quota.sources.snapshot_source import SnapshotSource

_DNS_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_DNS_SUBDOMAIN = re.compile(rf"{_DNS_LABEL}(\.{_DNS_LABEL})*")
_MAX_NAME_LENGTH = 253


def suggest_quota(
    source: Source | None,
    manifests: ManifestSet | None = None,
    *,
    namespace: str | None = None,
    all_namespaces: bool = False,
    name: str = "workloads",
    keys: Collection[str] = (),
    headroom: float = 0,
    concurrent_rollouts: int | None = None,
    limit_ranges: ManifestSet | None = None,
    nodes: int | None = None,
    dry_run: bool = True,
) -> SuggestReport:
    """Return a ResourceQuota called `name` for each namespace of `manifests`, or for the live `namespace`.

    `source` is None to size `manifests` in an empty namespace. The other parameters are the flags of `suggest`.
    """
    if len(name) > _MAX_NAME_LENGTH or not _DNS_SUBDOMAIN.fullmatch(name):
        raise PluginError(f"{name!r} is not a valid name for a quota; use a-z, 0-9, - and .")
    manifest_set = manifests or ManifestSet()
    if all_namespaces and manifest_set.manifests:
        raise PluginError("--all-namespaces sizes the live workloads, and cannot be combined with manifests")
    defaults = limit_ranges.manifests if limit_ranges else []
    for manifest in (manifest for manifest in defaults if not isinstance(manifest.object, LimitRange)):
        raise PluginError(f"{manifest.location}: --limit-range takes only LimitRanges, not {manifest.object.ref}")
    named = list_named_namespaces(manifest_set, namespace)
    # If the manifests name one namespace, it also holds the objects that name none.
    default_namespace = min(named) if len(named) == 1 else namespace
    sizing = SuggestOptions(name, all_namespaces, headroom, concurrent_rollouts, keys, defaults)

    @merge_contexts
    def read_context(member: Source) -> SuggestReport:
        options = ScenarioOptions(
            member.resolve_namespace(default_namespace, required=not all_namespaces),
            bool(namespace),
            manifest_set,
            nodes=nodes,
            dry_run=dry_run and not member.offline and not all_namespaces,
        )
        return member.run_task(lambda cache: build_suggest_report(cache, options, sizing))

    return read_context(source or SnapshotSource([], default_namespace or "default", [*named, "default"]))


def list_named_namespaces(manifests: ManifestSet, namespace: str | None) -> set[str]:
    """Return `namespace` and the namespaces that `manifests` set explicitly."""
    return {namespace or "", *(manifest.object.metadata.namespace for manifest in manifests.manifests)} - {""}
