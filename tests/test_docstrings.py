"""Every public name says what it does, and every example in the package runs."""

import doctest
import inspect
import pkgutil
import re
import shutil
from functools import cached_property
from importlib import import_module
from pathlib import Path

import pytest

import docalc as dc

MODULES = [found.name for found in pkgutil.walk_packages(dc.__path__, "docalc.") if found.name != "docalc.__main__"]
# Users get these from a function, and never call the class.
RETURNED = {"Expression", "Function", "Identification", "Move", "NameSet"}
PLAIN_ERRORS = {"DocalcError", "NotIdentifiable", "Undecided"}


@pytest.mark.parametrize("name", dc.__all__)
def test_a_public_name_has_an_example_and_lists_its_parameters(name):
    public = getattr(dc, name)
    words, _, example = public.__doc__.partition(">>>")
    assert words.strip() and example
    if name not in RETURNED | PLAIN_ERRORS:
        listed = re.findall(r"^ +([\w*, ]+):", words.partition("Args:")[2], re.M)
        assert set(inspect.signature(public).parameters) <= set(re.findall(r"\w+", " ".join(listed)))


@pytest.mark.parametrize("name", [name for name in dc.__all__ if inspect.isclass(getattr(dc, name))])
def test_every_public_method_has_a_docstring(name):
    public, kinds = getattr(dc, name), (property, cached_property, classmethod, staticmethod)
    owners = [owner for owner in public.__mro__ if owner.__module__.startswith("docalc")]
    members = [(key, value) for owner in owners for key, value in vars(owner).items() if not key.startswith("_")]
    methods = [key for key, value in members if inspect.isfunction(value) or isinstance(value, kinds)]
    assert owners and not [key for key in methods if not inspect.getdoc(getattr(public, key))]


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    folder = tmp_path_factory.mktemp("docstrings")
    shutil.copytree(Path(__file__).parent.parent / "examples", folder / "examples")
    return folder


def examples():
    for module in map(import_module, MODULES):
        found = doctest.DocTestFinder().find(module, extraglobs={"dc": dc})
        yield from (test for test in found if test.examples)


@pytest.mark.parametrize("test", [*examples()], ids=lambda test: test.name)
def test_example(test, scratch, monkeypatch):
    for peer in ("pgmpy", "pyagrum"):
        if any(peer in example.source for example in test.examples):
            pytest.importorskip(peer)
    monkeypatch.chdir(scratch)
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE).run(test).failed == 0
