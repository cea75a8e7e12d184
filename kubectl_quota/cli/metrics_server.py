"""Serve the latest usage report as metrics, and refresh it on an interval."""

import gc
import logging
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, NoReturn

from prometheus_client import start_http_server
from prometheus_client.core import Metric

from kubectl_quota.errors import PluginError
from kubectl_quota.findings.report_schema import Report
from kubectl_quota.output.prometheus import build_status_metrics, build_usage_metrics, get_read_times, list_contexts

log = logging.getLogger(__name__)
_MIN_LIFETIME_SECONDS = 300
_LIFETIME_INTERVALS = 3


class _Refresh(NamedTuple):
    metrics: Sequence[Metric]
    is_up: Mapping[str, bool]
    read_times: Mapping[str, float]
    """By context, of the last read that succeeded."""
    expiration_time: float


class UsageCollector:
    """The result of the last refresh, which is replaced whole, so that a scrape needs no lock."""

    def __init__(self, read_report: Callable[[], Report], contexts: Sequence[str], lifetime_seconds: float) -> None:
        """`contexts` are down until the first refresh. A result is dropped after `lifetime_seconds`."""
        self._read_report, self._lifetime_seconds = read_report, lifetime_seconds
        self._last = _Refresh((), dict.fromkeys(contexts, False), {}, 0)
        self._logged_problems: set[str] = set()

    def refresh_metrics(self) -> None:
        now = time.time()
        try:
            report = self._read_report()
        except PluginError as error:
            self._last = self._last._replace(expiration_time=0)
            self._log_new_problems({str(error)})
            return
        read_times = get_read_times(report, now)
        is_up = {context: context in read_times for context in list_contexts(report)}
        known_times = {**self._last.read_times, **read_times}
        self._last = _Refresh(
            list(build_usage_metrics(report)),
            is_up,
            {context: known_times[context] for context in is_up if context in known_times},
            time.monotonic() + self._lifetime_seconds,
        )
        self._log_new_problems({gap.message for gap in report.missing_data})

    def collect(self) -> Iterator[Metric]:
        """Yield the metrics. After a refresh that failed or hangs, only the status remains."""
        last = self._last
        is_fresh = time.monotonic() < last.expiration_time
        yield from build_status_metrics(
            {name: is_up and is_fresh for name, is_up in last.is_up.items()}, last.read_times
        )
        yield from last.metrics if is_fresh else ()

    def _log_new_problems(self, problems: set[str]) -> None:
        for problem in sorted(problems - self._logged_problems):
            log.warning("%s", problem)
        self._logged_problems = problems


def serve_metrics(
    read_report: Callable[[], Report], contexts: Sequence[str], address: str, port: int, interval_seconds: float
) -> NoReturn:
    """Serve the result of `read_report` at `address` and `port`, and call it every `interval_seconds`."""
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))  # as process 1 of a container, it has no default action
    lifetime_seconds = max(_MIN_LIFETIME_SECONDS, _LIFETIME_INTERVALS * interval_seconds)
    collector = UsageCollector(read_report, contexts, lifetime_seconds)
    try:
        server, _ = start_http_server(port, address, collector)
    except (OSError, UnicodeError) as error:
        raise PluginError(f"cannot listen on {address} port {port}: {getattr(error, 'strerror', error)}") from None
    host = f"[{address}]" if ":" in address else address
    print(f"Serving http://{host}:{server.server_port}/metrics", file=sys.stderr, flush=True)
    while True:
        collector.refresh_metrics()
        gc.collect()  # `__main__` disables automatic collection
        time.sleep(interval_seconds)
