"""Several contexts, read in parallel."""

from collections.abc import Callable, Mapping
from typing import NoReturn
lazy from concurrent.futures import ThreadPoolExecutor

from kubectl_quota.errors import PluginError
from kubectl_quota.sources.source import Source
from kubectl_quota.state.namespace_selection import EmptySelectionError
from kubectl_quota.state.object_cache import ObjectCache
from kubectl_quota.state.queries import QueryBatch

_MAX_PARALLEL_CONTEXTS = 16


class SourceGroup(Source):
    """One source for each context, or the error that opening it raised. It runs no task itself."""

    def __init__(self, members: Mapping[str, Source | PluginError], offline: bool) -> None:
        super().__init__("", None, ())
        self.offline = offline
        self._members = members

    @property
    def context_names(self) -> list[str]:
        return list(self._members)

    def read_contexts[R](self, read: Callable[[Source], R]) -> tuple[dict[str, R], dict[str, PluginError]]:
        outcomes = map_contexts(read, self._members)
        results = {name: outcome for name, outcome in outcomes.items() if not isinstance(outcome, PluginError)}
        errors = {name: outcome for name, outcome in outcomes.items() if isinstance(outcome, PluginError)}
        if not results:
            raise _combine_errors(errors)
        return results, {name: error for name, error in errors.items() if not isinstance(error, EmptySelectionError)}

    def resolve_namespace(self, namespace: str | None, required: bool = True) -> NoReturn:
        self.create_cache()

    def create_cache(self) -> NoReturn:
        raise PluginError(f"this reads one cluster; choose one of {', '.join(self._members)} with --context")

    def execute_queries(self, batch: QueryBatch, cache: ObjectCache) -> NoReturn:
        self.create_cache()

    def close(self) -> None:
        for member in self._members.values():
            if isinstance(member, Source):
                member.close()


def map_contexts[T, R](function: Callable[[T], R], inputs: Mapping[str, T | PluginError]) -> dict[str, R | PluginError]:
    """Call `function` on each of `inputs` in parallel. An error, given or raised, is that context's result."""

    def capture_error(value: T | PluginError) -> R | PluginError:
        try:
            return value if isinstance(value, PluginError) else function(value)
        except PluginError as error:
            return error

    with ThreadPoolExecutor(_MAX_PARALLEL_CONTEXTS) as executor:
        return dict(zip(inputs, executor.map(capture_error, inputs.values()), strict=True))


def _combine_errors(errors: Mapping[str, PluginError]) -> PluginError:
    if len({str(error) for error in errors.values()}) == 1:  # such as an invalid argument
        return next(iter(errors.values()))
    return PluginError("; ".join(f"context {name}: {error}" for name, error in errors.items()))
