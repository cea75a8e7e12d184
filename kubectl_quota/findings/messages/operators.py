"""Where an amount in a pod of a custom resource comes from."""

from kubectl_quota.admission.violation import AmountSource
from kubectl_quota.findings.message import Message
from kubectl_quota.findings.messages.violations import AmountSourceClause
from kubectl_quota.model.pod_set import PodSetWorkload, format_path
from kubectl_quota.model.source_location import SourceLocation


class MeasuredAmount(Message, frozen=True):
    pod: str

    def __str__(self) -> str:
        return f"as in {self.pod}"


class OperatorAmount(Message, frozen=True):
    def __str__(self) -> str:
        return "set by the operator"


class ResourceFieldAmount(Message, frozen=True):
    field: str
    location: SourceLocation | None
    default: AmountSource | None
    """The default that applies because `field` does not set the amount."""

    def __str__(self) -> str:
        if self.default:
            return f"{AmountSourceClause(self.default)} ({self.field} sets none)"
        return f"{self.field} ({self.location})" if self.location else self.field


def describe_amount_source(pod_set: PodSetWorkload, container: str, key: str, default: AmountSource | None) -> Message:
    """Return the source of `key`, such as requests.cpu, in `container`. `default` is that of a LimitRange."""
    requirement_type, _, resource = key.partition(".")
    amount_field, field = (container, requirement_type, resource), pod_set.resources_fields.get(container)
    if not default and amount_field in pod_set.measured_fields:
        return MeasuredAmount(pod_set.measured_pod)
    if not field or not (default or amount_field in pod_set.written_fields):
        return AmountSourceClause(default) if default else OperatorAmount()
    location = pod_set.location and pod_set.location.join_path(*field.path, requirement_type, resource)
    return ResourceFieldAmount(format_path(field.path), location, default)
