"""Build a kustomization, and trace its objects to the files that define them."""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from kubectl_quota.errors import PluginError
from kubectl_quota.model.source_location import FieldPath, SourceLocation
from kubectl_quota.sources.manifests.document_splitter import KUSTOMIZATION_FILES, convert_to_utf8, split_documents

_ORIGIN_PATH = re.compile(rb"(?m)(^ +config\.kubernetes\.io/origin: \|\n +path: )(\.\./.*)")


def build_kustomization(directory: str) -> bytes:
    """Return the output of `kubectl kustomize`, with each object's origin file if `directory` is local."""
    client = shutil.which("kubectl") or shutil.which("oc")
    if not client:
        raise PluginError("-k needs kubectl or oc on the PATH")
    # The plain build also serves a remote URL, and words any error in the user's own paths.
    with suppress(PluginError, OSError, ValueError):
        return _build_with_origins(client, directory)
    return _run_kustomize(client, directory)


def locate_origin(origin: str, fields: dict[str, Any], subject: str) -> SourceLocation | None:
    """Return the location of the object `fields`, whose origin annotation is `origin`."""
    if not (match := re.fullmatch(r"path: (.*)\n", origin)):  # a generator or a remote base
        return None
    file = match[1]

    @cache
    def list_definitions() -> list[tuple[Any, SourceLocation]]:
        with suppress(PluginError, OSError):
            # An overlay may add a prefix or a suffix to the name.
            definitions = [
                (base, location)
                for base, location in _read_documents(Path(file))
                if base.get("kind") == fields["kind"] and _get_name(base) in _get_name(fields)
            ]
            return sorted(definitions, key=lambda definition: -len(_get_name(definition[0])))
        return []

    def find_origin(path: FieldPath) -> SourceLocation | None:
        for base, location in list_definitions()[:1]:
            base_path, is_unchanged = _follow_path(fields, base, path)
            if is_unchanged or not path:
                return location.join_path(*base_path)
            return SourceLocation(file, subject=f"a patch of {subject}")
        return None

    return SourceLocation(file, subject=subject, find_origin=find_origin)


def _build_with_origins(client: str, directory: str) -> bytes:
    """Build through a temporary kustomization that asks for origins, so that no file of the user's changes."""
    paths = (Path(directory, name) for name in KUSTOMIZATION_FILES)
    original = next((fields for path in paths for fields, _ in _read_documents(path)), None)
    if not original or original.get("kind") == "Component":
        return _run_kustomize(client, directory)
    with tempfile.TemporaryDirectory() as temporary_directory:
        root = os.path.realpath(temporary_directory)
        wrapper = {
            "resources": [os.path.relpath(os.path.realpath(directory), root)],  # kustomize refuses an absolute path
            "buildMetadata": [*{"originAnnotations", *(original.get("buildMetadata") or ())}],
            "sortOptions": original.get("sortOptions"),  # only the top kustomization's counts
        }
        Path(root, KUSTOMIZATION_FILES[0]).write_bytes(msgspec.json.encode(wrapper))
        output = _run_kustomize(client, root)

    def rebase_path(match: re.Match[bytes]) -> bytes:
        path = os.path.normpath(os.path.join(root, os.fsdecode(match[2])))
        return match[1] + os.fsencode(path if os.path.isabs(directory) else os.path.relpath(path))

    return _ORIGIN_PATH.sub(rebase_path, output)


def _run_kustomize(client: str, directory: str) -> bytes:
    try:
        process = subprocess.run([client, "kustomize", "--", directory], capture_output=True, stdin=subprocess.DEVNULL)
    except OSError as error:
        raise PluginError(f"cannot run {client}: {error.strerror}") from None
    if process.returncode:
        # Past its first words, the message can quote a Secret's values.
        message_prefix = re.split(rb"[^A-Za-z ]", process.stderr.partition(b"error: ")[2])[0].decode().strip()
        command = shlex.join([Path(client).stem, "kustomize", directory])
        raise PluginError(f"kustomize {directory}: {message_prefix or 'failed'}...; `{command}` tells the rest")
    return process.stdout


def _read_documents(path: Path) -> Iterator[tuple[dict[str, Any], SourceLocation]]:
    for json, location in split_documents(str(path), convert_to_utf8(path.read_bytes())) if path.is_file() else ():
        if isinstance(fields := msgspec.json.decode(json), dict):
            yield fields, location


def _get_name(fields: dict[str, Any]) -> str:
    match fields:
        case {"metadata": {"name": str(name)}} | {"name": str(name)}:
            return name
    return ""


def _follow_path(built: Any, base: Any, path: FieldPath) -> tuple[FieldPath, bool]:
    """Return the path in `base` of the field at `path` in `built`, and whether both have the same value."""
    base_path: list[str | int] = []
    for key in path:
        if isinstance(key, int) and isinstance(built, list) and isinstance(base, list):
            built = built[key]  # a patch can reorder containers, so match them by name
            index = next((index for index, item in enumerate(base) if _get_name(item) == _get_name(built)), None)
            base, key = (None, key) if index is None else (base[index], index)
        else:
            built, base = (value.get(key) if isinstance(value, dict) else None for value in (built, base))
        base_path.append(key)
    return tuple(base_path), built == base
