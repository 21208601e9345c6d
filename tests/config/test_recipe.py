"""The defaults for a table other than the articles'."""

import numpy as np
import pandas as pd
import pytest
import yaml

import pipeline
from support import jobs_for, train


def table(rows, columns=3):
    x = np.random.default_rng(0).normal(size=(rows, columns))
    return {"t": pd.DataFrame(x).add_prefix("x").assign(y=np.exp(1.5 * x[:, 0]))}


@pytest.mark.parametrize("given", [[], ["data=soil"], ["data=concrete", "model=article"]])
def test_the_articles_experiment_has_no_recipe(given):
    [(spec, dataset)] = jobs_for(*given)
    assert (spec.model.hidden, spec.model.label_noise, spec.train.epochs) == ((8,), 0.03, 1000)
    assert not (
        spec.train.batch_size or spec.train.patience or spec.train.ema or dataset.validation
    )


@pytest.mark.parametrize(
    ("given", "dtype"),
    [
        ("data=concrete", "float32"),
        ("data=concrete optimizer=lbfgs", "float64"),
        ("data=concrete model=mlp", "float64"),
        ("data=soil", "float64"),
    ],
)
def test_only_the_recipe_trains_in_float32(given, dtype):
    [job] = jobs_for(*given.split(), "train.dtype=auto")
    assert job.spec.train.dtype == dtype


def test_what_the_user_gives_wins():
    [usual] = jobs_for("data=concrete")
    assert usual.spec.train.batch_size and usual.spec.train.patience and usual.dataset.validation
    given = ["train.batch_size=null", "train.epochs=1000", "data.validation=0", "model.hidden=5"]
    [(spec, dataset)] = jobs_for("data=concrete", *given)
    assert (spec.train.batch_size, spec.train.epochs, spec.model.hidden) == (None, 1000, (5,))
    assert spec.model.output == "linear" and not spec.train.patience and not dataset.validation


def test_the_config_shows_what_the_run_logs(cli, client):
    shown = yaml.safe_load(cli("data=concrete", "--cfg", "job").out)
    [run] = pipeline.run_sweep("data=concrete", "report=false").runs().itertuples()
    logged = client.get_run(run.run_id).data.params
    for key in ("train.batch_size", "train.patience", "train.ema", "data.validation", "data.task"):
        group, name = key.split(".")
        assert logged[key] == str(shown[group][name]) != "auto"


def test_every_optimizer_trains_on_twenty_rows():
    results = train("data.train=t", "optimizer=glob(*)", "train.epochs=20", frames=table(20))
    assert len(results) == 35 and all("val_rmse" in result.metrics for result in results)


def test_a_skewed_target_is_offered_its_logarithm(cli):
    table(300)["t"].to_csv("skewed.csv", index=False)
    command = ["data.train=skewed.csv", "optimizer=lbfgs", "report=false"]
    assert "data.transform=log" in cli(*command).out
    assert "data.transform=log" not in cli(*command, "data.transform=log").out
    sweep = pipeline.load_sweep()
    predicted = sweep.predict("skewed.csv")
    ratios = predicted.table.predicted_y / predicted.table.y.astype(float)
    assert np.median(np.abs(ratios - 1)) < 0.02
    assert predicted.metrics["test_rmse"] == pytest.approx(sweep.runs().test_rmse[0])


def test_what_the_recipe_fits_to_a_rule_is_said_once(project):
    rules = "optimizer=adam,levenberg_marquardt"
    text = " ".join(str(pipeline.run_sweep("data=diabetes", rules, "train.epochs=3")).split())
    assert text.count("adam uses layers of [64,64] units, and levenberg_marquardt uses") == 1
    assert "grids are unequal" not in text
