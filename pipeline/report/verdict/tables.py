"""A verdict's tables. Their ratios are over the recommended entrant's, as in its sentences."""

from collections.abc import Mapping
from typing import Any

from pipeline.compare.entrants import REFERENCE
from pipeline.compare.spec import CompareSpec
from pipeline.compare.summary import Comparison
from pipeline.compare.verdict import (
    Contest,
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
    Cell,
    Change,
    Interval,
    Placed,
    Share,
    Spread,
    Table,
    Times,
)
from pipeline.report.verdict.advice import work_unit
from pipeline.stats import SAME, Ratio
from pipeline.text import count, listing
from pipeline.tracking import as_param

Parts = Mapping[str, DataSetVerdict]
WHY_APART = {"failed": "failed to train", "unsuited": "too few steps within the allowance"}


def confidence(protocol: CompareSpec) -> str:
    return f"{percent(1 - protocol.alpha)} interval"


def data_set_errors(verdict: DataSetVerdict, protocol: CompareSpec, is_tested: bool) -> Table:
    task, ranked = verdict.task, _ranked(verdict)
    *rows, untuned = _error_rows(verdict)
    for row, name in zip(rows, ranked, strict=True):
        test_error = verdict.optimizers[name].test_error
        row.append("diverged" if test_error is None else test_error)
    rows.append([*untuned, None])
    for key, error in sorted(verdict.baselines.items(), key=lambda item: item[1]):
        change = _change(verdict.baseline_ratios[key].inverse())
        rows.append([f"({task.baseline_names[key]})", error, change, None, None])
    return Table(
        "errors",
        f"Cross-validated (CV) {task.error.name} of {listing(verdict.targets, 3)}, with "
        f"{confidence(protocol)}s. Lower is better.",
        [
            "optimizer",
            task.cross_validated_error.heading,
            *_versus(verdict),
            task.test_error.heading,
        ],
        rows,
        spread="margin",
        chosen_rows=[list(ranked).index(verdict.recommended)],
    ).without([] if is_tested else [task.test_error.heading])


def overall_errors(verdict: OverallVerdict, protocol: CompareSpec) -> Table:
    return Table(
        "errors",
        "Error as a share of that of ignoring the inputs: the geometric mean over the tables, with "
        f"{confidence(protocol)}s.",
        ["optimizer", "error", *_versus(verdict)],
        _error_rows(verdict),
        spread="margin",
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
        return (" to " if is_range else ", ").join(map(as_param, values))

    rows: list[list[Cell]] = [
        [name, key, as_param(each.settings.get(key)), tried(values)]
        for name, each in verdict.optimizers.items()
        for key, values in each.search.items()
    ]
    rows += [
        [name, None, "untuned", None] for name, e in verdict.optimizers.items() if not e.search
    ]
    caption = "The chosen settings, and what was tried."
    return Table("recommended", caption, ["optimizer", "setting", "chosen", "tried"], rows, 2)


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
        if each.set_apart and name not in _ranked(verdict):
            return [name, None, None, None, None, None, None, each.set_apart]
        status = "best" if name == verdict.winner else each.status
        if name == verdict.baseline:
            return [name, None, None, None, None, None, each.mean_rank, status]
        gain = Interval(*(100 * share for share in each.gain))
        return [name, gain, *each.record, Interval(*each.speed_up), each.mean_rank, status]

    header = ["optimizer", "gain %", "wins", "ties", "losses", "speed-up", "mean rank"]
    return Table(
        "gains",
        f"Beside {verdict.baseline}: the gain is the share by which the error is lower, and the "
        "speed-up how many times less work reaches the target. Both are geometric means over the "
        f"tables, each with its own {confidence(protocol)}. A win or a loss is a table on which "
        "the folds show a difference.",
        [*header, "beside the best"],
        [row(name, each) for name, each in verdict.optimizers.items()],
        decimals={"gain %": 1, "speed-up": 2, "mean rank": 2},
        is_for_paper=True,
    )


def by_table(verdict: OverallVerdict, protocol: CompareSpec, parts: Parts) -> Table:
    def cell(part: DataSetVerdict, name: str) -> Placed:
        each = part.optimizers[name]
        if each.error == min(other.error for other in part.optimizers.values()):
            return Placed(each.error, "best")
        return Placed(each.error, "worse" if each.status == "worse" else "tied")

    by_error = grouped(parts.values(), lambda part: part.task.error.name)
    errors = [f"{name} for {count(len(same), 'table')}" for name, same in by_error.items()]
    return Table(
        "by_table",
        f"Cross-validated error: {', then '.join(errors)}. The lowest is in bold, and † "
        f"marks those that are not shown to be worse, at {percent(protocol.alpha)}.",
        ["table", *verdict.optimizers],
        [
            [part.data, *(cell(part, name) for name in verdict.optimizers)]
            for same in by_error.values()
            for part in same
        ],
        has_units_by_row=True,
        is_for_paper=True,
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
    """All but those that are set apart, unless all are."""
    standings = dict(verdict.optimizers)
    return {name: each for name, each in standings.items() if not each.set_apart} or standings


def _versus(verdict: Contest) -> list[str]:
    return [f"vs. {verdict.recommended}", f"vs. {REFERENCE}"]


def _error_rows(verdict: Contest) -> list[list[Cell]]:
    """The ranked entrants, and last untuned Adam."""

    def row(name: str, each: Result, vs_untuned: Ratio = SAME) -> list[Cell]:
        error = Spread(each.error, each.interval[1] - each.error)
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
    )
