"""The server of `docalc web`. It listens on the loopback address, and answers only its own page."""

import json
import os
import secrets
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import PurePath
from socketserver import ThreadingTCPServer
from typing import Any

from docalc import limits
from docalc.web.answer import answer
from docalc.web.assets import POLICY, TYPES, page_files
from docalc.web.warm_up import warm_up
from docalc.web.workers import Cancelled, Failed, Workers

HOST = "127.0.0.1"
_HEADERS = {
    "Content-Security-Policy": f"{POLICY}; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Server(ThreadingTCPServer):
    """The workbench at a port, or at any free one for 0. The page opens with `graph`, if that text is given.

    The page's files are no secret. Whatever runs docalc or shows the graph needs the `key`, which the page takes from
    its first address and then sends in a header. A cookie would also go to every other port of this computer.
    """

    daemon_threads = True
    request_queue_size = 64
    allow_reuse_address = os.name == "posix"  # on Windows it would let two servers share the port

    def __init__(self, port: int = 0, graph: str | None = None) -> None:
        self.graph, self.files, self.key = graph, page_files(), secrets.token_urlsafe()
        self.workers: Workers | None = None
        super().__init__((HOST, port), _Handler)
        port = self.server_address[1]
        self.hosts = {name + f":{port}" * (port != 80) for name in (HOST, "localhost")}
        self.origin = f"http://{HOST}:{port}"
        self.address = f"{self.origin}/?key={self.key}"
        self.tickets: set[str] = set()
        self.workers = Workers(warm_up)

    def address_for_one_visit(self) -> str:
        """What to give a browser on its command line, which other users of the computer can read."""
        self.tickets.add(path := f"/open/{secrets.token_urlsafe()}")
        return self.origin + path

    def server_close(self) -> None:
        super().server_close()
        if self.workers:
            self.workers.close()


class _Refused(Exception):
    def __init__(self, status: HTTPStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 60
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError, Cancelled):
            try:
                super().handle()
            except _Refused as refusal:
                self._send(refusal.status, str(refusal).encode())
            except Failed as failure:
                self._send(HTTPStatus.INTERNAL_SERVER_ERROR, str(failure).encode())

    def do_GET(self) -> None:
        self._require_own_host()
        path = self.path.partition("?")[0]
        if path.startswith("/open/"):
            try:
                self.server.tickets.remove(path)
            except KeyError:
                raise _Refused(HTTPStatus.GONE, "This address works once. Open the one in the terminal.") from None
            return self._send(HTTPStatus.SEE_OTHER, Location=self.server.address)
        if path == "/favicon.ico":
            return self._send(HTTPStatus.NO_CONTENT)
        name = path.removeprefix("/") or "index.html"
        if name not in self.server.files:
            raise _Refused(HTTPStatus.NOT_FOUND, "The workbench has no such file.")
        self._send(HTTPStatus.OK, self.server.files[name], TYPES[PurePath(name).suffix])

    def do_POST(self) -> None:
        self._require_own_host()
        if self.headers["Origin"] != f"http://{self.headers['Host']}":
            raise _Refused(HTTPStatus.FORBIDDEN, "The workbench answers only its own page.")
        if not secrets.compare_digest(self.headers.get("Docalc-Key", "").encode(), self.server.key.encode()):
            raise _Refused(HTTPStatus.FORBIDDEN, "Open the address that docalc web printed, then reload this page.")
        assert self.server.workers
        if self.path == "/graph":
            reply = json.dumps(self.server.graph)
        elif self.path == "/answer":
            request = self._text(self.rfile.read(self._length(limits.REQUEST_BYTES)))
            with self.server.workers.borrow(self.connection) as worker:
                reply = worker.call(self.connection, answer, request)
        else:
            raise _Refused(HTTPStatus.NOT_FOUND, "The workbench takes no such request.")
        self._send(HTTPStatus.OK, reply.encode(), "application/json")

    def _require_own_host(self) -> None:
        """Another site can point a name of its own at this address, but it cannot change the name that is sent."""
        if self.headers["Host"] not in self.server.hosts:
            raise _Refused(HTTPStatus.FORBIDDEN, f"The workbench is at {self.server.origin}.")

    def _length(self, most: int) -> int:
        stated = self.headers.get("Content-Length", "")
        if not stated.isdecimal():
            raise _Refused(HTTPStatus.LENGTH_REQUIRED, "A request must state its length.")
        if float(stated) > most:
            raise _Refused(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"Too many bytes in a request: the limit is {most:,}.")
        return int(float(stated))

    def _text(self, content: bytes) -> str:
        try:
            return content.decode()
        except UnicodeDecodeError:
            raise _Refused(HTTPStatus.BAD_REQUEST, "A request must be UTF-8 text.") from None

    def _send(self, status: HTTPStatus, content: bytes = b"", kind: str = "text/plain", **headers: str) -> None:
        self.send_response(status)
        headers |= {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(content)), **_HEADERS}
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing: the first address holds the key."""
