"""`docalc web` answers its own page and nothing else."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from click.testing import CliRunner
from hosting import eventually

from docalc import Graph, limits
from docalc.cli import main
from docalc.web.answer import answer
from docalc.web.workers import Cancelled, Failed

QUICK = json.dumps({"action": "ask", "graph": "X -> Y", "query": "P(Y | do(X))"})


def send(address, path, body=None, **changes):
    """The response to what the page would send, with some headers changed, or left out for None."""
    parts = urlsplit(address)
    headers = {"Origin": f"http://{parts.netloc}", "Docalc-Key": parts.query.removeprefix("key=")}
    headers |= {name.replace("_", "-"): value for name, value in changes.items()}
    connection = HTTPConnection(parts.netloc, timeout=60)
    connection.request("GET" if body is None else "POST", path, body, {k: v for k, v in headers.items() if v})
    response = connection.getresponse()
    response.content = response.read().decode()
    return response


def test_the_answer_is_that_of_the_one_function(server):
    assert send(server.address, "/answer", QUICK).content == answer(QUICK)
    assert server.socket.getsockname()[0] == "127.0.0.1"


@pytest.mark.parametrize("path", ["/answer", "/graph"])
@pytest.mark.parametrize(
    "change",
    [
        {"Host": "other.example"},
        {"Host": "other.example", "Origin": "http://other.example"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1"},
        {"Origin": "null"},
        {"Origin": None},
        {"Docalc_Key": None},
        {"Docalc_Key": "é"},
    ],
    ids=str,
)
def test_only_its_own_page_is_answered(server, path, change):
    response = send(server.address, path, "", **change)
    assert response.status == 403 and server.key not in response.content


def test_only_the_listed_files_are_served_and_none_holds_the_key(server):
    for name in server.files:
        response = send(server.address, f"/{name}", Docalc_Key=None, Origin=None)
        assert response.status == 200 and server.key not in response.content
        assert "default-src 'none'; script-src 'self';" in response.headers["Content-Security-Policy"]
    for path in "/../server.py", "/%2e%2e/server.py", "/settings.d.ts", "/page/index.html", "/answer":
        assert send(server.address, path).status == 404
    assert send(server.address, "/", Host="other.example").status == 403


def test_the_address_for_the_browser_works_once(server):
    path = urlsplit(server.address_for_one_visit()).path
    assert server.key not in path
    assert send(server.address, path).headers["Location"] == server.address
    assert send(server.address, path).status == 410


@pytest.mark.parametrize(
    ("length", "status"), [(limits.REQUEST_BYTES + 1, 413), ("9" * 5000, 413), (-1, 411), ("ten", 411)], ids=range(4)
)
def test_a_large_request_is_refused_before_it_is_sent(server, length, status):
    assert send(server.address, "/answer", "", Content_Length=str(length)).status == status


def test_bad_requests_get_an_error(server):
    assert send(server.address, "/answer", b"\xff").status == 400
    assert "error" in json.loads(send(server.address, "/answer", "{").content)


def test_a_hang_up_kills_the_work_and_holds_up_no_other(server):
    browser, client = socket.socketpair()
    with browser, client, pytest.raises(Cancelled), server.workers.borrow(client) as worker:
        assert worker.call(client, eval, "__import__('tempfile').gettempdir()") == str(worker.folder)
        assert send(server.address, "/answer", QUICK).status == 200
        browser.close()
        worker.call(client, time.sleep, 600)
    assert not worker.process.is_alive() and not worker.folder.exists()
    assert send(server.address, "/answer", QUICK).status == 200


def test_a_worker_that_fails_or_dies_gives_a_message(server):
    browser, client = socket.socketpair()
    with browser, client, server.workers.borrow(client) as worker:
        with pytest.raises(Failed, match="ValueError"):
            worker.call(client, int, "x")
        with pytest.raises(Failed, match="has ended"):
            worker.call(client, os._exit, 1)
    assert worker not in server.workers.all


def test_the_worker_that_was_last_used_is_taken_first(server):
    browser, client = socket.socketpair()
    with browser, client:
        with server.workers.borrow(client), server.workers.borrow(client) as used:
            used.call(client, str)
        with server.workers.borrow(client) as again:
            assert again is used


@pytest.mark.parametrize("name", [None, "a.dagitty", "a.csv"])
def test_the_graph_of_the_command_stays_as_it_was_written(name, tmp_path, monkeypatch):
    text = "from,to\nA,B" if name == "a.csv" else "# Mine\nA -> B [beta=0.3]"
    monkeypatch.setattr("docalc.cli.web._serve", lambda graph, *_: print(graph, end=""))
    if name:
        (tmp_path / name).write_text(text)
    shown = CliRunner().invoke(main, ["web", "--graph", str(tmp_path / name) if name else text]).output
    assert shown == (str(Graph("A -> B")) if name == "a.csv" else text)


def test_a_port_in_use_and_a_bad_graph_are_clear_errors(server):
    for options, message in (["--port", str(server.server_address[1])], "Cannot listen"), (["-g", "X -> "], "Error"):
        result = CliRunner().invoke(main, ["web", "--no-browser", *options])
        assert result.exit_code == 2 and message in result.output


@pytest.mark.skipif(os.name != "posix", reason="signals")
@pytest.mark.parametrize("stop", ["SIGTERM", "SIGKILL"])
def test_the_command_opens_its_graph_and_leaves_nothing_behind(stop, tmp_path):
    command = [sys.executable, "-m", "docalc", "web", "--no-browser", "--port", "0", "--graph", "A -> B"]
    environment = os.environ | {"TMPDIR": str(tmp_path), "PYTHONPATH": str(Path(__file__).parents[2])}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        address = re.search(r"http\S+", process.stdout.readline())[0]
        graph = send(address, "/graph", "").content
        process.send_signal(signal.Signals[stop])
    assert "A -> B" in graph
    eventually(lambda: not any(tmp_path.iterdir()))
