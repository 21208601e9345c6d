"""A verdict's tables."""

from collections.abc import Callable

from pipeline.compare.spec import CompareSpec
from pipeline.compare.verdict import Contest, DataSetVerdict, OverallVerdict
from pipeline.report.numbers import percent
from pipeline.report.table import Cell, Interval, Share, Spread, Table
from pipeline.report.verdict.answer import share
from pipeline.text import listing

WORK_RATIO = "work over the recommended's"


def confidence(protocol: CompareSpec) -> str:
    return f"{percent(1 - protocol.alpha)} interval"


def data_set_errors(verdict: DataSetVerdict, protocol: CompareSpec) -> Table:
    task, rows = verdict.task, []
    for name, standing in verdict.optimizers.items():
        test = "diverged" if standing.test_error is None else standing.test_error
        rows.append([*_error_and_gap(verdict, name), test])
    for key, error in sorted(verdict.baselines.items(), key=lambda item: item[1]):
        rows.append([f"({task.baseline_names[key]})", error, None, None, None])
    header = ["optimizer", task.cross_validated_error.heading, *_gap_headings(verdict)]
    caption = f"Cross-validated (CV) {task.error.name} of {listing(verdict.targets, 3)}"
    caption += _gap_note(verdict, protocol)
    header.append(task.test_error.heading)
    chosen = [at for at, name in enumerate(verdict.optimizers) if name == verdict.recommended]
    return Table("errors", caption, header, rows, spread="margin", chosen_rows=chosen)


def overall_errors(verdict: OverallVerdict, protocol: CompareSpec) -> Table:
    return Table(
        "errors",
        "Normalised error (over that of ignoring the inputs), averaged over the data sets"
        f"{_gap_note(verdict, protocol)} Wins, ties and losses count each rival on each data set.",
        ["optimizer", "error", *_gap_headings(verdict), "mean rank", "wins", "ties", "losses"],
        [
            [*_error_and_gap(verdict, name), each.mean_rank, each.wins, each.ties, each.losses]
            for name, each in verdict.optimizers.items()
        ],
        spread="margin",
    )


def data_set_speeds(verdict: DataSetVerdict) -> Table:
    target = "the target"
    if verdict.speed_target:
        target = f"a training {verdict.task.error.name} of {verdict.speed_target:g}"
    caption = f"Speed: gradient evaluations to reach {target}."
    return _speeds(verdict, caption, "runs reached", round)


def overall_speeds(verdict: OverallVerdict) -> Table:
    caption = "Speed: the work to reach the target, as a multiple of the least on each fold."
    return _speeds(verdict, caption, "folds reached", float)


def interquartile_means(verdict: OverallVerdict, protocol: CompareSpec) -> Table:
    ranked = sorted(verdict.optimizers.items(), key=lambda item: item[1].iqm)
    return Table(
        "interquartile_mean",
        f"Interquartile mean (IQM) of normalised error, with a bootstrap {confidence(protocol)}.",
        ["optimizer", "IQM", "from", "to"],
        [[name, standing.iqm, *standing.iqm_interval] for name, standing in ranked],
    )


def settings(verdict: DataSetVerdict) -> Table:
    rows = []
    for name, standing in verdict.optimizers.items():
        tuned = (
            f"{key} = {standing.settings[key]:.12g} ({low:g} to {high:g})"
            for key, (low, high) in standing.search.items()
        )
        for_speed = (f"{key} = {value:.12g}" for key, value in standing.speed_settings.items())
        rows.append([name, "; ".join(tuned) or "nothing to tune", "; ".join(for_speed) or None])
    caption = "The chosen settings, with the ranges that were searched."
    return Table("recommended", caption, ["optimizer", "for error", "for speed"], rows, 3)


def pairs(verdict: Contest, protocol: CompareSpec) -> Table:
    tested = ["ratio", "from", "to"] if verdict.recommended else ["p", "p (Holm)"]
    return Table(
        "pairs",
        f"Every pair. The difference is ± a {confidence(protocol)} that is not corrected for "
        "their number, and decides nothing. P(improvement) is how often a run of the first beats "
        "one of the second.",
        ["lower error", "higher error", "difference", *tested, "P(improvement)"],
        [
            [
                *(pair.lower, pair.higher, Spread(pair.difference, pair.margin)),
                *(pair.ratio or (pair.p, pair.p_holm)),
                pair.improvement,
            ]
            for pair in verdict.pairs
        ],
        labels=2,
        spread="margin",
        decimals={"P(improvement)": 2},
    )


def _gap_headings(verdict: Contest) -> list[str]:
    return ["beside the best", "worse by at most"] if verdict.recommended else ["gap", "p (Holm)"]


def _error_and_gap(verdict: Contest, name: str) -> list[Cell]:
    standing, leader = verdict.optimizers[name], next(iter(verdict.optimizers))
    error = Spread(standing.error, standing.interval[1] - standing.error)
    if verdict.recommended:
        status = "best" if name == verdict.winner else standing.status
        return [name, error, status, share(standing.bound)]
    for pair in verdict.pairs:
        if (pair.lower, pair.higher) == (leader, name):
            return [name, error, Spread(pair.difference, pair.margin), pair.p_holm]
    return [name, error, None, None]


def _gap_note(verdict: Contest, protocol: CompareSpec) -> str:
    if verdict.recommended:
        return (
            f", ± the {confidence(protocol)}. Equivalent means within {percent(protocol.margin)}."
        )
    return f", ± the {confidence(protocol)}. The gap to the first is paired by fold."


def _speeds(verdict: Contest, caption: str, counted: str, shown: Callable[[float], Cell]) -> Table:
    header, rows = ["optimizer", "median cost", counted], []
    for name in verdict.speed_ranking:
        each = verdict.optimizers[name]
        rows.append(
            [name, "missed" if each.cost is None else shown(each.cost), Share(*each.reached)]
        )
        if verdict.recommended:
            ratio = 1.0 if name == verdict.recommended else Interval(*each.work_ratio)
            rows[-1] += [ratio, "yes" if name in verdict.slower else "no"]
    if verdict.recommended:
        header += [WORK_RATIO, "shown slower"]
    return Table("speed", caption, header, rows, decimals={WORK_RATIO: 2})
