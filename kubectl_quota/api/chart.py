from kubectl_quota.helm.rendering import create_renderer, render_release
from kubectl_quota.model.manifest import ManifestSet
from kubectl_quota.sources.helm.options import Chart
from kubectl_quota.sources.helm.renderer import open_chart
from kubectl_quota.sources.source import Source
lazy from kubectl_quota.sources.snapshot_source import SnapshotSource


def render_chart(source: Source | None, chart: Chart, *, namespace: str | None = None) -> ManifestSet:
    """Return the manifests of `chart` in `namespace`. `source` is None to render for Helm's default capabilities."""
    cluster = source or SnapshotSource([], namespace or "default", [namespace or "default"])
    with open_chart(chart) as path:
        name = cluster.resolve_namespace(namespace)
        return render_release(cluster.run_task(lambda cache: create_renderer(cluster, cache, chart, path, name)))[0]
