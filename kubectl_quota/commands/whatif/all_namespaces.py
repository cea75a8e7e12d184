"""`whatif -f POLICY -A`: the namespaces that the manifests break, and the values that would break none."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from copy import replace
from typing import Any

import msgspec

from kubectl_quota.commands.whatif.report import NamespaceResult, assemble_report, evaluate_namespaces
from kubectl_quota.commands.whatif.safe_values import Settings, apply_settings, get_settings, loosen_settings
from kubectl_quota.commands.whatif.unknown_version import compare_versions
from kubectl_quota.errors import PluginError
from kubectl_quota.evaluation.scenario_builder import ScenarioBuilder
from kubectl_quota.evaluation.scenario_options import ScenarioOptions
from kubectl_quota.findings.codes import Severity
from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.policy_schema import NamespaceImpact, PolicyReport, SafeValue
from kubectl_quota.findings.report_schema import NAMESPACE_STATES, NamespaceState, Report, UsageNamespace, WhatIfReport
from kubectl_quota.findings.verdict import compute_verdict, group_missing_data, select_worst_verdict
from kubectl_quota.model import kinds
from kubectl_quota.state.cluster_wide import widen_queries
from kubectl_quota.state.object_cache import ObjectCache
from kubectl_quota.state.queries import ListQuery
from kubectl_quota.state.query_planner import QueryTask

MAX_ITERATIONS = 12


def build_policy_report(
    cache: ObjectCache, options: ScenarioOptions, live_report: Report, ignored: Collection[str], only_new: bool
) -> QueryTask[PolicyReport]:
    """Put the manifests of `options` into each namespace of `live_report`, the usage report of `cache`."""
    for manifest in (manifest for manifest in options.manifest_set.manifests if manifest.object.metadata.namespace):
        raise PluginError(
            f"{manifest.location}: {manifest.object.ref} sets metadata.namespace; "
            "remove that to put it into each namespace, or omit --all-namespaces"
        )
    return compare_versions(
        cache.rest_mapper.features, lambda: _build_report(cache, options, live_report, ignored, only_new)
    )


def _build_report(
    cache: ObjectCache, options: ScenarioOptions, live_report: Report, ignored: Collection[str], only_new: bool
) -> QueryTask[PolicyReport]:
    evaluator = _FleetEvaluator(cache, options, live_report, ignored)
    proposed = get_settings(options.manifest_set.manifests)
    results = yield from evaluator.evaluate_settings(proposed, evaluator.live)
    report = yield from assemble_report(cache, results, ignored, only_new)
    regressions = _list_regressions(report.findings, report.ignored)
    without_errors, remaining = yield from evaluator.relax_settings(proposed, regressions, ["error"])
    without_warnings, _ = yield from evaluator.relax_settings(without_errors, remaining, ["error", "warning"])
    # A namespace that could not be listed may be one that breaks.
    unlisted = [replace(gap, affects_verdict=True) for gap in evaluator.unlisted]
    fields: dict[str, Any] = msgspec.structs.asdict(report) | {
        "verdict": select_worst_verdict(report.verdict, compute_verdict([], unlisted, report.ignored)),
        "missing_data": group_missing_data([*unlisted, *report.missing_data]),
    }
    return PolicyReport(
        impacts=_list_impacts(evaluator.live.values(), report, remaining),
        safe_values=[
            SafeValue(
                context=report.context,
                object=setting.object,
                field=f"{setting.item_type} {setting.field}".lstrip(),
                resource=setting.resource,
                proposed=amount,
                without_errors=without_errors[setting],
                without_warnings=without_warnings[setting],
            )
            for setting, amount in proposed.items()
            if without_warnings[setting] != amount
        ],
        **fields,
    )


class _FleetEvaluator:
    def __init__(
        self, cache: ObjectCache, options: ScenarioOptions, live_report: Report, ignored: Collection[str]
    ) -> None:
        self._cache, self._options, self._ignored = cache, options, ignored
        self.live = {row.name: row for row in live_report.namespaces if isinstance(row, UsageNamespace)}
        self._builders: dict[str, ScenarioBuilder] = {}
        self._is_cluster_wide = cache.has_result(ListQuery(kinds.QUOTA))
        self.unlisted = [] if self._is_cluster_wide else [gap for gap in live_report.missing_data if not gap.namespace]

    def evaluate_settings(self, settings: Settings, namespaces: Collection[str]) -> QueryTask[list[NamespaceResult]]:
        """Evaluate the manifests, with the values of `settings`, in `namespaces`."""
        manifests = {item.object.ref: apply_settings(item, settings) for item in self._options.manifest_set.manifests}
        for name in namespaces:
            if name in self._builders:
                self._builders[name].replace_policy_amounts(manifests)
            else:
                options = replace(self._options, namespace=name)
                self._builders[name] = ScenarioBuilder(self._cache, options, name, manifests)
        task = evaluate_namespaces(self._cache, [self._builders[name] for name in namespaces])
        return widen_queries(self._cache, task) if self._is_cluster_wide else task

    def relax_settings(
        self,
        settings: Settings,
        regressions: list[Finding],
        severities: Collection[Severity],
        sample: Collection[str] = (),
    ) -> QueryTask[tuple[Settings, list[Finding]]]:
        """Loosen `settings` until that clears no more `regressions` of `severities`. Also return those that remain.

        A workload's evaluation stops at its first error, so each step can reveal another. To save evaluations of
        the whole fleet, the steps are first taken in a `sample`: the namespaces that need the loosest values.
        """
        for _iteration in range(MAX_ITERATIONS):
            selected = (finding for finding in regressions if finding.severity in severities)
            relaxed, deciding_namespaces = loosen_settings(settings, selected, self.live)
            if not deciding_namespaces:
                break
            # A higher default limit makes pods larger, which can break a namespace that had no finding.
            changes_defaults = any(setting.field in ("default", "max") for setting in deciding_namespaces)
            affected = sample or (self.live if changes_defaults else {item.namespace or "" for item in regressions})
            if not sample and len(affected) > len(names := set(deciding_namespaces.values())):
                sampled = [finding for finding in regressions if finding.namespace in names]
                relaxed, _ = yield from self.relax_settings(settings, sampled, severities, names)
            results = yield from self.evaluate_settings(relaxed, affected)
            findings = (*result.findings for result in results)
            settings, regressions = relaxed, _list_regressions(findings, self._ignored)
        return settings, regressions


def _list_regressions(findings: Iterable[Finding], ignored: Collection[str]) -> list[Finding]:
    return [
        finding
        for finding in findings
        if finding.severity != "note" and finding.change in ("new", "worse") and finding.code not in ignored
    ]


def _list_impacts(
    live: Iterable[UsageNamespace], report: WhatIfReport, remaining: Iterable[Finding]
) -> list[NamespaceImpact]:
    """Return the impact on each of `live`: regressions first. `remaining` are those that no value clears."""
    regressions: dict[str | None, list[Finding]] = defaultdict(list)
    for finding in _list_regressions(report.findings, report.ignored):
        regressions[finding.namespace].append(finding)
    unhealthy_names = {finding.namespace for finding in report.findings if finding.severity != "note"}
    names_with_quota = {namespace.name for namespace in report.namespaces if namespace.quotas}
    unresolved_names = {finding.namespace for finding in remaining if finding.severity == "error"}
    impacts = []
    for namespace in live:
        worst = next(iter(regressions[namespace.name]), None)
        states: list[NamespaceState] = ["ok" if namespace.name in names_with_quota else "no-quota"]
        if namespace.reason and namespace.name in unhealthy_names:
            states.append(namespace.state)
        if worst:
            states.append("blocked" if worst.severity == "error" else "at-risk")
        impacts.append(
            NamespaceImpact(
                namespace=namespace.name,
                context=report.context,
                before=namespace.state,
                after=min(states, key=NAMESPACE_STATES.index),
                severity=worst.severity if worst else None,
                reason=str(worst.message) if worst else None,
                unresolved=namespace.name in unresolved_names,
            )
        )
    return sorted(
        impacts, key=lambda impact: (not impact.reason, NAMESPACE_STATES.index(impact.after), impact.namespace)
    )
