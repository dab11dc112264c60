"""Workbooks, which pandas reads whole."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from docalc.data.engines import Eager, Source
from docalc.data.header import TOP_ROWS, header_row, named, require_header, without_total
from docalc.data.labels import label, shows_decimal_comma
from docalc.data.whole_files import reading
from docalc.data.workbooks import require_affordable
from docalc.errors import DocalcError, listing, optional


def excel_source(path: Path, wanted: Sequence[str]) -> Source:
    """The sheet that has the wanted columns."""
    pandas = optional("pandas", "spreadsheets")
    optional("python_calamine", "spreadsheets")
    options = {"sheet_name": None, "header": None, "dtype": object, "na_filter": False, "engine": "calamine"}
    with reading(path) as content:
        require_affordable(content, str(path))
        content.seek(0)
        frames = pandas.read_excel(content, **options)
    tables = {}
    for sheet, frame in frames.items():
        rows = [texts for row in frame.to_numpy().tolist() if any(texts := [*map(label, row)])]
        if (top := header_row(rows[:TOP_ROWS], wanted)) is not None and rows[top + 1 :]:
            tables[sheet] = rows[top:]
    if not tables:
        raise DocalcError(f"There is no table in {path}. It needs a header that names the columns, and rows below.")
    most = max(named(rows[0], wanted) for rows in tables.values())
    fitting = [sheet for sheet, rows in tables.items() if named(rows[0], wanted) == most]
    if len(fitting) > 1:
        raise DocalcError(f"The data in {path} may be on the sheets {listing(fitting)}. Save one of them by itself.")
    names, *body = tables[fitting[0]]
    require_header(names, wanted, str(path))
    body = list(without_total(body, str(path)))
    source = Eager(names, lambda i: np.array([row[i] for row in body], object), str(path))
    source.comma_is_likely, source.has_nulls = shows_decimal_comma(body[:TOP_ROWS]), False
    return source
