"""Build the chain from the autoscaler and the root owner down to the policy that rejects."""

from collections.abc import Iterator, Mapping

from kubectl_quota.admission.resource_vector import ResourceVector
from kubectl_quota.controllers.workload_demand import WorkloadDemand
from kubectl_quota.controllers.workload_state import get_replica_set
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import ChainLink, Finding
from kubectl_quota.findings.message import Message
from kubectl_quota.findings.messages import owner_chain as messages
from kubectl_quota.findings.messages.owner_chain import CreatedObject
from kubectl_quota.model.metadata import ObjectReference
from kubectl_quota.model.workload import WorkloadType
from kubectl_quota.state.namespace_index import NamespaceIndex
from kubectl_quota.state.namespace_policy import NamespacePolicy
from kubectl_quota.state.rejection_events import RejectionEvent, has_failed_without_pods, strip_random_suffix

type ObjectStates = dict[ObjectReference, list[Message]]
"""The objects of a chain from the top down."""
type UsageByObject = Mapping[CreatedObject, ResourceVector]

_CODES_WITH_AMOUNTS = (
    FindingCode.EXCEEDED_QUOTA,
    FindingCode.WAITS_FOR_QUOTA,
    FindingCode.ROLLOUT_THROTTLED,
    FindingCode.BACKING_OFF,
)


def build_workload_chain(demand: WorkloadDemand, finding: Finding, event: RejectionEvent | None) -> list[ChainLink]:
    state, index = demand.state, demand.policy.index
    states: ObjectStates = {}
    if state.autoscaler:
        states[state.autoscaler.object.ref] = [messages.DesiredReplicas(state.replicas)]
    states |= _list_owners(index, state.ref)
    if has_failed_without_pods(state.workload):
        states[state.ref].append(messages.JobFailed())
    elif state.workload.type != WorkloadType.CRON_JOB:
        states[state.ref].append(messages.PodCount(state.pod_count, state.replicas, len(state.updated_pods)))
    if revision := get_replica_set(state):
        states[revision.ref] = []
    _add_event(states, index, event)
    return _build_links(states, demand.policy, finding, _list_created_objects(demand))


def build_object_chain(
    policy: NamespacePolicy, ref: ObjectReference, finding: Finding, event: RejectionEvent | None
) -> list[ChainLink]:
    """Return the chain through `ref`, which is known by `event` alone."""
    states = _list_owners(policy.index, ref)
    _add_event(states, policy.index, event)
    requested = event.message.requested if event and finding.code == FindingCode.EXCEEDED_QUOTA else {}
    usage = ResourceVector({(quota, key): requested[key] for quota in finding.responsible for key in requested})
    return _build_links(states, policy, finding, {CreatedObject(): usage})


def _list_owners(index: NamespaceIndex, ref: ObjectReference) -> ObjectStates:
    obj = index.find_object(ref)
    owners = index.get_owners(obj) if obj else ()
    return {link: [] for link in (*reversed(owners), ref)}


def _add_event(states: ObjectStates, index: NamespaceIndex, event: RejectionEvent | None) -> None:
    if not event:
        return
    latest = messages.LatestEvent(event.reason, event.timestamp, index.cache.now)
    states.setdefault(event.involved_object, []).append(latest)
    # A generated name differs on the next attempt, so it is left out.
    if (ref := event.rejected_ref) and strip_random_suffix(ref) == ref and not index.find_object(ref):
        states.setdefault(ref, [messages.CreationRejected()])


def _list_created_objects(demand: WorkloadDemand) -> UsageByObject:
    replicas, revision_kind = demand.state.replicas, demand.state.workload.revision_kind
    lifecycle_pods = demand.lifecycle_pods.items() if demand.runs_deployer else ()
    claim_usage = demand.compute_new_claim_usage(replicas) - demand.compute_new_claim_usage(replicas - 1)
    return {
        **{CreatedObject("pod", stage): pod.pod_usage for stage, pod in lifecycle_pods},
        CreatedObject("pod"): demand.next_pod_usage,
        CreatedObject("replica"): claim_usage,
        CreatedObject(revision_kind.name if revision_kind else ""): demand.revision_usage,
    }


def _build_links(
    states: ObjectStates, policy: NamespacePolicy, finding: Finding, usages: UsageByObject
) -> list[ChainLink]:
    links = [
        ChainLink(str(ref), [messages.ObjectStates(tuple(states[ref]))], depth) for depth, ref in enumerate(states)
    ]
    for ref in finding.responsible:
        amounts = list(_list_key_demands(policy, finding, ref, usages))
        links.append(ChainLink(ref, amounts or [messages.ResourceNames(tuple(finding.resources))], len(states)))
    return links


def _list_key_demands(
    policy: NamespacePolicy, finding: Finding, quota: str, usages: UsageByObject
) -> Iterator[Message]:
    if finding.code not in _CODES_WITH_AMOUNTS:
        return
    totals = {item.resource: item.needed - item.used for item in finding.deficits if item.quota == quota}
    for key in totals or finding.resources:
        if (quota, key) in policy.available_quota:
            required = tuple((obj, usage[quota, key]) for obj, usage in usages.items() if usage[quota, key])
            yield messages.KeyDemand(key, required, policy.available_quota[quota, key], totals.get(key))
