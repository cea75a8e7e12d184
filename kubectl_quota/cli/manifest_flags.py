"""The flags that name manifests: files, a kustomization or a Helm chart."""

from typing import Annotated

from kubectl_quota import api
from kubectl_quota.cli.flag_groups import FlagGroup, declare_flag
from kubectl_quota.cli.flags import Flag, RepeatedFlag
from kubectl_quota.errors import PluginError
lazy from kubectl_quota.model.manifest import ManifestSet


class ChartFlags(FlagGroup, frozen=True):
    chart: Annotated[Flag, declare_flag("--chart CHART", "A Helm chart to render, as --release.")] = None
    values_files: Annotated[RepeatedFlag, declare_flag("--values PATH", "A values file for --chart; repeatable.")] = (
        None
    )
    set_values: Annotated[RepeatedFlag, declare_flag("--set KEY=VALUE", "A value for --chart; repeatable.")] = None
    set_strings: Annotated[RepeatedFlag, declare_flag("--set-string KEY=VALUE", "Like --set, always as a string.")] = (
        None
    )
    version: Annotated[Flag, declare_flag("--version VERSION", "The version of --chart.")] = None
    reuse_values: Annotated[
        bool, declare_flag("--reuse-values", "Start from the installed values; Helm reads the release's Secret.")
    ] = False
    helm_flags: Annotated[
        RepeatedFlag, declare_flag("--helm-flag FLAG", "Another Helm flag, as in --helm-flag=--repo=URL; repeatable.")
    ] = None

    def build_chart(self, release: str | None) -> api.Chart | None:
        """Return the chart that the flags name, as `release`."""
        arguments = {"--values": self.values_files, "--set": self.set_values, "--set-string": self.set_strings}
        flags = [f"{name}={value}" for name, values in arguments.items() for value in values or ()]
        flags += [f"--version={self.version}"] * bool(self.version) + ["--reuse-values"] * self.reuse_values
        flags += self.helm_flags or ()
        if self.chart is None:
            if flags:
                raise PluginError(
                    "--values, --set, --set-string, --version, --reuse-values and --helm-flag need --chart"
                )
            return None
        if not self.chart or not release:
            raise PluginError("--chart needs a chart, and the release's name in --release")
        return api.Chart(self.chart, release, flags)


class FileFlags(FlagGroup, frozen=True):
    filenames: Annotated[
        RepeatedFlag, declare_flag("--filename -f PATH", "A file, directory or URL, or - for stdin; repeatable.")
    ] = None
    recursive: Annotated[bool, declare_flag("--recursive -R", "Read the directories of -f recursively.")] = False
    kustomize: Annotated[Flag, declare_flag("--kustomize -k DIR", "A kustomization directory.")] = None


def load_proposal(files: FileFlags, chart_flags: ChartFlags, release: str | None) -> ManifestSet | api.Chart:
    """Return the chart of `chart_flags` as `release`, or else the manifests of `files`."""
    if chart_flags.chart is not None and (files.filenames or files.kustomize is not None):
        raise PluginError("--chart cannot be combined with -f or -k; give a values file with --values")
    return chart_flags.build_chart(release) or api.load_manifests(
        *files.filenames or (), recursive=files.recursive, kustomize=files.kustomize
    )
