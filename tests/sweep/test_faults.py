"""Interrupts, kills, failing plug-ins and failing disks."""

import os
import shutil
import signal
from types import SimpleNamespace

import psutil
import pytest

import pipeline
from benchmarks import faults
from benchmarks.servers import wait_until
from support import QUICK, count_runs

pytestmark = pytest.mark.skipif(os.name == "nt", reason="uses POSIX signals and limits")
LONG = ("model.hidden=range(2,22)", "seed=range(4)", "engine.workers=2", "report=false")
LONG += ("train.epochs=2500", "tracking.history_points=null")
RULES = """
import os

def raises(w, step, *, lr=0.001):
    if step.t > 100 and (lr > 0.0015).any():
        raise ValueError("too bold")
    return w - lr * step.grad(w)

def dies(w, step, *, lr=0.001):
    if step.t > 100:
        os._exit(3)
    return w - lr * step.grad(w)

def mixes(w, step, *, lr=0.001):
    g = step.grad(w)
    return w - lr * (g / abs(g).max() if step.t > 100 else g)
"""


def all_gone(processes):
    return not any(p.is_running() and p.status() != "zombie" for p in processes)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_sweep_goes_on_where_it_was(cli, spawn, project, stop):
    running = spawn(*LONG)
    wait_until(lambda: count_runs(project))
    children = psutil.Process(running.pid).children(recursive=True)
    # A terminal sends Ctrl-C to the whole group; `kill -9` hits the parent alone.
    (os.killpg if stop == signal.SIGINT else os.kill)(running.pid, stop)
    errors = running.communicate()[1]
    assert children
    wait_until(lambda: all_gone(children), 10)
    if stop == signal.SIGINT:
        assert running.returncode == 130
        assert errors.strip().endswith("repeat the command to go on.")
        assert "Traceback" not in errors
    assert 0 < (kept := count_runs(project)) < 80
    assert f"Reused {kept} of 80" in cli(*LONG).out
    assert count_runs(project) == 80


def test_kills_at_random_moments(tmp_path):
    assert faults.survive(tmp_path, kills=3, seeds=2) == 3


@pytest.mark.parametrize(
    ("rule", "message", "kept"),
    [
        ("raises", "rules.py, line 6: too bold", 6),
        ("dies", "A worker process died", 4),
        ("mixes", "other numbers alone", 4),
    ],
)
def test_a_failing_plug_in_costs_only_its_own_runs(cli, project, rule, message, kept):
    (project / "rules.py").write_text(RULES)
    sweep = [f"optimizer=rules.py:{rule},adam", "optimizer.lr=0.001,0.002", "seed=0,1"]
    finished = cli(*sweep, "train.epochs=150", "engine.workers=2", "report=false")
    assert finished.code == 1
    assert message in finished.err
    assert len(pipeline.load_sweep().runs()) == kept


def test_a_disk_that_fills_keeps_whole_runs(cli, spawn, project):
    import resource

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10**7, 10**7))

    running = spawn(*LONG, preexec_fn=limit_file_size)
    errors = running.communicate()[1]
    assert running.returncode == 1
    assert "room" in errors
    assert "Traceback" not in errors
    assert 0 < faults.whole_runs(project) < 80


def test_a_sweep_too_big_for_the_disk_does_not_start(cli, project, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=10**8))
    assert "100 MB free" in cli("seed=range(1000)").err
    assert count_runs(project) == 0


def test_a_folder_that_cannot_be_written(cli, project):
    (project / "outputs" / "sweeps").touch()  # Permissions would not stop root.
    finished = cli(*QUICK)
    assert finished.code == 1
    assert "Check that you may write there" in finished.err
