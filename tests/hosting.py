"""The workbench at an address of this computer, in each way that it runs."""

import time
from contextlib import contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread


class _FileHost(SimpleHTTPRequestHandler):
    def handle(self):
        with suppress(ConnectionError):  # a page may close during a download
            super().handle()

    def do_GET(self):
        if self.path != "/favicon.ico":
            return super().do_GET()
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def running(server):
    with server:
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@contextmanager
def hosted(folder):
    """The address of a plain file host for the folder."""
    with running(ThreadingHTTPServer(("127.0.0.1", 0), partial(_FileHost, directory=folder))) as server:
        yield f"http://127.0.0.1:{server.server_port}/"


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
