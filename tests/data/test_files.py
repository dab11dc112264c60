import csv
import gzip
import io
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tables import counts, open_data

import docalc as dc
from docalc.data.labels import numbers

CLEAN = "dose,cured,n\n01,yes,3\nNone,no,1.5\n01,no,2\n"
SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned by spaces": CLEAN.replace(",", "   "),
    "byte-order mark": "\ufeff" + CLEAN,
    "excel's unicode text": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "doubled returns": CLEAN.replace("\n", "\r\r\n"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "empty rows of full width": CLEAN.replace("\n", "\n , ,\n"),
    "title": "Trial 7, all sites\nExported today,,\n\n" + CLEAN,
    "excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "stray spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": CLEAN.replace(",no", ',  "no"'),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "row names": "".join(f'"{i or ""}",{line}\n' for i, line in enumerate(CLEAN.split())),
    "joined files": CLEAN.replace("None", "dose,cured,n\nNone"),
}


def saved(folder, content, name="data.csv"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def assert_clean(data):
    assert data.columns == ("dose", "cured")
    assert [data.states(name) for name in data.columns] == [("01", "None"), ("no", "yes")]
    assert counts(data, data.columns).tolist() == [[2, 3], [1.5, 0]]


@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them(tmp_path, form):
    assert_clean(open_data(saved(tmp_path, SAVED[form]), "n"))


@pytest.mark.parametrize("form", SAVED)
def test_the_header_is_found_with_no_names_to_go_by(tmp_path, form):
    assert open_data(saved(tmp_path, SAVED[form])).columns == ("dose", "cured", "n")


@pytest.mark.parametrize("separator", ";\t|")
def test_commas_in_every_cell_do_not_part_them(tmp_path, separator):
    data = open_data(saved(tmp_path, "height, cm;weight, kg\n170,5;61,5\n181,5;72,5\n".replace(";", separator)))
    assert data.columns == ("height, cm", "weight, kg")
    assert data.rows(data.columns).numbers["weight, kg"].tolist() == [61.5, 72.5]


@pytest.mark.parametrize("inner", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_wrapped_header_cell(tmp_path, inner, end):
    data = open_data(saved(tmp_path, f'X,Y,"Weight{inner}(kg)"{end}0,1,5{end}1,1,6{end}'))
    assert data.states(data.columns[2]) == ("5", "6")
    assert counts(data, ["X"]).tolist() == [1, 1]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("text", [CLEAN, "é,b\n1,2\n", "因果\n是\n"])
def test_wide_encodings_are_named(tmp_path, encoding, text):
    for mark in ["", "\ufeff"] if "32" in encoding else [""]:
        with pytest.raises(dc.DocalcError, match="UTF-32 or in UTF-16 with no byte-order mark"):
            open_data(saved(tmp_path, (mark + text).encode(encoding)))


def test_packed_files_and_odd_paths(tmp_path):
    saved(tmp_path, "dose,cured,n\nx,y,1\n", "it's 1.csv")
    assert_clean(open_data(saved(tmp_path, CLEAN, "it's [1].csv"), "n"))
    assert_clean(open_data(str(saved(tmp_path, gzip.compress(SAVED["title"].encode()), "d.CSV.GZ")), "n"))
    assert_clean(open_data(saved(tmp_path, gzip.compress(SAVED["tabs"].encode()), "d.tsv.gz"), "n"))


def test_a_folder_of_parquet_files(tmp_path):
    frame = pd.read_csv(io.StringIO(CLEAN), dtype={"dose": str}, keep_default_na=False)
    frame.to_parquet(tmp_path / "parts", partition_cols=["dose"])
    assert_clean(open_data(tmp_path / "parts", "n", columns=["dose", "cured"]))


def test_excel_and_stata(tmp_path):
    pytest.importorskip("python_calamine")
    pytest.importorskip("openpyxl")
    frame = pd.read_csv(io.StringIO(CLEAN), dtype={"dose": str}, keep_default_na=False)
    with pd.ExcelWriter(tmp_path / "d.xlsx") as book:
        pd.DataFrame({"About": ["A trial"]}).to_excel(book, sheet_name="Notes", index=False)
        pd.DataFrame([["Trial 7"]]).to_excel(book, sheet_name="Data", index=False, header=False)
        frame.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
    assert_clean(open_data(tmp_path / "d.xlsx", "n"))
    with pytest.raises(dc.DocalcError, match="sheets Notes and Data"):
        open_data(tmp_path / "d.xlsx")
    frame.astype({"cured": "category"}).to_stata(tmp_path / "d.dta", write_index=False)
    assert_clean(open_data(tmp_path / "d.dta", "n"))
    for name in ("bad.xlsx", "bad.dta"):
        with pytest.raises(dc.DocalcError, match="Cannot read"):
            open_data(saved(tmp_path, CLEAN, name))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no table"),
        ("a,b\n", "no rows"),
        ("0,0\n0,1\n", "no column 'a'|Add a header"),
        ("a,b\n1,2\n3\n", "Line 3 .* has 1 cell,"),
        ("Title\na,b\n1,2\n3,4,5\n", "Line 4 .* has 3 cells"),
        ('a,b\n1,"2\n3,4\n', "quote in line 2"),
        ('a,b\n1,"2"x\n', "quote in line 2"),
        ("a,b,a\n1,2,3\n", "2 columns named a"),
        ("a,b\né,1\n".encode("cp1252"), "not UTF-8.*Windows-1252"),
        (b"PK\x03\x04\x14\x00\x00", "not text"),
        ("a,b\n1,2\n,3\n", "missing in a"),
    ],
)
def test_a_fault_is_named(tmp_path, content, message):
    with pytest.raises(dc.DocalcError, match=message):
        open_data(saved(tmp_path, content), columns="ab").distinct()


def test_faults_far_down_a_file_are_found(tmp_path):
    top = b"a,b\n" + (b"1," + b"x" * 200 + b"\n") * 6000
    assert counts(open_data(saved(tmp_path, top + b'2,"y\nz"\r\n')), ["a"]).tolist() == [6000, 1]
    for end, message in [(b'2,"y\n3,z\n', "line 6002"), (b"\xe9,y\n", "not UTF-8")]:
        with pytest.raises(dc.DocalcError, match=message):
            counts(open_data(saved(tmp_path, top + end)), ["a"])


def test_files_that_cannot_be_read(tmp_path):
    cut = gzip.compress(CLEAN.encode())[:-12]
    for path in (
        tmp_path / "none.csv",
        tmp_path,
        saved(tmp_path, CLEAN, "d.parquet"),
        saved(tmp_path, cut, "d.csv.gz"),
    ):
        with pytest.raises(dc.DocalcError, match="Cannot read"):
            open_data(path)


def test_na_is_a_blank_only_where_a_number_is_needed(tmp_path):
    path = saved(tmp_path, "y,g\n1.5,EU\nNA,AS\n2,NA\n")
    with pytest.raises(dc.DocalcError, match=r"missing in y \(1 of 3"):
        open_data(path).rows(["y"], ["g"])
    data = open_data(path, blanks="drop")
    rows = data.rows(["y"], ["g"])
    assert (rows.numbers["y"].tolist(), rows.states["g"], data.total, data.dropped) == ([1.5, 2], ("EU", "NA"), 2, 1)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.234", "-2e3", ".5"], [1.234, -2000, 0.5]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1,234", "2.5"], [1234, 2.5]),
        (["1.234,5", "2.000"], [1234.5, 2000]),
        (["1 234,5", "−1"], [1234.5, -1]),
        (["TRUE", "false"], [1, 0]),
        (["1,234", "12"], "thousands separator"),
        (["1,5", "2.5"], "No one decimal mark"),
        (["1", "inf"], "holds 'inf'"),
        (["1", "1-2"], "holds '1-2'"),
    ],
)
def test_numbers_as_people_write_them(cells, expected):
    if isinstance(expected, str):
        with pytest.raises(dc.DocalcError, match=expected):
            numbers(cells, "c")
    else:
        assert numbers(cells, "c").tolist() == expected


def test_a_point_among_semicolons_may_group_thousands(tmp_path):
    with pytest.raises(dc.DocalcError, match=r"1\.234 in the column n"):
        counts(open_data(saved(tmp_path, "a;n\nx;1.234\ny;56\n"), "n"), ["a"])


CELLS = st.text("ab01,;\t|'\"\\\n é#", min_size=1, max_size=4).filter(lambda cell: cell == cell.strip())


@settings(max_examples=60)
@given(st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=6), st.sampled_from(",;\t|"), st.booleans())
def test_any_table_comes_back_as_written(tmp_path_factory, rows, separator, quoted):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=int(quoted)).writerows([("x", "y"), *rows])
    found = open_data(saved(tmp_path_factory.mktemp("d"), text.getvalue()), columns="xy").distinct()
    labels = [np.array(states, object)[codes] for states, codes in zip(found.states, found.codes, strict=True)]
    assert dict(zip(zip(*labels, strict=True), found.counts, strict=True)) == Counter(rows)


@settings(max_examples=150)
@given(st.sampled_from(["", "x,y\n", "x;y\r\n1;2\r\n"]), st.text('xy12.,;" \t\r\n\0\ufeff-e', max_size=30))
def test_any_text_is_read_or_refused_clearly(tmp_path_factory, top, text):
    try:
        data = open_data(saved(tmp_path_factory.mktemp("d"), top + text))
        assert data.distinct().counts.sum() == data.total > 0
        data.rows(data.columns)
    except dc.DocalcError as error:
        assert str(error).endswith(".")


@pytest.mark.parametrize("rows", [70_000, 70_001])
def test_long_wide_files_are_counted_exactly(tmp_path, rows):
    cells = np.random.default_rng(0).choice(["b", "a", "10", "2"], (rows, 8), p=[0.7, 0.2, 0.06, 0.04])
    cells[-1, 1] = "0"  # a label that comes late, and sorts first
    path = saved(tmp_path, "\n".join(map(",".join, ["ABCDEFGH", *cells.tolist()])))
    data = open_data(path)
    data.load([data.columns])
    found, expected = counts(data, "AB"), Counter(zip(cells[:, 0].tolist(), cells[:, 1].tolist(), strict=True))
    assert found.tolist() == [[expected[a, b] for b in data.states("B")] for a in data.states("A")]
    assert found.sum() == rows


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_long_column_of_measurements_with_late_labels_beside_it(tmp_path, encoding):
    values, late = [i / 7 for i in range(40_000)], ["é"] * 39_998 + ["x", "y"]
    text = "a,b\n" + "".join(f" {value} ,{label}\n" for value, label in zip(values, late, strict=True))
    table = open_data(saved(tmp_path, text.encode(encoding)))
    assert table.continuous() == ["a"]
    rows = table.rows(["a"], ["b"])
    assert rows.numbers["a"].tolist() == values
    assert [rows.states["b"][code] for code in rows.codes["b"]] == late


@pytest.mark.parametrize("name", ["d.csv", "d.csv.gz", "d.xlsx"])
def test_a_row_of_totals_is_refused_and_a_state_named_total_is_not(tmp_path, name):
    def table(*labels):
        frame = pd.DataFrame({"surgery": labels, "n": [1, 2, 3]})
        (frame.to_excel if name.endswith("xlsx") else frame.to_csv)(tmp_path / name, index=False)
        return counts(open_data(tmp_path / name, columns="n"), ["n"]).tolist()

    assert table("total", "partial", "total") == [1, 1, 1]
    with pytest.raises(dc.DocalcError, match="looks like totals"):
        table("hip", "knee", "Total")


def test_a_decimal_comma_elsewhere_casts_doubt_on_a_point(tmp_path):
    frame = pd.DataFrame({"a": ["0,5", "1,5"], "n": ["1.200", "56"]})
    frame.to_excel(tmp_path / "d.xlsx", index=False)
    frame.to_csv(tmp_path / "d.tsv", sep="\t", index=False)
    for name in "d.xlsx", "d.tsv":
        with pytest.raises(dc.DocalcError, match=r"1\.200 in the column n"):
            counts(open_data(tmp_path / name, "n"), ["a"])


def test_rare_labels_and_blanks_in_several_columns_stay_in_their_rows(tmp_path):
    cells = np.random.default_rng(0).choice(["a", "b", ""], (8000, 2)).tolist()
    cells[-50:] = [[f"late{i}", "a"] if i % 2 else ["b", f"late{i}"] for i in range(50)]
    path = saved(tmp_path, "i,u,v\n" + "".join(f"{i},{u},{v}\n" for i, (u, v) in enumerate(cells)))
    rows = open_data(path, blanks="keep").rows(["i"], ["u", "v"])
    for name, column in zip("uv", zip(*cells, strict=True), strict=True):
        assert tuple(rows.states[name][code] for code in rows.codes[name]) == column


def test_a_row_of_totals_is_refused_at_the_end_of_a_long_packed_file(tmp_path):
    (path := tmp_path / "d.csv.gz").write_bytes(
        gzip.compress(b"site,y\n" + b"northern,1\n" * 100_000 + b"Total,100000\n")
    )
    with pytest.raises(dc.DocalcError, match="looks like totals"):
        dc.estimate("E[y]", "y", path)
