"""A command trains only what is missing."""

import shutil
import sys

import pandas as pd
import pytest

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
    (copy / "optimizers" / "step.py").write_text("changed")
    assert identity(job) != before


def test_a_deleted_run_is_trained_again(cli, project, client):
    first, second, _ = pipeline.run_sweep("seed=0,1,2", *QUICK).runs().run_id
    client.delete_run(first)
    shutil.rmtree(project / "outputs" / "artifacts" / "1" / second)
    assert "Reused 1 of 3" in cli("seed=0,1,2", *QUICK).out


def test_the_same_rows_are_reused_under_any_path_or_name(cli, project):
    for name in ("d.csv", "copy.csv"):
        shutil.copy(ROOT / "data" / "diabetes.csv", name)
    cli("data.train=d.csv", *QUICK)
    for path in ("./d.csv", project / "d.csv", "copy.csv"):
        assert "Reused 1 of 1" in cli(f"data.train={path}", *QUICK).out
    assert pipeline.load_sweep().runs().data.tolist() == ["copy"]
    for _ in range(2):
        assert len(pipeline.run_sweep("data.train=d.csv,copy.csv", *QUICK).runs()) == 2
    assert count_runs(project) == 2


def test_predictions_give_the_lines_that_the_file_has_now(project, client):
    text, lines = (ROOT / "data" / "diabetes.csv").read_text(), []
    for title in ("", "Diabetes study\n\n"):
        (project / "d.csv").write_text(title + text)
        run_id = pipeline.run_sweep("data.train=d.csv", *QUICK).runs().run_id[0]
        lines.append(pd.read_csv(client.download_artifacts(run_id, "predictions.csv")).line)
    assert (lines[1] == lines[0] + 2).all()


@pytest.mark.parametrize(
    ("gain", "setting"),
    [
        ("float(open('gain.txt').read())", "seed=0"),
        (
            "1 + (step.t > 14 + int(open('gain.txt').read()))",
            "seed=0",
        ),
        ("float(open('gain.txt').read()) if read else 1", "optimizer.read=true"),
        ("float(os.environ['GAIN'])", "seed=0"),
    ],
)
def test_a_plug_in_that_reads_a_constant_is_trained_again(cli, project, monkeypatch, gain, setting):
    rule = RULE.replace("0.001", "0.001, read=False").replace("- lr", f"- ({gain}) * lr")
    (project / "rules.py").write_text(f"import os\n{rule}")
    reused = []
    for value in "112":
        (project / "gain.txt").write_text(value)
        monkeypatch.setenv("GAIN", value)
        reused.append("Reused" in cli("optimizer=rules.py", setting, *QUICK).out)
    assert reused == [False, True, False]


def test_a_rule_that_numpy_rounds_otherwise_in_a_stack_is_accepted(project):
    def softsign(w, step, *, lr=0.001, power=0.5):
        g, state = step.grad(w), step.state
        state.square = 0.9 * state.square + 0.1 * g * g
        rounding = 1 + 2e-16 * (len(w) > 1)
        return w - rounding * lr * g / (state.square**power + 1e-8)

    sweep = ["optimizer.lr=0.01,0.1", "seed=0,1", "train.epochs=200", "report=false"]
    assert len(pipeline.run_sweep(*sweep, optimizers=[softsign]).runs()) == 4
