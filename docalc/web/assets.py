"""The files of the page, which the server and the static site share."""

import json
from pathlib import Path

from docalc import limits

TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
# Formulas and pictures come with styles of their own, so those alone may be inline.
POLICY = (
    "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; base-uri 'none'; form-action 'none'"
)


def page_files(runtime: str | None = None) -> dict[str, bytes]:
    """Each file by its name. With the address of Pyodide, the page runs docalc itself instead of asking a server."""
    folder = Path(__file__).with_name("page")
    files = {path.name: path.read_bytes() for path in sorted(folder.iterdir()) if path.suffix in TYPES}
    settings = {"runtime": runtime, "requestBytes": limits.REQUEST_BYTES, "uploadBytes": limits.UPLOAD_BYTES}
    return files | {"settings.js": f"export const settings = {json.dumps(settings)};\n".encode()}
