"""Builders for OpenShift, Argo Rollouts, KEDA and VPA objects."""

from tests.support.builders import (
    build_deployment,
    build_object,
    build_pod_template,
    build_reference,
    set_metadata,
    set_owner,
)
from tests.support.state_builders import build_owned_pods

CLUSTER_QUOTA_API_VERSION = "quota.openshift.io/v1"
APPLIED_QUOTA_KIND = "AppliedClusterResourceQuota"
DEPLOYER_LABEL = "openshift.io/deployer-pod-for.name"


def build_cluster_quota(hard, used, name="team", kind=APPLIED_QUOTA_KIND):
    """Return a requests.cpu quota. `used` is in millicores by project. Unset fields are null, as in Go's JSON."""

    def build_status(amount):
        return {"hard": {"requests.cpu": hard}, "used": {"requests.cpu": f"{amount}m"}}

    selector = {"labels": None, "annotations": {"openshift.io/requester": "ann"}}
    spec = {"selector": selector, "quota": {"hard": {"requests.cpu": hard}}}
    projects = [{"namespace": project, "status": build_status(amount)} for project, amount in used.items()]
    total = build_status(sum(used.values())) if used else {}
    obj = build_object(CLUSTER_QUOTA_API_VERSION, kind, name, spec, creationTimestamp=None)
    return obj | {"status": {"total": total, "namespaces": projects or None}}


def build_deployment_config(replicas=4, cpu="100m", deployer="50m", image="app:1", **strategy):
    resources = {"requests": {"cpu": deployer}} if deployer else {}
    spec = {
        "selector": {"app": "web"},
        "strategy": {"resources": resources, **strategy},
        "template": build_pod_template("web", cpu=cpu, image=image),
    }
    spec |= {} if replicas is None else {"replicas": replicas}
    return build_object("apps.openshift.io/v1", "DeploymentConfig", "web", spec)


def build_openshift_build(kind="Build", name="app-1", cpu="1", **spec):
    spec = {"resources": {"requests": {"cpu": cpu}} if cpu else {}, "nodeSelector": None, **spec}
    return build_object("build.openshift.io/v1", kind, name, spec)


def build_argo_rollout(strategy, replicas=4, image="app:1", **spec):
    obj = build_deployment("web", replicas, {"strategy": strategy, **spec}, cpu="100m", image=image)
    return obj | {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"}


def build_scaled_object(target="web", **spec):
    spec = {"scaleTargetRef": {"name": target}, "triggers": [{"type": "cron"}], **spec}
    return build_object("keda.sh/v1alpha1", "ScaledObject", "queue", spec)


def build_vpa(mode=None):
    spec = {"targetRef": build_reference(build_deployment())} | ({"updatePolicy": {"updateMode": mode}} if mode else {})
    return build_object("autoscaling.k8s.io/v1", "VerticalPodAutoscaler", "sizer", spec)


def build_config_revision(config, replicas, phase="Complete"):
    """Return the ReplicationController of the first revision of `config`."""
    labels = {"app": "web", "deploymentconfig": "web", "deployment": "web-1"}
    template = config["spec"]["template"] | {"metadata": {"labels": labels}}
    spec = {"replicas": replicas, "selector": labels, "template": template}
    obj = build_object("v1", "ReplicationController", "web-1", spec)
    return set_owner(set_metadata(obj, {"openshift.io/deployment.phase": phase}), config)


def build_deployment_config_tree(config, pod_count=None, phase="Complete"):
    """Return `config`, its first ReplicationController in `phase`, and `pod_count` pods."""
    replicas = config["spec"]["replicas"] if phase == "Complete" else 0
    pod_count = replicas if pod_count is None else pod_count
    revision = build_config_revision(config, replicas, phase)
    status = {"latestVersion": 1, "replicas": pod_count, "updatedReplicas": pod_count}
    return [
        config | {"status": status},
        revision,
        *build_owned_pods(revision, pod_count, revision["spec"]["selector"], cpu="100m"),
    ]
