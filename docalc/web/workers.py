"""The processes that answer the page's requests, so that a cancel can stop any of them at any point."""

import os
import shutil
import signal
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing import get_context, parent_process
from multiprocessing.connection import Connection, wait
from pathlib import Path
from queue import Empty, PriorityQueue
from socket import MSG_PEEK, socket
from threading import Lock, Thread
from typing import Any

from docalc.files import using_temporary_folder

MOST_WORKERS = 6  # a browser opens no more connections than this to one server
# Typing cancels many requests that are about to end. To wait for those is cheaper than to start another process.
GRACE_SECONDS = 0.5
_POLL_SECONDS = 0.1
_SPAWN = get_context("spawn")  # the one way that every system has, and that is safe beside threads


class Cancelled(Exception):
    """The page closed its connection before the answer was ready."""


class Failed(Exception):
    """The work ended without an answer."""


class Worker:
    """A process with a temporary folder of its own, which goes when it does."""

    def __init__(self, warm_up: Callable[[], object]) -> None:
        with using_temporary_folder():
            self.folder = Path(tempfile.mkdtemp(prefix="docalc-web-"))
        self._pipe, other_end = _SPAWN.Pipe()
        self.process = _SPAWN.Process(target=_work, args=(other_end, self.folder, warm_up), daemon=True)
        self.process.start()
        other_end.close()
        self.busy, self._last_call = True, 0.0

    def __lt__(self, other: "Worker") -> bool:
        """The last one used comes first. It has the most in its caches, and may have spent seconds on imports."""
        return self._last_call > other._last_call

    def call(self, client: socket, function: Callable[..., str], *arguments: Any) -> str:
        """What the function returns in the process, unless the client hangs up first."""
        self.busy, self._last_call = True, time.monotonic()
        with suppress(OSError):  # `receive` reports a process that has ended
            self._pipe.send((function, arguments))
        # A browser sends nothing while it waits, so its socket becomes readable only by closing.
        if self._pipe not in wait([self._pipe, client]) and not self._pipe.poll(GRACE_SECONDS):
            raise Cancelled
        return self.receive()

    def receive(self) -> str:
        try:
            reply: str | Failed = self._pipe.recv()
        except (EOFError, OSError):
            raise Failed("The process that was answering has ended. It may have run out of memory.") from None
        self.busy = False
        if isinstance(reply, Failed):
            raise reply
        return reply

    def kill(self) -> None:
        self.process.kill()
        self.process.join()
        shutil.rmtree(self.folder, ignore_errors=True)


class Workers:
    """A pool that keeps one warm process beyond those at work."""

    def __init__(self, warm_up: Callable[[], object]) -> None:
        self._warm_up = warm_up
        self._idle: PriorityQueue[Worker] = PriorityQueue()
        self._lock = Lock()
        self._requests = 0
        self._closed = False
        self.all: set[Worker] = set()
        self._fill()

    @contextmanager
    def borrow(self, client: socket) -> Iterator[Worker]:
        """The first worker to be free. It is killed if it comes back busy."""
        worker = None
        self._fill(more_requests=1)
        try:
            while not worker:
                with suppress(Empty):
                    worker = self._idle.get(timeout=_POLL_SECONDS)
                if not self.all:
                    raise Failed("No process could be started to answer. The terminal says why.")
                if not worker and _has_hung_up(client):
                    raise Cancelled
            yield worker
        finally:
            if worker:
                self._release(worker)
            self._fill(more_requests=-1)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            while self.all:
                self.all.pop().kill()

    def _fill(self, more_requests: int = 0) -> None:
        with self._lock:
            self._requests += more_requests
            while not self._closed and len(self.all) < min(max(self._requests, 1) + 1, MOST_WORKERS):
                self.all.add(worker := Worker(self._warm_up))
                Thread(target=self._admit, args=(worker,), daemon=True).start()

    def _admit(self, worker: Worker) -> None:
        with suppress(Failed):
            worker.receive()
        self._release(worker)

    def _release(self, worker: Worker) -> None:
        if not worker.busy:
            self._idle.put(worker)
            return
        with self._lock:
            self.all.discard(worker)
            worker.kill()


def _has_hung_up(client: socket) -> bool:
    """Whether the socket is at its end. The rest of an upload may be waiting in it instead."""
    return bool(wait([client], 0)) and not client.recv(1, MSG_PEEK)


def _work(pipe: Connection, folder: Path, warm_up: Callable[[], object]) -> None:
    # Ctrl+C and the closing of the terminal reach every process. This one ends after the server, to clear its folder.
    for number in signal.Signals:
        if number.name in ("SIGINT", "SIGHUP"):
            signal.signal(number, signal.SIG_IGN)
    tempfile.tempdir = str(folder)
    Thread(target=_end_with_server, args=(folder,), daemon=True).start()
    warm_up()
    with suppress(EOFError, OSError):
        pipe.send("")
        while True:
            function, arguments = pipe.recv()
            try:
                reply = function(*arguments)
            except Exception as error:
                traceback.print_exc()
                reply = Failed(f"docalc failed on this request, which is a fault of its own: {error!r}")
            pipe.send(reply)
    _end_with_server(folder)


def _end_with_server(folder: Path) -> None:
    """Leave nothing running and no data behind, even if the server is killed."""
    server = parent_process()
    assert server
    server.join()
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)
