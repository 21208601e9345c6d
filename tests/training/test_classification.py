"""Classes, from the table to the stored model, against PyTorch and scikit-learn."""

import json

import mlflow
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import pipeline
from pipeline.errors import PipelineError
from pipeline.tasks import CLASSIFICATION
from support import FIXTURES, QUICK, ROOT, jobs_for, train

CASES = FIXTURES / "cases"


def labelled(labels, rows=60):
    codes = np.arange(rows) % len(labels)
    noise = np.random.default_rng(0).normal(0, 0.1, rows)
    return pd.DataFrame({"x": codes + noise, "kind": np.array(labels)[codes]})


def test_training_matches_pytorch():
    frozen = json.loads((FIXTURES / "torch_classes.json").read_text())
    path = ROOT / "data" / "vehicle.csv"
    [result] = train(f"data.train={path}", f"data.test={path}", *frozen["settings"].split())
    np.testing.assert_allclose(result.history["loss"], frozen["loss"], rtol=1e-9)
    np.testing.assert_allclose(result.predicted[:5], frozen["first_rows"], rtol=1e-8)


@given(st.integers(0, 1000), st.integers(2, 6))
def test_metrics_match_scikit_learn(seed, classes):
    random = np.random.default_rng(seed)
    truth = np.r_[np.arange(classes), random.integers(0, classes, 30)]
    odds = random.integers(1, 5, (len(truth), classes))  # with many ties
    chances = odds / odds.sum(axis=1, keepdims=True)
    scores = chances[:, 1] if classes == 2 else chances
    assert CLASSIFICATION.score(np.eye(classes)[truth], chances) == pytest.approx(
        {
            "log_loss": metrics.log_loss(truth, chances),
            "accuracy": metrics.accuracy_score(truth, chances.argmax(axis=1)),
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, chances.argmax(axis=1)),
            "auc": metrics.roc_auc_score(truth, scores, multi_class="ovr"),
        }
    )


@pytest.mark.parametrize(
    ("labels", "task"),
    [
        (["oak", "elm", "ash"], "classification"),
        ([0, 1], "classification"),
        (range(11), "regression"),
    ],
)
def test_the_target_decides_the_task(labels, task):
    frame = labelled(list(labels)).rename(columns={"kind": "y"})  # a name that hints at nothing
    [job] = jobs_for("data.train=t", frames={"t": frame})
    assert job.dataset.task.name == job.spec.data.task == task


def test_a_few_whole_numbers_are_a_question(cli):
    assert (
        cli(f"data.train={CASES / 'class_codes.csv'}").err.split()[-1] == "data.task=classification"
    )


def test_a_rare_class_is_named_and_the_remedy_works():
    frames = {"t": labelled(["oak", "elm"]).assign(kind=lambda t: t.kind.where(t.index > 1, "yew"))}
    with pytest.raises(PipelineError, match=r"too rare to split: yew \(2\)"):
        jobs_for("data.train=t", frames=frames)
    [job] = jobs_for("data.train=t", "data.missing_marks=yew", "data.missing=drop", frames=frames)
    assert job.dataset.preprocessor.classes == ("elm", "oak")


def test_every_optimizer_learns_classes_with_the_recipe():
    results = train(
        f"data.train={CASES / 'class_names.csv'}", "optimizer=glob(*)", "train.epochs=30"
    )
    assert len(results) == 35
    assert all(run.history["loss"].min() < run.history["loss"][0] for run in results)


def test_labels_come_back_as_they_were_written(client, monkeypatch):
    table = labelled(["=1+1", "01", 'Grüne "Eiche", alt'])
    sweep = pipeline.run_sweep("optimizer=lbfgs", data=table)
    [run] = sweep.runs().itertuples()
    assert run.test_accuracy == 1
    assert {"loss", "val_loss"} <= client.get_run(run.run_id).data.metrics.keys()
    assert {"confusion_matrix", "calibration"} <= sweep.figures().keys()

    predicted = sweep.predict(table[["x"]]).table
    assert predicted.predicted_kind.tolist() == table.kind.tolist()
    np.testing.assert_allclose(predicted.filter(like="probability_").sum(axis=1), 1)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", client.tracking_uri)
    served = mlflow.pyfunc.load_model(f"runs:/{run.run_id}/model").predict(table[["x"]])
    assert served.kind.tolist() == table.kind.tolist()
    assert served["probability_01"].tolist() == predicted["probability_01"].tolist()
    assert ",'=1+1," in mlflow.artifacts.load_text(f"runs:/{run.run_id}/predictions.csv")


def test_a_sweep_may_mix_both_tasks(cli):
    done = cli("-m", "data=phishing,diabetes", "optimizer=adam,sgd", QUICK[0])
    assert done.code == 0 and "logistic regression" in done.out and "least squares" in done.out
    assert pipeline.load_sweep().runs()[["test_log_loss", "test_rmse"]].count().tolist() == [2, 2]
