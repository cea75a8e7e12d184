"""Render a chart as `helm install` or `helm upgrade` would for one cluster."""

import os.path
import re
from collections.abc import Iterable
from copy import replace
from typing import Any

import msgspec

from kubectl_quota.model import kinds
from kubectl_quota.model.manifest import Manifest, ManifestSet
from kubectl_quota.model.missing_data import MissingData
from kubectl_quota.model.workload import WORKLOAD_ADAPTERS
from kubectl_quota.sources.helm.installed_release import fetch_release_values
from kubectl_quota.sources.helm.options import REUSE_SWITCHES, Chart
from kubectl_quota.sources.helm.process import HelmError
from kubectl_quota.sources.helm.renderer import Capabilities, ChartRenderer
from kubectl_quota.sources.helm.values import Values, parse_values_file
from kubectl_quota.sources.manifests.document_splitter import HELM_OUTPUT
from kubectl_quota.sources.manifests.loader import load_manifest_set
from kubectl_quota.sources.source import Source
from kubectl_quota.state.object_cache import ObjectCache
from kubectl_quota.state.queries import DiscoveryQuery, ListQuery
from kubectl_quota.state.query_planner import QueryTask, build_workload_queries, has_namespace


def create_renderer(
    source: Source, cache: ObjectCache, chart: Chart, path: str, namespace: str
) -> QueryTask[ChartRenderer]:
    """Return a renderer of the chart at `path`, with the capabilities of `source` and any values to reuse."""
    # The evaluation of a release reads these objects too.
    queries = build_workload_queries(namespace, optional=True)
    yield [DiscoveryQuery(), *queries, ListQuery(kinds.NAMESPACE, name=namespace, optional=True)]
    workloads = (*cache.list_cached_objects(kind, namespace) for kind in WORKLOAD_ADAPTERS)
    is_upgrade = bool(chart.select_flags("--is-upgrade")) or any(
        workload.metadata.annotations.helm_release == chart.release for workload in workloads
    )
    # A namespace that a snapshot lacks may exist, with a quota.
    creates_namespace = bool(chart.select_flags("--create-namespace")) and not (
        cache.offline or has_namespace(cache, namespace)
    )
    capabilities = Capabilities(
        namespace, cache.server_version, cache.rest_mapper.api_versions, is_upgrade, creates_namespace
    )
    renderer = ChartRenderer(chart, path, capabilities)
    if chart.select_flags(*REUSE_SWITCHES) and not chart.select_flags("--reset-values"):
        with_defaults = bool(chart.select_flags("--reuse-values"))
        if (values := fetch_release_values(source, namespace, chart.release, with_defaults)) is not None:
            if with_defaults:
                defaults = Values(list(parse_values_file("values.yaml", renderer.chart_files[-1].values_file)))
                _unset_new_defaults(values, defaults.tree)
            renderer.reuse_values(values)
            renderer.capabilities = capabilities._replace(is_upgrade=True)
    return renderer


def render_release(renderer: ChartRenderer) -> tuple[ManifestSet, list[MissingData]]:
    """Return the manifests of the release, and what the render could not know."""
    capabilities = renderer.capabilities
    try:
        return render_manifests(renderer), []
    except HelmError:
        # Many charts look up their password on an upgrade, and fail because `helm template` finds none.
        if not capabilities.is_upgrade or not os.path.exists(renderer.path) or not _calls_lookup(renderer):
            raise
    renderer.capabilities = capabilities._replace(is_upgrade=False)
    message = "the chart looks up live objects and does not render an upgrade without them, so an install was rendered"
    return render_manifests(renderer), [MissingData("helm-lookup", capabilities.namespace, message)]


def render_manifests(renderer: ChartRenderer, set_flags: Iterable[tuple[str, str]] = ()) -> ManifestSet:
    streams = [(HELM_OUTPUT, renderer.render_manifests(list(map("=".join, set_flags))))]
    if renderer.capabilities.creates_namespace:
        namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": renderer.capabilities.namespace}}
        streams.insert(0, ("--create-namespace", msgspec.json.encode(namespace)))
    manifests = load_manifest_set(streams).manifests
    return ManifestSet([_locate_template(manifest, renderer.path) for manifest in manifests], from_helm=True)


def _locate_template(manifest: Manifest, chart_path: str) -> Manifest:
    """Return `manifest` with the path of its template, which Helm prefixes with the chart's name."""
    path = os.path.normpath(os.path.join(chart_path, manifest.location.file.partition("/")[2]))
    return replace(manifest, location=replace(manifest.location, file=path)) if os.path.isfile(path) else manifest


def _calls_lookup(renderer: ChartRenderer) -> bool:
    return any(re.search(rb'\blookup\s+["$(]', files.templates) for files in renderer.chart_files)


def _unset_new_defaults(values: dict[str, Any], defaults: dict[Any, Any]) -> None:
    """Set to null the `defaults` that `values` lacks, since --reuse-values ignores the new chart's defaults."""
    for name, default in defaults.items():
        if name not in values:
            values[name] = None
        elif isinstance(default, dict) and isinstance(values[name], dict) and 0 not in default:
            _unset_new_defaults(values[name], default)
