"""The nodes that accept pods, what they can allocate, and whether an autoscaler adds more."""

from collections import Counter
from collections.abc import Iterable

from kubectl_quota.model import kinds
from kubectl_quota.model.core_types import Node
from kubectl_quota.state.object_cache import ObjectCache
from kubectl_quota.state.queries import ListQuery

# The taints of a node that is unhealthy or reserved for the control plane. Any other taint marks a pool,
# such as the GPU nodes, whose capacity quotas do promise.
_UNSCHEDULABLE_TAINT_PREFIXES = (
    "node.kubernetes.io/",
    "node-role.kubernetes.io/control-plane",
    "node-role.kubernetes.io/master",
)
_KARPENTER_LABEL = "karpenter.sh/nodepool"
_CLUSTER_AUTOSCALER_STATUS = "cluster-autoscaler-status"
AUTOSCALER_QUERIES = tuple(
    ListQuery(kinds.CONFIG_MAP, namespace, _CLUSTER_AUTOSCALER_STATUS, optional=True)
    for namespace in ("kube-system", "openshift-machine-api")
)


def list_sized_nodes(cache: ObjectCache) -> list[Node]:
    """Return the nodes in `cache` that have `status.allocatable`, which older snapshots omit."""
    return [node for node in cache.list_cached_objects(kinds.NODE) if node.status.allocatable]


def is_schedulable(node: Node) -> bool:
    return not node.spec.unschedulable and not any(
        taint.effect != "PreferNoSchedule" and taint.key.startswith(_UNSCHEDULABLE_TAINT_PREFIXES)
        for taint in node.spec.taints
    )


def get_allocatable(node: Node) -> dict[str, int]:
    """Return `status.allocatable` of `node` by quota key, such as `requests.cpu` and `pods`."""
    return {name if name == "pods" else f"requests.{name}": amount for name, amount in node.status.allocatable.items()}


def sum_allocatable(nodes: Iterable[Node]) -> Counter[str]:
    """Return what the schedulable `nodes` can allocate, by quota key."""
    total: Counter[str] = Counter()
    for node in filter(is_schedulable, nodes):
        total.update(get_allocatable(node))
    return total


def detect_node_autoscaler(cache: ObjectCache) -> str | None:
    """Return the name of the cluster's node autoscaler. `cache` must hold the nodes and `AUTOSCALER_QUERIES`."""
    if any(_KARPENTER_LABEL in node.metadata.labels for node in cache.list_cached_objects(kinds.NODE)):
        return "Karpenter"
    status_ref = kinds.CONFIG_MAP.build_ref(_CLUSTER_AUTOSCALER_STATUS)
    has_status = any(cache.find_object(status_ref, query.namespace) for query in AUTOSCALER_QUERIES)
    return "Cluster Autoscaler" if has_status else None
