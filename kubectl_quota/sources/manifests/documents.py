"""The Kubernetes objects in a manifest or in a dump of a cluster."""

import os.path
import shlex
from collections.abc import Iterator
from copy import replace
from decimal import Decimal
from typing import Any

import msgspec

from kubectl_quota.errors import PluginError
from kubectl_quota.model.source_location import SourceLocation
from kubectl_quota.sources.manifests import field_validation
from kubectl_quota.sources.manifests.document_splitter import (
    KUSTOMIZATION_FILES,
    KUSTOMIZE_OUTPUT,
    RENDER_CHART,
    STDIN,
    Json,
    convert_to_utf8,
    split_documents,
)
from kubectl_quota.sources.manifests.yaml_to_json import MAX_DEPTH, MAX_OBJECT_BYTES, TOO_DEEP, TOO_LARGE
lazy from kubectl_quota.sources.manifests.kustomize import locate_origin

MAX_VALUES = 5_000_000

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_KUSTOMIZE_ORIGIN = "config.kubernetes.io/origin"
_TEMPLATE_VERSIONS = ("template.openshift.io/v1", "v1")
_ABSENT = msgspec.Raw()


class Document(msgspec.Struct, frozen=True):
    api_version: str
    kind: str
    json: Json
    location: SourceLocation


class _TypeMeta(msgspec.Struct, rename="camel", gc=False):
    api_version: str | None = None
    kind: str | None = None
    items: list[msgspec.Raw] | msgspec.UnsetType | None = msgspec.UNSET
    snapshot: msgspec.Raw = _ABSENT

    def is_list(self) -> bool:
        return self.kind == "List" or (bool(self.kind) and self.items is not msgspec.UNSET)


_TYPE_META_DECODER = msgspec.json.Decoder(_TypeMeta)


def read_manifest(name: str, data: bytes) -> Iterator[Document]:
    """Yield the objects that `kubectl apply` would send for `data`, the content of the file `name`."""
    # An estimate, made before any memory is spent.
    if sum(map(data.count, b",{\n")) + 2 * data.count(b"- -") > MAX_VALUES:
        raise PluginError(f"{name} holds more than {MAX_VALUES:,} values")
    for json, location in split_documents(name, convert_to_utf8(data)):
        for document in _flatten_list(json, location):
            fields = _decode_fields(document)
            if fields.keys() == {"Pulled", "Digest"}:  # Helm prints this before a chart from a registry
                continue
            if problem := _check_rendered(document, fields) or _check_type_meta(document):
                raise PluginError(f"{document.location}: {problem}")
            document = replace(document, location=_locate_generated_object(name, document, fields))
            field_validation.validate_fields(document.api_version, document.kind, fields, document.location)
            fields.update(apiVersion=document.api_version, kind=document.kind)
            yield _replace_fields(document, fields)


def read_dump(name: str, data: bytes) -> Iterator[Document]:
    """Yield the objects in `data`, the output of `kubectl get`, as slices of JSON."""
    location = None
    # kubectl's own JSON can be most of a gigabyte, so it is not copied.
    for json, _ in split_documents(name, data if data.startswith(b"{\n") else convert_to_utf8(data)):
        location = SourceLocation(name, lambda path: None)
        for document in _flatten_list(json, location, header=True):
            if problem := _check_type_meta(document):
                raise PluginError(f"{name}: {problem}; is it the whole output of kubectl get -o json or yaml?")
            yield _replace_fields(document, _decode_fields(document)) if document.kind == "Secret" else document
    if not location:
        raise PluginError(f"{name} is empty; did the command that wrote it fail?")


def _locate_generated_object(name: str, document: Document, fields: dict[str, Any]) -> SourceLocation:
    """Return the template or base file of `document`, if Helm or kustomize wrote the stream `name`."""
    metadata = fields["metadata"] if isinstance(fields.get("metadata"), dict) else {}
    subject = f"{document.kind}/{metadata.get('name') or metadata.get('generateName') or ''}"
    if document.location.file != name:
        return SourceLocation(document.location.file, subject=subject)
    if name != KUSTOMIZE_OUTPUT:
        return document.location
    origin = metadata.get("annotations", {}).pop(_KUSTOMIZE_ORIGIN, "")
    return locate_origin(origin, fields, subject) or SourceLocation(name, subject=subject)


def _flatten_list(json: Json, location: SourceLocation, header: bool = False) -> Iterator[Document]:
    type_meta = _decode_type_meta(json, location)
    if not type_meta.is_list():
        yield Document(type_meta.api_version or "", type_meta.kind or "", json, location)
        return
    if header and len(type_meta.snapshot):
        yield Document("kubectl-quota/v1", "Snapshot", type_meta.snapshot, location)
    for index, item_json in enumerate(type_meta.items or ()):
        item_location = SourceLocation(location.file, location.find_line, ("items", index))
        item = _decode_type_meta(item_json, item_location)
        if item.is_list():
            raise PluginError(f"{item_location}: kubectl cannot read a list inside a list")
        if not item.kind and not item.api_version:
            item.api_version, item.kind = type_meta.api_version, str(type_meta.kind).removesuffix("List")
        yield Document(item.api_version or "", item.kind or "", item_json, item_location)


def _decode_type_meta(json: Json, location: SourceLocation) -> _TypeMeta:
    try:
        return _TYPE_META_DECODER.decode(json)
    except ValueError as error:
        raise PluginError(f"{location}: not a Kubernetes object: {error}") from None
    except RecursionError:
        raise PluginError(f"{location}: {TOO_DEEP}") from None


def _decode_fields(document: Document) -> dict[str, Any]:
    if len(document.json) > MAX_OBJECT_BYTES:
        raise PluginError(f"{document.location}: {TOO_LARGE}")
    try:
        return dict(_normalize_value(msgspec.json.decode(document.json), MAX_DEPTH))
    except ValueError as error:
        raise PluginError(f"{document.location}: {error}") from None
    except RecursionError:
        raise PluginError(f"{document.location}: {TOO_DEEP}") from None


def _normalize_value(value: Any, depth: int) -> Any:
    """Return `value` as client-side apply sends it: no null fields, and whole floats as integers."""
    if depth < 0:
        raise RecursionError
    if isinstance(value, dict):
        return {key: _normalize_value(item, depth - 1) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_normalize_value(item, depth - 1) for item in value]
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e21:
        return int(Decimal(repr(value)))
    return value


def _replace_fields(document: Document, fields: dict[str, Any]) -> Document:
    if (document.api_version, document.kind) == ("v1", "Secret"):  # drop the data, so that it cannot be printed
        fields = {key: fields[key] for key in ("apiVersion", "kind", "metadata", "type") if key in fields}
        match fields:
            case {"metadata": {"annotations": dict(annotations)}}:
                annotations.pop(_LAST_APPLIED, None)
    return replace(document, json=msgspec.json.encode(fields))


def _check_rendered(document: Document, fields: dict[str, Any]) -> str | None:
    """Return the error for a `document` that is the input of Helm, kustomize or `oc process`."""
    file = document.location.file
    directory, base = os.path.split(file)
    if document.api_version.startswith("kustomize.config.k8s.io/") or base in KUSTOMIZATION_FILES:
        return f"this is a kustomization; use -k {shlex.quote(directory or '.')} in place of -f"
    if document.kind == "Template" and document.api_version in _TEMPLATE_VERSIONS:
        process = f"oc process -f {'-' if file == STDIN else shlex.quote(file)}"
        return f"this is an OpenShift Template; process it first: {process} | oc quota whatif -f -"
    if not document.kind and ("values" in base or fields.keys() >= {"name", "version"}):
        return f"this looks like part of a Helm chart; {RENDER_CHART}"
    return None


def _check_type_meta(document: Document) -> str | None:
    missing = [key for key, value in [("apiVersion", document.api_version), ("kind", document.kind)] if not value]
    return f"not a Kubernetes object: it has no {' and no '.join(missing)}" if missing else None
