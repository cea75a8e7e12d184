"""Split a YAML or JSON stream into JSON documents with their source locations."""

import json
import re
from collections.abc import Iterator
from functools import cache

import msgspec

from kubectl_quota.errors import PluginError
from kubectl_quota.model.source_location import FieldPath, SourceLocation
from kubectl_quota.sources.manifests.yaml_to_json import TOO_DEEP, ParseError, YamlConverter, find_field_lines

type Json = bytes | msgspec.Raw

STDIN = "stdin"
HELM_OUTPUT = "helm template"
KUSTOMIZE_OUTPUT = "kustomize"
KUSTOMIZATION_FILES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
MAX_DOCUMENTS = 200_000
RENDER_CHART = "render the chart first: helm template RELEASE CHART | kubectl quota whatif -f -"

_SEPARATOR = re.compile(rb"\n---([^\n]*)")
_HELM_SOURCE = re.compile(rb"\s*# Source: ([^\r\n]+)")
_JSON_START = re.compile(rb'\s*\{\s*"')
_JSON_ONLY = re.compile(rb"\\.|[\x7f-\xff]")
_MALFORMED = re.compile(r"JSON is malformed: (.*) \(byte (\d+)\)")
_JSON_VALUES = msgspec.json.Decoder(msgspec.Raw)
# What may explain a syntax error, by a pattern in the document.
_HINTS = {
    rb"(?m)^```": "remove the Markdown fence",
    rb"\{\{-?\s*([.$/]|(if|range|with|include|define|template)\b)": f"for Helm, {RENDER_CHART}",
    rb"(?m)^LAST DEPLOYED: ": f"this is Helm's status report; {RENDER_CHART}",
    rb"(?m)^ *\t+[\w-]": "YAML cannot be indented with tabs",
    rb"\xc2\xa0": "look for a no-break space",
}


def convert_to_utf8(data: bytes) -> bytes:
    return data.decode(json.detect_encoding(data), "replace").encode()


def split_documents(name: str, text: bytes) -> Iterator[tuple[Json, SourceLocation]]:
    """Yield the non-empty documents of `text`, the UTF-8 content of the file `name`."""
    converter = YamlConverter()
    for section, line in _split_sections(name, text):
        try:
            yield from _parse_section(name, section, line, converter)
        except ParseError as error:
            hint = next((f"; {hint}" for pattern, hint in _HINTS.items() if re.search(pattern, section)), "")
            raise PluginError(f"{name}:{line + error.line}: {error.problem}{hint}") from None
        except RecursionError:
            raise PluginError(f"{name}:{line}: {TOO_DEEP}") from None


def is_stream(name: str) -> bool:
    return name in (STDIN, HELM_OUTPUT, KUSTOMIZE_OUTPUT) or name.startswith(("/dev/", "/proc/"))


def _split_sections(name: str, text: bytes) -> Iterator[tuple[bytes, int]]:
    """Yield each section of `text` with its first line. Like kubectl, split at `---` before parsing."""
    start, line = 0, 1
    if text.startswith(b"---"):
        text, line = b"\n" + text, 0
    for count, separator in enumerate(_SEPARATOR.finditer(text)):
        if count == MAX_DOCUMENTS:
            raise PluginError(f"{name} holds more than {MAX_DOCUMENTS:,} documents")
        yield text[start : separator.start() + 1], line
        line += text.count(b"\n", start, separator.end())
        if separator[1].strip()[:1] not in (b"", b"#"):
            raise PluginError(f"{name}:{line}: only a comment may follow --- on its line")
        start, line = separator.end() + 1, line + 1
    yield text[start:], line


def _parse_section(
    name: str, text: bytes, line: int, converter: YamlConverter
) -> Iterator[tuple[Json, SourceLocation]]:
    json_error = None
    if _JSON_START.prefixmatch(text):
        try:
            return _locate_json_values(name, text, line, _JSON_VALUES.decode_lines(text))
        except msgspec.DecodeError as error:
            if not (match := _MALFORMED.fullmatch(str(error))):
                raise ParseError("invalid JSON: it is cut off", text.count(b"\n", 0, -1)) from None
            json_error = ParseError(f"invalid JSON: {match[1]}", text.count(b"\n", 0, int(match[2])))
    try:  # kubectl tries bad JSON as YAML too, which allows comments and trailing commas
        value = converter.to_json(text)
    except ParseError as yaml_error:
        raise json_error or yaml_error from None
    # A line of a stream is in no file that the user could open.
    template = _HELM_SOURCE.prefixmatch(text) if is_stream(name) else None
    location = SourceLocation(template[1].decode(errors="replace")) if template else _build_location(name, text, line)
    return iter([] if value == b"null" else [(value, location)])


def _locate_json_values(
    name: str, text: bytes, line: int, values: list[msgspec.Raw]
) -> Iterator[tuple[Json, SourceLocation]]:
    counted = end = 0
    for value in values:
        start = end
        while text[start] in b" \t\r\n":
            start += 1
        line += text.count(b"\n", counted, start)
        counted, end = start, start + len(value)
        yield value, _build_location(name, value, line)


def _build_location(name: str, text: Json, first_line: int) -> SourceLocation:
    @cache
    def get_lines() -> dict[FieldPath, int]:
        # JSON is YAML, but for some escapes and characters that have no bearing on lines.
        return find_field_lines(text if isinstance(text, bytes) else _JSON_ONLY.sub(b"_", bytes(text)))

    def find_line(path: FieldPath) -> int:
        while path and path not in get_lines():
            path = path[:-1]
        return first_line + get_lines().get(path, 0)

    return SourceLocation(name, find_line)
