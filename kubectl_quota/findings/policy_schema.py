"""The report of `whatif -A`. Its fields are the public keys of `-o json` and `-o yaml`."""

from kubectl_quota.findings.codes import Severity
from kubectl_quota.findings.report_schema import NamespaceState, ReportRow, WhatIfReport
from kubectl_quota.model.quantity import Quantity


class NamespaceImpact(ReportRow, kw_only=True):
    namespace: str
    context: str | None
    before: NamespaceState
    after: NamespaceState
    severity: Severity | None
    reason: str | None
    """This and `severity` are those of the most severe finding that is new or worse."""
    unresolved: bool
    """It gets a new error even with the report's `safe_values`."""


class SafeValue(ReportRow, kw_only=True):
    """A value of the proposal that is too strict for some namespace."""

    context: str | None
    object: str
    field: str
    """`hard`, or the type and field of a LimitRange item, such as `Container max`."""
    resource: str
    proposed: Quantity
    without_errors: Quantity
    """The value nearest to `proposed` that causes no new error."""
    without_warnings: Quantity
    """The nearest that causes no new warning either."""


class PolicyReport(WhatIfReport, kw_only=True):
    impacts: list[NamespaceImpact]
    safe_values: list[SafeValue]
