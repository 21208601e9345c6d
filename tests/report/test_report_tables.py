import csv
import io
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from made_runs import make_run, text_summary
from scipy.stats import sem
from wcwidth import wcswidth

from pipeline.analysis import analyse
from pipeline.report import runs_csv
from pipeline.report.numbers import number
from pipeline.report.screen import with_whole_numbers
from pipeline.report.sweep.tables import tables
from pipeline.report.table import Spread, Table

AWKWARD = ["=A1", "$x_1$", "<b>", "a|b", r"\end{x}", "[8] 50% & #1 ~^", "*"]


def read(content):
    return pd.read_csv(io.BytesIO(content))


def test_table_agrees_with_pandas():
    rng = np.random.default_rng(0)
    runs = [
        make_run(name, seed, lr=lr, rmse=rng.uniform(5, 25), diverged=(lr, seed) == (0.1, 0))
        for name in "ab"
        for lr in (0.01, 0.1)
        for seed in range(4)
    ]
    expected = read(runs_csv(runs)).groupby(["optimizer", "optimizer.lr"])["test_rmse"]
    [table], _ = tables(analyse(runs).parts[0])
    frame = read(table.csv())
    assert frame.tail(2)[["optimizer", "test RMSE"]].to_numpy().tolist() == [
        ["training mean", 60],
        ["least squares", 30],
    ]
    frame = frame.assign(name=frame["optimizer"].str[0]).head(4).sort_values(["name", "lr"])
    np.testing.assert_allclose(frame["test RMSE"], expected.mean())
    np.testing.assert_allclose(frame["test RMSE sd"], expected.std())
    assert frame["diverged"].tolist() == [0, 1, 0, 1]


def test_runs_csv_is_exact_and_holds_no_formula():
    runs = [make_run("=A1", rmse=1 / 3, params={"x": -0.5}), make_run("钛", diverged=True)]
    first, second = csv.DictReader(io.StringIO(runs_csv(runs).decode("utf-8-sig")))
    assert (first["run_id"], first["optimizer"], first["x"]) == (runs[0].id, "'=A1", "-0.5")
    assert {key: float(first[key]) for key in runs[0].metrics} == runs[0].metrics
    assert (second["optimizer"], second["outcome"], second["test_rmse"]) == ("钛", "diverged", "")


def test_a_long_sweep_shows_each_optimizers_best_in_100_columns():
    runs = [
        make_run(name, seed, lr=lr / 1000, sse=lr + seed, rmse=900 + 99 * seed)
        for name in ("rmsprop", "adamax")
        for lr in range(1, 31)
        for seed in range(2)
    ]
    lines = text_summary(runs).splitlines()
    assert [line.split()[:2] for line in lines if "±" in line and line.split()[1][0].isdigit()] == [
        ["rmsprop", "0.001"],
        ["adamax", "0.001"],
    ]
    assert any("runs.csv" in line for line in lines)
    assert max(map(len, lines)) <= 100


def test_splits_have_a_row_each_and_a_standard_error_across_them():
    errors = np.random.default_rng(1).uniform(5, 25, (20, 2))
    runs = [
        make_run(seed=seed, rmse=error, data_hash=str(split), params={"data.split_seed": split})
        for (split, seed), error in np.ndenumerate(errors)
    ]
    analysis = analyse(runs)
    (by_split, across), _ = tables(analysis.parts[0])
    np.testing.assert_allclose(read(by_split.csv())["test RMSE"], errors.mean(axis=1))
    assert read(across.csv())["test RMSE se"][0] == pytest.approx(sem(errors.mean(axis=1)))
    assert "standard error across 20 splits" in text_summary(runs)
    assert len(text_summary(runs).splitlines()) < 40


@pytest.mark.parametrize(
    ("values", "text"),
    [
        ((1096.4,), "1096"),
        ((-0.1,), "-0.1000"),
        ((0.0,), "0"),
        ((2.5e-5,), "2.50e-05"),
        ((29.81, 4.57), "29.8 ± 4.6"),
        ((29.812, 0.04), "29.81 ± 0.04"),
    ],
)
def test_numbers(values, text):
    assert number(*values) == text


def test_chinese_names_line_up():
    lines = Table("t", "", ["name", "n"], [["钛钛", 1], ["abc", 22]]).text().splitlines()
    assert len({wcswidth(line) for line in lines}) == 1


def test_markdown_keeps_text_as_text():
    lines = Table("t", "", ["name"], [[name] for name in AWKWARD]).markdown().splitlines()
    for name, line in zip(AWKWARD, lines[2:], strict=False):
        assert not set(re.sub(r"\\.", "", line[2:-2])) & set("$<>|*_[]\\")
        assert re.sub(r"\\(.)", r"\1", line[2:-2]) == name


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        ([1126.4, 669.93, 642.31], ["1126.4", "669.9", "642.3"]),
        ([12.0, 0.01234, 30.5], ["12.0000", "0.0123", "30.5000"]),
        ([0.7851, 0.3926, -0.00001], ["0.7851", "0.3926", "0.0000"]),
        ([2e-9, 0.5], ["2.00e-09", "5.00e-01"]),
        ([Spread(9.5, 0.25), Spread(10.5, 1.0), 3.0], ["9.50 ± 0.25", "10.50 ± 1.00", "3.00"]),
    ],
)
def test_the_numbers_of_a_column_share_a_format(values, shown):
    table = Table("t", "", ["name", "value"], [["a", value] for value in values])
    assert [row[1] for row in table.cells[1:]] == shown


def test_the_summary_imports_nothing_heavy(request):
    code = (
        "import sys; from made_runs import *; from pipeline.report import *\n"
        "runs = [make_run(name, seed, rmse=1 + seed) for name in 'ab' for seed in range(3)]\n"
        "text_summary(runs); runs_csv(runs)\n"
        "print(*{'matplotlib', 'pandas', 'jinja2', 'mlflow', 'PIL'} & set(sys.modules))"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=request.path.parent)
    assert loaded.split() == []


def test_no_line_ends_inside_a_flag():
    html = with_whole_numbers("Try `predict --balanced` on a--b.")
    assert html == 'Try `predict <span class="whole">--balanced</span>` on a--b.'
