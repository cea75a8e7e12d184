"""Choose the values that may set a size, a count or a strategy, and give each a unique marker.

Helm does not record which value set a field. A render with the markers shows it.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import Any

from kubectl_quota.model.source_location import FieldPath
from kubectl_quota.sources.helm.chart_files import ChartFiles
from kubectl_quota.sources.helm.values import Values, iterate_fields
from kubectl_quota.sources.manifests.yaml_to_json import find_field_lines

RESOURCE_FIELDS = [(requirement, name) for requirement in ("requests", "limits") for name in ("cpu", "memory")]
COUNT_NAME = re.compile(r"(?i)(?!min)\w*(replicas|replica_?count)|instances|maxSurge|maxUnavailable|parallelism")

_RESOURCES_NAME = re.compile(r"resources|(?!extra|additional|custom)\w+Resources")
_STRATEGY_NAME = re.compile(r"(?i)\w*strategy")
_AMOUNT_NAME = re.compile(r"(?i)cpu|mem|size|storage|disk|capacity|request|limit")
_UNSET_AMOUNT_NAME = re.compile(r"(?i)(requests?|limits?)?(cpu|memory)(requests?|limits?)?|size|storage(size)?")
_AMOUNT = re.compile(r"[0-9.]+([KMGT]i|[mkMGT])")
_VALUE_REFERENCE = re.compile(rb"\.Values((?:\.\w+)+)")
_COMMENTED_KEY = re.compile(r"\s*#+\s*(\w+):(?:\s|$)")
# A mapping with one of these keys configures a pod, so it may take `resources` through `with` or `range`.
_POD_KEYS = {"image", "replicas", "replicaCount", "resourcesPreset", "nodeSelector", "podAnnotations"}
# Templates loop over replica counts, so these markers stay small.
_FIRST_COUNT_MARKER = 23
_FIRST_AMOUNT_MARKER = 7001


def choose_markers(values: Values, charts: Sequence[ChartFiles], conservative: bool) -> dict[FieldPath, int | str]:
    """Return a marker for each candidate key. `conservative` omits counts and guesses, which a chart may reject."""
    keys = [key for key, _ in iterate_fields(values.tree)]
    keys += [*_list_referenced_keys(chart) for chart in charts]
    if not conservative:
        keys += [*_list_commented_keys(chart) for chart in charts]
        keys += [(*key[:-1], "resources") for key in keys if key[-1] in _POD_KEYS]
    markers: dict[FieldPath, int | str] = {}
    counts, amounts = count(_FIRST_COUNT_MARKER), count(_FIRST_AMOUNT_MARKER)
    leaves = dict.fromkeys(leaf for key in dict.fromkeys(keys) for leaf in _expand_key(key, values.get_value(key)))
    for key in filter(values.is_settable, leaves):
        name = str(key[-1])
        if not COUNT_NAME.fullmatch(name):
            markers[key] = f"{next(amounts)}{'m' if 'cpu' in name.lower() else 'Mi'}"
        elif not conservative:
            markers[key] = next(counts)
    # A key that templates use both as a scalar and as a mapping gets only the deeper markers.
    parents = {key[:length] for key in markers for length in range(len(key))}
    return {key: marker for key, marker in markers.items() if key not in parents}


def _expand_key(key: FieldPath, value: Any) -> Iterable[FieldPath]:
    """Return the leaves to mark at or below `key`, whose current value is `value`."""
    name, parent_name = str(key[-1]), str(key[-2:-1] and key[-2])
    if isinstance(value, dict) or value is None:
        children = set(value or ())
        if children <= {"requests", "limits", "claims"} and (children or _RESOURCES_NAME.fullmatch(name)):
            return [(*key, *field) for field in RESOURCE_FIELDS]
        if not children and parent_name == "resources" and name not in ("requests", "limits", "claims"):
            return [(*key, *field) for field in RESOURCE_FIELDS] if value is not None else ()
        if _STRATEGY_NAME.fullmatch(name) and children <= {"type", "rollingUpdate"}:
            return [(*key, "rollingUpdate", field) for field in ("maxSurge", "maxUnavailable")]
    if COUNT_NAME.fullmatch(name):
        # Zero replicas turn a component off, and a PodDisruptionBudget rejects a second bound.
        is_disabled = value in (None, "") if name == "maxUnavailable" else value == 0 and name != "maxSurge"
        return () if is_disabled else [key]
    if value in (None, ""):
        return [key] if _UNSET_AMOUNT_NAME.fullmatch(name) else ()
    is_amount = "cpu" in name.lower() and re.fullmatch(r"[0-9.]+", str(value)) and "utilization" not in name.lower()
    return [key] if is_amount or (_AMOUNT_NAME.search(name) and _AMOUNT.fullmatch(str(value))) else ()


def _list_referenced_keys(chart: ChartFiles) -> Iterator[FieldPath]:
    """Yield each key that the templates of `chart` name, and its ancestors."""
    for reference in dict.fromkeys(_VALUE_REFERENCE.findall(chart.templates)):
        names = tuple(reference.decode().split(".")[1:])
        prefix = () if names[0] == "global" else chart.prefix
        yield from ((*prefix, *names[: length + 1]) for length in range(len(names)))


def _list_commented_keys(chart: ChartFiles) -> Iterator[FieldPath]:
    """Yield each key that the defaults of `chart` have as a comment, under every mapping that may hold it."""
    keys_by_line = {line: key for key, line in find_field_lines(chart.values_file).items()}
    key_lines = sorted(keys_by_line)
    for line, text in enumerate(chart.values_file.decode(errors="replace").split("\n")):
        match = _COMMENTED_KEY.prefixmatch(text)
        if match and any(name.fullmatch(match[1]) for name in (_RESOURCES_NAME, _STRATEGY_NAME, COUNT_NAME)):
            index = bisect_right(key_lines, line)
            previous_key = keys_by_line[key_lines[index - 1]] if index else ()
            # A comment is seldom indented less than the key that it stands for.
            max_depth = (len(text) - len(text.lstrip("# "))) // 2
            depths = range(min(max_depth, len(previous_key)) + 1)
            yield from ((*chart.prefix, *previous_key[:depth], match[1]) for depth in depths)
