"""Whether a verdict depends on a server version that is unknown."""

from collections.abc import Callable

from msgspec.structs import replace

from kubectl_quota.findings.messages.versions import VerdictsByVersion
from kubectl_quota.findings.report_schema import EvaluatedNamespace, WhatIfReport
from kubectl_quota.findings.verdict import VERDICTS, Verdict
from kubectl_quota.model.missing_data import MissingData, MissingDataCause
from kubectl_quota.model.server_version import FeatureGates, ServerVersion
from kubectl_quota.state.query_planner import QueryTask

_CAUSE: MissingDataCause = "server-version"


def compare_versions[R: WhatIfReport](features: FeatureGates, build_report: Callable[[], QueryTask[R]]) -> QueryTask[R]:
    """Return the result of `build_report`, as `unknown` if its verdict differs between the possible versions."""
    default_report = yield from build_report()
    reports: dict[ServerVersion, R] = {}
    for version in features.list_distinct_versions() if _CAUSE not in default_report.ignored else ():
        with features.assume_version(version):
            reports[version] = yield from build_report()
    if all(report.verdict == default_report.verdict for report in reports.values()):
        return default_report
    # An error that only some versions have is not known to block, so the most favourable report is shown.
    report = max(reports.values(), key=lambda report: VERDICTS.index(report.verdict))
    message = VerdictsByVersion({version: report.verdict for version, report in reports.items()})
    verdicts = [_get_verdicts(report) for report in reports.values()]
    namespaces = [
        replace(namespace, verdict="unknown")
        if isinstance(namespace, EvaluatedNamespace) and len({verdict[namespace.name] for verdict in verdicts}) > 1
        else namespace
        for namespace in report.namespaces
    ]
    missing_data = [MissingData(_CAUSE, None, str(message), affects_verdict=True), *report.missing_data]
    return replace(report, verdict="unknown", namespaces=namespaces, missing_data=missing_data)


def _get_verdicts(report: WhatIfReport) -> dict[str, Verdict]:
    return {row.name: row.verdict for row in report.namespaces if isinstance(row, EvaluatedNamespace)}
