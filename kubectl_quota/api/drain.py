from collections.abc import Collection, Sequence

from kubectl_quota.commands.drain.report import DrainOptions, build_drain_report
from kubectl_quota.findings.drain_schema import DrainReport
from kubectl_quota.sources.source import Source


def evaluate_drain(source: Source, node_names: Sequence[str], *, ignored_causes: Collection[str] = ()) -> DrainReport:
    """Return when the quotas admit the replacements of the pods that a drain of `node_names` evicts."""
    options = DrainOptions(source.resolve_namespace(None, required=False), node_names, ignored_causes)
    return source.run_task(lambda cache: build_drain_report(cache, options, source.kubectl))
