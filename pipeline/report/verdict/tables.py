"""A verdict's tables. Their ratios are over the recommended entrant's, as in its sentences."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

from pipeline import stats
from pipeline.compare.entrants import REFERENCE
from pipeline.compare.spec import CompareSpec
from pipeline.compare.summary import Comparison
from pipeline.compare.verdict import (
    Contest,
    DataSetStanding,
    DataSetVerdict,
    OverallStanding,
    OverallVerdict,
    Result,
    Standing,
    json_key,
    task_of,
)
from pipeline.grouping import grouped
from pipeline.report.numbers import percent
from pipeline.report.table import (
    SIGNS,
    Cell,
    Change,
    Gain,
    Place,
    Placed,
    Share,
    Spread,
    Table,
    Times,
)
from pipeline.report.verdict.advice import work_unit
from pipeline.stats import SAME, Ratio
from pipeline.text import capital, count, listing
from pipeline.tracking import as_param

Parts = Mapping[str, DataSetVerdict]
WHY_APART = {"failed": "failed to train", "unsuited": "too few steps within the allowance"}


def confidence(protocol: CompareSpec) -> str:
    return f"{percent(1 - protocol.alpha)} interval"


def as_typed(setting: Any) -> str:
    """A setting as on the command line. Tuples come back from verdict.json as lists."""
    return as_param(tuple(setting) if isinstance(setting, list) else setting)


def data_set_errors(verdict: DataSetVerdict, protocol: CompareSpec) -> Table:
    task, ranked = verdict.task, _ranked(verdict)
    *rows, untuned = _error_rows(verdict, has_margin=True)
    for row, name in zip(rows, ranked, strict=True):
        test_error = verdict.optimizers[name].test_error
        row.append("diverged" if test_error is None else test_error)
    rows.append([*untuned, None])
    for key, error in sorted(verdict.baselines.items(), key=lambda item: item[1]):
        change = _change(verdict.baseline_ratios[key].inverse())
        rows.append([f"({task.baseline_names[key]})", error, change, None, None])
    header = ["optimizer", task.cross_validated_error.heading, *_versus(verdict)]
    header.append(task.test_error.heading)
    if verdict.classes:
        header.append("CV accuracy")
        accuracies = [stats.mean(verdict.optimizers[name].fold_accuracies) for name in ranked]
        for row, accuracy in zip_longest(rows, accuracies):
            row.append(accuracy)
    return Table(
        "errors",
        f"Cross-validated (CV) {task.error.name} of {listing(verdict.targets, 3)}, with "
        f"{confidence(protocol)}s. Lower is better.",
        header,
        rows,
        spread="margin",
        decimals={"CV accuracy": 3},
        is_for_paper=True,
        short_headings={"CV accuracy": "CV acc."},
        chosen_rows=[list(ranked).index(verdict.recommended)],
    ).without([] if verdict.test_rows else [task.test_error.heading])


def overall_errors(verdict: OverallVerdict, protocol: CompareSpec) -> Table:
    return Table(
        "errors",
        "Error as a share of that of ignoring the inputs: the geometric mean over the "
        f"{verdict.noun}s. Differences have {confidence(protocol)}s; those from "
        f"{verdict.recommended} allow for testing all pairs, and so are wider.",
        ["optimizer", "error", *_versus(verdict)],
        _error_rows(verdict, has_margin=False),
        is_for_paper=True,
        chosen_rows=[list(_ranked(verdict)).index(verdict.recommended)],
    )


def data_set_speeds(verdict: DataSetVerdict) -> Table:
    caption = (
        f"Speed: gradient evaluations to reach a training {verdict.task.error.name} of "
        f"{verdict.speed_target:g}. The ratios are of {work_unit(verdict)}; lower is quicker."
    )
    return _speeds(verdict, caption, "runs reached", decimals=0)


def overall_speeds(verdict: OverallVerdict) -> Table:
    caption = "Speed: the work to reach the target, as a multiple of the least on each fold."
    return _speeds(verdict, caption, "folds reached", decimals=2)


def set_apart(verdict: DataSetVerdict) -> list[Table]:
    rows: list[list[Cell]] = [
        [name, each.error, round(each.steps), WHY_APART[each.set_apart]]
        for name, each in verdict.optimizers.items()
        if each.set_apart and name not in _ranked(verdict)
    ]
    header = ["optimizer", verdict.task.cross_validated_error.heading, "steps taken", "why"]
    return [Table("set_apart", "Not ranked.", header, rows)] if rows else []


def settings(verdict: DataSetVerdict) -> Table:
    def tried(values: list[Any]) -> str:
        is_range = len(values) == 2 and all(type(value) in (int, float) for value in values)
        return (" to " if is_range else ", ").join(map(as_typed, values))

    def good(key: str, each: DataSetStanding) -> str | None:
        return tried(sorted(set(each.rates["good"]))) if key == "lr" and each.rates else None

    rows: list[list[Cell]] = [
        [name, key, as_typed(each.settings.get(key)), tried(values), good(key, each)]
        for name, each in verdict.optimizers.items()
        for key, values in each.search.items()
    ]
    rows += [
        [name, None, "untuned", None, None]
        for name, e in verdict.optimizers.items()
        if not e.search
    ]
    caption = (
        "The chosen settings, and what was tried. Good rates came within 10 % of the lowest error "
        "in the scan, whose runs are short."
    )
    header = ["optimizer", "setting", "chosen", "tried", "good rates"]
    return Table("recommended", caption, header, rows, 2)


def pairs(verdict: Contest, protocol: CompareSpec) -> Table:
    return Table(
        "pairs",
        f"Every pair. The difference is ± a {confidence(protocol)} that is not corrected for "
        "their number, and decides nothing. P(improvement) is how often a run of the first beats "
        "one of the second.",
        ["lower error", "higher error", "difference", "ratio", "from", "to", "P(improvement)"],
        [
            [p.lower, p.higher, Spread(p.difference, p.margin), *p.ratio, p.improvement]
            for p in verdict.pairs
        ],
        labels=2,
        spread="margin",
        decimals={"P(improvement)": 2},
    )


def gains(verdict: OverallVerdict, protocol: CompareSpec) -> Table:
    def row(name: str, each: OverallStanding) -> list[Cell]:
        label = Placed(name, _place(verdict, name))
        rank = each.mean_rank if name in verdict.ranked else None
        if name == verdict.baseline:
            return [label, 0.0, None, None, None, None, rank]
        gain = (
            Gain(*(100 * share for share in each.gain))
            if each.gain and label.place != "failed"
            else None
        )
        # Beside a miss, a ratio would rest on what a miss is counted as.
        is_timed = None not in (each.cost, verdict.optimizers[verdict.baseline].cost)
        speed_up = Times(*each.speed_up) if each.speed_up and is_timed else None
        if not any(each.record):  # No table suits it.
            return [label, *[None] * 6]
        return [label, gain, *each.record, "missed" if each.cost is None else speed_up, rank]

    noun, rows = verdict.noun, [row(*item) for item in verdict.optimizers.items()]
    return Table(
        "gains",
        f"Gains over {verdict.baseline}: the share by which the error is lower, and how many times "
        f"less work reaches the target, as geometric means over the {noun}s with "
        f"{confidence(protocol)}s. Wins (W), ties (T) and losses (L) count {noun}s. The lowest "
        "error is in bold.",
        ["optimizer", "gain %", "wins", "ties", "losses", "speed-up", "mean rank"],
        rows,
        decimals={"gain %": 1, "mean rank": 2},
        is_for_paper=True,
        footnotes=_footnotes(rows, protocol, f" on some {noun}s, which its row leaves out"),
        short_headings={"wins": "W", "ties": "T", "losses": "L", "mean rank": "rank"},
    )


def by_table(verdict: OverallVerdict, protocol: CompareSpec, parts: Parts) -> Table:
    def over_folds(each: DataSetStanding, values: Sequence[float], place: Place) -> Placed:
        if each.diverged_retrains == each.reached[1]:
            return Placed("diverged", place)
        return Placed(stats.mean(values), place, stats.deviation(values))

    def errors(part: DataSetVerdict) -> list[Cell]:
        standings = {name: part.optimizers[name] for name in verdict.optimizers}
        cells = (over_folds(e, e.fold_errors, _place(part, n)) for n, e in standings.items())
        return [capital(part.task.error.name), part.data, *cells]

    def accuracies(part: DataSetVerdict) -> list[Cell]:
        shares = {n: [100 * a for a in e.fold_accuracies] for n, e in part.optimizers.items()}
        highest = max(stats.mean(shares[name]) for name in part.ranked)

        def place(name: str) -> Place:
            if name not in part.ranked:
                return _place(part, name)
            return "best" if stats.mean(shares[name]) == highest else ""

        cells = (over_folds(part.optimizers[n], shares[n], place(n)) for n in verdict.optimizers)
        return ["Accuracy (%)", part.data, *cells]

    by_error = grouped(parts.values(), lambda part: part.task.error.name)
    rows = [errors(part) for same in by_error.values() for part in same]
    rows += [accuracies(part) for part in parts.values() if part.classes]
    is_tested = " Accuracy is not tested." * any(part.classes for part in parts.values())
    return Table(
        "by_table",
        f"Held-out results: the mean ± the standard deviation over "
        f"{count(protocol.folds * protocol.repeats, 'fold')}. The best is in bold.{is_tested}",
        ["metric", verdict.noun, *verdict.optimizers],
        rows,
        labels=2,
        has_units_by_row=True,
        is_for_paper=True,
        footnotes=_footnotes(rows, protocol, ""),
        has_groups=True,
    )


def of_earlier_format(comparison: Comparison) -> Table:
    """What verdicts of every format hold."""
    rows: list[list[Cell]] = []
    for data, part in comparison.parts.items():
        task, chosen = task_of(part), comparison.recommended(data)
        for name, each in part["optimizers"].items():
            errors = each[json_key("error", task)], each[json_key("test_error", task)]
            is_leading = name == part["winner"] or name in part["tied"]
            note = "recommended" if name == chosen else "not worse" if is_leading else "worse"
            rows.append([data, name, task.error.name, *errors, note])
    header = ["data", "optimizer", "error", "cross-validated", "test", "verdict"]
    return Table("errors", "Lowest error first.", header, rows, labels=3, has_units_by_row=True)


def _ranked(verdict: Contest) -> dict[str, Standing]:
    return {name: verdict.optimizers[name] for name in verdict.ranked}


def _place(verdict: Contest, name: str) -> Place:
    each = verdict.optimizers[name]
    if each.set_apart and name not in verdict.ranked:
        return each.set_apart
    if name == verdict.ranked[0]:
        return "best"
    return "tied" if each.status == "undecided" else each.status


def _footnotes(rows: Sequence[Sequence[Cell]], protocol: CompareSpec, unsuited: str) -> list[str]:
    """For the signs that the rows hold."""
    notes: dict[Place, str] = {
        "tied": f"Not shown to be worse than the best, at {percent(protocol.alpha)}.",
        "equivalent": f"Shown to be within {percent(protocol.margin)} of the best.",
        "unsuited": f"Not ranked: {WHY_APART['unsuited']}{unsuited}.",
        "failed": f"Not ranked: {WHY_APART['failed']}.",
    }
    used = {cell.place for row in rows for cell in row if isinstance(cell, Placed)}
    return [f"{SIGNS[place]} {note}" for place, note in notes.items() if place in used]


def _versus(verdict: Contest) -> list[str]:
    return [f"vs. {verdict.recommended}", f"vs. {REFERENCE}"]


def _error_rows(verdict: Contest, has_margin: bool) -> list[list[Cell]]:
    """The ranked entrants, and last untuned Adam."""

    def row(name: str, each: Result, vs_untuned: Ratio = SAME) -> list[Cell]:
        error = Spread(each.error, each.interval[1] - each.error) if has_margin else each.error
        return [name, error, _change(each.error_ratio), _change(vs_untuned)]

    rows = [row(name, each, each.error_vs_untuned) for name, each in _ranked(verdict).items()]
    return [*rows, row(f"({REFERENCE})", verdict.untuned_adam)]


def _change(ratio: Ratio) -> Change | None:
    return None if ratio == SAME else Change(*(100 * (end - 1) for end in ratio))


def _speeds(verdict: Contest, caption: str, counted: str, decimals: int) -> Table:
    best, untuned = verdict.optimizers[verdict.recommended], verdict.untuned_adam

    def row(name: str, each: Result, vs_untuned: Ratio = SAME) -> list[Cell]:
        # Beside a miss, a ratio would rest on what a miss is counted as.
        ratios = (
            None if ratio == SAME or None in (each.cost, other.cost) else Times(*ratio)
            for ratio, other in ((each.work_ratio, best), (vs_untuned, untuned))
        )
        return [name, "missed" if each.cost is None else each.cost, Share(*each.reached), *ratios]

    ranked = _ranked(verdict)
    rows = [
        row(n, ranked[n], ranked[n].work_vs_untuned) for n in verdict.speed_ranking if n in ranked
    ]
    return Table(
        "speed",
        caption,
        ["optimizer", "median cost", counted, *_versus(verdict)],
        [*rows, row(f"({REFERENCE})", untuned)],
        decimals={"median cost": decimals},
        is_for_paper=True,
    )
