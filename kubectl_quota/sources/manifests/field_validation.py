"""Reject a misspelt or misplaced field, which decoding would skip and so change the verdict."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any
from unicodedata import normalize

from kubectl_quota.errors import PluginError
from kubectl_quota.model.source_location import FieldPath, SourceLocation

type Schema = dict[str, Schema]
"""The quota-relevant fields at one level. A list has the schema of its items."""


def _build_schema(leaves: str = "", /, **branches: Schema) -> Schema:
    return {leaf: {} for leaf in leaves.split()} | branches


_AMOUNTS = _build_schema("cpu memory storage ephemeral-storage")
_RESOURCES = _build_schema(requests=_AMOUNTS, limits=_AMOUNTS)
_METADATA = _build_schema("name generateName namespace labels annotations")
_CONTAINER = _build_schema("restartPolicy", resources=_RESOURCES)
_CLAIM = _build_schema("storageClassName volumeAttributesClassName", resources=_RESOURCES)
_POD = _build_schema(
    "activeDeadlineSeconds affinity nodeSelector overhead priorityClassName resourceClaims restartPolicy "
    "runtimeClassName tolerations",
    containers=_CONTAINER,
    initContainers=_CONTAINER,
    resources=_RESOURCES,
    volumes=_build_schema(ephemeral=_build_schema(volumeClaimTemplate=_build_schema(spec=_CLAIM))),
)
_TEMPLATE = _build_schema(metadata=_METADATA, spec=_POD)
_REPLICATED = _build_schema("replicas", template=_TEMPLATE)
_SURGE = _build_schema("maxSurge maxUnavailable")
_STRATEGY = _build_schema("type", rollingUpdate=_SURGE)
_JOB = _build_schema("parallelism completions suspend activeDeadlineSeconds", template=_TEMPLATE)
_TARGET = _build_schema(scaleTargetRef=_build_schema("apiVersion kind name"))
_BUILD = _build_schema("completionDeadlineSeconds", resources=_RESOURCES)
_HARD = _AMOUNTS | _build_schema(
    "requests.cpu requests.memory requests.storage requests.ephemeral-storage limits.cpu limits.memory "
    "limits.ephemeral-storage pods services services.loadbalancers services.nodeports secrets configmaps "
    "persistentvolumeclaims"
)
_BOUNDS = dict.fromkeys(["min", "max", "default", "defaultRequest", "maxLimitRequestRatio"], _AMOUNTS)

SPEC_SCHEMAS: dict[tuple[str, str], Schema] = {
    ("", "Pod"): _POD,
    ("", "ReplicationController"): _REPLICATED,
    ("", "PersistentVolumeClaim"): _CLAIM,
    ("", "Service"): _build_schema("type allocateLoadBalancerNodePorts", ports=_build_schema("nodePort")),
    ("", "ResourceQuota"): _build_schema("scopes", hard=_HARD, scopeSelector=_build_schema("matchExpressions")),
    ("", "LimitRange"): _build_schema(limits=_build_schema("type", **_BOUNDS)),
    ("apps", "ReplicaSet"): _REPLICATED,
    ("apps", "Deployment"): _REPLICATED | _build_schema("paused revisionHistoryLimit", strategy=_STRATEGY),
    ("apps", "DaemonSet"): _build_schema(template=_TEMPLATE, updateStrategy=_STRATEGY),
    ("apps", "StatefulSet"): _REPLICATED
    | _build_schema(
        "podManagementPolicy",
        updateStrategy=_build_schema("type", rollingUpdate=_build_schema("partition maxUnavailable")),
        volumeClaimTemplates=_build_schema(spec=_CLAIM),
    ),
    ("batch", "Job"): _JOB,
    ("batch", "CronJob"): _build_schema("suspend concurrencyPolicy", jobTemplate=_build_schema(spec=_JOB)),
    ("autoscaling", "HorizontalPodAutoscaler"): _TARGET | _build_schema("minReplicas maxReplicas"),
    ("apps.openshift.io", "DeploymentConfig"): _REPLICATED
    | _build_schema(
        strategy=_build_schema("type activeDeadlineSeconds recreateParams", rollingParams=_SURGE, resources=_RESOURCES)
    ),
    ("build.openshift.io", "Build"): _BUILD,
    ("build.openshift.io", "BuildConfig"): _BUILD | _build_schema("runPolicy"),
    ("argoproj.io", "Rollout"): _REPLICATED
    | _build_schema(
        "workloadRef",
        strategy=_build_schema(
            canary=_SURGE | _build_schema("trafficRouting"),
            blueGreen=_build_schema("maxUnavailable previewReplicaCount"),
        ),
    ),
    ("keda.sh", "ScaledObject"): _TARGET | _build_schema("minReplicaCount maxReplicaCount"),
}

# Only these are called misplaced: other names, such as restartPolicy, spread to new levels as the API grows.
_FIXED_POSITION_FIELDS = _build_schema(
    "namespace template replicas minReplicas maxReplicas parallelism containers initContainers resources "
    "requests limits cpu memory storage storageClassName volumeClaimTemplates priorityClassName "
    "runtimeClassName strategy rollingUpdate maxSurge maxUnavailable hard scopes scopeSelector "
    "min max default defaultRequest"
)
_COMMON_MISTAKES = {
    "replicaCount": "replicas",
    "minReplicas": "minReplicaCount",
    "maxReplicas": "maxReplicaCount",
    "defaultLimit": "default",
    "mem": "memory",
}


def validate_fields(api_version: str, kind: str, fields: dict[str, Any], location: SourceLocation) -> None:
    group = api_version.rpartition("/")[0]
    root = _build_schema(metadata=_METADATA)
    if spec := SPEC_SCHEMAS.get((group, kind)):
        root["spec"] = spec
    elif suggestion := next(
        (known for known_group, known in SPEC_SCHEMAS if known_group == group and _is_typo(kind, known)), None
    ):
        raise PluginError(f"{location.join_path('kind')}: unknown kind {kind!r}; did you mean {suggestion!r}?")
    elif "metadata" in fields:  # of other kinds, only the metadata is known
        fields = {"metadata": fields["metadata"]}
    known_paths = list(_list_paths(root, ()))
    for path, siblings in _find_unknown_fields(fields, root, ()):
        *parents, key = (step for step in path if isinstance(step, str))
        if suggestion := next((field for field in siblings if _is_typo(key, field)), None):
            raise PluginError(f"{location.join_path(*path)}: unknown field {key!r}; did you mean {suggestion!r}?")
        if key in _FIXED_POSITION_FIELDS and (candidates := [known for known in known_paths if known[-1] == key]):
            nearest = max(candidates, key=lambda known: (known[0] == "metadata", _count_common_prefix(known, parents)))
            raise PluginError(f"{location.join_path(*path)}: {key!r} is misplaced; it belongs at {'.'.join(nearest)}")


def _find_unknown_fields(value: Any, schema: Schema, path: FieldPath) -> Iterator[tuple[FieldPath, Schema]]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _find_unknown_fields(item, schema, (*path, index))
    elif isinstance(value, dict):
        for key, item in value.items():
            if key not in schema:
                yield (*path, key), schema
            elif schema[key]:
                yield from _find_unknown_fields(item, schema[key], (*path, key))


def _list_paths(schema: Schema, path: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    for key, child in schema.items():
        yield (*path, key)
        yield from _list_paths(child, (*path, key))


@lru_cache(maxsize=4096)
def _is_typo(written: str, field: str) -> bool:
    """Return whether `written` is within one edit of `field`, ignoring case and separators."""
    if _COMMON_MISTAKES.get(written) == field:
        return True
    a, b = (re.sub(r"[-_\s]", "", normalize("NFKC", word).lower()) for word in (written, field))
    prefix_length = _count_common_prefix(a, b)
    if not prefix_length:  # gpu is not a typo of cpu
        return False
    a, b = a[prefix_length:], b[prefix_length:]
    return a[1:] in (b, b[1:]) or a == b[1:] or a == b[1::-1] + b[2:]


def _count_common_prefix(a: Sequence[str], b: Sequence[str]) -> int:
    return next((n for n, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
