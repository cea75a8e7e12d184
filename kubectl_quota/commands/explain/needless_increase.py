"""Withdraw the quota increase where the usage is the problem: miscounted, leaked, or in pods that never run."""

from collections.abc import Iterator, Sequence
from copy import replace

from kubectl_quota.admission.quota_evaluators import get_counted_kind
from kubectl_quota.admission.resource_vector import ResourceVector, sum_vectors
from kubectl_quota.evaluation.checks.reclaimable import ReclaimableGroup
from kubectl_quota.findings.finding import Finding
from kubectl_quota.findings.fix import Fix
from kubectl_quota.findings.fix_action import FixAction
from kubectl_quota.findings.messages.reclaimable import (
    AwaitRecount,
    Category,
    IncreaseNotNeeded,
    InspectConsumers,
    OvercountedUsage,
)
from kubectl_quota.findings.report_schema import QuotaReport
from kubectl_quota.remediation.kubectl_command import KubectlCommandBuilder
from kubectl_quota.state.namespace_policy import NamespacePolicy

_WASTED_CATEGORIES = (Category.UNSCHEDULABLE_POD, Category.LEAKED_OBJECT)


def replace_needless_increases(
    findings: Sequence[Finding],
    policy: NamespacePolicy,
    quotas: Sequence[QuotaReport],
    reclaimable: Sequence[ReclaimableGroup],
    kubectl: KubectlCommandBuilder,
) -> list[Finding]:
    """Return `findings` with another fix than an increase, if that frees enough for all of their deficits."""
    required = sum_vectors(
        ResourceVector({(item.quota, item.resource): item.needed - item.used for item in finding.deficits})
        for finding in findings
    )
    overcounts = list(_list_overcounted_usage(policy, quotas))
    surplus_usage = ResourceVector({(item.quota, item.key): item.counted - item.actual for item in overcounts})

    def is_covered(finding: Finding, freed: ResourceVector) -> bool:
        keys = {(deficit.quota, deficit.resource) for deficit in finding.deficits}
        is_freed = bool(keys) and keys <= freed.keys()
        return is_freed and not required.select_keys(keys).compute_excess(policy.available_quota + freed)

    def replace_increase(finding: Finding) -> Finding:
        if is_covered(finding, surplus_usage):
            related = (
                item for item in overcounts if item.quota in finding.responsible and item.key in finding.resources
            )
            return replace(finding, details=[*related, *finding.details], fixes=[Fix(FixAction.WAIT, AwaitRecount())])
        for group in reclaimable:
            if group.category in _WASTED_CATEGORIES and is_covered(finding, group.usage):
                edits = (fix for fix in finding.fixes if fix.action != FixAction.RAISE_QUOTA)
                details = [IncreaseNotNeeded(group.finding.message), *finding.details]
                return replace(finding, details=details, fixes=[_build_inspection(group, policy, kubectl), *edits])
        return finding

    return list(map(replace_increase, findings))


def _list_overcounted_usage(policy: NamespacePolicy, quotas: Sequence[QuotaReport]) -> Iterator[OvercountedUsage]:
    """Yield each key that counts more than the objects add up to. A plain dump may have left objects out."""
    cache, namespace = policy.index.cache, policy.index.name
    for quota in quotas if cache.now else ():
        for row in quota.resources:
            surplus = (row.unattributed or 0) - (row.used_elsewhere or 0)
            kind = get_counted_kind(row.name, cache.rest_mapper)
            if surplus > 0 and kind and cache.has_complete_list(kind, namespace):
                yield OvercountedUsage(quota.object, row.name, row.used, row.used - surplus)


def _build_inspection(group: ReclaimableGroup, policy: NamespacePolicy, kubectl: KubectlCommandBuilder) -> Fix:
    """Return a read-only fix. Only their owner can tell whether the objects of `group` may be deleted."""
    is_pod = group.category == Category.UNSCHEDULABLE_POD
    commands = kubectl.build_object_command("describe", group.objects[0].ref, policy.index.name) if is_pod else ()
    return Fix(FixAction.FREE_QUOTA, InspectConsumers(group.category), commands)
