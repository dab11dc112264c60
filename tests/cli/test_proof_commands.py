import json
import os
import subprocess
import sys
from collections import Counter
from itertools import chain

import pytest
from click.testing import CliRunner

import docalc as dc
from docalc.cli import main

FRONT_DOOR, BOW = "X -> M -> Y; X <-> Y", "X -> Y; X <-> Y"


@pytest.fixture(autouse=True)
def _scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def docalc(*arguments, **options):
    return CliRunner().invoke(main, arguments, catch_exceptions=False, **options)


def test_every_public_name_and_command_loads():
    assert all(getattr(dc, name) for name in dc.__all__)
    assert all(docalc(command, "--help").exit_code == 0 for command in main.list_commands(None))


def test_an_option_has_one_spelling():
    commands = [main.get_command(None, name) for name in main.list_commands(None)]
    options = {tuple(each.opts) for command in commands for each in command.params if each.opts[0].startswith("--")}
    assert {flag for flag, times in Counter(chain(*options)).items() if times > 1} == {"--do"}  # draw's is an alias


def test_identify_save_and_check(tmp_path):
    assert docalc("identify", "P(Y|do(X))", "--graph", FRONT_DOOR, "--save", "proof.json").exit_code == 0
    assert "The proof is valid" in docalc("check", "proof.json").stdout
    other_graph = docalc("check", "proof.json", "--graph", FRONT_DOOR + "; X -> Y")
    assert (other_graph.exit_code, other_graph.stdout) == (1, "")
    assert "X -> Y is open" in other_graph.stderr


def test_json_output_can_be_checked():
    printed = docalc("identify", "P(Y|do(X))", "-g", FRONT_DOOR, "-f", "json").stdout
    assert dc.parse(json.loads(printed)["formula"]) == dc.identify("P(Y|do(X))", FRONT_DOOR).formula
    assert docalc("check", "-", input=printed).exit_code == 0


@pytest.mark.parametrize("form", ["text", "latex", "markdown", "html", "json"])
def test_exit_status_in_every_format(form):
    for query, graph, status in [
        ("P(Y|do(X))", FRONT_DOOR, 0),
        ("P(Y|do(X))", BOW, 1),
        ("E[Y|do(X=1)] + E[Y|do(X=0)]", BOW, 3),
    ]:
        done = docalc("identify", query, "-g", graph, "-f", form)
        assert done.exit_code == status
        assert done.stdout


def test_counterexamples_are_saved():
    assert docalc("identify", "P(Y|do(X))", "-g", BOW, "--counterexample", "a.bif", "b.bif").exit_code == 1
    one, other = (float(dc.Network.read(path).query("P(Y=1|do(X=1))")) for path in ("a.bif", "b.bif"))
    assert abs(one - other) > 0.1


def test_a_refuted_equivalence_keeps_markup_as_text():
    done = docalc("equivalent", 'P(Y|do("<b>"))', 'P(Y|"<b>")', "-g", '"<b>" -> Y; "<b>" <-> Y', "-f", "html")
    assert done.exit_code == 1
    assert "&lt;b&gt;" in done.stdout
    assert '"<b>"' not in done.stdout


def test_typed_derivations_and_equivalence():
    wrong = docalc("check", "-", "-g", BOW, "--counterexample", "m.bif", input="P(Y|do(X))\nP(Y|X)\n")
    assert wrong.exit_code == 1
    assert "X <-> Y" in wrong.stderr
    assert dc.Network.read("m.bif").graph.latent
    assert docalc("check", "-", "-g", "X -> Y", input="P(Y|do(X))\r\nP(Y|X)\r\n").exit_code == 0
    assert [docalc("equivalent", "P(Y|do(X))", "P(Y|X)", "-g", g).exit_code for g in ("X -> Y", BOW)] == [0, 1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["identify", "P(Y|do(X)", "-g", BOW], "column 10"),
        (["identify", "P(Y|do(Q))", "-g", BOW], "no variable 'Q'"),
        (["identify", "P(Y|do(X))", "-g", "X -> Y -> X"], "X -> Y -> X"),
        (["identify", "P(Y|do(X))", "-g", "X -> Y", "--save", "no/such/folder.json"], "Cannot write"),
        (["identfy"], "Did you mean 'identify'"),
        (["check", "nothing.json"], "Cannot read nothing.json"),
    ],
)
def test_bad_input(arguments, message):
    done = docalc(*arguments)
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr


def test_a_console_that_is_not_utf8():
    command = [sys.executable, "-m", "docalc", "identify", "P(Y|do(X))", "-g", FRONT_DOOR]
    done = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True, check=True)
    assert b"sum_{M} P(M | X)" in done.stdout
    assert b"_||_" in done.stdout


@pytest.mark.parametrize(("trouble", "status"), [(KeyboardInterrupt, 130), (MemoryError, 2), (OSError, 2)])
def test_trouble_is_not_taken_for_an_answer(trouble, status, monkeypatch):
    def fail(*arguments, **options):
        raise trouble

    monkeypatch.setattr(dc, "identify", fail)
    assert docalc("identify", "P(Y|do(X))", "-g", BOW).exit_code == status
