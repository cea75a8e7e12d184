"""Report objects that consume quota and may be unused. No fix deletes them: that is their owner's decision."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from kubectl_quota.admission.quota_evaluators import get_counted_kind
from kubectl_quota.admission.resource_vector import QuotaResourceKey, ResourceVector, sum_vectors
from kubectl_quota.controllers.deployment import get_revision_number
from kubectl_quota.controllers.generated_names import MIN_GROUP_SIZE, get_name_pattern
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding, build_finding
from kubectl_quota.findings.message import Message
from kubectl_quota.findings.messages.reclaimable import (
    Category,
    HelmRelease,
    KeyShare,
    OverReserved,
    OwnerShare,
    ReclaimableObjects,
)
from kubectl_quota.findings.report_schema import WorkloadReport
from kubectl_quota.model import kinds
from kubectl_quota.model.core_types import Service
from kubectl_quota.model.kinds import Kind
from kubectl_quota.model.metadata import Object, ObjectReference
from kubectl_quota.model.pod_types import Pod
from kubectl_quota.model.workload import WorkloadType
from kubectl_quota.state.managed_by import find_manager
from kubectl_quota.state.namespace_index import NamespaceIndex
from kubectl_quota.state.namespace_policy import NamespacePolicy
from kubectl_quota.state.queries import ListQuery

_MAX_REQUEST_TO_USE_RATIO = 2

type ObjectFilter = Callable[[NamespaceIndex, Sequence[Any]], Iterable[Object]]


class _Rule(NamedTuple):
    category: Category
    kind: Kind[Any]
    select: ObjectFilter
    only_key: str = ""


def list_mounted_claims(pod: Pod) -> Iterator[str]:
    for volume in pod.spec.volumes:
        if volume.persistent_volume_claim:
            yield volume.persistent_volume_claim.claim_name
        elif volume.ephemeral:
            yield f"{pod.name}-{volume.name}"


def _build_filter(predicate: Callable[[Any], object]) -> ObjectFilter:
    return lambda _, objects: filter(predicate, objects)


def _select_unmounted_claims(index: NamespaceIndex, claims: Sequence[Object]) -> list[Object]:
    cache = index.cache
    if not cache.has_result(ListQuery(kinds.POD, index.name)) or not cache.has_complete_list(kinds.POD, index.name):
        return []
    pods = cache.list_cached_objects(kinds.POD, index.name)
    mounted = {*list_mounted_claims(pod) for pod in pods if not pod.finished}
    # A CronJob between runs, or a workload at zero replicas, will mount its claim again.
    workloads = (workload for workload in index.workloads if workload.type != WorkloadType.JOB or workload.completions)
    volumes = (*workload.pod_template.spec.volumes for workload in workloads)
    mounted.update(source.claim_name for volume in volumes if (source := volume.persistent_volume_claim))
    return [claim for claim in claims if claim.name not in mounted]


def _is_terminating(pod: Pod) -> bool:
    return pod.metadata.deletion_timestamp is not None and not pod.finished


def is_unschedulable(pod: Pod) -> bool:
    scheduled = pod.get_condition("PodScheduled")
    return scheduled.status == "False" and scheduled.reason == "Unschedulable" and not pod.metadata.deletion_timestamp


def _is_helm_record(obj: Object) -> bool:
    return obj.metadata.labels.get("owner") == "helm"


def _is_helm_history(secret: Object) -> bool:
    return _is_helm_record(secret) and secret.metadata.labels.get("status") in ("superseded", "failed", "uninstalled")


def _is_load_balancer(service: Service) -> bool:
    return service.spec.type == "LoadBalancer"


def _select_old_revisions(_: NamespaceIndex, revisions: Sequence[Any]) -> list[Object]:
    """Return the empty `revisions`, except each owner's newest, which a workload at zero replicas still needs."""
    owned = sorted(
        (revision for revision in revisions if revision.owner),
        key=lambda revision: (get_revision_number(revision), revision.metadata.creation_timestamp or ""),
    )
    newest = {revision.owner: revision.name for revision in owned}
    return [revision for revision in owned if revision.spec.replicas == 0 and revision.name != newest[revision.owner]]


def _select_leaked_objects(_: NamespaceIndex, objects: Sequence[Object]) -> list[Object]:
    """Return the unmanaged `objects` whose generated names share one pattern, if they are most of `objects`."""
    groups = defaultdict(list)
    for obj in objects:
        if not find_manager(obj) and not _is_helm_record(obj):
            groups[get_name_pattern(obj.name)].append(obj)
    largest = max(groups.values(), key=len, default=[])
    return largest if len(largest) >= max(MIN_GROUP_SIZE, len(objects) / 2) else []


_RULES = (
    _Rule(Category.FINISHED_POD, kinds.POD, _build_filter(lambda pod: pod.finished)),
    _Rule(Category.TERMINATING_POD, kinds.POD, _build_filter(_is_terminating)),
    _Rule(Category.UNSCHEDULABLE_POD, kinds.POD, _build_filter(is_unschedulable)),
    _Rule(Category.FINISHED_JOB, kinds.JOB, _build_filter(lambda job: job.finished)),
    _Rule(Category.OLD_REPLICA_SET, kinds.REPLICA_SET, _select_old_revisions),
    _Rule(Category.OLD_REPLICATION_CONTROLLER, kinds.REPLICATION_CONTROLLER, _select_old_revisions),
    _Rule(Category.HELM_HISTORY, kinds.SECRET, _build_filter(_is_helm_history)),
    _Rule(Category.UNMOUNTED_CLAIM, kinds.CLAIM, _select_unmounted_claims),
    _Rule(Category.LOAD_BALANCER, kinds.SERVICE, _build_filter(_is_load_balancer), only_key="services.nodeports"),
    *(
        _Rule(Category.LEAKED_OBJECT, kind, _select_leaked_objects)
        for kind in (kinds.SECRET, kinds.CONFIG_MAP, kinds.SERVICE)
    ),
)


class ReclaimableGroup(NamedTuple):
    category: Category
    objects: list[Object]
    usage: ResourceVector
    finding: Finding


def find_reclaimable_objects(policy: NamespacePolicy, resource_keys: Collection[QuotaResourceKey]) -> Iterator[Finding]:
    """Yield one note for each category of reclaimable object that consumes any of `resource_keys`."""
    return (group.finding for group in list_reclaimable_groups(policy, resource_keys))


def list_reclaimable_groups(
    policy: NamespacePolicy, resource_keys: Collection[QuotaResourceKey]
) -> Iterator[ReclaimableGroup]:
    index = policy.index
    counted_kinds = {get_counted_kind(key, index.cache.rest_mapper) for key in {key for _, key in resource_keys}}
    for rule in (rule for rule in _RULES if rule.kind in counted_kinds):
        objects = index.cache.list_cached_objects(rule.kind, index.name)
        reclaimable = list(rule.select(index, objects))
        usage = sum_vectors(policy.to_vector(index.compute_usage(obj)) for obj in reclaimable)
        usage = usage.select_keys(key for key in resource_keys if rule.only_key in ("", key[1])).drop_non_positive()
        if not usage:
            continue
        amounts = {key: KeyShare(key, usage[ref, key], policy.quotas_by_ref[ref].used[key]) for ref, key in usage}
        finding = build_finding(
            FindingCode.RECLAIMABLE,
            index.name,
            None,
            ReclaimableObjects(rule.category, tuple(amounts.values()), _count_by_owner(index, reclaimable, objects)),
            responsible=sorted({ref for ref, _ in usage}),
            resources=sorted(amounts),
        )
        yield ReclaimableGroup(rule.category, reclaimable, usage, finding)


def _count_by_owner(
    index: NamespaceIndex, reclaimable: Sequence[Object], objects: Sequence[Object]
) -> tuple[OwnerShare, ...]:
    pattern_sizes = Counter(get_name_pattern(obj.name) for obj in reclaimable if not obj.owner)

    def get_owner(obj: Object) -> ObjectReference | Message:
        if _is_helm_record(obj):
            return HelmRelease(obj.metadata.labels.get("name"))
        if not obj.owner and pattern_sizes[pattern := get_name_pattern(obj.name)] >= MIN_GROUP_SIZE:
            return obj.ref._replace(name=pattern)
        return obj.ref if kinds.CLAIM.matches_ref(obj.ref) else index.get_root_owner(obj)

    totals, counts = Counter(map(get_owner, objects)), Counter(map(get_owner, reclaimable))
    return tuple(OwnerShare(owner, count, totals[owner]) for owner, count in counts.most_common())


def check_over_reservation(namespace: str, workloads: Sequence[WorkloadReport], resource: str) -> Iterator[Finding]:
    """Report the quota that lowering the `resource` requests of `workloads` to their measured use would free."""
    key = f"requests.{resource}"
    unused: Counter[str] = Counter()
    for workload in workloads:
        if workload.measured and workload.held.get(key, 0) > workload.measured[resource] * _MAX_REQUEST_TO_USE_RATIO:
            unused[workload.object] = workload.held[key] - workload.measured[resource]
    if unused:
        message = OverReserved(key, tuple(unused.most_common()))
        yield build_finding(FindingCode.OVER_RESERVED, namespace, None, message, resources=[key])
