"""Benchmark groups: each row is a run, its baseline and limits. A group's docstring is its table heading."""

import json
import shutil
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

from benchmarks import objects
from benchmarks.contention import benchmark_contention
from benchmarks.fleet import benchmark_contexts, benchmark_fleet
from benchmarks.formats import benchmark_formats
from benchmarks.helm import benchmark_helm
from benchmarks.history import benchmark_history
from benchmarks.objects import Json
from benchmarks.output_checks import CHECKS, check_pod_list, count_namespaces_with_quota
from benchmarks.seeding import APP_CPU, WEB_PODS, NamespaceSpec, SeededControlPlane
from benchmarks.timing import ROUND_TRIP_SECONDS, Row, Run
from tests.support.builders import build_hpa, build_object
from tests.support.control_plane.proxy import Proxy

SMALL = NamespaceSpec("small", 12, pods_per_owner=3)
COMMANDS = ("usage", "whatif -f fits.json", "explain deploy/web", "suggest", "snapshot")
LINEAR = {"time": 12, "memory": 12}  # for ten times the input


@dataclass(frozen=True)
class SeededNamespace:
    """A seeded namespace, and the runs that can be made against it."""

    control_plane: SeededControlPlane
    namespace_spec: NamespaceSpec

    def build_command(self, line: str, launcher: str = "kubectl-quota") -> list[str]:
        arguments = (self.get_file_path(word) if word.endswith(".json") else word for word in line.split())
        return [*launcher.split(), *arguments, "-n", self.namespace_spec.name]

    def build_plugin_run(
        self, line: str, note: str = "", *flags: str, launcher: str = "kubectl-quota", exit_code: int = 0
    ) -> Run:
        arguments = line.split()
        output_format = arguments[arguments.index("-o") + 1] if "-o" in arguments else ""
        check = partial(CHECKS[arguments[0], output_format], self.namespace_spec)
        return Run(
            f"`{line}`, {note}" if note else f"`{line}`",
            [*self.build_command(line, launcher), *flags],
            self.control_plane.build_environment(),
            check,
            exit_code,
        )

    def build_kubectl_run(self, line: str, check_output: Callable[[str], object]) -> Run:
        command = [str(self.control_plane.bin_directory / "kubectl"), *line.split(), "-n", self.namespace_spec.name]
        return Run(f"`kubectl {line}`", command, self.control_plane.build_environment(), check_output)

    def get_file_path(self, name: str) -> str:
        return str(self.control_plane.directory / f"{self.namespace_spec.name}-{name}")

    def write_manifest(self, name: str, items: list[Json]) -> None:
        with open(self.get_file_path(name), "w") as file:
            json.dump({"apiVersion": "v1", "kind": "List", "items": items}, file, indent=1)

    def save_snapshot(self, output_format: str) -> str:
        """Save a snapshot in `output_format`, and return the --snapshot flag that reads it."""
        with open(path := self.get_file_path(f"snapshot.{output_format}"), "w") as file:
            command = [*self.build_plugin_run("snapshot").command, "-o", output_format]
            subprocess.run(command, stdout=file, env=self.control_plane.build_environment(), check=True)
        return f"--snapshot={path}"


@dataclass(frozen=True)
class BenchmarkContext:
    cleanup: ExitStack
    scale: float

    def scale_size(self, full: int, minimum: int = WEB_PODS + 1) -> int:
        return max(round(full * self.scale), minimum)

    def start_control_plane(self, *benchmark_shapes: NamespaceSpec) -> SeededControlPlane:
        control_plane: SeededControlPlane = self.cleanup.enter_context(SeededControlPlane())
        control_plane.seed_namespaces(benchmark_shapes)
        return control_plane

    def seed_namespaces(self, *namespace_specs: NamespaceSpec) -> list[SeededNamespace]:
        """Seed `namespace_specs` on a new control plane, and write fits.json and blocked.json for each."""
        control_plane = self.start_control_plane(*namespace_specs)
        namespaces = [SeededNamespace(control_plane, namespace_spec) for namespace_spec in namespace_specs]
        for namespace in namespaces:
            if namespace.namespace_spec.pods:
                control_plane.record_web_rejection(namespace.namespace_spec)
            replicas = namespace.namespace_spec.owners.get("app-0", namespace.namespace_spec.pods_per_owner)
            rollout = objects.build_realistic_deployment("app-0", replicas, f"{APP_CPU}m", tag="2")
            namespace.write_manifest("fits.json", [rollout, build_hpa("app-0", replicas + 2)])
            namespace.write_manifest("blocked.json", [rollout, build_hpa("app-0", replicas + 5000)])
        return namespaces


def benchmark_pods(context: BenchmarkContext) -> list[Row]:
    """A large namespace"""
    size = context.scale_size(5000)
    large, empty = context.seed_namespaces(NamespaceSpec("large", size), NamespaceSpec("empty", 0, free_cpu=100_000))
    note, check_pods = f"{size:,} pods", partial(check_pod_list, large.namespace_spec)
    usage = large.build_plugin_run("usage", note)
    return [
        Row(
            usage,
            large.build_kubectl_run("get pods,quota,limits -o json", check_pods),
            {"time": 1 / 8, "memory": 1 / 4},
        ),
        Row(usage, large.build_kubectl_run("get --raw /api/v1/namespaces/large/pods", check_pods), {"time": 1.7}),
        Row(large.build_plugin_run("usage -o prometheus", note), usage, {"time": 1.2}),
        *(
            Row(
                large.build_plugin_run(line, note, exit_code=code),
                empty.build_plugin_run(line, "no pods", exit_code=code),
                {"time": 1.6},
            )
            for line, code in (("whatif -f fits.json", 0), ("whatif -f blocked.json", 1))
        ),
        Row(large.build_plugin_run("explain deploy/web", note), usage, {"time": 1.3}),
    ]


def benchmark_start(context: BenchmarkContext) -> list[Row]:
    """A small namespace"""
    (namespace,) = context.seed_namespaces(SMALL)
    code = "import typer, tabulate, kubernetes"
    imports = Run(
        f"`python -c '{code}'`",
        [sys.executable, "-c", code],
        namespace.control_plane.build_environment(),
        lambda _: True,
    )
    runs = [namespace.build_plugin_run(line) for line in COMMANDS]
    describe = namespace.build_kubectl_run("describe ns small", lambda output: "compute" in output)
    return [
        *(Row(run, imports, {"time": 1.5}) for run in runs),
        Row(runs[0], describe),
        Row(namespace.build_plugin_run("usage", "under kubectl", launcher="kubectl quota"), describe, {"time": 4.2}),
        Row(namespace.build_plugin_run("usage -o prometheus"), runs[0], {"time": 1.2}),
        Row(
            Run("`--help`", ["kubectl-quota", "--help"], imports.env, lambda text: "Examples" in text),
            imports,
        ),
    ]


def benchmark_archive(context: BenchmarkContext) -> list[Row]:
    """The krew archive"""
    (namespace,) = context.seed_namespaces(SMALL)
    dist = namespace.control_plane.directory / "dist"
    build = [sys.executable, "packaging/krew.py", "--url", dist.as_uri(), "--dist", str(dist)]
    subprocess.run(build, check=True, stdout=subprocess.DEVNULL)
    shutil.unpack_archive(next(dist.glob("*.tar.gz")), dist)
    frozen = str(dist / "kubectl-quota")
    return [
        Row(
            namespace.build_plugin_run(line, "archive", launcher=frozen),
            namespace.build_plugin_run(line, "pip install"),
            {"time": 1.3},
        )
        for line in COMMANDS
    ]


def benchmark_latency(context: BenchmarkContext) -> list[Row]:
    """A small namespace with network latency"""
    (namespace,) = context.seed_namespaces(SMALL)
    delayed, direct = (
        f"--kubeconfig={context.cleanup.enter_context(Proxy(namespace.control_plane, delay=delay)).kubeconfig}"
        for delay in (ROUND_TRIP_SECONDS, 0)
    )
    return [
        Row(
            namespace.build_plugin_run(line, "100 ms round trips", delayed),
            namespace.build_plugin_run(line, "loopback", direct),
            {"trips": 4 if line.startswith("explain") else 6},
        )
        for line in COMMANDS
    ]


def benchmark_interfaces(context: BenchmarkContext) -> list[Row]:
    """Clients, input formats and output formats"""
    size = context.scale_size(500)
    (namespace,) = context.seed_namespaces(NamespaceSpec("medium", size))
    saved = {
        f"{output_format.upper()} snapshot": namespace.save_snapshot(output_format)
        for output_format in ("json", "yaml")
    }
    rows = []
    for line in (*COMMANDS, *(f"{line} -o json" for line in COMMANDS[:3])):
        first = namespace.build_plugin_run(line, f"{size:,} pods, under kubectl", launcher="kubectl quota")
        rows.append(Row(namespace.build_plugin_run(line, "under oc", launcher="oc quota"), first))
        rows += [Row(namespace.build_plugin_run(line, note, flag), first) for note, flag in saved.items()]
    return rows


def benchmark_growth(context: BenchmarkContext) -> list[Row]:
    """Ten times the pods"""
    namespaces = context.seed_namespaces(
        *(NamespaceSpec(f"pods-{full}", context.scale_size(full)) for full in (50_000, 5000))
    )
    full, tenth = (
        namespace.build_plugin_run("usage", f"{namespace.namespace_spec.pods:,} pods") for namespace in namespaces
    )
    return [Row(full, tenth, LINEAR | {"memory": 2})]


def benchmark_namespaces(context: BenchmarkContext) -> list[Row]:
    """Ten times the namespaces"""

    def build_all_namespaces_run(count: int) -> Run:
        namespace_specs = [NamespaceSpec(f"team-{number}", 5) for number in range(count)]
        run = SeededNamespace(context.start_control_plane(*namespace_specs), namespace_specs[0]).build_plugin_run(
            "usage -A -o json", f"{count:,} namespaces", "-v"
        )
        return replace(
            run, check_output=lambda text: run.check_output(text) and count_namespaces_with_quota(text) == count
        )

    # The request count may grow only by further pages of 1,000: four of pods, and three of other kinds.
    return [
        Row(
            build_all_namespaces_run(context.scale_size(1000)),
            build_all_namespaces_run(context.scale_size(100, 2)),
            LINEAR | {"requests": 7},
        )
    ]


def benchmark_releases(context: BenchmarkContext) -> list[Row]:
    """Large releases"""
    (namespace,) = context.seed_namespaces(replace(SMALL, free_cpu=10**7))
    saved = namespace.save_snapshot("json")

    def build_manifest_run(count: int, *flags: str) -> Run:
        items = [
            build_object("v1", "ConfigMap", f"new-{index}")
            if index % 5
            else objects.build_realistic_deployment(f"new-{index}", 2, "100m")
            for index in range(count)
        ]
        namespace.write_manifest(f"{count}-objects.json", items)
        return namespace.build_plugin_run(f"whatif -f {count}-objects.json", "snapshot" if flags else "cluster", *flags)

    def build_replicas_run(replicas: int) -> Run:
        return namespace.build_plugin_run(f"whatif deploy/web --replicas {replicas}", "snapshot", saved, exit_code=1)

    full, tenth = context.scale_size(5000), context.scale_size(500)
    offline = build_manifest_run(tenth, saved)
    return [
        Row(build_manifest_run(full), build_manifest_run(tenth), LINEAR),
        Row(build_manifest_run(full, saved), offline, LINEAR),
        Row(offline, build_manifest_run(1, saved), {"time": 3}),
        Row(build_replicas_run(2_000_000_000), build_replicas_run(10_000), {"time": 1.2}),
    ]


def benchmark_shapes(context: BenchmarkContext) -> list[Row]:
    """Unusual namespaces"""
    size = context.scale_size
    unusual_specs = {
        f"{size(5000):,} pods that all differ": NamespaceSpec("distinct", size(5000), distinct=True),
        f"{size(2000):,} owners": NamespaceSpec("owners", size(2000) + WEB_PODS - 1, pods_per_owner=1),
        f"{size(200):,} quotas": NamespaceSpec("quotas", size(500), quotas=size(200)),
        f"{size(10_000):,} events": replace(SMALL, name="events", events=size(10_000)),
        f"{size(5000):,} Secrets": replace(SMALL, name="secrets", secrets=size(5000)),
    }
    small, *namespaces = context.seed_namespaces(SMALL, *unusual_specs.values())
    baselines = {line: small.build_plugin_run(line, f"{SMALL.pods} pods") for line in COMMANDS}
    return [
        Row(namespace.build_plugin_run(line, note), baselines[line])
        for note, namespace in zip(unusual_specs, namespaces, strict=True)
        for line in COMMANDS
    ]


GROUPS = {
    group.__name__.removeprefix("benchmark_"): group
    for group in (
        benchmark_pods,
        benchmark_start,
        benchmark_archive,
        benchmark_latency,
        benchmark_interfaces,
        benchmark_formats,
        benchmark_helm,
        benchmark_growth,
        benchmark_namespaces,
        benchmark_releases,
        benchmark_contention,
        benchmark_shapes,
        benchmark_fleet,
        benchmark_contexts,
        benchmark_history,
    )
}
