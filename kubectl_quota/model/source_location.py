"""The file and line of a field."""

from collections.abc import Callable
from contextlib import suppress
from copy import replace
from functools import reduce
from typing import Any

import msgspec

type FieldPath = tuple[str | int, ...]


class SourceLocation(msgspec.Struct, frozen=True):
    file: str
    find_line: Callable[[FieldPath], int | None] = lambda _: None
    """Returns the line of a field, or of its nearest ancestor in the file."""
    path: FieldPath = ()
    subject: str = ""
    """The object or Helm value to look for in `file`."""
    find_origin: Callable[[FieldPath], SourceLocation | None] = lambda _: None
    """Returns the input that set a generated field, if that is known."""

    @property
    def line(self) -> int | None:
        return self.find_line(self.path)

    def join_path(self, *path: str | int) -> SourceLocation:
        return replace(self, path=self.path + path)

    def resolve_origin(self) -> SourceLocation:
        return self.find_origin(self.path) or self

    def __str__(self) -> str:
        origin = self.resolve_origin()
        position = f"{origin.file}:{line}" if (line := origin.line) else origin.file
        return f"{origin.subject} in {position}" if origin.subject else position


def get_field(value: Any, path: FieldPath) -> Any:
    """Return the field at `path` in the JSON `value`, or None if it is absent."""
    with suppress(LookupError, TypeError):
        return reduce(lambda parent, key: None if isinstance(parent, str) else parent[key], path, value)
    return None
