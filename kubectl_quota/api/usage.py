from copy import replace

from kubectl_quota.api.contexts import merge_contexts
from kubectl_quota.commands.usage.report import UsageOptions, build_usage_report
from kubectl_quota.commands.usage.triage import sort_namespaces
from kubectl_quota.errors import PluginError
from kubectl_quota.findings.report_schema import Report
from kubectl_quota.sources.source import Source


def get_usage(
    source: Source,
    *,
    namespace: str | None = None,
    all_namespaces: bool = False,
    quota: str | None = None,
    fail_above: float | None = None,
    cost_parts: bool = True,
    release: str | None = None,
) -> Report:
    """Return how full each quota of `namespace` is, and which objects use it.

    `quota` names the only quota to report. A key that is more than `fail_above` percent full is a finding.
    `cost_parts` adds the origin of each amount in a pod's cost. `release` limits the workloads, consumers and
    findings to those of one Helm release or Argo CD application.
    """
    if quota and all_namespaces:
        raise PluginError("a quota's name cannot be combined with --all-namespaces")

    @merge_contexts
    def read_context(member: Source) -> Report:
        name = member.resolve_namespace(namespace, required=not all_namespaces)
        options = UsageOptions(name, all_namespaces, quota, fail_above, cost_parts, release)
        return member.run_task(lambda cache: build_usage_report(cache, options))

    report = read_context(source)
    return replace(report, namespaces=sort_namespaces(report.namespaces)) if report.contexts else report
