"""Helm values: their `--set` paths, their merge order, and the file or flag that sets each."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from kubectl_quota.model.source_location import FieldPath, SourceLocation, get_field
from kubectl_quota.sources.manifests.document_splitter import convert_to_utf8, split_documents

_ASSIGNMENT = re.compile(r"((?:\\.|[^\\=,])+)=(\{.*?\}|(?:\\.|[^\\,])*)", re.DOTALL)
_KEY_SEGMENT = re.compile(r"\[(\d+)\]|((?:\\.|[^\\.\[])+)", re.DOTALL)
_KEYWORDS = {"null": None, "true": True, "false": False}


class ValuesLayer(NamedTuple):
    """The values of one file or flag."""

    leaves: dict[FieldPath, Any]
    location: SourceLocation
    prefix: FieldPath = ()
    """The key of the subchart whose defaults these are."""
    is_default: bool = False
    flag: str = ""
    """`--set` or its variant, if the values are not from a file."""


class Values:
    """The merge of `layers`, of which a later one overrides an earlier one."""

    def __init__(self, layers: Sequence[ValuesLayer]) -> None:
        self._layers = layers
        self.tree: dict[Any, Any] = {}
        """A list is a mapping with integer keys."""
        for layer in layers:
            for key, value in layer.leaves.items():
                _assign_leaf(self.tree, (*layer.prefix, *key), value)

    def get_value(self, key: FieldPath) -> Any:
        return get_field(self.tree, key)

    def find_layer(self, key: FieldPath) -> ValuesLayer | None:
        """Return the layer whose value for `key` is in effect."""
        layers = (layer for layer in reversed(self._layers) if key[: len(layer.prefix)] == layer.prefix)
        return next((layer for layer in layers if key[len(layer.prefix) :] in layer.leaves), None)

    def locate_key(self, key: FieldPath) -> SourceLocation | None:
        layer = self.find_layer(key)
        return layer and layer.location.join_path(*key[len(layer.prefix) :])

    def is_settable(self, key: FieldPath) -> bool:
        """Return whether `--set` can write `key` and keep every other value."""
        for length, segment in enumerate(key):
            parent = self.get_value(key[:length])
            if isinstance(segment, int):
                # --set edits a list from a values file, but replaces one from the chart's defaults.
                layer = self.find_layer(key[:length])
                if not layer or layer.is_default:
                    return False
            elif parent is not None and (not isinstance(parent, dict) or 0 in parent):
                return False
        return not isinstance(self.get_value(key), dict | list | bool)


def iterate_fields(value: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    """Yield the path and value of every field of the JSON `value`, parents first."""
    for key, child in value.items() if isinstance(value, dict) else enumerate(value if isinstance(value, list) else ()):
        yield (*path, key), child
        yield from iterate_fields(child, (*path, key))


def parse_values_file(name: str, content: bytes) -> Iterator[ValuesLayer]:
    """Yield a layer for each document in `content`."""
    for json, location in split_documents(name, convert_to_utf8(content)):
        yield ValuesLayer(_flatten_values(msgspec.json.decode(json)), location)


def parse_set_flag(flag: str, argument: str) -> ValuesLayer:
    """Return the values of `argument`, the value of `flag`, which is `--set` or one of its variants."""
    leaves: dict[FieldPath, Any] = {}
    if flag == "--set-json":
        key, _, json = ("", "", argument) if argument.startswith("{") else argument.partition("=")
        with suppress(msgspec.DecodeError):  # several keys in one flag stay unlocated
            leaves = _flatten_values(msgspec.json.decode(json), parse_key(key))
    elif flag == "--set-literal":
        key, _, text = argument.partition("=")
        leaves[parse_key(key)] = text
    else:
        for key, text in _ASSIGNMENT.findall(argument):
            leaves[parse_key(key)] = (
                _KEYWORDS.get(text, _remove_backslashes(text)) if flag == "--set" else _remove_backslashes(text)
            )
    return ValuesLayer(leaves, SourceLocation("the command line"), flag=flag)


def parse_key(text: str) -> FieldPath:
    return tuple(int(index) if index else _remove_backslashes(name) for index, name in _KEY_SEGMENT.findall(text))


def format_key(key: FieldPath) -> str:
    """Return `key` in the syntax of `--set`."""
    segments = (f"[{name}]" if isinstance(name, int) else "." + re.sub(r"([\\.,=\[])", r"\\\1", name) for name in key)
    return "".join(segments).removeprefix(".")


def _remove_backslashes(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text)


def _flatten_values(value: Any, path: FieldPath = ()) -> dict[FieldPath, Any]:
    """Return the fields of `value` with each mapping and list emptied, since its children follow it."""
    fields = [(path, value), *iterate_fields(value, path)]
    return {key: type(child)() if isinstance(child, dict | list) else child for key, child in fields if key}


def _assign_leaf(tree: dict[Any, Any], key: FieldPath, value: Any) -> None:
    """Merge as Helm does: mappings merge, and any other value replaces the old one."""
    for name in key[:-1]:
        if not isinstance(tree.get(name), dict):
            tree[name] = {}
        tree = tree[name]
    if key and not (value == {} and isinstance(tree.get(key[-1]), dict)):
        tree[key[-1]] = type(value)() if isinstance(value, dict | list) else value
