"""The workbench as a static site, which runs docalc in the browser on Pyodide."""

import json
import re
from hashlib import sha256
from importlib import metadata, resources
from io import BytesIO
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from docalc.errors import DocalcError, listing
from docalc.files import File, as_path, read_bytes, read_text, write_bytes, write_text
from docalc.syntax.grammars import GRAMMARS
from docalc.web.answer import answer
from docalc.web.assets import POLICY, page_files

PYODIDE_VERSION = "314.0.8"
PYODIDE_URL = f"https://cdn.jsdelivr.net/pyodide/v{PYODIDE_VERSION}/full/"
RECORD = ".docalc-site.json"  # the files that a build wrote, each with its hash
_PYODIDE_FILES = "pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm", "python_stdlib.zip", "pyodide-lock.json"
_PYODIDE_NOTICE = "Pyodide is under the Mozilla Public License 2.0. Its source is at https://github.com/pyodide/pyodide"
_LIBRARIES = "anyascii", "lark", "lazy_loader", "networkx"  # pure Python; the rest serve data and numbers


def build(folder: File, runtime: str = PYODIDE_URL) -> None:
    """Write the site. `runtime` is Pyodide's address, or a folder that holds it and is copied."""
    is_url = re.match(r"https?://\w", runtime, re.IGNORECASE)
    address = runtime.rstrip("/") + "/" if is_url else "pyodide/"
    files = page_files(address) | ({} if is_url else _pyodide(as_path(runtime)))
    # A file host sends no headers of ours, so the policy is in the page.
    charset = b'<meta charset="utf-8">'
    guard = f'\n<meta http-equiv="Content-Security-Policy" content="{POLICY}">'.encode()
    files["index.html"] = files["index.html"].replace(charset, charset + guard)
    files["gallery.json"] = answer('{"action": "gallery"}').encode()
    _write(as_path(folder), files | _python_files())


def _pyodide(folder: Path) -> dict[str, bytes]:
    if missing := [name for name in _PYODIDE_FILES if not (folder / name).is_file()]:
        raise DocalcError(
            f"{folder} lacks {listing(missing)}. The runtime is a URL or a folder of Pyodide, such as the "
            f"node_modules/pyodide that this makes: npm install pyodide@{PYODIDE_VERSION}"
        )
    files = {f"pyodide/{name}": read_bytes(folder / name) for name in _PYODIDE_FILES}
    return files | {"pyodide/NOTICE.txt": f"{_PYODIDE_NOTICE}\n".encode()}


def _python_files() -> dict[str, bytes]:
    """docalc, which the worker unpacks; its libraries, which are imported from their archive; and the licences."""
    own = {name: path for name, path in _package("docalc").items() if path.suffix in (".py", ".pyi")}
    own |= {f"docalc/grammar/{path.name}": path for path in GRAMMARS.glob("*.lark")}
    return {
        "docalc.zip": _archive(own),
        "libraries.zip": _archive({name: path for each in _LIBRARIES for name, path in _package(each).items()}),
        "sitecustomize.txt": own["docalc/web/sitecustomize.py"].read_bytes(),  # some hosts serve no .py
        "LICENSES.txt": "\n\n".join(map(_licence, ("docalc", *_LIBRARIES))).encode(),
    }


def _package(name: str) -> dict[str, Path]:
    """The files of an installed package, by their names in an archive."""
    folder = Path(str(resources.files(name)))
    paths = {path.relative_to(folder.parent): path for path in folder.rglob("*") if path.is_file()}
    return {name.as_posix(): path for name, path in paths.items() if {"tests", "__pycache__"}.isdisjoint(name.parts)}


def _licence(name: str) -> str:
    distribution = metadata.distribution(name)
    texts = [file.read_text("utf-8") for file in distribution.files or () if file.name.startswith("LICENSE")]
    return "\n\n".join([f"{name} {distribution.version}", *texts])


def _archive(files: dict[str, Path]) -> bytes:
    """A zip file with no dates in it, so that a build gives the same bytes each time."""
    with ZipFile(content := BytesIO(), "w") as archive:
        for name, path in sorted(files.items()):
            archive.writestr(ZipInfo(name), path.read_bytes(), ZIP_DEFLATED)
    return content.getvalue()


def _write(folder: Path, files: dict[str, bytes]) -> None:
    """Replace or remove only what an earlier build wrote and nobody has changed since."""
    recorded = _read_record(folder / RECORD)
    ours = {name: digest for name, digest in recorded if _digest_of(folder, name) == digest}
    wanted = {name: sha256(content).hexdigest() for name, content in files.items()}
    changed = {name: digest for name, digest in wanted.items() if not _holds(folder / name, files[name])}
    if foreign := [name for name in changed if name not in ours and not _is_free(folder, name)]:
        raise DocalcError(
            f"The site would overwrite {listing(foreign)} in {folder}, which docalc did not write or which changed "
            "since. Move that away, or choose another folder."
        )
    for name in changed:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
    write_text(folder / RECORD, json.dumps([*ours.items(), *changed.items()]))  # a build that stops can be run again
    for name in changed:
        write_bytes(folder / name, [files[name]])
    for name in ours.keys() - files.keys():
        (folder / name).unlink()
    write_text(folder / RECORD, json.dumps([item for item in (ours | changed).items() if item[0] in files]))


def _read_record(path: Path) -> list[tuple[str, str]]:
    try:
        return [(str(name), str(digest)) for name, digest in json.loads(read_text(path))] if path.exists() else []
    except (ValueError, TypeError):
        raise DocalcError(f"{path} is damaged. Choose another folder, or empty this one.") from None


def _is_inside(folder: Path, name: str) -> bool:
    """Whether the name leads into the folder, through no link."""
    return (path := folder.resolve() / name).resolve() == path and folder.resolve() in path.parents


def _is_free(folder: Path, name: str) -> bool:
    return _is_inside(folder, name) and not (folder / name).exists()


def _digest_of(folder: Path, name: str) -> str | None:
    path = folder / name
    return sha256(path.read_bytes()).hexdigest() if _is_inside(folder, name) and path.is_file() else None


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.read_bytes() == content
