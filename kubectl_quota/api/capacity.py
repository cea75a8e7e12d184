from kubectl_quota.api.contexts import merge_contexts
from kubectl_quota.commands.capacity.report import CapacityOptions, build_capacity_report
from kubectl_quota.findings.capacity_schema import CapacityReport
from kubectl_quota.sources.source import Source


@merge_contexts
def get_capacity(source: Source, *, group_by: str | None = None) -> CapacityReport:
    """Return what the nodes can allocate, what the quotas promise and what pods request, for each resource.

    `group_by` is a namespace label: each of its values gets a budget of its own.
    """
    options = CapacityOptions(source.resolve_namespace(None, required=False), group_by)
    return source.run_task(lambda cache: build_capacity_report(cache, options))
