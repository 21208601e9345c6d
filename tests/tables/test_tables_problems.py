"""Nothing is guessed, and one message settles a file."""

import pytest

from pipeline.config import Reader
from pipeline.datasets import preprocessor
from pipeline.errors import PipelineError


def csv(separator=",", **columns):
    rows = zip(*([name, *cells] for name, cells in columns.items()), strict=True)
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def numbers(*first):
    return [*first, *range(len(first), 20)]


def test_one_message_settles_a_survey_file(write, load, message, advised):
    path = write(
        csv(
            **{"Lab's ID ($)": [f"C-{i}" for i in range(20)], "土地": ["forest", "field"] * 10},
            date=[f"04/{day}/09" for day in range(11, 31)],
            state=["AZ"] * 20,
            quartz=[""] * 20,
            Cd=numbers("<0.1", 0.5, "N.S."),
            Mn=numbers('"1,234"', 7, "INS"),
            Zn=numbers(1, 2, "inf"),
            remark=[f"note {i}" for i in range(20)],
        )
    )
    text = message(path)
    for part in [path, 'Cd: line 2 ("<0.1")', 'Mn: line 2 ("1,234")', 'Mn: line 4 ("INS")']:
        assert part in text
    assert advised(text) == {
        "target": ("Zn",),
        "ignore": ("state", "remark"),
        "time": "date",
        "categorical": ("土地",),
        "decimal": "point",
        "below_limit": "half",
        "missing_marks": ("INS", "inf"),
        "missing": "drop",
    }
    source = load(path, **advised(text))
    assert source.dataset("minmax").preprocessor.inputs == ("土地", "Cd", "Mn")
    assert "19 rows" in source.summary
    assert "dropped 2 columns; dropped 1 row with missing values" in source.summary


def test_advice_keeps_the_settings_given_and_covers_the_test_file(write, load, message, advised):
    train = write(csv(a=numbers(), b=["same"] * 20, c=numbers(), y=numbers()))
    test = write(csv(y=numbers(), c=numbers("<2"), b=numbers()), "test.csv")
    text = message(train, test=test, ignore=("a",))
    assert f"c in {test}: line 2" in text
    assert advised(text) == {"ignore": ("a", "b"), "below_limit": "half"}
    assert load(train, test=test, **advised(text)).rows == 20


def test_a_wide_file_gets_a_short_message(write, message):
    wide = {f"element{i}": numbers("<1", "NA") for i in range(82)}
    assert len(message(write(csv(**wide))).splitlines()) < 25


def test_dropping_is_not_advised_when_it_leaves_no_rows(write, message):
    path = write(csv(a=[1, ""] * 10, b=["", 2] * 10, y=numbers()))
    assert "drops 20 of 20 rows" in message(path)
    assert "data.missing=median" in message(path, missing="drop")


def test_no_settings_are_advised_without_a_usable_target(write, message):
    path = write(csv(x=numbers(), kind=["a", "b"] * 10, y=[1, 2] + [""] * 18))
    assert "to add" not in message(path)
    path = write(csv(x=numbers(), kind=[f"item {i}" for i in range(20)], y=numbers()))
    assert "The target must hold numbers" in message(path, target=("kind",))


@pytest.mark.parametrize(("how", "value"), [("half", 0.25), ("limit", 0.5)])
def test_values_below_a_limit(how, value, write, columns):
    path = write(csv(";", x=numbers("<0,5", "< 0.5"), y=numbers()))
    assert columns(path, below_limit=how)["x"][:3] == [value, value, 2]


@pytest.mark.parametrize(
    ("settings", "lost"),
    [
        ({"missing": "drop", "below_limit": "half"}, {2, 3}),
        ({"missing": "median", "below_limit": "half"}, {3}),
        ({"missing": "median", "below_limit": "drop"}, {3, 4}),
        ({"missing": "drop", "below_limit": "half", "missing_marks": ("-9999",)}, {2, 3, 5}),
    ],
)
def test_which_rows_are_dropped(settings, lost, write, load):
    path = write(csv(x=numbers("NA", 1, "<1", "-9999.0"), y=numbers(0, "")))
    dataset = load(path, real_values=(-9999,), **settings).dataset("minmax")
    assert set(range(2, 22)) - {*dataset.train.lines, *dataset.test.lines} == lost


@pytest.mark.parametrize(
    ("separator", "x", "other", "value"),
    [
        ("\t", ["1,234"], 1, None),
        ("\t", ["1,234"], "0.5", None),
        ("\t", ["1,234", "0.5"], 1, None),
        ("\t", ["1,234", "0,5"], 1, 1.234),
        ("\t", ["1,234"], "0,5", 1.234),
        ("\t", ["1,234", "1,234.5"], 1, 1234),
        ("\t", ["1.234"], 1, 1.234),
        (";", ["1.234"], 1, None),
        (";", ["1.234"], "0.5", 1.234),
        (";", ["1.234"], "0,5", None),
        (";", ["1.234", "1.234.567"], 1, 1234),
    ],
)
def test_a_mark_before_three_digits(separator, x, other, value, write, columns, message):
    path = write(csv(separator, x=numbers(*x), y=numbers(other)))
    if value:
        assert columns(path)["x"][0] == value
    else:
        assert f'x: line 2 ("{x[0]}")' in message(path)
        point, comma = (columns(path, decimal=mark)["x"][0] for mark in ("point", "comma"))
        assert (point, comma) == ((1234, 1.234) if "," in x[0] else (1.234, 1234))


@pytest.mark.parametrize("cell", ["10²", "12 mg", "1_000", "5%", ">100", "0x10", "1,23,4", "n.d."])
def test_near_numbers_are_not_read_as_numbers(cell, write, message):
    assert f'x: line 3 ("{cell}")' in message(write(csv(";", x=numbers(0, cell), y=numbers())))


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"target": ("Tii",)}, "no column Tii. Did you mean Ti?"),
        ({"features": ("Co", "Ti")}, "Ti is the target"),
        ({"ignore": ("Co", "flat", "huge")}, "no column is left"),
        ({"target": ("flat",), "ignore": ("huge",)}, "flat is constant"),
        ({}, "huge, from"),
        ({"validation": 0.95}, "lower data.validation"),
    ],
)
def test_unusable_choices(settings, expected, write, message):
    path = write(csv(Co=numbers(), flat=[3] * 20, huge=[1e308, -1e308] * 10, Ti=numbers()))
    assert expected in message(path, **settings)


def test_one_hot_width_is_limited(write, message):
    path = write(csv(name=[f"s{i}" for i in range(1400)], x=range(1400), y=range(1400)))
    assert "name has 1,050 categories" in message(path, categorical=("name",))


def test_a_numeric_identifier_is_an_input_only_if_asked_for(write, load):
    path = write(csv(SiteID=numbers(), x=numbers(), y=numbers()))
    source = load(path)
    assert source.dataset("minmax").preprocessor.inputs == ("x",)
    assert "SiteID" in source.notes[0]
    [caution] = load(path, features=("SiteID", "x")).cautions
    assert "SiteID names each row and is an input" in caution


@pytest.mark.parametrize(
    "setting", [{"test_fraction": 1}, {"validation": -0.1}, {"split_seed": -1}, {"header": -1}]
)
def test_settings_out_of_range(setting):
    [(key, value)] = setting.items()
    with pytest.raises(PipelineError, match=f"data.{key} must be"):
        Reader([f"data.{key}={value}"]).request()


def test_the_limit_on_cells_counts_classes_and_all_rows(write, load, message, monkeypatch):
    path = write(csv(x=range(100), y=[f"class {i % 9}" for i in range(100)]))
    monkeypatch.setattr(preprocessor, "MAX_CELLS", 1000)
    load(path).dataset("minmax")
    monkeypatch.setattr(preprocessor, "MAX_CELLS", 999)
    assert "100 rows of 1 input and 9 outputs" in message(path)
