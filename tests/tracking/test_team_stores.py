"""A real MLflow server and a real PostgreSQL."""

import os
import shutil
import socket

import mlflow
import pytest

import pipeline
from benchmarks.servers import (
    PASSWORD,
    MlflowServer,
    free_port,
    postgres,
    postgres_programs,
    wait_until,
)
from support import QUICK, ROOT, numbers, trained_runs

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the servers are started the POSIX way")
SWEEP = ("optimizer=adam,nadam", "seed=0,1", "train.epochs=20")


def check_round_trip(cli, project, uri):
    store = f"tracking.uri={uri}"
    commands = [
        [*SWEEP, store],
        [*SWEEP, "seed=range(12)", store, "report=false"],
        ["report", store],
        ["predict", ROOT / "data" / "soil" / "test.csv", store],
        ["--cfg", "job", store],
    ]
    said = [cli(*command) for command in commands]
    assert [finished.code for finished in said] == [0] * 5, said
    assert "Reused 4 of 24" in said[1].out
    local = pipeline.run_sweep(*SWEEP, "seed=range(12)", "report=false")
    assert numbers(pipeline.load_sweep(uri=uri)) == numbers(local)
    runs = trained_runs(mlflow.MlflowClient(uri))
    assert len(runs) == 24
    saved = [path.read_bytes() for path in project.rglob("*") if path.is_file()]
    assert PASSWORD not in f"{said}{runs}{saved}"
    assert [path.name for path in project.iterdir()] == ["outputs"]


@pytest.mark.skipif(not postgres_programs() and not os.getenv("CI"), reason="needs PostgreSQL")
def test_postgresql(cli, project):
    with postgres() as uri:
        check_round_trip(cli, project, uri)
        refused = cli(f"tracking.uri={uri.replace(PASSWORD, 'wrongword')}")
    assert "authentication failed" in refused.err
    assert "wrongword" not in refused.err


def test_a_server_that_works_then_goes_away(cli, spawn, project, tmp_path, empty_store):
    shutil.copy(empty_store, tmp_path)
    sweep = ("optimizer=sgd", "seed=range(60)", *QUICK, "tracking.experiment=optimizers")
    with MlflowServer(tmp_path) as server:
        check_round_trip(cli, project, server.uri.replace("//", f"//lab:{PASSWORD}@"))
        assert len(list((tmp_path / "served").rglob("MLmodel"))) == 24
        running = spawn(*sweep, f"tracking.uri={server.uri}")
        wait_until(lambda: len(list((tmp_path / "served").rglob("MLmodel"))) > 26)
    assert "The next command that reaches the store delivers them" in running.communicate()[1]
    assert running.returncode == 1
    with server:
        assert "Reused 60 of 60" in cli(*sweep, f"tracking.uri={server.uri}").out
        runs = trained_runs(mlflow.MlflowClient(server.uri), "params.optimizer = 'sgd'")
    assert sorted(int(run.data.params["seed"]) for run in runs) == list(range(60))
    assert {run.info.status for run in runs} == {"FINISHED"}
    assert not list((project / "outputs" / "pending").rglob("*.zip"))


@pytest.mark.parametrize("scheme", ["http", "postgresql", "postgresql+psycopg2"])
def test_an_unreachable_server_is_reported_before_training(cli, project, scheme):
    finished = cli(f"tracking.uri={scheme}://lab:{PASSWORD}@127.0.0.1:{free_port()}/x")
    assert finished.code == 1
    assert "tracking.uri" in finished.err
    assert PASSWORD not in finished.err
    assert not (project / "outputs" / "sweeps").exists()


def test_a_server_that_never_answers(cli, monkeypatch):
    monkeypatch.setattr("pipeline.tracking.probe.SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        assert (
            "No MLflow server" in cli(f"tracking.uri=http://127.0.0.1:{mute.getsockname()[1]}").err
        )
