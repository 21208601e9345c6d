"""A verdict's tables."""

from collections.abc import Callable

from pipeline.compare.spec import CompareSpec
from pipeline.compare.verdict import Contest, DataSetVerdict, OverallVerdict
from pipeline.report.numbers import percent
from pipeline.report.table import Cell, Share, Spread, Table
from pipeline.text import listing


def confidence(protocol: CompareSpec) -> str:
    return f"{percent(1 - protocol.alpha)} interval"


def data_set_errors(verdict: DataSetVerdict, protocol: CompareSpec) -> Table:
    task, rows = verdict.task, []
    for name, standing in verdict.optimizers.items():
        diverged = Share(standing.diverged_trials, standing.trials * len(standing.fold_errors))
        test = "diverged" if standing.test_error is None else standing.test_error
        rows.append([*_error_and_gap(verdict, name), diverged, test])
    for key, label in reversed(list(task.baselines.items())):
        rows.append([f"({label})", verdict.baselines[key], *[None] * 4])
    header = ["optimizer", f"CV {task.error.name}", "gap", "p (Holm)", "trials diverged"]
    caption = f"Cross-validated {task.error.name} of {listing(verdict.targets, 3)}"
    caption += _gap_note(protocol)
    return Table("errors", caption, [*header, task.test_error.heading], rows, spread="margin")


def overall_errors(verdict: OverallVerdict, protocol: CompareSpec) -> Table:
    return Table(
        "errors",
        "Normalised error (over that of ignoring the inputs), averaged over the data "
        f"sets{_gap_note(protocol)} Wins, ties and losses count each opponent on each data set.",
        ["optimizer", "error", "gap", "p (Holm)", "mean rank", "wins", "ties", "losses"],
        [
            [*_error_and_gap(verdict, name), each.mean_rank, each.wins, each.ties, each.losses]
            for name, each in verdict.optimizers.items()
        ],
        spread="margin",
    )


def data_set_speeds(verdict: DataSetVerdict) -> Table:
    caption = _speed_caption(verdict.task.curve_name, "")
    return _speeds(verdict, caption, "runs reached", round)


def overall_speeds(verdict: OverallVerdict) -> Table:
    caption = _speed_caption("loss", ", over the least on that fold")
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
        rows.append([name, "; ".join(tuned) or "nothing to tune"])
    caption = "Recommended settings, with the ranges that were searched."
    return Table("recommended", caption, ["optimizer", "settings"], rows, 2)


def pairs(verdict: Contest, protocol: CompareSpec) -> Table:
    return Table(
        "pairs",
        f"Every pair, ± the {confidence(protocol)}, which is not corrected for their number.",
        ["lower error", "higher error", "difference", "p", "p (Holm)", "P(improvement)"],
        [
            [p.lower, p.higher, Spread(p.difference, p.margin), p.p, p.p_holm, p.improvement]
            for p in verdict.pairs
        ],
        labels=2,
        spread="margin",
    )


def _error_and_gap(verdict: Contest, name: str) -> list[Cell]:
    standing, leader = verdict.optimizers[name], next(iter(verdict.optimizers))
    error = Spread(standing.error, standing.interval[1] - standing.error)
    for pair in verdict.pairs:
        if (pair.lower, pair.higher) == (leader, name):
            return [name, error, Spread(pair.difference, pair.margin), pair.p_holm]
    return [name, error, None, None]


def _gap_note(protocol: CompareSpec) -> str:
    return f", ± the {confidence(protocol)}. The gap to the first is paired by fold."


def _speed_caption(loss: str, relative_to: str) -> str:
    return (
        f"Speed: gradient evaluations to reach the training {loss} that three quarters of a "
        f"fold's retrained runs reach{relative_to}. A miss is infinite."
    )


def _speeds(verdict: Contest, caption: str, counted: str, shown: Callable[[float], Cell]) -> Table:
    standings = ((name, verdict.optimizers[name]) for name in verdict.speed_ranking)
    rows = [
        [name, "missed" if each.cost is None else shown(each.cost), Share(*each.reached)]
        for name, each in standings
    ]
    return Table("speed", caption, ["optimizer", "median cost", counted], rows)
