"""The result of a check."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import msgspec

from kubectl_quota.findings.codes import FindingCode, Severity
from kubectl_quota.findings.fix import Fix
from kubectl_quota.findings.message import Message
from kubectl_quota.model.metadata import ObjectReference
from kubectl_quota.model.quantity import Quantity, format_quantities
from kubectl_quota.model.source_location import SourceLocation

type Stage = Literal["hook", "apply", "rollout", "max-replicas", "next-rollout"]
type Change = Literal["new", "worse", "unchanged"]


class QuotaDeficit(Message, frozen=True):
    quota: str
    resource: str
    needed: Quantity
    """The lowest hard limit that is sufficient."""
    used: Quantity
    hard: Quantity

    def __str__(self) -> str:
        amounts = self.needed, self.hard, self.needed - self.hard
        needed, hard, excess = format_quantities(self.resource, *amounts)
        return f"{self.quota} limits {self.resource} to {hard}, and {needed} is needed: over by {excess}."


class ChainLink(NamedTuple):
    """One object on the path from a root owner down to the policy that rejects it."""

    object: str
    states: Sequence[Message]
    depth: int


class Finding(msgspec.Struct, frozen=True, kw_only=True):
    code: FindingCode
    severity: Severity
    namespace: str | None
    object: str | None
    """The root owner of the rejected object."""
    message: Message
    responsible: Sequence[str] = ()
    resources: Sequence[str] = ()
    fixes: Sequence[Fix] = ()
    workload: str | None = None
    """The entry of the report's `workloads` that it is about, which may have an owner of its own."""
    deficits: Sequence[QuotaDeficit] = ()
    details: Sequence[Message] = ()
    chain: Sequence[ChainLink] = ()
    context: str | None = None
    location: SourceLocation | None = None
    """Where the manifests define `target`."""
    stage: Stage | None = None
    change: Change | None = None
    """How it compares with the namespace without the manifests."""

    @property
    def target(self) -> str | None:
        return self.workload or self.object

    @property
    def identity(self) -> tuple[FindingCode, Severity, str | None]:
        """The key that matches a finding across two evaluations."""
        return self.code, self.severity, self.target


def build_finding(
    code: FindingCode,
    namespace: str | None,
    obj: ObjectReference | str | None,
    message: Message,
    *,
    severity: Severity | None = None,
    responsible: Sequence[str] = (),
    resources: Sequence[str] = (),
    details: Sequence[Message] = (),
    fixes: Sequence[Fix] = (),
) -> Finding:
    """Return a finding about `obj`. `severity` defaults to that of `code`."""
    return Finding(
        code=code,
        severity=severity or code.default_severity,
        namespace=namespace,
        object=str(obj) if obj else None,
        message=message,
        responsible=responsible,
        resources=resources,
        details=details,
        fixes=fixes,
    )
