import shutil
import subprocess
from itertools import pairwise

import pytest

from docalc import Graph, identify

NAMES = [
    "<script>document.title='x'</script>",
    '"><img src=none>',
    "a & b &amp; 5% #1 $x$",
    r"\input{none} }{ ^^5c ~",
    "`code` *bold* [link](none) | _x_",
    "two\nlines\t\x00\x01\x02\u202e",
    "年齢",
    "年龄",
    "Возраст",
    "العمر",
    "größe Ærø façade żółć",
    "β₁ ≤ 🙂",
    "X'",
    "P",
    " ",
    "very_long_name_" * 20,
]


@pytest.fixture
def names():
    """Names that mean something in HTML, LaTeX or Markdown, or that a font may lack."""
    return NAMES


@pytest.fixture
def awkward_graph():
    """Each of those names confounds X and Y."""
    return Graph(directed=[("X", "Y"), *((name, end) for name in NAMES for end in "XY")])


@pytest.fixture
def pdflatex(tmp_path):
    """Compiles a document, or a fragment with amsmath alone, and gives the log."""
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex")

    def compile_(source, fragment=False):
        if fragment:
            source = (
                f"\\documentclass{{article}}\\usepackage{{amsmath}}\\begin{{document}}\n{source}\n\\end{{document}}"
            )
        (tmp_path / "page.tex").write_text(source, "utf-8")
        command = ["pdflatex", "-interaction=batchmode", "-halt-on-error", "-no-shell-escape", "page.tex"]
        status = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=100).returncode
        log = (tmp_path / "page.log").read_text("latin-1")
        assert status == 0, log[-1500:]
        return log

    return compile_


@pytest.fixture
def napkins():
    """The result for nested napkins, whose proof grows long and has lemmas."""

    def result(depth):
        edges = ["Z1 -> X -> Y"]
        for i in range(1, depth + 1):
            edges += [f"W{i} -> Z{i}", f"W{i} <-> Y", f"W{i} <-> X" if i == 1 else f"W{i - 1} <- Z{i}"]
            edges += [f"W{i} <-> Z{i - 1}"] * (i > 1)
        return identify("P(Y | do(X))", "; ".join(edges))

    return result


@pytest.fixture
def awkward_results(awkward_graph):
    """A proof and a refusal that name all of those names."""
    chain = list(pairwise(["X", *NAMES, "Y"]))
    hedged = Graph(directed=chain, bidirected=chain)
    return identify("P(Y | do(X))", awkward_graph), identify("P(Y | do(X))", hedged)
