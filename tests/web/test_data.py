"""A data file that is dropped on the page gives an estimate."""

import gzip
import json
import os
import socket
from pathlib import Path
from urllib.parse import urlencode

import pytest
from hosting import eventually

import docalc as dc
from docalc import limits
from docalc.web.estimates import estimate

EXAMPLES = Path(__file__).parents[2] / "examples"
STONES = (EXAMPLES / "kidney-stones.csv").read_bytes()
FIELDS = {"graph": "size -> treatment -> success; size -> success", "query": "P(success=yes | do(treatment=open))"}
DROP = """([name, text]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], name));
  document.getElementById("query").dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


@pytest.fixture
def reply(tmp_path):
    def ask(files, fields=FIELDS, **options):
        uploads = [tmp_path / str(number) for number in range(len(files))]
        for path, content in zip(uploads, files.values(), strict=True):
            path.write_bytes(content)
        text = estimate(json.dumps({**fields, "names": [*files], "options": options}), uploads)
        assert str(tmp_path) not in text
        found = json.loads(text)
        return found["error"]["message"] if "error" in found else found.get("html") or found["text"]

    return ask


@pytest.mark.parametrize("name", ["../../a.csv", "C:\\a.TXT", "/a", "*.csv.gz", "a.csv/..", "a.\0", "~", ""])
def test_a_name_tells_only_the_format(reply, name, tmp_path):
    content = gzip.compress(STONES) if name.endswith(".gz") else STONES
    assert "0.8325" in reply({name: content}, weights="patients")
    assert [path.stem[:6] for path in tmp_path.iterdir()] == ["data-0"]


@pytest.mark.parametrize(
    ("method", "name"), [("to_parquet", "a.parquet"), ("to_excel", "a.xlsx"), ("to_stata", "a.dta")]
)
def test_other_formats(reply, method, name, tmp_path):
    path = tmp_path / name
    getattr(pytest.importorskip("pandas").read_csv(EXAMPLES / "kidney-stones.csv"), method)(path)
    assert "0.8325" in reply({path.name: path.read_bytes()}, weights="patients")


@pytest.mark.parametrize(
    ("extra", "flag", "options"),
    [
        (b"small,open,,5\n", "--drop-missing", {"drop_missing": "on"}),
        (b"small,open,,5\nsmall,open,-99,3\n", "--drop-missing", {"drop_missing": "on", "na": 'x, "a,b", -99'}),
        (b"small,\xe9,yes,0\n", "--encoding", {"encoding": "cp1252"}),
        (b"huge,other,yes,5\n", "--overlap", {"overlap": "trim", "weight_type": "counts"}),
    ],
)
def test_what_an_error_asks_for_can_be_set(reply, extra, flag, options):
    files = {"stones.csv": STONES + extra}
    assert flag in reply(files, weights="patients")
    assert "interval" in reply(files, weights="patients", **options)


def test_each_source_has_its_file(reply):
    fields = FIELDS | {"sources": "P(size)\nP(size, treatment, success)"}
    sizes = b"size\n" + b"small\n" * 30
    assert "2 files" in reply({"a.csv": STONES}, fields)
    assert f"{81 / 87:.3f}" in reply({"a.csv": sizes, "b.csv": STONES}, fields, weights=", patients")


@pytest.mark.parametrize(
    "options", [{"level": "high"}, {"level": "2"}, {"bootstrap": "1.5"}, {"na": "a\nb"}, {"na": 1}]
)
def test_a_bad_option_is_a_clear_error(reply, options):
    message = reply({"a.csv": STONES}, weights="patients", **options)
    assert "0.8325" not in message and "fault" not in message


def test_an_error_names_the_file_as_the_user_knows_it(reply):
    assert "in <b>.csv" in reply({"<b>.csv": b"a,b\n1,2\n"})


def test_a_sample_size_is_not_ignored_with_several_files(reply):
    fields = FIELDS | {"sources": "P(size)\nP(size, treatment, success)"}
    assert "one file" in reply({"a.csv": STONES, "b.csv": STONES}, fields, weights="patients", sample_size="9")


def test_an_error_in_the_query_has_its_place(tmp_path):
    (path := tmp_path / "0").write_bytes(STONES)
    error = json.loads(estimate(json.dumps(FIELDS | {"query": "P(sucess)", "names": ["a.csv"]}), [path]))["error"]
    assert (error["field"], error["span"]) == ("query", [2, 8])


def test_with_no_formula_the_advice_is_that_of_the_page(reply):
    message = reply({"a.csv": STONES}, FIELDS | {"graph": "size -> treatment -> success; treatment <-> success"})
    assert "not identifiable" in message and "tab Answer" in message and "assume=" not in message


def test_the_sensitivity_analysis_comes_on_request(reply):
    fields = FIELDS | {"query": f"{FIELDS['query']} - P(success=yes | do(treatment=keyhole))"}
    brief, whole = (reply({"a.csv": STONES}, fields, weights="patients", plots=plots) for plots in ("", "on"))
    assert all("Diagnostics" in each and "dc-step" in each for each in (brief, whole))
    assert "Sensitivity" in whole and "Sensitivity" not in brief


@pytest.mark.parametrize("form", ["report", "latex"])
def test_an_export_holds_the_estimate(reply, form):
    assert "0.8325" in reply({"a.csv": STONES}, FIELDS | {"format": form}, weights="patients")


@pytest.mark.parametrize(
    ("content", "fields", "options", "expected"),
    [
        (STONES + b"small,open,?,5\n", FIELDS, {"weights": "patients", "na": "?", "drop_missing": "on"}, "0.8325"),
        (
            b",X,Y\nX,4,1\nY,1,9\n",
            {"graph": "X -> Y", "query": "Coef(X, Y)", "assume": "linear"},
            {"sample_size": "100"},
            "= 0.25",
        ),
    ],
    ids=["rows", "matrix"],
)
def test_the_exported_program_gives_the_estimate(reply, content, fields, options, expected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(name := 'it\'s "a".csv' if os.name == "posix" else "it's.csv").write_bytes(content)
    exec(reply({name: content}, fields | {"format": "python"}, **options), scope := {})
    assert expected in scope["result"].text()


def upload(server, sizes, body):
    host = server.origin.removeprefix("http://")
    head = f"POST /estimate HTTP/1.1\r\nHost: {host}\r\nOrigin: {server.origin}\r\nDocalc-Key: {server.key}\r\n"
    connection = socket.create_connection(server.server_address)
    connection.sendall(f"{head}Docalc-Sizes: {sizes}\r\n\r\n".encode() + body)
    return connection


def stored(server):
    return [name for worker in [*server.workers.all] for _, _, names in os.walk(worker.folder) for name in names]


def test_large_data_are_refused_unread_and_a_broken_upload_leaves_no_file(server):
    for sizes in f"2,{limits.UPLOAD_BYTES + 1}", f"2,{limits.UPLOAD_BYTES},1", "2" + ",0" * 101:
        with upload(server, sizes, b"") as connection:
            assert b" 413 " in connection.recv(100)
    with upload(server, f"2,{len(STONES)}", b"{}" + STONES[:-3]) as connection:
        connection.shutdown(socket.SHUT_WR)
        assert connection.recv(100) == b""
    assert not stored(server)


def test_a_cancelled_estimate_leaves_no_file(server):
    options = {"weights": "patients", "bootstrap": "100000"}
    request, table = json.dumps(FIELDS | {"names": ["a.csv"], "options": options}).encode(), b"A title\n\n" + STONES
    with upload(server, f"{len(request)},{len(table)}", request + table):
        eventually(lambda: stored(server))
    eventually(lambda: not stored(server))


def test_a_dropped_file_gives_an_estimate_with_diagnostics_under_docalc_web(workbench, way, server):
    workbench.evaluate("(fields) => { location.hash = fields }", urlencode(FIELDS))
    workbench.wait_for_selector("#status[data-status=identified]")
    workbench.evaluate(DROP, ["<i>.csv", "A title\n\n" + STONES.decode()])
    if way == "site":
        assert "need docalc web" in workbench.inner_text("#data") and workbench.is_hidden("#choose-data")
        return
    workbench.wait_for_selector("#columns [value=patients]", state="attached")
    workbench.get_by_label("Weights", exact=True).fill("patients")
    workbench.keyboard.press("Enter")
    workbench.wait_for_selector("#estimate :text('0.8325')")
    expected = dc.estimate(FIELDS["query"], FIELDS["graph"], EXAMPLES / "kidney-stones.csv", "patients")
    assert expected.diagnostics().section()[0].text in workbench.inner_text("#estimate")
    assert workbench.inner_text("#file-names") == "<i>.csv" and not stored(server)

    workbench.reload()
    blank = {"name": "b.csv", "mimeType": "text/csv", "buffer": STONES + b"small,open,,5\n"}
    workbench.set_input_files("#data-file", blank)
    workbench.wait_for_selector("#panel-error:has-text('with “Drop rows with missing values”')")
    workbench.click("#options .named [name=drop_missing]")
    workbench.wait_for_selector("#estimate :text('0.8325')")

    workbench.click("#export summary")
    with workbench.expect_download() as download:
        workbench.click("[data-format=latex]")
    assert "0.8325" in download.value.path().read_text("utf-8")
