"""A verdict's answer in plain words: what to use, on error, on speed, and against baselines."""

import math
from collections.abc import Iterator, Sequence

from pipeline.compare.spec import CompareSpec
from pipeline.compare.verdict import Contest, DataSetVerdict
from pipeline.report.numbers import number, percent
from pipeline.text import listing

MOST_NAMED, MOST_RATIOS = 4, 2
ABOUT_AS_MANY = 1.5  # An interval of steps that lies within this factor of 1 says so.


def data_set_answer(verdict: DataSetVerdict, protocol: CompareSpec) -> list[str]:
    """Lines of their own. The command that follows the recommendation is not among them."""
    name, standing = verdict.recommended, verdict.optimizers[verdict.recommended]
    settings = " ".join(f"{key}={standing.settings[key]:.12g}" for key in standing.search)
    same_batches = len({each.batch_rows for each in verdict.optimizers.values()}) == 1
    return [
        *_simple_baseline_wins(verdict),
        f"Use {name}{f' with {settings}' if settings else ''}:",
        error_line(verdict, protocol),
        speed_line(verdict, "steps" if same_batches else "passes over the rows"),
        _baselines(verdict, protocol),
    ]


def share(value: float) -> str:
    """Whole per cent, rounded up, as befits a bound."""
    return f"{math.ceil(100 * value - 1e-9):,} %"


def _simple_baseline_wins(verdict: DataSetVerdict) -> Iterator[str]:
    task, best = verdict.task, min(each.error for each in verdict.optimizers.values())
    simple = [task.trivial_baseline, task.linear_baseline, next(iter(task.tuned_baselines))]
    key = min(simple, key=verdict.baselines.__getitem__)
    if best >= verdict.baselines[key]:
        name = task.baseline_names[key]
        name = f"the {name}" if key == task.trivial_baseline else name
        yield (
            f"No network beats {name}: its cross-validated {task.error.name} is "
            f"{number(verdict.baselines[key])}, and the best network's {number(best)}."
        )


def error_line(verdict: Contest, protocol: CompareSpec) -> str:
    name, standings = verdict.recommended, verdict.optimizers
    worse = [other for other, each in standings.items() if each.status == "worse"]
    if verdict.winner:
        [ratio] = [p.ratio for p in verdict.pairs if {p.lower, p.higher} == {name, worse[0]}]
        if list(standings).index(name) == 0 and ratio[1] > 1:
            low, high = (f"{100 * (end - 1):,.0f}" for end in ratio[1:])
            return (
                f"Error: {name} is clearly the lowest. The next, {worse[0]}, is "
                f"{100 * (ratio[0] - 1):,.0f} % higher ({low} to {high} %)."
            )
    text = "Error: no entrant is clearly the lowest."
    if bound := standings[name].bound:
        text += f" {name} is at most {share(bound)} worse than the best"
        text += f" ({percent(1 - protocol.alpha)} confidence)."
    if worse:
        text += f" {listing(worse, MOST_NAMED)} {'are' if worse[1:] else 'is'} clearly worse."
    return text


def speed_line(verdict: Contest, steps: str) -> str:
    name, standings = verdict.recommended, verdict.optimizers
    missed = [other for other in verdict.speed_ranking if standings[other].cost is None]
    if len(missed) == len(standings):
        return "Speed: no entrant reached the target in most of its runs. Raise compare.target."
    if name in missed:
        fastest = next(other for other in verdict.speed_ranking if other not in missed)
        return f"Speed: {name} missed the target in most of its runs. {fastest} got there soonest."
    ratios = {n: standings[n].work_ratio for n in verdict.speed_ranking if n not in [name, *missed]}
    clear = {other: ratio for other, ratio in ratios.items() if ratio[1] > 1 or ratio[2] < 1}
    close = [
        other
        for other, (_, low, high) in ratios.items()
        if other not in clear and max(high, 1 / low) <= ABOUT_AS_MANY
    ]
    parts = [_times(ratio, steps, other) for other, ratio in list(clear.items())[:MOST_RATIOS]]
    if close:
        parts.append(f"about as many {steps} as {listing(close, MOST_NAMED)}")
    sentences = [f"{name} needs {', and '.join(parts)}."] if parts else []
    for side, is_fewer in (("slower", False), ("faster", True)):
        others = [n for n in list(clear)[MOST_RATIOS:] if (clear[n][1] > 1) == is_fewer]
        if others:
            sentences.append(f"It is clearly {side} than {listing(others, MOST_NAMED)}.")
    if unclear := [other for other in ratios if other not in clear and other not in close]:
        sentences.append(
            f"{name} is not clearly faster or slower than {listing(unclear, MOST_NAMED)}."
        )
    if missed:
        sentences.append(f"{listing(missed, MOST_NAMED)} missed the target in most runs.")
    return f"Speed: {' '.join(sentences)}"


def _times(ratio: Sequence[float], steps: str, other: str) -> str:
    mean, low, high = ratio
    if low > 1:
        return f"{mean:,.1f} times fewer {steps} than {other} ({low:,.1f} to {high:,.1f})"
    return f"{1 / mean:,.1f} times more {steps} than {other} ({1 / high:,.1f} to {1 / low:,.1f})"


def _baselines(verdict: DataSetVerdict, protocol: CompareSpec) -> str:
    parts = []
    for key, name in verdict.task.tuned_baselines.items():
        mean, low, high = verdict.baseline_ratios[key]
        if low > 1 or high < 1:
            side = "higher" if low > 1 else "lower"
            parts.append(f"{100 * abs(mean - 1):,.0f} % {side} than {name}'s")
        elif max(high, 1 / low) <= 1 + protocol.margin:
            parts.append(f"level with {name}'s")
        else:
            parts.append(f"not clearly different from {name}'s")
    return f"The network's error is {', and '.join(parts)}."
