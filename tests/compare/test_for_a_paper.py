"""The names, tables, figures and paragraph of methods that a comparison gives to a paper."""

import io
import re
import statistics
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest

import pipeline
from pipeline.config import Reader
from pipeline.config.contest import read_lineup
from pipeline.errors import PipelineError
from pipeline.report import make_document
from pipeline.report.paper import latex, latex_prose
from pipeline.report.table import Change, Gain, Placed, Table, Times
from support import compile_latex

TINY = ("train.epochs=10", "model.hidden=8", "compare.folds=3", "compare.repeats=1")
TINY += ("compare.seeds=1", "report=false")
NAMES = ["AdamW", "AdamW + EMA", "Ours (50% & more)", "my_rule"]
PACKAGES = r"\usepackage{booktabs}"


def labels(*overrides):
    return [entrant.label for entrant in read_lineup(Reader(overrides)).field.entrants]


def section(sweep, title):
    sections = make_document(sweep.results).sections
    return next(each for each in sections if each.title == title)


def table(sweep, name):
    return next(t for t in section(sweep, "All data sets").tables if t.name == name)


def row_names(figure):
    return [label.get_text().replace("\n", " ") for label in figure.axes[0].get_yticklabels()]


@pytest.fixture(scope="module")
def ablation(tmp_path_factory):
    return pipeline.run_compare(
        *TINY,
        "data=auto_mpg,concrete,phishing",
        "optimizer=adamw,lion",
        "train.ema=null,0.9",
        "compare.trials=2",
        f"compare.names={','.join(NAMES)}",
        outputs=tmp_path_factory.mktemp("ablation"),
    )


@pytest.fixture(scope="module")
def figures(ablation):
    return ablation.figures()


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        (["optimizer=adam,sgd"], ["adam", "sgd"]),
        (["optimizer=adam", "model.hidden=4,8"], ["hidden=4", "hidden=8"]),
        (["schedule=constant,cosine"], ["rmsprop constant", "rmsprop cosine"]),
        (["optimizer=adam", "compare.trials=0,8"], ["adam untuned", "adam 8 trials"]),
        (["optimizer=sgd,adam", "optimizer.decay=0.9,0.99"], ["sgd", "adam decay=0.9"]),
        (["optimizer=adam,sgd", "compare.names=Adam (ours),1"], ["Adam (ours)", "1"]),
        (["optimizer=adam,sgd", "compare.names=['A, b',c]"], ["A, b", "c"]),
    ],
)
def test_short_names(overrides, expected):
    assert labels(*overrides)[:2] == expected


@pytest.mark.parametrize("names", ["A", "A,A", "A,B,C", "[A,'']"])
def test_names_that_do_not_match_the_entrants_are_refused(names):
    with pytest.raises(PipelineError, match=r"2 different names.*order: sgd, adam"):
        labels("optimizer=sgd,adam", f"compare.names={names}")


def test_an_ablation_gives_whole_tables_that_fit_a_column(ablation, tmp_path):
    names = ("gains", "by_table", "errors", "speed")
    sources = [latex(table(ablation, name)) for name in names]
    assert [source.count(r"\begin{tabular}") for source in sources] == [1] * 4
    floats = "".join(f"\\begin{{table}}\\centering\n{source}\\end{{table}}" for source in sources)
    prose = latex_prose(section(ablation, "Methods").paragraphs)
    overfull, pages = compile_latex(tmp_path, floats, "twocolumn", PACKAGES)
    assert overfull == [] and "Not shown to be worse" in " ".join("".join(pages).split())
    assert "software was" in " ".join("".join(compile_latex(tmp_path, prose)[1]).split())


def test_twenty_tables_and_four_entrants_fit_one_float(tmp_path):
    groups = ["RMSE"] * 12 + ["Log loss"] * 8 + ["Accuracy (%)"] * 8
    rows = [[group, "breast_cancer", *[Placed(0.123, "tied", 0.012)] * 4] for group in groups]
    header = ["metric", "table", "adamw", "sgd", "my_rule", "lion"]
    options = {"is_for_paper": True, "has_groups": True, "footnotes": ["† A note."]}
    source = latex(Table("t", "", header, rows, 2, has_units_by_row=True, **options))
    body = f"\\begin{{table}}\n{source}\\caption{{{'A caption. ' * 10}}}\\end{{table}}"
    assert source.count(r"\begin{tabular}") == 1 and "resizebox" not in source
    assert compile_latex(tmp_path, body, "twocolumn", PACKAGES)[0] == []


def test_by_table_has_the_spread_and_the_accuracy(ablation):
    own = ablation.verdict["data_sets"]["phishing"]["optimizers"]["adamw train.ema=null"]
    rows = pd.read_csv(io.BytesIO(table(ablation, "by_table").csv()))
    rows = rows[rows.table == "phishing"].set_index("metric")[["AdamW", "AdamW sd"]]
    losses, percents = own["fold_log_loss"], [100 * share for share in own["fold_accuracies"]]
    for metric, values in (("Log loss", losses), ("Accuracy (%)", percents)):
        expected = statistics.mean(values), statistics.stdev(values)
        assert tuple(rows.loc[metric]) == pytest.approx(expected)
    assert 70 < min(percents) <= max(percents) < 95


def test_tables_and_figures_have_one_order_and_the_baseline_no_interval(ablation, figures):
    order = [row[0].value for row in table(ablation, "gains").rows]
    assert sorted(order) == sorted(NAMES)
    assert row_names(figures["gains"]) == row_names(figures["ranks"]) == order
    assert list(table(ablation, "by_table").header[2:]) == order
    [panel] = figures["gains"].axes
    rows_with_bars = {bars.get_segments()[0][0][1] for bars in panel.collections}
    assert rows_with_bars == set(range(4)) - {order.index("AdamW")}
    assert "AdamW" in figures["gains"].get_supxlabel() and "better →" in panel.get_xlabel()


def test_curves_lie_over_each_other_and_say_which_weights(figures):
    figure = figures["2_concrete_tuned_curves"]
    assert [(len(panel.lines), len(panel.collections)) for panel in figure.axes] == [(4, 4)] * 2
    usual = figure.axes[0].get_title().split()[0].lower()
    for text in (each.get_text() for each in figure.legends[0].get_texts()):
        [weights] = re.findall(r"(\w+) weights", text) or [usual]
        assert (weights == "averaged") == text.startswith(("AdamW + EMA", "my_rule"))


def test_the_methods_have_this_comparisons_values(ablation):
    [text] = section(ablation, "Methods").paragraphs
    for fact in (
        "AdamW + EMA (adamw train.ema=0.9)",
        "392 to 1,030 rows",
        "3 folds; on phishing, 3 stratified folds",
        "1 hidden layer of 8 ReLU units",
        f"({8 * 8 + 8 + 8 + 1} to {9 * 8 + 8 + 2 * 8 + 2} weights)",
        "budget of 2 trials",
        "each of the 3 data sets",
        f"scikit-learn {version('scikit-learn')}",
    ):
        assert fact in text


def test_each_setting_of_a_users_rule_and_the_budget_are_drawn(project):
    def mine(w, step, lr=0.01, power=0.5, kind="signed"):
        gradient = step.grad(w)
        return w - lr * (np.sign(gradient) * abs(gradient) ** power if kind != "raw" else gradient)

    search = ("optimizer.search.power.linear=[0.2,1]", "optimizer.search.kind=[signed,raw]")
    budgets = ("data=auto_mpg", "compare.trials=0,10")
    result = pipeline.run_compare(*TINY, *budgets, *search, optimizers=[mine])
    figures, entrants = result.figures(), result.verdict["optimizers"]
    panels = {panel.get_xlabel(): panel for panel in figures["sensitivity"].axes}
    assert list(panels) == ["kind", "power"]
    assert figures["learning_rates"].axes[0].get_xlabel() == "Learning rate"
    # At a power of 1 the rule is the raw one, so two separate runs must agree.
    power, kind = (dict(panels[key].lines[0].get_xydata()) for key in ("power", "kind"))
    assert power[1] == pytest.approx(kind[0], rel=1e-3) and power[0.5] == kind[1]
    errors = [entrants[f"mine trials={trials}"]["cv_rmse"] for trials in (0, 10)]
    assert list(figures["tuning_budget"].axes[0].lines[-1].get_ydata()) == errors


def test_a_rule_is_not_ranked_where_it_is_unsuited(project):
    rules = ("optimizer=levenberg_marquardt,adam,sgd", "compare.trials=1")
    result = pipeline.run_compare(*TINY, *rules, "data=auto_mpg,concrete")
    entrants = result.verdict["optimizers"]
    unsuited = entrants["levenberg_marquardt"]
    assert (unsuited["mean_rank"], unsuited["gain"], unsuited["losses"]) == (None, None, 0)
    assert entrants["adam"]["mean_rank"] + entrants["sgd"]["mean_rank"] == 3
    assert result.verdict["baseline"] == "adam"
    assert sorted(row_names(result.figures()["ranks"])) == ["adam", "sgd"]
    gains = table(result, "gains")
    assert gains.cells[-1] == ["levenberg_marquardt§"] + [""] * 6
    assert gains.footnotes[-1].startswith("§ Not ranked")
    assert "We did not rank levenberg_marquardt" in section(result, "Methods").paragraphs[0]


def test_an_interval_that_says_nothing_is_shown_as_such():
    cells = [Change(5, -100, 4e8), Times(2, 1e-3, 1e3), Gain(40, -6e4, 100), Change(400, 300, 500)]
    shown = Table("t", "", ["a", "b"], [["x", cell] for cell in cells], decimals={"b": 0})
    expected = ["+5 % (unclear)", "2.0× (unclear)", "40 (unclear)", "5.0× (4.0 to 6.0)"]
    assert [row[1] for row in shown.cells[1:]] == expected and b"400000000" in shown.csv()
