"""--help in kubectl's order: what it does, examples, its own flags, and last the connection flags."""

import inspect
from collections import defaultdict
from typing import Any

from typer.core import TyperCommand, TyperGroup, TyperOption

from kubectl_quota.cli.flag_values import use_fast_conversion
from kubectl_quota.cli.flags import KUBECTL_FLAGS_PANEL
from kubectl_quota.sources.client_program import detect_client


def _format_help(command: TyperCommand | TyperGroup, context: Any, formatter: Any) -> None:
    formatter.write_text(inspect.cleandoc(command.help or "").replace("kubectl quota", f"{detect_client()} quota"))
    usage = [context.command_path]
    sections: dict[str, list[tuple[str, str]]] = defaultdict(list)
    if isinstance(command, TyperGroup):
        usage.append("COMMAND")
        for name, child in command.commands.items():
            if not child.hidden:
                sections["Commands"].append((name, (child.help or "").partition("\n")[0]))
    for parameter in command.get_params(context):
        text = getattr(parameter, "help", None) or ""
        if not isinstance(parameter, TyperOption):
            usage.append(parameter.metavar or parameter.name)
            sections["Arguments"].append((usage[-1], text))
        elif not parameter.hidden:
            spelling = f"{', '.join(sorted(parameter.opts, key=len))} {parameter.metavar or ''}".rstrip()
            sections[parameter.rich_help_panel or "Flags"].append((spelling, text))
    formatter.write(f"\nUsage: {' '.join(usage)} [flags]\n")
    for title, rows in sorted(sections.items(), key=lambda section: section[0] == KUBECTL_FLAGS_PANEL):
        with formatter.section(title):
            formatter.write_dl(rows)


class Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return use_fast_conversion(super().get_params(ctx))

    def format_help(self, ctx: Any, formatter: Any) -> None:
        _format_help(self, ctx, formatter)


class Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return use_fast_conversion(super().get_params(ctx))

    def format_help(self, ctx: Any, formatter: Any) -> None:
        _format_help(self, ctx, formatter)
