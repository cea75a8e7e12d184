"""The deployer pod and lifecycle hook pods that an OpenShift DeploymentConfig runs during a rollout."""

from collections.abc import Iterator, Mapping

from kubectl_quota.admission.resource_vector import ResourceVector

DEPLOYER = "deploy"


def list_lifecycle_peaks(
    pod_usages: Mapping[str, ResourceVector], overhead: ResourceVector, old: ResourceVector, new: ResourceVector
) -> Iterator[ResourceVector]:
    """Yield the usage while each pod of `pod_usages` runs, beside the `old` or the `new` replicas.

    `overhead` is the usage throughout the rollout, and includes the deployer pod.
    """
    replica_usages = {DEPLOYER: old, "pre": old, "mid": ResourceVector(), "post": new}
    for name, pod_usage in pod_usages.items():
        requested = overhead if name == DEPLOYER else overhead + pod_usage
        yield (requested + replica_usages[name]).select_keys(requested)
