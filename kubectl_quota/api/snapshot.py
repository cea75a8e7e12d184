from kubectl_quota.commands.snapshot.export import export_snapshot
from kubectl_quota.findings.verdict import group_missing_data
from kubectl_quota.model.missing_data import MissingData
from kubectl_quota.model.snapshot_format import Snapshot
from kubectl_quota.sources.source import Source
from kubectl_quota.state.object_cache import ObjectCache
from kubectl_quota.state.query_planner import QueryTask


def take_snapshot(
    source: Source, *, namespace: str | None = None, all_namespaces: bool = False, dry_run: bool = True
) -> tuple[Snapshot, list[MissingData]]:
    """Return the redacted objects of `namespace`, and the data that could not be read."""

    def create_task(cache: ObjectCache) -> QueryTask[tuple[Snapshot, list[MissingData]]]:
        name = source.resolve_namespace(namespace, required=not all_namespaces)
        saved = yield from export_snapshot(cache, name, all_namespaces, dry_run)
        return saved, group_missing_data(filter(None, [saved.snapshot.narrowed, *cache.missing_data]))

    return source.run_task(create_task)
