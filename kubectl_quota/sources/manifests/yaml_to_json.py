"""YAML to JSON by the rules of go-yaml v2, which kubectl uses and PyYAML's loaders do not follow."""

import math
import re
from base64 import b64decode
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec
import yaml

from kubectl_quota.model.source_location import FieldPath

MIB = 2**20
MAX_DEPTH = 200
MAX_OBJECT_BYTES = 8 * MIB
MAX_ALIASED_BYTES = 64 * MIB
TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep"
TOO_LARGE = f"an object is larger than {MAX_OBJECT_BYTES // MIB} MiB"

_VALUE_SIZE = 16  # added to the length of each value, so that many small values reach MAX_OBJECT too
_LOCATED_DEPTH = 16
_MISSING_SEPARATOR = "kubectl would not read on from here: start each document with a line of ---"
_TAG = "tag:yaml.org,2002:"
_TYPED_TAGS = {_TAG + name for name in ("int", "float", "bool", "null")}
_KEYWORDS: dict[str, bool | float | None] = {
    spelling: value
    for words, value in [
        (["y", "yes", "on", "true"], True),
        (["n", "no", "off", "false"], False),
        (["", "~", "null"], None),
        ([".inf", "+.inf", "-.inf", ".nan", ".NaN"], math.inf),
    ]
    for word in words
    for spelling in (word, word.title(), word.upper())
    if spelling != ".Nan"
}
_INTEGER = re.compile(r"[-+]?(?:0x[0-9a-f]+|0o[0-7]+|0b[01]+|(0[0-7]*)|[1-9][0-9]{0,19})", re.IGNORECASE)
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NUMBER_START = re.compile(r"[-+0-9]|\.[0-9]+(_[0-9]+)*([eE][-+]?[0-9]+)?$")


class ParseError(Exception):
    """A syntax error. `problem` never quotes the input, which may be a Secret. `line` counts from 0."""

    def __init__(self, problem: str, line: int) -> None:
        self.problem, self.line = problem, line


class YamlConverter:
    """Converts the documents of one file, which share the MAX_ALIASED limit."""

    def __init__(self, located_depth: int = 0) -> None:
        self.lines: dict[FieldPath, int] = {}
        self._located_depth = located_depth
        self._aliased = 0

    def to_json(self, text: bytes) -> bytes:
        """Convert the one document in `text`. An empty document is `null`."""
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._size = 0
        # kubectl ends the last line, which shows in a block scalar.
        parser: Any = yaml.CBaseLoader(text if text.endswith(b"\n") else text + b"\n")
        self._next_event = parser.get_event
        try:
            self._next_event()  # the start of the stream
            if type(self._next_event()) is yaml.StreamEndEvent:
                return b"null"
            root = self._next_event()
            self.lines[()] = root.start_mark.line
            value = self._read_value(root, ())
            self._next_event()  # the end of the document
            if type(following := self._next_event()) is not yaml.StreamEndEvent:
                raise _build_error(following, _MISSING_SEPARATOR)
        except yaml.MarkedYAMLError as error:
            raise _convert_yaml_error(error) from None
        except yaml.reader.ReaderError as error:
            raise ParseError(f"invalid YAML: {error.reason}", text.count(b"\n", 0, error.position)) from None
        except UnicodeDecodeError:
            raise ParseError("invalid YAML: a tag in this document is not UTF-8", 0) from None
        return msgspec.json.encode(value)

    def _read_value(self, event: Any, path: FieldPath) -> Any:
        before = self._size
        self._size += _VALUE_SIZE
        match type(event):
            case yaml.ScalarEvent:
                self._size += len(event.value)
                value = _convert_scalar(event)
            case yaml.AliasEvent:
                return self._read_alias(event)
            case _ if len(path) >= MAX_DEPTH:
                raise _build_error(event, TOO_DEEP)
            case kind:
                self._anchors.pop(event.anchor, None)  # an anchor cannot hold itself
                value = self._read_mapping(path) if kind is yaml.MappingStartEvent else self._read_sequence(path)
        if self._size > MAX_OBJECT_BYTES:
            raise _build_error(event, TOO_LARGE)
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - before
        return value

    def _read_alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise _build_error(event, "an alias has no anchor before it in this document; quote a leading *")
        value, size = self._anchors[event.anchor]
        self._size += size
        self._aliased += size
        if self._size > MAX_OBJECT_BYTES or self._aliased > MAX_ALIASED_BYTES:
            raise _build_error(event, "aliases expand to too much")
        return value

    def _read_mapping(self, path: FieldPath) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        while type(event := self._next_event()) is not yaml.MappingEndEvent:
            key = self._read_value(event, (*path, ""))
            if type(key) is not str:
                key = _convert_key(key, event)
            value = self._read_value(self._next_event(), (*path, key))
            merges = key == "<<" and not getattr(event, "style", True)
            entries = _merge_mappings(value, event) if merges else {key: value}
            mapping.update(entries)
            if len(path) < self._located_depth:
                self.lines.update({(*path, key): event.start_mark.line for key in entries})
        return mapping

    def _read_sequence(self, path: FieldPath) -> list[Any]:
        items: list[Any] = []
        while type(event := self._next_event()) is not yaml.SequenceEndEvent:
            is_list_item = path == ("items",)
            if is_list_item and type(event) is yaml.SequenceStartEvent:  # only items escape the size limit
                raise _build_error(event, "not a Kubernetes object: an entry of items is a sequence")
            before = self._size
            item = self._read_value(event, (*path, len(items)))
            if len(path) < self._located_depth:
                self.lines[*path, len(items)] = event.start_mark.line
            if is_list_item:  # a List of any length holds one object at a time as Python values
                item = msgspec.Raw(msgspec.json.encode(item))
                self._size = before + _VALUE_SIZE
            items.append(item)
        return items


def find_field_lines(text: bytes) -> dict[FieldPath, int]:
    """Return the 0-based line of each field in `text`. An aliased field has the line of the alias."""
    converter = YamlConverter(_LOCATED_DEPTH)
    with suppress(ParseError):  # JSON that is not YAML, such as a key of over 1,024 characters
        converter.to_json(text)
    return converter.lines


def _convert_scalar(event: Any) -> Any:
    if event.tag is None:
        if event.style:
            return event.value
    elif event.tag == _TAG + "binary":
        try:
            return b64decode(event.value).decode(errors="replace")
        except ValueError:
            raise _build_error(event, "a !!binary value is not base64") from None
    elif event.tag not in _TYPED_TAGS:
        return event.value
    value = _resolve_plain_scalar(event.value)
    if value is math.inf:
        raise _build_error(event, "JSON has no .inf or .nan; quote it if it is text")
    return value


@lru_cache(maxsize=4096)
def _resolve_plain_scalar(text: str) -> Any:
    if _NUMBER_START.prefixmatch(text):
        digits = text.replace("_", "")
        if form := _INTEGER.fullmatch(digits):
            number = int(digits, 8 if form[1] else 0)
            if -(2**63) <= number < 2**63:
                return number
        if _FLOAT.fullmatch(digits) and math.isfinite(float(digits)):
            return float(digits)
    return _KEYWORDS.get(text, text)


def _convert_key(value: Any, event: Any) -> str:
    if not isinstance(value, int | float):
        raise _build_error(event, "a key must be text or a number")
    return str(value).lower().removesuffix(".0")


def _merge_mappings(value: Any, event: Any) -> dict[str, Any]:
    sources = value if isinstance(value, list) else [value]
    if not all(isinstance(source, dict) for source in sources):
        raise _build_error(event, "<< takes a mapping or a list of mappings")
    return {key: entry for source in reversed(sources) for key, entry in source.items()}


def _build_error(event: Any, problem: str) -> ParseError:
    return ParseError(problem, event.start_mark.line)


def _convert_yaml_error(error: Any) -> ParseError:
    if "<document start>" in error.problem:
        return ParseError(_MISSING_SEPARATOR, error.problem_mark.line)
    # The scanner notices an unclosed quote or a missing colon late; the mistake is where the token began.
    late = error.context in ("while scanning a quoted scalar", "while scanning a simple key")
    mark = error.context_mark if late else error.problem_mark
    return ParseError(f"invalid YAML: {error.problem} {error.context or ''}".rstrip(), mark.line)
