"""The main commands, as a user types them."""

import re

import pandas as pd
import pytest
import yaml

import pipeline
from support import QUICK, ROOT, trained_runs


def summaries(client):
    return [run for run in client.search_runs(["1"]) if "optimizer" not in run.data.params]


def test_the_headline_command(cli, project, client):
    finished = cli("-m", "optimizer=rmsprop,adamax,nadam")
    [folder] = (project / "outputs" / "sweeps").iterdir()
    assert (finished.code, finished.err) == (0, "")
    for expected in (
        "642.3",
        "training mean",
        "least squares",
        folder.name,
        "python -m pipeline ui",
    ):
        assert expected in finished.out
    names = {"config.yaml", "runs.csv", "sse.png", "report.html", "figures", "tables"}
    assert {path.name for path in folder.iterdir()} == names
    assert yaml.safe_load((folder / "config.yaml").read_text())["train"]["epochs"] == 1000
    table = pd.read_csv(folder / "runs.csv")
    logged = {run.info.run_id: run.data.metrics["test_rmse"] for run in trained_runs(client)}
    assert dict(zip(table.run_id, table.test_rmse, strict=True)) == pytest.approx(logged)
    [summary] = summaries(client)
    assert [file.path for file in client.list_artifacts(summary.info.run_id)] == ["report.html"]
    assert [path.name for path in project.iterdir()] == ["outputs"]


def test_a_report_is_rebuilt_from_mlflow_alone(cli, project, client):
    first = pipeline.run_sweep("optimizer=adam", "train.epochs=20")
    page = (first.folder / "report.html").read_bytes()
    second = pipeline.run_sweep("optimizer=sgd", *QUICK)
    (project / "outputs" / "sweeps").rename(project / "elsewhere")
    assert cli("report", first.ids[0], "--format", "pdf,svg").code == 0
    assert (first.folder / "report.html").read_bytes() == page
    assert (first.folder / "figures" / "sse.svg").exists()
    assert len(summaries(client)) == 1
    assert second.ids[0] in cli("report").out
    both = cli("report", *first.ids, *second.ids).out
    assert "adam" in both and "sgd" in both
    filtered = cli("report", "--filter", "params.optimizer = 'adam'").out
    assert "adam" in filtered and "sgd" not in filtered


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["20200101-000000-abc"], "no run of the sweep"),
        (["--filter", "seed is 1"], "cannot read the filter"),
        (["--filter", "params.seed = '9'"], "No run passes"),
        (["--format", "gif"], "Choose from png"),
        (["tracking.uri=sqlite:///absent.db"], "There is no store"),
    ],
)
def test_report_refuses(cli, arguments, message):
    cli(*QUICK)
    assert message in cli("report", *arguments).err


def test_a_users_training_file_is_never_tested_on_bundled_rows(cli):
    pd.read_csv(ROOT / "data" / "soil_full.csv").head(40).to_excel("土壤 样品.xlsx", index=False)
    finished = cli("data.train=土壤 样品.xlsx", "data.target=Ti", "model=mlp", *QUICK)
    assert "30 training and 10 test rows" in finished.out
    assert pipeline.load_sweep().runs().data.tolist() == ["土壤 样品"]


def test_a_users_two_files_give_the_bundled_result(cli):
    files = [f"data.{part}={ROOT / 'data' / 'soil' / part}.csv" for part in ("train", "test")]
    own, bundled = (
        pipeline.run_sweep(*extra, *QUICK).runs() for extra in ([*files, "model=article"], [])
    )
    assert own.test_rmse[0] == bundled.test_rmse[0]


def test_every_optimizer_runs_and_is_listed(cli):
    names = set(pipeline.run_sweep("optimizer=glob(*)", *QUICK).runs().optimizer)
    assert len(names) == 35
    assert names <= set(cli("optimizers").out.split())


def test_the_documented_config_of_a_plug_in(cli, project):
    for page, language, name in [
        ("guide/optimizer.md", "python", "my_rule.py"),
        ("plugins.md", "yaml", "myconf/optimizer/mine.yaml"),
    ]:
        text = (ROOT / "docs" / page).read_text(encoding="utf-8")
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(re.findall(f"(?s)```{language}\n(.*?)```", text)[0], "utf-8")
    finished = cli("--config-dir", "myconf", "optimizer=mine", *QUICK)
    assert finished.code == 0, finished.err
    assert pipeline.load_sweep().runs()["optimizer.eps"].tolist() == [1e-6]
