"""Decide whether a candidate clears its findings in every order of events, without causing another failure."""

from collections.abc import Callable, Sequence
from copy import replace
from typing import NamedTuple

from kubectl_quota.evaluation.evaluator import evaluate_scenario
from kubectl_quota.evaluation.result import EvaluationResult
from kubectl_quota.evaluation.scenario import Scenario
from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.fix import Fix
from kubectl_quota.findings.messages.fixes import CombinedChanges
from kubectl_quota.remediation.candidate import FixCandidate, ScenarioContext, is_blocking
from kubectl_quota.remediation.custom_resources import restate_fix
from kubectl_quota.remediation.quota_increase import build_increase_fix, compute_quota_increase, list_early_hooks
from kubectl_quota.remediation.side_effects import add_risks, is_below_measured_use


class VerifiedFix(NamedTuple):
    fix: Fix
    cleared: Sequence[Finding]


class FixVerifier:
    def __init__(self, baseline: EvaluationResult, add_competitors: Callable[[Scenario], Scenario]) -> None:
        self._baseline, self._add_competitors = baseline, add_competitors

    def verify_candidate(self, context: ScenarioContext, candidate: FixCandidate) -> VerifiedFix | None:
        """Return the fix of `candidate` with its risks, if it is permitted and clears any finding of `context`."""
        fix = restate_fix(candidate, context.scenario, context.kubectl)
        if not fix or not all(context.options.is_editable(edit.ref, edit.path) for edit in fix.edits):
            return None
        if is_below_measured_use(context.scenario, candidate.scenario):
            return None
        result = evaluate_scenario(self._add_competitors(candidate.scenario))
        remaining = {finding.identity for finding in result.findings}
        if not (cleared := [finding for finding in context.findings if finding.identity not in remaining]):
            return None
        fix = add_risks(fix, context.scenario, candidate.scenario)
        if not (failures := self._list_failures(result, cleared)):
            return VerifiedFix(fix, cleared)
        # A pod that now passes validation can exceed a quota, which an increase in the same fix resolves.
        if cleared[0].deficits or not all(failure.deficits for failure in failures):
            return None
        return _add_increase(context, VerifiedFix(fix, cleared), result)

    def _list_failures(self, result: EvaluationResult, cleared: Sequence[Finding]) -> list[Finding]:
        """Return the errors and races in `result` that are new, or are deficits of the targets of `cleared`."""
        targets = {finding.target for finding in cleared}
        deficits = (finding for finding in result.findings if finding.deficits and finding.target in targets)
        return list(filter(is_blocking, [*result.list_new_findings(self._baseline), *deficits]))


def _add_increase(context: ScenarioContext, verified: VerifiedFix, result: EvaluationResult) -> VerifiedFix | None:
    """Return `verified` combined with the increase that clears the deficits of `result`."""
    if not (increase := compute_quota_increase(result.scenario, result.findings, warnings=False)):
        return None
    fix, requesters = verified.fix, [finding.object for finding in verified.cleared]
    added = build_increase_fix(
        result.scenario.policy.quotas,
        increase.amounts,
        context.namespace,
        requesters,
        context.kubectl,
        precedes_release=not list_early_hooks(result.scenario).isdisjoint(requesters),
    )
    combined = replace(
        fix,
        summary=CombinedChanges((fix.summary, added.summary)),
        commands=added.commands + fix.commands if fix.commands and added.commands else (),
        admin_request=added.admin_request,
        edits=fix.edits + added.edits,
        manifest=added.manifest,
    )
    return verified._replace(fix=combined)
