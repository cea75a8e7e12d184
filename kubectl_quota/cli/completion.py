"""Tab completion. The client passes the words after `quota`, the last one unfinished, and reads a candidate
a line, then a directive for the shell."""

import contextlib
import os
import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from copy import replace
from typing import NoReturn

from typer.core import TyperOption

from kubectl_quota.cli.argv_normalizer import normalize_argv, split_arguments
from kubectl_quota.cli.flags import GlobalFlags
from kubectl_quota.cli.main import COMMANDS, build_application
from kubectl_quota.output.text_writer import escape_control_characters
lazy from kubectl_quota.findings.codes import CAUSES
lazy from kubectl_quota.sources.cluster.kubeconfig import list_context_names
lazy from kubectl_quota.state.object_cache import ObjectCache
lazy from kubectl_quota.state.queries import DiscoveryQuery, ListQuery
lazy from kubectl_quota.state.query_planner import QueryTask

_FILES, _NO_FILES, _DIRECTORIES = ":0", ":4", ":16"
_REQUEST_TIMEOUT = "2s"
_TIMEOUT_SECONDS = 5.0  # also bounds a credential plugin that waits for a login
_WORKLOAD_KINDS = ("deployment", "statefulset", "daemonset", "job", "cronjob")
# The kinds that a command offers before the user has typed one.
_TARGET_KINDS = {"whatif": _WORKLOAD_KINDS, "explain": (*_WORKLOAD_KINDS, "hpa", "quota", "limits")}


def main() -> NoReturn:
    null_descriptor = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 2):  # a credential plugin inherits these, and must not prompt
        os.dup2(null_descriptor, descriptor)
    lines = [_NO_FILES]

    def collect_lines() -> None:
        with contextlib.suppress(Exception):
            lines[:] = complete_words(sys.argv[1:] or [""])

    worker = threading.Thread(target=collect_lines, daemon=True)
    worker.start()
    worker.join(_TIMEOUT_SECONDS)
    print(*lines, sep="\n", flush=True)
    os._exit(0)  # a request may still hang


def complete_words(words: Sequence[str]) -> list[str]:
    *finished, typed = words
    given_flags, names = split_arguments(finished, COMMANDS)
    flag = ""
    if given_flags and given_flags[-1] == (finished[-1], None):
        flag = finished.pop()
    elif typed.startswith("-") and "=" in typed:
        flag, _, typed = typed.partition("=")
    if not (flag or typed.startswith("-")) and names in ([], ["help"]):
        commands = build_application().commands.items()
        return _filter_candidates(
            typed, (_format_candidate(name, child.help) for name, child in commands if not child.hidden)
        )
    if not names:  # every command takes the flags that may come before it
        names, finished = ["usage"], [*finished, "usage"]
    command = build_application(names[0]).commands[names[0]]
    options = {name: param for param in command.params if isinstance(param, TyperOption) for name in param.opts}
    if not flag and typed.startswith("-"):
        return _filter_candidates(typed, (_format_candidate(name, option.help) for name, option in options.items()))
    context = command.make_context(None, normalize_argv(finished, COMMANDS)[1:], resilient_parsing=True)
    flags = replace(GlobalFlags.pop_from(context.params), request_timeout=_REQUEST_TIMEOUT)
    if not flag:
        return _filter_candidates(typed, _list_arguments(flags, names[0], names[1:], typed))
    option = options[flag]
    if directive := {"PATH": _FILES, "DIR": _DIRECTORIES}.get(option.metavar or ""):
        return [directive]
    if list_values := _VALUE_COMPLETERS.get(option.opts[0]):
        return _filter_candidates(typed, list_values(flags))
    return _filter_candidates(typed, (item.value for item in option.shell_complete(context, "")))


def _filter_candidates(typed: str, candidates: Iterable[str]) -> list[str]:
    return [*(candidate for candidate in candidates if candidate.startswith(typed)), _NO_FILES]


def _format_candidate(name: str, help: str | None) -> str:
    return name + "\t" + (help or "").partition("\n")[0].rstrip(".")


def _list_arguments(flags: GlobalFlags, command: str, names: Sequence[str], typed: str) -> list[str]:
    if COMMANDS[command] is COMMANDS["usage"] and not names:
        return [name for _, name in _list_object_names(flags, ["quota"])]
    if command not in _TARGET_KINDS:
        return []
    if names and "/" not in names[0]:  # TYPE NAME
        return [name for _, name in _list_object_names(flags, names[:1])]
    spellings = [typed.partition("/")[0]] if "/" in typed else _TARGET_KINDS[command]
    return [f"{spelling}/{name}" for spelling, name in _list_object_names(flags, spellings)]


def _list_object_names(flags: GlobalFlags, spellings: Sequence[str]) -> list[tuple[str, str]]:
    """Return the spelling of its kind and the name, for each object of the kinds in `spellings`."""

    def list_names(cache: ObjectCache, namespace: str) -> QueryTask[list[tuple[str, str]]]:
        find_kind = cache.rest_mapper.find_by_name
        if not all(kind and kind.built_in for kind in map(find_kind, spellings)):
            yield [DiscoveryQuery()]
        queries = {
            spelling: ListQuery(kind, namespace if kind.namespaced else None)
            for spelling in spellings
            if (kind := find_kind(spelling))
        }
        yield [*queries.values()]
        return [
            (spelling, escape_control_characters(obj.name))
            for spelling, query in queries.items()
            for obj in cache.list_cached_objects(query.kind, query.namespace)
        ]

    with flags.open_source() as source:
        namespace = source.resolve_namespace(flags.namespace, required=False)
        return source.run_task(lambda cache: list_names(cache, namespace))


def _list_namespaces(flags: GlobalFlags) -> list[str]:
    # An OpenShift tenant may list its projects, but not the namespaces.
    return [name for _, name in _list_object_names(flags, ["namespace"]) or _list_object_names(flags, ["project"])]


def _list_contexts(flags: GlobalFlags) -> list[str]:
    return [escape_control_characters(name) for name in list_context_names(flags.connection)]


def _list_causes(_: GlobalFlags) -> list[str]:
    return sorted(CAUSES)


_VALUE_COMPLETERS: dict[str, Callable[[GlobalFlags], list[str]]] = {
    "--namespace": _list_namespaces,
    "--context": _list_contexts,
    "--contexts": _list_contexts,
    "--fail-on": _list_causes,
    "--ignore": _list_causes,
}
