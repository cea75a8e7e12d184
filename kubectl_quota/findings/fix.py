"""A change that clears a finding."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import msgspec

from kubectl_quota.findings.fix_action import FixAction
from kubectl_quota.findings.message import Message
from kubectl_quota.model.metadata import ObjectReference
from kubectl_quota.model.source_location import FieldPath

type Risk = Literal["downtime", "restart", "out-of-memory", "cpu-throttling", "fewer-replicas"]


class Command(NamedTuple):
    argv: tuple[str, ...]
    stdin: str | None = None


class FieldEdit(NamedTuple):
    """A new value for one field of an object."""

    ref: ObjectReference
    path: FieldPath
    value: Any


class Fix(msgspec.Struct, frozen=True):
    action: FixAction
    summary: Message
    commands: tuple[Command, ...] = ()
    """They run in order. Empty if the change is made in a file or through another tool."""
    admin_request: Message | None = None
    """For a tenant to send to whoever may make the change."""
    risks: tuple[Risk, ...] = ()
    edits: tuple[FieldEdit, ...] = ()
    """The fields of the manifests that it changes."""
    values: Mapping[str, str] | None = None
    """The same change as Helm values, by `--set` path."""
    notes: tuple[Message, ...] = ()
    """Sentences to print below it, such as its side effects."""
    manifest: tuple[Mapping[str, Any], ...] = ()
    """The changed fields as documents, to commit to the repository that the objects are deployed from."""
