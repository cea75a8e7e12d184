"""The Deployment controller: which ReplicaSet holds which revision of the pod template."""

from collections.abc import Sequence

from kubectl_quota.model.metadata import Object, parse_integer
from kubectl_quota.model.template_comparison import compare_templates
from kubectl_quota.model.workload import Workload, build_workload
from kubectl_quota.model.workload_types import Controller, ControllerRevision


def get_revision_number(revision: Object) -> int:
    if isinstance(revision, ControllerRevision):
        return revision.revision
    return parse_integer(revision.metadata.annotations.revision) or 0


def has_unobserved_generation(workload: Workload) -> bool:
    """Return whether the controller has yet to process the spec of `workload`, as when its revision is rejected."""
    observed = workload.object.status.observed_generation if isinstance(workload.object, Controller) else ""
    return (
        isinstance(observed, int)
        and bool(observed or not workload.status_replicas)
        and observed < workload.object.metadata.generation
    )


def find_new_replica_set(deployment: Workload, replica_sets: Sequence[Object]) -> Object | None:
    """Return the one of `replica_sets` that `deployment` scales up (upstream: `FindNewReplicaSet`)."""
    matching = (replica_set for replica_set in replica_sets if compare_replica_set(deployment, replica_set))
    if has_unobserved_generation(deployment) and not deployment.paused:
        return next(matching, None)
    latest = max(replica_sets, key=get_revision_number)
    return latest if get_revision_number(latest) else next(matching, latest)


def compare_replica_set(workload: Workload, replica_set: Object) -> bool | None:
    """Return whether `replica_set` has the pod template of `workload`; None if a snapshot dropped too much to tell."""
    revision = build_workload(replica_set)
    if _list_images(revision) != _list_images(workload):  # this saves normalizing most templates
        return False
    is_partial = isinstance(replica_set, Controller) and bool(replica_set.metadata.annotations.partial_template)
    return compare_templates(workload.template, revision.template, is_partial)


def _list_images(workload: Workload) -> list[str]:
    return [container.image for container in workload.pod_template.spec.containers]
