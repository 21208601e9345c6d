"""How the entrants did with their chosen settings."""

from collections.abc import Iterator
from itertools import product
from statistics import mode
from typing import Any

import numpy as np

from pipeline.compare.entrants import REFERENCE
from pipeline.compare.spec import CompareSpec
from pipeline.compare.verdict import Contest, DataSetVerdict
from pipeline.report.drawing import GREY, INK, Canvas, Chart, Panels, Scale
from pipeline.report.drawing.canvas import Strip, strips
from pipeline.report.verdict.figures.looks import UNTUNED_LINE, in_batches, left_out, pens_of
from pipeline.report.verdict.tables import as_typed, confidence
from pipeline.text import capital, listing

MOST_NUMBERED = 8  # A larger matrix has no room for numbers in its cells.
_BAR: dict[str, Any] = {"color": INK, "linewidth": 1.2}
_LINEAR_LINE: dict[str, Any] = {"color": GREY, "linestyle": "--", "linewidth": 1}


def errors_by_fold(verdict: DataSetVerdict, protocol: CompareSpec) -> Chart:
    standings = {name: verdict.optimizers[name] for name in verdict.ranked}
    pens, task = pens_of(verdict.optimizers), verdict.task
    lines = [Strip(name, s.fold_errors, pens[name], s.error) for name, s in standings.items()]
    bar = verdict.baselines[task.tuned_linear_baseline]
    untuned, ends = verdict.untuned_adam.error, [s.interval for s in standings.values()]
    values = [bar, untuned, *(value for line in lines for value in line.values)]
    # The folds alone decide on a logarithmic axis, where an interval down to 0 has no left end.
    label = f"Held-out {task.error.name} of {listing(verdict.targets, 3)}"
    x = Scale.around(label, [*values, *np.ravel(ends)], Scale.around("", values).log)
    legend = {
        confidence(protocol): _BAR,
        task.baseline_names[task.tuned_linear_baseline]: _LINEAR_LINE,
        REFERENCE: UNTUNED_LINE,
    }
    canvas = strips(x, lines, "mean", legend)
    canvas.panels[0].hlines(range(len(ends)), *np.maximum(ends, x.low).T, zorder=3, **_BAR)
    canvas.panels[0].axvline(bar, zorder=1, **_LINEAR_LINE)
    canvas.panels[0].axvline(untuned, zorder=1, **UNTUNED_LINE)
    return canvas.chart(
        "cv_error",
        "Cross-validated error",
        "Each point is one fold; lower is better. Some folds are harder for all, so intervals can "
        "overlap even where the paired test finds a difference." + left_out(verdict),
    )


def improvement(verdict: Contest) -> Iterator[Chart]:
    if len(names := verdict.ranked) < 2:
        return
    size, few = len(names), len(names) <= MOST_NUMBERED
    chance, significant = np.full((size, size), np.nan), np.zeros((size, size), bool)
    for pair in (pair for pair in verdict.pairs if {pair.lower, pair.higher} <= {*names}):
        row, column = names.index(pair.lower), names.index(pair.higher)
        chance[row, column], chance[column, row] = pair.improvement, 1 - pair.improvement
        significant[row, column] = significant[column, row] = pair.significant
    if few:
        x, y = Scale.of_names("", names), Scale.of_names("", names, downward=True)
    else:
        places = {float(at): str(at + 1) for at in (0, *range(4, size, 5))}
        x = Scale("Opponent, by its number", -0.5, size - 0.5, marks=places)
        y = Scale.of_names("", [f"{n} ({at + 1})" for at, n in enumerate(names)], downward=True)
    colours = Scale("Chance that the row is better", 0, 1)
    canvas = Canvas(x, y, tall=None if few else max(3, 0.16 * size), grid="")
    [panel], borders = canvas.panels, np.arange(size + 1) - 0.5
    mesh = panel.pcolormesh(borders, borders, chance, cmap="RdBu", vmin=0, vmax=1)
    canvas.colour_bar(mesh, colours)
    for (row, column), value in np.ndenumerate(chance):
        label = f"{value:.2f}" if few and row != column else ""
        if size > 5:
            label = label.removeprefix("0")
        if significant[row, column]:
            label += "*"
        if label:
            ink = "white" if abs(value - 0.5) > 0.3 else INK
            panel.text(column, row, label, color=ink, ha="center", va="center")
    yield canvas.chart(
        "improvement",
        "Probability of improvement",
        "How often a run of the row's optimizer has a lower held-out error than one of the "
        "column's, on the same fold. 0.5 is a coin toss. A star marks a significant difference."
        + left_out(verdict),
    )


def tuned_curves(verdict: DataSetVerdict) -> Iterator[Chart]:
    drawn = {n: each for n in verdict.ranked if (each := verdict.optimizers[n]).curves}
    if not drawn:
        return
    weights = {
        name: "averaged weights" if each.recipe.train["ema"] else "current weights"
        for name, each in drawn.items()
    }
    usual, pens = mode(weights.values()), pens_of(verdict.optimizers)
    title = capital(usual) + ", unless noted" * (len(set(weights.values())) > 1)
    # A gradient counts as one whatever its batch, so counts compare at one batch size only.
    is_one_size = len({each.batch_rows for each in drawn.values()}) == 1
    cost, unit = (
        ("costs", "Gradient evaluations") if is_one_size else ("passes", "Passes over the rows")
    )
    x = Scale.around(unit, (c for e in drawn.values() for c in e.curves[cost]), log=True, pad=0.02)
    axes = {}
    for part in ("training", "validation"):
        bands = (e.curves[f"{part}_{end}"] for e in drawn.values() for end in ("low", "high"))
        label = f"{capital(part)} {verdict.task.curve_name} per row"
        axes[part] = x, Scale.around(label, np.hstack(list(bands)), log=True)
    legend = {}
    for name, each in drawn.items():
        facts = [f"{key}={as_typed(each.settings.get(key))}" for key in each.changed]
        facts += [weights[name]] * (weights[name] != usual)
        legend[f"{name} ({', '.join(facts)})" if facts else name] = pens[name].line
    batches = [shown for all_ in in_batches(pens) if (shown := [n for n in all_ if n in drawn])]
    canvas = Panels([list(axes.values())] * len(batches), tall=1.8, legend=legend)
    for panel, (batch, part) in zip(canvas.panels, product(batches, axes), strict=True):
        panel.set_title(title)
        for name in batch:
            curves, colour = drawn[name].curves, pens[name].colour
            band = curves[f"{part}_low"], curves[f"{part}_high"]
            panel.fill_between(curves[cost], *band, color=colour, alpha=0.15, linewidth=0)
            panel.plot(curves[cost], curves[part], **pens[name].line)
    yield canvas.chart(
        "tuned_curves",
        "Training and validation curves",
        "With the chosen settings: the median and the middle half of the runs over folds and "
        "seeds, until half of them have stopped. Each curve is of the weights that would be saved: "
        "their moving average where train.ema is set, and else the current ones."
        + left_out(verdict),
    )
