"""Every example in the README and the manual runs, and prints what the page shows."""

import doctest
import re
import shlex
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest
from click.testing import CliRunner

from docalc.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch):
    if page.name == "tutorial.md":
        pytest.importorskip("causaldata")  # which holds its data
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {}
    for kind, block in re.findall(r"^```(pycon|console)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S):
        if kind == "pycon":
            # These are too large for the README's test command. CI has them all.
            if not all(map(find_spec, re.findall(r"^>>> (?:import|from) (causaldata|doubleml|dowhy)", block, re.M))):
                continue
            test = doctest.DocTestParser().get_doctest(block, names, page.name, str(page), 0)
            assert doctest.DocTestRunner(optionflags=FLAGS).run(test, clear_globs=False).failed == 0
            names = test.globs
            continue
        for example in re.split(r"^\$ ", block.replace("\\\n", ""), flags=re.M)[1:]:
            command, _, shown = example.partition("\n")
            target = None
            program, *arguments = shlex.split(command, comments=True)
            assert program == "docalc", command
            if arguments[-2:-1] == [">"]:
                *arguments, _, target = arguments
            printed = CliRunner().invoke(main, arguments, prog_name="docalc", catch_exceptions=False).output
            if target:
                Path(target).write_text(printed, "utf-8")
            else:
                assert doctest.OutputChecker().check_output(shown, printed, FLAGS), f"$ {command}\n{printed}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([\w./-]+)", re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S))
    assert not [target for target in targets if not (page.parent / target).exists()]
