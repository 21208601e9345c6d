"""The words and tables of a verdict across several tables, where the table is the unit."""

from collections import Counter
from collections.abc import Iterator, Mapping
from statistics import median

from pipeline.compare.spec import CompareSpec
from pipeline.compare.verdict import DataSetVerdict, OverallStanding, OverallVerdict
from pipeline.grouping import grouped
from pipeline.report.numbers import percent
from pipeline.report.table import TIED_SIGN, Cell, Interval, Placed, Table
from pipeline.report.verdict.answer import error_line, speed_line
from pipeline.report.verdict.tables import confidence
from pipeline.text import count, listing

MOST_SPELLED_OUT = 3  # entrants whose gain gets a sentence
FEW_TABLES = 6
Parts = Mapping[str, DataSetVerdict]


def answer(verdict: OverallVerdict, protocol: CompareSpec, parts: Parts) -> list[str]:
    rivals = [name for name in verdict.optimizers if name != verdict.baseline]
    shown = rivals if len(rivals) <= MOST_SPELLED_OUT else [verdict.recommended]
    return [
        f"On tables like these {len(parts)}, use {verdict.recommended}.",
        error_line(verdict, protocol),
        speed_line(verdict, "passes over the rows"),
        *(_gain(name, verdict) for name in shown if name != verdict.baseline),
        _against_boosting(verdict.recommended, parts),
    ]


def cautions(parts: Parts) -> Iterator[str]:
    if len(parts) < FEW_TABLES:
        yield (
            f"{count(len(parts), 'table')} say little about other tables, so these intervals are "
            "wide. Each table's own verdict follows, and experiment=suite has 20 tables."
        )
    lost = Counter[str]()
    for part in parts.values():
        lost.update({name: each.diverged_retrains for name, each in part.optimizers.items()})
    if named := [f"{runs} of {name}" for name, runs in lost.most_common() if runs]:
        yield (
            f"Retrained runs diverged ({listing(named)}). Each counts as ten times the error of "
            "ignoring the inputs."
        )


def typical_step_seconds(by_table: Mapping[str, Mapping[str, float]]) -> dict[str, float]:
    """Each entrant's time for a gradient, as a multiple of the least: the median over tables."""
    timed = [seconds for seconds in by_table.values() if seconds and min(seconds.values())]
    return {
        name: median(seconds[name] / min(seconds.values()) for seconds in timed)
        for name in (timed[0] if timed else ())
    }


def gains(verdict: OverallVerdict, protocol: CompareSpec) -> Table:
    def row(name: str, each: OverallStanding) -> list[Cell]:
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
        f"Cross-validated error: {', then '.join(errors)}. The lowest is in bold, and {TIED_SIGN} "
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


def _gain(name: str, verdict: OverallVerdict) -> str:
    each = verdict.optimizers[name]
    (gain, least, most), (wins, ties, losses) = each.gain, each.record
    return (
        f"Beside {verdict.baseline}, the error of {name} is {_change(gain)} (from "
        f"{_change(least)} to {_change(most)}). It wins on {count(wins, 'table')}, ties on {ties} "
        f"and loses on {losses}."
    )


def _change(gain: float) -> str:
    size = 100 * abs(gain)
    return f"{size:,.{1 if size < 100 else 0}f} % {'lower' if gain >= 0 else 'higher'}"


def _against_boosting(name: str, parts: Parts) -> str:
    wins = sum(
        part.optimizers[name].error < part.baselines[list(part.task.tuned_baselines)[-1]]
        for part in parts.values()
    )
    return (
        f"With {name}, the network's error is lower than gradient boosting's on {wins} of "
        f"{len(parts)} tables."
    )
