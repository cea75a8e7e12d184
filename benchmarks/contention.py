"""Releases whose workloads compete for one quota, evaluated against a snapshot."""

import json
import os
import sysconfig
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from benchmarks.objects import Json
from benchmarks.timing import Row, Run
from tests.support.builders import build_deployment, build_hpa, build_limit_range
from tests.support.state_builders import build_deployment_tree, build_quota_snapshot

if TYPE_CHECKING:
    from benchmarks.groups import BenchmarkContext

type Inputs = tuple[list[Json], list[Json]]
"""The manifests, and the objects of the snapshot."""


def build_competing_autoscalers(count: int) -> Inputs:
    names = [f"app-{index}" for index in range(count)]
    manifests = [*(build_deployment(name, 1, cpu="100m"), build_hpa(name, 4)) for name in names]
    return manifests, build_quota_snapshot({"requests.cpu": f"{count * 200 + 1000}m"})


def build_chained_rollouts(count: int) -> Inputs:
    """Each rollout frees the quota that the next one needs to start."""
    live = [
        *build_deployment_tree(build_deployment(f"app-{size}", 1, cpu=f"{2 * size}m")) for size in range(1, count + 1)
    ]
    manifests = [build_deployment(f"app-{size}", 1, cpu=f"{size}m") for size in range(count, 0, -1)]
    return manifests, build_quota_snapshot({"requests.cpu": f"{count * (count + 1) + 1}m"}, *live)


def build_conflicting_limit_ranges(count: int) -> Inputs:
    limit_ranges = (
        build_limit_range(f"defaults-{size}", defaultRequest={"cpu": f"{size}m"}) for size in range(1, count + 1)
    )
    return [build_deployment()], build_quota_snapshot({"requests.cpu": 10}, *limit_ranges)


# Each has a description, a builder, the two sizes, and the limit on the ratio of their times.
CASES = (
    ("competing HPAs", build_competing_autoscalers, (4000, 400), 12),
    ("rollouts that each free quota for the next", build_chained_rollouts, (3000, 300), 12),
    ("LimitRanges that disagree", build_conflicting_limit_ranges, (200, 50), 5),
)


def benchmark_contention(context: BenchmarkContext) -> list[Row]:
    """Workloads and LimitRanges that compete"""
    root = context.cleanup.enter_context(tempfile.TemporaryDirectory())

    def build_run(label: str, inputs: Inputs) -> Run:
        manifests, snapshot = paths = [Path(tempfile.mkdtemp(dir=root), "list.json") for _ in inputs]
        for path, items in zip(paths, inputs, strict=True):
            path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
        command = ["kubectl-quota", "whatif", f"--filename={manifests}", f"--snapshot={snapshot}"]
        environment = os.environ | {"KUBECONFIG": os.devnull, "PATH": sysconfig.get_path("scripts")}
        return Run(f"`whatif`, {label}", command, environment, lambda text: text.startswith("AT-RISK"))

    rows = []
    for description, build_inputs, sizes, limit in CASES:
        large, small = (
            build_run(f"{count:,} {description}", build_inputs(count)) for count in map(context.scale_size, sizes)
        )
        rows.append(Row(large, small, {"time": limit}))
    return rows
