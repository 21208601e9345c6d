"""What the optimizers did to the weights, as `train.trace=true` records it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from pipeline.analysis import Group, Setting
from pipeline.analysis.progress import POINTS
from pipeline.arrays import Array
from pipeline.report.drawing import MOST_OVERLAID, Chart, Panels, Scale, pen
from pipeline.report.sweep.figures.series import Series, choice_note
from pipeline.training import TRACES

READINGS = {
    "grad_norm": "it falls near a minimum, and stays high if steps overshoot or batches are noisy",
    "step_norm": "if it dies away while the gradient does not, the rule has slowed down too soon",
    "weight_norm": "weights that keep growing make a sharper function, which often fits the noise",
    "step_cosine": "at 1 each step goes straight on, and at −1 it turns straight back: a zigzag",
}


def traces(group: Group, series: Sequence[Series]) -> Iterator[Chart]:
    traced = [one for one in series if _traced_histories(one.setting)]
    if not (shown := traced[:MOST_OVERLAID]):
        return
    if len(group.optimizers) > MOST_OVERLAID:  # Their usual pens are all alike.
        shown = [replace(one, pen=pen(number)) for number, one in enumerate(shown)]
    lines = {key: [_medians(one.setting, key) for one in shown] for key in TRACES}
    last = max(epochs[-1] for epochs, _ in lines["step_norm"]) + 1
    x = Scale("Epoch", -0.01 * last, last, whole=True)
    scales = [(x, _scale(key, shown, lines[key])) for key in TRACES]
    legend = {one.label_with_diverged: one.pen.line for one in shown}
    canvas = Panels([scales[:2], scales[2:]], tall=1.8, legend=legend)
    for panel, key in zip(canvas.panels, TRACES, strict=True):
        for one, (epochs, medians) in zip(shown, lines[key], strict=True):
            marker = one.pen.marker if np.isfinite(medians).sum() == 1 else ""
            panel.plot(epochs, medians, marker=marker, linewidth=1.1, **one.pen.line)
    caption = " ".join(f"{name}: {READINGS[key]}." for key, name in TRACES.items())
    if any(len(one.setting.runs) > 1 for one in shown):
        caption += " Each curve is the median of the seeds that are still training."
    if len(traced) > len(shown):
        caption += f" Of {len(traced)}, the first {len(shown)} by {group.criterion.name} are drawn."
    yield canvas.chart("traces", "Gradients, steps and weights", caption + choice_note(group))


def _traced_histories(setting: Setting) -> list[dict[str, Array]]:
    return [each for each in setting.histories if np.isfinite(each.get("step_norm", ())).any()]


def _medians(setting: Setting, key: str) -> tuple[Array, Array]:
    """Some epochs, and the median at each of the runs that have a value there."""
    curves = [history[key] for history in _traced_histories(setting)]
    epochs = np.unique(np.linspace(0, max(map(len, curves)) - 1, POINTS).round().astype(int))
    values = [np.append(curve, np.nan).take(epochs, mode="clip") for curve in curves]
    return epochs, np.ma.median(np.ma.masked_invalid(values), axis=0).filled(np.nan)


def _scale(key: str, shown: Sequence[Series], lines: Sequence[tuple[Array, Array]]) -> Scale:
    """A setting that diverges leaves the picture rather than flatten all the others."""
    name = TRACES[key]
    if key == "step_cosine":
        return Scale(name, -1.08, 1.08)
    sound = [line for one, line in zip(shown, lines, strict=True) if one.setting.finished]
    values = np.concatenate([medians for _, medians in sound or lines])
    return Scale.around(name, values[values > 0], log=None if key == "weight_norm" else True)
