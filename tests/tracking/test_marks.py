"""What tells a sweep's runs apart in MLflow."""

import shutil
import time
from pathlib import Path

import mlflow
import numpy as np
import pytest

import pipeline
from pipeline.api.viewing import sweep_links
from pipeline.tracking import open_store
from pipeline.training import Model
from support import FIXTURES, QUICK, ROOT, trained_runs


def test_ids_times_and_data_of_a_run(client):
    before = time.time()
    pipeline.run_sweep("optimizer=adam,sgd", "seed=range(20)", "report=false")
    runs = trained_runs(client)
    assert len({run.info.run_id[:8] for run in runs}) == 40
    for run in runs:
        assert before - 0.001 < run.info.start_time / 1000 < run.info.end_time / 1000 < time.time()
        assert run.info.end_time - run.info.start_time > 3
        [source] = run.inputs.dataset_inputs
        assert (source.dataset.name, source.dataset.digest) == ("soil", run.data.tags["data.hash"])
    params = runs[0].data.params
    assert (params["data.target"], params["data.features"]) == ("Ti", "[Co,Cr,Mg,Pb]")


def test_reused_runs_are_named_apart_in_every_sweep(client):
    sweeps = [
        ["model.hidden=4", "optimizer.decay=0.9,0.99"],
        ["model.hidden=5"],
        ["model.hidden=4,5"],
    ]
    ids = [pipeline.run_sweep(*overrides, *QUICK).ids[0] for overrides in sweeps]
    for sweep in ids:
        assert pipeline.load_sweep(sweep).runs().name.is_unique
    assert len({run.info.run_name for run in trained_runs(client)}) == 3


def test_the_best_run_is_marked_and_listed_once_and_the_summary_is_described(client):
    overrides = ("optimizer=rmsprop,adamax", "seed=0,1", "train.epochs=20")
    first = pipeline.run_sweep(*overrides)
    chosen = first.predict(ROOT / "data" / "soil" / "test.csv").run_id
    client.set_tag(chosen, "mlflow.note.content", "mine")
    [sweep] = pipeline.run_sweep(*overrides).ids
    [best] = trained_runs(client, f"tags.`best.{sweep}` != ''")
    assert best.info.run_id == chosen and "final training SSE" in best.data.tags[f"best.{sweep}"]
    assert best.data.tags["mlflow.note.content"] == "mine"
    [model] = client.search_logged_models([first.experiment_id])
    assert (model.source_run_id, model.name) == (chosen, "rmsprop on soil")
    [summary] = client.search_runs([first.experiment_id], f"tags.`summary.{sweep}` != ''")
    assert summary.info.run_name == f"Report: adamax and rmsprop on soil ({sweep})"
    text = summary.data.tags["mlflow.note.content"]
    assert "rmsprop is chosen" in text and "optimizer=rmsprop,adamax seed=0,1" in text


def test_a_comparison_s_final_runs_carry_their_cross_validated_error(client):
    small = ("compare.trials=2", "compare.folds=2", "compare.repeats=1", *QUICK)
    sweep = pipeline.run_compare("optimizer=adam,sgd", *small)
    logged = {
        run.data.params["optimizer"]: run.data.metrics["cv_rmse"] for run in trained_runs(client)
    }
    assert logged == {name: each["cv_rmse"] for name, each in sweep.verdict["optimizers"].items()}
    [summary] = client.search_runs([sweep.experiment_id], "tags.comparison = 'true'")
    assert f"Use {sweep.verdict['recommended']} " in summary.data.tags["mlflow.note.content"]


def test_ui_names_a_sweep_that_does_not_exist(cli):
    done = cli("ui", "20200101-000000-abcdef")
    assert done.code == 1 and "no run of the sweep" in done.err


@pytest.mark.parametrize("archive", ["store_format_1", "comparisons_format_1", "store_format_2"])
def test_every_stored_sweep_gets_a_view_and_a_model_that_takes_an_array(tmp_path, archive):
    shutil.unpack_archive(FIXTURES / f"{archive}.zip", tmp_path)
    [database] = tmp_path.rglob("mlflow.db")
    store = open_store(None, database.parent)
    client = mlflow.MlflowClient(store.uri)
    experiments = [each.experiment_id for each in client.search_experiments()]
    tags = {key for run in client.search_runs(experiments) for key in run.data.tags}
    for sweep in (key.removeprefix("sweep.") for key in tags if key.startswith("sweep.")):
        sweep_links(store, database.parent, sweep)
        ranked = client.search_runs(experiments, f"tags.`rank.{sweep}` != ''")
        assert len(ranked) == len(client.search_runs(experiments, f"tags.`sweep.{sweep}` != ''"))
    models = client.search_logged_models(experiments)
    assert models
    for model in models:
        folder = Path(mlflow.artifacts.download_artifacts(model.artifact_location))
        files = {path.name: path.read_bytes() for path in folder.iterdir()}
        inputs = Model.from_files(files.get).preprocessor.inputs
        assert len(mlflow.pyfunc.load_model(str(folder)).predict(np.ones((2, len(inputs))))) == 2
