"""Mistakes in quotas and LimitRanges."""

from enum import Enum, auto

from kubectl_quota.findings.message import Message
from kubectl_quota.findings.text_format import join_items
from kubectl_quota.model.quantity import ONE, Quantity, format_quantities, format_quantity
from kubectl_quota.model.source_location import SourceLocation


class KeyDefect(Enum):
    NO_EFFECT = auto()
    INVALID_NAME = auto()
    KIND_NOT_SERVED = auto()
    OUT_OF_SCOPE = auto()
    NOT_COUNTED = auto()
    UNKNOWN_STORAGE_CLASS = auto()
    SIMILAR_STORAGE_CLASS = auto()


_KEY_PREDICATES = {
    KeyDefect.NO_EFFECT: "limits nothing",
    KeyDefect.INVALID_NAME: "is not a valid quota key, so the server refuses the quota",
    KeyDefect.KIND_NOT_SERVED: "limits nothing, since this cluster has no such kind",
    KeyDefect.OUT_OF_SCOPE: "limits nothing in a quota with these scopes",
    KeyDefect.NOT_COUNTED: "has no status.used yet, so whatever requests it is refused",
    KeyDefect.UNKNOWN_STORAGE_CLASS: "limits nothing, since there is no such storage class",
    KeyDefect.SIMILAR_STORAGE_CLASS: "may be mistyped, since the claims here use {storage_class}",
}


class KeyProblem(Message, frozen=True):
    key: str
    defect: KeyDefect
    corrected_key: str = ""
    storage_class: str = ""

    def __str__(self) -> str:
        advice = f"; write {self.corrected_key}" if self.corrected_key else ""
        return f"{self.key} {_KEY_PREDICATES[self.defect].format(storage_class=self.storage_class)}{advice}."


class PolicyProblem(Message, frozen=True):
    policy: str
    problem: Message

    def __str__(self) -> str:
        return f"{self.policy}: {self.problem}"


class RenameKey(Message, frozen=True):
    key: str
    corrected_key: str
    location: SourceLocation | None

    def __str__(self) -> str:
        suffix = f" ({self.location.join_path(self.key)})" if self.location else ""
        return f"rename {self.key} to {self.corrected_key}{suffix}"


class FractionalBytes(Message, frozen=True):
    resource: str
    amount: int

    def __str__(self) -> str:
        resource, amount = self.resource, self.amount
        if amount % ONE:
            return f"{resource} is {Quantity(amount)}, which is {amount / ONE:g} bytes. Did you mean {amount:d}Mi?"
        return f"{resource} is only {amount // ONE} bytes. Did you mean Mi or Gi? An m means thousandths."


class NoDefaults(Message, frozen=True):
    quota: str
    keys: list[str]

    def __str__(self) -> str:
        keys = join_items(self.keys, last=" or ")
        return f"{self.quota} refuses any container that sets no {keys}, and no LimitRange gives a default."


class MaxBecameDefault(Message, frozen=True):
    amounts: dict[str, int]

    def __str__(self) -> str:
        amounts = join_items(f"{format_quantity(name, amount)} {name}" for name, amount in self.amounts.items())
        return f"its max became the default, so a container that sets nothing requests {amounts}."


class SetDefaults(Message, frozen=True):
    def __str__(self) -> str:
        return "set default and defaultRequest"


class LimitRangeConflict(Message, frozen=True):
    limit_ranges: list[str]
    conflict: Message

    def __str__(self) -> str:
        return f"{join_items(self.limit_ranges)} conflict: {self.conflict}."


class EmptyRange(Message, frozen=True):
    resource: str
    minimum: int
    maximum: int

    def __str__(self) -> str:
        minimum, maximum = (format_quantity(self.resource, bound) for bound in (self.minimum, self.maximum))
        return f"the minimum of {minimum} {self.resource} is above the maximum of {maximum}, so nothing can pass"


class DefaultOutOfBounds(Message, frozen=True):
    resource: str
    default: int
    bound: int

    def __str__(self) -> str:
        default, bound = (format_quantity(self.resource, amount) for amount in (self.default, self.bound))
        relation = "below the other's min" if self.default < self.bound else "above the other's max"
        return f"one has a default of {default} {self.resource}, {relation} of {bound}"


class DefaultsDiffer(Message, frozen=True):
    resource: str

    def __str__(self) -> str:
        return f"their defaults for {self.resource} differ, and each pod gets one at random"


class HardBelowUsed(Message, frozen=True):
    quota: str
    key: str
    hard: int
    used: int

    def __str__(self) -> str:
        hard, used = format_quantities(self.key, self.hard, self.used)
        return (
            f"{self.quota} would allow {self.key} {hard}, and {used} is in use. What exists stays, but "
            "nothing that asks for more is admitted."
        )


class LimitRemoved(Message, frozen=True):
    policy: str
    limits: dict[str, int]
    """The removed hard limits or maximums, by resource."""
    item_type: str = ""
    """Set for the maximums of a LimitRange."""

    def __str__(self) -> str:
        limits = join_items(f"{name} (now {format_quantity(name, limit)})" for name, limit in self.limits.items())
        scope = f" per {self.item_type}" if self.item_type else ""
        return f"{self.policy} would no longer limit {limits}{scope}, and nothing else does."
