"""Turn the fixes of a chart's report into Helm values, and prove each with another render and evaluation."""

from collections.abc import Callable, Iterator, Sequence
from copy import replace
from typing import NamedTuple

from kubectl_quota.errors import PluginError
from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.fix import FieldEdit, Fix
from kubectl_quota.findings.fix_action import FixAction
from kubectl_quota.findings.message import Message
from kubectl_quota.findings.messages.fixes import CombinedChanges, ImmutableClaimTemplateChange, ImmutableWorkloadChange
from kubectl_quota.findings.messages.helm import NoValueFound, RemainingWarnings, SetValues, SharedValue
from kubectl_quota.findings.report_schema import EvaluatedNamespace, WhatIfReport
from kubectl_quota.helm.value_map import build_value_map, render_edits
from kubectl_quota.model.manifest import ManifestSet
from kubectl_quota.remediation.options import FixOptions
from kubectl_quota.sources.helm.renderer import ChartRenderer
from kubectl_quota.state.query_planner import QueryTask

MAX_RENDERS = 5
_SUMMARIES_WITH_MORE_STEPS = CombinedChanges, ImmutableWorkloadChange, ImmutableClaimTemplateChange

type Evaluator = Callable[[ManifestSet, FixOptions], QueryTask[WhatIfReport]]


class _Proof(NamedTuple):
    fix: Fix
    """With its values."""
    remaining: set[object]
    """The identities of the findings that remain with them."""


class ValueFixPlanner:
    def __init__(self, renderer: ChartRenderer, manifest_set: ManifestSet, evaluate: Evaluator) -> None:
        self._renderer, self._evaluate = renderer, evaluate
        self._value_map = build_value_map(renderer, manifest_set)
        self._proofs: dict[tuple[FieldEdit, ...], _Proof | None] = {}
        """None if the values did not work."""

    def add_values(self, unrestricted: WhatIfReport) -> QueryTask[WhatIfReport]:
        """Return the report with fixes as values. `unrestricted` has the fixes that may edit any field."""
        report = yield from self._evaluate(self._value_map.locate_manifests(), FixOptions(self._value_map.is_editable))
        for fix in _order_fixes(report.findings):
            if self._renderer.render_count < MAX_RENDERS and fix.edits not in self._proofs and self._list_edits(fix):
                self._proofs[fix.edits] = yield from self._prove_fix(fix, report)
        fallbacks = {(item.namespace, item.identity): item.fixes for item in unrestricted.findings}
        findings = [
            replace(item, fixes=self._select_fixes(item, fallbacks.get((item.namespace, item.identity), ())))
            for item in report.findings
        ]
        return replace(report, findings=findings)

    def _list_edits(self, fix: Fix) -> list[FieldEdit]:
        return [edit for edit in fix.edits if self._value_map.is_rendered(edit.ref)]

    def _edits_templates(self, fix: Fix) -> bool:
        return fix.action != FixAction.RAISE_QUOTA and bool(self._list_edits(fix))

    def _prove_fix(self, fix: Fix, report: WhatIfReport) -> QueryTask[_Proof | None]:
        value_map, edits = self._value_map, self._list_edits(fix)
        if not (render := render_edits(self._renderer, value_map, edits)):
            return None
        try:
            after = yield from self._evaluate(render.manifest_set, FixOptions(lambda _ref, _path: False))
        except PluginError:
            return None
        known = {finding.identity for finding in report.findings}
        raises_quota = len(edits) < len(fix.edits)  # which the evaluation did not include
        if any(
            finding.severity == "error" and finding.identity not in known and not (raises_quota and finding.deficits)
            for finding in after.findings
        ):
            return None
        # A value can do more than its edit, such as scale down a StatefulSet that shares it.
        edited_refs = {edit.ref for edit in edits}
        if _list_removals(after) - _list_removals(report) - set(map(str, edited_refs)):
            return None
        values = render.format_values()
        locations = filter(None, (value_map.locate_field(ref, path) for ref, path, _ in edits))
        origins = (replace(item, subject="") if item.subject in values else item for item in locations)
        notes: list[Message] = [fix.summary] if isinstance(fix.summary, _SUMMARIES_WITH_MORE_STEPS) else []
        if other_refs := [ref for ref in value_map.list_affected_objects(render.assignments) if ref not in edited_refs]:
            notes.append(SharedValue(tuple(other_refs)))
        notes += fix.notes
        if after.verdict == "at-risk":
            codes = dict.fromkeys(finding.code for finding in after.findings if finding.severity == "warning")
            notes.append(RemainingWarnings(tuple(codes)))
        proven = replace(fix, summary=SetValues(render.flags, tuple(origins)), notes=tuple(notes), values=values)
        return _Proof(proven, {finding.identity for finding in after.findings})

    def _select_fixes(self, finding: Finding, unrestricted_fixes: Sequence[Fix]) -> list[Fix]:
        """Return the best that `finding` has: proven values, else editable fields, else changes to the templates."""
        own_edits = {fix.edits for fix in finding.fixes}
        # A fix of one workload can clear the deficit of another.
        proven = {
            edits: proof.fix
            for edits, proof in self._proofs.items()
            if proof and finding.identity not in proof.remaining and (edits in own_edits or finding.deficits)
        }
        others = [fix for fix in finding.fixes if not self._edits_templates(fix) and fix.edits not in proven]
        untried = [fix for fix in finding.fixes if self._edits_templates(fix) and fix.edits not in self._proofs]
        inexpressible = [
            replace(fix, notes=(*fix.notes, NoValueFound())) for fix in unrestricted_fixes if self._edits_templates(fix)
        ]
        ranks = {fix.action: rank for rank, fix in reversed(list(enumerate(finding.fixes)))}  # the least harmful first
        return sorted(
            [*(list(proven.values()) or untried or inexpressible), *others],
            key=lambda fix: ranks.get(fix.action, len(ranks)),
        )


def _list_removals(report: WhatIfReport) -> set[str]:
    """Return the live objects that `report` deletes or scales down."""
    changes = (*namespace.changes for namespace in report.namespaces if isinstance(namespace, EvaluatedNamespace))
    return {
        change.object
        for change in changes
        if change.action == "delete"
        or (change.replicas is not None and change.replicas < (change.replicas_before or 0))
    }


def _order_fixes(findings: Sequence[Finding]) -> Iterator[Fix]:
    """Yield the first fix of every error before any second one, so that few renders serve many findings."""
    for severity in ("error", "warning"):
        fix_lists = [finding.fixes for finding in findings if finding.severity == severity]
        for rank in range(max(map(len, fix_lists), default=0)):
            yield from (fixes[rank] for fixes in fix_lists if rank < len(fixes))
