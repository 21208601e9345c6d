"""A command trains only what is missing."""

import shutil
import sys

import pandas as pd

import pipeline
from pipeline.sweep import identity
from support import QUICK, ROOT, count_runs, jobs_for, numbers

RULE = "def mine(w, step, *, lr=0.001):\n    return w - lr * step.grad(w)\n"


def test_a_wider_reordered_sweep_reuses_runs(cli, project):
    cli("optimizer=adam,sgd", "seed=0,1", *QUICK)
    assert "Reused 4 of 6" in cli("seed=2,1,0", "optimizer=sgd,adam", *QUICK).out
    assert count_runs(project) == 6
    reused = pipeline.load_sweep()
    assert len(pd.read_csv(reused.folder / "runs.csv")) == 6
    again = pipeline.run_sweep("optimizer=adam,sgd", "seed=0,1,2", "tracking.reuse=false", *QUICK)
    assert count_runs(project) == 12
    assert numbers(reused) == numbers(again)


def test_changed_data_is_trained_again(cli, project):
    table = pd.read_csv(ROOT / "data" / "diabetes.csv")
    table.to_csv("mine.csv", index=False)
    cli("data.train=mine.csv", *QUICK)
    table.to_csv("mine.csv", index=False, sep=";")
    assert "Reused 1 of 1" in cli("data.train=mine.csv", *QUICK).out
    table.loc[5, "age"] += 1
    table.to_csv("mine.csv", index=False)
    assert "Reused" not in cli("data.train=mine.csv", *QUICK).out


def test_a_changed_plug_in_is_trained_again(cli, project):
    (project / "rules.py").write_text(RULE)
    cli("optimizer=rules.py:mine", *QUICK)
    assert "Reused 1 of 1" in cli("optimizer=rules.py:mine", *QUICK).out
    (project / "rules.py").write_text(RULE.replace("- lr", "- 2 * lr"))
    assert "Reused" not in cli("optimizer=rules.py:mine", *QUICK).out
    assert count_runs(project) == 2


def test_our_own_code_counts_too(tmp_path, monkeypatch):
    module = sys.modules[identity.__module__]
    [job], copy = jobs_for(), shutil.copytree(module.PACKAGE, tmp_path / "pipeline")
    before = identity(job)
    monkeypatch.setattr(module, "code_digest", module.code_digest.__wrapped__)
    monkeypatch.setattr(module, "PACKAGE", copy)
    assert identity(job) == before
    (copy / "network" / "activations.py").write_text("changed")
    assert identity(job) != before


def test_a_deleted_run_is_trained_again(cli, project, client):
    first, second, _ = pipeline.run_sweep("seed=0,1,2", *QUICK).runs().run_id
    client.delete_run(first)
    shutil.rmtree(project / "outputs" / "artifacts" / "1" / second)
    assert "Reused 1 of 3" in cli("seed=0,1,2", *QUICK).out
