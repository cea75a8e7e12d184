"""Reads and dry runs against the API server, with every failure turned into one line."""

import itertools
import logging
import re
import ssl
import time
from collections.abc import Callable, Mapping
from typing import Literal
from urllib.parse import urlencode

import msgspec
import urllib3
from urllib3 import exceptions

from kubectl_quota import __version__
from kubectl_quota.errors import PluginError
from kubectl_quota.sources.cluster.credentials import Credentials
from kubectl_quota.sources.cluster.kubeconfig import ClientConfig
from kubectl_quota.sources.cluster.transport import is_loopback, open_pool, select_proxy

log = logging.getLogger(__name__)

type HeadCallback = Callable[[bytes], None]
"""Receives the first `_HEAD_SIZE` bytes of a reply before the rest is read, once for each attempt."""

MAX_CONNECTIONS = 24
_HEAD_SIZE = 2048
_JSON = "application/json"
_RETRY_DELAYS_SECONDS = (0.05, 0.2)  # short, as an aggregated API that is down fails every time
_MAX_THROTTLED_RETRIES = 5
_MAX_RETRY_AFTER_SECONDS = 5


class ApiError(PluginError):
    """An error status from the API server itself, not from a proxy in front of it."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Reply(msgspec.Struct, frozen=True):
    status: int
    headers: urllib3.HTTPHeaderDict
    data: bytes


class _Status(msgspec.Struct):
    kind: Literal["Status"]
    message: str = ""


class RestClient:
    """A thread-safe client of one API server. Each `path` must be URL-quoted."""

    def __init__(self, config: ClientConfig) -> None:
        self._server = config.server
        self._timeout = config.timeout
        self._proxy_clause = " through the proxy" if select_proxy(config) else ""
        self._credentials = Credentials(config)
        self._pool = open_pool(config, self._credentials.certificate, MAX_CONNECTIONS)
        self._headers = {"User-Agent": f"kubectl-quota/{__version__}"}
        if not (config.cluster.disable_compression or is_loopback(config.server)):
            self._headers["Accept-Encoding"] = "gzip"
        self._logged_warnings: dict[str, object] = {}

    def reset_login_failure(self) -> None:
        self._credentials.clear_failure()

    def close(self) -> None:
        self._pool.clear()

    def fetch_body(
        self, path: str, query: Mapping[str, str] = {}, accept: str = _JSON, on_head: HeadCallback | None = None
    ) -> bytes:
        target = f"{path}?{urlencode(query)}" if query else path
        reply = self._send_with_retries("GET", target, {"Accept": accept}, on_head=on_head)
        for warning in re.findall(r'299 \S+ "((?:[^"\\]|\\.)*)"', reply.headers.get("Warning", "")):
            if self._logged_warnings.setdefault(warning, sentinel := object()) is sentinel:  # atomic across threads
                log.warning("%s", _collapse_whitespace(re.sub(r"\\(.)", r"\1", warning)))
        return reply.data

    def send_get(self, target: str, headers: dict[str, str]) -> Reply:
        """Return the reply to one GET of `target`, whatever its status. It is for a server that is not Kubernetes."""
        try:
            return self._send_request("GET", self._server + target, headers, None)
        except exceptions.HTTPError as error:
            raise PluginError(self._describe_connection_error(error)) from None

    def get_authorization(self) -> str:
        return dict(self._credentials.get_headers()).get("Authorization", "")

    def dry_run(self, path: str, body: bytes) -> bytes:
        """Return the object that the server would create from `body`. This is the only POST."""
        if re.search("[?#]", path):
            raise ValueError(f"an unquoted path would hide dryRun from the server: {path}")
        headers = {"Accept": _JSON, "Content-Type": _JSON}
        return self._send_with_retries("POST", f"{path}?dryRun=All", headers, body).data

    def _send_with_retries(
        self,
        method: str,
        target: str,
        headers: dict[str, str],
        body: bytes | None = None,
        on_head: HeadCallback | None = None,
    ) -> Reply:
        for attempt in itertools.count():
            try:
                reply = self._send_request(method, self._server + target, headers, body, on_head)
            except exceptions.HTTPError as error:
                if attempt >= len(_RETRY_DELAYS_SECONDS) or not isinstance(error, exceptions.ProtocolError):
                    raise PluginError(self._describe_connection_error(error)) from None
                time.sleep(_RETRY_DELAYS_SECONDS[attempt])
                continue
            if reply.status == 429 and attempt < _MAX_THROTTLED_RETRIES:
                retry_after = reply.headers.get("Retry-After", "")
                delay = int(retry_after) if re.fullmatch("[0-9]{1,9}", retry_after) else 1
                time.sleep(min(delay, _MAX_RETRY_AFTER_SECONDS))
            elif reply.status >= 500 and method == "GET" and attempt < len(_RETRY_DELAYS_SECONDS):
                time.sleep(_RETRY_DELAYS_SECONDS[attempt])
            else:
                break
        self._check_reply(reply)
        return reply

    def _send_request(
        self, method: str, url: str, headers: dict[str, str], body: bytes | None, on_head: HeadCallback | None = None
    ) -> Reply:
        fields = urllib3.HTTPHeaderDict([*(self._headers | headers).items(), *self._credentials.get_headers()])
        start_time, outcome = time.monotonic(), "failed"
        try:
            # A redirect could take the credentials elsewhere, or drop dryRun.
            reply = self._pool.urlopen(
                method,
                url,
                body=body,
                headers=fields,
                timeout=self._timeout,
                retries=False,
                redirect=False,
                preload_content=False,
            )
            head = reply.read(_HEAD_SIZE)
            if on_head:
                on_head(head)
            data, outcome = head + reply.read(), str(reply.status)
            return Reply(reply.status, reply.headers, data)
        finally:
            log.debug("%s %s %s in %.0f ms", method, url, outcome, (time.monotonic() - start_time) * 1000)

    def _check_reply(self, reply: Reply) -> None:
        status = reply.status
        is_html = "html" in reply.headers.get("Content-Type", "") or re.prefixmatch(rb"\s*<", reply.data)
        if is_html or 300 <= status < 400:
            description = "a redirect" if 300 <= status < 400 else "an HTML page"
            raise PluginError(
                f"{self._server} sent {description} (HTTP {status}), not an API reply: "
                "a login proxy or gateway may be in the way"
            )
        if status < 300:
            return
        try:
            message = msgspec.json.decode(reply.data, type=_Status).message
        except msgspec.DecodeError, UnicodeError:
            message = reply.data[:200].decode(errors="replace").strip()
            # The API server uses plain text only for these. Any other is a proxy's reply.
            if not (status in (401, 429) or status >= 500 or message == "404 page not found"):
                raise PluginError(
                    f"{self._server} sent HTTP {status}, not an API reply: {_collapse_whitespace(message) or 'no text'}"
                ) from None
        message = _collapse_whitespace(message) or f"HTTP {status}"
        if status == 401:
            message = f"{self._server} refused the credentials ({message}): {self._credentials.format_login_hint()}"
        raise ApiError(status, message)

    def _describe_connection_error(self, error: exceptions.HTTPError) -> str:
        if isinstance(error, exceptions.ProtocolError | exceptions.DecodeError):
            return f"the reply from {self._server} was cut off or garbled"
        # urllib3 counts a refused connection among its timeouts.
        if type(error) in (exceptions.ConnectTimeoutError, exceptions.ReadTimeoutError) and self._timeout:
            return f"no answer from {self._server} in {self._timeout:g}s (see --request-timeout)"
        cause: BaseException = error
        while inner_cause := cause.__cause__ or cause.__context__:
            cause = inner_cause
        if isinstance(cause, ssl.SSLCertVerificationError):
            return f"cannot verify the certificate of {self._server}: {cause.verify_message}"
        reason = getattr(cause, "strerror", None) or str(cause)
        return f"cannot connect to {self._server}{self._proxy_clause}: {_collapse_whitespace(reason)}"


def _collapse_whitespace(text: str) -> str:
    return " ".join(text.split())
