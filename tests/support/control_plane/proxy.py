"""A TLS proxy in front of the API server that injects faults."""

import contextlib
import json
import socket
import ssl
import threading
import time
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from urllib.parse import parse_qsl, urlencode

import urllib3

from tests.support.control_plane.server import write_kubeconfig

TRUNCATE = "send half of the real reply, then close the connection"
HANG = "never answer"
HOP_BY_HOP = {"connection", "content-length", "host", "transfer-encoding"}


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: Message
    body: bytes


@dataclass
class Reply:
    status: int
    body: bytes = b""
    headers: dict = field(default_factory=lambda: {"Content-Type": "application/json"})


def build_status_reply(status, message, headers=()):
    """Return a Reply with a Kubernetes Status object for `status` and `message`."""
    body = {"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": status, "message": message}
    return Reply(status, json.dumps(body).encode(), {"Content-Type": "application/json", **dict(headers)})


def build_sequence_rule(*outcomes):
    """Return a rule that gives `outcomes` to the first requests and forwards the rest."""
    remaining = iter(outcomes)
    return lambda request: next(remaining, None)


class LoopbackServer(ThreadingTCPServer):
    """A TCP server that runs in a background thread while used as a context manager."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.closing = threading.Event()
        self.tls = None

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def finish_request(self, request, client_address):
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(OSError):  # the client closed the connection
            self.handle_connection(request, client_address)

    def handle_connection(self, connection, client_address):
        with self.tls.wrap_socket(connection, server_side=True) if self.tls else connection as stream:
            self.RequestHandlerClass(stream, client_address, self)


class Proxy(LoopbackServer):
    """`rule(request)` returns a Reply, TRUNCATE, HANG, or None to forward the request, which it may edit.

    `kubeconfig` has the control plane's contexts. `delay` is the seconds that a round trip takes.
    """

    def __init__(self, control_plane, rule=lambda request: None, delay=0, tls=True):
        super().__init__(_Handler)
        self.rule, self.delay = rule, delay
        self.requests = []
        self.connections = []
        self.url = f"{'https' if tls else 'http'}://{self.address}"
        name = f"proxy-{self.server_address[1]}"
        self.kubeconfig = write_kubeconfig(control_plane.directory / name, self.url, control_plane.authority)
        self._upstream = urllib3.connection_from_url(control_plane.url, ssl_context=control_plane.tls, maxsize=64)
        if tls:
            self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self.tls.load_cert_chain(*control_plane.authority.issue_certificate(name))

    def forward_request(self, request):
        """Send `request` to the API server, and return its Reply."""
        reply = self._upstream.urlopen(
            request.method,
            f"{request.path}?{urlencode(request.query)}".rstrip("?"),
            request.body or None,
            urllib3.HTTPHeaderDict(_drop_hop_by_hop_headers(request.headers)),
            retries=False,
            decode_content=False,
        )
        return Reply(reply.status, reply.data, dict(_drop_hop_by_hop_headers(reply.headers)))

    def handle_connection(self, connection, client_address):
        self.connections.append(client_address)
        time.sleep(self.delay * (2 if self.tls else 1))  # the TCP and TLS 1.3 handshakes
        super().handle_connection(connection, client_address)

    def server_close(self):
        super().server_close()
        self._upstream.close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        proxy = self.server
        path, _, query = self.path.partition("?")
        request = Request(self.command, path, dict(parse_qsl(query)), self.headers, self._read_body())
        proxy.requests.append(request)
        time.sleep(proxy.delay)
        outcome = proxy.rule(request)
        self.close_connection = outcome in (HANG, TRUNCATE)
        if outcome is HANG:
            proxy.closing.wait()
            return
        reply = outcome if isinstance(outcome, Reply) else proxy.forward_request(request)
        self.send_response_only(reply.status)
        for name, value in {**reply.headers, "Content-Length": len(reply.body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.body[: len(reply.body) // 2] if outcome is TRUNCATE else reply.body)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def _read_body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]:
            body += chunk
        return body


def _drop_hop_by_hop_headers(headers):
    return [(name, value) for name, value in headers.items() if name.lower() not in HOP_BY_HOP]
