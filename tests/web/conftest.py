"""The workbench in a real browser. For the static site, DOCALC_PYODIDE names the folder of npm's pyodide."""

import os
import re
from contextlib import contextmanager

import pytest
from hosting import hosted, running

from docalc.web.server import Server
from docalc.web.site import PYODIDE_VERSION, build

# Pyodide takes seconds to start. So one tab keeps its workers warm, and those of the other tabs pass requests on to it.
LEND_WORKERS = """async () => {
  const { ask, ready } = await import("./engine.js");
  const channel = new BroadcastChannel("workers");
  window.work = new Map();
  channel.onmessage = ({ data: { id, text } }) => {
    if (!text) return work.get(id)?.abort();
    work.set(id, new AbortController());
    ask(JSON.parse(text), work.get(id).signal).then(
      (reply) => channel.postMessage({ id, reply: JSON.stringify(reply) }),
      (error) => channel.postMessage({ id, failure: error.message }),
    );
  };
  await ready;
}"""
BORROW_WORKERS = """window.Worker = class {
  id = Math.random();
  channel = new BroadcastChannel("workers");
  constructor() {
    this.channel.onmessage = ({ data }) => data.id === this.id && this.onmessage({ data });
    this.postMessage(null);
  }
  postMessage(text) {
    if (text === null) setTimeout(() => this.onmessage({ data: {} }));
    else this.channel.postMessage({ id: this.id, text });
  }
  terminate() {
    this.channel.postMessage({ id: this.id });
    this.channel.close();
  }
}"""


@contextmanager
def watched(browser, address):
    """A new profile, and a list of the errors in its console and its requests to other hosts, which are not sent."""
    context, faults = browser.new_context(), []
    origin = "/".join(address.split("/")[:3])

    def refuse(route):
        faults.append(route.request.url)
        route.abort()

    context.route(re.compile(f"^(?!(blob:)?{re.escape(origin)}/)"), refuse)
    context.on("console", lambda message: message.type == "error" and faults.append(message.text))
    context.on("weberror", lambda event: faults.append(event.error))
    yield context, faults
    context.close()


@pytest.fixture(scope="session")
def server():
    with running(Server()) as started:
        yield started


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """The address of the static site, which is below its host's root."""
    runtime = os.environ.get("DOCALC_PYODIDE")
    if not runtime:
        pytest.skip(f"needs DOCALC_PYODIDE to name the folder that npm install pyodide@{PYODIDE_VERSION} makes")
    build((root := tmp_path_factory.mktemp("host")) / "course" / "week 1", runtime)
    with hosted(root) as address:
        yield f"{address}course/week%201/"


@pytest.fixture(scope="session")
def warm_site(browser, site):
    with watched(browser, site) as (context, faults):
        (lender := context.new_page()).goto(site)
        lender.evaluate(LEND_WORKERS)
        context.add_init_script(BORROW_WORKERS)
        yield lender, faults


@pytest.fixture(params=["server", "site"])
def way(request):
    return request.param


@pytest.fixture
def address(way, request):
    found = request.getfixturevalue(way)
    return found.address if way == "server" else found


@pytest.fixture
def first_visit(browser, address):
    """The open page, which shares nothing with other tests."""
    with watched(browser, address) as (context, faults):
        (page := context.new_page()).goto(address)
        yield page
    assert not faults


@pytest.fixture
def workbench(way, address, request):
    """The open page, each way. An error in its console fails the test, as does a request to another host."""
    if way == "server":
        yield request.getfixturevalue("first_visit")
        return
    lender, faults = request.getfixturevalue("warm_site")
    faults.clear()
    (page := lender.context.new_page()).goto(address)
    yield page
    for tab in set(lender.context.pages) - {lender}:
        tab.close()
    lender.evaluate("localStorage.clear(); work.forEach((each) => each.abort())")
    assert not faults
