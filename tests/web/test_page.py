"""The workbench as its users work it, in a real browser."""

import json
import re
from pathlib import Path
from urllib.parse import urlencode

import pytest
from families import napkins

import docalc as dc

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=30_000)

BACK_DOOR = 'Z [pos="1,0"]; X [exposure,pos="0,1"]; Y [outcome,pos="2,1"]; Z -> X -> Y; Z -> Y'
# Playwright lifts the browser's limit on new addresses, so this puts it back.
HOLD_A_KEY = """() => {
  const [replace, query] = [history.replaceState.bind(history), document.getElementById("query")];
  let calls = 0;
  history.replaceState = (...given) => ++calls <= 100 && replace(...given);
  while (query.value.length < 300) {
    query.value += "a";
    query.dispatchEvent(new Event("input"));
  }
}"""


def visit(page, graph=BACK_DOOR, **fields):
    page.evaluate("(fragment) => { location.hash = fragment }", urlencode({"graph": graph, **fields}))
    expect(page.locator("#graph")).to_have_value(graph)
    expect(page.locator("#picture svg")).to_be_visible()


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def node(page, name):
    return page.locator(f"#overlay .node[data-key='{json.dumps({'node': name}, separators=',:')}']")


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.mouse.up()


def shows(page, text):
    expect(page.locator("#graph")).to_have_value(re.compile(re.escape(text)))


def paste(page, text):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.evaluate("(text) => navigator.clipboard.writeText(text)", text)
    page.keyboard.press("Control+v")


def exported(page, form):
    page.get_by_text("Export", exact=True).click()
    with page.expect_download() as download:
        page.click(f"[data-format={form}]")
    return Path(download.value.path())


def graph(page):
    return dc.Graph(page.input_value("#graph"))


def test_a_graph_is_drawn_with_the_pointer_and_each_edit_is_undone(workbench):
    page = workbench
    page.get_by_text("Start with an empty graph").click()
    expect(page.locator("#empty")).to_be_visible()
    x, y = middle(page.locator("#canvas"))
    page.mouse.dblclick(x - 120, y)
    expect(page.locator("#name")).to_be_focused()
    page.keyboard.type("Drug")
    button(page, "Exposure").click()  # one click ends the renaming and marks
    shows(page, "Drug [exposure")
    drag(page, middle(node(page, "Drug").locator(".handle")), (x + 100, y))
    expect(page.locator("#name")).to_have_value("X")
    button(page, "Outcome").click()
    expect(page.locator("#status")).to_have_text("identified")
    expect(page.locator("#query")).to_have_value("P(X | do(Drug))")

    text, before, still = page.input_value("#graph"), graph(page), middle(node(page, "Drug"))
    drag(page, middle(node(page, "X").locator("rect")), (x + 100, y - 90))
    expect(page.locator("#graph")).not_to_have_value(text)
    assert graph(page) == before and middle(node(page, "Drug")) == still
    assert middle(node(page, "X").locator("rect")) == pytest.approx((x + 100, y - 90), abs=8)

    page.keyboard.down("Shift")
    drag(page, middle(node(page, "X")), still)
    page.keyboard.up("Shift")
    expect(page.locator("#status")).to_have_text("not identifiable")
    page.mouse.click(*middle(page.get_by_label("Drug -> X")))
    button(page, "Reverse").click()
    shows(page, "X -> Drug")
    button(page, "Delete").click()
    expect(page.locator("#overlay .edge")).to_have_count(1)
    for _ in range(3):
        button(page, "Undo").click()
    expect(page.get_by_label("Drug -> X")).to_be_attached()
    assert graph(page) == before
    button(page, "Redo").click()
    shows(page, "<->")


def test_a_graph_is_drawn_with_the_keyboard_alone(workbench):
    page, keys = workbench, workbench.keyboard
    visit(page, "")
    page.locator("#overlay").focus()
    keys.type("nCause\nenEffect\no")  # faster than the replies come
    expect(page.locator("#query")).to_have_value("P(Effect | do(Cause))")
    keys.press("Shift+Tab")
    expect(node(page, "Cause")).to_be_focused()
    for key in "c", "Tab", "Enter":
        keys.press(key)
    shows(page, "Cause -> Effect")
    expect(page.locator("#result")).to_contain_text("P(Effect | Cause)")
    before = graph(page).positions["Effect"]
    for key in "ArrowDown", "ArrowDown", "u":
        keys.press(key)
    shows(page, "Effect [latent")
    assert graph(page).positions["Effect"] == pytest.approx((before[0], before[1] + 0.4))
    keys.press("Delete")
    expect(page.locator("#overlay .node")).to_have_count(1)
    keys.press("Control+z")
    expect(page.locator("#overlay .node")).to_have_count(2)
    page.get_by_label("Cause -> Effect").press("k")
    expect(page.get_by_label("Cause <-> Effect")).to_be_focused()
    keys.press("q")
    expect(page.locator("#query")).to_be_focused()


def test_the_view_follows_the_focus_and_tidy_lays_the_graph_out(workbench):
    page = workbench
    visit(page, 'A [pos="0,0"]; B [pos="6,0"]; C [pos="3,0.2"]; A -> B -> C')
    for _ in range(4):
        button(page, "Zoom in").click()
    frame = page.locator("#canvas").bounding_box()
    assert middle(node(page, "A"))[0] < frame["x"]
    page.locator("#overlay").press("Tab")
    assert middle(node(page, "A")) == pytest.approx(middle(page.locator("#canvas")), abs=8)
    button(page, "Tidy").click()
    expect(page.locator("#graph")).not_to_have_value(re.compile("pos"))
    centres = [middle(node(page, name))[0] for name in "ABC"]
    assert frame["x"] < centres[0] <= centres[1] <= centres[2] < frame["x"] + frame["width"]
    button(page, "Text").click()
    expect(page.locator("#graph")).to_be_hidden()
    assert page.locator("#canvas").bounding_box()["width"] > frame["width"]


def test_typing_redraws_and_an_error_stands_at_its_place_and_loses_nothing(workbench):
    page = workbench
    visit(page)
    expect(page.locator("#status")).to_have_text("identified")
    page.fill("#graph", broken := f"{BACK_DOOR}\nW -> -> Y")
    expect(page.locator("#source mark")).to_have_text("->")
    expect(page.locator("#graph-error")).to_contain_text("line 2, column 6")
    expect(page.locator("#overlay .node")).to_have_count(3)
    expect(page.locator("#result")).to_contain_text("Proof")
    button(page, "+ Variable").click()
    expect(page.locator("#toast")).to_contain_text("text first")
    assert page.input_value("#graph") == broken
    page.fill("#graph", "flowchart LR\n W --> X --> Y")
    expect(node(page, "W")).to_be_visible()
    expect(page.locator("#graph-error")).to_be_hidden()
    page.fill("#query", "P(Y | do(Q))")
    expect(page.locator("#question .mirror mark")).to_have_text("Q")


def test_pointing_at_a_step_or_a_set_marks_the_graph(workbench):
    page = workbench
    page.get_by_role("link", name="The front door").click()
    page.locator(".dc-step").nth(2).hover()
    expect(page.locator("#picture .dc-cut")).to_have_count(2)
    expect(page.locator("#picture .dc-given text")).to_have_text("Smoking")
    page.locator("#query").hover()
    expect(page.locator("#picture .dc-cut")).to_have_count(0)
    page.locator(".peek").first.focus()
    expect(page.locator("#picture .dc-cut")).to_have_count(1)
    page.get_by_role("tab", name="Answer").press("ArrowRight")
    page.keyboard.press("ArrowRight")
    button(page, "{Tar}").hover()
    expect(page.locator("#picture .dc-highlighted text")).to_have_text("Tar")


def test_sources_assumptions_and_the_lists_for_an_effect(workbench):
    page = workbench
    visit(page, "Z -> X -> Y; W -> Y; X <-> Y", query="E[Y | do(X=1)] - E[Y | do(X=0)]")
    expect(page.locator("#status")).to_have_text("not identifiable")
    page.get_by_text("Sources and assumptions").click()
    page.fill("#assume", "linear")
    expect(page.locator("#result")).to_contain_text("Cov(")
    page.fill("#assume", "")
    page.fill("#sources", "P(W)\nP(Y | do(X), V)")
    expect(page.locator("#premises mark")).to_have_text("V")
    page.fill("#sources", "P(W)\nP(Y | do(X), W)")
    expect(page.locator("#result")).to_contain_text("P(W)")
    page.get_by_role("tab", name="Adjustment").click()
    button(page.locator("#toolbox"), "Z").hover()
    expect(page.locator("#picture .dc-highlighted text")).to_have_text(["Z", "Y"])
    button(page, "(W ⊥ X)").hover()
    expect(page.locator("#picture .dc-highlighted text")).to_have_text(["W", "X"])


def test_the_hedge_is_marked_and_one_click_applies_advice(workbench):
    page = workbench
    page.get_by_role("link", name="The bow").click()
    expect(page.locator("#picture .dc-stressed")).to_have_count(2)
    button(page, "Add it to the sources").click()
    expect(page.locator("#status")).to_have_text("identified")
    expect(page.locator("#sources")).to_be_visible()
    expect(page.locator("#picture .dc-stressed")).to_have_count(0)
    button(page, "Undo").click()
    expect(button(page, "Measure U")).to_be_visible()
    node(page, "U").press("ArrowUp")
    shows(page, 'pos="1.2,-0.2"')
    button(page, "Measure U").click()
    expect(page.locator("#status")).to_have_text("identified")
    shows(page, 'U [pos="1.2,-0.2"]')


def test_a_proof_by_hand_from_a_teachers_link(workbench):
    page = workbench
    visit(page)
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_text("Share", exact=True).click()
    page.get_by_text("Copy as an exercise").click()
    expect(page.locator("#toast")).to_contain_text("copied")
    page.goto(page.evaluate("navigator.clipboard.readText()"))
    expect(page.get_by_role("tab")).to_have_text(["Prove by hand"])
    button(page, "Rule 2").click()
    button(page, "Apply").click()
    expect(page.locator("#refusal")).to_contain_text("the path X ← Z → Y is open")
    expect(page.locator("#picture .dc-stressed")).to_have_count(2)
    button(page, "Total probability").click()
    button(page, "Apply").click()
    page.locator("[data-term='1']").click()
    expect(page.locator("[data-term='1']")).to_have_attribute("aria-pressed", "true")
    button(page, "Rule 3").click()
    button(page, "Apply").click()
    expect(page.locator("#lines .dc-step")).to_have_count(2)
    page.reload()
    button(page, "Hint").click()
    expect(button(page, "Rule 2")).to_have_attribute("aria-pressed", "true")
    button(page, "Apply").click()
    expect(page.locator("#done")).to_be_visible()
    exec(exported(page, "python").read_text("utf-8"), names := {})
    assert names["move"].line == dc.parse("Σ_Z P(Y | X, Z) P(Z)")
    node(page, "Z").press("u")
    expect(page.locator("#unobserved")).to_contain_text("the data do not have Z")
    button(page, "Take back").click()
    expect(page.locator("#lines .dc-step")).to_have_count(2)
    expect(page.locator("#done")).to_be_hidden()
    page.fill("#graph", BACK_DOOR.replace("Z -> X", "Z <- X"))
    expect(page.locator("#stopped")).to_contain_text("Move 2 no longer holds")


def test_a_reload_loses_nothing_and_names_stay_text(workbench):
    page, name = workbench, "<img src=x onerror=alert(1)> & 100% #é"
    visit(page, sources="P(X, Y, Z)", assume="Y_{X=1} >= Y_{X=0}")
    node(page, "Z").dblclick()
    page.keyboard.type(f"{name}\n")
    expect(page.locator("#result")).to_contain_text(name)
    typed = [field.input_value() for field in page.locator("textarea").all()]
    page.reload()
    expect(page.locator("#result")).to_contain_text(name)
    assert [field.input_value() for field in page.locator("textarea").all()] == typed
    page.get_by_role("tab", name="Prove by hand").click()
    expect(button(page.locator("#variables"), name)).to_be_visible()
    assert page.locator("img").count() == 0


def test_the_link_keeps_up_with_a_key_that_is_held_down(workbench):
    page = workbench
    visit(page)
    page.evaluate(HOLD_A_KEY)
    expect(page).to_have_url(re.compile("query=a{300}$"))


def test_files_open_and_every_export_is_saved(workbench, tmp_path):
    page = workbench
    (tmp_path / "pcalg.csv").write_text(",X,Y,Z\nX,0,0,1\nY,1,0,1\nZ,0,0,0\n")
    page.set_input_files("#file", tmp_path / "pcalg.csv")
    page.get_by_role("button", name="From column to row").click()
    page.fill("#query", "P(Y | do(X))")
    expect(page.locator("#status")).to_have_text("identified")
    saved = {form: exported(page, form) for form in ("report", "latex", "evidence", "python", "svg", "graph")}
    exec(saved["python"].read_text("utf-8"), names := {})
    assert dc.Identification.read(saved["evidence"]).formula == names["result"].formula is not None
    assert dc.Graph(saved["graph"].read_text("utf-8")) == names["graph"] == dc.Graph("Z -> X -> Y; Z -> Y")
    starts = [saved[form].read_text("utf-8")[:4] for form in ("report", "latex", "svg")]
    assert starts == ["<!DO", r"\doc", "<svg"]
    page.get_by_role("link", name="Examples").click()
    dropped = page.evaluate_handle(
        "(text) => { const held = new DataTransfer(); held.items.add(new File([text], 'saved.json')); return held }",
        saved["evidence"].read_text("utf-8"),
    )
    page.dispatch_event("#gallery", "drop", {"dataTransfer": dropped})
    expect(page.locator("#status")).to_be_visible()
    assert (graph(page), page.input_value("#query")) == (names["graph"], "P(Y | do(X))")


def test_pasted_graphs_open_and_one_with_lags_is_unrolled(workbench):
    page = workbench
    paste(page, "dagify(Y ~ X + Z, X ~ Z)")
    expect(page.locator("#overlay .edge")).to_have_count(3)
    page.locator("#graph").select_text()
    paste(page, "\tA\tB\nA\t0\t1\nB\t0\t0")
    page.get_by_role("button", name="From row to column").click()
    expect(page.get_by_label("A -> B")).to_be_attached()
    page.locator("#overlay").focus()
    paste(page, "from,to\nBlood pressure,Stroke")
    expect(page.get_by_label("Blood pressure -> Stroke")).to_be_attached()
    page.fill("#graph", "A -> B; B -> A [lag=1]")
    expect(page.locator("#picture .dc-label text")).to_have_text("lag 1")
    button(page, "Unroll").click()
    expect(page.locator("#overlay .node")).to_have_count(6)


def test_a_long_search_is_cancelled_and_the_page_goes_on(workbench):
    page = workbench
    visit(page)
    expect(page.locator("#status")).to_have_text("identified")
    page.fill("#query", "P(Y | do(X))")
    page.fill("#graph", str(napkins(1000)).replace("\n", ";"))
    button(page, "Cancel").click()
    expect(button(page, "Try again")).to_be_visible()
    page.fill("#graph", "X -> Y; X <-> Y")
    expect(page.locator("#status")).to_have_text("not identifiable")


def test_a_dark_phone(workbench):
    page = workbench
    page.set_viewport_size({"width": 360, "height": 640})
    page.emulate_media(color_scheme="dark")
    page.reload()
    fits = "document.documentElement.scrollWidth <= 360"
    expect(page.locator("#examples a")).to_have_count(12)
    assert page.evaluate(fits)
    page.get_by_role("link", name="The front door").click()
    page.locator(".peek").last.click()
    expect(page.locator("#graph")).to_be_hidden()
    expect(page.locator(".dc-step .inline-picture .dc-cut")).to_have_count(1)
    assert page.evaluate(fits)
    expect(page.locator("body")).to_have_css("background-color", "rgb(22, 25, 29)")
    node(page, "Smoking").click()
    button(page, "→ Arrow").click()
    node(page, "Cancer").click()
    expect(page.locator("#status")).to_have_text("not identifiable")
    assert page.evaluate(fits)


def test_fingers_move_join_and_pinch(workbench):
    page = workbench
    page.set_viewport_size({"width": 360, "height": 640})
    screen = page.context.new_cdp_session(page)
    screen.send("Emulation.setTouchEmulationEnabled", {"enabled": True, "maxTouchPoints": 2})

    def swipe(*strokes):
        for kind, share in ("touchStart", 0), ("touchMove", 0.5), ("touchMove", 1):
            points = [
                {"id": finger, "x": x + share * (to_x - x), "y": y + share * (to_y - y)}
                for finger, ((x, y), (to_x, to_y)) in enumerate(strokes)
            ]
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    visit(page, BACK_DOOR.replace("; Z -> Y", "; X <-> Y"))
    expect(page.locator("#caption")).to_contain_text("hedge")
    caption, frame = page.locator("#caption").bounding_box(), page.locator("#canvas").bounding_box()
    assert caption["y"] >= frame["y"] + frame["height"] - 8
    x, y = middle(node(page, "Z").locator("rect"))
    swipe(((x, y), (x + 40, y)))
    expect(page.locator("#graph")).to_have_value(re.compile(r'Z \[pos="1\.[3-6],0\.0"'))
    swipe((middle(node(page, "Z").locator(".handle")), middle(node(page, "Y").locator("rect"))))
    shows(page, "Z -> Y")
    text, width = page.input_value("#graph"), node(page, "Z").bounding_box()["width"]
    x, y = middle(node(page, "Z").locator("rect"))
    swipe(((x, y), (x - 20, y)), ((x - 100, y), (x - 70, y)))
    page.wait_for_function(
        "(most) => document.querySelector('#overlay .chosen').getBoundingClientRect().width < most", arg=0.55 * width
    )
    assert page.input_value("#graph") == text


def test_a_long_proof_comes_whole(workbench):
    visit(workbench, str(graph := napkins(4)), query="P(Y | do(X))")
    expect(workbench.locator("#result .dc-step")).to_have_count(len(dc.identify("P(Y | do(X))", graph).proof.steps))
