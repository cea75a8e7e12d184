"""Add fixes to findings: the edits that pass verification, and one quota increase for all."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import replace
from functools import cache, partial
from itertools import islice

from kubectl_quota.evaluation.evaluator import evaluate_scenario
from kubectl_quota.evaluation.result import EvaluationResult, get_deficit_vector
from kubectl_quota.evaluation.scenario import Scenario
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.fix import Command, Fix
from kubectl_quota.findings.fix_action import FixAction
from kubectl_quota.remediation.candidate import FixCandidate, ScenarioContext, WorkloadContext
from kubectl_quota.remediation.competitors import Competitors
from kubectl_quota.remediation.generators import (
    OBJECT_VIOLATION_GENERATORS,
    RELEASE_DEFICIT_GENERATORS,
    RELEASE_VIOLATION_GENERATORS,
    WORKLOAD_DEFICIT_GENERATORS,
    WORKLOAD_VIOLATION_GENERATORS,
)
from kubectl_quota.remediation.kubectl_command import KubectlCommandBuilder
from kubectl_quota.remediation.options import FixOptions
from kubectl_quota.remediation.quota_increase import (
    build_increase_fix,
    compute_increase_stages,
    list_early_hooks,
    share_increase_fix,
)
from kubectl_quota.remediation.side_effects import get_harm, guard_claims, list_condemned_claims
from kubectl_quota.remediation.verifier import FixVerifier, VerifiedFix
from kubectl_quota.remediation.volume_claims import describe_claims, get_storage_deficit

type RetryCommandBuilder = Callable[[Finding], tuple[Command, ...]]
"""Returns the commands that end the back-off of a finding's controller, which ignores a change of policy."""

# Finding the smallest edit takes many evaluations.
_MAX_FINDINGS_WITH_EDITS = 3
_MAX_WORKLOADS_WITH_EDITS = 10
_MAX_ALTERNATIVES = 8


class FixPlanner:
    def __init__(
        self,
        result: EvaluationResult,
        kubectl: KubectlCommandBuilder,
        build_retry_commands: RetryCommandBuilder = lambda _: (),
        options: FixOptions | None = None,
        add_competitors: Callable[[Scenario], Scenario] = lambda scenario: scenario,
    ) -> None:
        """`add_competitors` adds the rejected workloads that the scenario of `result` omits."""
        self._result, self._kubectl, self._build_retry_commands = result, kubectl, build_retry_commands
        self._options, self._verifier = options or FixOptions(), FixVerifier(result, add_competitors)
        self._scenario = add_competitors(result.scenario)
        self._errors = [finding for finding in result.findings if finding.severity == "error"]
        self._warnings = [finding for finding in result.findings if finding.severity == "warning"]

    def add_fixes(self, with_edits: bool = True) -> list[Finding]:
        """Return the findings of the result with their fixes, least harmful first."""
        fixes_by_id: dict[int, list[Fix]] = defaultdict(list)
        edits = self._list_edit_fixes() if with_edits else []
        increases = [*self._generate_increases(self._errors), *self._generate_increases(self._warnings)]
        for fix, findings in edits + increases:
            for finding in findings:
                fixes_by_id[id(finding)].append(fix)
        condemned_claims = list_condemned_claims(self._scenario)
        list_claims = cache(partial(describe_claims, self._scenario))

        def complete_finding(finding: Finding) -> Finding:
            fixes = sorted((guard_claims(fix, condemned_claims) for fix in fixes_by_id[id(finding)]), key=get_harm)
            claims = list_claims(frozenset(get_storage_deficit(finding)))
            details = [*finding.details, claims] if claims else finding.details
            return replace(finding, fixes=[*finding.fixes, *fixes], details=details)

        return [
            complete_finding(finding) if id(finding) in fixes_by_id else finding for finding in self._result.findings
        ]

    def _append_retry(self, fix: Fix, finding: Finding) -> Fix:
        return replace(fix, commands=fix.commands + self._build_retry_commands(finding)) if fix.commands else fix

    # Edits of workloads and objects.

    def _list_edit_fixes(self) -> list[VerifiedFix]:
        exceeded_keys = {*get_deficit_vector(error) for error in self._errors}
        warnings = (warning for warning in self._warnings if exceeded_keys.isdisjoint(get_deficit_vector(warning)))
        own = [*self._generate_own_fixes(finding) for finding in [*self._errors, *warnings][:_MAX_FINDINGS_WITH_EDITS]]
        own_edits = {fix.edits for fix, _ in own if fix.edits}
        shared = [verified for verified in self._generate_release_fixes() if verified.fix.edits not in own_edits]
        # A correction of all the workloads supersedes that of one.
        superseded = {(fix.action, id(finding)) for fix, findings in shared for finding in findings}
        kept = [verified for verified in own if (verified.fix.action, id(verified.cleared[0])) not in superseded]
        return kept + shared

    def _generate_own_fixes(self, finding: Finding) -> Iterator[VerifiedFix]:
        budgets = self._result.usage_budgets
        if demand := next((demand for demand in budgets if str(demand.state.ref) == finding.workload), None):
            is_waiting = finding.code == FindingCode.WAITS_FOR_QUOTA
            budget = budgets[demand] if is_waiting else self._result.get_eventual_budget(demand)
            context = WorkloadContext(self._scenario, [finding], self._kubectl, self._options, demand, budget)
            generators = WORKLOAD_DEFICIT_GENERATORS if finding.deficits else WORKLOAD_VIOLATION_GENERATORS
            yield from self._run_generators(context, generators)
        elif not finding.deficits:
            yield from self._run_generators(self._create_context([finding]), OBJECT_VIOLATION_GENERATORS)

    def _generate_release_fixes(self) -> Iterator[VerifiedFix]:
        if deficits := [error for error in self._errors if error.deficits]:
            yield from self._run_generators(self._create_context(deficits), RELEASE_DEFICIT_GENERATORS)
        if violations := [error for error in self._errors if not error.deficits]:
            yield from self._run_generators(self._create_context(violations), RELEASE_VIOLATION_GENERATORS)

    def _create_context(self, findings: Sequence[Finding]) -> ScenarioContext:
        return ScenarioContext(self._scenario, findings, self._kubectl, self._options)

    def _run_generators[C: ScenarioContext](
        self, context: C, generators: Iterable[Callable[[C], Iterator[FixCandidate]]]
    ) -> Iterator[VerifiedFix]:
        """Yield the first verified alternative of each of `generators`."""
        for generate in generators:
            for candidate in islice(generate(context), _MAX_ALTERNATIVES):
                if verified := self._verifier.verify_candidate(context, candidate):
                    fix, cleared = verified
                    yield VerifiedFix(self._append_retry(fix, cleared[0]) if candidate.needs_retry else fix, cleared)
                    break

    # The quota increase.

    def _generate_increases(self, findings: Sequence[Finding]) -> Iterator[VerifiedFix]:
        """Yield one increase for all of `findings`, which have one severity.

        A release finishes only if all of its quotas are raised. A live workload gets only its own quotas.
        """
        findings = [finding for finding in findings if finding.deficits]
        if not findings or not (stages := compute_increase_stages(self._result, self._scenario, findings)):
            return
        policy, quotas_by_target = self._scenario.policy, stages.quotas_by_target
        early_hooks = list_early_hooks(self._scenario)

        @cache
        def build_fix(quota_refs: frozenset[str], is_early_hook: bool) -> Fix:
            return build_increase_fix(
                [policy.quotas_by_ref[ref] for ref in quota_refs],
                stages.required,
                policy.index.name,
                [finding.object for finding in findings if quota_refs & quotas_by_target[finding.target]],
                self._kubectl,
                precedes_release=is_early_hook,
                stages=stages,
            )

        is_release = any(demand.state.workload.location for demand in self._scenario.all_demands)
        all_quotas = frozenset({*quota_refs for quota_refs in quotas_by_target.values()})
        for finding in findings:
            quota_refs = all_quotas if is_release else frozenset(quotas_by_target[finding.target])
            fix = build_fix(quota_refs, finding.object in early_hooks)
            yield VerifiedFix(self._append_retry(fix, finding), [finding])


def add_competing_fixes(
    results: Sequence[EvaluationResult],
    kubectl: KubectlCommandBuilder,
    build_retry_commands: RetryCommandBuilder,
    options: FixOptions | None = None,
) -> list[list[Finding]]:
    """Return the findings of each of `results`, with fixes. Each result is one live workload that is rejected now.

    Quota that is freed or added for one workload goes to whichever retries first. So each edit is verified beside
    the other rejected workloads, and all of them share one increase.
    """
    if not results:
        return []
    demands = [*result.scenario.demands for result in results]
    competitors = Competitors(demands)

    def plan_fixes(result: EvaluationResult, with_edits: bool) -> list[Finding]:
        planner = FixPlanner(result, kubectl, build_retry_commands, options, competitors.add_to_scenario)
        return planner.add_fixes(with_edits)

    if len(results) == 1:
        return [plan_fixes(results[0], with_edits=True)]
    combined = evaluate_scenario(replace(results[0].scenario, demands=demands))
    increases = {
        finding.workload: fix
        for finding in plan_fixes(combined, with_edits=False)
        for fix in finding.fixes
        if fix.action == FixAction.RAISE_QUOTA
    }

    def share_increase(finding: Finding) -> Finding:
        increase = increases.get(finding.workload) if finding.deficits else None
        return share_increase_fix(finding, increase) if increase else finding

    planned = [plan_fixes(result, with_edits=True) for result in results[:_MAX_WORKLOADS_WITH_EDITS]]
    planned += [result.findings for result in results[_MAX_WORKLOADS_WITH_EDITS:]]
    return [list(map(share_increase, findings)) for findings in planned]
