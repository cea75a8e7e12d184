"""Check for harm that no workload status shows: OOM kills at a default limit, and quotas that bound nothing."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta

from kubectl_quota.admission.limit_ranger import list_limit_items
from kubectl_quota.admission.pod_admission import list_defaulted_fields
from kubectl_quota.admission.quota_evaluators import get_requirement_key
from kubectl_quota.admission.resource_quota import Quota
from kubectl_quota.evaluation.checks.pod_claims import evaluate_pod_claims
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.finding import Finding, build_finding
from kubectl_quota.findings.fix import Fix
from kubectl_quota.findings.fix_action import FixAction
from kubectl_quota.findings.message import ObjectLabel
from kubectl_quota.findings.messages import silent_failures as messages
from kubectl_quota.model import kinds
from kubectl_quota.model.metadata import ObjectReference
from kubectl_quota.model.pod_types import Pod, index_container_amounts
from kubectl_quota.model.policy_types import ResourceQuota
from kubectl_quota.state.namespace_index import NamespaceIndex
from kubectl_quota.state.namespace_policy import NamespacePolicy
from kubectl_quota.state.policy_overlay import list_effective_quotas

_RESYNC_PERIOD = timedelta(minutes=5)
_STORAGE = "ephemeral-storage"


def check_silent_failures(policy: NamespacePolicy) -> Iterator[Finding]:
    """Run every check of this module and of `pod_claims` on all the pods that have been read."""
    pods = policy.index.cache.list_cached_objects(kinds.POD, policy.index.name)
    yield from check_unenforced_quotas(policy)
    yield from check_oom_kills(policy, pods)
    yield from check_unbounded_pods(policy, pods)
    yield from (*claims.result.findings for claims in evaluate_pod_claims(policy, pods))


def requires_all_pods(index: NamespaceIndex) -> bool:
    """Return whether the policy in `index` lets `check_oom_kills` or `check_unbounded_pods` have findings."""
    items = (*list_limit_items(obj, "Container") for obj in index.list_objects(kinds.LIMIT_RANGE))
    quotas = (quota for quota, _ in list_effective_quotas(index, {}))
    return any("memory" in item.default for item in items) or any(map(_list_storage_keys, quotas))


def remove_unenforced_quotas(policy: NamespacePolicy) -> NamespacePolicy:
    return policy.remove_policies({*finding.responsible for finding in check_unenforced_quotas(policy)})


def check_unenforced_quotas(policy: NamespacePolicy) -> Iterator[Finding]:
    """Report each ResourceQuota that the controller has not given a status within one resync period."""
    index = policy.index
    for quota in policy.quotas:
        live = index.find_object(quota.object.ref)
        if not (isinstance(live, ResourceQuota) and live.spec.hard and not live.status.hard):
            continue
        # A plain dump has no time of its own, but is newer than each of its pods.
        pod_times = (pod.creation_time for pod in index.list_objects(kinds.POD))
        created, now = live.creation_time, index.cache.now or max(filter(None, pod_times), default=None)
        if created and now and now - created > _RESYNC_PERIOD:
            yield build_finding(
                FindingCode.QUOTA_NOT_ENFORCED,
                index.name,
                quota.ref,
                messages.QuotaNotEnforced(ObjectLabel(live.ref), created, now),
                responsible=[quota.ref],
                resources=sorted(quota.hard),
                details=[messages.CheckQuotaController()],
            )


def check_oom_kills(policy: NamespacePolicy, pods: Iterable[Pod]) -> Iterator[Finding]:
    """Report each container that was OOMKilled at a LimitRange's default: an error while a pod is not Ready."""
    killed: dict[tuple[ObjectReference, str, int], list[Pod]] = defaultdict(list)
    for pod in pods:
        for container, limit in _list_oom_kills(pod):
            killed[policy.index.get_root_owner(pod), container, limit].append(pod)
    items = [(str(obj.ref), item) for obj in policy.limit_ranges for item in list_limit_items(obj, "Container")]
    maximum = min((item.max["memory"] for _, item in items if "memory" in item.max), default=None)
    for (owner, container, limit), owned_pods in killed.items():
        sources = tuple(ref for ref, item in items if item.default.get("memory") == limit)
        is_failing = any(not pod.finished and pod.get_condition("Ready").status != "True" for pod in owned_pods)
        fix = Fix(
            FixAction.SET_MISSING_RESOURCES, messages.SetMemoryLimit(container, limit, maximum), risks=("restart",)
        )
        yield build_finding(
            FindingCode.OOM_DEFAULT_LIMIT,
            policy.index.name,
            owner,
            messages.KilledAtDefaultLimit(ObjectLabel(owner), container, limit, sources, len(owned_pods)),
            severity="error" if is_failing else "warning",
            responsible=sources,
            resources=["memory"],
            fixes=[fix],
        )


def _list_oom_kills(pod: Pod) -> Iterator[tuple[str, int]]:
    """Yield the name and memory limit of each OOMKilled container of `pod` whose limit is a default."""
    if not pod.metadata.annotations.limit_ranger:
        return
    for status in (*pod.status.container_statuses, *pod.status.init_container_statuses):
        termination = status.state.terminated or status.last_state.terminated
        if not termination or termination.reason != "OOMKilled":
            continue
        field = status.name, "limits", "memory"
        limit = index_container_amounts(pod.spec.all_containers).get(field)
        if limit and field in list_defaulted_fields(pod):
            yield status.name, limit


def check_unbounded_pods(policy: NamespacePolicy, pods: Sequence[Pod]) -> Iterator[Finding]:
    """Report the `pods` that escape an ephemeral-storage key, which a quota does not demand as it does cpu."""
    index = policy.index
    for quota in policy.quotas:
        if not (keys := [key for key in _list_storage_keys(quota) if not policy.has_default(key)]):
            continue
        unset = [(pod, unset_keys) for pod in pods if not pod.finished and (unset_keys := _list_unset_keys(pod, keys))]
        if escaping := [entry for entry in unset if quota.matches_scopes(index.compute_usage(entry[0]))]:
            escaped_keys = tuple(sorted({*unset_keys for _, unset_keys in escaping}))
            owners = tuple(dict.fromkeys(index.get_root_owner(pod) for pod, _ in escaping))
            yield build_finding(
                FindingCode.UNBOUNDED_RESOURCE,
                index.name,
                quota.ref,
                messages.PodsEscapeQuota(quota.ref, escaped_keys, len(escaping), owners),
                responsible=[quota.ref],
                resources=escaped_keys,
                fixes=[Fix(FixAction.ADD_DEFAULTS, messages.AddStorageDefault())],
            )


def _list_storage_keys(quota: Quota) -> list[str]:
    return [key for key in quota.hard if key.rpartition(".")[2] == _STORAGE and get_requirement_key(key)]


def _list_unset_keys(pod: Pod, keys: Iterable[str]) -> list[str]:
    resources = [container.resources for container in pod.spec.containers]
    return [
        key
        for key in keys
        if any(_STORAGE not in (own.limits if key.startswith("limits.") else own.requests) for own in resources)
    ]
