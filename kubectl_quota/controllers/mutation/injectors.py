"""Known injectors, detected by the labels and annotations that enable them."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from kubectl_quota.admission.pod_admission import Mutation
from kubectl_quota.findings.messages.violations import InjectorHint
from kubectl_quota.model.apply_merge import REDACTED_VALUE
from kubectl_quota.model.core_types import Namespace
from kubectl_quota.model.pod_types import PodTemplate

_INJECTION_KEY = re.compile(
    r"inject|sidecar|istio\.io/|linkerd\.io/|vault\.hashicorp\.com/agent-(req|lim|pre-pop)|clusterresourceoverrides"
    r"|dapr\.io/enabled|gke-gcsfuse/volumes"
)
_KNOWN_INJECTOR_KEY = re.compile(r"istio|linkerd|vault\.hashicorp|clusterresourceoverrides")
_ENABLED_VALUES = ("true", "enabled", "yes", "on")
_BOOLEAN_VALUE = re.compile(r"true|false|enabled|disabled|ingress|yes|no|on|off", re.IGNORECASE)
_RESOURCE_NAME = re.compile(r"cpu|mem|ephemeral", re.IGNORECASE)
_SIZE_VALUE = re.compile(r"[\d.]{0,12}[a-z]{0,2}", re.IGNORECASE)


class Injector(NamedTuple):
    name: str
    container_prefix: str
    """Empty if it rewrites the pod's own containers."""
    enable_pattern: str
    """This and `disable_pattern` match `key=value`."""
    disable_pattern: str = "(?!)"
    size_annotations: str = ""

    def matches_mutation(self, mutation: Mutation) -> bool:
        if self.container_prefix:
            return any(name.startswith(self.container_prefix) for name in mutation.injected)
        return bool(mutation.overrides)


_INJECTORS = (
    Injector(
        "Istio",
        "istio-",
        r"istio-injection=enabled|istio\.io/rev=.+|sidecar\.istio\.io/inject=true",
        r"istio-injection=disabled|sidecar\.istio\.io/inject=false",
        "sidecar.istio.io/proxyCPU, proxyCPULimit, proxyMemory and proxyMemoryLimit (set all four)",
    ),
    Injector(
        "Linkerd", "linkerd-", r"linkerd\.io/inject=(enabled|ingress)", size_annotations="config.linkerd.io/proxy-*"
    ),
    Injector(
        "Vault",
        "vault-agent",
        r"vault\.hashicorp\.com/agent-inject=true",
        size_annotations="vault.hashicorp.com/agent-requests-* and agent-limits-*",
    ),
    Injector("ClusterResourceOverride", "", r"clusterresourceoverrides\.admission\..*/enabled=true"),
)


def list_injector_hints(mutation: Mutation) -> Iterator[InjectorHint]:
    for injector in _INJECTORS if mutation.injected else ():
        if injector.size_annotations and injector.matches_mutation(mutation):
            yield InjectorHint(injector.name, injector.size_annotations)


def select_injection_annotations(annotations: Mapping[str, str]) -> dict[str, str]:
    """Return the `annotations` that control injection. A value that is no boolean or size is redacted."""
    return {
        key: value if _BOOLEAN_VALUE.fullmatch(value) or _is_size(key, value) else REDACTED_VALUE
        for key, value in annotations.items()
        if _INJECTION_KEY.search(key) and re.fullmatch(r"[\w./-]{0,127}", value)  # anything longer is a script
    }


def _is_size(key: str, value: str) -> bool:
    key_suffix = re.split(r"[^\w-]", key)[-1]
    return bool(_RESOURCE_NAME.search(key_suffix) and _SIZE_VALUE.fullmatch(value))


def get_injection_metadata(obj: PodTemplate | Namespace) -> dict[str, str]:
    """Return the labels and annotations of `obj` that enable, configure or disable an injection."""
    labels = {key: value for key, value in obj.metadata.labels.items() if _INJECTION_KEY.search(key)}
    return select_injection_annotations(obj.metadata.annotations) | labels


def list_active_injectors(namespace: Namespace, template: PodTemplate) -> Iterator[Injector]:
    metadata = get_injection_metadata(namespace) | get_injection_metadata(template)
    pairs = [f"{key}={value}" for key, value in metadata.items()]
    for injector in _INJECTORS if pairs else ():
        enabled, disabled = (
            any(re.fullmatch(pattern, pair) for pair in pairs)
            for pattern in (injector.enable_pattern, injector.disable_pattern)
        )
        # A service mesh skips pods with hostNetwork.
        if enabled and not disabled and not (template.spec.host_network and injector.name in ("Istio", "Linkerd")):
            yield injector


def find_unknown_injection_key(namespace: Namespace, template: PodTemplate) -> str | None:
    """Return a label or annotation of `namespace` or `template` that seems to enable an unknown injector."""
    metadata = get_injection_metadata(namespace) | get_injection_metadata(template)
    enabled = (key for key, value in metadata.items() if value.lower() in _ENABLED_VALUES)
    return next((key for key in enabled if not _KNOWN_INJECTOR_KEY.search(key)), None)
