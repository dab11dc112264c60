"""The page reaches docalc in the same way, wherever that runs."""

import json

from docalc.web.answer import answer

QUICK = {"action": "ask", "graph": "X -> Ÿ", "query": "P(Ÿ | do(X))"}
ASK = "async (request) => (await import('./engine.js')).ask(request)"


def test_an_answer_also_after_a_reload_and_the_address_holds_no_key(workbench):
    workbench.evaluate(ASK, QUICK)
    assert "key" not in workbench.url
    workbench.reload()
    assert workbench.evaluate(ASK, QUICK) == json.loads(answer(json.dumps(QUICK)))
