"""The server of `docalc web`. It listens on the loopback address, and answers only its own page."""

import json
import os
import secrets
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path, PurePath
from socketserver import ThreadingTCPServer
from tempfile import TemporaryDirectory
from typing import Any

from docalc import limits
from docalc.errors import DocalcError
from docalc.files import using_temporary_folder
from docalc.web.answer import answer
from docalc.web.assets import POLICY, TYPES, page_files
from docalc.web.estimates import estimate
from docalc.web.warm_up import warm_up
from docalc.web.workers import Cancelled, Failed, Workers

HOST = "127.0.0.1"
_MOST_FILES = 100
_PIECE_BYTES = 1 << 20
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
            except (Failed, DocalcError) as failure:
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
            request = self._request(self.headers.get("Content-Length", ""))
            with self.server.workers.borrow(self.connection) as worker:
                reply = worker.call(self.connection, answer, request)
        elif self.path == "/estimate":
            reply = self._estimate(self.server.workers)
        else:
            raise _Refused(HTTPStatus.NOT_FOUND, "The workbench takes no such request.")
        self._send(HTTPStatus.OK, reply.encode(), "application/json")

    def _require_own_host(self) -> None:
        """Another site can point a name of its own at this address, but it cannot change the name that is sent."""
        if self.headers["Host"] not in self.server.hosts:
            raise _Refused(HTTPStatus.FORBIDDEN, f"The workbench is at {self.server.origin}.")

    def _estimate(self, workers: Workers) -> str:
        """The body is a request and then the data files, and a header has the size of each."""
        first, *others = self.headers.get("Docalc-Sizes", "").split(",")
        _size(str(len(others)), _MOST_FILES, "files")
        sizes = [_size(stated, limits.UPLOAD_BYTES) for stated in others]
        _size(str(sum(sizes)), limits.UPLOAD_BYTES)
        request = self._request(first)
        with (
            workers.borrow(self.connection) as worker,
            using_temporary_folder(),
            TemporaryDirectory(dir=worker.folder, ignore_cleanup_errors=True) as folder,
        ):
            uploads = [Path(folder, str(number)) for number in range(len(sizes))]
            for path, size in zip(uploads, sizes, strict=True):
                with path.open("wb") as file:
                    for start in range(0, size, _PIECE_BYTES):
                        file.write(self._read(min(_PIECE_BYTES, size - start)))
            return worker.call(self.connection, estimate, request, uploads)

    def _request(self, size: str) -> str:
        try:
            return self._read(_size(size, limits.REQUEST_BYTES)).decode()
        except UnicodeDecodeError:
            raise _Refused(HTTPStatus.BAD_REQUEST, "A request must be UTF-8 text.") from None

    def _read(self, size: int) -> bytes:
        """Exactly so many bytes. Part of a table would give a wrong estimate."""
        with suppress(OSError):
            if len(content := self.rfile.read(size)) == size:
                return content
        raise Cancelled

    def _send(self, status: HTTPStatus, content: bytes = b"", kind: str = "text/plain", **headers: str) -> None:
        self.send_response(status)
        headers |= {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(content)), **_HEADERS}
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing: the first address holds the key."""


def _size(stated: str, most: int, what: str = "bytes") -> int:
    if not stated.isdecimal():
        raise _Refused(HTTPStatus.LENGTH_REQUIRED, "A request must state its length.")
    if float(stated) > most:
        raise _Refused(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"Too many {what} in a request: the limit is {most:,}.")
    return int(float(stated))
