"""Declare a flag, or a group of flags that several commands take as one parameter."""

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any, Self

import msgspec
from typer import Option

from kubectl_quota.errors import PluginError


def declare_flag(spelling: str, description: str, **settings: Any) -> Any:
    """Return the option that `spelling` shows, such as "--namespace -n NAME", with typer's `settings`."""
    names = [word for word in spelling.split() if word.startswith("-")]
    metavar = spelling.removeprefix(" ".join(names)).strip() or None
    return Option(*names, description=description, metavar=metavar, show_default=False, **settings)


def declare_output_flag(formats: str) -> Any:
    return declare_flag("--output -o FORMAT", f"One of {formats}.", case_sensitive=False)


class FlagGroup(msgspec.Struct, frozen=True):
    """Each field is a flag."""

    __repr__ = object.__repr__  # a value may be a credential

    @classmethod
    @functools.cache
    def list_parameters(cls) -> list[inspect.Parameter]:
        annotations = {**inspect.get_annotations(base) for base in cls.__mro__}
        return [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotations[name])
            for name, default in zip(cls.__struct_fields__, cls.__struct_defaults__, strict=True)
        ]

    @classmethod
    def pop_from(cls, values: dict[str, Any]) -> Self:
        """Remove the flags of this group from `values`, the parsed flags of a command, and return them."""
        return cls(**{name: values.pop(name) for name in cls.__struct_fields__})

    def prepare_command(self, values: dict[str, Any]) -> None:
        """Run before the command, whose other parameters are `values`."""


def expand_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Replace each parameter of `command` that is a `FlagGroup` with its flags, where typer finds them."""
    groups: dict[str, type[FlagGroup]] = {}
    parameters = []
    for parameter in inspect.signature(command).parameters.values():
        if isinstance(parameter.annotation, type) and issubclass(parameter.annotation, FlagGroup):
            groups[parameter.name] = parameter.annotation
            parameters += parameter.annotation.list_parameters()
        else:
            parameters.append(parameter)

    @functools.wraps(command)
    def run_command(**values: Any) -> None:
        for name, value in values.items():
            if isinstance(value, float) and not math.isfinite(value):  # no usage exceeds nan or inf
                raise PluginError(f"--{name.replace('_', '-')} must be a finite number")
        arguments = {name: group.pop_from(values) for name, group in groups.items()}
        for flags in arguments.values():
            flags.prepare_command(values)
        command(**arguments, **values)

    run_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run_command
