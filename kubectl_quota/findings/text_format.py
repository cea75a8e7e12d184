"""Lists, counts, durations and commands in a sentence."""

from collections.abc import Iterable, Sized
from datetime import datetime
from itertools import islice

_SECONDS_PER_UNIT = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def join_items(
    items: Iterable[object], comma: str = ", ", last: str = " and ", max_count: int = 5, count: int | None = None
) -> str:
    """Return the first `max_count` of `items`, and how many remain. With their `count`, the rest are not read."""
    if count is None:
        items = items if isinstance(items, Sized) else list(items)
        count = len(items)
    names = [str(item) for item in islice(items, max_count)]
    if count > max_count:
        names[-1] = f"{count - max_count + 1} more"
    return last.join(filter(None, [comma.join(names[:-1]), *names[-1:]]))


def format_count(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def format_percent(amount: int, total: int) -> str:
    """Return `amount` as a share of `total`. It reads 0% or 100% only if it is exactly that."""
    percent = round(100 * amount / total)
    if percent == 100 and amount != total:
        percent += 1 if amount > total else -1
    return "<1%" if amount and not percent else f"{percent}%"


def format_plugin_command(*arguments: str, namespace: str | None) -> str:
    return f"`kubectl quota {' '.join(arguments)}{f' -n {namespace}' if namespace else ''}`"


def format_age(since: datetime, now: datetime) -> str:
    seconds = max(0, int((now - since).total_seconds()))
    ages = (f"{seconds // length}{unit}" for unit, length in _SECONDS_PER_UNIT.items() if seconds >= 2 * length)
    return next(ages, f"{seconds}s")
