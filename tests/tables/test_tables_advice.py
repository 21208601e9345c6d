"""Pasting the proposed settings never damages a table. The values in `cases` are invented."""

from datetime import date
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pipeline.errors import PipelineError
from pipeline.tables import DataSpec, Loader, prepare
from support import FIXTURES

CASES = FIXTURES / "cases"


@pytest.fixture
def follow(load, message, advised, choices):
    """Load a file with the settings that its refusal proposes, and any first choice."""

    def follow(path, **given):
        text = message(path, **given)
        proposed = next(iter(choices(text).values()), {})
        proposed |= advised(text) if "is to add:" in text else {}
        return load(path, **given | proposed), proposed

    return follow


def by_line(source):
    """Each kept row's values and labels, by its line."""
    rows = source._all.take(np.sort(np.r_[source._rest, source._test]))
    frame = pd.DataFrame(rows.values, index=rows.lines)
    for name, labels in rows.labels.items():
        frame[name] = frame[name].map(dict(enumerate(labels)))
    return frame


def test_a_slipped_row_is_named_and_costs_no_other_row(follow, message):
    path = CASES / "slipped_label.csv"
    assert "line 13 (3 of 4 cells)" in message(path, target=("y",))
    source, proposed = follow(path, target=("y",))
    assert proposed == {"categorical": ("state",), "missing": "drop"}
    assert by_line(source).state.value_counts().to_dict() == {"dry": 20, "wet": 19}
    assert "dropped 1 row with too few cells (line 13)" in source.summary


def test_censored_values_stay_at_their_end_of_the_range(follow):
    values = by_line(follow(CASES / "censored.csv")[0]).nitrite
    written = pd.read_csv(CASES / "censored.csv").nitrite.to_numpy()
    assert set(values[written == ">10"]) == {10} and set(values[written == "<LOQ"]) == {0}


def test_blanks_that_are_zeros(follow):
    source, proposed = follow(CASES / "blank_is_zero.csv")
    assert proposed == {"missing": "zero"}
    train = source.dataset("minmax").train
    lead = pd.read_csv(CASES / "blank_is_zero.csv").lead.fillna(0).iloc[train.lines - 2]
    np.testing.assert_allclose(train.x[:, 0], 2 * lead / lead.max() - 1)


def test_stand_ins_stop_the_run_unless_they_are_declared_real(follow, load):
    source, proposed = follow(CASES / "standin.csv")
    assert proposed["missing_marks"] == ("-999",) and by_line(source).min().min() > -999
    assert by_line(load(CASES / "standin.csv", real_values=(-999,))).y.min() == -999


def test_a_mark_that_is_a_value_elsewhere_is_tied_to_its_column(write, follow):
    games, sensor = ["lost", "won"] * 20, [-200, -200, *range(902, 940)]
    rows = [
        f"{'lost' if i == 3 else i},{games[i]},{sensor[i]},{-100 * i},{i * 17 % 40}\n"
        for i in range(40)
    ]
    source, proposed = follow(write("a,game,sensor,depth,y\n" + "".join(rows)))
    assert proposed["missing_marks"] == ("a:lost", "sensor:-200")
    kept = by_line(source)
    assert len(kept) == 37 and -200 in set(kept.depth) and set(kept.game) == {"lost", "won"}


def test_a_cell_that_holds_a_value_is_never_proposed_as_missing(write, message):
    text = message(write("x,y\n" + "".join(f"{'12 mg' if i == 4 else i},{i}\n" for i in range(20))))
    assert 'line 6 ("12 mg")' in text and "to add" not in text


def test_merged_cells_hold_their_value_in_every_cell(tmp_path, columns):
    assert columns(CASES / "merged.xlsx") == columns(CASES / "merged_filled.csv")
    sheet = (book := openpyxl.Workbook()).active
    head = [["Survey"], ["Co", None, "Cr", None, "Ti"], ["mean", "sd", "mean", "sd"]]
    for row in [*head, *np.arange(60).reshape(12, 5).tolist()]:
        sheet.append(row)
    for cells in ("A1:E1", "A2:B2", "C2:D2", "E2:E3"):
        sheet.merge_cells(cells)
    book.save(path := tmp_path / "two_rows.xlsx")
    read = columns(path)
    assert list(read) == ["Co mean", "Co sd", "Cr mean", "Cr sd", "Ti"]
    assert read["Ti"] == list(range(4, 60, 5))


@pytest.mark.parametrize(
    ("name", "given", "names", "rows"),
    [
        ("repeated_header.csv", {}, "a b y", 30),
        ("greek_utf8.csv", {}, "α β γ", 30),
        ("spanish_cp1252.csv", {}, "año día precio", 30),
        ("last_row_sd.csv", {}, "x y", 13),
        ("twice_named.csv", {"ignore": ("tag",)}, "a b y", 24),
        ("spaces_in_labels.csv", {"ignore": ("name",), "task": "regression"}, "doors rating", 40),
    ],
)
def test_files_that_need_no_decision(load, name, given, names, rows):
    frame = by_line(load(CASES / name, **given))
    assert (list(frame), len(frame)) == (names.split(), rows)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("ditto.csv", "line 3: a quotation mark"), ("double_tab.txt", "line 6 has 5 cells.*line 15")],
)
def test_files_that_only_their_owner_can_mend(load, name, cause):
    with pytest.raises(PipelineError, match=cause):
        load(CASES / name, missing="median")


def test_valid_utf8_is_never_garbled_however_late_it_shows(write, load):
    rows = "".join(f"{i},{'é' if i > 59_990 else 'e'},{i}\n" for i in range(60_000))
    source = load(write("x,kind,y\n" + rows), categorical=("kind",))
    assert set(by_line(source).kind) == {"e", "é"}


def test_a_separator_can_be_named(write, columns):
    path = write("x:y\n" + "".join(f"{i}:{2 * i}\n" for i in range(12)))
    assert columns(path, separator=":")["y"] == list(range(0, 24, 2))


def test_labels_stay_as_typed(load):
    source = load(CASES / "number_like_labels.csv", categorical=("code",))
    assert set(by_line(source).code) == {"1.1", "1.10", "01", "1"}


def test_labels_that_differ_only_in_case_are_one_and_unknown_ones_are_named(load, write):
    given = {"features": ("site", "Co", "Fe", "depth"), "categorical": ("site",)}
    plain, shouted = (load(CASES / name, **given) for name in ("labels.csv", "label_case.csv"))
    assert by_line(plain).equals(by_line(shouted)) and '"FOREST" as "forest"' in shouted.notes[0]
    preprocessor = plain.dataset("standard").preprocessor
    known, new = (
        prepare(preprocessor, CASES / name) for name in ("labels.csv", "unseen_label.csv")
    )
    np.testing.assert_array_equal(new.scaled(preprocessor), known.scaled(preprocessor)[:3])
    [note] = prepare(preprocessor, write("site,Co,Fe,depth\nmoor,1,2,3\n")).notes
    assert "does not know the site moor" in note


def test_rounding_noise_is_not_scaled_as_signal(load):
    preprocessor = load(CASES / "near_constant.csv").dataset("standard").preprocessor
    assert (
        not prepare(preprocessor, CASES / "near_constant_new.csv").scaled(preprocessor)[:, 2].any()
    )


def test_stored_decimals_ignore_the_decimal_mark(load):
    preprocessor = (
        load(CASES / "decimal_comma.csv", decimal="comma").dataset("standard").preprocessor
    )
    stored, typed = (
        prepare(preprocessor, CASES / n).scaled(preprocessor)
        for n in ("decimal.parquet", "decimal_comma.csv")
    )
    np.testing.assert_array_equal(stored, typed[: len(stored)])


@pytest.mark.parametrize("role", [{"time": "day"}, {"categorical": ("day", "kind")}])
def test_every_format_gives_the_same_dates_and_values(tmp_path, role):
    days = [date(2024, 1 + i % 6, 3) for i in range(24)]
    frame = pd.DataFrame(
        {"day": days, "kind": ["a", "b"] * 12, "x": np.arange(24) / 8, "y": range(24)}
    )
    stamped = frame.assign(day=pd.to_datetime(frame.day))
    frame.to_csv(tmp_path / "t.csv", index=False)
    stamped.to_excel(tmp_path / "t.xlsx", index=False)
    stamped.to_parquet(tmp_path / "stamps.parquet")
    typed = frame.assign(kind=frame.kind.map(str.encode), x=frame.x.map(Decimal))
    typed.set_index("y", drop=False).to_parquet(tmp_path / "typed.parquet")
    loader, role = Loader({"dates": frame, "stamps": stamped}), {"categorical": ("kind",)} | role
    paths = ["dates", "stamps", *map(str, tmp_path.iterdir())]
    assert len({loader.load(DataSpec("s", p, **role)).dataset("minmax").digest for p in paths}) == 1


BLEMISHES = ["", "NA", "?", "INS", "wet", "-999", "<0.5", ">90", "n.d.", "<LOQ", "slip"]


@settings(max_examples=120)
@example(seed=0, blemishes=["slip"] * 3, style=(",", "."))
@given(
    seed=st.integers(0, 10_000),
    blemishes=st.lists(st.sampled_from(BLEMISHES), min_size=1, max_size=8),
    style=st.sampled_from([(",", "."), (";", ","), ("\t", ".")]),
)
def test_the_proposal_keeps_each_value_or_drops_its_row_with_a_reason(
    seed, blemishes, style, write, follow
):
    random, (separator, mark) = np.random.default_rng(seed), style
    clean = pd.DataFrame(random.uniform(1, 80, (40, 3)).round(2), range(2, 42), ["a", "b", "y"])
    clean.insert(2, "state", random.choice(["wet", "dry", "none"], 40))
    cells = clean.map(lambda cell: str(cell).replace(".", mark))
    lines = random.choice(clean.index, len(blemishes), replace=False)
    spoilt = dict(
        zip(
            lines,
            zip(random.choice(["a", "b", "y"], len(lines)), blemishes, strict=True),
            strict=True,
        )
    )
    for line, (name, blemish) in spoilt.items():
        if blemish != "slip":
            cells.loc[line, name] = blemish.replace("0.5", f"0{mark}5")
    rows = {line: separator.join(row) for line, row in cells.iterrows()}
    for line in (line for line, (_, blemish) in spoilt.items() if blemish == "slip"):
        rows[line] = rows[line].replace(separator, " ", 1)

    source, _ = follow(write("\n".join([separator.join(clean), *rows.values()])))
    read = by_line(source)
    lost = set(clean.index) - set(read.index)
    assert lost <= set(spoilt) and bool(lost) == ("dropped" in source.summary)
    expected = clean.loc[read.index]
    for line in set(spoilt) - lost:
        name, blemish = spoilt[line]
        assert blemish != "slip"
        censored = {"<0.5": 0.25, ">90": 90, "n.d.": 0, "<LOQ": 0}
        expected.loc[line, name] = censored.get(blemish, np.nan)
    pd.testing.assert_frame_equal(read, expected, check_dtype=False, check_index_type=False)


def noise(rows=200, **columns):
    values = np.random.default_rng(0).normal(size=(rows, 3)).round(3)
    return pd.DataFrame(values, columns=["a", "b", "y"]).assign(**columns)


def test_no_proposal_thins_out_a_class(load, message):
    text = message(path := CASES / "gaps_in_rare_class.csv")
    assert "19 of the 37 with failed 1" in text and "to add" not in text
    assert by_line(load(path, missing="median")).failed.value_counts()["1"] == 37
    assert "19 of the 37 with failed 1" in load(path, missing="drop").notes[0]


@pytest.mark.parametrize(
    ("frame", "given", "loss"),
    [
        (noise(y=np.arange(200)), {}, "10 of the 20 with the lowest y"),
        (noise(y=[2] * 12 + [5, 9] * 94), {}, "10 of the 12 with y 2"),
        (noise(b=["bog"] * 12 + ["sand"] * 188), {}, "10 of the 12 with b bog"),
        (noise(y=["ill"] * 30 + ["well"] * 170), {"missing_marks": ("x",)}, "30 with y ill"),
    ],
)
def test_few_gaps_in_one_part_of_a_table_are_not_dropped(write, message, frame, given, loss):
    frame = frame.assign(a=frame.a.mask(frame.index < 10))
    text = message(write(frame.to_csv(index=False)), **given)
    assert loss in text and "data.missing=" not in text.splitlines()[-1]


RARE = ["ill"] * 12 + ["well"] * 188


@pytest.mark.parametrize(
    ("frame", "given", "loss"),
    [
        (noise(y=RARE, a=["ERR"] * 6 + [*range(194)]), {"missing": "drop"}, "6 of the 12"),
        (noise(y=RARE, a=[None] * 6 + [*range(194)]), {"time": "a"}, "6 of the 12"),
        (noise(y=["NA"] * 8 + ["EMEA", "APAC"] * 96), {}, "8 rows with y NA"),
        (noise(y=["other"] * 8 + [0, 1, 2] * 64), {}, "4 classes"),
        (noise(y=[99] * 8 + [1, 2, 3] * 64).rename(columns={"y": "class"}), {}, "4 classes"),
    ],
)
def test_no_proposal_loses_a_class_in_any_other_way(write, message, frame, given, loss):
    text = message(write(frame.to_csv(index=False)), **given)
    assert loss in text and "to add" not in text


def test_many_codes_under_the_name_of_a_class_are_no_quantity(write, follow):
    source, proposed = follow(write(noise(label=np.arange(200) % 26).to_csv(index=False)))
    assert proposed == {"task": "classification"} and "26 classes" in source.summary


def test_compositions_get_no_medians(write, message, choices):
    random = np.random.default_rng(0)
    parts = random.dirichlet(np.ones(8), 100) * (random.random((100, 8)) > 0.05)
    totals = random.uniform(94, 100, (100, 1))
    frame = pd.DataFrame(parts / parts.sum(axis=1, keepdims=True) * totals).replace(0, np.nan)
    few_blanks = write(frame.add_prefix("oxide").assign(y=range(100)).to_csv(index=False))
    beside_others = frame.add_prefix("oxide").assign(kelvin=range(900, 1000), y=range(100))
    assert "to add" not in message(write(beside_others.to_csv(index=False), "other.csv"))
    for text in (message(few_blanks), message(CASES / "oxides_short_totals.csv", target=("SiO2",))):
        assert "to add" not in text and "rows then add up to" in text
        assert [each["missing"] for each in choices(text).values()] == ["drop", "median", "zero"]


@pytest.mark.parametrize(
    ("frame", "key"),
    [
        (noise(y=np.arange(200) % 10), "task"),
        (noise(y=np.arange(200) % 3), "task"),
        (noise(a=[None, 3, 1, None] * 50), "missing"),
        (noise(a=["<-5", *range(-4, 195)]), "below_limit"),
        (noise(a=["TNTC", *range(199)]), "above_limit"),
        (pd.DataFrame({"a": ["1,234", *range(199)], "y": range(200)}), "decimal"),
        (noise(a=[*pd.date_range("2024", periods=150), *[None] * 50]), "time"),
    ],
)
def test_what_the_file_does_not_prove_is_asked_and_each_answer_works(
    write, message, choices, load, frame, key
):
    path = write(frame.to_csv(index=False, sep="\t"))
    text = message(path)
    answers = list(choices(text).values())
    assert key in answers[0] and len(answers) > 1 and f"data.{key}=" not in text.splitlines()[-1]
    for answer in answers:
        load(path, **{"missing": "drop"} | answer).dataset("standard")


def test_ten_digit_labels_are_not_taken_for_a_quantity(message, choices):
    text = message(CASES / "pixels_ten_codes.csv", target=("column1",))
    assert "to add" not in text and {"task": "classification"} in choices(text).values()


def test_frequent_words_are_not_proposed_as_missing(write, message):
    frame = noise(a=[*range(140), *["many"] * 60])
    assert "to add" not in message(write(frame.to_csv(index=False)))


def test_a_label_called_none_is_not_reported_as_missing(write, message, advised):
    text = message(write(noise(a=["none", "some", "all", "all"] * 50).to_csv(index=False)))
    assert advised(text) == {"categorical": ("a",)} and "Missing" not in text


def test_rows_shifted_into_the_padding_are_named_and_never_trained_on(tmp_path, write, message):
    text = message(CASES / "shifted_padded.csv", target=("column5",), missing="median")
    assert "lines 6, 23, 40, 57, 74, 91, 108:" in text
    rows = [[i, i * i, "ab"[i % 2], None] for i in range(30)]
    rows[4] = [4, None, 16, "a"]
    frame = pd.DataFrame(rows, columns=["x", "z", "kind", ""])
    frame.to_excel(book := tmp_path / "padded.xlsx", index=False)
    assert "row 6: an empty cell" in message(book, missing="median")
    assert "line 6: an empty cell" in message(write(frame.to_csv(index=False)), missing="zero")


@pytest.mark.parametrize("header", ["", "x,z,y,\n", "x,z,y,Unnamed: 3\n"])
def test_many_shifted_rows_are_found_too(write, message, header):
    rows = (f"{i},{i * i},0.{i},\n" if i % 3 else f"{i},,{i * i},0.{i}\n" for i in range(1, 31))
    assert "one column too far right" in message(write(header + "".join(rows)), missing="median")


def test_a_remark_beside_a_gap_is_no_shift(write, load):
    rows = "".join(f"{i},{i * i},\n" if i != 4 else ",16,lost the tube\n" for i in range(30))
    assert "29 rows" in load(write("x,y,\n" + rows), missing="drop").summary


@pytest.mark.parametrize("row", ["3,5,2.25,7.5", "3.5,2.25,7,5", "1,200,2.25,7.5"])
def test_a_number_that_a_comma_may_have_split_is_asked_about(write, message, load, row):
    def table(row):
        rows = [row if i == 4 else f"{i % 9}.5,{i % 7}.25,{i}.5," for i in range(30)]
        return write("\n".join(["a,b,y,", *rows]))

    text = message(path := table(row))
    assert "line 6: a value stands beyond" in text and "data.ignore=[column4]" in text
    assert "30 rows" in load(path, ignore=("column4",)).summary
    assert "30 rows" in load(table("3.5,2.25,7.5,12")).summary  # No two cells make one number.
