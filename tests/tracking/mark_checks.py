"""Checks of a sweep's marks through MLflow's own client, which every kind of store must pass."""

import json
from pathlib import Path

import pytest
from mlflow import MlflowClient

import pipeline
from pipeline.api.marking import sweep_links
from pipeline.sweep import Recorder
from pipeline.tracking import open_store

DESCRIPTION = "mlflow.note.content"


class Experiment:
    """One experiment of a store: our commands on it, and what MLflow then shows."""

    def __init__(self, uri, name):
        self.uri, self.name, self.client = uri, name, MlflowClient(uri)

    @property
    def id(self):
        return self.client.get_experiment_by_name(self.name).experiment_id

    def sweep(self, *overrides):
        where = [f"tracking.uri={self.uri}", f"tracking.experiment={self.name}"]
        quick = ["train.epochs=5", "report=false", "engine.workers=1"]
        return pipeline.run_sweep(*where, *quick, *overrides).ids[0]

    def ui(self, sweep=None):
        return sweep_links(open_store(self.uri, Path("outputs")), sweep)("http://127.0.0.1")

    def tagged(self, key):
        return self.client.search_runs([self.id], f"tags.`{key}` != ''")

    def view(self, sweep):
        tags = self.client.get_experiment(self.id).tags
        return json.loads(json.loads(tags[f"mlflow.sharedViewState.{sweep}"])["state"])

    def shown(self, sweep):
        view = self.view(sweep)
        order = [view["orderByKey"]]
        return self.client.search_runs([self.id], view["searchFilter"], order_by=order)

    def colours(self, sweep):
        return {
            (run.data.params["optimizer"], run.data.tags["mlflow.runColor"])
            for run in self.shown(sweep)
        }

    def best(self, sweep):
        [run] = self.tagged(f"best.{sweep}")
        return run.info.run_id

    def listed(self):
        return sorted(model.source_run_id for model in self.client.search_logged_models([self.id]))

    def assert_true_marks(self, sweep):
        """For a sweep with one seed, whose runs rank by their final training SSE alone."""
        runs = sorted(self.tagged(f"sweep.{sweep}"), key=lambda run: run.data.metrics["final_sse"])
        shown = self.shown(sweep)
        assert [run.info.run_id for run in shown] == [run.info.run_id for run in runs]
        assert [int(run.data.tags[f"rank.{sweep}"]) for run in shown] == [*range(1, len(runs) + 1)]
        assert self.best(sweep) == runs[0].info.run_id
        for run in runs[1:]:
            assert sweep not in run.data.tags.get(DESCRIPTION, "")

    def assert_no_shared_colour(self, sweep):
        colours = [colour for _, colour in self.colours(sweep)]
        assert len(set(colours)) == len(colours)


def check_ui_while_a_sweep_trains(uri):
    experiment, early = Experiment(uri, "training"), {}
    mark_latest = Recorder.mark_latest

    def look_after_the_first_stack(recorder):
        mark_latest(recorder)
        if not early:
            recorder.store.flush()
            early["printed"] = experiment.ui()
            early["title"] = experiment.view(recorder.id)["compareRunSections"][0]["name"]
            [best] = experiment.tagged(f"best.{recorder.id}")
            early["reason"], early["run"] = best.data.tags[f"best.{recorder.id}"], best.info.run_id
            assert experiment.listed() == []

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Recorder, "mark_latest", look_after_the_first_stack)
        sweep = experiment.sweep("optimizer=adadelta,rmsprop", "optimizer.lr=0.001,0.01")
    for words in (early["printed"], early["title"], early["reason"]):
        assert "unfinished sweep: 2 of 4 runs" in words.lower()

    # The sweep's end mends the marks, without a second `ui`.
    experiment.assert_true_marks(sweep)
    assert experiment.listed() == [experiment.best(sweep)] != [early["run"]]
    assert "unfinished" not in f"{experiment.view(sweep)}{experiment.shown(sweep)}".lower()
    assert "unfinished" not in experiment.ui()


def check_no_average_is_stored_while_a_sweep_trains(uri):
    experiment, early = Experiment(uri, "averaging"), []
    mark_latest = Recorder.mark_latest

    def look_after_the_first_stack(recorder):
        mark_latest(recorder)
        if not early:
            recorder.store.flush()
            experiment.ui()
            early.append(pipeline.load_sweep(uri=uri).predict("bundled:soil/test.csv"))
            for run in experiment.shown(recorder.id):
                assert "provisional" in run.data.tags[f"averaged.{recorder.id}"]
            assert experiment.listed() == experiment.tagged(f"best.{recorder.id}") == []

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Recorder, "mark_latest", look_after_the_first_stack)
        sweep = experiment.sweep("optimizer=adadelta,rmsprop", "seed=0,1")
    assert early[0].run_id is None and early[0].warnings and "2 seeds" in early[0].model
    assert experiment.listed() == [experiment.best(sweep)]
    assert "provisional" not in str(experiment.shown(sweep))


def check_deleting_and_restoring(uri):
    experiment = Experiment(uri, "deleting")
    client, overrides = experiment.client, ("optimizer=adam,sgd,rmsprop",)
    earlier, sweep = experiment.sweep(*overrides), experiment.sweep(*overrides)
    experiment.ui(earlier)
    experiment.ui(sweep)
    first = experiment.best(sweep)

    def assert_true_after_ui():
        experiment.ui(sweep)
        experiment.assert_true_marks(sweep)
        experiment.assert_true_marks(earlier)
        assert experiment.listed() == [experiment.best(sweep)]

    client.delete_run(first)
    assert_true_after_ui()
    assert client.get_run(first).info.lifecycle_stage == "deleted"
    second = experiment.best(sweep)
    client.restore_run(first)
    assert experiment.best(sweep) == second  # Even before the next command there is one best.
    assert_true_after_ui()
    assert experiment.best(sweep) == first

    [model] = client.search_logged_models([experiment.id])
    client.create_registered_model("kept")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", uri)  # The registry looks the model up there.
        client.create_model_version("kept", model.model_uri, model_id=model.model_id)
    client.delete_run(first)
    experiment.ui(sweep)
    assert experiment.listed() == sorted([first, second])


def check_colours_of_reused_runs(uri):
    experiment = Experiment(uri, "colours")
    earlier = experiment.sweep("optimizer=nadam,rmsprop")
    experiment.ui(earlier)
    before = experiment.colours(earlier)
    later = experiment.sweep("optimizer=adam,nadam")
    experiment.ui(later)
    assert experiment.colours(earlier) == before

    # adam and rmsprop have got the same colour, each in its own link, and now they meet.
    assert dict(experiment.colours(later))["adam"] == dict(before)["rmsprop"]
    together = experiment.sweep("optimizer=adam,nadam,rmsprop")
    experiment.ui(together)
    for sweep in (earlier, later, together):
        experiment.assert_no_shared_colour(sweep)


def check_an_average_of_the_seeds_that_are_there(uri):
    experiment = Experiment(uri, "averages")
    client, sweep = experiment.client, experiment.sweep("seed=0,1,2")
    seeds = {run.data.params["seed"]: run.info.run_id for run in experiment.tagged("outcome")}
    first = experiment.best(sweep)

    def assert_model_has(expected):
        experiment.ui(sweep)
        [model] = client.search_logged_models([experiment.id])
        assert (model.source_run_id, model.params["seed"]) == (experiment.best(sweep), expected)
        assert "least squares" in model.tags[DESCRIPTION]
        assert {metric.dataset_name for metric in model.metrics} == {"soil"}
        prediction = pipeline.load_sweep(sweep, uri=uri).predict("bundled:soil/test.csv")
        assert prediction.run_id == model.source_run_id
        return model.source_run_id

    assert assert_model_has("[0,1,2]") == first
    assert len(experiment.tagged(f"averaged.{sweep}")) == 3
    for deleted, left in (("1", "[0,2]"), ("0", "2")):
        client.delete_run(seeds[deleted])
        assert_model_has(left)
    assert experiment.tagged(f"averaged.{sweep}") == []
    for restored in "01":
        client.restore_run(seeds[restored])
    assert assert_model_has("[0,1,2]") == first
    client.delete_run(first)
    assert assert_model_has("[0,1,2]") != first
    client.restore_run(first)
    assert_model_has("[0,1,2]")


CHECKS = (
    check_ui_while_a_sweep_trains,
    check_deleting_and_restoring,
    check_colours_of_reused_runs,
    check_an_average_of_the_seeds_that_are_there,
)
