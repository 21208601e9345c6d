"""A comparison's paragraph of methods, in the words of a paper."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pipeline.compare.scores import SETTLED
from pipeline.compare.spec import ABOUT_EQUAL
from pipeline.compare.verdict import DataSetStanding, DataSetVerdict, Recipe, Verdict
from pipeline.grouping import grouped
from pipeline.report.numbers import percent
from pipeline.report.verdict.tables import WHY_APART, as_typed
from pipeline.text import count, listing

Parts = Sequence[DataSetVerdict]

MOST_SPELLED_OUT = 6  # More chosen settings than these are left to the table.
ACTIVATIONS = {"relu": "ReLU", "gelu": "GELU"}
STARTS = {"he": "He's", "glorot": "Glorot's", "article": "a Nguyen-Widrow-like"}
LOSSES = {
    "mse": "the mean squared error",
    "half_sse": "half the sum of squared errors",
    "cross_entropy": "the mean cross-entropy",
}
SCALINGS = {"standard": "standardised", "minmax": "scaled to [−1, 1]"}
MISSING = {
    "drop": "rows with missing values were dropped",
    "median": "missing inputs were set to the training rows' median or commonest value",
    "zero": "missing inputs were set to zero",
}
PROGRAMS = {
    "pipeline": "optimizer-pipeline",
    "python": "Python",
    "numpy": "NumPy",
    "scipy": "SciPy",
    "torch": "PyTorch",
    "jax": "JAX",
    "optax": "Optax",
}


def methods(verdict: Verdict) -> str:
    verdict = verdict if verdict.protocol.names else _with_full_names(verdict)
    parts = list(verdict.data_sets.values())
    programs = (f"{PROGRAMS.get(name, name)} {text}" for name, text in verdict.versions.items())
    sentences = [
        *_data(verdict, parts),
        *_training(parts),
        *_tuning(parts),
        *_scoring(verdict, parts),
        *_tests(verdict),
        f"The software was {_all(programs)}.",
    ]
    return " ".join(sentences)


def _with_full_names(verdict: Verdict) -> Verdict:
    """Our short labels suit a table, but not a sentence."""
    parts = {}
    for data, part in verdict.data_sets.items():
        standings = {name: replace(each, label=name) for name, each in part.optimizers.items()}
        parts[data] = replace(part, optimizers=standings)
    return replace(verdict, data_sets=parts)


def _data(verdict: Verdict, parts: Parts) -> Iterator[str]:
    entrants = _all(
        f"{label} ({name})" if label != name else name for name, label in verdict.labels.items()
    )
    families = dict.fromkeys(each.family for each in parts[0].optimizers.values())
    if not verdict.protocol.names and len(families) < len(verdict.labels):
        entrants = f"several budgets of tuning for {_all(families)}"
    sizes = (
        f"{_span(p.rows + p.test_rows for p in parts)} rows and {_span(p.inputs for p in parts)}"
    )
    if len(parts) == 1:
        [part] = parts
        aim = _if(part.classes, f"the {part.classes} classes of ") + _all(part.targets)
        yield f"We compared {entrants} on {part.data} ({sizes} inputs), predicting {aim}."
    else:
        by_task = grouped(parts, lambda part: part.task.name).items()
        names = (f"{_all(p.data for p in same)} for {task}" for task, same in by_task)
        yield f"We compared {entrants} on {len(parts)} problems: {'; '.join(names)}."
        yield f"They have {sizes} inputs. Any range below is over the problems."
    rest = "The rows"
    if any(part.test_rows for part in parts):
        yield f"We set aside {_span(part.test_rows for part in parts)} rows as a test set."
        rest = "The others"
    folds = _for_each({part.data: _folds(verdict, part) for part in parts}, "on")
    yield (
        f"{rest} were cut into {folds}. Of the "
        f"rows that a fold did not hold out, {percent(verdict.protocol.inner_validation)} served "
        "for validation and the rest for training."
    )
    yield f"In each fold, {_by_entrant(parts, _preparation)}."


def _folds(verdict: Verdict, part: DataSetVerdict) -> str:
    folds, repeats = verdict.protocol.folds, verdict.protocol.repeats
    data = part.optimizers[part.recommended].recipe.data
    if data["time"]:
        text = f"{folds * repeats} forward folds by {data['time']}"
    else:
        text = f"{folds} {_if(part.classes, 'stratified ')}folds"
        text += _if(repeats > 1, f", {repeats} times at random")
    return text + _if(data["group"], f", keeping each {data['group']} on one side")


def _preparation(recipes: Sequence[Recipe]) -> str:
    scalings = _either(SCALINGS[r.model["scaling"]] for r in recipes)
    facts = [f"numeric values were {scalings} using the training rows alone"]
    facts += [MISSING[r.data["missing"]] for r in recipes if r.data["missing"] in MISSING]
    if logs := sum(recipe.data["transform"] == "log" for recipe in recipes):
        where = _if(logs < len(recipes), f" in {count(logs, 'problem')}")
        facts.append(f"the target was learnt as its logarithm{where}")
    if noise := _span(r.model["label_noise"] for r in recipes if r.model.get("label_noise")):
        facts.append(f"uniform noise of up to {noise} was added to the scaled training targets")
    return ", and ".join(dict.fromkeys(facts))


def _training(parts: Parts) -> Iterator[str]:
    names = [part.data for part in parts]
    yield f"The network was {_by_entrant(parts, lambda recipes: _networks(names, recipes))}."
    yield f"Training minimised {_by_entrant(parts, _objective)}."
    yield f"Each step used {_by_entrant(parts, _steps)}."
    yield f"The learning rate {_by_entrant(parts, _schedules)}."
    yield f"A run ended {_by_entrant(parts, _stopping)}."
    yield f"At its best epoch on the validation rows, we kept {_by_entrant(parts, _kept_weights)}."


def _networks(problems: Sequence[str], recipes: Sequence[Recipe]) -> str:
    kinds = grouped(zip(problems, recipes, strict=True), lambda pair: _network(pair[1]))
    texts = []
    for kind, pairs in kinds.items():
        where = _if(len(kinds) > 1, f" on {_all(problem for problem, _ in pairs)}")
        texts.append(f"{kind} ({_span(recipe.weights for _, recipe in pairs)} weights){where}")
    return "; ".join(texts)


def _network(recipe: Recipe) -> str:
    if module := recipe.module:
        settings = _if(module["settings"], f" with {_assignments(module['settings'])}")
        return f"the PyTorch module {module['name']}{settings}"
    model = recipe.model
    if not (widths := model["hidden"]):
        return "a linear model"
    activation, start = model["activation"], model["init"]
    if start == "auto":
        start = "he" if activation in ("relu", "gelu") else "glorot"
    units = _all(map(str, widths if len(set(widths)) > 1 else widths[:1]))
    units += f" {ACTIVATIONS.get(activation, activation)} units"
    facts = [f"{count(len(widths), 'hidden layer')} of {units}"]
    if model["output"] == "tanh":
        facts.append("a tanh output")
    return f"a perceptron with {_all([*facts, f'{STARTS[start]} initialisation'])}"


def _objective(recipes: Sequence[Recipe]) -> str:
    text = _either(LOSSES[recipe.model["loss"]] for recipe in recipes)
    if any(recipe.model["l2"] for recipe in recipes):
        strength = _span(recipe.model["l2"] for recipe in recipes)
        text += f", plus an L2 penalty (half the sum of the squared weights, times {strength})"
    return text


def _steps(recipes: Sequence[Recipe]) -> str:
    sizes = _values(recipes, "batch_size")
    batches = _if(sizes, f"a batch of {_span(sizes)} rows")
    rows = _either([batches, _if(len(sizes) < len(recipes), "all training rows")])
    text = f"{rows}, in {_either(recipe.train['dtype'] for recipe in recipes)}"
    norms = _values(recipes, "clip_norm")
    return text + _if(norms, f", with the gradient clipped to a norm of {_span(norms)}")


def _schedules(recipes: Sequence[Recipe]) -> str:
    def described(schedule: Mapping[str, Any]) -> str:
        name, warmup = schedule["name"], schedule["warmup"]
        own = {key: value for key, value in schedule.items() if key not in ("name", "warmup")}
        text = f"followed the {name} schedule ({_assignments(own)})" if own else "was constant"
        return text + _if(warmup, f" after a linear warm-up of {count(warmup, 'epoch')}")

    return _either(described(recipe.schedule) for recipe in recipes)


def _stopping(recipes: Sequence[Recipe]) -> str:
    allowances = _values(recipes, "max_gradients")
    epochs = [recipe.train["epochs"] for recipe in recipes if not recipe.train["max_gradients"]]
    given = _if(allowances, f"{_span(allowances)} gradient evaluations")
    of_epochs = _if(epochs, f"as many gradient evaluations as {_span(epochs)} epochs have batches")
    targets = _values(recipes, "target_sse")
    return (
        f"after {_span(_values(recipes, 'patience'))} epochs without a lower validation loss, "
        + _if(targets, f"at a training loss of {_span(targets)}, ")
        + f"or once it had spent {_either([given, of_epochs])}"
    )


def _kept_weights(recipes: Sequence[Recipe]) -> str:
    decays = _values(recipes, "ema")
    averaged = _if(decays, f"a moving average of the weights (decay {_span(decays)} per step)")
    return _either([averaged, _if(len(decays) < len(recipes), "the weights themselves")])


def _tuning(parts: Parts) -> Iterator[str]:
    standings = parts[0].optimizers
    tuned = {name: each for name, each in standings.items() if each.search}
    if not tuned:
        yield "No optimizer was tuned."
    else:
        yield from _search(parts, tuned)
        if idle := [each.label for each in standings.values() if each.trials and not each.search]:
            yield f"There was no setting to tune for {_all(idle)}."
    fixed = grouped(standings.values(), lambda each: _assignments(each.recipe.fixed))
    given = [
        settings + _if(len(fixed) > 1, f" for {_all(each.label for each in same)}")
        for settings, same in fixed.items()
        if settings
    ]
    yield f"Other settings were the rules' defaults{_if(given, f', except {_all(given)}')}."
    if tuned:
        yield "As tuning saw the held-out rows, cross-validated errors may be slightly optimistic."


def _search(parts: Parts, tuned: Mapping[str, DataSetStanding]) -> Iterator[str]:
    trials = sorted({each.trials for each in parts[0].optimizers.values()})
    budgets = " or ".join(str(budget or "0 (no tuning)") for budget in trials)
    once = "once" if len(parts) == 1 else "once for each problem"
    rates = [lr for p in parts for each in p.optimizers.values() for lr in each.rates.get("lr", ())]
    noun = "trial" if trials == [1] else "trials"
    yield f"Optimizers were tuned {once}, with a budget of {budgets} {noun}."
    if rates:
        yield (
            f"Before those, short runs on one fold scanned learning rates from {_span(rates)}. "
            "Full runs on some or all folds then tried rates near that with the lowest training "
            f"loss. Among those whose held-out error was within {percent(ABOUT_EQUAL)} of the "
            "lowest, or within its standard error, we took the quickest."
        )
    others = (key for p in parts for each in p.optimizers.values() for key in each.sensitivity)
    if keys := _all(sorted(set(others))):
        yield (
            f"Single runs varied {keys}, one at a time, where a rule has such a setting. A change "
            "was kept only if full runs showed a lower error, or under half the work at no more "
            "error, and the rate was then chosen again."
        )
    chosen = grouped(
        (each for each in tuned.values() if each.changed),
        lambda each: _assignments({key: each.settings.get(key) for key in each.changed}),
    )
    if len(parts) == 1 and 0 < len(chosen) <= MOST_SPELLED_OUT:
        texts = (f"{text} for {_all(each.label for each in same)}" for text, same in chosen.items())
        yield f"This gave {'; '.join(texts)}."


def _scoring(verdict: Verdict, parts: Parts) -> Iterator[str]:
    protocol = verdict.protocol
    errors = _either(part.task.error.name for part in parts)
    yield (
        "Each optimizer, and Adam at its defaults, was then trained on every fold with "
        f"{count(protocol.seeds, 'new seed')}, the same for all, and scored by the {errors} of the "
        "held-out rows."
    )
    if any(each.diverged_retrains for part in parts for each in part.optimizers.values()):
        yield "A run that diverged counted as ten times the error of ignoring the inputs."
    target = (
        "the median training error that untuned Adam had when its validation error first came "
        f"within {percent(SETTLED - 1)} of its best"
    )
    if protocol.target:
        target = f"a training error of {protocol.target:g}"
    yield (
        f"Speed is the work, in rows passed forwards and backwards, to reach {target}. A run that "
        "missed it counted as twice what it had spent, or twice untuned Adam's run if that is more."
    )
    baselines = dict.fromkeys(name for p in parts for name in p.task.tuned_baselines.values())
    yield f"As baselines, we fitted {_all(baselines)} to the same folds."


def _tests(verdict: Verdict) -> Iterator[str]:
    protocol, overall = verdict.protocol, verdict.overall
    yield (
        "We compared each pair of optimizers by paired t-tests on the folds' log ratios of error "
        "and of work. That of error uses the corrected variance of Nadeau and Bengio (2003). Both "
        "allow for luck in tuning, cap large ratios so that one very bad run cannot hide a "
        f"difference, and share a level of {percent(protocol.alpha)} among all pairs (Bonferroni)."
    )
    if overall:
        shared = sum(len(problems) - 1 for problems in overall.sharing_rows)
        units = len(verdict.data_sets) - shared
        yield (
            f"Across problems, the same test took each of the {units} data sets as an independent "
            f"unit{_if(shared, ', with problems on the same rows averaged into one')}."
            if units > 1
            else "As the problems share their rows, the test across them averaged each fold."
        )
        yield f"Intervals of gains over {verdict.labels[overall.baseline]} hold for one pair each."
    contest = overall or next(iter(verdict.data_sets.values()))
    for reason, why in WHY_APART.items():
        apart = (n for n, each in contest.optimizers.items() if each.set_apart == reason)
        if names := _all(verdict.labels[name] for name in apart if name not in contest.ranked):
            yield f"We did not rank {names} ({why})."
    if any(part.test_rows for part in verdict.data_sets.values()):
        yield "The test set served only to score a final run, and had no part in any choice."


def _by_entrant(parts: Parts, describe: Callable[[Sequence[Recipe]], str]) -> str:
    """`describe` gets one entrant's recipes, one for each problem."""
    texts = {
        each.label: describe([part.optimizers[name].recipe for part in parts])
        for name, each in parts[0].optimizers.items()
    }
    return _for_each(texts, "for")


def _for_each(texts: Mapping[str, str], preposition: str) -> str:
    """The text that holds for most names, if one does, and every other text with its names."""
    names = grouped(texts, texts.__getitem__)
    usual = [text for text, same in names.items() if 2 * len(same) > len(texts)]
    if not usual:
        return "; ".join(f"{text} {preposition} {_all(same)}" for text, same in names.items())
    others = (f"{preposition} {_all(same)}, {t}" for t, same in names.items() if t not in usual)
    return "; ".join([*usual, *others])


def _values(recipes: Sequence[Recipe], key: str) -> list[float]:
    """Those of a `train.*` key, where it is set."""
    return [recipe.train[key] for recipe in recipes if recipe.train[key]]


def _span(values: Iterable[float]) -> str:
    """As in `32`, or `32 to 256`."""
    ordered = sorted(values)
    ends = dict.fromkeys(ordered[:1] + ordered[-1:])
    return " to ".join(f"{end:,}" if isinstance(end, int) else f"{end:g}" for end in ends)


def _assignments(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={as_typed(value)}" for key, value in settings.items())


def _all(items: Iterable[str]) -> str:
    return listing(items, most=None)


def _either(texts: Iterable[str]) -> str:
    return " or ".join(dict.fromkeys(filter(None, texts)))


def _if(condition: object, text: str) -> str:
    return text if condition else ""
