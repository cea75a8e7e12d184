"""The fix that returns a live workload to an earlier revision, through the tool that manages it."""

from collections.abc import Iterator

from kubectl_quota.controllers.controller_revision import is_pod_of_revision
from kubectl_quota.controllers.deployment import get_revision_number
from kubectl_quota.controllers.workload_state import roll_back_to_revision
from kubectl_quota.findings.fix import Fix, Risk
from kubectl_quota.findings.fix_action import FixAction
from kubectl_quota.findings.messages.fixes import (
    HelmRollback,
    HelmRollbackScope,
    ManagedRollback,
    Rollback,
    UncertainHelmRollback,
)
from kubectl_quota.findings.messages.managers import ManagerType
from kubectl_quota.model import kinds
from kubectl_quota.model.metadata import Object
from kubectl_quota.model.workload import build_workload, encode_json
from kubectl_quota.model.workload_types import ControllerRevision
from kubectl_quota.remediation.candidate import FixCandidate, WorkloadContext, is_blocking
from kubectl_quota.remediation.helm_revision import find_rollback_version, has_newer_claim, list_release_records
from kubectl_quota.state.managed_by import find_manager

_HELM_RISKS: tuple[Risk, ...] = ("restart", "fewer-replicas")  # for the other workloads of the release


def generate_rollback_candidates(context: WorkloadContext) -> Iterator[FixCandidate]:
    """Roll back to a revision that outdated pods still run, or to the previous one if Recreate deleted them."""
    state, workload = context.state, context.state.workload
    if workload.ref.group != "apps" or workload.location or workload.paused or not is_blocking(context.finding):
        return
    earlier = [revision for revision in state.revisions if revision is not state.revision]
    earlier.sort(key=get_revision_number, reverse=True)
    is_recreate = workload.revision_kind == kinds.REPLICA_SET and workload.strategy.waits_for_termination
    was_recreated = is_recreate and state.live_replicas and not state.outdated_pods
    for revision in earlier:
        pods = [pod for pod in state.outdated_pods if is_pod_of_revision(pod, revision)]
        if (pods or (was_recreated and revision is earlier[0])) and get_revision_number(revision):
            # A ControllerRevision holds only a patch, so one of its pods provides the template.
            is_patch = isinstance(revision, ControllerRevision)
            template = encode_json(pods[0]) if is_patch else build_workload(revision).template
            fix = _build_rollback_fix(context, revision, Rollback(get_revision_number(revision), bool(pods)))
            yield context.build_candidate(roll_back_to_revision(state, revision, template, pods), fix)


def _build_rollback_fix(context: WorkloadContext, revision: Object, rollback: Rollback) -> Fix:
    """`rollout undo` is only for unmanaged objects: a manager reverts it, or conflicts with its field ownership."""
    manager = find_manager(context.state.workload.object)
    if not manager:
        commands = context.build_command("rollout undo", f"--to-revision={rollback.revision}")
        return Fix(FixAction.ROLL_BACK, rollback, commands)
    if manager.type != ManagerType.HELM:
        return Fix(FixAction.ROLL_BACK, ManagedRollback(rollback, manager))
    index, release = context.demand.policy.index, manager.name
    records = list_release_records(index, release)
    version = find_rollback_version(records, context.state, revision)
    may_delete_claim = version is not None and has_newer_claim(index, release, records, version)
    commands = context.kubectl.build_helm_command(index.name, "rollback", release, str(version))
    if version is not None and commands and not may_delete_claim:
        summary = HelmRollback(release, version)
        return Fix(FixAction.ROLL_BACK, summary, commands, risks=_HELM_RISKS, notes=(HelmRollbackScope(),))
    created = revision.metadata.creation_timestamp
    return Fix(FixAction.ROLL_BACK, UncertainHelmRollback(release, index.name, created, may_delete_claim))
