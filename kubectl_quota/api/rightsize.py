from collections.abc import Sequence
from copy import replace

from kubectl_quota.api.contexts import merge_contexts
from kubectl_quota.commands.rightsize.report import RightsizeOptions, build_rightsize_report
from kubectl_quota.errors import PluginError
from kubectl_quota.findings.rightsize_schema import RightsizeReport
from kubectl_quota.model.kinds import RestMapper
from kubectl_quota.model.resource_arguments import parse_resource_arguments, resolve_reference
from kubectl_quota.model.workload import is_workload
from kubectl_quota.remediation.rightsizing.recommendation import DEFAULT_HEADROOM_PERCENT
from kubectl_quota.sources.helm.options import Chart
from kubectl_quota.sources.source import Source
from kubectl_quota.state.object_cache import ObjectCache
from kubectl_quota.state.query_planner import QueryTask
lazy from kubectl_quota.helm.resize_values import add_resize_values


@merge_contexts
def recommend_resources(
    source: Source,
    *,
    targets: Sequence[str] = (),
    namespace: str | None = None,
    all_namespaces: bool = False,
    headroom: float = DEFAULT_HEADROOM_PERCENT,
    chart: Chart | None = None,
) -> RightsizeReport:
    """Return the requests and limits that measured use supports, with `headroom` percent, and the steps to set them.

    `targets` are workloads, such as "deploy/web". The history comes from `attach_prometheus` or from a snapshot.
    The steps for the workloads of `chart` are Helm values.
    """
    refs = [resolve_reference(RestMapper(), *argument) for argument in parse_resource_arguments(targets)]
    if (refs or chart) and all_namespaces:
        raise PluginError("a workload's name or --chart cannot be combined with --all-namespaces")
    if not all(map(is_workload, refs)):
        raise PluginError("name a workload, such as deploy/web")
    name = source.resolve_namespace(namespace, required=not all_namespaces)
    options = RightsizeOptions(name, all_namespaces, refs, headroom)

    def create_task(cache: ObjectCache) -> QueryTask[RightsizeReport]:
        report = yield from build_rightsize_report(cache, options, source.kubectl)
        if not chart:
            return report
        return replace(report, findings=(yield from add_resize_values(source, cache, chart, name, report.findings)))

    return source.run_task(create_task)
