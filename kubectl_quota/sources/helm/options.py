"""A chart and the Helm flags that decide what it renders."""

import os.path
from collections.abc import Sequence
from typing import NamedTuple
lazy import csv

from kubectl_quota.errors import PluginError
lazy from kubectl_quota.sources.manifests.document_splitter import is_stream
lazy from kubectl_quota.sources.manifests.files import read_manifest_file

# Helm applies them in this order, whatever their order on the command line.
SET_FLAGS = ("--set-json", "--set", "--set-string", "--set-file", "--set-literal")
DOWNLOAD_FLAGS = (
    "--version",
    "--repo",
    "--username",
    "--password",
    "--ca-file",
    "--cert-file",
    "--key-file",
    "--keyring",
)
DOWNLOAD_SWITCHES = ("--devel", "--verify", "--plain-http", "--pass-credentials", "--insecure-skip-tls-verify")
RENDER_FLAGS = ("--kube-version", "--api-versions", "--post-renderer", "--post-renderer-args")
RENDER_SWITCHES = ("--is-upgrade", "--no-hooks", "--dependency-update", "--enable-dns", "--skip-schema-validation")
REUSE_SWITCHES = ("--reuse-values", "--reset-then-reuse-values", "--reset-values")
VALUE_FLAGS = ("--values", *SET_FLAGS, *DOWNLOAD_FLAGS, *RENDER_FLAGS)
SWITCHES = (*DOWNLOAD_SWITCHES, *RENDER_SWITCHES, *REUSE_SWITCHES, "--create-namespace")


class ValuesFile(NamedTuple):
    name: str
    content: bytes | None = None
    """That of a stream, which can be read only once. Helm reads a regular file or a URL itself."""


class Chart:
    def __init__(self, reference: str, release: str, flags: Sequence[str] = ()) -> None:
        """`reference` is a path, `repository/name` or a URL. Each of `flags` is one word: `--values=prod.yaml`."""
        self.reference, self.release, self.flags = reference, release, flags
        # An allowlist, since flags such as --output-dir write Secrets to disk and others reach the cluster.
        for name, separator, _ in (flag.partition("=") for flag in self.flags):
            if not (name in VALUE_FLAGS and separator) and not (name in SWITCHES and not separator):
                raise PluginError(
                    f"a Helm flag must be one of {', '.join(SWITCHES)}, or FLAG=VALUE for {', '.join(VALUE_FLAGS)}"
                )
        names = [*next(csv.reader([argument]), ()) for argument in self.get_arguments("--values")]
        self.values_files = list(map(_open_values_file, names))

    def select_flags(self, *names: str) -> list[str]:
        return [flag for flag in self.flags if flag.partition("=")[0] in names]

    def get_arguments(self, name: str) -> list[str]:
        """Return the value of each use of the flag `name`."""
        return [flag.partition("=")[2] for flag in self.select_flags(name)]


def _open_values_file(name: str) -> ValuesFile:
    is_pipe = os.path.exists(name) and (is_stream(name) or not os.path.isfile(name))
    return ValuesFile(*read_manifest_file(name)) if name == "-" or is_pipe else ValuesFile(name)
