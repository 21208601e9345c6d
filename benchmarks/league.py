"""Runs the league, and rewrites the tables of docs/league.md.

    python -m benchmarks.league tables|precise|networks [RULE,RULE,...]

A part enters its own rules, or those given, tuned and at their defaults, and AdamW on a cosine
schedule. One that is stopped goes on from where it was.
"""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.stats import gmean

import pipeline
from pipeline.compare.decision import Design
from pipeline.report.numbers import factor
from pipeline.report.table import Gain, Table, Times
from pipeline.stats import ratio_alone

DOCS = Path(__file__).parents[1] / "docs"
BASELINE = "adamw"
GOOD_SHARE = 0.9  # of the best rate's gain over ignoring the inputs


class Part(NamedTuple):
    experiment: str
    trials: int
    rules: str


PARTS = {
    "tables": Part("suite", 8, "glob(*)"),
    "precise": Part(
        "precise",
        8,
        "adamw,lbfgs,levenberg_marquardt,muon,nesterov,prodigy,rprop,schedule_free_adamw,soap",
    ),
    "networks": Part(
        "networks",
        4,
        "adamw,adagrad,adan,lion,muon,nesterov,prodigy,rmsprop,schedule_free_adamw,sgd,soap",
    ),
}


def compared(part, *overrides):
    result = pipeline.run_compare(
        f"experiment={part.experiment}", *overrides, "report=false", progress=True
    )
    return result.results.comparisons[0]


def gain(standing):
    return Gain(*(100 * share for share in standing.gain)) if standing.gain else None


def good_rates(part, name):
    """How many times the highest good rate of the scan is the lowest."""
    if not (scan := part.optimizers[name].rates):
        return 1
    gains = part.baselines[part.task.trivial_baseline] - np.array(scan["errors"])
    good = np.array(scan["lr"])[gains >= gains.max() - (1 - GOOD_SHARE) * abs(gains.max())]
    return good.max() / good.min()


def pace(comparison, name):
    """Processor seconds for a row, as the geometric mean over the problems."""
    return gmean(
        [each[name]["seconds"] / each[name]["rows"] for each in comparison.details.values()]
    )


def row(label, comparison, name, untuned=None):
    """An entrant beside the comparison's baseline."""
    overall, parts = comparison.verdict.overall, comparison.verdict.data_sets.values()
    if (own := overall.optimizers[name]).set_apart:
        return [label, own.set_apart, *[None] * 6]
    work = own.speed_up.inverse()
    time = work.mean * pace(comparison, name) / pace(comparison, overall.baseline)
    return [
        label,
        gain(own),
        "{}–{}–{}".format(*own.record),
        untuned and (overall.optimizers[untuned].set_apart or gain(overall.optimizers[untuned])),
        "missed" if own.cost is None else Times(*work),
        None if own.cost is None else f"{factor(time)}×",
        f"{gmean([good_rates(part, name) for part in parts]):.0f}×",
        sum(part.optimizers[name].error_vs_boosting.high < 1 for part in parts),
    ]


def by_problem(comparison, names):
    """Each problem's errors, with a mark where the folds show a difference from the baseline."""
    verdict = comparison.verdict
    folds = Design.folds(overlap=1 / (verdict.protocol.folds - 1)).for_error

    def cell(part, name):
        own, baseline = part.optimizers[name], part.optimizers[verdict.overall.baseline]
        logs = np.log(own.fold_errors), np.log(baseline.fold_errors)
        ratio = ratio_alone(*logs, folds, verdict.protocol.alpha)
        mark = " ▲" if ratio.high < 1 else " ▼" if ratio.low > 1 else ""
        return own.set_apart or f"{own.error:#.3g}{mark}"

    rows = [[n.split()[0], *(cell(part, n) for part in verdict.data_sets.values())] for n in names]
    caption = f"Tuned, cross-validated error. ▲ is clearly better than {BASELINE}, and ▼ worse."
    return Table("by_problem", caption, ["optimizer", *verdict.data_sets], rows)


def tables_of(part):
    tuned = f" trials={part.trials}"
    rules = compared(
        part,
        f"optimizer={part.rules}",
        f"compare.trials=0,{part.trials}",
        f"compare.baseline='{BASELINE}{tuned}'",
    )
    # A schedule needs a longer patience, which would change every rival's runs.
    cosine = compared(part, f"optimizer={BASELINE}", "schedule=constant,cosine")
    names = [name for name in rules.verdict.overall.optimizers if name.endswith(tuned)]
    rows = [row(n.split()[0], rules, n, n.replace(tuned, " trials=0")) for n in names]
    rows.append(row(f"{BASELINE}, cosine", cosine, f"{BASELINE} schedule=cosine"))
    rows.sort(key=lambda each: -each[1].mean if isinstance(each[1], Gain) else float("inf"))
    header = ["optimizer", "tuned, % lower", "W–T–L", "at its defaults", "work", "time"]
    header += ["good rates", "beats boosting"]
    decimals = {"tuned, % lower": 1, "at its defaults": 1}
    league = Table("league", f"Beside tuned {BASELINE}.", header, rows, decimals=decimals)
    return league, by_problem(rules, names)


def rewrite(name, text):
    page, mark = DOCS / "league.md", f"<!-- benchmarks/league.py writes the part `{name}` here. -->"
    before, _, after = page.read_text(encoding="utf-8").split(mark)
    page.write_text(f"{before}{mark}\n\n{text}\n{mark}{after}", encoding="utf-8")


if __name__ == "__main__":
    name, *rules = sys.argv[1:]
    league, problems = tables_of(PARTS[name]._replace(rules=rules[0]) if rules else PARTS[name])
    shown = [league] if name == "tables" else [league, problems]
    rewrite(name, "\n".join(table.markdown() for table in shown))
