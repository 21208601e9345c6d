"""A verdict in plain words: what it found, how, and what could mislead."""

from collections.abc import Iterator
from typing import Any

from pipeline.errors import count
from pipeline.report.wording import listing, number

Verdict = dict[str, Any]
ALL = 1000  # The verdict's group is named in full.


def percent(share: float) -> str:
    return f"{100 * share:.3g} %" if share < 10 else f"{100 * share:,.0f} %"


def finding(verdict: Verdict) -> list[str]:
    return [*_error(verdict), _speed(verdict), *_budgets(verdict)]


def method(verdict: Verdict) -> list[str]:
    protocol = verdict["protocol"]
    allowances = {v["gradient_allowance"] for v in verdict.get("data_sets", {0: verdict}).values()}
    return [
        "The test rows were set aside, and the rest went through "
        f"{protocol['folds']}-fold cross-validation, {count(protocol['repeats'], 'time')}, with "
        "scaling fitted inside each fold. In each fold every optimizer had "
        f"{count(protocol['trials'], 'quasi-random trial')}, judged on "
        f"{percent(protocol['inner_validation'])} of the fold's training rows. The best trial was "
        f"trained again with {count(protocol['seeds'], 'fresh seed')} and scored on the held-out "
        "rows. All optimizers shared folds, seeds and the allowance of gradient evaluations "
        f"({listing(f'{each:,}' for each in sorted(allowances))} for a final run).",
        "Pairs were compared by Nadeau and Bengio's corrected t-test on per-fold means, two-sided "
        f"at {percent(protocol['alpha'])}, with Holm's correction over all pairs. The setting with "
        "the lowest validation error over all folds was then trained on the non-test rows and "
        "scored once on the test rows. That score took no part in the verdict.",
    ]


def cautions(verdict: Verdict) -> list[str]:
    if "data_sets" in verdict:
        return list(_erratic(verdict))
    checks = (_divergence, _erratic, _baselines, _edges, _untuned, _pooled)
    return [text for check in checks for text in check(verdict)]


def _error(verdict: Verdict) -> Iterator[str]:
    (leader, best), *_ = verdict["optimizers"].items()
    error, measure = best["cv_rmse"], "cross-validated RMSE"
    where = ""
    if "data_sets" in verdict:
        measure, where = (
            "normalised error",
            f" on average over these {len(verdict['data_sets'])} data sets",
        )

    def sized(gap: float) -> str:
        return number(gap) + (f" ({percent(gap / error)})" if error else "")

    if verdict["winner"]:
        second = verdict["pairs"][0]
        yield (
            f"{leader} wins{where}: its {measure}, {number(error)}, is significantly lower than "
            f"that of every other optimizer. The next, {second['higher']}, is "
            f"{sized(second['difference'])} higher."
        )
        return
    tied = verdict["tied"]
    worse = [name for name in verdict["optimizers"] if name not in tied]
    rest = (
        listing(tied[1:], ALL) if worse or len(tied) <= 6 else f"any of the other {len(tied) - 1}"
    )
    yield (
        f"No winner{where}. {leader} has the lowest {measure}, {number(error)}, but the data "
        f"cannot tell it apart from {rest}."
    )
    if worse:
        yield f"It is significantly better than {listing(worse, ALL)}."
    if detectable := verdict["detectable_difference"]:
        yield (
            f"The tests would have found a difference of about {sized(detectable)} four times in "
            "five; a smaller one may well exist."
        )
    elif same := [p["higher"] for p in verdict["pairs"][: len(tied) - 1] if not p["margin"]]:
        yield f"{listing([leader, *same])} gave the same errors."


def _speed(verdict: Verdict) -> str:
    optimizers = verdict["optimizers"]
    if (least := optimizers[verdict["speed_ranking"][0]]["cost"]) is None:
        return "On speed, no optimizer reached the common training error in most of its runs."
    fastest = listing(
        name for name in verdict["speed_ranking"] if optimizers[name]["cost"] == least
    )
    cost = count(round(least), "gradient evaluation")
    if "data_sets" in verdict:
        cost = f"{least:.3g} times a fold's least cost"
    return (
        f"On speed, which is ranked but not tested, {fastest} reached the common training error "
        f"soonest, at a median of {cost}."
    )


def _budgets(verdict: Verdict) -> Iterator[str]:
    curves = {name: own.get("expected_rmse", {}) for name, own in verdict["optimizers"].items()}
    budgets = list(next(iter(curves.values())))
    if len(budgets) > 1:
        leads = []
        for budget in (n for n in budgets if n in ("1", "4", budgets[-1])):
            least = min(curve[budget] for curve in curves.values())
            names = listing((name for name in curves if curves[name][budget] == least), 3)
            leads.append(f"{names} with {count(int(budget), 'trial')}")
        yield f"By budget, also untested, the lowest expected error is that of {listing(leads)}."


def _divergence(verdict: Verdict) -> Iterator[str]:
    lost = [
        f"{own['diverged_retrains']} of {name}"
        for name, own in verdict["optimizers"].items()
        if own["diverged_retrains"]
    ]
    if lost:
        yield (
            f"Retrained runs diverged ({listing(lost)}). Each counts as an RMSE of "
            f"{number(verdict['diverged_rmse'])}, twice the worst seen."
        )


def _erratic(verdict: Verdict) -> Iterator[str]:
    errors = {name: verdict["optimizers"][name]["cv_rmse"] for name in verdict["tied"]}
    if far := [name for name, error in errors.items() if error > 1.5 * min(errors.values())]:
        yield (
            f"The tie with {listing(far)} does not mean equal quality: the error is over 50 % "
            "higher, but varies too much from fold to fold for the test to confirm it."
        )


def _baselines(verdict: Verdict) -> Iterator[str]:
    best = min(own["cv_rmse"] for own in verdict["optimizers"].values())
    for key, name in (("mean", "predicting the mean"), ("least_squares", "least squares")):
        if best >= (bar := verdict["baselines"][key]):
            yield f"No network beats {name} (cross-validated RMSE {number(bar)})."
            return


def _edges(verdict: Verdict) -> Iterator[str]:
    found: dict[str, list[str]] = {}
    for name, own in verdict["optimizers"].items():
        for key, end in own["edges"].items():
            found.setdefault(key, []).append(f"{name} ({own['settings'][key]:g}, {end})")
    for key, names in found.items():
        yield (
            f"The best {key} lies at the edge of its search space for {listing(names, 4)}. "
            f"A wider optimizer.search.{key}=[LOW,HIGH] may do better."
        )


def _untuned(verdict: Verdict) -> Iterator[str]:
    if names := [name for name, own in verdict["optimizers"].items() if not own["search"]]:
        yield f"There is nothing to tune for {listing(names)}: one trial a fold covers it."


def _pooled(verdict: Verdict) -> Iterator[str]:
    if len(verdict["targets"]) > 1:
        yield "RMSE pools the targets, so the largest dominates."
