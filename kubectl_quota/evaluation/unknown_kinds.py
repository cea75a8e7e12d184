"""Whether a manifest of a kind that has no definition suggests that it creates pods or claims."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from kubectl_quota.model.manifest import Manifest
from kubectl_quota.model.metadata import ObjectReference

_DEPLOYER_KINDS = {
    ("argoproj.io", "Application"): ("destination", "namespace"),
    ("argoproj.io", "ApplicationSet"): ("template", "spec", "destination", "namespace"),
    ("helm.cattle.io", "HelmChart"): ("targetNamespace",),
    ("helm.toolkit.fluxcd.io", "HelmRelease"): ("targetNamespace",),
    ("kustomize.toolkit.fluxcd.io", "Kustomization"): ("targetNamespace",),
}
"""The kinds that deploy other manifests, each with the path in its spec of the namespace that they go to."""

# Kinds that create neither pods nor claims in their namespace, whatever their fields suggest. "*" is every kind.
_PASSIVE_KINDS = {
    "acme.cert-manager.io": "Order",
    "argoproj.io": "AppProject",
    "cdi.kubevirt.io": "VolumeCloneSource VolumeImportSource VolumeUploadSource",
    "cert-manager.io": "*",
    "cilium.io": "*",
    "external-secrets.io": "*",
    "gateway.networking.k8s.io": "GRPCRoute HTTPRoute ReferenceGrant TCPRoute TLSRoute UDPRoute",
    "image.toolkit.fluxcd.io": "*",
    "kafka.strimzi.io": "KafkaConnector KafkaRebalance KafkaTopic KafkaUser",
    "keda.sh": "TriggerAuthentication",
    "kueue.x-k8s.io": "LocalQueue",
    "monitoring.coreos.com": "AlertmanagerConfig PodMonitor Probe PrometheusRule ScrapeConfig ServiceMonitor",
    "networking.istio.io": "*",
    "notification.toolkit.fluxcd.io": "*",
    "opentelemetry.io": "Instrumentation",
    "postgresql.cnpg.io": "Backup Database ImageCatalog Publication ScheduledBackup Subscription",
    "rabbitmq.com": "Binding Exchange Federation Permission Queue Shovel User Vhost",
    "security.istio.io": "*",
    "snapshot.storage.k8s.io": "*",
    "source.toolkit.fluxcd.io": "*",
    "tekton.dev": "Pipeline StepAction Task",
    "traefik.io": "*",
}
# Kinds that run pods although neither their name nor a minimal spec shows it.
_WORKLOAD_KINDS = {
    "argoproj.io": "ArgoCD EventBus EventSource Experiment Sensor",
    "operator.victoriametrics.com": "VLSingle VLogs VMAlert VMAlertmanager VMAnomaly VMAuth VMSingle VTSingle",
}
_PASSIVE_NAME = re.compile(r".*((?<!Agent)Policy|Template|PodDefault|Secret|Route|Rule|Rules|Dashboard|Scrape)")
_WORKLOAD_NAME = re.compile(
    r".*(Agent|App|Backup|Cluster|Collector|Deployment|Gateway|Instance|Job|Restore|Run|Runner|Server|Set|Workflow)"
)
_SIZE_FIELD = re.compile(
    r"(?i).*(replicas?|replicaCount|instances|image|imageName|containers|podTemplate|volumeClaimTemplates?|storage)"
    r"|(cluster|disk|storage|volume)?size|count|members|nodes|workers|parallelism"
    r"|cpu|memory|persistence|pvc|storageClass(Name)?"
)


def find_deploy_namespace(manifest: Manifest, namespace: str) -> str | None:
    """Return where `manifest`, which is in `namespace`, deploys other manifests, or None if it deploys none."""
    if not (path := _DEPLOYER_KINDS.get(manifest.object.ref[:2])):
        return None
    value = msgspec.json.decode(manifest.json)
    for key in ("spec", *path):
        value = value.get(key) if isinstance(value, dict) else None
    return str(value or namespace)


def is_passive_kind(ref: ObjectReference) -> bool:
    names = _PASSIVE_KINDS.get(ref.group, "").split()
    return "*" in names or ref.kind in names or bool(_PASSIVE_NAME.fullmatch(ref.kind))


def find_manifest_evidence(manifest: Manifest) -> str | None:
    """Return what in `manifest` suggests that it creates pods or claims."""
    document, (group, kind, _) = msgspec.json.decode(manifest.json), manifest.object.ref
    fields = {key: value for key, value in document.items() if key not in ("apiVersion", "kind", "metadata", "status")}
    if path := min(_list_size_fields(fields), key=len, default=None):
        return f"it sets {'.'.join(path)}"
    if isinstance(spec := fields.get("spec"), dict) and "version" in spec:
        return "it sets spec.version"
    # An operator's main kind often has the name of its product, like a Grafana of grafana.integreatly.org.
    is_product = any(label.startswith(kind.lower()) for label in group.split("."))
    if is_product or _WORKLOAD_NAME.fullmatch(kind) or kind in _WORKLOAD_KINDS.get(group, "").split():
        return f"a {kind} usually runs pods"
    return None if any(fields.values()) else "it leaves everything to its operator's defaults"


def _list_size_fields(root: Any) -> Iterator[tuple[str, ...]]:
    pending: list[tuple[tuple[str, ...], Any]] = [((), root)]
    while pending:
        path, value = pending.pop()
        if isinstance(value, list):
            pending += ((path, item) for item in value)
        elif isinstance(value, dict):
            yield from ((*path, key) for key in value if _SIZE_FIELD.fullmatch(key))
            pending += (((*path, key), item) for key, item in value.items())
