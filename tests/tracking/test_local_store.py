"""The default store: shared, moved, deleted from, and written by other versions."""

import shutil
import sqlite3
import zipfile
from contextlib import closing

import mlflow
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pipeline
from pipeline.tracking.ui import serve
from support import FIXTURES, QUICK, ROOT, trained_runs

SOIL = ROOT / "data" / "soil" / "test.csv"


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_eight_sweeps_start_together_in_an_empty_folder(tmp_path, spawn):
    sweeps = [spawn(f"seed={n},{n + 8}", *QUICK, cwd=tmp_path) for n in range(8)]
    assert [(sweep.communicate()[1], sweep.returncode) for sweep in sweeps] == [("", 0)] * 8
    client = mlflow.MlflowClient(f"sqlite:///{tmp_path}/outputs/mlflow.db")
    assert sorted(int(run.data.params["seed"]) for run in trained_runs(client)) == list(range(16))
    assert len(list((tmp_path / "outputs" / "sweeps").iterdir())) == 8
    assert [path.name for path in tmp_path.iterdir()] == ["outputs"]


def test_our_store_has_the_schema_that_mlflow_creates(empty_store, tmp_path):
    def schema(path):
        with closing(sqlite3.connect(path)) as db:
            rows = db.execute("SELECT name, sql FROM sqlite_master WHERE sql IS NOT NULL")
            # Alembic writes a table's constraints in no fixed order.
            return {name: sorted(sql.replace(",", " ").split()) for name, sql in rows}

    mlflow.MlflowClient(f"sqlite:///{tmp_path}/own.db")
    assert schema(empty_store) == schema(tmp_path / "own.db")


def test_a_copied_project_never_touches_the_original(cli, spawn, project, monkeypatch):
    assert spawn(*QUICK).wait() == 0
    assert not (project / "outputs" / "mlflow.db-wal").exists()
    before = snapshot(project)
    copy = shutil.copytree(project, project.parent / "新 100% #copy")
    monkeypatch.chdir(copy)
    for command in (["report"], ["predict", SOIL], ["seed=0,1", *QUICK]):
        assert (finished := cli(*command)).code == 0, finished.err
    assert "Reused 1 of 2" in finished.out
    assert snapshot(project) == before
    shutil.rmtree(project)
    client = mlflow.MlflowClient(pipeline.load_sweep().store.uri)
    assert [len(client.list_artifacts(run.info.run_id)) for run in trained_runs(client)] == [3, 3]
    assert cli("report", "--filter", "params.seed = '1'").code == 0


def test_a_deleted_experiment_says_how_to_go_on(cli, client):
    cli(*QUICK)
    client.delete_experiment("1")
    assert "mlflow experiments restore --experiment-id 1" in cli(*QUICK).err
    assert cli(*QUICK, "tracking.experiment=另一个, 2").code == 0
    assert client.get_experiment_by_name("另一个, 2").lifecycle_stage == "active"
    assert pipeline.load_sweep().experiment_id == "2"


def test_another_versions_store_is_used_but_never_migrated(cli, project):
    path = project / "outputs" / "mlflow.db"

    def schema():
        with closing(sqlite3.connect(path)) as db:
            return [
                db.execute(f"SELECT * FROM {t}").fetchall()
                for t in ("sqlite_master", "alembic_version")
            ]

    with closing(sqlite3.connect(path)) as db:
        db.executescript(
            "DROP TABLE webhook_events; UPDATE alembic_version SET version_num = 'old'"
        )
    before = schema()
    assert cli(*QUICK).code == cli("predict", SOIL).code == 0
    assert "mlflow db upgrade" in cli("report", "--filter", "params.seed = '0'").err
    with pytest.raises(pipeline.PipelineError, match="left as it is"):
        serve(f"sqlite:///{path}", project, None).__enter__()
    assert schema() == before


def test_the_environment_names_the_store(cli, project, empty_store, monkeypatch):
    shutil.copy(empty_store, project / "team.db")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///team.db")
    cli(*QUICK)
    assert len(trained_runs(mlflow.MlflowClient(f"sqlite:///{project}/team.db"))) == 1
    assert "holds no sweep" in cli("report", "tracking.uri=sqlite:///outputs/mlflow.db").err


def test_a_file_that_is_no_store_is_left_alone(cli, project):
    (project / "notes.db").write_text("my notes " * 100)
    assert "not a database" in cli("tracking.uri=sqlite:///notes.db").err
    assert (project / "notes.db").read_text() == "my notes " * 100


def test_the_store_of_format_1_still_opens(cli, project):
    """Never regenerate this fixture: it stands for what users have stored."""
    shutil.rmtree(project / "outputs")
    with zipfile.ZipFile(FIXTURES / "store_format_1.zip") as archive:
        archive.extractall(project)
    sweep, expected = pipeline.load_sweep(), pd.read_csv("expected.csv")
    assert sweep.runs().outcome.tolist() == ["out_of_epochs", "diverged"]
    assert sweep.histories().val_sse.gt(0).all()
    assert_allclose(sweep.predict("samples.csv").table.predicted_y, expected.predicted_y, rtol=1e-9)
    [folder] = (project / "outputs" / "artifacts").rglob("model")
    served = mlflow.pyfunc.load_model(str(folder)).predict(pd.read_csv("samples.csv"))
    assert_allclose(served.y, expected.predicted_y, rtol=1e-9)
    assert cli("report").code == cli(*QUICK).code == 0
