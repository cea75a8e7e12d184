"""The Helm value that sets each rendered field."""

import os.path
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import replace
from functools import partial
from typing import Any, NamedTuple

import msgspec

from kubectl_quota.errors import PluginError
from kubectl_quota.findings.fix import FieldEdit
from kubectl_quota.helm.markers import COUNT_NAME, RESOURCE_FIELDS, choose_markers
from kubectl_quota.helm.rendering import render_manifests
from kubectl_quota.model.manifest import ManifestSet
from kubectl_quota.model.metadata import ObjectReference
from kubectl_quota.model.source_location import FieldPath, SourceLocation, get_field
from kubectl_quota.sources.helm.process import HelmError, detect_helm_version
from kubectl_quota.sources.helm.renderer import ChartRenderer
from kubectl_quota.sources.helm.values import Values, format_key, iterate_fields
from kubectl_quota.sources.manifests.document_splitter import HELM_OUTPUT, split_documents

type _Position = tuple[str, str, int]
"""A template, a kind and an index. They identify an object across renders, where a random name does not."""
type _Field = tuple[_Position, FieldPath]


class EditedRender(NamedTuple):
    assignments: dict[FieldPath, str]
    flags: tuple[tuple[str, str], ...]
    manifest_set: ManifestSet

    def format_values(self) -> dict[str, str]:
        return {format_key(key): value for key, value in self.assignments.items()}


class ValueMap:
    def __init__(self, manifest_set: ManifestSet, values: Values, keys: Mapping[_Field, FieldPath]) -> None:
        self._manifest_set, self._values, self._keys = manifest_set, values, keys
        self._objects = _index_manifests(manifest_set)
        refs = (manifest.object.ref for manifest in manifest_set.manifests)
        self._positions = dict(zip(refs, self._objects, strict=True))
        # A `resources` value that is copied whole also sets the resources that had no marker.
        self._blocks = {
            (position, path[:-2]): key[:-2]
            for (position, path), key in keys.items()
            if path[-2:] == key[-2:] and key[-2:] in RESOURCE_FIELDS
        }

    def is_rendered(self, ref: ObjectReference) -> bool:
        return ref in self._positions

    def is_editable(self, ref: ObjectReference, path: FieldPath) -> bool:
        """Return whether a value sets the field `path` of `ref`, or the chart does not render `ref` at all."""
        return not self.is_rendered(ref) or self._find_key(ref, path) is not None

    def translate_edits(self, edits: Iterable[FieldEdit]) -> dict[FieldPath, str] | None:
        """Return the values that make `edits`, or None if the chart cannot express them."""
        assignments: dict[FieldPath, str] = {}
        preserved: dict[FieldPath, str] = {}
        for ref, path, value in edits:
            key, text = self._find_key(ref, path), _format_value(path, value)
            if key is None or assignments.setdefault(key, text) != text:
                return None
            preserved |= self._list_preset_values(ref, path[:-2])
        return assignments | {key: text for key, text in preserved.items() if key not in assignments}

    def has_edits(self, manifest_set: ManifestSet, edits: Iterable[FieldEdit]) -> bool:
        """Return whether `manifest_set`, another render of the chart, contains `edits`."""
        objects = _index_manifests(manifest_set)
        return all(
            _format_value(path, get_field(objects.get(self._positions[ref]), path)) == _format_value(path, value)
            for ref, path, value in edits
        )

    def list_affected_objects(self, keys: Iterable[FieldPath]) -> list[ObjectReference]:
        """Return the objects that have a field that one of `keys` sets."""
        keys = set(keys)
        positions = {position for (position, _), key in self._keys.items() if key in keys}
        return [ref for ref, position in self._positions.items() if position in positions]

    def locate_manifests(self) -> ManifestSet:
        """Return the manifests with each field located at the value that sets it."""
        manifests = [
            replace(item, location=replace(item.location, find_origin=partial(self.locate_field, item.object.ref)))
            for item in self._manifest_set.manifests
        ]
        return replace(self._manifest_set, manifests=manifests)

    def locate_field(self, ref: ObjectReference, path: FieldPath) -> SourceLocation | None:
        """Return the file and line, or the flag, that sets the field `path` of `ref` today."""
        key, value = self._find_key(ref, path), get_field(self._objects[self._positions[ref]], path)
        if key is None or value is None:
            return None
        if str(self._values.get_value(key)) != str(value):  # a preset, a template's default or a values URL
            key = (*key[:-3], "resourcesPreset")
            if not self._list_preset_values(ref, path[:-2]) or not self._values.get_value(key):
                return None
        location = self._values.locate_key(key)
        return location and replace(location, subject=format_key(key))

    def _find_key(self, ref: ObjectReference, path: FieldPath) -> FieldPath | None:
        position = self._positions[ref]
        block = self._blocks.get((position, path[:-2]))
        return self._keys.get((position, path), None if block is None else (*block, *path[-2:]))

    def _list_preset_values(self, ref: ObjectReference, path: FieldPath) -> dict[FieldPath, str]:
        """Return the amounts at `path` if its value is empty: setting one amount would discard the chart's preset."""
        position = self._positions[ref]
        block = self._blocks.get((position, path))
        if block is None or self._values.get_value(block):
            return {}
        fields = iterate_fields(get_field(self._objects[position], path))
        return {
            (*block, *field): _format_value(field, amount)
            for field, amount in fields
            if len(field) == 2 and field[0] in ("requests", "limits")
        }


def build_value_map(renderer: ChartRenderer, manifest_set: ManifestSet) -> ValueMap:
    """Render with markers, at most twice, and return the values behind the fields of `manifest_set`."""
    has_schema = any(files.has_schema for files in renderer.chart_files)
    flags = ["--skip-schema-validation"] if has_schema and detect_helm_version() >= (3, 16) else []
    for conservative in (False, True):
        markers = choose_markers(renderer.values, renderer.chart_files, conservative)
        try:
            output = renderer.render_manifests([*flags, *map("=".join, _format_set_flags(renderer.values, markers))])
        except HelmError:
            continue
        return ValueMap(manifest_set, renderer.values, dict(_find_markers(output, markers)))
    return ValueMap(manifest_set, renderer.values, {})


def render_edits(renderer: ChartRenderer, value_map: ValueMap, edits: Sequence[FieldEdit]) -> EditedRender | None:
    """Render with the values that make `edits`. Return None if there are none, or they do not have that effect."""
    if not (assignments := value_map.translate_edits(edits)):
        return None
    flags = tuple(_format_set_flags(renderer.values, assignments))
    try:
        manifest_set = render_manifests(renderer, flags)
    except PluginError:  # such as a schema that rejects the value
        return None
    return EditedRender(assignments, flags, manifest_set) if value_map.has_edits(manifest_set, edits) else None


def _format_set_flags(values: Values, assignments: Mapping[FieldPath, int | str]) -> Iterator[tuple[str, str]]:
    """Yield the flag and argument for each of `assignments`. Only --set-string overrides a --set-string."""
    for key, value in assignments.items():
        layer = values.find_layer(key)
        flag = "--set-string" if layer and layer.flag == "--set-string" else "--set"
        yield flag, f"{format_key(key)}={value}"


def _find_markers(output: bytes, markers: Mapping[FieldPath, int | str]) -> Iterator[tuple[_Field, FieldPath]]:
    """Yield each field of `output` that equals a marker. Markers can make an object invalid, so none is validated."""
    keys = {str(marker): key for key, marker in markers.items()}
    documents = ((location.file, msgspec.json.decode(json)) for json, location in split_documents(HELM_OUTPUT, output))
    objects = (
        (file, obj)
        for file, document in documents
        for obj in (get_field(document, ("items",)) or [document])
        if isinstance(obj, dict)
    )
    for position, obj in _index_objects(objects).items():
        for path, value in iterate_fields(obj.get("spec"), ("spec",)):
            key = keys.get(str(value)) if isinstance(value, int | str) else None
            if key and (isinstance(markers[key], str) or COUNT_NAME.fullmatch(str(path[-1]))):
                yield (position, path), key


def _index_manifests(manifest_set: ManifestSet) -> dict[_Position, Any]:
    return _index_objects((item.location.file, msgspec.json.decode(item.json)) for item in manifest_set.manifests)


def _index_objects(objects: Iterable[tuple[str, dict[str, Any]]]) -> dict[_Position, Any]:
    counts: Counter[tuple[str, str]] = Counter()
    indexed = {}
    for file, obj in objects:
        group = os.path.basename(file), str(obj.get("kind"))
        counts[group] += 1
        indexed[*group, counts[group]] = obj
    return indexed


def _format_value(path: FieldPath, value: Any) -> str:
    """Return `value` for --set, which would turn a whole number of CPUs into an integer that a schema rejects."""
    text = str(value)
    return f"{int(text) * 1000}m" if path[-1] == "cpu" and text.isdecimal() else text
