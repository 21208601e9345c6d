"""Runs the league, and rewrites the tables of docs/league.md.

    python -m benchmarks.league tables|precise|networks [RULE,RULE,...]

A part enters its own rules, or those given, tuned and at their defaults, and AdamW on a cosine
schedule. One that is stopped goes on from where it was.
"""

import sys
from pathlib import Path
from statistics import median
from typing import NamedTuple

import pipeline
from pipeline.report.table import Gain, Table, Times
from pipeline.report.verdict.notes import gradient_times

DOCS = Path(__file__).parents[1] / "docs"
BASELINE = "adamw"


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


def row(label, comparison, name, untuned=None):
    """An entrant beside the comparison's baseline."""
    overall, parts = comparison.verdict.overall, comparison.verdict.data_sets
    own, on_each = overall.optimizers[name], [part.optimizers[name] for part in parts.values()]
    if own.set_apart:
        return [label, own.set_apart, *[None] * 6]
    seconds = gradient_times(comparison, list(parts))
    is_timed = own.cost is not None and {name, overall.baseline} <= seconds.keys()
    work = own.speed_up.inverse()
    widths = [each.rates["good"][1] / each.rates["good"][0] for each in on_each if each.rates]
    return [
        label,
        gain(own),
        "{}–{}–{}".format(*own.record),
        untuned and (overall.optimizers[untuned].set_apart or gain(overall.optimizers[untuned])),
        "missed" if own.cost is None else Times(*work),
        work.mean * seconds[name] / seconds[overall.baseline] if is_timed else None,
        round(median(widths)) if widths else None,
        sum(each.error_vs_boosting.high < 1 for each in on_each),
    ]


def by_problem(comparison, names):
    """Each problem's errors, with a mark on those that are shown to be worse than another."""
    parts = comparison.verdict.data_sets

    def cell(each):
        return each.set_apart or f"{each.error:.3g}{' ▼' * (each.status == 'worse')}"

    rows = [[n.split()[0], *(cell(part.optimizers[n]) for part in parts.values())] for n in names]
    caption = "Tuned, cross-validated error. ▼ marks one that is shown to be above another's."
    return Table("by_problem", caption, ["optimizer", *parts], rows)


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
    header = ["optimizer", "tuned: error lower by %", "W–T–L", "at its defaults", "work", "time"]
    header += ["good rates", "beats boosting"]
    decimals = {"tuned: error lower by %": 1, "at its defaults": 1, "time": 1}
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
