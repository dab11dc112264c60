"""What Pyodide runs first, before it imports most of the standard library from its zip file."""

import sys
from zipimport import zipimporter


class _Importer(zipimporter):
    def get_filename(self, fullname: str) -> str:
        """zipimporter compiles a module just to name its file, which doubles the time of each import."""
        ending = "/__init__.py" if self.is_package(fullname) else ".py"
        return f"{self.archive}/{self.prefix}{fullname.rpartition('.')[2]}{ending}"


if __name__ == "sitecustomize":
    sys.path_hooks.insert(0, _Importer)
    sys.path_importer_cache.clear()
