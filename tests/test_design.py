"""Properties of the code as a whole, which import-linter does not check."""

import ast
import re
from collections import Counter
from graphlib import CycleError, TopologicalSorter

import grimp
import pytest

import pipeline
from pipeline.datasets import Preprocessor
from pipeline.tasks import TASKS, Metric
from pipeline.tasks.regression import Regression
from support import ROOT


class Renamed(Regression):
    """A task that shares no name with regression."""

    name, curve, curve_name, curve_label = "renamed", "strain", "strain", "Training strain"
    metrics = (Metric("miss", "typical miss", "miss"),)
    baselines = {"guess": "blind guess", "line": "straight line"}  # noqa: RUF012
    linear_baseline_heading, figures = "line", ()

    def score(self, *rows):
        return {"miss": super().score(*rows)["mae"]}

    def baseline_predictions(self, *rows):
        return dict(zip(self.baselines, super().baseline_predictions(*rows).values(), strict=True))


def test_no_two_classes_share_a_name():
    trees = (ast.parse(path.read_bytes()) for path in (ROOT / "pipeline").rglob("*.py"))
    names = Counter(
        node.name.lstrip("_")
        for tree in trees
        for node in ast.walk(tree)
        if isinstance(node, ast.ClassDef)
    )
    assert [name for name, times in names.items() if times > 1] == []


def circle_in(graph):
    """To import a.b.c runs a/b/__init__.py first, unless the importer is itself within a.b."""

    def modules_run(importer):
        for imported in graph.find_modules_directly_imported_by(importer):
            yield imported
            while imported := imported.rpartition(".")[0]:
                if not f"{importer}.".startswith(f"{imported}."):
                    yield imported

    try:
        TopologicalSorter({module: set(modules_run(module)) for module in graph.modules}).prepare()
    except CycleError as error:
        return error.args[1]
    return []


def test_no_circle_of_imports_passes_through_a_package():
    graph = grimp.build_graph("pipeline", exclude_type_checking_imports=True, cache_dir=None)
    assert circle_in(graph) == []
    # A module that imports from its own package's __init__.py would be one.
    graph.add_import(importer="pipeline.tables.cells", imported="pipeline.tables")
    assert "pipeline.tables" in circle_in(graph)


def test_a_circle_is_found_where_no_import_names_the_package():
    graph = grimp.ImportGraph()
    graph.add_import(importer="a.b", imported="a.c")
    graph.add_import(importer="a.c", imported="a.b.leaf")
    assert set(circle_in(graph)) == {"a.b", "a.c"}


@pytest.mark.parametrize(
    "command",
    [
        "optimizer.lr=0.01,0.1 optimizer.eps=1e-8,1e-6 seed=0,1 data.validation=0.2",
        "data=diabetes data.split_seed=0,1",
        "compare compare.trials=2 compare.seeds=2 compare.repeats=1",
    ],
)
def test_another_task_needs_no_edit_to_a_table_or_a_figure(cli, monkeypatch, command):
    monkeypatch.setitem(TASKS, "renamed", task := Renamed())
    monkeypatch.setattr(Preprocessor, "task", task)
    done = cli(*command.split(), "optimizer=adam,lion", "train.epochs=20", "engine.workers=1")
    sweep = pipeline.load_sweep()
    tables = [path.read_text("utf-8") for path in sweep.folder.glob("tables/*.md")]
    labels = [
        text.get_text()
        for figure in sweep.figures().values()
        for text in figure.findobj(lambda artist: hasattr(artist, "get_text"))
    ]
    shown = " ".join([done.out, *tables, *labels, *sweep.runs().columns])
    assert "typical miss" in shown and "straight line" in shown
    assert not re.findall(r"RMSE|SSE|_rmse|final_sse|least sq", shown)
