"""The tool that would revert a direct edit of an object, and where to make the edit instead."""

from enum import Enum

from kubectl_quota.findings.message import Message


class ManagerType(Enum):
    """The values are format strings for `Manager.name`."""

    RANCHER = "Rancher manages it: change the project's quota, or the namespace's field.cattle.io annotations"
    CAPSULE_POOL = "Capsule manages it: change ResourcePool/{} or its claims"
    CAPSULE_GLOBAL_QUOTA = "Capsule manages it: change GlobalResourceQuota/{}"
    CAPSULE_TENANT = "Capsule manages it: change Tenant/{}"
    HNC_COPY = "HNC copies it: change the original in namespace {}"
    HNC_QUOTA = "HNC manages it: change the HierarchicalResourceQuota here or in an ancestor"
    GKE = "GKE manages it and reverts edits: reduce the usage, or ask Google's support"
    KYVERNO = "Kyverno generates it: change policy {}"
    ARGO_CD = "Argo CD manages it: change the source of application {}"
    FLUX_KUSTOMIZATION = "Flux manages it: change the source of Kustomization/{}"
    FLUX_HELM_RELEASE = "Flux manages it: change the values of HelmRelease/{}"
    HELM = "Helm manages it: change the values of release {}"
    OWNER = "{} owns it: change it there"


class Manager(Message, frozen=True):
    type: ManagerType
    name: str = ""
    """The release, application, policy or owner that defines the object."""

    def __str__(self) -> str:
        return self.type.value.format(self.name)
