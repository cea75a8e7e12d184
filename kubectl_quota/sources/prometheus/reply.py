"""Decode a reply of Prometheus's query API. A partial or malformed reply is an error."""

from typing import Annotated, Literal

import msgspec

from kubectl_quota.errors import PluginError

# The bounds also exclude NaN and the infinities.
type _Sample = tuple[Annotated[float, msgspec.Meta(ge=0, le=1e11)], Annotated[float, msgspec.Meta(ge=0, le=1e19)]]
_MAX_MESSAGE_LENGTH = 200
_STATUS_HINTS = {
    401: "pass --prometheus-token-file or --prometheus-header",
    404: "check the path of --prometheus",
    422: "a shorter --window loads fewer samples",
}


class Series(msgspec.Struct):
    metric: dict[str, str]
    value: _Sample = (0, 0)
    """The time and the value, in the reply to an instant query."""
    values: list[_Sample] = []


class _Data(msgspec.Struct):
    result: list[Series]


class _Reply(msgspec.Struct, rename="camel"):
    status: Literal["success"]
    data: _Data
    warnings: list[str] | None = None
    is_partial: bool = False
    """VictoriaMetrics sets this, where Thanos adds a warning."""


class _Failure(msgspec.Struct):
    error: str = ""
    message: str = ""
    """From the proxy of the API server."""


def decode_series(status: int, body: bytes) -> list[Series]:
    """Return the series in `body`, which came with the HTTP `status`."""
    if 300 <= status < 400:
        raise PluginError(f"it sent a redirect (HTTP {status}), which is not followed; a login proxy may be in the way")
    if status != 200:
        parts = f"HTTP {status}", _decode_failure(body)
        raise PluginError("; ".join(filter(None, [": ".join(filter(None, parts)), _STATUS_HINTS.get(status)])))
    try:
        reply = msgspec.json.decode(body, type=_Reply, strict=False)  # a sample's value is a string
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise PluginError(f"its reply is not a query result ({_shorten_message(str(error))})") from None
    warnings = [warning for warning in reply.warnings or () if not warning.startswith("PromQL info")]
    if warnings or reply.is_partial:
        raise PluginError(": ".join(["its response is partial", *map(_shorten_message, warnings[:1])]))
    return reply.data.result


def _decode_failure(body: bytes) -> str:
    try:
        failure = msgspec.json.decode(body, type=_Failure)
    except msgspec.DecodeError, UnicodeError, RecursionError:
        return ""  # the page of a gateway can repeat the request's headers
    return _shorten_message(failure.error or failure.message)


def _shorten_message(text: str) -> str:
    return " ".join(text.split())[:_MAX_MESSAGE_LENGTH]
