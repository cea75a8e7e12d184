"""A chart, through the Helm plugin and through --chart."""

import subprocess
from pathlib import Path
from typing import TYPE_CHECKING

from benchmarks.seeding import NamespaceSpec
from benchmarks.timing import Row, Run
from tests.support.chart_builders import build_deployment_template, write_chart
from tests.support.control_plane.binaries import install_binaries

if TYPE_CHECKING:
    from benchmarks.groups import BenchmarkContext

PLUGIN_DIRECTORY = Path(__file__).parents[1] / "helm-plugin"


def benchmark_helm(context: BenchmarkContext) -> list[Row]:
    """A Helm chart"""
    control_plane = context.start_control_plane(NamespaceSpec("small", 12, pods_per_owner=3, free_cpu=102_000))
    environment = control_plane.build_environment() | {"HELM_DATA_HOME": str(control_plane.directory / "helm")}
    helm = str(install_binaries() / "helm")
    subprocess.run([helm, "plugin", "install", PLUGIN_DIRECTORY], env=environment, check=True, capture_output=True)

    def build_rows(count: int) -> list[Row]:
        names = [f"service{index}" for index in range(count)]
        values = "".join(f"{name}: {{resources: {{requests: {{cpu: 100m, memory: 64Mi}}}}}}\n" for name in names)
        templates = {name: build_deployment_template(name) for name in names}
        chart = write_chart(control_plane.directory / f"chart-{count}", values, **templates)

        def build_run(label: str, command: str, expected_text: str, exit_code: int = 0) -> Run:
            arguments = [*command.split(), "-n", "small"]
            label = f"{label}, {count} Deployments"
            return Run(label, arguments, environment, lambda text: expected_text in text, exit_code)

        template = build_run("`helm template`", f"{helm} template shop {chart}", "kind: Deployment")
        install = f"{helm} quota install shop {chart}"
        oversized = "--set service0.resources.requests.cpu=200 --set service0.resources.limits.cpu=200"
        return [
            Row(
                build_run("`whatif --chart`", f"kubectl-quota whatif --chart {chart} --release shop", "FITS"), template
            ),
            Row(build_run("`helm quota install`", install, "FITS"), template),
            Row(build_run("`helm quota install`, blocked", f"{install} {oversized}", "--set service0", 1), template),
        ]

    return [*build_rows(5), *build_rows(context.scale_size(200))]
