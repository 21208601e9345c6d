"""Rows that belong together stay together, and later rows never train for earlier ones."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pipeline
from pipeline.datasets.splitter import Splitter
from pipeline.tables import DataSpec, Loader
from support import FIXTURES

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
    "form",
    [
        *("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y %H:%M", "%d-%b-%y", "%B %d, %Y", "%Y%m%d"),
        *(
            "%Y年%m月%d日",
            "%Y/%m/%d",
            "%m/%d/%Y %I:%M %p",
            "%Y-%m-%dT%H:%M:%S+01:00",
            "%A, %d %B %Y",
        ),
    ],
)
def test_the_latest_rows_are_held_out_however_dates_are_spelt(write, message, advised, load, form):
    order = np.random.default_rng(0).permutation(40)
    frame = pd.DataFrame(
        {"when": [day.strftime(form) for day in DAYS[order]], "x": order, "y": order}
    )
    path = write(frame.to_csv(index=False))
    source = load(path, validation=0.2, **advised(message(path)))
    assert np.concatenate([np.sort(order[side]) for side in sides(source)]).tolist() == list(
        range(40)
    )
    assert "the latest by when" in source.summary


def test_an_ambiguous_day_and_month_is_a_question(write, message, load):
    rows = [f"{1 + i % 6}/{1 + i // 6}/2024,{i},{i}\n" for i in range(36)]
    path = write("date,x,y\n" + "".join(rows))
    assert "data.date_order=dmy or" in message(path, time="date")
    by_day, by_month = (
        load(path, time="date", date_order=o, validation=0.2) for o in ("dmy", "mdy")
    )
    assert sides(by_day)[2].min() == 27 and set(sides(by_month)[2] % 6) == {4, 5}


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
