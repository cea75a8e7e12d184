"""Dispatch a command line, and map its result to an exit code.

Commands import the rest of the package lazily, so that --help stays fast.
"""

import io
import logging
import os
import re
import sys
import warnings
from typing import Annotated, cast

import typer

from kubectl_quota import __version__
from kubectl_quota.cli.argv_normalizer import normalize_argv
from kubectl_quota.cli.commands import capacity, explain, exporter, rightsize, snapshot, suggest, usage, whatif
from kubectl_quota.cli.flag_groups import declare_flag
from kubectl_quota.cli.help import Command, Group
from kubectl_quota.cli.legacy_plugin_env import read_legacy_flags
from kubectl_quota.errors import PluginError
from kubectl_quota.output.text_writer import escape_control_characters
from kubectl_quota.sources.client_program import detect_client
lazy from kubectl_quota.cli.helm_plugin import translate_helm_argv

COMMANDS = {
    "usage": usage.usage,
    "whatif": whatif.whatif,
    "explain": explain.explain,
    "suggest": suggest.suggest,
    "rightsize": rightsize.rightsize,
    "capacity": capacity.capacity,
    "snapshot": snapshot.snapshot,
    "exporter": exporter.exporter,
    "describe-usage": usage.usage,
}
log = logging.getLogger("kubectl_quota")


def _print_version(requested: bool) -> None:
    if requested:
        typer.echo(f"kubectl-quota {__version__}")
        raise typer.Exit


def _run_root_command(
    version: Annotated[bool, declare_flag("--version", "Print the version.", callback=_print_version)] = False,
) -> None:
    """Who holds a quota, whether a release fits it, and why a pod was refused.

    \b
    Examples:
      kubectl quota usage -n shop
      kubectl quota whatif -f deploy.yaml
      kubectl quota explain deploy/web
    """


def build_application(command_name: str | None = None) -> Group:
    """Return the typer application. Building flags is slow, so it has `command_name` alone if that exists."""
    app = typer.Typer(
        cls=Group,
        callback=_run_root_command,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for name, command in COMMANDS.items():
        if command_name == name or command_name not in COMMANDS:
            app.command(name, cls=Command, hidden=name != command.__name__)(command)
    return cast(Group, typer.main.get_command(app))


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        prefix = {logging.ERROR: "error: ", logging.WARNING: "Warning: "}.get(record.levelno, "")
        trace = f"\n{self.formatException(record.exc_info)}" if record.exc_info else ""
        return prefix + escape_control_characters(record.getMessage()) + trace


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    log.addHandler(handler)
    warnings.filterwarnings("ignore", "Unverified HTTPS request")  # only under insecure-skip-tls-verify
    # The streams are flushed, and interpreter shutdown would add 10% to a short run.
    os._exit(run_command_line([*read_legacy_flags(), *sys.argv[1:]]))


def run_command_line(argv: list[str]) -> int:
    """Run `argv` and return its exit code: 1 only if a check fails, and 2 on any error."""
    try:
        if argv[:1] == ["helm"]:  # the entry point of helm-plugin/plugin.yaml
            argv = translate_helm_argv(argv[1:], COMMANDS)
        arguments = normalize_argv(argv, COMMANDS)
        command = build_application(arguments[0])
        with command.make_context(f"{detect_client()} quota", arguments) as context:
            command.invoke(context)
    except typer.Exit as exit_request:
        return int(exit_request.exit_code)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + 13  # the code for SIGPIPE, whose handler would also catch a dropped connection
    except PluginError as error:
        log.error("%s", error)
    except MemoryError:
        log.error("out of memory; read fewer namespaces at once, or raise the memory limit")
    except RecursionError:  # msgspec decodes far deeper JSON than Python can walk
        log.error("an object is nested too deeply")
    except typer.TyperException as error:
        # An extra argument may be a token without its flag.
        message = re.sub(r"(?s)^Got unexpected extra.*", "Too many arguments", error.format_message())
        log.error("%s; see --help", message.replace("Value error, ", "").rstrip("."))
    except Exception as error:
        if isinstance(error, RuntimeError) and "can't start new thread" in str(error):
            log.error("cannot start a thread; raise the limit on memory or processes")
        else:
            log.error("a bug in kubectl-quota (-v shows where): %r", error, exc_info=log.isEnabledFor(logging.DEBUG))
    else:
        return 0
    return 2
