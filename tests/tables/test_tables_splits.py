"""Splits and scaling, and that test rows have no say in either."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.stats import zscore

from pipeline.errors import PipelineError
from pipeline.tables import DataSpec, Loader

DATA = Path(__file__).parents[2] / "data"
CONF = DATA.parent / "conf" / "data"


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(40, 3)), columns=["a", "b", "y"])
    frame.insert(0, "site", random.choice(["north", "south"], 40))
    frame.loc[::5, "a"] = np.nan
    return frame


def source_of(frame, **settings):
    settings = {"categorical": ("site",), "missing": "median"} | settings
    return Loader({"frame": frame}).load(DataSpec("sample", "frame", **settings))


def test_soil_keeps_its_order_and_scales_by_its_training_rows(load):
    paths = [DATA / "soil" / name for name in ("train.csv", "test.csv")]
    train, test = (np.loadtxt(path, delimiter=",", skiprows=1) for path in paths)
    source = load(paths[0], test=str(paths[1]))
    assert source.summary == (
        "sample: 96 rows, 4 inputs, target Ti (the last column); "
        "72 training and 24 test rows (from test.csv)"
    )
    assert source.notes == ()

    minmax, standard = source.dataset("minmax"), source.dataset("standard")
    expected = [np.interp(column, [column.min(), column.max()], [-1, 1]) for column in train.T]
    np.testing.assert_allclose(np.c_[minmax.train.x, minmax.train.y].T, expected, atol=1e-15)
    np.testing.assert_allclose(np.c_[standard.train.x, standard.train.y], zscore(train), atol=1e-14)
    for dataset in (minmax, pickle.loads(pickle.dumps(standard))):
        np.testing.assert_array_equal(dataset.test.measured, test[:, -1:])
        stacked = dataset.preprocessor.restore(np.stack([dataset.test.y] * 2))
        np.testing.assert_allclose(stacked[1], test[:, -1:], rtol=1e-14)


@pytest.mark.parametrize("path", sorted(DATA.glob("*.csv")), ids=lambda path: path.stem)
def test_bundled_files_load_as_they_are(path, load):
    table, settings = pd.read_csv(path), yaml.safe_load((CONF / f"{path.stem}.yaml").read_text())
    source = load(path, task=settings.get("task", "auto"))
    dataset = source.dataset("minmax")
    train, classes = dataset.train, dataset.preprocessor.classes
    assert all("data.transform=log" in note for note in source.notes) and not source.cautions
    assert train.x.shape == (pytest.approx(0.75 * len(table), abs=1.5), table.shape[1] - 1)
    written = table.iloc[train.lines - 2, -1]
    if classes:
        assert [classes[at] for at in train.measured.argmax(axis=1)] == list(map(str, written))
    else:
        np.testing.assert_allclose(train.measured[:, 0], written, rtol=1e-15)


@pytest.mark.parametrize("scaling", ["minmax", "standard"])
def test_held_out_rows_change_nothing_that_is_learnt(frame, scaling):
    before = source_of(frame, validation=0.2).dataset(scaling)
    held = np.r_[before.test.lines, before.validation.lines] - 1
    assert sorted([*held, *before.train.lines - 1]) == list(range(40))
    assert (len(before.test.x), len(before.validation.x)) == (10, 6)
    frame.loc[held] = ["east", 1e6, -1e6, 1e6]
    frame.loc[held, "y"] += held  # Copies of a row would have to stay on one side.
    after = source_of(frame, validation=0.2).dataset(scaling)
    assert after.preprocessor == before.preprocessor
    np.testing.assert_array_equal(after.train.x, before.train.x)
    assert not after.test.x[:, :2].any()
    assert after.digest != before.digest


def test_gaps_get_the_training_median_and_the_commonest_label(frame):
    frame.loc[3::7, "site"] = None
    train = source_of(frame).dataset("standard").train
    rows = frame.iloc[train.lines - 1]
    rows = rows.fillna({"a": rows.a.median(), "site": rows.site.mode()[0]})
    np.testing.assert_allclose(train.x, np.c_[pd.get_dummies(rows.site), zscore(rows[["a", "b"]])])


def test_only_the_split_seed_decides_the_test_rows(frame):
    def test_rows(**settings):
        return set(source_of(frame, **settings).dataset("minmax").test.lines)

    before = test_rows()
    assert before == test_rows(validation=0.3) != test_rows(split_seed=1)
    frame["y"] = frame.y.to_numpy()[::-1]
    frame.loc[:9, "y"] = np.nan
    assert test_rows() == before - set(range(1, 11))


def test_folds_hold_no_test_rows_and_learn_for_themselves(frame):
    source = source_of(frame)
    lines = source.dataset("minmax").train.lines
    outer = source.fold(np.arange(10, 30), np.arange(10))
    inner = outer.fold(np.arange(15), np.arange(15, 20)).dataset("minmax")
    assert (source.rows, outer.rows) == (30, 20)
    assert [*inner.train.lines, *inner.test.lines] == list(lines[10:])
    assert (inner.train.y.min(), inner.train.y.max()) == (-1, 1)


def test_a_constant_input_has_no_say(frame):
    frame["b"] = 0.1
    frame.loc[source_of(frame).dataset("minmax").test.lines - 1, "b"] = 99
    for scaling in ("minmax", "standard"):
        dataset = source_of(frame).dataset(scaling)
        assert not dataset.train.x[:, -1].any()
        assert not dataset.test.x[:, -1].any()


def test_a_test_file_is_matched_by_name_and_checked_for_training_rows(frame, write, load):
    train = write(frame[:30].to_csv(index=False))
    shuffled = frame[28:][["y", "b", "site", "a"]].rename(columns=str.upper)
    settings = {"categorical": ("site",), "missing": "median", "target": ("y", "b")}
    source = load(train, test=write(shuffled.to_csv(sep=";"), "test.csv"), **settings)
    np.testing.assert_array_equal(source.dataset("minmax").test.measured, frame[28:][["y", "b"]])
    [warning] = source.notes
    assert "2 of 12 test rows also stand in" in warning
    assert "lines 2, 3" in warning
    with pytest.raises(PipelineError, match=r"test\.csv lacks 1 column of .*: a\."):
        load(train, test=write(shuffled.drop(columns="A").to_csv(), "test.csv"), **settings)


def test_a_file_is_parsed_once(frame, write):
    path, loader = write(frame[["b", "y"]].to_csv()), Loader()
    loader.load(DataSpec("sample", path))
    Path(path).unlink()
    assert loader.load(DataSpec("other", path, target=("b",), split_seed=3)).rows == 30
