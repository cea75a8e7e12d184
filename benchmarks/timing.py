"""Time and peak memory of whole processes, and the table that compares them."""

import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median_low
from typing import NamedTuple

from tabulate import tabulate

ROUND_TRIP_SECONDS = 0.1
# A child inherits its parent's peak RSS, so a minimal parent process takes the measurement.
_MEASURE_SCRIPT = """
import os, sys, time
started = time.perf_counter()
_, status, used = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(os.waitstatus_to_exitcode(status), time.perf_counter() - started, used.ru_maxrss, file=sys.stderr)
"""
_RSS_PER_MIB = 2**20 if sys.platform == "darwin" else 2**10


@dataclass(frozen=True, eq=False)
class Run:
    label: str
    command: Sequence[str]
    env: Mapping[str, str]
    check_output: Callable[[str], object]
    exit_code: int = 0

    def __str__(self) -> str:
        return f"KUBECONFIG={self.env['KUBECONFIG']} {shlex.join(self.command)}"


class Measurement(NamedTuple):
    seconds: float
    mib: float
    requests: int
    """The number of requests that -v logged."""


# For each metric, the function that compares two measurements, and the format of its result.
COMPARISONS: dict[str, tuple[Callable[[Measurement, Measurement], float], str]] = {
    "time": (lambda measured, baseline: measured.seconds / baseline.seconds, "{:.2f}x time"),
    "memory": (lambda measured, baseline: measured.mib / baseline.mib, "{:.2f}x memory"),
    "trips": (
        lambda measured, baseline: (measured.seconds - baseline.seconds) / ROUND_TRIP_SECONDS,
        "{:+.1f} round trips",
    ),
    "requests": (lambda measured, baseline: measured.requests - baseline.requests, "{:+.0f} requests"),
}


@dataclass(frozen=True)
class Row:
    measured: Run
    baseline: Run
    limits: Mapping[str, float] = field(default_factory=dict)


def measure_runs(runs: Sequence[Run], rounds: int) -> dict[Run, Measurement]:
    """Return the median measurement, by time, of each of `runs` in `rounds` interleaved rounds."""
    measurements = [[_measure_run(run) for run in runs] for _ in range(rounds)]
    return {run: median_low(samples) for run, *samples in zip(runs, *measurements, strict=True)}


def _measure_run(run: Run) -> Measurement:
    with tempfile.TemporaryFile("w+", encoding="utf-8") as output:  # a pipe would add the reader's time
        command = [sys.executable, "-I", "-S", "-c", _MEASURE_SCRIPT, *run.command]
        log = subprocess.run(command, stdout=output, stderr=subprocess.PIPE, env=run.env, text=True).stderr
        output.seek(0)
        stdout = output.read()
    code, seconds, peak = log.split()[-3:]
    if code != str(run.exit_code) or not run.check_output(stdout):
        sys.exit(f"incorrect output, with exit code {code}: {run}\n{stdout[:3000]}{log[-3000:]}")
    return Measurement(float(seconds), int(peak) / _RSS_PER_MIB, len(re.findall("(?m)^(GET|POST) ", log)))


def format_table(rows: Sequence[Row], measurements: Mapping[Run, Measurement]) -> str:
    def format_cells(row: Row) -> list[str]:
        measured, baseline = measurements[row.measured], measurements[row.baseline]
        results, limits = [], []
        for name in row.limits or ["time"]:
            compare, result_format = COMPARISONS[name]
            results.append(result_format.format(value := compare(measured, baseline)))
            if (limit := row.limits.get(name)) is not None:
                limits.append(f"{limit:g}" + " **missed**" * (value > limit))
        columns = [
            (run.label, f"{measurements[run].seconds:.2f} s", f"{measurements[run].mib:.0f} MiB")
            for run in (row.measured, row.baseline)
        ]
        return [*columns[0], *columns[1], ", ".join(results), ", ".join(limits)]

    headers = ["Run", "Time", "Memory", "Baseline", "Time", "Memory", "Result", "Limit"]
    return tabulate(map(format_cells, rows), headers, "github", disable_numparse=True)
