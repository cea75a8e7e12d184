"""Decode JSON into the model types."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import replace
from functools import cache, partial
from typing import Any

import msgspec
from msgspec.structs import astuple, force_setattr

from kubectl_quota.errors import PluginError
from kubectl_quota.model import kinds
from kubectl_quota.model.kinds import Kind
from kubectl_quota.model.metadata import Object, Struct, decode_quantity
from kubectl_quota.model.missing_data import MissingData
from kubectl_quota.model.source_location import FieldPath
from kubectl_quota.model.workload import build_workload, decode_template, is_workload

type Json = bytes | msgspec.Raw
_DECODE_ERRORS = (msgspec.DecodeError, UnicodeError, RecursionError)
_MAX_NAMED_OBJECTS = 5

_get_decoder: Callable[[Any], msgspec.json.Decoder[Any]] = cache(
    partial(msgspec.json.Decoder, dec_hook=decode_quantity)
)


# Every version of these groups is read. A third party's fields may change their meaning between versions.
_KUBERNETES_GROUPS = ("apiextensions.k8s.io", "node.k8s.io", "resource.k8s.io", "scheduling.k8s.io")


class MalformedObjectError(Exception):
    def __init__(self, reason: str, path: FieldPath = ()) -> None:
        field = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path).lstrip(".")
        super().__init__(f"{field}: {reason}" if field else reason)
        self.path = path


def decode_object(kind: Kind[Any], json: Json) -> Object:
    try:
        try:
            return _decode_strictly(kind, json)
        except MalformedObjectError:
            # The server takes a null for an absent field, and custom resources are served with theirs.
            return _decode_strictly(kind, msgspec.json.encode(_drop_nulls(msgspec.json.decode(json))))
    except _DECODE_ERRORS as error:
        raise MalformedObjectError("it is not valid JSON, or is nested too deeply") from error


def decode_reply(target_type: Any, reply: bytes, description: str) -> Any:
    try:
        return _get_decoder(target_type).decode(reply)
    except _DECODE_ERRORS as error:
        raise PluginError(f"the server's {description} is cut off or garbled: {error}") from None


def decode_metadata(kind: Kind[Any], json: Json) -> Object:
    """Decode only the metadata of `json`, an object whose spec is unreadable."""
    return decode_object(replace(kind, struct=Object), json)


def describe_unknown_version(kind: Kind[Any], api_version: str) -> str:
    """Return why the custom `kind` cannot be read in `api_version`, or an empty string if it can."""
    is_legacy = "/" not in api_version
    if kind.struct is Object or not is_custom(kind) or is_legacy or api_version == kind.api_version:
        return ""
    return f"we know {kind.api_version}, not {api_version}"


def is_custom(kind: Kind[Any]) -> bool:
    return "." in kind.group and kind.group not in _KUBERNETES_GROUPS


def set_type_metadata(obj: Object, kind: Kind[Any]) -> Object:
    """Set the apiVersion and kind of `obj`, which the items of a list omit."""
    force_setattr(obj, "api_version", kind.api_version)
    force_setattr(obj, "kind", kind.name)
    return obj


def share_fields[T: Object](objects: Iterable[T]) -> Iterator[T]:
    """Yield `objects`, each sharing its equal fields with the one before. Replicas then take little memory."""
    previous = None
    for obj in objects:
        if previous is not None:
            _share_equal_fields(obj, previous)
        yield (previous := obj)


def _share_equal_fields(struct: Struct, previous: Struct) -> None:
    for name, value, previous_value in zip(struct.__struct_fields__, astuple(struct), astuple(previous), strict=True):
        if value is previous_value:
            continue
        if value == previous_value:
            force_setattr(struct, name, previous_value)
        elif isinstance(value, Struct) and type(previous_value) is type(value):
            _share_equal_fields(value, previous_value)


def validate_pod(json: bytes) -> None:
    """Validate the proposed Pod `json` as a template, which has more modelled fields."""
    try:
        decode_template(json)
    except msgspec.ValidationError as error:
        raise _convert_validation_error(error, json) from None


def build_malformed_gap(kind: Kind[Any], json: Json, error: MalformedObjectError, namespace: str | None) -> MissingData:
    try:
        name = str(decode_metadata(kind, json).ref)
    except MalformedObjectError:
        name = f"a {kind.name}"
    return MissingData("malformed", namespace, f"could not read {name}: {error}")


def merge_malformed_gaps(missing_data: Sequence[MissingData]) -> MissingData | None:
    """Merge `missing_data`, the malformed objects of one list, into one gap."""
    if not missing_data:
        return None
    messages = [gap.message for gap in missing_data[:_MAX_NAMED_OBJECTS]]
    if len(missing_data) > _MAX_NAMED_OBJECTS:
        messages.append(f"and {len(missing_data) - _MAX_NAMED_OBJECTS} more")
    return replace(missing_data[0], message="; ".join(messages))


def _decode_strictly(kind: Kind[Any], json: Json) -> Object:
    try:
        obj = set_type_metadata(_get_decoder(kind.struct).decode(json), kind)
    except msgspec.ValidationError as error:
        raise _convert_validation_error(error, json) from None
    if kind.struct is not Object and is_workload(obj.ref):
        _check_template(obj, json)
    return obj


def _check_template(obj: Object, json: Json) -> None:
    """Validate the template of `obj` now, while an error can still be located in `json`."""
    try:
        decode_template(build_workload(obj).template)
    except msgspec.ValidationError as error:
        job = ("spec", "jobTemplate") if kinds.CRON_JOB.matches_ref(obj.ref) else ()
        raise _convert_validation_error(error, json, prefix=(*job, "spec", "template")) from None


def _convert_validation_error(
    error: msgspec.ValidationError, json: Json, prefix: FieldPath = ()
) -> MalformedObjectError:
    """Extract the field path with which msgspec ends `error`, such as " - at `$.spec.containers[0]`"."""
    location = re.search(r" - at `\$([\w.\[\]]*)`\Z", str(error))
    reason, field = (str(error)[: location.start()], location[1]) if location else (str(error), "")
    steps = re.findall(r"\.(\w+)|\[(\d+)\]", field)
    path = (*prefix, *(key or int(index) for key, index in steps))
    if field.endswith("[...]"):
        path += _find_invalid_key(json, path, reason)
    if reason.startswith("Expected `str` matching regex"):
        reason = "expected a number or a percentage"
    return MalformedObjectError(reason[0].lower() + reason[1:], path)


def _find_invalid_key(json: Json, path: FieldPath, reason: str) -> FieldPath:
    """Return the key of the map at `path` whose value `reason` quotes, as msgspec does not name it."""
    mapping = msgspec.json.decode(json)
    for step in path:
        mapping = mapping[step]
    for key, value in mapping.items():
        if reason.startswith(repr(str(value)[:40])):
            return (key,)
    return ()


def _drop_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _drop_nulls(item) for key, item in value.items() if item is not None}
    return [_drop_nulls(item) for item in value] if isinstance(value, list) else value
