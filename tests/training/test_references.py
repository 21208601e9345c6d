"""Training against outside references: the articles' listings, Optax, PyTorch, scikit-learn."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression

from pipeline.sweep.baselines import baseline_scores
from pipeline.tasks.regression import BANDS, REGRESSION
from support import FIXTURES, ROOT, jobs_for, train

score = REGRESSION.score
ARTICLES = json.loads((FIXTURES / "soil_seed0.json").read_text())
TORCH = json.loads((FIXTURES / "torch_mini_batch.json").read_text())


@pytest.mark.parametrize(
    ("listing", "overrides"),
    [
        ("adamax_listing", ["optimizer=adamax"]),
        ("nadam_listing", ["optimizer=nadam", "optimizer.keep_lookahead=true"]),
    ],
)
def test_ends_with_the_listings_weights_and_metrics(listing, overrides):
    [result], expected = train(*overrides), ARTICLES[listing]
    for block in result.model.architecture.layout.blocks(result.model.weights[None]):
        assert_allclose(block.values[0], expected["weights"][block.name], rtol=0, atol=1e-9)
    for name, value in expected["test"].items():
        assert result.metrics[name] == pytest.approx(value, rel=1e-9)


@pytest.mark.parametrize("reference", ["adamax_listing", "rmsprop_optax"])
def test_history_matches(reference):
    expected = ARTICLES[reference]["sse"]
    [result] = train(f"optimizer={reference.split('_')[0]}", f"train.epochs={len(expected)}")
    assert_allclose(result.history["sse"], expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("overrides", TORCH)
def test_mini_batches_match_pytorch(overrides):
    [result] = train(*overrides.split())
    assert_allclose(result.history["sse"], TORCH[overrides]["sse"], rtol=1e-9)
    assert_allclose(result.predicted.ravel(), TORCH[overrides]["predicted"], rtol=1e-9)


@pytest.mark.parametrize("targets", [1, 3])
def test_metrics_match_scikit_learn(targets):
    measured, predicted = np.random.default_rng(0).normal(3, 2, (2, 40, targets))
    ours = score(measured, predicted)
    assert ours["rmse"] ** 2 == pytest.approx(metrics.mean_squared_error(measured, predicted))
    assert ours["mae"] == pytest.approx(metrics.mean_absolute_error(measured, predicted))
    assert ours["r2"] == pytest.approx(metrics.r2_score(measured, predicted))
    mape = metrics.mean_absolute_percentage_error(measured, predicted)
    assert ours["mape"] == pytest.approx(100 * mape)


def test_a_band_includes_its_upper_edge():
    ours = score(np.full((7, 1), 100.0), np.array([[100, 110, 89, 120, 130, 60, 141.0]]).T)
    assert [ours[band] for band in BANDS] == [2, 2, 1, 1, 1]


def test_undefined_metrics_are_left_out():
    assert set(score(np.zeros((3, 1)), np.ones((3, 1)))) == {"rmse", "mae", "smape", "sse"}


@pytest.mark.parametrize(
    ("name", "model"), [("mean", DummyRegressor()), ("least_squares", LinearRegression())]
)
def test_baselines_match_scikit_learn(name, model):
    fit, test = (pd.read_csv(ROOT / "data" / "soil" / f"{part}.csv") for part in ("train", "test"))
    predicted = model.fit(fit.drop(columns="Ti"), fit.Ti).predict(test.drop(columns="Ti"))
    expected = metrics.root_mean_squared_error(test.Ti, predicted)
    assert baseline_scores(jobs_for()[0].dataset)[name]["rmse"] == pytest.approx(expected)
