"""The base types of the sentences in `findings.messages`."""

from typing import NamedTuple

import msgspec

from kubectl_quota.model.metadata import ObjectReference


class Message(msgspec.Struct, frozen=True):
    """A sentence or clause. Its fields hold the figures, and `__str__` is the only code that words them."""

    def __str__(self) -> str:
        raise NotImplementedError


class ObjectLabel(NamedTuple):
    """An object and its role in a release, such as "pre-upgrade hook"."""

    ref: ObjectReference
    role: str = ""

    def __str__(self) -> str:
        return f"{self.ref} ({self.role})" if self.role else str(self.ref)


class ObjectMessage(Message, frozen=True):
    """A sentence about one object."""

    target: ObjectLabel
