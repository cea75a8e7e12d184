"""Parse durations as Go does, with `d` for days."""

import re
from datetime import timedelta

from kubectl_quota.errors import PluginError

_SECONDS_PER_UNIT = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600, "d": 86400}
_MAX_SECONDS = 1e9  # about 31 years; datetime overflows far above it
_MAX_TIMEOUT_SECONDS = 1e6  # a larger socket timeout overflows
_TERM = rf"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_SECONDS_PER_UNIT)})"


def parse_duration(text: str, flag: str) -> timedelta:
    """Return the duration in `text`, such as "1h30m", which is the value of `flag`."""
    if not re.fullmatch(f"(?:{_TERM})+", text):
        raise PluginError(f'{flag} must be a duration such as 30s, 5m or 24h, not "{text}"')
    seconds = sum(float(number) * _SECONDS_PER_UNIT[unit] for number, unit in re.findall(_TERM, text))
    return timedelta(seconds=min(seconds, _MAX_SECONDS))


def parse_request_timeout(text: str) -> float | None:
    """Return the seconds in `text`, or None for no timeout. kubectl takes a bare integer, and no days."""
    if "d" in text:
        raise PluginError(f'--request-timeout must be a duration such as 30s, 5m or 24h, not "{text}"')
    seconds = parse_duration(f"{text}s" if text.isdigit() else text, "--request-timeout").total_seconds()
    return min(seconds, _MAX_TIMEOUT_SECONDS) or None
