"""The report in a real browser, printed, and in LaTeX."""

import re
from dataclasses import replace

import numpy as np
import pytest
from made_runs import document, figures, make_run
from matplotlib import font_manager
from screen_checks import WIDTHS, layout_faults, squeezed, tables_of

import pipeline
from pipeline.report import make_document, write_page
from pipeline.report.drawing import style
from pipeline.report.paper import latex
from pipeline.report.table import Interval, Placed, Share, Spread, Table
from support import QUICK, compile_latex, pdf_pages

AWKWARD = ["a_b & 50% #1", "{x}^~\\", "[first]", "*star", "<a|b>", "W" * 70, "/long/path" * 12]
SWEPT = {"optimizer.momentum": 0.925, "optimizer.weight_decay": 0.0001, "train.batch_size": 128}


@pytest.fixture(scope="module")
def wide_report(tmp_path_factory):
    """Long names, five swept keys, diverged runs, a folded table, and a very tall figure."""
    random, folder = np.random.default_rng(0), tmp_path_factory.mktemp("wide")
    runs = [
        make_run(
            f"pytorch_optimizer:ScheduleFree{number}",
            seed,
            lr=lr,
            sse=random.uniform(1, 9),
            rmse=random.uniform(10, 90),
            val=random.uniform(10, 90),
            diverged=number == 3 and seed == 0,
            params={key: value * lr for key, value in SWEPT.items()} | {"model.hidden": [64, 64]},
        )
        for number in range(19)
        for lr in (0.25, 0.5)
        for seed in range(2)
    ]
    made = document(runs, "s1")
    return write_page(made, folder).path, tables_of(made)


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_every_cell_is_on_the_paper(wide_report, page, tmp_path, paper):
    path, tables = wide_report
    page.goto(path.as_uri())
    page.pdf(path=tmp_path / "report.pdf", format=paper)
    sheets = pdf_pages(tmp_path / "report.pdf")
    assert all(sheet.strip() for sheet in sheets)
    printed = squeezed("".join(sheets))
    numbers = [
        squeezed(cell)
        for table in tables
        for row in table.cells[1:]
        for cell, holds_words in zip(row, table.holds_words, strict=True)
        if cell and not holds_words
    ]
    assert len(numbers) > 400 and "1/2" in numbers
    assert [cell for cell in set(numbers) if printed.count(cell) < numbers.count(cell)] == []

    # Names may wrap, so their text comes in pieces. The browser says where their cells lie.
    page.emulate_media(media="print")
    page.set_viewport_size({"width": round(180 / 25.4 * 96), "height": 1000})
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    visible = {cell.strip() for cell in page.locator("td:visible, th:visible").all_inner_texts()}
    assert {cell for table in tables for row in table.cells for cell in row} <= visible


def test_on_any_screen_rows_keep_their_keys_and_tables_and_figures_can_be_saved(
    wide_report, page, project, tmp_path
):
    nine = "adam,sgd,rmsprop,adamax,nadam,lion,schedule_free_adamw,nesterov,adagrad"
    small = ("compare.trials=2", "compare.folds=2", "compare.repeats=1", "engine.workers=1", *QUICK)
    compared = pipeline.run_compare(f"optimizer={nine}", "data=soil,auto_mpg", *small)
    verdict = make_document(compared.results)
    verdict = replace(verdict, sections=[replace(each, draw=tuple) for each in verdict.sections])
    page.goto(write_page(verdict, tmp_path).path.as_uri())
    assert layout_faults(page, tables_of(verdict)) == []
    for saved in tmp_path.glob("tables/*.csv"):
        assert not re.search(r"\d ?[%×]|±", saved.read_text("utf-8").partition("\n")[2]), saved

    path, tables = wide_report
    page.emulate_media(color_scheme="dark")
    alone = tmp_path / "mailed.html"
    alone.write_bytes(path.read_bytes())
    page.goto(alone.as_uri())
    assert layout_faults(page, tables) == []
    paper = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert max(map(int, re.findall(r"\d+", paper))) < 50
    for link in page.locator("nav a").all():
        assert page.locator(f"[id='{link.get_attribute('href')[1:]}']").count() == 1
    for label, kind in (("CSV", "csv"), ("LaTeX", "tex")):
        with page.expect_download() as saving:
            page.get_by_role("link", name=label).first.click()
        beside = path.parent / "tables" / f"{tables[0].name}.{kind}"
        assert saving.value.path().read_bytes() == beside.read_bytes()
    assert "*" not in (path.parent / "tables" / "settings.csv").read_text("utf-8")

    figure = page.locator("figure#test_error")
    with page.expect_download() as saving:
        figure.get_by_role("link", name="PNG").click()
    assert saving.value.path().read_bytes() == (path.parent / "figures/test_error.png").read_bytes()
    figure.get_by_role("link", name="PDF").click()
    assert page.locator(":target pre").inner_text().endswith("report s1 --format pdf")
    for width in WIDTHS:
        page.set_viewport_size({"width": width, "height": 800})
        image = figure.locator("img")
        image.scroll_into_view_if_needed()
        before = image.bounding_box()
        page.mouse.click(200, before["y"] + before["height"] / 2)
        assert image.bounding_box()["width"] > 1.25 * before["width"]
        page.mouse.click(200, 400)
        assert image.bounding_box() == before


def test_a_wide_report_fits_a4_in_latex_without_packages(wide_report, tmp_path):
    _, tables = wide_report
    overfull, pages = compile_latex(tmp_path, "\n".join(map(latex, tables)))
    assert overfull == []
    means = [
        cell.split()[0] for table in tables for row in table.cells for cell in row if "±" in cell
    ]
    assert all(mean.lstrip("-") in "".join(pages) for mean in means) and means


@pytest.mark.parametrize("is_for_paper", [False, True])
def test_any_table_fits_in_latex(tmp_path, is_for_paper):
    random, tables = np.random.default_rng(1), []
    kinds = [
        lambda value: value,
        lambda value: Spread(value, value / 7),
        lambda value: Interval(-value, -2 * value, value),
        lambda value: Placed(value, random.choice(["best", "tied", "failed"]), value / 7),
        lambda value: Share(10, 200),
        lambda value: str(random.choice(AWKWARD)),
    ]
    for _ in range(12):
        labels, columns = random.integers(1, 5), random.choice(kinds, random.integers(0, 12))
        header = [str(name) for name in random.choice([*AWKWARD, "R²"], labels + len(columns))]
        sizes = 10.0 ** random.integers(-8, 9, len(columns))
        rows = [
            [str(name) for name in random.choice(AWKWARD, labels)]
            + [kind(size * random.random()) for kind, size in zip(columns, sizes, strict=True)]
            for _ in range(random.integers(1, 9))
        ]
        tables.append(Table("t", "Two\nlines}", header, rows, labels, is_for_paper=is_for_paper))
    options, packages = ("twocolumn", r"\usepackage{graphicx}") if is_for_paper else ("12pt", "")
    assert compile_latex(tmp_path, "\n".join(map(latex, tables)), options, packages)[0] == []


@pytest.mark.filterwarnings("error:Glyph")
def test_chinese_comes_from_a_font_without_latin_letters(monkeypatch, tmp_path):
    droid = [path for path in font_manager.findSystemFonts() if "DroidSansFallback" in path]
    if not droid:
        pytest.skip("needs Droid Sans Fallback")
    manager = font_manager.fontManager
    monkeypatch.setattr(manager, "ttflist", [f for f in manager.ttflist if f.name == "DejaVu Sans"])
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: droid)
    style.families_for.cache_clear()
    runs = [make_run(name, data={"targets": ["钛含量 Ti"]}) for name in ("我的 rule", "adam")]
    for figure in figures(runs).values():
        figure.savefig(tmp_path / "figure.png")  # A missing letter would warn.
    assert write_page(document(runs), tmp_path, ["pdf"]).notes == ()
