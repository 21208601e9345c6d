"""A verdict in words: what it found, how, and what could mislead."""

from collections.abc import Callable, Iterator

from pipeline.compare.verdict import Contest, DataSetVerdict, OverallVerdict, Verdict
from pipeline.report.numbers import number, percent
from pipeline.text import count, listing

ALL = 1000  # The verdict's group is named in full.


def data_set_finding(verdict: DataSetVerdict) -> list[str]:
    return [
        *_error(verdict, f"cross-validated {verdict.task.error.name}", where=""),
        _speed(verdict, lambda cost: count(round(cost), "gradient evaluation")),
        *_budgets(verdict),
    ]


def overall_finding(verdict: OverallVerdict, data_sets: int) -> list[str]:
    return [
        *_error(verdict, "normalised error", f" on average over these {data_sets} data sets"),
        _speed(verdict, lambda cost: f"{cost:.3g} times a fold's least cost"),
    ]


def data_set_cautions(verdict: DataSetVerdict) -> list[str]:
    checks = (_divergence, erratic_ties, _baselines, _edges, _untuned, _pooled)
    return [text for check in checks for text in check(verdict)]


def method(verdict: Verdict) -> list[str]:
    protocol = verdict.protocol
    allowances = {part.gradient_allowance for part in verdict.data_sets.values()}
    return [
        "The test rows were set aside, and the rest went through "
        f"{protocol.folds}-fold cross-validation, {count(protocol.repeats, 'time')}, with "
        "scaling fitted inside each fold. In each fold every optimizer had "
        f"{count(protocol.trials, 'quasi-random trial')}, judged on "
        f"{percent(protocol.inner_validation)} of the fold's training rows. The best trial was "
        f"trained again with {count(protocol.seeds, 'fresh seed')} and scored on the held-out "
        "rows. All optimizers shared folds, seeds and the allowance of gradient evaluations "
        f"({listing(f'{each:,}' for each in sorted(allowances))} for a final run).",
        "Pairs were compared by Nadeau and Bengio's corrected t-test on per-fold means, two-sided "
        f"at {percent(protocol.alpha)}, with Holm's correction over all pairs. The setting with "
        "the lowest validation error over all folds was then trained on the non-test rows and "
        "scored once on the test rows. That score took no part in the verdict.",
    ]


def erratic_ties(verdict: Contest) -> Iterator[str]:
    errors = {name: verdict.optimizers[name].error for name in verdict.tied}
    if far := [name for name, error in errors.items() if error > 1.5 * min(errors.values())]:
        yield (
            f"The tie with {listing(far)} does not mean equal quality: the error is over 50 % "
            "higher, but varies too much from fold to fold for the test to confirm it."
        )


def _error(verdict: Contest, measure: str, where: str) -> Iterator[str]:
    leader = next(iter(verdict.optimizers))
    error, tied = verdict.optimizers[leader].error, verdict.tied

    def sized(gap: float) -> str:
        return number(gap) + (f" ({percent(gap / error)})" if error else "")

    if verdict.winner:
        second = verdict.pairs[0]
        yield (
            f"{leader} wins{where}: its {measure}, {number(error)}, is significantly lower than "
            f"that of every other optimizer. The next, {second.higher}, is "
            f"{sized(second.difference)} higher."
        )
        return
    worse = [name for name in verdict.optimizers if name not in tied]
    rest = listing(tied[1:], ALL)
    if not worse and len(tied) > 6:
        rest = f"any of the other {len(tied) - 1}"
    yield (
        f"No winner{where}. {leader} has the lowest {measure}, {number(error)}, but the data "
        f"cannot tell it apart from {rest}."
    )
    if worse:
        yield f"It is significantly better than {listing(worse, ALL)}."
    if verdict.detectable_difference:
        yield (
            f"A gap smaller than about {sized(verdict.detectable_difference)} could easily have "
            "gone unnoticed."
        )
    elif same := [pair.higher for pair in verdict.pairs[: len(tied) - 1] if not pair.margin]:
        yield f"{listing([leader, *same])} gave the same errors."


def _speed(verdict: Contest, described: Callable[[float], str]) -> str:
    costs = {name: verdict.optimizers[name].cost for name in verdict.speed_ranking}
    if (least := next(iter(costs.values()))) is None:
        return "On speed, no optimizer reached the common training error in most of its runs."
    fastest = listing(name for name, cost in costs.items() if cost == least)
    return (
        f"On speed, which is ranked but not tested, {fastest} reached the common training error "
        f"soonest, at a median of {described(least)}."
    )


def _budgets(verdict: DataSetVerdict) -> Iterator[str]:
    curves = {name: standing.expected_errors for name, standing in verdict.optimizers.items()}
    budgets = list(next(iter(curves.values())))
    if len(budgets) > 1:
        leads = []
        for budget in (n for n in budgets if n in ("1", "4", budgets[-1])):
            least = min(curve[budget] for curve in curves.values())
            names = listing((name for name in curves if curves[name][budget] == least), 3)
            leads.append(f"{names} with {count(int(budget), 'trial')}")
        yield f"By budget, also untested, the lowest expected error is that of {listing(leads)}."


def _divergence(verdict: DataSetVerdict) -> Iterator[str]:
    counts = {name: standing.diverged_retrains for name, standing in verdict.optimizers.items()}
    if lost := [f"{runs} of {name}" for name, runs in counts.items() if runs]:
        yield (
            f"Retrained runs diverged ({listing(lost)}). Each counts as an error of "
            f"{number(verdict.diverged_error)}, twice the worst seen."
        )


def _baselines(verdict: DataSetVerdict) -> Iterator[str]:
    best, task = min(standing.error for standing in verdict.optimizers.values()), verdict.task
    for key, name in task.baselines.items():
        if best >= (bar := verdict.baselines[key]):
            name = f"the {name}" if key == task.trivial_baseline else name
            yield f"No network beats {name} (cross-validated {task.error.name} {number(bar)})."
            return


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


def _untuned(verdict: DataSetVerdict) -> Iterator[str]:
    if names := [name for name, standing in verdict.optimizers.items() if not standing.search]:
        yield f"There is nothing to tune for {listing(names)}: one trial a fold covers it."


def _pooled(verdict: DataSetVerdict) -> Iterator[str]:
    if len(verdict.targets) > 1:
        yield f"{verdict.task.error.name} pools the targets, so the largest dominates."
