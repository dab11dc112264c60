import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_every_package():
    """An editable install finds a package that is not listed, so nothing else in the suite would notice."""
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]["packages"]
    found = {".".join(path.parent.relative_to(ROOT).parts) for path in (ROOT / "docalc").rglob("*.py")}
    assert set(listed) == found | {"docalc.grammar", "docalc.web.page"}
