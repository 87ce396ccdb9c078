"""A gateway in front of a real Prefect server. It lists the requests, and has Prefect Cloud's size limit."""

from __future__ import annotations

import http.client
import select
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

LARGEST_BODY = 5 * 2**20


class Gateway(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, server_url: str) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.api_url = f"http://127.0.0.1:{self.server_port}/api"
        self.upstream = "127.0.0.1", urlsplit(server_url).port or 80
        self.seen: list[str] = []  # such as "POST /api/artifacts/"
        self.too_large = 0
        self.refuses: Callable[[str], object] = lambda line: False  # with a 500

    def count(self) -> int:
        """The requests so far, logs aside."""
        return sum("/logs" not in line for line in self.seen)


class _Handler(BaseHTTPRequestHandler):
    server: Gateway

    def forward(self) -> None:
        if "Upgrade" in self.headers:
            self.tunnel()
            return
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(line := f"{self.command} {self.path}")
        status, reply = 500, b"{}"
        if len(body) > LARGEST_BODY:
            status = 413
            self.server.too_large += 1
        elif not self.server.refuses(line):
            with closing(http.client.HTTPConnection(*self.server.upstream)) as upstream:
                upstream.request(self.command, self.path, body, {"Content-Type": "application/json"})
                answer = upstream.getresponse()
                status, reply = answer.status, answer.read()
        self.send_response(status)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    def tunnel(self) -> None:
        """For the websocket that carries events."""
        with socket.create_connection(self.server.upstream) as upstream:
            headers = "".join(f"{name}: {value}\r\n" for name, value in self.headers.items())
            upstream.sendall(f"{self.requestline}\r\n{headers}\r\n".encode())
            peers = {upstream: self.connection, self.connection: upstream}
            while data := (ready := select.select(list(peers), [], [])[0][0]).recv(65536):
                peers[ready].sendall(data)

    do_GET = do_POST = do_PATCH = do_DELETE = forward

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def prefect_gateway(server_url: str) -> Iterator[Gateway]:
    with Gateway(server_url) as gateway:
        threading.Thread(target=gateway.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield gateway
        finally:
            gateway.shutdown()
