"""Fixes for objects that a quota counts, and for a Job that has already failed."""

from collections.abc import Iterator
from copy import replace

from kubectl_quota.admission.quota_evaluators import compute_count_usage
from kubectl_quota.evaluation.object_deltas import compute_object_delta
from kubectl_quota.evaluation.result import get_deficit_vector
from kubectl_quota.findings.fix import FieldEdit, Fix
from kubectl_quota.findings.fix_action import FixAction
from kubectl_quota.findings.messages.fixes import DisableNodePorts, LimitHistory, NodePortCondition, RecreateJob
from kubectl_quota.model import kinds
from kubectl_quota.model.core_types import Service
from kubectl_quota.model.metadata import Object
from kubectl_quota.model.quantity import ONE, divide_up
from kubectl_quota.remediation.candidate import FixCandidate, ScenarioContext
from kubectl_quota.remediation.helm_revision import get_recorded_release, list_release_records
from kubectl_quota.remediation.kubectl_command import KubectlCommandBuilder
from kubectl_quota.state.managed_by import find_manager

_NODE_PORTS_PATH = "spec", "allocateLoadBalancerNodePorts"
_MIN_HISTORY = 2  # the new revision, and one to roll back to
_MAX_NAME_LENGTH = 63


def build_node_port_fix() -> Fix:
    """Return the fix for a LoadBalancer Service that is known only from a rejection."""
    return Fix(FixAction.DISABLE_NODE_PORTS, DisableNodePorts(), notes=(NodePortCondition(),))


def generate_node_port_candidates(context: ScenarioContext) -> Iterator[FixCandidate]:
    scenario, policy = context.scenario, context.scenario.policy
    if "services.nodeports" not in (*finding.resources for finding in context.findings):
        return
    deltas, edits = list(scenario.object_deltas), []
    for index, delta in enumerate(deltas):
        service = delta.object
        if isinstance(service, Service) and service.spec.type == "LoadBalancer":
            changed = replace(service, spec=replace(service.spec, allocate_load_balancer_node_ports=False))
            if (usage := compute_object_delta(policy, changed).delta) != delta.delta:
                deltas[index] = replace(delta, object=changed, delta=usage)
                edits.append(FieldEdit(service.ref, _NODE_PORTS_PATH, False))
    if edits:
        services = tuple((edit.ref, policy.manifests[edit.ref].location.join_path("spec")) for edit in edits)
        fix = replace(build_node_port_fix(), summary=DisableNodePorts(services), edits=tuple(edits))
        yield FixCandidate(fix, replace(scenario, object_deltas=deltas))


def generate_history_candidates(context: ScenarioContext) -> Iterator[FixCandidate]:
    """Lower Helm's --history-max until the Secrets fit, including the record of the next upgrade."""
    scenario, policy = context.scenario, context.scenario.policy
    release = next(filter(None, map(get_recorded_release, scenario.hooks)), None)
    secret_usage = policy.to_vector(compute_count_usage(kinds.SECRET))
    excess = max((get_deficit_vector(finding)[key] for finding in context.findings for key in secret_usage), default=0)
    if not release or not excess:
        return
    deleted_count = divide_up(excess, ONE) + 1
    history_max = len(list_release_records(policy.index, release)) + 1 - deleted_count
    if history_max >= _MIN_HISTORY:
        fix = Fix(FixAction.LIMIT_HISTORY, LimitHistory(release, history_max, deleted_count))
        external_usage = scenario.external_usage - secret_usage * deleted_count
        yield FixCandidate(fix, replace(scenario, external_usage=external_usage))


def build_recreate_job_fix(job: Object, namespace: str, kubectl: KubectlCommandBuilder) -> Fix:
    """Return the fix that runs the failed `job` again. Only a CronJob's run has a command, which deletes nothing."""
    owner = job.owner
    if not owner or not kinds.CRON_JOB.matches_ref(owner):
        return Fix(FixAction.RECREATE_JOB, RecreateJob(job.ref, None, find_manager(job)))
    ref = kinds.JOB.build_ref(f"retry-{job.name}"[:_MAX_NAME_LENGTH].rstrip("-."))
    commands = kubectl.build_object_command("create", ref, namespace, f"--from=cronjob/{owner.name}")
    return Fix(FixAction.RECREATE_JOB, RecreateJob(job.ref, owner, None), commands)
