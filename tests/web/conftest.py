"""The workbench in a real browser."""

import re
from threading import Thread

import pytest

from docalc.web.server import Server


@pytest.fixture(scope="session")
def server():
    with Server() as running:
        Thread(target=running.serve_forever, args=(0.02,), daemon=True).start()
        yield running
        running.shutdown()


@pytest.fixture(params=["server"])
def address(request):
    """Where the workbench is, for each way to run it."""
    return request.getfixturevalue(request.param).address


@pytest.fixture
def workbench(browser, address):
    """The open page. An error in its console fails the test, as does a request to another host, which is not sent."""
    context, faults = browser.new_context(), []
    origin = "/".join(address.split("/")[:3])

    def refuse(route):
        faults.append(route.request.url)
        route.abort()

    context.route(re.compile(f"^(?!{re.escape(origin)}/)"), refuse)
    context.on("console", lambda message: message.type == "error" and faults.append(message.text))
    context.on("weberror", lambda event: faults.append(event.error))
    page = context.new_page()
    page.goto(address)
    yield page
    context.close()
    assert not faults
