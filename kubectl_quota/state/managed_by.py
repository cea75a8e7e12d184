"""Detect the tool that manages an object."""

from kubectl_quota.findings.messages.managers import Manager, ManagerType
from kubectl_quota.model.metadata import Object

_ARGO_LABEL = "argocd.argoproj.io/instance"
# An object can have several of these labels, so the outermost manager comes first.
_MANAGERS_BY_LABEL = {
    "resourcequota.management.cattle.io/default-resource-quota": ManagerType.RANCHER,
    "projectcapsule.dev/pool": ManagerType.CAPSULE_POOL,
    "projectcapsule.dev/global-resource-quota": ManagerType.CAPSULE_GLOBAL_QUOTA,
    "projectcapsule.dev/tenant": ManagerType.CAPSULE_TENANT,
    "capsule.clastix.io/tenant": ManagerType.CAPSULE_TENANT,
    "hnc.x-k8s.io/inherited-from": ManagerType.HNC_COPY,
    "generate.kyverno.io/policy-name": ManagerType.KYVERNO,
    _ARGO_LABEL: ManagerType.ARGO_CD,
    "kustomize.toolkit.fluxcd.io/name": ManagerType.FLUX_KUSTOMIZATION,
    "helm.toolkit.fluxcd.io/name": ManagerType.FLUX_HELM_RELEASE,
}
_MANAGERS_BY_OBJECT_NAME = {"hrq.hnc.x-k8s.io": ManagerType.HNC_QUOTA, "gke-resource-quotas": ManagerType.GKE}


def get_argo_application(obj: Object) -> str:
    return obj.metadata.annotations.argo_tracking_id.partition(":")[0] or obj.metadata.labels.get(_ARGO_LABEL, "")


def get_release_name(obj: Object) -> str:
    return get_argo_application(obj) or obj.metadata.annotations.helm_release


def find_manager(obj: Object) -> Manager | None:
    """Return the tool that would revert a direct edit of `obj`, or conflict with it."""
    if manager_type := _MANAGERS_BY_OBJECT_NAME.get(obj.name):
        return Manager(manager_type)
    labels = dict(obj.metadata.labels)
    if application := get_argo_application(obj):
        labels[_ARGO_LABEL] = application
    for label, manager_type in _MANAGERS_BY_LABEL.items():
        if label in labels:
            return Manager(manager_type, labels[label])
    if release := obj.metadata.annotations.helm_release:
        return Manager(ManagerType.HELM, release)
    return Manager(ManagerType.OWNER, str(obj.owner)) if obj.owner else None
