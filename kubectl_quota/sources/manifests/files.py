"""Find and read the files that -f, -k and --snapshot name."""

import glob
import io
import logging
import os
import re
from base64 import b64encode
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO
from urllib.parse import unquote_to_bytes
lazy from http.client import HTTPException
lazy from urllib.error import HTTPError, URLError
lazy from urllib.request import Request, urlopen

from kubectl_quota.errors import PluginError
from kubectl_quota.sources.manifests.document_splitter import KUSTOMIZE_OUTPUT, STDIN, convert_to_utf8
from kubectl_quota.sources.manifests.yaml_to_json import MIB
lazy from kubectl_quota.sources.manifests.kustomize import build_kustomization

MAX_MANIFEST_BYTES = 64 * MIB
MAX_DUMP_BYTES = 2048 * MIB
MAX_PASTED_BYTES = 256 * MIB
URL_TIMEOUT_SECONDS = 30

_EXTENSIONS = (".json", ".yaml", ".yml")
_URL = re.compile(r"(https?://)(?:([^/?#]*)@)?(.*)", re.DOTALL)
_INSPECT_OBJECT_DIRECTORIES = {"namespaces", "cluster-scoped-resources"}

log = logging.getLogger(__name__)


def read_manifest_files(
    filenames: Sequence[str], recursive: bool, kustomize: str | None
) -> Iterator[tuple[str, bytes]]:
    """Yield the name and content of `filenames` or of the `kustomize` build, in kubectl's order."""
    if kustomize is not None:
        if filenames or recursive:
            raise PluginError("-k cannot be combined with -f or -R")
        yield KUSTOMIZE_OUTPUT, build_kustomization(kustomize)
    filenames = [*_expand_filename(argument) for argument in filenames]
    if filenames.count("-") > 1:
        raise PluginError("-f - can be given only once")
    for filename in filenames:
        if filename.startswith(("http://", "https://")):
            yield _download_url(filename)
        elif filename != "-" and os.path.isdir(filename):
            files = list(_walk_directory(Path(filename), recursive))
            if not files:
                hint = "" if recursive else "; -R looks in its directories too"
                raise PluginError(f"{filename} holds no .json, .yaml or .yml file{hint}")
            yield from (read_manifest_file(str(file)) for file in files)
        else:
            yield read_manifest_file(filename)


def read_manifest_file(filename: str) -> tuple[str, bytes]:
    """Return the name and content of `filename`, which is "-" for stdin."""
    return _read_file(filename, MAX_MANIFEST_BYTES)


def _expand_filename(argument: str) -> list[str]:
    """Return the filenames in `argument`. As in kubectl, commas separate them and each may be a glob."""
    if os.path.lexists(argument) or _URL.prefixmatch(argument):
        return [argument]
    names = argument.split(",")
    return [filename for name in names for filename in sorted(glob.glob(name)) or [name]]


def read_dump_files(path: str) -> Iterator[tuple[str, bytes]]:
    """Yield the name and content of the dump at `path`, or of every dump in that directory."""
    if path == "-" or not os.path.isdir(path):
        yield _read_file(path, MAX_DUMP_BYTES)
        return
    found = False
    for file in _walk_directory(Path(path), recursive=True):
        if _is_diagnostic(file.relative_to(path), Path(path)):
            continue
        name, data = _read_file(str(file), MAX_DUMP_BYTES)
        if b"apiVersion" in data or b"apiVersion" in convert_to_utf8(data):
            found = True
            yield name, data
        else:
            log.warning("skipped %s, which holds no Kubernetes object", name)
    if not found:
        raise PluginError(f"{path} holds no .json, .yaml or .yml file with Kubernetes objects")


def read_pasted_text() -> str:
    """Return stdin as text, with a prompt if it is a terminal."""
    if os.isatty(0):
        log.warning("reading from the terminal: paste the error, then press Ctrl-D")
    with open(0, "rb", closefd=False) as stream:
        return convert_to_utf8(_read_at_most(STDIN, stream, MAX_PASTED_BYTES)).decode()


def _is_diagnostic(file: Path, root: Path) -> bool:
    """Return whether `file` is output of `oc adm inspect` or must-gather under `root` that holds no objects."""
    inspected = any((root / directory / "event-filter.html").exists() for directory in file.parents)
    return file.name.startswith("aggregated-discovery") or (
        inspected and _INSPECT_OBJECT_DIRECTORIES.isdisjoint(file.parts)
    )


def _walk_directory(directory: Path, recursive: bool) -> Iterator[Path]:
    try:
        entries = sorted(os.scandir(directory), key=lambda entry: entry.name)
    except OSError as error:
        raise PluginError(f"cannot read {directory}: {error.strerror}") from None
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from _walk_directory(directory / entry.name, recursive) if recursive else ()
        elif entry.name.endswith(_EXTENSIONS):
            yield directory / entry.name


def _read_file(filename: str, limit: int) -> tuple[str, bytes]:
    name = STDIN if filename == "-" else filename
    try:
        with open(0 if filename == "-" else filename, "rb", closefd=filename != "-") as stream:
            if stream.isatty():
                raise PluginError(f"{name} is a terminal; pipe the input in, or name a file")
            return name, _read_at_most(name, stream, limit)
    except OSError as error:
        raise PluginError(f"cannot read {name}: {error.strerror}") from None


def _read_at_most(name: str, stream: IO[bytes], limit: int) -> bytes:
    content = io.BytesIO()
    while block := stream.read(MIB):
        content.write(block)
        if content.tell() > limit:
            raise PluginError(f"{name} is larger than {limit // MIB} MiB")
    return content.getvalue()


def _download_url(url: str) -> tuple[str, bytes]:
    scheme, userinfo, address = _URL.split(url)[1:4]
    name = scheme + re.split("[?#]", address)[0]
    try:
        request = Request(scheme + address)
        if userinfo:
            credentials = b64encode(unquote_to_bytes(userinfo if ":" in userinfo else userinfo + ":"))
            request.add_unredirected_header("Authorization", f"Basic {credentials.decode()}")
        with urlopen(request, timeout=URL_TIMEOUT_SECONDS) as response:
            content = _read_at_most(name, response, MAX_MANIFEST_BYTES)
            if not response.length:
                return name, content
        reason = "the reply was cut off"
    except HTTPError as error:
        reason = f"HTTP {error.code}"
    except OSError as error:
        reason = str(error.reason if isinstance(error, URLError) else error)
    except HTTPException, ValueError:  # their text can hold the whole URL
        reason = "the URL or the reply is malformed"
    raise PluginError(f"cannot read {name}: {reason}")
