"""Parse and validate definition files."""

import re
from collections.abc import Iterable
from typing import Any

import msgspec

from kubectl_quota.errors import PluginError
from kubectl_quota.model.definition import Definition
from kubectl_quota.model.expression import Expression, Text
from kubectl_quota.model.kinds import KNOWN_KINDS
from kubectl_quota.model.metadata import decode_quantity
from kubectl_quota.model.pod_set import format_path
from kubectl_quota.model.source_location import FieldPath, SourceLocation
from kubectl_quota.sources.manifests.document_splitter import Json, convert_to_utf8, split_documents


def parse_definitions(files: Iterable[tuple[str, bytes]]) -> dict[tuple[str, str], Definition]:
    """Return the definitions in `files`, each a name and its content, by group and kind."""
    definitions: dict[tuple[str, str], Definition] = {}
    for name, data in files:
        documents = list(split_documents(name, convert_to_utf8(data)))
        if not documents:
            raise PluginError(f"{name} holds no definition")
        for json, location in documents:
            definition = _decode_definition(json, location)
            key = definition.group, definition.kind
            if key in KNOWN_KINDS or key in definitions:
                reason = "is built in" if key in KNOWN_KINDS else "has two definitions"
                raise PluginError(f"{location.join_path('kind')}: {definition.kind}.{definition.group} {reason}")
            definitions[key] = definition
    return definitions


def _decode_definition(json: Json, location: SourceLocation) -> Definition:
    rejected_values = []

    def decode_value(target_type: type, value: Any) -> Any:
        try:
            return target_type(value) if target_type in (Expression, Text) else decode_quantity(target_type, value)
        except ValueError:
            rejected_values.append(value)
            raise

    try:
        return msgspec.json.decode(json, type=Definition, dec_hook=decode_value)
    except (msgspec.DecodeError, RecursionError) as error:
        reason, _, position = str(error).partition(" - at `$")
    path: FieldPath = tuple(key or int(index) for key, index in re.findall(r"\.(\w+)|\[(\d+)\]", position))
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", reason):
        path += (unknown[1],)
    elif position.endswith("[...]`") and rejected_values:  # msgspec does not name the key of a map
        mapping = msgspec.json.decode(json)
        for step in path:
            mapping = mapping[step]
        path += tuple(key for key, value in mapping.items() if value == rejected_values[0])[:1]
    message = ": ".join(filter(None, [format_path(path), reason[:1].lower() + reason[1:]]))
    raise PluginError(f"{location.join_path(*path)}: invalid definition: {message}")
