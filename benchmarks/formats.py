"""The output formats, a drain and the Python API, on a small and a large namespace."""

import sys
from typing import TYPE_CHECKING

from benchmarks.seeding import NamespaceSpec
from benchmarks.timing import Row, Run
from tests.support.control_plane.fake_kubelet import add_node

if TYPE_CHECKING:
    from benchmarks.groups import BenchmarkContext, SeededNamespace

# Each command line, with its exit code and a text that a correct output has.
_CASES = {
    "usage -o wide": (0, "Deployment/web"),
    "usage -o json": (0, "Deployment/web"),
    "usage -o yaml": (0, "Deployment/web"),
    "usage -o csv": (0, "requests.cpu"),
    "usage -o markdown": (0, "Deployment/web"),
    "whatif -f blocked.json -o markdown": (1, "Deployment/app-0"),
    "whatif -f blocked.json -o github": (1, "::error"),
    "whatif node/node-0": (0, "Deployment/web"),
    "suggest -o json": (0, "requests.cpu"),
    "capacity": (0, "requests.cpu"),
    "capacity -o json": (0, "requests.cpu"),
    "capacity -o csv": (0, "requests.cpu"),
    "capacity -o markdown": (0, "requests.cpu"),
}
_API_SCRIPT = "import kubectl_quota as q, sys; print(q.get_usage(q.connect(), namespace=sys.argv[1]).namespaces)"


def benchmark_formats(context: BenchmarkContext) -> list[Row]:
    """Output formats, a drain and the Python API"""

    def build_runs(namespace: SeededNamespace) -> list[Run]:
        add_node(namespace.control_plane, "node-0")
        spec, environment = namespace.namespace_spec, namespace.control_plane.build_environment()

        def build_run(label: str, command: list[str], exit_code: int, expected_text: str) -> Run:
            label = f"`{label}`, {spec.pods:,} pods"
            return Run(label, command, environment, lambda text: expected_text in text, exit_code)

        return [
            *(build_run(line, namespace.build_command(line), *expected) for line, expected in _CASES.items()),
            build_run("get_usage", [sys.executable, "-c", _API_SCRIPT, spec.name], 0, "Deployment/web"),
        ]

    # Separate clusters, since a drain and `capacity` read every namespace.
    specs = NamespaceSpec("large", context.scale_size(5000)), NamespaceSpec("small", 12, pods_per_owner=3)
    return list(map(Row, *(build_runs(*context.seed_namespaces(spec)) for spec in specs), strict=True))
