"""A forward proxy, speaking HTTP CONNECT and SOCKS5, whose every tunnel ends at one loopback port."""

import base64
import http.client
import select
import socket
from socketserver import StreamRequestHandler

from tests.support.control_plane.proxy import LoopbackServer


class Tunnel(LoopbackServer):
    def __init__(self, port):
        super().__init__(_Handler)
        self.port = port
        self.connections = []  # the requested host, and "user:password" or ""


class _Handler(StreamRequestHandler):
    def handle(self):
        self._accept_socks() if self.rfile.peek(1).startswith(b"\5") else self._accept_connect()
        with socket.create_connection(("127.0.0.1", self.server.port)) as upstream:
            peers = {upstream: self.connection, self.connection: upstream}
            while True:
                for source in select.select(list(peers), [], [])[0]:
                    if not (data := source.recv(65536)):
                        return
                    peers[source].sendall(data)

    def _accept_connect(self):
        host = self.rfile.readline().split()[1].decode().rpartition(":")[0]
        credentials = http.client.parse_headers(self.rfile).get("Proxy-Authorization", "").removeprefix("Basic ")
        self.server.connections.append((host, base64.b64decode(credentials).decode()))
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")

    def _accept_socks(self):
        read, credentials = self.rfile.read, ""
        read(1)
        method = 2 if 2 in self._read_field() else 0
        self.wfile.write(bytes([5, method]))
        if method:
            read(1)
            credentials = (self._read_field() + b":" + self._read_field()).decode()
            self.wfile.write(b"\1\0")
        host = self._read_field().decode() if read(4)[3] == 3 else socket.inet_ntoa(read(4))
        read(2)
        self.server.connections.append((host, credentials))
        self.wfile.write(b"\5\0\0\1" + bytes(6))

    def _read_field(self):
        return self.rfile.read(self.rfile.read(1)[0])
