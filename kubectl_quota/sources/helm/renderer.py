"""Render one chart repeatedly with the same inputs."""

import os
import re
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from kubectl_quota.errors import PluginError
from kubectl_quota.model.source_location import SourceLocation
from kubectl_quota.sources.helm.chart_files import ChartFiles, read_chart
from kubectl_quota.sources.helm.options import (
    DOWNLOAD_FLAGS,
    DOWNLOAD_SWITCHES,
    RENDER_FLAGS,
    RENDER_SWITCHES,
    SET_FLAGS,
    Chart,
    ValuesFile,
)
from kubectl_quota.sources.helm.process import HelmError, run_helm
from kubectl_quota.sources.helm.values import Values, ValuesLayer, parse_set_flag, parse_values_file
from kubectl_quota.sources.manifests.files import read_manifest_file

REUSED_VALUES = "the installed release"
_MIN_REDACTED_LENGTH = 4


class Capabilities(NamedTuple):
    """What `helm upgrade` would learn from the cluster."""

    namespace: str
    server_version: str = ""
    api_versions: Collection[str] = ()
    is_upgrade: bool = False
    creates_namespace: bool = False


@contextmanager
def open_chart(chart: Chart) -> Iterator[str]:
    """Yield the local path of `chart`. A remote one is downloaded once, so that every render has the same version."""
    is_local = os.path.exists(chart.reference) and not chart.select_flags("--repo")
    if is_local or os.path.isabs(chart.reference) or chart.reference.startswith("."):
        yield chart.reference
        return
    with tempfile.TemporaryDirectory() as directory:
        flags = chart.select_flags(*DOWNLOAD_FLAGS, *DOWNLOAD_SWITCHES)
        try:
            run_helm(["pull", f"--destination={directory}", *flags, "--", chart.reference])
        except HelmError as error:
            message = re.sub(r"(?<=://)[^/\s]*@|\?[^\s\"]+", "", str(error))  # a URL's credentials and query
            raise PluginError(f"the chart is not a local path, and helm cannot download it: {message}") from None
        yield str(next(Path(directory).glob("*.tgz")))


class ChartRenderer:
    def __init__(self, chart: Chart, path: str, capabilities: Capabilities) -> None:
        self.chart, self.path, self.capabilities = chart, path, capabilities
        self.render_count = 0
        self._values_files = [*chart.values_files]

    @cached_property
    def chart_files(self) -> list[ChartFiles]:
        is_downloaded = self.path != self.chart.reference
        return read_chart(self.path, os.path.basename(self.path) if is_downloaded else os.path.normpath(self.path))

    @cached_property
    def values(self) -> Values:
        defaults = [
            layer._replace(prefix=files.prefix, is_default=True)
            for files in self.chart_files
            for layer in parse_values_file(os.path.join(files.directory, "values.yaml"), files.values_file)
        ]
        return Values([*defaults, *self._parse_user_values()])

    @property
    def has_user_values(self) -> bool:
        return bool(self._values_files or self.chart.select_flags(*SET_FLAGS))

    def reuse_values(self, values: dict[str, Any]) -> None:
        """Render with `values`, those of the installed release, beneath the user's."""
        self._values_files.insert(0, ValuesFile(REUSED_VALUES, msgspec.json.encode(values)))

    def render_manifests(self, extra_flags: Sequence[str] = ()) -> bytes:
        """Return the output of `helm template`, with `extra_flags` after the user's flags."""
        namespace, server_version, api_versions, is_upgrade, _ = self.capabilities
        flags = [f"--namespace={namespace}", *["--is-upgrade"] * is_upgrade]
        flags += [f"--kube-version={server_version}"] * bool(server_version)
        flags += [f"--api-versions={version}" for version in sorted(api_versions)]
        # An update of the dependencies is needed once, and `capabilities` decides --is-upgrade.
        omitted = {"--is-upgrade", *["--dependency-update"] * bool(self.render_count)}
        flags += self.chart.select_flags(*{*SET_FLAGS, *RENDER_FLAGS, *RENDER_SWITCHES} - omitted)
        values_files = [name if content is None else content for name, content in self._values_files]
        self.render_count += 1
        try:
            return run_helm(["template", *flags, *extra_flags, "--", self.chart.release, self.path], values_files)
        except HelmError as error:
            raise HelmError(f"the chart does not render: {self._redact_values(str(error))}") from None

    def _parse_user_values(self) -> Iterator[ValuesLayer]:
        for name, content in self._values_files:
            if content is None and os.path.isfile(name):
                content = read_manifest_file(name)[1]
            for layer in parse_values_file(name, content or b""):
                is_reused = name == REUSED_VALUES
                yield layer._replace(location=SourceLocation(name), is_default=True) if is_reused else layer
        for flag in SET_FLAGS:
            yield from (parse_set_flag(flag, argument) for argument in self.chart.get_arguments(flag))

    def _redact_values(self, message: str) -> str:
        """Return `message` on one line, without the user's values, any of which may be a password."""
        secrets = {
            value for layer in self._parse_user_values() for value in layer.leaves.values() if type(value) is str
        }
        for argument in self.chart.select_flags(*SET_FLAGS):  # Helm takes the text after a comma for a key
            secrets.update(part.partition("=")[2] or part for part in argument.partition("=")[2].split(","))
        secrets |= {*secret.splitlines() for secret in secrets}
        for secret in sorted(secrets, key=len, reverse=True):
            if len(secret.strip()) >= _MIN_REDACTED_LENGTH:
                message = re.sub(rf"(?<![\w/]){re.escape(secret.strip())}(?![\w/])", "***", message)
        return " ".join(message.split())
