"""What a whatif report says about each namespace, for text, Markdown and annotations alike."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from copy import replace
from functools import cached_property
from typing import NamedTuple

import msgspec

from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding, QuotaDeficit, Stage
from kubectl_quota.findings.fix import Fix
from kubectl_quota.findings.fix_action import FixAction
from kubectl_quota.findings.message import Message
from kubectl_quota.findings.messages.merged import SharedDeficit, SharedMissingResources
from kubectl_quota.findings.messages.quota_increase import RaiseQuotas, StageFigures
from kubectl_quota.findings.report_schema import EvaluatedNamespace, WhatIfReport, WorkloadReport
from kubectl_quota.findings.text_format import format_count, join_items
from kubectl_quota.findings.verdict import VERDICTS, Verdict
from kubectl_quota.model import kinds
from kubectl_quota.model.quantity import Quantity
from kubectl_quota.output.findings import format_source

UNCHANGED_HEADING = "Already so before this change"
_DECIDING_SEVERITIES = {"blocked": "error", "at-risk": "warning"}
_MERGEABLE_CODES = (
    FindingCode.MUST_SPECIFY,
    FindingCode.EXCEEDED_QUOTA,
    FindingCode.ROLLOUT_THROTTLED,
    FindingCode.NEXT_ROLLOUT_STUCK,
)
_KINDS_WITHOUT_REPLICAS = (kinds.JOB.name, kinds.CRON_JOB.name, kinds.DAEMON_SET.name)
_MAX_FINDINGS_WITH_FIXES = 3


class FixGroup(NamedTuple):
    heading: str
    fixes: list[Fix]


class Section(msgspec.Struct, frozen=True, dict=True):
    report: WhatIfReport
    namespace: EvaluatedNamespace
    findings: Sequence[Finding]
    merges_findings: bool

    @property
    def verdict(self) -> Verdict:
        return self.namespace.verdict

    @cached_property
    def deciding_findings(self) -> list[Finding]:
        """The findings behind the verdict: those that the change causes, if there are any."""
        severity = _DECIDING_SEVERITIES.get(self.verdict)
        counted = [item for item in self.findings if item.severity == severity and item.code not in self.report.ignored]
        return [finding for finding in counted if finding.change != "unchanged"] or counted

    @property
    def tabulated_findings(self) -> list[Finding]:
        """The deciding findings whose deficits the tables show. Those of another stage print their own figures."""
        findings = [finding for finding in self.deciding_findings if finding.deficits]
        return [finding for finding in findings if _get_future_stage(finding) == _get_future_stage(findings[0])]

    @property
    def primary_finding(self) -> Finding | None:
        return self._printed_findings[0] if self.deciding_findings else None

    @property
    def other_findings(self) -> list[Finding]:
        return [
            item for item in self._printed_findings if item is not self.primary_finding and item.change != "unchanged"
        ]

    @property
    def unchanged_findings(self) -> list[Finding]:
        return [
            item for item in self._printed_findings if item is not self.primary_finding and item.change == "unchanged"
        ]

    @property
    def scope(self) -> str:
        release = self.report.release and f"release {self.report.release}"
        return ", ".join(filter(None, [release, f"namespace {self.namespace.name}", format_source(self.report)]))

    @property
    def headline(self) -> str:
        workloads = self.namespace.workloads
        if self.primary_finding:
            return str(self.primary_finding.message)
        if self.verdict != "fits":
            return "Nothing is known to be blocked, but the verdict needs data that is missing: see the gaps below."
        if not self.namespace.quotas:
            return "There is no quota to exceed."
        causes = {finding.code for finding in self.findings} | {gap.cause for gap in self.report.missing_data}
        if causes.intersection(self.report.ignored):
            return f"It fits, if {join_items(self.report.ignored)} is ignored."
        if any(finding.severity != "note" for finding in self.findings):
            return "This change makes nothing worse."
        if len(workloads) == 1:
            return self._describe_fit(workloads[0])
        count = len(workloads)
        return {0: "Everything fits.", 2: "Both workloads fit."}.get(count, f"All {count} workloads fit.")

    @property
    def details(self) -> list[str]:
        if not (finding := self.primary_finding):
            return []
        already_so = "This was already so before this change; --only-new leaves it out of the verdict."
        return [*map(str, finding.details), *[already_so] * (finding.change == "unchanged")]

    def list_fix_groups(self) -> Iterator[FixGroup]:
        """Yield the fixes that clear every deciding finding, then those of the first few single findings."""
        common_fixes = _list_common_fixes(self.deciding_findings)
        if common_fixes:
            yield FixGroup(self._format_fix_heading(len(common_fixes)), common_fixes)
        shown = set(map(_identify_fix, common_fixes))
        deciding = set(map(id, self.deciding_findings))
        # A fix for the whole release that needs no admin makes those for its single workloads redundant.
        is_solved = any(fix.action != FixAction.RAISE_QUOTA for fix in common_fixes)
        remaining = [
            item
            for item in self.findings
            if id(item) not in deciding and not (self.merges_findings and item.change == "unchanged")
        ]
        budget = _MAX_FINDINGS_WITH_FIXES - bool(common_fixes)
        for finding in ([] if is_solved else self.deciding_findings[:budget]) + remaining[:budget]:
            if fixes := [fix for fix in finding.fixes if _identify_fix(fix) not in shown]:
                shown.update(map(_identify_fix, fixes))
                cleared = (item for item in self.findings if all(fix in item.fixes for fix in fixes))
                targets = join_items(dict.fromkeys(item.target for item in cleared))
                yield FixGroup(f"For {targets}" + ", any one of these" * (len(fixes) > 1), fixes)

    @cached_property
    def _printed_findings(self) -> list[Finding]:
        """The findings to print, deciding ones first, with those that share a deficit as one."""
        deciding = set(map(id, self.deciding_findings))
        groups: dict[object, list[Finding]] = defaultdict(list)
        for finding in sorted(self.findings, key=lambda item: id(item) not in deciding):
            quotas = frozenset(deficit.quota for deficit in finding.deficits)
            if finding.code == FindingCode.MUST_SPECIFY:
                quotas = frozenset([*finding.responsible, *finding.resources])
            is_mergeable = self.merges_findings and quotas and finding.code in _MERGEABLE_CODES
            key = finding.code, finding.severity, _get_future_stage(finding), finding.change == "unchanged", quotas
            groups[key if is_mergeable else id(finding)].append(finding)
        return list(map(_merge_findings, groups.values()))

    def _format_fix_heading(self, fix_count: int) -> str:
        subject = "Any one of these" if fix_count > 1 else "This"
        if self.verdict != "blocked":
            return f"{subject} clears the warning" + "s" * (len(self.deciding_findings) > 1)
        errors = [item for item in self.findings if item.severity == "error" and item.code not in self.report.ignored]
        return f"{subject} makes it fit" if errors == self.deciding_findings else f"{subject} clears the new errors"

    def _describe_fit(self, workload: WorkloadReport) -> str:
        # An HPA leaves a workload at zero alone, where KEDA wakes it.
        rows = (*quota.resources for quota in self.namespace.quotas)
        if not workload.replicas and all((row.at_max_replicas or 0) <= (row.after_apply or 0) for row in rows):
            return f"{workload.object} asks for no pods, so none is refused."
        if workload.kind == kinds.POD.name:
            return f"{workload.object} fits."
        capacity = workload.replicas_that_fit
        preposition, noun = ("with", "pod") if workload.kind in _KINDS_WITHOUT_REPLICAS else ("at", "replica")
        stages = [f"{preposition} {format_count(workload.replicas, noun)}"]
        stages += ["through its rollout"] if workload.rollout else []
        stages += [f"at its maximum of {workload.max_replicas}"] if workload.max_replicas else []
        sentence = f"{workload.object} fits {join_items(stages)}."
        if capacity is None:
            return sentence
        is_full = capacity <= (workload.max_replicas or workload.replicas)
        return f"{sentence} The quota allows {'no more' if is_full else f'up to {capacity} replicas'}."


def build_sections(report: WhatIfReport, merges_findings: bool = True) -> list[Section]:
    """Return a section for each namespace of `report`, the worst verdict first."""
    findings = defaultdict(list)
    for finding in report.findings:
        findings[finding.namespace].append(finding)
    namespaces = [namespace for namespace in report.namespaces if isinstance(namespace, EvaluatedNamespace)]
    namespaces.sort(key=lambda namespace: VERDICTS.index(namespace.verdict))
    return [Section(report, namespace, findings[namespace.name], merges_findings) for namespace in namespaces]


def list_largest_deficits(findings: Sequence[Finding]) -> list[QuotaDeficit]:
    """Return the largest deficit of `findings` for each quota key.

    Clearing one deficit can reveal another, so the figure of their quota increase is used where it is higher.
    """
    deficits = sorted((*finding.deficits for finding in findings), key=lambda deficit: deficit.needed)
    largest = {(deficit.quota, deficit.resource): deficit for deficit in deficits}
    increased = dict(_list_increased_limits(findings[0])) if findings else {}
    return [
        replace(item, needed=max(item.needed, increased.get(key, item.needed))) for key, item in sorted(largest.items())
    ]


def _list_increased_limits(finding: Finding) -> Iterator[tuple[tuple[str, str], Quantity]]:
    """Yield each quota key that a fix of `finding` raises, with the hard limit for the stage of `finding`."""
    for fix in finding.fixes:
        figures = [note for note in fix.notes if isinstance(note, StageFigures) and finding.stage != "max-replicas"]
        for increase in fix.summary.increases if isinstance(fix.summary, RaiseQuotas) else ():
            current = {note.key: note.current for note in figures if note.quota in ("", increase.quota)}
            yield from (((increase.quota, limit.key), current.get(limit.key, limit.new)) for limit in increase.limits)


def _get_future_stage(finding: Finding) -> Stage | None:
    """Return the stage of `finding` if it comes after the deploy."""
    return finding.stage if finding.stage in ("max-replicas", "next-rollout") else None


def _merge_findings(findings: Sequence[Finding]) -> Finding:
    first = findings[0]
    if len(findings) == 1:
        return first
    targets = tuple(dict.fromkeys(finding.target or "" for finding in findings))
    message: Message = SharedDeficit(tuple(list_largest_deficits(findings)), targets, first.code, first.stage)
    if first.code == FindingCode.MUST_SPECIFY:
        message = SharedMissingResources(targets, tuple(first.resources), tuple(first.responsible))
    details = [detail for detail in first.details if all(detail in finding.details for finding in findings)]
    return replace(first, message=message, deficits=[], details=details, workload=None)


def _list_common_fixes(findings: Sequence[Finding]) -> list[Fix]:
    common = {_identify_fix(fix): fix for finding in findings[:1] for fix in finding.fixes}
    identities = set(common).intersection(*(map(_identify_fix, finding.fixes) for finding in findings[1:]))
    return [fix for identity, fix in common.items() if identity in identities]


def _identify_fix(fix: Fix) -> str:
    return str(fix.summary)
