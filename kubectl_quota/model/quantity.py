"""Kubernetes quantities, as exact integers of thousandths."""

import re
from functools import lru_cache
from itertools import pairwise

ONE = 1000

MEBIBYTE = 2**20 * ONE
_BINARY = {"Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "Ti": 2**40, "Pi": 2**50, "Ei": 2**60}
_POWERS = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_DECIMAL = {suffix: 10**power for suffix, power in _POWERS.items() if power >= 0}
_QUANTITY_PATTERN = re.compile(r"([+-]?)([0-9]*)(?:\.([0-9]*))?(?:([KMGTPE]i|[numkMGTPE])|[eE]([+-]?[0-9]+))?")
_BINARY_MAX = (2**63 - 1) * ONE
_MAX_DIGITS = 100
_MAX_VALUE = 10 ** (_MAX_DIGITS - 1)  # any smaller value prints as text that can be read back
_DEFAULT_DECIMALS = 2
_MIN_INEXACT_UNITS = 4


class Quantity(int):
    """Thousandths of a unit. Arithmetic gives plain integers, which `build_quantity` converts back."""

    __slots__ = ()

    def __str__(self) -> str:
        return _format_canonical(self, _DECIMAL)


class Bytes(Quantity):
    """A quantity that is usually written in powers of 1024."""

    __slots__ = ()

    def __str__(self) -> str:
        decimal = _format_canonical(self, _DECIMAL)
        # A binary suffix would be read back as the largest value that one can have.
        return decimal if self > _BINARY_MAX else min(_format_canonical(self, _BINARY), decimal, key=len)


@lru_cache(maxsize=4096)
def parse_quantity(text: str, scale: int = 1) -> Quantity:
    """Parse `text`, multiplied by `scale`, as the API server stores it: rounded up to a thousandth."""
    form = _QUANTITY_PATTERN.fullmatch(text.strip(" ")) if text else None
    if not form:
        raise ValueError(f"{text[:40]!r} is not a quantity; write it like 250m, 2, 512Mi or 1G")
    sign, whole, fraction, suffix, exponent = form.groups("")
    too_long = f"{text[:40]!r} has more than {_MAX_DIGITS} digits"
    if len(text) > _MAX_DIGITS or abs(int(exponent or 0)) > _MAX_DIGITS:
        raise ValueError(too_long)
    digits = int(whole + fraction or 0) * _BINARY.get(suffix, 1) * scale
    if sign == "-" and digits:
        raise ValueError(f"{text!r} is negative")
    power = _POWERS.get(suffix, 0) + int(exponent or 0) - len(fraction) + 3
    value = digits * 10**power if power >= 0 else divide_up(digits, 10**-power)
    if suffix in _BINARY:
        return Bytes(min(value, _BINARY_MAX * scale))
    if value >= _MAX_VALUE * scale:
        raise ValueError(too_long)
    return Quantity(value)


def divide_up(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)


def round_up(value: int, step: int) -> int:
    return divide_up(value, step) * step


@lru_cache(maxsize=1024)
def is_bytes(resource: str) -> bool:
    return bool(re.search(r"(^|\.)(memory|(ephemeral-)?storage|hugepages-\w+)$", resource))


def is_cpu(resource: str) -> bool:
    return resource in ("cpu", "requests.cpu", "limits.cpu")


def build_quantity(resource: str, value: int) -> Quantity:
    """Return `value` as a Quantity that prints exactly, in the usual suffixes of `resource`."""
    return Bytes(value) if is_bytes(resource) else Quantity(value)


def format_quantities(resource: str, *values: int) -> list[str]:
    """Format `values` of `resource` in one unit. Only those that would print the same get more decimals."""
    suffix, unit = _select_unit(resource, [abs(value) for value in values if value])
    decimals = dict.fromkeys(sorted({0, *values}), _DEFAULT_DECIMALS if suffix else 3)

    def is_order_visible(low: int, high: int) -> bool:
        shown_low, shown_high = (_round_digits(value, unit, decimals[value]) for value in (low, high))
        return bool(shown_low * 10 ** decimals[high] < shown_high * 10 ** decimals[low])

    while ambiguous := {*pair for pair in pairwise(decimals) if not is_order_visible(*pair)}:
        for value in ambiguous:
            decimals[value] += 1
    return [_format_fixed(value, unit, decimals[value]) + suffix if value else "0" for value in values]


def format_quantity(resource: str, value: int) -> str:
    return format_quantities(resource, value)[0]


def _select_unit(resource: str, sizes: list[int]) -> tuple[str, int]:
    largest = max(sizes, default=0)
    if is_cpu(resource) and largest < ONE:
        return "m", 1
    if is_bytes(resource) and sizes:
        decimal = all(str(Bytes(size))[-1] in _DECIMAL for size in sizes)
        for suffix, unit in reversed((_DECIMAL if decimal else _BINARY).items()):
            exact = all(size * 10**_DEFAULT_DECIMALS % (unit * ONE) == 0 for size in sizes)
            if largest >= unit * ONE * (1 if exact else _MIN_INEXACT_UNITS):  # 1128Mi, rather than 1.1Gi
                return suffix, unit * ONE
    return "", ONE


def _round_digits(value: int, unit: int, decimals: int) -> int:
    """Return the printed digits of `value`, without the decimal point."""
    size: int = (2 * abs(value) * 10**decimals + unit) // (2 * unit)
    return -size if value < 0 else size


def _format_fixed(value: int, unit: int, decimals: int) -> str:
    whole, fraction = divmod(_round_digits(abs(value), unit, decimals), 10**decimals)
    return "-" * (value < 0) + f"{whole}.{fraction:0{decimals}}".rstrip("0").rstrip(".")


def _format_canonical(value: int, units: dict[str, int]) -> str:
    whole, thousandths = divmod(value, ONE)
    if thousandths:
        return f"{value:d}m"
    for suffix, unit in reversed(units.items()):
        if whole and whole % unit == 0:
            return f"{whole // unit}{suffix}"
    return str(whole)
