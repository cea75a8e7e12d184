"""Standard output and the terminal: width, color and the spinner."""

import io
import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
lazy import shutil

lazy from rich.console import Console

from kubectl_quota.errors import PluginError
from kubectl_quota.output.text_writer import MARKDOWN_OPTIONS, OutputOptions
lazy from kubectl_quota.findings.report_schema import Report
lazy from kubectl_quota.output.serialization import format_json, format_yaml, serialize_report

log = logging.getLogger(__name__)
_MAX_WIDTH = 100
_SPINNER_DELAY_SECONDS = 1.0


def print_report(
    report: Report, output: str | None, format_text: Callable[[OutputOptions], str], headers: bool = True
) -> None:
    """Print `report` as JSON or YAML if `output` says so, and else through `format_text`."""
    if output in ("json", "yaml"):
        write_output((format_json if output == "json" else format_yaml)(serialize_report(report)))
    elif output == "markdown":
        write_output(format_text(MARKDOWN_OPTIONS))
    else:
        write_output(format_text(detect_output_options(headers, wide=output == "wide")))


def detect_output_options(headers: bool = True, wide: bool = False) -> OutputOptions:
    is_terminal = sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
    width = min(shutil.get_terminal_size().columns, _MAX_WIDTH) if is_terminal else _MAX_WIDTH
    return OutputOptions(width, is_terminal, is_terminal and not os.environ.get("NO_COLOR"), headers, wide)


def write_output(text: str) -> None:
    try:
        sys.stdout.write(text)
        sys.stdout.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        sys.stdout = io.StringIO()  # otherwise the flush at exit fails too
        raise PluginError(f"cannot write the output: {error.strerror}") from None


@contextmanager
def show_spinner() -> Iterator[None]:
    """Show a spinner on standard error once the block has run for `_SPINNER_DELAY_SECONDS`."""
    finished = threading.Event()

    def run_spinner() -> None:
        if not finished.wait(_SPINNER_DELAY_SECONDS):
            console = Console(stderr=True)
            with console.status("Reading the cluster"):
                console.show_cursor(True)  # SIGINT ends the process before rich can restore the cursor
                finished.wait()

    thread = threading.Thread(target=run_spinner, daemon=True)
    if sys.stderr.isatty() and not log.isEnabledFor(logging.DEBUG):
        thread.start()
    try:
        yield
    finally:
        finished.set()
        if thread.is_alive():
            thread.join()
