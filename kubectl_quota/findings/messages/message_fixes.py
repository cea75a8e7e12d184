"""The summaries of fixes for a rejection that is known from the server's text alone."""

from kubectl_quota.admission.status_messages.parser import OffendingAmount
from kubectl_quota.findings.codes import FindingCode
from kubectl_quota.findings.message import Message
from kubectl_quota.findings.messages.server_rejections import RequestedAmount
from kubectl_quota.findings.text_format import join_items
from kubectl_quota.model.quantity import MEBIBYTE, ONE, Bytes, format_quantity, is_bytes, parse_quantity, round_up

# For each cause: the field of a LimitRange item, and the change to an object that meets it.
_BOUNDS: dict[str, tuple[str, str]] = {
    FindingCode.LIMITRANGE_MIN: ("min", "request at least {}"),
    FindingCode.LIMITRANGE_MAX: ("max", "set limits and requests of at most {}"),
    FindingCode.LIMITRANGE_RATIO: ("maxLimitRequestRatio", "set a request and a limit whose ratio is at most {}"),
}


def _format_setting(resource: str, amount: int, is_minimum: bool) -> str:
    """Return `amount` for a user to type. Bytes that would print inexactly are rounded up to a Mi if `is_minimum`."""
    text = format_quantity(resource, amount)
    if not is_bytes(resource) or amount <= 0 or parse_quantity(text) == amount:
        return text
    step = MEBIBYTE if amount > MEBIBYTE else 1
    return str(Bytes(round_up(amount, step) if is_minimum else amount - amount % step))


def _format_bound(cause: str, resource: str, bound: int | None, is_minimum: bool) -> str:
    if bound is None:
        return resource
    if cause == FindingCode.LIMITRANGE_RATIO:
        return f"{bound / ONE:g} for {resource}"
    return f"{_format_setting(resource, bound, is_minimum)} {resource}"


class SetMissingKeys(Message, frozen=True):
    keys: tuple[str, ...]

    def __str__(self) -> str:
        return f"set {join_items(self.keys) or 'what the quota limits'} in every container, init containers included"


class MeetBounds(Message, frozen=True):
    cause: str
    bounds: tuple[tuple[str, int | None], ...]
    """Each resource, with its bound if the text gives one."""
    offending_amounts: tuple[OffendingAmount, ...]

    def __str__(self) -> str:
        is_minimum = self.cause == FindingCode.LIMITRANGE_MIN
        bounds = join_items(_format_bound(self.cause, *bound, is_minimum) for bound in self.bounds)
        text = _BOUNDS[self.cause][1].format(bounds or "the LimitRange's bound")
        if not self.offending_amounts:
            return f"{text}, in every container that sets none: init and injected containers too"
        totals = [item for item in self.offending_amounts if item.item_type == "Pod"]
        if not totals or self.cause != FindingCode.LIMITRANGE_MAX:
            return text + " for the sum of the containers" * bool(totals)
        maximums = dict(self.bounds)
        excesses = (
            _format_bound(self.cause, resource, amount - (maximums.get(resource) or 0), is_minimum=True)
            for _, resource, amount in totals
        )
        return f"lower the sum of its containers by {join_items(excesses)}: the max per Pod is {bounds}"


class RaiseLimit(Message, frozen=True):
    requests: tuple[tuple[str, int], ...]
    is_pod_level: bool

    def __str__(self) -> str:
        amounts = join_items(
            f"{_format_setting(resource, amount, is_minimum=True)} {resource}" for resource, amount in self.requests
        )
        if self.is_pod_level:
            return f"raise the pod's spec.resources to at least {amounts}, or set less in its containers"
        return f"set a limit of at least the request{f', {amounts}' * bool(amounts)}"


class RelaxUnreadLimitRange(Message, frozen=True):
    cause: str
    offending_amounts: tuple[OffendingAmount, ...]

    def __str__(self) -> str:
        is_minimum = self.cause != FindingCode.LIMITRANGE_MIN  # a max must be raised to at least the amount
        amounts = join_items(_format_bound(self.cause, *item[1:], is_minimum) for item in self.offending_amounts)
        return f"if you cannot change the object, have the LimitRange's {_BOUNDS[self.cause][0]} allow {amounts}"


class LowerAmounts(Message, frozen=True):
    amounts: tuple[RequestedAmount, ...]

    def __str__(self) -> str:
        changes = []
        for amount in self.amounts:
            requested = _format_setting(amount.key, amount.requested, is_minimum=True)
            available = _format_setting(amount.key, amount.available, is_minimum=False)
            changes.append(f"{amount.key} that it adds from {requested} to at most {available}")
        return f"lower the {join_items(changes)}"


class AddCoveringQuota(Message, frozen=True):
    keys: tuple[str, ...] = ()
    """Empty if a scope needs the quota."""

    def __str__(self) -> str:
        return f"add a ResourceQuota {f'that sets {join_items(self.keys)}' if self.keys else 'with that scope'}"
