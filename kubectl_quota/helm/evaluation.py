"""`whatif --chart`: render, evaluate, and look for values only if the release does not fit."""

from copy import replace

from kubectl_quota.errors import PluginError
from kubectl_quota.findings.report_schema import WhatIfReport
from kubectl_quota.helm.kept_values import add_kept_values_gap, keeps_unread_values
from kubectl_quota.helm.rendering import create_renderer, render_release
from kubectl_quota.model.missing_data import MissingData
from kubectl_quota.remediation.options import FixOptions
from kubectl_quota.sources.helm.options import Chart
from kubectl_quota.sources.helm.renderer import open_chart
from kubectl_quota.sources.source import Source
from kubectl_quota.state.object_cache import ObjectCache
from kubectl_quota.state.query_planner import QueryTask
lazy from kubectl_quota.helm.value_fixes import Evaluator, ValueFixPlanner


def evaluate_chart(
    source: Source, cache: ObjectCache, chart: Chart, namespace: str, evaluate: Evaluator
) -> QueryTask[WhatIfReport]:
    """Return the report of `evaluate` on the manifests of `chart`, with its fixes as values."""
    with open_chart(chart) as path:
        renderer = yield from create_renderer(source, cache, chart, path, namespace)
        keeps_values = keeps_unread_values(renderer)
        manifest_set, gaps = render_release(renderer)
        report = yield from evaluate(manifest_set, FixOptions())
        needs_fix = report.verdict != "fits" and any(finding.severity != "note" for finding in report.findings)
        # With one --set, `helm upgrade` would discard all the values that it keeps otherwise.
        if needs_fix and not keeps_values:
            try:
                planner = ValueFixPlanner(renderer, manifest_set, evaluate)
            except PluginError as error:  # Helm rendered the chart, so the verdict stands
                gaps.append(MissingData("helm-values", namespace, f"could not look for values that fix it: {error}"))
            else:
                report = yield from planner.add_values(report)
    report = add_kept_values_gap(report, chart.release, namespace) if keeps_values else report
    return replace(report, missing_data=[*report.missing_data, *gaps])
