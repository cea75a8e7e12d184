"""Format the commands of a fix as shell text, and its manifest as YAML."""

import shlex
from collections.abc import Iterable

from kubectl_quota.findings.fix import Command, Fix
lazy from kubectl_quota.output.serialization import format_yaml


def format_command(command: Command) -> str:
    pipe = "" if command.stdin is None else f"echo {shlex.quote(command.stdin)} | "
    return pipe + shlex.join(command.argv)


def format_command_line(commands: Iterable[Command]) -> str | None:
    """Return one shell line that runs `commands` in order and stops at the first failure."""
    return " && ".join(map(format_command, commands)) or None


def format_fix_manifest(fix: Fix) -> str | None:
    return "---\n".join(map(format_yaml, fix.manifest)) or None
