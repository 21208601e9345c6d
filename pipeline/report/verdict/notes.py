"""How a verdict was reached, and what could mislead."""

from collections import Counter
from collections.abc import Iterator, Mapping
from statistics import median

from pipeline.compare.space import USUAL_SEARCH
from pipeline.compare.summary import Comparison
from pipeline.compare.verdict import DataSetVerdict, OverallVerdict, Verdict
from pipeline.grouping import grouped
from pipeline.report.numbers import number
from pipeline.report.sweep.sentences import unseen_classes
from pipeline.text import count, listing

FEW_TABLES = 6
SLOW_STEP = 3  # A gradient that takes this many times as long as a quick one is pointed out.
LEAST_SECONDS = 0.2  # Less processor time than this is too little to trust.


def on_one_table(verdict: DataSetVerdict) -> list[str]:
    return [
        *unequal_tuning(verdict),
        *unseen_classes(verdict.unseen_classes),
        *_divergence([verdict], f"an error of {number(verdict.diverged_error)}"),
        *_edges(verdict),
        *_pooled(verdict),
    ]


def skipped(verdict: Verdict) -> list[str]:
    return [f"Skipped: {reason}" for reason in dict.fromkeys(verdict.skipped.values())]


def across_tables(verdict: OverallVerdict, parts: Mapping[str, DataSetVerdict]) -> Iterator[str]:
    tables = len(parts) - sum(len(problems) - 1 for problems in verdict.sharing_rows)
    for problems in verdict.sharing_rows:
        yield f"{listing(problems)} share their rows, so together they count as one table."
    if tables == 1:
        yield "The tests are therefore across its folds, and say nothing about other tables."
    elif tables < FEW_TABLES:
        yield (
            f"{count(tables, 'table')} say little about other tables, so these intervals are "
            "wide. Each one's own verdict follows, and experiment=suite has 20 tables."
        )
    yield from unequal_tuning(next(iter(parts.values())))
    yield from _divergence(list(parts.values()), "ten times the error of ignoring the inputs")


def unequal_tuning(verdict: DataSetVerdict) -> Iterator[str]:
    standings, facts = verdict.optimizers, []
    budgets = grouped(standings, lambda name: standings[name].trials)
    if len(budgets) > 1:
        facts += [f"{listing(names, 3)} had {count(n, 'trial')}" for n, names in budgets.items()]
    tuned = {name: each for name, each in standings.items() if each.trials}
    for key in USUAL_SEARCH:
        how = {n: _treatment(e.limits.get(key)) for n, e in tuned.items() if key in e.settings}
        treatments = grouped(how, how.__getitem__)
        if len(treatments) > 1:
            each = (f"{way} for {listing(names, 3)}" for way, names in treatments.items())
            facts.append(f"{key} was {listing(each)}")
    idle = [name for name, each in tuned.items() if not each.search]
    if 0 < len(idle) < len(tuned):
        facts.append(f"there was nothing to tune for {listing(idle, 3)}")
    if facts:
        yield f"The entrants were tuned unequally: {'; '.join(facts)}."


def _treatment(limits: list[float] | None) -> str:
    if limits is None:
        return "searched freely"
    return "fixed" if len(limits) == 1 else f"kept within {min(limits):g} to {max(limits):g}"


def gradient_times(comparison: Comparison, data_sets: list[str]) -> dict[str, float]:
    """Each entrant's processor time for a gradient of the same rows, over a quick entrant's.

    It is the median over the data sets, for the entrants that ran long enough to be timed.
    """
    ratios: dict[str, list[float]] = {}
    for data in data_sets:
        timed = (item for item in comparison.details[data].items() if item[1]["rows"])
        paces = {n: d["seconds"] / d["rows"] for n, d in timed if d["seconds"] >= LEAST_SECONDS}
        for name, pace in paces.items():
            # Among many entrants, the very quickest may be an oddity.
            ratios.setdefault(name, []).append(pace / sorted(paces.values())[len(paces) // 4])
    return {name: median(each) for name, each in ratios.items()}


def slow_steps(times: Mapping[str, float]) -> Iterator[str]:
    if slow := [f"{name} ({ratio:,.0f}×)" for name, ratio in times.items() if ratio >= SLOW_STEP]:
        quick = min(times, key=lambda name: abs(times[name] - 1))
        yield (
            "Speed counts gradients, not seconds. On the same rows, one takes much more processor "
            f"time for {listing(slow)} than for {quick}."
        )


def _divergence(parts: list[DataSetVerdict], counts_as: str) -> Iterator[str]:
    lost = Counter[str]()
    for part in parts:
        lost.update({name: each.diverged_retrains for name, each in part.optimizers.items()})
    if named := [f"{runs} of {name}" for name, runs in lost.most_common() if runs]:
        yield f"Retrained runs diverged ({listing(named)}). Each counts as {counts_as}."


def _edges(verdict: DataSetVerdict) -> Iterator[str]:
    found: dict[str, list[str]] = {}
    for name, standing in verdict.optimizers.items():
        for key, end in standing.edges.items():
            found.setdefault(key, []).append(f"{name} ({standing.settings[key]:g}, {end})")
    for key, names in found.items():
        yield (
            f"The best {key} lies at the edge of its search space for {listing(names, 4)}. "
            f"A wider optimizer.search.{key}=[LOW,HIGH] may do better."
        )


def _pooled(verdict: DataSetVerdict) -> Iterator[str]:
    if len(verdict.targets) > 1:
        yield f"{verdict.task.error.name} pools the targets, so the largest dominates."
