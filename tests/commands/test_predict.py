import csv

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import root_mean_squared_error

import pipeline
from support import QUICK, ROOT

SOIL = ROOT / "data" / "soil" / "test.csv"


@pytest.fixture
def runs(project):
    return (
        pipeline.run_sweep("optimizer=rmsprop,adamax", "report=false").runs().set_index("optimizer")
    )


def test_the_default_model_is_not_chosen_on_test_error(cli, runs):
    assert (runs.final_sse.idxmin(), runs.test_rmse.idxmin()) == ("rmsprop", "adamax")
    finished = cli("predict", SOIL)
    assert runs.run_id["rmsprop"] in finished.out
    assert f"{runs.test_rmse['rmsprop']:.6g}" in finished.out
    written = pd.read_csv("outputs/predictions/test.csv")
    error = root_mean_squared_error(written.Ti, written.predicted_Ti)
    assert error == pytest.approx(runs.test_rmse["rmsprop"])


def test_columns_are_matched_by_name_and_text_stays_text(cli, project, runs):
    (project / "new.csv").write_text(
        "id,pb,Mg,Cr,Co,=A1\n007,15,0.404,34,1.5,=1+1\n8,15,0.4,9000,2,-3\n"
    )
    finished = cli("predict", "new.csv", "--run", runs.run_id["adamax"], "-o", "out.csv")
    assert "1 of 2 rows lie outside" in finished.out
    assert "test_rmse" not in finished.out
    header, first, second = csv.reader((project / "out.csv").read_text("utf-8-sig").splitlines())
    assert (header[5], first[0], first[5], second[5]) == ("'=A1", "007", "'=1+1", "-3")
    expected = pipeline.load_sweep().predict(SOIL, runs.run_id["adamax"]).table.predicted_Ti[0]
    assert_allclose(float(first[-1]), expected)


def test_earlier_predictions_and_the_input_are_never_overwritten(cli, project, runs):
    cli("predict", SOIL)
    assert "test-2.csv" in cli("predict", SOIL).out
    written = "outputs/predictions/test.csv"
    assert "would overwrite" in cli("predict", written, "-o", written).err


def test_what_cannot_be_predicted(cli, project):
    sweep = pipeline.run_sweep("optimizer=sgd", "optimizer.lr=0.001,1e12", *QUICK)
    (project / "short.csv").write_text("Co,Cr\n1,2\n")
    assert "Mg" in cli("predict", "short.csv").err
    assert "diverged" in cli("predict", SOIL, "--run", sweep.runs().run_id[1]).err
    assert "no trained run" in cli("predict", SOIL, "--run", "abc").err


def test_a_named_run_needs_no_latest_sweep(cli, client, runs):
    client.delete_run(pipeline.run_sweep("seed=5", *QUICK).runs().run_id[0])
    finished = cli("predict", SOIL, "--run", runs.run_id["adamax"])
    assert f"{runs.test_rmse['adamax']:.6g}" in finished.out
