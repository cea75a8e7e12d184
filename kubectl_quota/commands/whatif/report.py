"""Evaluate manifests in every namespace that they touch, and assemble the report."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from copy import replace
from typing import NamedTuple

from kubectl_quota.admission.resource_vector import compute_elementwise_max, sum_vectors
from kubectl_quota.commands.whatif.changes import list_changes
from kubectl_quota.commands.whatif.release_name import check_release_name
from kubectl_quota.commands.whatif.unknown_version import compare_versions
from kubectl_quota.errors import PluginError
from kubectl_quota.evaluation import report_builder
from kubectl_quota.evaluation.baseline import compare_with_baseline
from kubectl_quota.evaluation.checks.apply_order import apply_policy_order
from kubectl_quota.evaluation.checks.manifest_policy import check_hard_below_used, lint_manifest_policy
from kubectl_quota.evaluation.checks.memory_limits import check_memory_limits
from kubectl_quota.evaluation.checks.node_capacity import NODE_QUERY, check_node_sizes, check_quota_increases
from kubectl_quota.evaluation.checks.paused_rollouts import check_paused_rollouts
from kubectl_quota.evaluation.checks.silent_failures import check_unenforced_quotas
from kubectl_quota.evaluation.coverage import check_admission_evidence
from kubectl_quota.evaluation.evaluator import evaluate_scenario
from kubectl_quota.evaluation.release_evaluator import evaluate_release
from kubectl_quota.evaluation.result import EvaluationResult
from kubectl_quota.evaluation.scenario import Scenario
from kubectl_quota.evaluation.scenario_builder import ScenarioBuilder, create_scenario_builders
from kubectl_quota.evaluation.scenario_options import ScenarioOptions
from kubectl_quota.evaluation.uncertainty import check_assumptions, select_alternative
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.report_schema import EvaluatedNamespace, QuotaReport, WhatIfReport
from kubectl_quota.findings.verdict import compute_verdict, select_worst_verdict
from kubectl_quota.model import kinds
from kubectl_quota.model.quantity import build_quantity
from kubectl_quota.model.workload import WorkloadType
from kubectl_quota.remediation.inputs import load_fix_inputs
from kubectl_quota.remediation.kubectl_command import KubectlCommandBuilder
from kubectl_quota.remediation.options import FixOptions
from kubectl_quota.remediation.planner import FixPlanner
from kubectl_quota.state.namespace_policy import build_no_quota_finding
from kubectl_quota.state.object_cache import ObjectCache
from kubectl_quota.state.query_planner import QueryTask, build_workload_queries, gather_tasks
lazy from kubectl_quota.remediation.rightsizing.neighbors import add_history_advice


class NamespaceResult(NamedTuple):
    builder: ScenarioBuilder
    result: EvaluationResult
    findings: list[Finding]


def build_whatif_report(
    cache: ObjectCache,
    options: ScenarioOptions,
    kubectl: KubectlCommandBuilder,
    ignored: Collection[str] = (),
    fix_options: FixOptions | None = None,
    only_new: bool = False,
) -> QueryTask[WhatIfReport]:
    """Return the report. Its verdict omits the `ignored` causes, and with `only_new` the unchanged findings."""

    def build_report() -> QueryTask[WhatIfReport]:
        builders = yield from create_scenario_builders(cache, options)
        results = yield from evaluate_namespaces(cache, builders, kubectl, fix_options)
        return (yield from assemble_report(cache, results, ignored, only_new))

    return compare_versions(cache.rest_mapper.features, build_report)


def assemble_report(
    cache: ObjectCache, results: Sequence[NamespaceResult], ignored: Collection[str], only_new: bool
) -> QueryTask[WhatIfReport]:
    namespaces = [_build_namespace_report(result, ignored, only_new) for result in results]
    findings = sorted((*result.findings for result in results), key=lambda finding: finding.change == "unchanged")
    policy_findings = [(item.result.scenario.policy, item.findings) for item in results]
    findings += yield from check_quota_increases(cache, policy_findings)
    return WhatIfReport(
        kind="WhatIfReport",
        verdict=select_worst_verdict(*(namespace.verdict for namespace in namespaces)),
        ignored=sorted(ignored),
        namespaces=[*namespaces],
        **report_builder.build_common_fields(cache, findings, (*item.builder.missing_data for item in results)),
    )


def evaluate_namespaces(
    cache: ObjectCache,
    builders: Sequence[ScenarioBuilder],
    kubectl: KubectlCommandBuilder | None = None,
    fix_options: FixOptions | None = None,
) -> QueryTask[list[NamespaceResult]]:
    """Return the findings in the namespace of each of `builders`. Without `kubectl`, they have no fixes."""
    tasks = gather_tasks(builder.build_scenario() for builder in builders)
    yield [*next(tasks, []), NODE_QUERY]  # in the first batch, so that it costs no round trip
    scenarios = _share_cluster_quotas((yield from tasks) if builders else [])
    is_scalable = any(demand.state.workload.is_scalable for scenario in scenarios for demand in scenario.demands)
    has_size = any(size is not None for item in builders for size in (item.options.replicas, item.options.max_replicas))
    if has_size and not is_scalable:
        raise PluginError("--replicas and --max-replicas need a workload that scales, such as a Deployment")
    kubectl = kubectl and kubectl.for_cluster(cache)
    pairs = zip(builders, scenarios, strict=True)
    return (yield from gather_tasks(_evaluate_namespace(*pair, kubectl, fix_options or FixOptions()) for pair in pairs))


def _share_cluster_quotas(scenarios: Sequence[Scenario]) -> list[Scenario]:
    """Return `scenarios`, each with what the others take of the ClusterResourceQuotas that they share."""
    shared = [{quota.ref for quota in scenario.policy.quotas if quota.is_cluster_quota} for scenario in scenarios]
    if len(scenarios) == 1 or not any(shared):
        return list(scenarios)
    results = [evaluate_scenario(scenario) for scenario in scenarios]
    growths = [result.initial_available - result.final_available for result in results]
    total_growth = sum_vectors(growths)
    indexes_by_quota = defaultdict(list)
    for index, quota_refs in enumerate(shared):
        for ref in quota_refs:
            indexes_by_quota[ref].append(index)

    def add_other_namespaces(own_index: int, own: Scenario) -> Scenario:
        keys = [key for key in own.policy.available_quota if key[0] in shared[own_index]]
        other_indexes = {*indexes_by_quota[ref] for ref in shared[own_index]} - {own_index}
        competing_growth = [
            (f"{demand.state.ref} in {scenarios[index].policy.index.name}", growth.select_keys(keys))
            for index in sorted(other_indexes)
            for demand, growth in results[index].autoscaling_growth.items()
        ]
        external_usage = total_growth.select_keys(keys) - growths[own_index].select_keys(keys)
        return replace(own, external_usage=external_usage, competing_growth=[*own.competing_growth, *competing_growth])

    return [add_other_namespaces(index, scenario) for index, scenario in enumerate(scenarios)]


def _evaluate_namespace(
    builder: ScenarioBuilder, scenario: Scenario, kubectl: KubectlCommandBuilder | None, fix_options: FixOptions
) -> QueryTask[NamespaceResult]:
    def add_fixes(result: EvaluationResult) -> list[Finding]:
        return FixPlanner(result, kubectl, options=fix_options).add_fixes() if kubectl else result.findings

    result, missing_data = select_alternative((yield from evaluate_release(builder, scenario)))
    builder.missing_data += [*missing_data, *check_admission_evidence(scenario.policy, builder.manifests)]
    scenario, policy = result.scenario, scenario.policy
    if kubectl and any(finding.code == FindingCode.MUST_SPECIFY for finding in result.findings):
        yield [*build_workload_queries(builder.namespace, optional=True)]  # a new default must suit them all
    yield from load_fix_inputs([result] if kubectl else [])
    findings = add_fixes(result)
    if kubectl and builder.namespace in builder.cache.history:
        findings = yield from add_history_advice(findings, [scenario], kubectl)
    if builder.loader.changes_policy:
        findings = [*apply_policy_order(builder, scenario, findings), *check_hard_below_used(policy, result)]
    findings = [*findings, *builder.notes, *check_assumptions(result), *lint_manifest_policy(policy)]
    own_objects = set(map(str, policy.manifests))
    findings += (finding for finding in check_unenforced_quotas(policy) if finding.object not in own_objects)
    findings += check_paused_rollouts(builder, result, add_fixes)
    if not policy.quotas and not builder.cache.get_read_error(kinds.APPLIED_QUOTA, builder.namespace):
        findings.append(build_no_quota_finding(policy))
    tasks = check_release_name(builder, result), check_memory_limits(scenario), check_node_sizes(scenario)
    results = yield from gather_tasks(tasks)
    findings += [*found for found in results]
    if builder.options.manifest_set.manifests:
        findings = compare_with_baseline(builder, scenario, findings)
    return NamespaceResult(builder, result, findings)


def _build_namespace_report(evaluated: NamespaceResult, ignored: Collection[str], only_new: bool) -> EvaluatedNamespace:
    builder, result, findings = evaluated
    scenario = result.scenario
    deciding = (finding for finding in findings if not (only_new and finding.change == "unchanged"))
    workloads = [
        report_builder.build_workload_report(demand, result.usage_budgets[demand], result.rollouts.get(demand))
        for demand in {demand.state.ref: demand for demand in scenario.all_demands}.values()
    ]
    return EvaluatedNamespace(
        name=builder.namespace,
        workloads=workloads,
        quotas=list(_list_quota_reports(result)),
        limit_ranges=list(map(report_builder.build_limit_range_report, scenario.policy.limit_ranges)),
        verdict=compute_verdict(deciding, builder.missing_data, ignored),
        changes=list(list_changes(builder, scenario)),
    )


def _list_quota_reports(result: EvaluationResult) -> Iterator[QuotaReport]:
    scenario = result.scenario
    cron_jobs = (demand for demand in scenario.demands if demand.state.workload.type == WorkloadType.CRON_JOB)
    cron_growth = sum_vectors(demand.job.usage_delta for demand in cron_jobs)
    steady_growth = scenario.policy.available_quota - result.final_available
    applied_growth = steady_growth + sum_vectors(demand.job.usage_delta for demand in scenario.demands)
    peak_growth = compute_elementwise_max([applied_growth, result.peak_growth + scenario.external_usage + cron_growth])
    scaled_growth = steady_growth + cron_growth + sum_vectors(result.autoscaling_growth.values())
    stages = (applied_growth, True), (peak_growth, result.rollouts), (scaled_growth, result.autoscaling_growth)
    for quota in scenario.policy.quotas:
        report = report_builder.build_quota_report(quota)
        for row in report.resources:
            row.after_apply, row.during_rollout, row.at_max_replicas = (
                build_quantity(row.name, row.used + growth[quota.ref, row.name]) if applies else None
                for growth, applies in stages
            )
        yield report
