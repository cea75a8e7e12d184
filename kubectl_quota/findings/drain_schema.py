"""The report of `whatif node/NAME`. Its fields are the public keys of `-o json` and `-o yaml`."""

from typing import Literal

from kubectl_quota.findings.report_schema import ReportRow, WhatIfReport

type EvictionOutcome = Literal["never", "not-recreated", "delayed", "immediate"]


class Eviction(ReportRow):
    """The pods of one controller on the drained nodes."""

    namespace: str
    object: str
    pods: int
    outcome: EvictionOutcome
    """When the quotas and LimitRanges admit the replacements."""
    context: str | None = None


class DrainReport(WhatIfReport, kw_only=True):
    nodes: list[str]
    evictions: list[Eviction]
