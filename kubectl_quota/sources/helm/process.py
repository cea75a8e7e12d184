"""Run `helm` with an argument list and in-memory input."""

import logging
import os
import re
import shutil
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress

from kubectl_quota.errors import PluginError

log = logging.getLogger(__name__)


class HelmError(PluginError):
    """Helm failed. Its message can quote a value, so the caller redacts it."""


def run_helm(
    arguments: Sequence[str], values_files: Sequence[str | bytes] = (), environment: Mapping[str, str] | None = None
) -> bytes:
    """Return the stdout of `helm`. Each of `values_files` is a path, or content that must not reach the disk."""
    # Helm names itself in HELM_BIN when it runs a plugin.
    if not (executable := shutil.which(os.environ.get("HELM_BIN") or "helm")):
        raise PluginError("--chart needs helm on the PATH")
    command, stdin, descriptors = [executable, arguments[0]], None, []
    with ExitStack() as stack:
        for values_file in values_files:
            if isinstance(values_file, str):
                command.append('--values="' + values_file.replace('"', '""') + '"')  # the flag is parsed as CSV
            elif stdin is None:
                stdin = values_file
                command.append("--values=-")
            else:
                descriptors.append(_open_pipe(values_file))
                stack.callback(os.close, descriptors[-1])
                command.append(f"--values=/dev/fd/{descriptors[-1]}")
        log.debug("helm %s", arguments[0])
        try:
            process = subprocess.run(
                [*command, *arguments[1:]],
                input=stdin or b"",
                capture_output=True,
                pass_fds=descriptors,
                env={**os.environ, **(environment or {}), "HELM_DEBUG": "false"},
            )
        except OSError as error:
            raise PluginError(f"cannot run {executable}: {error.strerror}") from None
    if process.returncode:
        message = process.stderr.decode(errors="replace").partition("Error: ")[2]
        message = re.sub(r"\s*Use --debug flag to render out invalid YAML", "", message)
        raise HelmError(message.strip() or f"helm exited with code {process.returncode}")
    return process.stdout


def detect_helm_version() -> tuple[int, ...]:
    """Return the major and minor version of `helm`."""
    return tuple(map(int, re.findall(rb"\d+", run_helm(["version", "--short"]))[:2]))


def _open_pipe(content: bytes) -> int:
    """Return a file descriptor from which `content` can be read once."""
    reader, writer = os.pipe()

    def write_content() -> None:
        with suppress(BrokenPipeError), open(writer, "wb") as stream:
            stream.write(content)

    threading.Thread(target=write_content, daemon=True).start()
    return reader
