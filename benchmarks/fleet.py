"""The commands that cover many namespaces or many contexts."""

import json
from typing import TYPE_CHECKING

from benchmarks.seeding import NamespaceSpec
from benchmarks.timing import ROUND_TRIP_SECONDS, Row, Run
from tests.support.builders import build_limit_range, build_quota
from tests.support.control_plane.fake_kubelet import add_node
from tests.support.control_plane.proxy import Proxy

if TYPE_CHECKING:
    from benchmarks.groups import BenchmarkContext

CONTEXT_COUNT = 5


def benchmark_fleet(context: BenchmarkContext) -> list[Row]:
    """A fleet of namespaces"""
    count = context.scale_size(1000)
    # One namespace in twenty is blocked.
    specs = [NamespaceSpec(f"team-{number}", 5, free_cpu=20_000 if number % 20 else 0) for number in range(count)]
    control_plane = context.start_control_plane(*specs)
    add_node(control_plane, "worker")
    policies = {
        "safe.json": build_limit_range(defaultRequest={"cpu": "100m"}, default={"cpu": "500m"}, min={"cpu": "10m"}),
        "low-max.json": build_limit_range("bounds", max={"cpu": 1}, default={"cpu": "500m"}),
        "strict.json": build_quota({"requests.cpu": 1, "requests.memory": "8000Gi", "pods": "100k"}),
    }
    for name, policy in policies.items():
        (control_plane.directory / name).write_text(json.dumps(policy))

    def build_run(line: str, expected_text: str, exit_code: int = 0) -> Run:
        arguments = [str(control_plane.directory / word) if word in policies else word for word in line.split()]
        environment = control_plane.build_environment()
        label = f"`{line}`, {count:,} namespaces"
        return Run(
            label, ["kubectl-quota", *arguments, "-v"], environment, lambda text: expected_text in text, exit_code
        )

    usage = build_run("usage -A", " blocked, ")
    return [
        Row(build_run("capacity", "requests.cpu"), usage, {"time": 1.5, "requests": 2}),
        Row(build_run("whatif -f safe.json -A --only-new", "breaks none"), usage, {"time": 3, "requests": 5}),
        *(
            Row(
                build_run(f"whatif -f {name} -A --only-new", f"breaks {count} of", 1), usage, {"time": 3, "requests": 5}
            )
            for name in ("strict.json", "low-max.json")
        ),
        Row(build_run("suggest -A", "namespace: team-0\n"), usage, {"time": 3, "requests": 5}),
    ]


def benchmark_contexts(context: BenchmarkContext) -> list[Row]:
    """Several contexts with network latency"""
    control_plane = context.start_control_plane(NamespaceSpec("small", 12, pods_per_owner=3))
    kubeconfig = context.cleanup.enter_context(Proxy(control_plane, delay=ROUND_TRIP_SECONDS)).kubeconfig
    config = json.loads(kubeconfig.read_text())
    names = [f"cluster-{number}" for number in range(CONTEXT_COUNT)]
    config["contexts"] += [config["contexts"][0] | {"name": name} for name in names]
    kubeconfig.write_text(json.dumps(config))

    def build_run(count: int) -> Run:
        command = [
            "kubectl-quota",
            "usage",
            "-A",
            f"--kubeconfig={kubeconfig}",
            f"--contexts={','.join(names[:count])}",
        ]
        label = f"`usage -A`, {count} of {CONTEXT_COUNT} contexts, 100 ms round trips"
        return Run(label, command, control_plane.build_environment(), lambda text: f"{count} blocked" in text)

    return [Row(build_run(CONTEXT_COUNT), build_run(1), {"time": 1.5})]
