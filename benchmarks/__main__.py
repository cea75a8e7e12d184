"""Seed a control plane, time whole processes side by side, check their answers, and print Markdown."""

import argparse
import compileall
import os
import platform
import signal
import sys
import time
from contextlib import ExitStack, suppress

import kubectl_quota
from benchmarks.groups import GROUPS, BenchmarkContext
from benchmarks.timing import format_table, measure_runs


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"of {', '.join(GROUPS)}; all by default")
    parser.add_argument("--runs", type=int, default=7, help="take the median of this many (default: 7)")
    parser.add_argument("--scale", type=float, default=1, help="multiply every size by this")
    parser.add_argument("--keep", action="store_true", help="print the commands, and serve until Ctrl-C")
    args = parser.parse_args()
    if set(args.groups) - GROUPS.keys() or args.runs < 1 or args.scale <= 0:
        parser.error(f"the groups are {', '.join(GROUPS)}; --runs and --scale must be above 0")
    if args.keep and len(args.groups) != 1:
        parser.error("--keep takes one group")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # As an installer does. Otherwise, PYTHONDONTWRITEBYTECODE would have every run compile the source.
    compileall.compile_dir(kubectl_quota.__path__[0], quiet=1)
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    print(f"{machine}, Python {platform.python_version()}; median of {args.runs} interleaved runs.")
    for name in args.groups or GROUPS:
        with ExitStack() as cleanup:
            started = time.monotonic()
            rows = GROUPS[name](BenchmarkContext(cleanup, args.scale))
            print(f"{name}: seeded in {time.monotonic() - started:.0f} s", file=sys.stderr)
            runs = list(dict.fromkeys(run for row in rows for run in (row.measured, row.baseline)))
            try:
                print(
                    f"\n### {GROUPS[name].__doc__}\n\n{format_table(rows, measure_runs(runs, args.runs))}", flush=True
                )
            finally:
                if args.keep:  # also after incorrect output, for debugging
                    print("", *runs, "Serving until Ctrl-C.", sep="\n", file=sys.stderr)
                    with suppress(KeyboardInterrupt):
                        signal.pause()


main()
