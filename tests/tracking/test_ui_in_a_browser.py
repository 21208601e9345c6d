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


def links_in(printed):
    return dict(re.findall(r"(?m)^(.+?): +(http://\S+)$", printed))


def curves(page, expected):
    """The name and colour of each curve that is drawn, once there are as many as expected."""
    lines = f"(document.querySelector('{CHART}')?.data ?? []).filter(line => line.y?.length)"
    # The UI draws each curve twice: as it is, and smoothed.
    named = f"[...new Map({lines}.map(line => [line.name, line.marker.color.slice(0, 7)]))]"
    page.wait_for_function(f"{named}.length >= {expected}")
    return page.evaluate(named)


def check_the_click_that_keeps_a_view(page, printed, expected):
    page.get_by_role("button", name=re.search('click "(.*)"', printed)[1]).click()
    page.wait_for_url(lambda url: "viewStateShareKey" not in url)
    page.reload()
    assert len(curves(page, expected)) == expected
    page.locator("[row-index='0'] a").first.click()
    page.get_by_text("About this run").wait_for()
    page.go_back()
    assert len(curves(page, expected)) == expected


def check_all_runs_of_a_large_sweep(page, link, sweep):
    page.goto(link)
    page.get_by_role("columnheader", name="optimizer.lr").first.wait_for()
    page.get_by_role("columnheader", name="test_rmse").first.wait_for()
    for place, run in enumerate(sweep.runs().sort_values("final_sse").run_id[:5]):
        page.locator(f"[row-index='{place}'] a[href*='{run}']").first.wait_for()


def check_a_chart_for_each_table_without_the_explosions(page, cli):
    settings = ("optimizer=sgd", "optimizer.lr=0.001,3", "model=article", "model.output=linear")
    sweep = pipeline.run_sweep("data=auto_mpg,soil", *settings, *QUICK)
    links = links_in(cli("ui", sweep.ids[0]).out)
    assert list(links) == ["Curves on auto_mpg", "Curves on soil", "Table"]
    page.goto("about:blank")
    page.goto(links["Curves on soil"])
    assert ["data=soil" in name for name, _ in curves(page, 2)] == [True, True]
    chart = f"document.querySelector('{CHART}')"
    drawn = page.evaluate(f"{chart}.data.filter(line => line.y?.length).map(line => [...line.y])")
    low, high = (10**end for end in page.evaluate(f"{chart}.layout.yaxis.range"))
    sound, exploded = min(drawn, key=max), max(drawn, key=max)
    assert low < min(sound) and max(sound) < high < 20 * max(sound) < max(exploded) / 1000


def test_the_links_show_every_curve_and_the_best_model_can_be_registered(cli, spawn, client, page):
    small = pipeline.run_sweep(THREE, "optimizer.lr=0.001,0.01", "seed=range(3)", "train.epochs=20")
    large = pipeline.run_sweep(
        "optimizer=adam,sgd", "optimizer.lr=1e-4,0.01", "seed=range(60)", *QUICK
    )
    ui = spawn("ui", "--port", free_port())
    link = next(line for line in ui.stdout if "http://" in line).split()[-1]
    page.set_default_timeout(45_000)

    # Of 240 runs, the first hundred by rank would all be one optimizer's.
    assert large.ids[0] in link
    page.goto(link)
    assert sorted(name.split()[0] for name, _ in curves(page, 2)) == ["adam", "sgd"]

    second = cli("ui", small.ids[0])
    assert second.code == 0 and "already running" in second.out
    links = links_in(second.out)
    assert links["Curves"].partition("#")[0] == link.partition("#")[0]
    page.goto("about:blank")
    page.goto(links["Curves"])
    drawn = curves(page, 18)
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
    check_the_click_that_keeps_a_view(page, second.out, 18)

    page.goto(links["Table"])
    best = small.predict(ROOT / "data" / "soil" / "test.csv")
    first_row = page.locator("[row-index='0']")
    first_row.get_by_text("the one of 6 settings").wait_for()
    assert f"seeds of {first_row.locator('a').first.inner_text().split()[0]}" in best.model
    page.goto(links["Report"])
    page.frame_locator("iframe").get_by_role("heading", name="nadam and rmsprop on soil").wait_for()
    page.set_viewport_size(
        {"width": 2400, "height": 800}
    )  # The UI builds only the columns in view.
    check_all_runs_of_a_large_sweep(
        page, links_in(cli("ui", large.ids[0]).out)["All 240 runs"], large
    )
    check_a_chart_for_each_table_without_the_explosions(page, cli)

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
