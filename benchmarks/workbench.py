"""The workbench in Chromium: python benchmarks/workbench.py PYODIDE_FOLDER"""

import random
import shutil
import statistics
import sys
import time
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

from playwright.sync_api import sync_playwright
from timing import duration

import docalc as dc
from docalc.web.server import Server
from docalc.web.site import build

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from families import front_doors, napkins, sparse, treatments_in_turn
from hosting import hosted, running

EDITS = 5
EFFECT = "P(Y | do(X))"
# From the key press until the browser has painted the new answer, and until it has painted every step of the proof.
TIMED_EDIT = """async ({ text, edge }) => {
  const field = document.getElementById("graph");
  const result = document.getElementById("result");
  const changed = () => new Promise((resolve) => new MutationObserver(resolve).observe(result, { childList: true }));
  const painted = () => new Promise((resolve) =>
    requestAnimationFrame(() => setTimeout(() => resolve((performance.now() - start) / 1000))));
  const answered = changed();
  const target = document.querySelector(`#overlay [aria-label="${edge}"]`);
  target?.focus();
  const start = performance.now();
  if (target) target.dispatchEvent(new KeyboardEvent("keydown", { key: "Delete", bubbles: true }));
  else Object.assign(field, { value: text }).dispatchEvent(new Event("input"));
  await answered;
  const first = painted();
  return Promise.all([first, result.style.minHeight ? changed().then(painted) : first]);
}"""


def dense(size):
    """A quarter of all pairs have an arrow, and X is confounded with nothing."""
    rng, names = random.Random(0), [f"V{number}" for number in range(size)]
    names[size // 3], names[-1] = "X", "Y"
    directed = [pair for pair in combinations(names, 2) if rng.random() < 0.25]
    return dc.Graph(directed=directed, bidirected=rng.sample([*combinations(sorted({*names} - {"X"}), 2)], size // 3))


def problems():
    hedged = sparse(30, 1)
    bow = [("X", child) for tail, child in hedged.directed if tail == "X"]
    return {
        "sparse 30": (sparse(30), EFFECT),
        "confounded 30": (sparse(30, confounded=True), EFFECT),
        "with a hedge 30": (hedged.replace(bidirected=[*hedged.bidirected, *bow]), EFFECT),
        "dense 30": (dense(30), EFFECT),
        "front doors 30": (front_doors(14), EFFECT),
        "treatments in turn 31": (treatments_in_turn(15), f"P(Y | do({', '.join(f'X{n}' for n in range(1, 16))}))"),
        "napkins 30": (napkins(14), EFFECT),
        "sparse 300": (sparse(300), EFFECT),
        "confounded 300": (sparse(300, confounded=True), EFFECT),
    }


def settle(page):
    page.wait_for_selector("#answer:not(.stale) #status:not(:empty)")
    page.wait_for_selector("#working", state="hidden")
    page.wait_for_timeout(100)


def edit_time(page, graph, query, typed):
    """The edit takes an arrow away and leaves the whole problem. A new name each time keeps the caches out of it."""
    times = []
    for number in range(EDITS):
        edge = f"{'UT'[typed]}{number}", "Y"
        before = str(graph.replace(directed=[*graph.directed, edge]))
        page.evaluate("(fields) => { location.hash = fields }", urlencode({"graph": before, "query": query}))
        page.wait_for_selector(f"#overlay [aria-label={edge[0]}]", state="attached")
        settle(page)
        after = {"text": str(graph.replace(nodes=[*graph.nodes, edge[0]]))} if typed else {"edge": " -> ".join(edge)}
        times.append(page.evaluate(TIMED_EDIT, after))
    return [*map(statistics.median, zip(*times, strict=True))]


def first_visit(browser, address, selector):
    """In a new profile, with nothing in its cache."""
    with browser.new_page() as page:
        start = time.perf_counter()
        page.goto(address)
        page.wait_for_selector(selector)
        return time.perf_counter() - start


def main(runtime):
    with sync_playwright() as playwright, TemporaryDirectory() as folder, hosted(folder) as site:
        build(folder, runtime)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        link = f"{site}#{urlencode({'graph': 'X -> M -> Y; X <-> Y', 'query': EFFECT})}"
        print("| The static site's first visit | Time |\n|---|---|")
        for label, *visit in ("The gallery", site, "#examples a"), ("A proof, from a link", link, "#result .dc-step"):
            print(f"| {label} | {duration(statistics.median(first_visit(browser, *visit) for _ in range(5)))} |")
        rows = {label: [] for label in problems()}
        with running(Server()) as server:
            for address in server.address, site:
                with browser.new_page(viewport={"width": 1440, "height": 900}) as page:
                    page.goto(address)
                    edit_time(page, sparse(10), EFFECT, True)
                    page.wait_for_timeout(5000)  # the spare worker starts
                    for label, problem in problems().items():
                        rows[label] += [edit_time(page, *problem, typed) for typed in (False, True)]
    print(
        "\n| Graph | `docalc web`, drawn | `docalc web`, typed | Static, drawn | Static, typed |\n|---|---|---|---|---|"
    )
    for label, times in rows.items():
        cells = [duration(first) + f" ({duration(whole)})" * (whole > first) for first, whole in times]
        print(f"| {label} | {' | '.join(cells)} |")
    worst = [*zip(*(times for label, times in rows.items() if "300" not in label), strict=True)]
    print(f"| Worst at 30 nodes | {' | '.join(duration(max(column)[0]) for column in worst)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
