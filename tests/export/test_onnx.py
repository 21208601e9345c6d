"""`export model.onnx`, run by onnxruntime beside `predict`."""

import numpy as np
import pandas as pd
import pytest

import pipeline
from support import QUICK, needs_module

SOIL = "data.categorical='=1+1'"
QUANTITY = SOIL, "data.target=yield", "data.ignore=[mass,grade]"
CLASSES = SOIL, "data.target=grade", "data.ignore=[mass,yield]", "data.task=classification"
TWO_TARGETS = SOIL, "data.target=[yield,mass]", "data.ignore=grade"


def run_onnx(path, table):
    onnx = needs_module("onnx")
    onnx.checker.check_model(path, full_check=True)
    session = needs_module("onnxruntime").InferenceSession(path)
    columns = {
        each.name: table[each.name].fillna("").to_numpy(object)
        if each.type == "tensor(string)"
        else table[each.name].to_numpy(float)
        for each in session.get_inputs()
    }
    names = [each.name for each in session.get_outputs()]
    return pd.DataFrame(dict(zip(names, session.run(None, columns), strict=True)))


def new_rows(samples):
    """They hold a category that is new, a mark for a gap, and a constant that has changed."""
    table = samples.assign(constant=np.where(samples.index == 1, 7.0, 0.1))
    table.iloc[2, 4], table.loc[4, "split"] = "silt", -999
    return table


def assert_same(ours, theirs, given):
    assert list(theirs) == list(ours)[given.shape[1] :]
    for name, column in theirs.items():
        if column.dtype.kind in "fi":
            np.testing.assert_allclose(column, ours[name], rtol=2e-5, atol=1e-7)
        else:
            assert column.tolist() == ours[name].fillna("").tolist()


@pytest.mark.parametrize(
    "overrides",
    [
        (*QUANTITY, "data.missing=median", "data.transform=log", "seed=0,1,2"),
        (*CLASSES, "data.missing=drop", "model.activation=gelu", "seed=0,1"),
        (*TWO_TARGETS, "data.missing=zero", "model=article"),
        (*QUANTITY, "data.missing=drop", "model.activation=sigmoid"),
        (*CLASSES, "data.missing=median", "model.hidden=[]"),
    ],
)
def test_onnxruntime_gives_the_columns_of_predict(project, samples, overrides):
    needs_module("onnx")
    sweep = pipeline.run_sweep(*overrides, "data.missing_marks=-999", *QUICK, data=samples)
    sweep.export("model.onnx")
    table = new_rows(samples)
    assert_same(sweep.predict(table).table, run_onnx("model.onnx", table), table)


def test_each_network_of_an_average_keeps_its_own_scaling_and_categories(tmp_path, samples):
    needs_module("onnx")
    from pipeline.export.as_onnx import onnx_file

    x = samples.iloc[:, :5].dropna()
    settings = {"train.epochs": 10, "data.validation": 0.2}
    estimator = pipeline.NetworkRegressor(settings=settings).fit(x, samples["mass"][x.index])
    assert len({each.architecture.widths for each in estimator.model_.members}) > 1
    (tmp_path / "model.onnx").write_bytes(onnx_file(estimator.model_, "", "outside"))
    predicted = run_onnx(str(tmp_path / "model.onnx"), x).iloc[:, -1]
    np.testing.assert_allclose(predicted, estimator.predict(x), atol=1e-5 * samples["mass"].std())


def test_command_names_a_missing_extra_and_replaces_nothing_unasked(cli, project, monkeypatch):
    needs_module("onnx")
    assert cli(*QUICK).code == 0
    assert "model.onnx" in cli("export", "model.pkl").err
    (project / "model.onnx").write_text("mine")
    assert "--force" in cli("export", "model.onnx").err
    assert (project / "model.onnx").read_text() == "mine"
    assert cli("export", "model.onnx", "--force").code == 0
    monkeypatch.setattr("pipeline.api.exporting.find_spec", lambda name: None)
    assert ".[onnx]" in cli("export", "other.onnx").err
