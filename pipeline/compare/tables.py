"""A verdict's tables."""

from collections.abc import Mapping
from typing import Any

from pipeline.compare.sentences import Verdict, percent
from pipeline.report.groups import BASELINE_NAMES
from pipeline.report.table import Cell, Share, Spread, Table
from pipeline.report.wording import listing

Protocol = Mapping[str, Any]


def confidence(protocol: Protocol) -> str:
    return f"{percent(1 - protocol['alpha'])} interval"


def errors(verdict: Verdict, protocol: Protocol) -> Table:
    optimizers, across = verdict["optimizers"], "data_sets" in verdict
    gaps = {pair["higher"]: pair for pair in verdict["pairs"][: len(optimizers) - 1]}
    rows: list[list[Cell]] = []
    for name, own in optimizers.items():
        row: list[Cell] = [name, Spread(own["cv_rmse"], own["interval"][1] - own["cv_rmse"])]
        gap = gaps.get(name)
        row += [Spread(gap["difference"], gap["margin"]), gap["p_holm"]] if gap else [None, None]
        if across:
            row += [own["mean_rank"], own["wins"], own["ties"], own["losses"]]
        else:
            trials = own["trials"] * len(own["fold_rmse"])
            test = "diverged" if own["test_rmse"] is None else own["test_rmse"]
            row += [Share(own["diverged_trials"], trials), test]
        rows.append(row)
    gap_note = f", ± the {confidence(protocol)}. The gap to the first is paired by fold."
    if across:
        header = ["optimizer", "error", "gap", "p (Holm)", "mean rank", "wins", "ties", "losses"]
        caption = (
            f"Normalised error (RMSE over that of predicting the mean), averaged over the data "
            f"sets{gap_note} Wins, ties and losses count each opponent on each data set."
        )
    else:
        header = ["optimizer", "CV RMSE", "gap", "p (Holm)", "trials diverged", "test RMSE"]
        caption = f"Cross-validated RMSE of {listing(verdict['targets'], 3)}{gap_note}"
        for key in ("least_squares", "mean"):
            rows.append([f"({BASELINE_NAMES[key]})", verdict["baselines"][key], *[None] * 4])
    return Table("errors", caption, header, rows, spread="margin")


def speeds(verdict: Verdict) -> Table:
    across, rows = "data_sets" in verdict, []
    for name in verdict["speed_ranking"]:
        own = verdict["optimizers"][name]
        cost = "missed" if own["cost"] is None else own["cost"] if across else round(own["cost"])
        rows.append([name, cost, Share(*own["reached"])])
    caption = (
        "Speed: gradient evaluations to reach the training SSE that three quarters of a fold's "
        f"retrained runs reach{', over the least on that fold' * across}. A miss is infinite."
    )
    header = ["optimizer", "median cost", "folds reached" if across else "runs reached"]
    return Table("speed", caption, header, rows)


def interquartile_means(verdict: Verdict, protocol: Protocol) -> Table:
    ranked = sorted(verdict["optimizers"].items(), key=lambda item: item[1]["iqm"])
    return Table(
        "interquartile_mean",
        f"Interquartile mean (IQM) of normalised error, with a bootstrap {confidence(protocol)}.",
        ["optimizer", "IQM", "from", "to"],
        [[name, own["iqm"], *own["iqm_interval"]] for name, own in ranked],
    )


def settings(verdict: Verdict) -> Table:
    rows = []
    for name, own in verdict["optimizers"].items():
        tuned = (
            f"{key} = {own['settings'][key]:.12g} ({low:g} to {high:g})"
            for key, (low, high) in own["search"].items()
        )
        rows.append([name, "; ".join(tuned) or "nothing to tune"])
    caption = "Recommended settings, with the ranges that were searched."
    return Table("recommended", caption, ["optimizer", "settings"], rows, 2)


def pairs(verdict: Verdict, protocol: Protocol) -> Table:
    return Table(
        "pairs",
        f"Every pair, ± the {confidence(protocol)}, which is not corrected for their number.",
        ["lower error", "higher error", "difference", "p", "p (Holm)", "P(improvement)"],
        [
            [p["lower"], p["higher"], Spread(p["difference"], p["margin"])]
            + [p[key] for key in ("p", "p_holm", "improvement")]
            for p in verdict["pairs"]
        ],
        labels=2,
        spread="margin",
    )
