"""Rows that belong together stay together, and later rows never train for earlier ones."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pipeline
from pipeline.datasets.splitter import Splitter
from pipeline.tables import DataSpec, Loader
from support import FIXTURES, QUICK

CASES = FIXTURES / "cases"
DAYS = pd.date_range("2023-11-20", periods=40, freq="5D")


def sides(source):
    dataset = source.dataset("standard")
    return [split.lines - 2 for split in (dataset.train, dataset.validation, dataset.test)]


@pytest.mark.parametrize(
    ("name", "proposal"),
    [("replicates", "data.group=specimen"), ("walks", "data.time=date"), ("duplicates", None)],
)
def test_noise_scores_as_noise(cli, name, proposal):
    command = [f"data.train={CASES / name}.csv", "model=mlp", "optimizer=lbfgs", "report=false"]
    if proposal:
        assert cli(*command).err.split()[-1] == proposal
        command.append(proposal)
    assert cli(*command, "train.epochs=200").code == 0
    assert pipeline.load_sweep().runs().test_r2[0] < 0.1


@pytest.mark.parametrize(
    ("name", "override", "meaning"),
    [
        ("replicates", "data.categorical=specimen", "holds for a known specimen"),
        ("walks", "data.ignore=date", "not for later dates"),
    ],
)
def test_the_report_says_what_an_overruled_score_means(cli, name, override, meaning):
    done = cli(f"data.train={CASES / name}.csv", override, "train.epochs=2")
    page = (pipeline.load_sweep().folder / "report.html").read_text("utf-8")
    assert meaning in " ".join(done.out.split()) and meaning in page


@pytest.mark.parametrize("name", ["subject#", "PatientID", "mouse", "unit"])
def test_a_number_that_repeats_as_an_identifier_stops_the_run(write, message, advised, name):
    random, unit = np.random.default_rng(0), np.repeat(np.arange(1, 13), 4)
    frame = pd.DataFrame({name: unit, "age": random.uniform(20, 80, 13)[unit]})
    text = message(write(frame.assign(y=random.normal(size=48)).to_csv(index=False)))
    assert advised(text) == {"group": name}


def test_an_identifier_that_is_written_once_for_each_group(write, message, advised, load):
    rows = [f"{'' if i % 3 else f'S{i}'},{i},{i * i}\n" for i in range(36)]
    path = write("sample,x,y\n" + "".join(rows))
    source = load(path, validation=0.2, **advised(message(path)))
    assert sum(len(set(side // 3)) for side in sides(source)) == 12


@pytest.mark.parametrize(
    "spellings",
    [
        ("{}", "{}.0", "{:03}", " {}.00"),
        ("-{}", "-{}.0"),
        ("P{}", "p-{}", "P {:02}", "Ｐ{}"),
        ("1{:03}", "1,{:03}", "1{:03}.0"),
        ("north field {}", "North_Field_{}"),
    ],
)
def test_spellings_of_a_group_are_one_group(write, message, advised, load, spellings):
    names = [spelling.format(number) for spelling in spellings for number in range(1, 13)]
    frame = pd.DataFrame({"patient": names, "x": range(len(names)), "y": range(len(names))})
    path = write(frame.to_csv(index=False))
    source = load(path, validation=0.2, **advised(message(path)))
    assert sum(len(set(side % 12)) for side in sides(source)) == 12 and "of 12;" in source.summary


@pytest.mark.parametrize(
    ("names", "groups"),
    [
        (["1.1", "1.10", "A1-1", "A11", "A+", "A-", "-1", "1"] * 4, 8),
        (["EMEA", "NA", "APAC", "LATAM"] * 8, 4),
        (["7", "8", "NULL", "9", "10"] * 6, 5),
        ([name for number in range(10) for name in (f"S{number}", "NA", "NA")], 10),
    ],
)
def test_different_groups_stay_apart(write, load, names, groups):
    rows = "".join(f"{name},{i},{i}\n" for i, name in enumerate(names))
    assert f"of g, of {groups};" in load(write("g,x,y\n" + rows), group="g").summary


@pytest.mark.parametrize(
    ("name", "group", "groups"),
    [
        ("float_ids", "patient", 15),
        ("na_group", "region", 6),
        ("sample_codes_with_suffix", "样品点", 40),
    ],
)
def test_groups_as_people_write_them(cli, name, group, groups):
    command = [f"data.train={CASES / name}.csv", f"data.group={group}", *QUICK]
    assert f"whole groups of {group}, of {groups};" in " ".join(cli(*command).out.split())


def test_sample_codes_with_suffixes_are_no_input(load):
    source = load(CASES / "sample_codes_with_suffix.csv")
    assert source.dataset("minmax").preprocessor.inputs == ("铜", "锌")


def test_a_table_without_related_rows_keeps_its_split():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 2)))
    dataset = Loader({"t": frame}).load(DataSpec("t", "t", validation=0.25)).dataset("minmax")
    # The lines that format 1 chose.
    assert (dataset.validation.lines.tolist(), dataset.test.lines.tolist()) == ([8, 11], [1, 4, 6])


@settings(max_examples=60)
@given(st.integers(0, 1000), st.sampled_from(["copies", "groups", "times"]), st.booleans())
def test_no_unit_is_ever_cut(seed, kind, has_classes):
    random = np.random.default_rng(seed)
    units = np.repeat(random.permutation(40), random.integers(1, 6, 40))
    splitter = Splitter(
        units,
        units * 1.0 if kind == "times" else None,
        random.integers(0, 3, len(units)) if has_classes else None,
        "g" if kind == "groups" else None,
    )
    folds = list(splitter.folds(4, 2, seed))
    assert len(folds) == 8
    for train, held in [*folds, splitter.hold_out(0.25, seed)]:
        assert len(train) and len(held) and not set(units[train]) & set(units[held])
        if kind == "times":
            assert units[train].max() < units[held].min()
        else:
            assert sorted([*train, *held]) == list(range(len(units)))


@given(st.integers(0, 1000), st.sampled_from([1, 3]))
def test_each_class_gets_its_share_also_among_groups(seed, group_size):
    classes = np.repeat(np.repeat([0, 1, 2], [80, 16, 4]), group_size)
    units = np.arange(len(classes)) // group_size
    splitter = Splitter(units, None, classes, "g" if group_size > 1 else None)
    for _, held in [splitter.hold_out(0.25, seed), *splitter.folds(4, 1, seed)]:
        assert np.bincount(classes[held]).tolist() == [20 * group_size, 4 * group_size, group_size]


def test_dates_in_the_last_column_are_the_time_and_not_the_target(write, message, advised):
    frame = pd.DataFrame({"x": np.arange(40) % 7, "y": np.arange(40) ** 2, "day": DAYS})
    assert advised(message(write(frame.to_csv(index=False)))) == {"target": ("y",), "time": "day"}
