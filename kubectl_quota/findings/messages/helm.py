"""The text of fixes that set Helm values."""

import shlex

from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.message import Message
from kubectl_quota.findings.text_format import join_items
from kubectl_quota.model.metadata import ObjectReference
from kubectl_quota.model.source_location import SourceLocation


class SetValues(Message, frozen=True):
    flags: tuple[tuple[str, str], ...]
    """Each flag to append to the Helm command, with its argument."""
    origins: tuple[SourceLocation, ...]
    """Where the changed fields are set today."""

    def format_lines(self, width: int) -> list[str]:
        """Return the flags as shell text: one line, or one continued line each if that exceeds `width`."""
        flags = list(map(shlex.join, self.flags))
        return [line] if len(line := " ".join(flags)) <= width else [*(f"{flag} \\" for flag in flags[:-1]), flags[-1]]

    def format_origins(self) -> str:
        origins = dict.fromkeys(map(str, self.origins))
        return f"overrides {join_items(origins)}" if origins else ""

    def __str__(self) -> str:
        return " ".join(map(shlex.join, self.flags)) + (f" ({self.format_origins()})" if self.origins else "")


class SharedValue(Message, frozen=True):
    refs: tuple[ObjectReference, ...]

    def __str__(self) -> str:
        return f"The same value also changes {join_items(self.refs)}."


class RemainingWarnings(Message, frozen=True):
    codes: tuple[FindingCode, ...]

    def __str__(self) -> str:
        return f"With it the verdict is at-risk ({join_items(self.codes)})."


class NoValueFound(Message, frozen=True):
    def __str__(self) -> str:
        return "No Helm value was found that makes this change."
