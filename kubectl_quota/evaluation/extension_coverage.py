"""The gaps in what OpenShift's and Argo Rollouts' objects will use that depend on the cluster's state."""

from collections.abc import Iterator, Sequence

from kubectl_quota.admission.quota_evaluators import get_requirement_key
from kubectl_quota.admission.resource_quota import MUST_SPECIFY
from kubectl_quota.controllers.workload_state import WorkloadState
from kubectl_quota.model import kinds
from kubectl_quota.model.extension_types import Build
from kubectl_quota.model.missing_data import MissingData
from kubectl_quota.model.pod_types import REQUIREMENT_TYPES
from kubectl_quota.model.policy_types import ClusterResourceQuota
from kubectl_quota.state.namespace_policy import NamespacePolicy


def check_extension_coverage(policy: NamespacePolicy, states: Sequence[WorkloadState]) -> Iterator[MissingData]:
    yield from _check_cluster_quotas(policy)
    bounded_keys = {get_requirement_key(key) for key in policy.hard_keys.intersection(MUST_SPECIFY)}
    for state in states:
        if isinstance(obj := state.workload.object, Build) and state.replicas:
            resources = obj.spec.resources
            set_keys = {f"{name}.{resource}" for name in REQUIREMENT_TYPES for resource in resources.get_amounts(name)}
            if unset_keys := sorted(filter(None, bounded_keys - set_keys)):
                message = f"could not see the cluster's buildDefaults, and {state.ref} sets no {', '.join(unset_keys)}"
                yield MissingData("class-unseen", policy.index.name, message, affects_verdict=True)
        if state.workload.strategy.overlap and len({pod.owner for pod in state.outdated_pods}) > 1:
            message = f"{state.ref} still runs several old ReplicaSets, and we cannot tell when each is scaled down"
            yield MissingData("unmodelled-kind", policy.index.name, message, bool(policy.quotas))


def _check_cluster_quotas(policy: NamespacePolicy) -> Iterator[MissingData]:
    """Report each proposed ClusterResourceQuota whose usage across its namespaces no live status gives."""
    index = policy.index
    for manifest in policy.manifests.values():
        if isinstance(quota := manifest.object, ClusterResourceQuota) and not manifest.decode_error:
            live_quotas = (*index.list_objects(kinds.CLUSTER_QUOTA), *index.cluster_quotas)
            if not any(live.name == quota.name and _has_usage_for(live, quota) for live in live_quotas):
                message = f"could not count what the other namespaces that {quota.ref} selects use"
                yield MissingData("cluster-quota-usage", index.name, message, affects_verdict=True)


def _has_usage_for(live: ClusterResourceQuota, desired: ClusterResourceQuota) -> bool:
    live_spec, spec = live.spec.quota, desired.spec.quota
    return (
        live.spec.selector == desired.spec.selector
        and (live_spec.scopes, live_spec.scope_selector) == (spec.scopes, spec.scope_selector)
        and spec.hard.keys() <= live.status.total.hard.keys()
    )
