"""Build a ManifestSet from the files of `-f` and `-k`."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from copy import replace
from typing import Any

from kubectl_quota.errors import PluginError
from kubectl_quota.model import kinds
from kubectl_quota.model.kinds import KNOWN_KINDS, Kind
from kubectl_quota.model.manifest import Manifest, ManifestSet
from kubectl_quota.model.metadata import Object
from kubectl_quota.model.workload import Workload, build_pod_workload, build_workload, is_workload
from kubectl_quota.sources.manifests.documents import Document, read_manifest
from kubectl_quota.sources.object_decoder import (
    MalformedObjectError,
    decode_metadata,
    decode_object,
    describe_unknown_version,
    is_custom,
    validate_pod,
)


def load_manifest_set(files: Iterable[tuple[str, bytes]]) -> ManifestSet:
    names: list[str] = []
    manifests: list[Manifest] = []
    from_helm = False
    for name, data in files:
        names.append(name)
        manifests += map(_build_manifest, read_manifest(name, data))
        from_helm |= _has_helm_comment(data)
    if not manifests:
        raise PluginError(f"no objects in {', '.join(names) or 'the input'}")
    managers = {manifest.object.metadata.labels.get("app.kubernetes.io/managed-by") for manifest in manifests}
    return ManifestSet(list(_number_generated_names(_drop_dependents(manifests))), from_helm or "Helm" in managers)


def resolve_kind(document: Document) -> Kind[Any]:
    group = document.api_version.rpartition("/")[0]
    if known := KNOWN_KINDS.get((group, document.kind)):
        return known
    same_name = next((kind for kind in KNOWN_KINDS.values() if kind.name == document.kind), None)
    if not same_name or group not in ("", "extensions"):
        return kinds.guess_kind(document.api_version, document.kind, Object)
    if same_name.group.endswith(".openshift.io"):
        return same_name  # oc still takes these in the core group
    raise PluginError(
        f"{document.location.join_path('apiVersion')}: no server has {same_name.name} in {document.api_version}; "
        f"write {same_name.api_version}"
    )


def _has_helm_comment(data: bytes) -> bool:
    """Return whether `data` has the comment that `helm template` prints. UTF-16 has a NUL in each character."""
    return b"\n# Source: " in data.replace(b"\0", b"")


def _drop_dependents(manifests: Sequence[Manifest]) -> Iterator[Manifest]:
    """Drop the revisions and pods whose owner is in `manifests`, as in the output of `kubectl get all`."""
    objects = [manifest.object for manifest in manifests]
    workloads = {(obj.metadata.namespace, obj.ref) for obj in objects if is_workload(obj.ref)}
    return (item for item in manifests if (item.object.metadata.namespace, item.object.owner) not in workloads)


def _number_generated_names(manifests: Iterable[Manifest]) -> Iterator[Manifest]:
    """Give distinct names to the `manifests` that share a generateName, since each creates an object."""
    prefix_counts: Counter[str] = Counter()
    for manifest in manifests:
        obj = manifest.object
        if not obj.metadata.name:
            prefix_counts[obj.name] += 1
            obj = _add_name_suffix(obj, prefix_counts[obj.name])
        yield Manifest(obj, manifest.location, manifest.json, manifest.decode_error)


def _add_name_suffix(obj: Object, number: int) -> Object:
    if number == 1:
        return obj
    return replace(obj, metadata=replace(obj.metadata, generate_name=f"{obj.name}{number}-"))


def _build_manifest(document: Document) -> Manifest:
    try:
        manifest = _decode_manifest(document)
    except MalformedObjectError as error:
        raise PluginError(_format_decode_error(error, document)) from None
    obj, location = manifest.object, manifest.location
    if not obj.name:
        raise PluginError(f"{location}: this {obj.kind} has no metadata.name")
    workload = _find_workload(manifest)
    if workload and not workload.pod_template.spec.containers and not workload.workload_ref:
        raise PluginError(f"{location.join_path(*workload.template_path or ())}: {obj.ref} has no containers")
    return manifest


def _decode_manifest(document: Document) -> Manifest:
    """Decode `document`. A custom resource that fails to decode may be valid, so it keeps its metadata."""
    kind, json = resolve_kind(document), bytes(document.json)
    if kind == kinds.POD:
        validate_pod(json)
    problem = describe_unknown_version(kind, document.api_version)
    if not problem:
        try:
            return Manifest(decode_object(kind, json), document.location, json)
        except MalformedObjectError as error:
            if not is_custom(kind):
                raise
            problem = _format_decode_error(error, document)
    return Manifest(decode_metadata(kind, json), document.location, json, problem)


def _format_decode_error(error: MalformedObjectError, document: Document) -> str:
    return f"{document.location.join_path(*error.path)}: {error}"


def _find_workload(manifest: Manifest) -> Workload | None:
    obj = manifest.object
    if kinds.POD.matches_ref(obj.ref):
        return build_pod_workload(obj, manifest.json)
    return build_workload(obj) if is_workload(obj.ref) and not manifest.decode_error else None
