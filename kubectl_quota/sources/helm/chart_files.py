"""The default values and template text of a chart and its subcharts."""

import io
import os
import tarfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from kubectl_quota.errors import PluginError
from kubectl_quota.model.source_location import FieldPath, get_field
from kubectl_quota.sources.helm.values import Values, iterate_fields, parse_values_file

type _Files = dict[str, bytes]


class ChartFiles(NamedTuple):
    prefix: FieldPath
    """The key of a subchart's values in those of the top chart."""
    directory: str
    """The path to print for its files."""
    values_file: bytes
    templates: bytes
    has_schema: bool


def read_chart(path: str, name: str) -> list[ChartFiles]:
    """Return the chart at `path`, which the user calls `name`, after its subcharts, whose values it overrides."""
    try:
        files = _read_directory(Path(path)) if os.path.isdir(path) else _read_archive(Path(path).read_bytes())
        return list(_list_charts(files, (), name))
    except (OSError, tarfile.TarError) as error:
        raise PluginError(f"cannot read the chart {name}: {error}") from None


def _read_directory(root: Path) -> _Files:
    paths = [*root.glob("*.yaml"), *root.glob("*.json")]
    paths += [*path for path in (root.glob(f"{name}/**", recurse_symlinks=True) for name in ("templates", "charts"))]
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in paths if path.is_file()}


def _read_archive(content: bytes) -> _Files:
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        streams = ((member.name, archive.extractfile(member)) for member in archive if member.isfile())
        return {name.partition("/")[2]: stream.read() for name, stream in streams if stream}


def _list_charts(files: _Files, prefix: FieldPath, directory: str) -> Iterator[ChartFiles]:
    subcharts: dict[str, _Files] = defaultdict(dict)
    for path, content in files.items():
        match path.split("/", 2):
            case ["charts", entry] if entry.endswith(".tgz"):
                subcharts[entry] = _read_archive(content)
            case ["charts", entry, inner_path]:
                subcharts[entry][inner_path] = content
    metadata = _read_metadata(files)
    dependencies = [value for path, value in iterate_fields(metadata.get("dependencies")) if len(path) == 1]
    for entry, subchart in subcharts.items():
        name = _read_metadata(subchart).get("name", entry)
        aliases = [get_field(item, ("alias",)) or name for item in dependencies if get_field(item, ("name",)) == name]
        for alias in aliases or [name]:
            yield from _list_charts(subchart, (*prefix, alias), os.path.join(directory, "charts", entry))
    templates = b"\n".join(content for path, content in files.items() if path.startswith("templates/"))
    yield ChartFiles(prefix, directory, files.get("values.yaml", b""), templates, "values.schema.json" in files)


def _read_metadata(files: _Files) -> dict[str, Any]:
    """Return Chart.yaml, with the dependencies that a v1 chart keeps in requirements.yaml."""
    names = ("Chart.yaml", "requirements.yaml")
    return Values([*parse_values_file(name, files.get(name, b"")) for name in names]).tree
