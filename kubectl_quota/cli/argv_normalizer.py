"""Convert kubectl's flag syntax to the subset that typer accepts.

A mistyped command line can have a token in any argument, so no error message here quotes one.
"""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, get_args, get_origin
lazy import difflib

from kubectl_quota.cli.flags import KUBECTL_FLAGS_PANEL
from kubectl_quota.errors import PluginError

type Commands = Mapping[str, Callable[..., None]]

_BOOLEANS = dict.fromkeys(("1", "t", "true"), True) | dict.fromkeys(("0", "f", "false"), False)
_ROOT_FLAGS = ("-h", "--help", "--version")
# kubectl has these too, besides its connection flags.
_LAST_VALUE_FLAGS = ("-n", "--namespace", "-o", "--output", "-k", "--kustomize", "-l", "--selector", "--replicas")
_PERCENT_FLAGS = ("--fail-above", "--headroom")
_REQUEST_LOG_LEVEL = "6"  # where kubectl starts to log its requests


def normalize_argv(argv: Sequence[str], commands: Commands) -> list[str]:
    """Return `argv` as the command, each flag separated from its value, `--` and the positional arguments."""
    if any(re.search(r"^--token[^=]|\s--token", argument) for argument in argv):
        raise PluginError("--token must be an argument of its own: check the quotes around it")
    flags, positionals = split_arguments(argv, commands)
    flags = [
        (name, [value[0].removesuffix("%")] if name in _PERCENT_FLAGS and value else value) for name, value in flags
    ]
    _reject_conflicting_values(flags, commands)
    arguments = [argument for name, value in flags for argument in (name, *(value or ()))]
    if positionals[:1] == ["help"]:
        positionals, arguments = positionals[1:2], ["--help"]
    elif positionals == ["version"]:
        positionals, arguments = [], ["--version"]
    if positionals and positionals[0] in commands:
        valueless = [name for name, value in flags if value is None]
        # Given such a flag alone, typer says whether it lacks its value or does not exist.
        return [positionals[0], *(valueless[:1] or [*arguments, "--", *positionals[1:]])]
    if not positionals and (not arguments or set(arguments) & set(_ROOT_FLAGS)):
        return ["--version" if "--version" in arguments else "--help"]
    matches = difflib.get_close_matches(positionals[0], commands, 1) if positionals else []
    choices = ", ".join(name for name, command in commands.items() if name == command.__name__)
    hint = f"did you mean {matches[0]}?" if matches else f"choose one of {choices}"
    raise PluginError(f"{'unknown' if positionals else 'no'} command; {hint}")


def split_arguments(argv: Sequence[str], commands: Commands) -> tuple[list[tuple[str, list[str] | None]], list[str]]:
    """Return the flags and positionals of `argv`. A flag's values are [] if it is boolean, and None if missing."""
    boolean_flags = {name: spellings for spellings in _list_boolean_flags(commands) for name in spellings}
    arguments = list(argv)
    flags: list[tuple[str, list[str] | None]] = []
    positionals = []
    while arguments and (argument := arguments.pop(0)) != "--":
        if not (flag := re.fullmatch(r"(--[^=]*|-.)(=?)(.*)", argument, re.DOTALL)):
            positionals.append(argument)
            continue
        name, equals, value = flag.groups()
        if name == "--server-side" and _BOOLEANS.get(value.lower()) is False:  # unlike leaving it out
            name, equals, value = "--no-server-side", "", ""
        if name in boolean_flags and not (name == "--version" and positionals):  # after a command it is a chart's
            if equals and value.lower() not in _BOOLEANS:
                raise PluginError(f"{name} takes true or false")
            flags = [entry for entry in flags if entry[0] not in boolean_flags[name]]  # the last one wins
            flags += [(name, [])] * (not equals or _BOOLEANS[value.lower()])
            arguments[:0] = [f"-{value}"] if value and not equals else []  # the rest of -Rf
        elif equals or value:
            flags.append((name, [value]))
        elif name in ("-v", "--v") and not (arguments and arguments[0].isdecimal()):
            flags.append((name, [_REQUEST_LOG_LEVEL]))
        elif arguments and not arguments[0].startswith("--"):
            flags.append((name, [arguments.pop(0)]))
        else:  # as in `-n $UNSET --token=...`
            flags.append((name, None))
    return flags, positionals + arguments


def _reject_conflicting_values(flags: Sequence[tuple[str, list[str] | None]], commands: Commands) -> None:
    """Raise if one of `flags` takes one value and has two. For its own flags kubectl takes the last."""
    first_values: dict[str, list[str]] = {}
    for name, value in flags:
        if value and first_values.setdefault(name, value) != value and name not in _LAST_VALUE_FLAGS:
            for spellings, value_type, option in _list_flags(commands):
                is_repeatable = any(get_origin(member) is list for member in get_args(value_type))
                if name in spellings and not (is_repeatable or option.rich_help_panel == KUBECTL_FLAGS_PANEL):
                    raise PluginError(f"{name} takes one value, and was given two different ones")


def _list_boolean_flags(commands: Commands) -> list[Sequence[str]]:
    """Return the spellings of each flag of `commands` that takes no value."""
    return [_ROOT_FLAGS, *(spellings for spellings, value_type, _ in _list_flags(commands) if value_type is bool)]


def _list_flags(commands: Commands) -> Iterator[tuple[Sequence[str], Any, Any]]:
    """Yield the spellings, value type and typer option of each parameter of `commands`."""
    for command in commands.values():
        for parameter in inspect.signature(command).parameters.values():
            value_type, option = get_args(parameter.annotation)
            # Inside Annotated, typer stores an option's first name as its default.
            yield (option.default, *(option.param_decls or ())), value_type, option
