"""Load the workloads and their history, and assemble the report."""

from collections.abc import Sequence
from copy import replace

import msgspec

from kubectl_quota.commands.rightsize.outcome import list_quota_steps, list_savings, list_unblocked
from kubectl_quota.errors import PluginError
from kubectl_quota.evaluation.report_builder import build_common_fields, build_limit_range_report, build_quota_report
from kubectl_quota.evaluation.scenario import Scenario
from kubectl_quota.evaluation.scenario_builder import ScenarioBuilder, list_unmanaged_pod_demands
from kubectl_quota.evaluation.scenario_options import ScenarioOptions
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding, build_finding
from kubectl_quota.findings.messages.rightsize import NO_HISTORY, ShortHistory
from kubectl_quota.findings.rightsize_schema import RightsizeNamespace, RightsizeReport
from kubectl_quota.model.metadata import ObjectReference
from kubectl_quota.model.missing_data import MissingData
from kubectl_quota.remediation.kubectl_command import KubectlCommandBuilder
from kubectl_quota.remediation.rightsizing.plan import plan_resizes
from kubectl_quota.remediation.rightsizing.sizing import WorkloadSizing
from kubectl_quota.state.cluster_wide import widen_queries
from kubectl_quota.state.namespace_loader import load_namespaces
from kubectl_quota.state.object_cache import ObjectCache
from kubectl_quota.state.peak_usage import build_history_queries
from kubectl_quota.state.query_planner import QueryTask, build_metrics_queries, gather_tasks


class RightsizeOptions(msgspec.Struct, frozen=True):
    namespace: str
    all_namespaces: bool
    targets: Sequence[ObjectReference]
    headroom_percent: float


def build_rightsize_report(
    cache: ObjectCache, options: RightsizeOptions, kubectl: KubectlCommandBuilder
) -> QueryTask[RightsizeReport]:
    names, is_cluster_wide, missing_data = yield from load_namespaces(
        cache, options.namespace, options.all_namespaces, build_metrics_queries
    )
    template = ScenarioOptions(options.namespace, targets=options.targets, all_workloads=True, dry_run=False)
    builders = [ScenarioBuilder(cache, replace(template, namespace=name), name, {}) for name in names]
    task = gather_tasks(builder.build_scenario() for builder in builders)
    scenarios = yield from widen_queries(cache, task) if is_cluster_wide else task
    queries = build_history_queries(cache, names, containers=True, peak=False)
    yield queries
    for name, gap in cache.history_errors.items():
        cache.history_errors[name] = replace(gap, affects_verdict=True)
    if queries and not cache.history and not cache.history_errors:
        missing_data.append(MissingData("history", None, NO_HISTORY))
    missing_data += [*builder.missing_data for builder in builders]
    results = [_size_namespace(scenario, options, kubectl.for_cluster(cache)) for scenario in scenarios]
    return RightsizeReport(
        kind="RightsizeReport",
        headroom_percent=options.headroom_percent,
        namespaces=[report for report, _ in results if report.containers or not options.all_namespaces],
        **build_common_fields(cache, (*findings for _, findings in results), missing_data),
    )


def _size_namespace(
    scenario: Scenario, options: RightsizeOptions, kubectl: KubectlCommandBuilder
) -> tuple[RightsizeNamespace, list[Finding]]:
    policy, name = scenario.policy, scenario.policy.index.name
    covered = {pod.name for demand in scenario.demands for pod in demand.state.active_pods}
    unmanaged = [
        demand
        for demand in list_unmanaged_pod_demands(policy)
        if covered.isdisjoint(pod.name for pod in demand.state.active_pods)
    ]
    demands = [
        demand
        for demand in sorted([*scenario.demands, *unmanaged], key=lambda demand: str(demand.state.ref))
        if not options.targets or {demand.state.ref, demand.state.owner}.intersection(options.targets)
    ]
    if options.targets and not demands:
        raise PluginError("name a workload that has pods, such as deploy/web")
    sizings = [WorkloadSizing(demand, options.headroom_percent) for demand in demands]
    plan, history = plan_resizes(scenario, sizings, kubectl), policy.index.cache.history.get(name)
    report = RightsizeNamespace(
        name,
        [],
        list(map(build_quota_report, policy.quotas)),
        list(map(build_limit_range_report, policy.limit_ranges)),
        window_hours=history.window_hours if history else None,
        containers=[*sizing.list_container_reports() for sizing in sizings],
        savings=list(list_savings(scenario, plan)) if history else [],
        unblocks=list(map(str, list_unblocked(scenario, plan))),
    )
    findings = [*plan.steps, *list_quota_steps(scenario, plan, report.savings, kubectl), *plan.withheld]
    findings += [*sizing.list_findings() for sizing in sizings]
    if history and (
        unsized := [f"{row.object} {row.container}" for row in report.containers if row.recommended is None]
    ):
        findings.append(build_finding(FindingCode.RIGHTSIZE_WITHHELD, name, None, ShortHistory(tuple(unsized))))
    return report, findings
