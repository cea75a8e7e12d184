"""The StatefulSet controller: pod ordinals and the claims that belong to them."""

from collections.abc import Iterable, Iterator

from kubectl_quota.model import kinds
from kubectl_quota.model.metadata import Object, ObjectReference, parse_integer
from kubectl_quota.model.pod_types import Pod
from kubectl_quota.model.workload import Workload


def get_ordinal(obj: Object) -> int:
    """Return the number that ends the name of the pod or claim `obj`, or -1 if there is none."""
    ordinal = parse_integer(obj.name.rpartition("-")[2])
    return -1 if ordinal is None else ordinal


def is_condemned(pod: Pod, workload: Workload, replicas: int) -> bool:
    """Return whether the ordinal of `pod` is outside the range that `workload` has at `replicas`."""
    ordinal = get_ordinal(pod)
    return ordinal >= 0 and ordinal - workload.first_ordinal not in range(replicas)


def list_deleted_claims(workload: Workload, pods: Iterable[Pod], replicas: int) -> Iterator[ObjectReference]:
    """Yield the claims of `pods` that `whenScaled: Delete` removes when `workload` is scaled to `replicas`."""
    for pod in pods if workload.deletes_claims else ():
        if is_condemned(pod, workload, replicas):
            yield from (kinds.CLAIM.build_ref(f"{claim.name}-{pod.name}") for claim in workload.claim_templates)
