"""The page reaches docalc in the same way, wherever that runs."""

import json
from http.server import SimpleHTTPRequestHandler

import pytest
from families import napkins

from docalc import limits
from docalc.web.answer import answer

QUICK = {"action": "ask", "graph": "X -> Ÿ", "query": "P(Ÿ | do(X))"}
SLOW = {"action": "ask", "graph": str(napkins(1000)), "query": "P(Y | do(X))"}
ASK = "async (request) => (await import('./engine.js')).ask(request).catch((error) => error.message)"
CANCEL = """async ([quick, slow]) => {
  const { ask } = await import("./engine.js");
  await ask(quick);
  const controller = new AbortController();
  const search = ask(slow, controller.signal).then(() => "finished", (error) => error.name);
  const meanwhile = await ask(quick);
  controller.abort();
  return [meanwhile, await search, await ask(quick, controller.signal).catch((error) => error.name), await ask(quick)];
}"""


def test_an_answer_also_after_a_reload_and_the_address_holds_no_key(workbench):
    workbench.evaluate(ASK, QUICK)
    assert "key" not in workbench.url
    workbench.reload()
    assert workbench.evaluate(ASK, QUICK) == json.loads(answer(json.dumps(QUICK)))


def test_the_key_works_where_the_browser_refuses_storage(browser, server):
    with browser.new_page() as page:
        page.add_init_script("Object.defineProperty(window, 'localStorage', { get() { throw new Error() } })")
        page.goto(server.address)
        assert page.evaluate(ASK, QUICK)["status"] == "identified"


def test_a_request_past_the_limit_is_refused(workbench):
    assert "the limit is 2,000,000" in workbench.evaluate(ASK, QUICK | {"graph": "é" * (limits.REQUEST_BYTES // 2)})


def test_a_slow_request_holds_up_no_other_and_a_cancel_ends_its_worker(first_visit, way, server):
    first_visit.evaluate(ASK, QUICK)
    workers = (lambda: server.workers.all) if way == "server" else (lambda: first_visit.workers)
    while len(before := set(workers())) < 2:
        first_visit.wait_for_timeout(20)
    expected = json.loads(answer(json.dumps(QUICK)))
    assert first_visit.evaluate(CANCEL, [QUICK, SLOW]) == [expected, "AbortError", "AbortError", expected]
    for _ in range(500):
        if before - set(workers()):
            break
        first_visit.wait_for_timeout(20)
    assert before - set(workers())


def test_the_graph_of_the_command_opens_through_the_address_for_the_browser(browser, server, monkeypatch):
    monkeypatch.setattr(server, "graph", "A -> B")
    with browser.new_page() as page:
        page.goto(server.address_for_one_visit())
        page.wait_for_selector("#overlay [aria-label='A -> B']", state="attached")
        assert page.url == f"{server.origin}/#graph=A+-%3E+B"


def test_the_site_starts_on_a_host_that_knows_few_types(browser, site, monkeypatch):
    for ending in ".mjs", ".wasm", ".json", ".zip":
        monkeypatch.setitem(SimpleHTTPRequestHandler.extensions_map, ending, "application/octet-stream")
    with browser.new_page() as page:
        page.goto(site)
        assert page.evaluate(ASK, QUICK)["status"] == "identified"


@pytest.mark.parametrize("name", ["pyodide.asm.mjs", "pyodide.asm.wasm", "python_stdlib.zip", "docalc.zip"])
def test_a_file_that_the_host_lacks_is_named(browser, site, name, monkeypatch):
    find = SimpleHTTPRequestHandler.translate_path
    monkeypatch.setattr(
        SimpleHTTPRequestHandler, "translate_path", lambda host, path: find(host, path.replace(name, "absent"))
    )
    with browser.new_page() as page:
        page.goto(site)
        assert f"{name} (error 404)" in page.evaluate(ASK, QUICK)
