"""The test error of each seed, or of each split."""

from collections.abc import Iterator, Sequence
from typing import Any

from pipeline.analysis import Group, Splits
from pipeline.analysis.groups import split_means
from pipeline.report.drawing import GREY, INK, Chart, Pen, Scale
from pipeline.report.drawing.canvas import Strip, strips
from pipeline.report.sweep.figures.series import Series, choice_note, pens
from pipeline.stats import mean
from pipeline.text import capital, listing

LINEAR_LINE: dict[str, Any] = {"color": INK, "linestyle": "--", "linewidth": 1}
TRIVIAL_LINE: dict[str, Any] = {"color": GREY, "linestyle": ":", "linewidth": 1.4}


def errors(group: Group, series: Sequence[Series]) -> Iterator[Chart]:
    task, metric = group.task, group.task.test_error
    ranked = sorted(series, key=lambda one: one.setting.rank(metric))
    lines = [_strip(s.label_with_diverged, s.setting.values(metric.key), s.pen) for s in ranked]
    values = [value for line in lines for value in line.values]
    if not values:
        return
    looks = {task.linear_baseline: LINEAR_LINE, task.trivial_baseline: TRIVIAL_LINE}
    bars = {name: bar for name in looks if (bar := group.baseline(name)) is not None}
    x = Scale.around(_axis_label(group), [*values, *bars.values()])
    canvas = strips(x, lines, "mean", {task.baselines[name]: looks[name] for name in bars})
    for name, bar in bars.items():
        canvas.panels[0].axvline(bar, zorder=1, **looks[name])
    yield canvas.chart(
        "test_error",
        "Test error",
        f"Each point is one seed; {metric.direction}. The lines are the two baselines, on the same "
        f"test rows.{choice_note(group)}",
    )


def across_splits(splits: Splits) -> Iterator[Chart]:
    groups, contenders = list(splits.groups.values()), splits.contenders
    metric = splits.task.test_error
    looks = pens(groups[0], [across[0].optimizer for across in contenders.values()])
    lines = []
    for (name, across), look in zip(contenders.items(), looks, strict=True):
        diverged = sum(setting.diverged for setting in across)
        label = f"{name}, {diverged} diverged" if diverged else name
        lines.append(_strip(label, split_means(across, metric.key), look))
    if not any(line.values for line in lines):
        return
    lines.sort(key=lambda line: (-len(line.values), line.centre or 0))
    for name, label in reversed(list(splits.task.baselines.items())):
        bars = [bar for group in groups if (bar := group.baseline(name)) is not None]
        lines.append(_strip(label, bars, Pen(GREY, (), "X")))
    x = Scale.around(_axis_label(groups[0]), (value for line in lines for value in line.values))
    caption = f"Each point is one split, as the mean over its seeds; {metric.direction}."
    if any(group.tuned for group in groups):
        caption += f" Each split chose its own best settings, by {groups[0].criterion.name}."
    canvas = strips(x, lines, "mean across splits", {})
    yield canvas.chart("test_error_by_split", "Test error on each split", caption)


def _axis_label(group: Group) -> str:
    return f"{capital(group.task.test_error.name)} of {listing(group.data['targets'], 3)}"


def _strip(label: str, values: list[float], pen: Pen) -> Strip:
    return Strip(label, values, pen, mean(values) if len(values) > 1 else None)
