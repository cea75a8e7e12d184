"""Change the verdict of a finished report, for a finding or a gap that is added to it afterwards."""

from collections.abc import Collection
from copy import replace

from kubectl_quota.findings.report_schema import EvaluatedNamespace, WhatIfReport
from kubectl_quota.findings.verdict import Verdict, select_worst_verdict


def cap_verdict(report: WhatIfReport, best_verdict: Verdict, namespace_names: Collection[str | None]) -> WhatIfReport:
    """Return `report` with a verdict no better than `best_verdict` in each of `namespace_names`."""
    if not namespace_names:
        return report
    namespaces = [
        replace(namespace, verdict=select_worst_verdict(namespace.verdict, best_verdict))
        if isinstance(namespace, EvaluatedNamespace) and namespace.name in namespace_names
        else namespace
        for namespace in report.namespaces
    ]
    return replace(report, verdict=select_worst_verdict(report.verdict, best_verdict), namespaces=namespaces)
