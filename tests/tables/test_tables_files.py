"""The same numbers give the same data, however they were saved."""

import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
import xlwt
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pipeline.errors import PipelineError
from pipeline.tables import DataSpec, Loader, files
from pipeline.tables.cells import Cells
from support import FIXTURES

PLAIN = """Co,Cr,Ti
8.5,40,4022
15,-48,4669
1.5,34,2679
6.25,38,2451
11,89,5472
38,44,7732
0.125,21,1980
7,52,3310
"""
HEADER, BODY = PLAIN.split("\n", 1)
FRAME = pd.read_csv(io.StringIO(PLAIN))
EXPECTED = {name: FRAME[name].tolist() for name in FRAME}
CELLS = [list(FRAME), *FRAME.to_numpy().tolist()]
SOIL = Path(__file__).parents[2] / "data" / "soil" / "train.csv"
quick = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)

FORMS = {
    "semicolons": PLAIN.replace(",", ";"),
    "decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": PLAIN.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "aligned": FRAME.to_string(index=False),
    "spaces and decimal commas": PLAIN.replace(",", "  ").replace(".", ","),
    "numpy": "# " + PLAIN.replace(",", " "),
    "padded": PLAIN.replace(",", " , "),
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "byte-order mark": "\ufeff" + PLAIN,
    "blank rows": PLAIN.replace("\n", "\n,,\n \n"),
    "row of NA": PLAIN + "NA,NA,NA\n",
    "trailing columns": PLAIN.replace("\n", ",,\n"),
    "leading column": "".join(f",{line}\n" for line in PLAIN.splitlines()),
    "titles": "Topsoil, spring survey\nRows:,8\n\n" + PLAIN,
    "group names": "trace,trace,major\n" + PLAIN,
    "units": f"{HEADER}\nmg/kg,1,%\n{BODY}",
    "dashes for units": f"{HEADER}\n-,-,-\n{BODY}",
    "footnote": PLAIN + "\nMeasured in May\n",
    "pandas index": FRAME.iloc[:].set_axis(range(20, 4, -2)).to_csv(),
    "pandas index twice": pd.read_csv(io.StringIO(FRAME.to_csv())).to_csv(),
    "write.table": '"Co" "Cr" "Ti"\n'
    + "".join(f'"{i}" {row.replace(",", " ")}\n' for i, row in enumerate(BODY.split(), 1)),
    "typeset": PLAIN.replace("-48", "−４８").replace("4022", "4\u00a0022"),
}


@pytest.mark.parametrize("form", FORMS)
def test_text_forms(form, write, columns, load):
    path = write(FORMS[form])
    assert columns(path) == EXPECTED
    plain = load(write(PLAIN, "plain.csv"))
    assert load(path).dataset("minmax").digest == plain.dataset("standard").digest


@pytest.mark.parametrize("between", [", ", " ,", ",  ", ",\t", "; ", " | "])
@pytest.mark.parametrize("width", [2, 3])
def test_whole_numbers_with_a_padded_separator(between, width, write, columns):
    whole = FRAME.astype(int).iloc[:, -width:]
    path = write(whole.to_csv(index=False).replace(",", between))
    assert columns(path) == whole.to_dict("list")


@pytest.mark.parametrize(
    ("header", "encoding"),
    [
        ("钴,铬,钛", "gbk"),
        ("钴含量,铬含量,钛含量", "gb18030"),
        ("钴,铬,钛", "utf-8"),
        ("钴,铬,钛", "utf-16"),
        ("Température °C,Humidité,Densité", "cp1252"),
    ],
)
def test_encodings_are_detected(header, encoding, write, columns, load):
    path = write(f"{header}\n{BODY}", encoding=encoding)
    assert list(columns(path)) == header.split(",")
    named = load(path).summary.partition("table.csv read as ")[2]
    assert named == {"gbk": "gb18030", "utf-8": ""}.get(encoding, encoding)


def test_encoding_can_be_named(write, columns):
    path = write(f"медь,хром,титан\n{BODY}", encoding="cp1251")
    assert list(columns(path, encoding="cp1251")) == ["медь", "хром", "титан"]
    for encoding, message in [("utf-8", "name its encoding"), ("klingon", "is unknown")]:
        with pytest.raises(PipelineError, match=message):
            columns(path, encoding=encoding)


def test_names_match_in_any_case_unless_only_case_tells_them_apart(write, columns):
    assert list(columns(write(PLAIN), target=(" CO",))) == ["Cr", "Ti", "Co"]
    assert list(columns(write(f"Co,CO,Ti\n{BODY}"), target=("CO",))) == ["Co", "Ti", "CO"]


def test_file_without_names(write, columns, load):
    assert list(columns(write("My survey\n" + BODY)).values()) == list(EXPECTED.values())
    assert "no column names" in load(write(BODY)).notes[0]


def test_a_sparse_first_row_without_names_is_a_sample(write, columns):
    assert columns(write(",,5\n" + BODY), missing="median")["column3"][0] == 5


def test_an_unnamed_column_of_whole_numbers_is_kept_unless_it_is_first(write, columns):
    assert columns(write(f"Co,,Ti\n{BODY}"))["column2"] == EXPECTED["Cr"]


def test_numbers_as_names(write, columns, load):
    assert "data.header=0" in load(write(f"400,410,fat\n{BODY}")).notes[0]
    assert list(columns(write(f"400,410,fat\n{BODY}"))) == ["400", "410", "fat"]
    assert list(columns(write(f"0,1,2\n{BODY}"))) == ["0", "1", "2"]
    assert list(columns(write(f"400,410,420\n{BODY}"), header=1)) == ["400", "410", "420"]


@pytest.mark.parametrize(
    "names",
    ["Variety,1,2,3", "kind,900,800,700,600", ",".join(f"{400 + i**1.5:.1f}" for i in range(9))],
)
def test_channels_and_wavelengths_are_names(names, write, load):
    names = names.split(",")
    frame = pd.DataFrame(np.random.default_rng(0).random((30, len(names))).round(3), columns=names)
    if names[0].isalpha():
        frame[names[0]] = ["assam", "sencha"] * 15
    source = load(write(frame.to_csv(index=False)), target=(names[0],))
    assert source.dataset("minmax").preprocessor.inputs == tuple(names[1:])


def test_a_label_beside_channel_numbers_is_a_header(load):
    source = load(FIXTURES / "cases" / "label_and_channel_numbers.csv", target=("Variety",))
    assert "45 rows, 30 inputs, target Variety (3 classes)" in source.summary


@pytest.mark.parametrize("names", ["Variety,7,2,5", "Variety,450,550,670", "Variety,-1,0,1"])
@pytest.mark.parametrize("given", [{}, {"target": ("Variety",)}, {"target": ("column1",)}])
def test_a_header_that_is_not_found_is_a_question(write, message, choices, load, names, given):
    rows = "".join(f"{('assam', 'sencha')[i % 2]},{i},{i * i},0.{i}\n" for i in range(20))
    text = message(path := write(f"{names}\n{rows}"), **given)
    assert "to add" not in text and list(choices(text).values()) == [{"header": 1}, {"header": 0}]
    assert "20 rows" in load(path, header=1, target=("Variety",)).summary
    assert "21 rows" in load(path, header=0, categorical=("column1",)).summary


def test_totals_are_not_samples(write, columns):
    rows = "".join(f"s{i},{row}\n" for i, row in enumerate(BODY.split()))
    path = write(f"name,{HEADER}\n{rows}Total,87,270,32315\nMean,11,34,4039\n")
    assert columns(path, ignore=("name",)) == EXPECTED
    path = write(f"name,{HEADER}\n{rows}Max,1,2,3\n")
    assert columns(path, ignore=("name",))["Ti"] == [*EXPECTED["Ti"], 3]


def test_lines_count_titles_and_line_breaks_in_cells(write, load):
    rows = "".join(f'"a\nb",{row}\n' for row in BODY.split())
    dataset = load(write(f"Title\n\nnote,{HEADER}\n{rows}"), ignore=("note",)).dataset("minmax")
    assert sorted([*dataset.train.lines, *dataset.test.lines]) == list(range(4, 20, 2))


def test_xlsx_with_cover_sheet_title_and_side_note(tmp_path, columns, load):
    book = openpyxl.Workbook()
    book.active.append(["Read me", 2024])
    for name, factor in [("土壤", 1), ("Doubled", 2)]:
        sheet = book.create_sheet(name)
        sheet.append(["Survey"])
        for row in [CELLS[0], *(np.array(CELLS[1:]) * factor).tolist()]:
            sheet.append([None, *row])
        sheet["G4"] = "check this"
    book.save(path := tmp_path / "soil.xlsx")
    assert columns(path) == EXPECTED
    assert "read sheet 土壤" in load(path).notes[0]
    assert columns(path, sheet="doubled")["Cr"] == columns(path, sheet="3")["Cr"] != EXPECTED["Cr"]
    with pytest.raises(PipelineError, match=r"no sheet Soil\. Its sheets: Sheet, 土壤, Doubled"):
        load(path, sheet="Soil")


def test_xls_with_numbers_stored_as_text(tmp_path, columns):
    book = xlwt.Workbook()
    sheet = book.add_sheet("Data")
    for r, row in enumerate(CELLS):
        for c, cell in enumerate(row):
            sheet.write(r, c, str(cell) if r % 2 else cell)
    book.save(path := str(tmp_path / "soil.xls"))
    assert columns(path) == EXPECTED


def test_frames_and_parquet_equal_the_text_file(tmp_path):
    frame = FRAME.assign(
        wet=[True, False] * 4,
        site=pd.Categorical(["a", "b", None, "b"] * 2),
        count=pd.array([1, None, 3, 4] * 2, dtype="Int64"),
    )
    frame.to_csv(tmp_path / "t.csv", index=False)
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_excel(tmp_path / "t.xlsx", index=False)
    options = {"target": ("Ti",), "categorical": ("site",), "missing": "median"}
    loader = Loader({"frame": frame})
    paths = ["frame", *map(str, tmp_path.iterdir())]
    assert (
        len({loader.load(DataSpec("s", p, **options)).dataset("minmax").digest for p in paths}) == 1
    )


@quick
@given(
    rows=st.lists(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 2), max_size=9),
    style=st.sampled_from([(",", "."), (";", ","), ("\t", ","), (" ", "."), (";", ".")]),
)
def test_floats_survive_to_the_last_bit(rows, style, write, columns):
    rows = [(i + 0.5, i * 0.25) for i in range(6)] + rows
    separator, mark = style
    lines = [separator.join(map(repr, row)).replace(".", mark) for row in rows]
    read = columns(write("\n".join([f"x{separator}y", *lines])), real_values=tuple(np.ravel(rows)))
    assert list(zip(read["x"], read["y"], strict=True)) == rows


@quick
@given(
    st.lists(
        st.text("0123456789.,-+e", max_size=6)
        | st.sampled_from(["1.234", "1,234", "0.5", "0,5", "7", "-inf", "nan"]),
        min_size=1,
        max_size=4,
    )
)
def test_a_word_in_a_column_changes_none_of_its_numbers(cells):
    plain, worded = (Cells(pa.array(c, pa.large_string())).numerals for c in (cells, [*cells, "a"]))
    assert plain.decimal_marks == worded.decimal_marks
    reading = "by_comma" if plain.decimal_marks == {","} else "values"
    np.testing.assert_array_equal(getattr(plain, reading), getattr(worded, reading)[:-1])


def test_rows_past_the_head_are_read_and_checked(write, columns):
    text = "x,y\n" + "".join(f"{i}.5,{i}\n" for i in range(1836))
    assert columns(write(text + "Source: our lab\n"))["y"] == list(range(1836))
    with pytest.raises(PipelineError, match=r'x: line 1502 \("<1500.5"\)'):
        columns(write(text.replace("\n1500.5", "\n<1500.5")))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows"),
        ("x\n1\n2\n3\n4\n5\n6\n", "no column is left as an input"),
        ("\n".join(PLAIN.split()[:4]), "too few rows"),
        (f"Co,Co,Ti\n{BODY}", "columns 1 and 2 share the name Co"),
        (PLAIN.replace("6.25", "6,25"), "line 5 has 4 cells"),
        ("x,y\n" + "1,5,2,5\n" * 9, "line 2 has 4 cells"),
        (PLAIN.replace(",", " ").replace("6.25", ""), "line 5 has 2 cells"),
        (PLAIN.replace("6.25", '"6.25'), "line 5.*quotation marks"),
        (b"PK\x03\x04broken", "cannot be read as a workbook"),
        (b"\xd0\xcf\x11\xe0broken", "cannot be read as a workbook"),
        (b"PAR1broken", "cannot be read as Parquet"),
        (bytes(range(256)), "damaged"),
    ],
)
def test_unusable_files(content, message, write, load):
    with pytest.raises(PipelineError, match=message):
        load(write(content))


def test_missing_file_and_folder(tmp_path, write, load):
    write(PLAIN, "soil.csv")
    with pytest.raises(PipelineError, match=r"no file .*Did you mean soil\.csv"):
        load(tmp_path / "soils.csv")
    with pytest.raises(PipelineError, match="is a folder"):
        load(tmp_path)


def test_size_limits(write, load, monkeypatch):
    monkeypatch.setattr(files, "MAX_CELLS", 23)
    with pytest.raises(PipelineError, match="limit of 23 cells"):
        load(write(PLAIN))
    monkeypatch.setitem(files.MAX_BYTES, "text", 50)
    with pytest.raises(PipelineError, match="limit for text files"):
        load(write(PLAIN))


def test_a_small_csv_needs_no_heavy_import():
    code = (
        "import sys; from pipeline.tables import DataSpec, Loader, prepare\n"
        "data = Loader().load(DataSpec('soil', sys.argv[1])).dataset('minmax')\n"
        "prepare(data.preprocessor, sys.argv[1])\n"
        "sys.exit('pandas' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, SOIL], check=True, cwd=SOIL.parents[2])
