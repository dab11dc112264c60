"""`docalc web --build` writes a whole site, and harms nothing else in its folder."""

import json
import subprocess
import sys
from hashlib import sha256
from zipfile import ZipFile

import pytest
from click.testing import CliRunner
from hosting import hosted

from docalc import DocalcError
from docalc.cli import main
from docalc.web import site

URL = "https://runtime.example/v1"


@pytest.fixture
def runtime(tmp_path, monkeypatch):
    """Stands in for Pyodide. The archives are left out too, since they take a second to make."""
    monkeypatch.setattr(site, "_python_files", dict)
    (folder := tmp_path / "runtime").mkdir()
    for name in site._PYODIDE_FILES:
        (folder / name).write_text("")
    return folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_site_holds_all_the_python_that_it_needs_with_the_licences(tmp_path):
    assert CliRunner().invoke(main, ["web", "--build", str(tmp_path)]).exit_code == 0
    assert site.PYODIDE_URL in (tmp_path / "settings.js").read_text()
    assert "Content-Security-Policy" in (tmp_path / "index.html").read_text("utf-8")
    assert (tmp_path / "LICENSES.txt").read_text("utf-8").count("Copyright") >= 5
    ZipFile(tmp_path / "docalc.zip").extractall(tmp_path)
    program = """
import sys
sys.path += [".", "libraries.zip"]
from docalc.web import answer, in_browser
in_browser.warm_up()
answer._dispatch = lambda request: __import__("docalc.numeric.table")
print(in_browser.answer_in_browser('{"action": "numbers"}'))
"""
    printed = subprocess.check_output([sys.executable, "-I", "-S", "-c", program], cwd=tmp_path, text=True)
    assert "needs numpy" in printed and "docalc web" in printed


def test_a_second_build_replaces_its_own_files_and_keeps_the_rest(tmp_path, runtime):
    site.build(folder := tmp_path / "site", str(runtime))
    (folder / "CNAME").write_text("mine")
    (folder / "pyodide" / "pyodide.mjs").write_text("patched")
    site.build(folder, URL)
    assert f'"{URL}/"' in (folder / "settings.js").read_text() and (folder / "CNAME").read_text() == "mine"
    assert [path.read_text() for path in (folder / "pyodide").iterdir()] == ["patched"]


@pytest.mark.parametrize("built", [False, True])
@pytest.mark.parametrize("name", ["index.html", site.RECORD])
def test_a_file_of_the_user_stops_the_build_before_it_writes(tmp_path, runtime, built, name):
    if built:
        site.build(tmp_path, URL)
    (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(DocalcError, match=name):
        site.build(tmp_path, str(runtime))
    assert contents(tmp_path) == before


def test_a_runtime_that_was_in_the_folder_already_stays(tmp_path, runtime):
    before = contents(own := runtime.rename(tmp_path / "pyodide"))
    site.build(tmp_path, str(own))
    site.build(tmp_path, URL)
    assert contents(own) == before


def test_nothing_outside_the_folder_is_touched(tmp_path, runtime):
    (outside := tmp_path / "outside").write_text("mine")
    (folder := tmp_path / "site").mkdir()
    digest = sha256(b"mine").hexdigest()
    (folder / site.RECORD).write_text(json.dumps([["../outside", digest], [str(outside), digest]]))
    site.build(folder, URL)
    (folder / "index.html").unlink()
    (folder / "index.html").symlink_to(tmp_path / "new")
    with pytest.raises(DocalcError, match="overwrite"):
        site.build(folder, URL)
    assert outside.read_text() == "mine" and not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--build", "site", "--runtime", "."], "npm install pyodide"),
        (["--build", "site", "--runtime", "http://["], "npm install pyodide"),
        (["--runtime", "."], "goes with --build"),
        (["--build", "site", "--graph", "X -> Y"], "do not go with"),
        (["--build", ""], "name of a folder"),
    ],
)
def test_bad_options_are_clear_errors(options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(main, ["web", *options])
    assert result.exit_code == 2 and message in result.output and not any(tmp_path.iterdir())


def test_a_runtime_that_does_not_load_gives_a_message(browser, tmp_path, runtime):
    site.build(tmp_path / "site", str(runtime))
    with hosted(tmp_path / "site") as address, browser.new_page() as page:
        page.goto(address)
        message = page.evaluate("import('./engine.js').then(({ ask }) => ask({})).catch((error) => error.message)")
    assert "could not start" in message


def test_a_file_address_says_what_to_do(browser, tmp_path, runtime):
    site.build(tmp_path / "site", str(runtime))
    with browser.new_page() as page:
        page.goto((tmp_path / "site" / "index.html").as_uri())
        page.wait_for_selector("#unloaded:has-text('http.server')")
