"""MLflow's UI, as a new user's browser shows it."""

import os
import re

import mlflow
import pandas as pd
import pytest
from matplotlib.colors import to_hex

import pipeline
from benchmarks.servers import free_port
from support import QUICK, ROOT

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the server is stopped the POSIX way")
THREE = "optimizer=rmsprop,adamax,nadam"
CHART = ".js-plotly-plot"


def curves(page, link, expected):
    """The name and colour of each curve that is drawn, once there are as many as expected."""
    page.goto(link)
    lines = f"(document.querySelector('{CHART}')?.data ?? []).filter(line => line.y?.length)"
    # The UI draws each curve twice: as it is, and smoothed.
    named = f"[...new Map({lines}.map(line => [line.name, line.marker.color.slice(0, 7)]))]"
    page.wait_for_function(f"{named}.length >= {expected}")
    return page.evaluate(named)


def test_the_links_show_every_curve_and_the_best_model_can_be_registered(cli, spawn, client, page):
    small = pipeline.run_sweep(THREE, "optimizer.lr=0.001,0.01", "seed=range(3)", *QUICK)
    large = pipeline.run_sweep(
        "optimizer=adam,sgd", "optimizer.lr=1e-4,0.01", "seed=range(60)", *QUICK
    )
    ui = spawn("ui", "--port", free_port())
    link = next(line for line in ui.stdout if "http://" in line).split()[-1]
    page.set_default_timeout(45_000)

    # Of 240 runs, the first hundred by rank would all be one optimizer's.
    assert large.ids[0] in link
    assert sorted(name.split()[0] for name, _ in curves(page, link, 2)) == ["adam", "sgd"]

    second = cli("ui", small.ids[0])
    assert second.code == 0 and "already running" in second.out
    chart_link, table_link = re.findall(r"http://\S+", second.out)
    assert chart_link.partition("#")[0] == link.partition("#")[0]
    page.goto("about:blank")
    drawn = curves(page, chart_link, 18)
    assert len(drawn) == 18
    legend = small.figures()["sse"].legends[0]
    in_report = {
        re.match(r"\w+", text.get_text())[0]: to_hex(line.get_color())
        for text, line in zip(legend.get_texts(), legend.get_lines(), strict=True)
    }
    assert {(name.split()[0], colour) for name, colour in drawn} == set(in_report.items())
    assert page.evaluate(f"document.querySelector('{CHART}').layout.yaxis.type") == "log"
    box = page.locator(CHART).first.bounding_box()
    assert box["width"] > 300 and box["y"] + box["height"] <= 800

    page.goto(table_link)
    best = small.predict(ROOT / "data" / "soil" / "test.csv")
    first_row = page.locator("[row-index='0']")
    first_row.get_by_text("the one of 6 settings").wait_for()
    assert f"seeds of {first_row.locator('a').first.inner_text().split()[0]}" in best.model

    page.goto(link.partition("/runs")[0] + "/models?workflowType=machine_learning")
    [output] = client.get_run(best.run_id).outputs.model_outputs
    page.locator(f"a[href*='{output.model_id}']").first.click()
    page.get_by_text("Its test RMSE is").wait_for()
    page.get_by_role("button", name="Register model").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_role("combobox").click()
    page.get_by_text("Create New Model", exact=True).click()
    dialog.get_by_placeholder("Input a model name").fill("soil")
    with page.expect_response(lambda response: "model-versions/create" in response.url):
        dialog.get_by_role("button", name="Register").click()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", client.tracking_uri)
        model = mlflow.pyfunc.load_model("models:/soil/1")
    predicted = model.predict(pd.read_csv(ROOT / "data" / "soil" / "test.csv"))
    assert predicted.Ti.tolist() == pytest.approx(best.table.predicted_Ti.tolist())
