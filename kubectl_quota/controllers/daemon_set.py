"""The DaemonSet controller: which nodes are eligible for a pod."""

from collections.abc import Iterable

from kubectl_quota.model.core_types import Node
from kubectl_quota.model.metadata import LabelSelector
from kubectl_quota.model.pod_types import NodeSelectorTerm, Pod, TemplateSpec, Toleration

# The DaemonSet controller adds these to every pod.
_DEFAULT_TOLERATIONS = [
    Toleration(f"node.kubernetes.io/{condition}", "Exists", effect=effect)
    for effect, conditions in (
        ("NoExecute", ("not-ready", "unreachable")),
        ("NoSchedule", ("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable")),
    )
    for condition in conditions
]
_HOST_NETWORK_TOLERATION = Toleration("node.kubernetes.io/network-unavailable", "Exists", effect="NoSchedule")


def get_placement_fields(spec: TemplateSpec) -> tuple[object, ...]:
    """Return the fields of `spec` that decide which nodes are eligible."""
    return (spec.node_name, spec.node_selector, spec.affinity.node_affinity, spec.tolerations, spec.host_network)


def is_eligible_node(spec: TemplateSpec, node: Node, ignored_effect: str = "") -> bool:
    required = spec.affinity.node_affinity.required_during_scheduling_ignored_during_execution
    tolerations = spec.tolerations + _DEFAULT_TOLERATIONS + [_HOST_NETWORK_TOLERATION] * spec.host_network
    return (
        spec.node_name in ("", node.name)
        and spec.node_selector.items() <= node.metadata.labels.items()
        and (required is None or any(_matches_node(term, node) for term in required.node_selector_terms))
        and all(
            taint.effect in ("PreferNoSchedule", ignored_effect)
            or any(_tolerates_taint(toleration, taint) for toleration in tolerations)
            for taint in node.spec.taints
        )
    )


def list_misscheduled_pods(
    pods: Iterable[Pod], old: TemplateSpec, new: TemplateSpec, nodes: Iterable[Node]
) -> list[Pod]:
    """Return the `pods` of the template `old` that are deleted because their nodes are not eligible for `new`."""
    if any(old.node_selector.get(key, value) != value for key, value in new.node_selector.items()):
        return list(pods)  # no node matches both, which is known without the right to list `nodes`
    excluded = {node.name for node in nodes if not is_eligible_node(new, node, ignored_effect="NoSchedule")}
    return [pod for pod in pods if pod.spec.node_name in excluded]


def _matches_node(term: NodeSelectorTerm, node: Node) -> bool:
    requirements = term.match_expressions + term.match_fields
    values = node.metadata.labels | {"metadata.name": node.name}
    return bool(requirements) and LabelSelector(match_expressions=requirements).matches_labels(values)


def _tolerates_taint(toleration: Toleration, taint: Toleration) -> bool:
    return (
        toleration.key in ("", taint.key)
        and toleration.effect in ("", taint.effect)
        and (toleration.operator == "Exists" or toleration.value == taint.value)
    )
