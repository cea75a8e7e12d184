"""Why the server would not admit an object. `findings.messages.violations` has the wording."""

from enum import Enum, StrEnum, auto
from typing import Literal, NamedTuple

from msgspec import Struct

from kubectl_quota.model.pod_types import ResourceField


class ViolationCause(StrEnum):
    """Each value is that of a `FindingCode`."""

    MUST_SPECIFY = "must-specify"
    QUOTA_STATUS_UNKNOWN = "quota-status-unknown"
    SCOPE_NEEDS_QUOTA = "scope-needs-quota"
    LIMITRANGE_MIN = "limitrange-min"
    LIMITRANGE_MAX = "limitrange-max"
    LIMITRANGE_RATIO = "limitrange-ratio"
    REQUEST_ABOVE_LIMIT = "request-above-limit"
    INVALID_RESOURCES = "invalid-resources"
    NOT_QUOTA = "not-quota"


class EvidenceType(Enum):
    DRY_RUN = auto()
    OWN_POD = auto()
    OTHER_POD = auto()
    REJECTION = auto()


class Evidence(NamedTuple):
    """Where a mutation was observed."""

    type: EvidenceType
    pod_name: str = ""


class AmountOrigin(Enum):
    LIMIT = auto()
    REQUEST = auto()
    CONTAINER_TOTAL = auto()
    LIMIT_RANGE = auto()
    RUNTIME_CLASS = auto()
    INJECTED = auto()
    OVERRIDDEN = auto()
    SURPLUS = auto()


class AmountSource(NamedTuple):
    """The origin of an amount that the manifest does not set."""

    origin: AmountOrigin
    limit_range: str = ""
    runtime_class: str = ""
    evidence: Evidence | None = None


class RequiredValue(NamedTuple):
    """A request or limit that would pass."""

    container: str
    requirement_type: str
    resource: str
    amount: int | None
    """None if any amount passes."""


class Reason(Struct, frozen=True):
    """The quantities of one violation."""


class UncountedKeys(Reason, frozen=True):
    """Keys of `status.hard` that `status.used` lacks."""

    quota: str
    keys: tuple[str, ...]


class UnspecifiedResources(Reason, frozen=True):
    quota: str
    containers_by_key: tuple[tuple[str, tuple[str, ...]], ...]


class ResourceReason(Reason, frozen=True):
    """About one resource of the container or claim `name`, or of the pod if `name` is POD_LEVEL."""

    name: str
    resource: str


class OutOfBounds(ResourceReason, frozen=True):
    limit_range: str
    is_claim: bool
    requirement_type: str
    amount: int | None
    bound_type: Literal["min", "max"]
    bound: int


class RatioExceeded(ResourceReason, frozen=True):
    limit_range: str
    request: int
    limit: int
    """This and `request` are zero if unset."""
    max_ratio: int


class RequestAboveLimit(ResourceReason, frozen=True):
    request: int
    limit: int


class ContainersAbovePod(ResourceReason, frozen=True):
    requirement_type: str
    containers: tuple[str, ...]
    total: int
    pod_amount: int


class ResourceRule(Enum):
    LIMIT_EQUALS_REQUEST = auto()
    WHOLE_UNITS = auto()
    NEEDS_CPU_OR_MEMORY = auto()
    CONTAINER_ONLY = auto()
    KNOWN_NAME = auto()


class InvalidResource(ResourceReason, frozen=True):
    broken_rule: ResourceRule


class ServerReason(Reason, frozen=True):
    """A rejection that only the server's message shows."""

    server_message: str


class NonQuotaRejection(ServerReason, frozen=True):
    """A denial by a webhook, a policy or another admission plugin."""


class MutatedPodRejection(ServerReason, frozen=True):
    """A LimitRange rejects the pod as mutating admission left it."""


class MissingScopedQuota(ServerReason, frozen=True):
    """The server's `limitedResources` requires a quota that covers the pod."""


class Violation(Struct, frozen=True):
    cause: ViolationCause
    reason: Reason
    resources: tuple[str, ...] = ()
    responsible: tuple[str, ...] = ()
    required_values: tuple[RequiredValue, ...] = ()
    sources: tuple[tuple[ResourceField, AmountSource], ...] = ()
    """The offending amounts that the manifest does not set."""
    injected_containers: tuple[str, ...] = ()
    """The containers in `required_values` that a webhook injected."""
    lifecycle_pod: str = ""
    """The deployer or hook pod of a DeploymentConfig that it is about: deploy, pre, mid or post."""
