"""What tells a sweep's runs apart in MLflow."""

import random
import shutil
import time
from pathlib import Path

import mlflow
import numpy as np
import pytest
from mark_checks import (
    CHECKS,
    DESCRIPTION,
    Experiment,
    check_no_average_is_stored_while_a_sweep_trains,
)

import pipeline
from pipeline.api.marking import sweep_links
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
    [best] = client.search_runs([first.experiment_id], f"tags.`best.{sweep}` != ''")
    assert best.info.run_id == chosen and "most closely" in best.data.tags[f"best.{sweep}"]
    assert best.data.tags["mlflow.note.content"] == "mine"
    [model] = client.search_logged_models([first.experiment_id])
    assert (model.source_run_id, model.name) == (chosen, f"rmsprop on soil (run {chosen[:8]})")
    [summary] = client.search_runs([first.experiment_id], f"tags.`summary.{sweep}` != ''")
    assert summary.info.run_name == f"Report: adamax and rmsprop on soil ({sweep})"
    text = summary.data.tags["mlflow.note.content"]
    assert "rmsprop fits the training rows" in text and "optimizer=rmsprop,adamax seed=0,1" in text


@pytest.mark.parametrize("check", [*CHECKS, check_no_average_is_stored_while_a_sweep_trains])
def test_marks_describe_the_sweep_as_it_is_now(client, check):
    check(client.tracking_uri)


@pytest.mark.parametrize("seed", range(3))
def test_marks_hold_after_any_order_of_sweeping_deleting_and_restoring(client, seed):
    experiment, draw = Experiment(client.tracking_uri, "any order"), random.Random(seed)
    sweeps, viewed, deleted = [], set(), []
    for action in ["sweep", *draw.choices(["sweep", "delete", "restore"], k=12)]:
        if action == "sweep":
            names = draw.sample(["adam", "adamax", "lion", "nadam", "rmsprop"], draw.randint(1, 3))
            sweeps.append(
                experiment.sweep(f"optimizer={','.join(names)}", "optimizer.lr=0.01,0.02")
            )
        elif action == "delete" and (runs := experiment.tagged("outcome")):
            deleted.append(draw.choice(sorted(runs, key=lambda run: run.info.run_name)).info.run_id)
            client.delete_run(deleted[-1])
        elif deleted:
            client.restore_run(deleted.pop(draw.randrange(len(deleted))))
        if experiment.tagged(f"sweep.{(sweep := draw.choice(sweeps))}"):
            experiment.ui(sweep)
            experiment.assert_true_marks(sweep)
            viewed.add(sweep)
        for each in viewed:
            experiment.assert_no_shared_colour(each)
        best = {run.info.run_id for each in sweeps for run in experiment.tagged(f"best.{each}")}
        assert experiment.listed() == sorted(best)


def test_a_run_that_drops_out_of_a_large_sweep_s_view_loses_its_rank(client, monkeypatch):
    monkeypatch.setattr("pipeline.report.for_mlflow.RUNS_ON_A_PAGE", 2)
    experiment = Experiment(client.tracking_uri, "large")
    sweep = experiment.sweep("optimizer=adam,sgd", "optimizer.lr=0.001,0.01")
    best = experiment.best(sweep)
    for change in (client.delete_run, client.restore_run):
        change(best)
        experiment.ui(sweep)
    assert sorted(run.data.params["optimizer"] for run in experiment.shown(sweep)) == [
        "adam",
        "sgd",
    ]


def test_the_views_of_data_sets_and_of_all_runs_come_and_go_with_their_runs(client, monkeypatch):
    monkeypatch.setattr("pipeline.report.for_mlflow.RUNS_ON_A_PAGE", 1)
    experiment = Experiment(client.tracking_uri, "views")
    sweep = experiment.sweep("data=auto_mpg,soil", "optimizer.lr=0.001,0.01")
    assert "no report yet" in experiment.ui(sweep)
    views = [f"{sweep}.{part}" for part in (1, 2, "all")]
    shown = [[run.data.params["data"] for run in experiment.shown(view)] for view in views]
    assert [*shown[:2], len(shown[2])] == [["auto_mpg"], ["soil"], 4]
    for run in experiment.shown(views[2])[1:]:
        client.delete_run(run.info.run_id)
    assert experiment.ui(sweep).count("http") == 2
    tags = client.get_experiment(experiment.id).tags
    assert [key for key in tags if sweep in key] == [f"mlflow.sharedViewState.{sweep}"]
    experiment.assert_true_marks(sweep)


def test_report_mends_the_marks_and_the_summary_but_no_words_of_the_user_s(cli, client):
    experiment = Experiment(client.tracking_uri, "summary")
    sweep = experiment.sweep("optimizer=adam,sgd,rmsprop", "report=true")
    first = client.get_run(experiment.best(sweep))
    client.set_tag(first.info.run_id, DESCRIPTION, "mine")
    client.delete_run(first.info.run_id)
    assert cli("report").code == 0
    assert experiment.listed() == [experiment.best(sweep)]
    assert client.get_run(first.info.run_id).data.tags[DESCRIPTION] == "mine"
    [summary], name = experiment.tagged(f"summary.{sweep}"), first.data.params["optimizer"]
    assert name not in summary.info.run_name
    assert f"{name} fits the" not in summary.data.tags[DESCRIPTION]

    client.update_run(summary.info.run_id, name="Figure 2")
    client.restore_run(first.info.run_id)
    experiment.ui(sweep)
    [summary] = experiment.tagged(f"summary.{sweep}")
    assert summary.info.run_name == "Figure 2"
    assert f"{name} fits the" in summary.data.tags[DESCRIPTION]


def test_a_reused_run_keeps_the_name_that_the_user_gave_it(client):
    [run] = pipeline.run_sweep("model.hidden=4", *QUICK).runs().run_id
    client.update_run(run, name="my first")
    for _ in range(2):
        pipeline.run_sweep("model.hidden=4,5", *QUICK)
    assert client.get_run(run).info.run_name == "my first hidden=4"


def test_runs_are_in_the_order_of_their_settings_whatever_their_names(client):
    sweep = pipeline.run_sweep("optimizer=sgd,adam", "optimizer.lr=0.01,1e-5", "seed=10,9", *QUICK)
    client.update_run(sweep.runs().run_id[0], name="zebra")
    settings = pipeline.load_sweep().runs()[["optimizer", "optimizer.lr", "seed"]].values.tolist()
    assert len(settings) == 8 and settings == sorted(settings)


def test_a_comparison_is_known_whatever_its_command_says(client):
    small = ("compare.trials=1", "compare.folds=2", "compare.repeats=1", *QUICK)
    sweep = pipeline.run_compare("optimizer=adam,sgd", *small)
    for run in sweep.runs().run_id:
        client.set_tag(run, f"sweep.{sweep.ids[0]}", "for the thesis")
    assert pipeline.load_sweep().verdict == sweep.verdict is not None


def test_a_comparison_in_which_all_runs_diverged_says_so(cli):
    small = ("compare.trials=1", "compare.folds=2", "compare.repeats=1", *QUICK)
    done = cli("compare", "optimizer=sgd,adam", "optimizer.lr=1e200", "data=diabetes", *small)
    assert done.code == 1 and "diverged" in done.err
    for done in (cli("predict", "bundled:diabetes.csv"), cli("report")):
        assert done.code == 1 and "holds no sweep" in done.err


def test_a_comparison_s_final_runs_carry_their_cross_validated_error(client):
    small = ("compare.trials=2", "compare.folds=2", "compare.repeats=1", *QUICK)
    sweep = pipeline.run_compare("optimizer=adam,sgd", *small)
    logged = {
        run.data.params["optimizer"]: run.data.metrics["cv_rmse"] for run in trained_runs(client)
    }
    assert logged == {name: each["cv_rmse"] for name, each in sweep.verdict["optimizers"].items()}
    [summary] = client.search_runs([sweep.experiment_id], "tags.comparison = 'true'")
    assert f"{sweep.verdict['recommended']} with lr=" in summary.data.tags["mlflow.note.content"]


def test_ui_names_a_sweep_that_does_not_exist(cli):
    done = cli("ui", "20200101-000000-abcdef")
    assert done.code == 1 and "no run of the sweep" in done.err


def test_a_model_that_format_2_listed_leaves_the_page_with_its_run(tmp_path):
    shutil.unpack_archive(FIXTURES / "seeds_format_2.zip", tmp_path)
    sweep = pipeline.load_sweep(outputs=tmp_path / "outputs")
    client = mlflow.MlflowClient(sweep.store.uri)
    [old] = client.search_logged_models([sweep.experiment_id])
    client.delete_run(old.source_run_id)
    sweep_links(sweep.store, None)
    [new] = client.search_logged_models([sweep.experiment_id])
    assert new.name == f"{old.name} (run {new.source_run_id[:8]})"


@pytest.mark.parametrize("archive", ["store_format_1", "comparisons_format_1", "store_format_2"])
def test_every_stored_sweep_gets_a_view_and_a_model_that_takes_an_array(tmp_path, archive):
    shutil.unpack_archive(FIXTURES / f"{archive}.zip", tmp_path)
    [database] = tmp_path.rglob("mlflow.db")
    store = open_store(None, database.parent)
    client = mlflow.MlflowClient(store.uri)
    experiments = [each.experiment_id for each in client.search_experiments()]
    tags = {key for run in client.search_runs(experiments) for key in run.data.tags}
    for sweep in (key.removeprefix("sweep.") for key in tags if key.startswith("sweep.")):
        sweep_links(store, sweep)
        ranked = client.search_runs(experiments, f"tags.`rank.{sweep}` != ''")
        assert len(ranked) == len(client.search_runs(experiments, f"tags.`sweep.{sweep}` != ''"))
    models = client.search_logged_models(experiments)
    assert models
    for model in models:
        folder = Path(mlflow.artifacts.download_artifacts(model.artifact_location))
        files = {path.name: path.read_bytes() for path in folder.iterdir()}
        inputs = Model.from_files(files.get).preprocessor.inputs
        assert len(mlflow.pyfunc.load_model(str(folder)).predict(np.ones((2, len(inputs))))) == 2
