"""A sweep's finding, which claims no more than the runs support, and the cautions that follow."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from pipeline.analysis import Group, Setting, Splits, findings
from pipeline.analysis.findings import Finding, SplitAverage
from pipeline.analysis.groups import groups_of
from pipeline.analysis.settings import BATCH_SIZE, LR, short
from pipeline.grouping import grouped
from pipeline.models.spec import LINEAR
from pipeline.report.numbers import number
from pipeline.report.offer import (
    NO_TEST_ROWS,
    accuracy_and_recall,
    beside_baselines,
    classes_of,
    neglected_classes,
)
from pipeline.stats import mean
from pipeline.text import capital, count, listing
from pipeline.tracking import Run, averages

ALL_DIVERGED = "Every run diverged, so there is nothing to compare. Try a lower optimizer.lr."
OVERFLOW = "The test errors are too large to compute. Give the target in larger units."
MOST_GRIDS = 4


def finding(part: Group | Splits) -> list[str]:
    if all(run.diverged for run in part.runs):
        return [ALL_DIVERGED]
    if isinstance(part, Splits):
        return _across_splits(part)
    return [*_first_in_rank(part), *_on_one_split(part), *_model_on_offer(part)]


def roles(group: Group) -> dict[Setting, str]:
    """What marks the setting that ranks first, in tables and figures."""
    role = "chosen" if group.has_validation else "closest fit"
    return {group.chosen: role} if group.chosen else {}


def top_word(group: Group) -> str:
    """What a setting is that ranks first. Without validation rows, that does not make it best."""
    return "best" if group.has_validation else "closest-fitting"


def _first_in_rank(group: Group) -> list[str]:
    if group.chosen is None:
        return []
    name, lowest = group.label(group.chosen), f"the lowest {group.criterion.name}"
    if _lower_one_diverged(group):
        lowest += " of those that diverged least"
    if group.has_validation:
        return [f"{name} is chosen, as it has {lowest}; test rows have no say in that."]
    return [f"{name} fits the training rows most closely: it has {lowest}."]


def _on_one_split(group: Group) -> list[str]:
    if not group.has_test_rows:
        return _without_test_rows(group.runs[0])
    if (found := findings.on_one_split(group)) is None:
        return [OVERFLOW]
    name, metric = group.label(found.leader), group.task.test_error.name
    if found.leader is group.chosen:
        name = "it also"
    error, scope = number(mean(found.errors)), _scope(group, found)
    if found.interval is None:
        has = f"the lowest {metric}{scope}, " if found.rivals else f"a {metric} of "
        limit = "names no winner" if found.rivals else "may be luck"
        sentences = [
            f"In a single run, {name} has {has}{error}.",
            f'One seed gives no interval and {limit}: add "seed=range(20)" to a sweep.',
        ]
    else:
        has = f"the lowest mean {metric}{scope}, " if found.rivals else f"a mean {metric} of "
        low, high = map(number, found.interval)
        sentences = [
            f"{capital(name) if found.leader is group.chosen else name} has {has}{error} "
            f"(95 % interval over {len(found.errors)} seeds: {low} to {high}).",
            *_winner(group, found),
            "Intervals over seeds hold for this split only: other test rows may give another "
            "result.",
        ]
    return [*sentences, _how_ranked(group)] if group.tuned and not group.chosen else sentences


def _without_test_rows(run: Run) -> list[str]:
    rows = run.data["rows"]
    if not rows["validation"]:
        return [NO_TEST_ROWS]
    return [
        NO_TEST_ROWS,
        f"{rows['validation']:,} of the {sum(rows.values()):,} rows are still held out for "
        "validation, the same ones for every seed. To learn from those too, run `compare`, whose "
        "model does, or give up early stopping with data.validation=0.",
    ]


def _model_on_offer(group: Group) -> list[str]:
    runs, sentences = group.offered, []
    which = group.label(group.ranked[0])
    if len(runs) > 1:
        sentences.append(
            f"The model on offer is the average of the {len(runs):,} seeds of {which}."
        )
        if group.has_test_rows:
            metrics = averages.test_metrics(runs[0], *averages.predictions(runs))
            sentences.append(beside_baselines(runs[0], metrics))
    if classes := classes_of(runs):
        sentences = sentences or [f"The model on offer is that of {which}."]
        sentences.append(accuracy_and_recall(classes))
    return sentences


def _lower_one_diverged(group: Group) -> bool:
    lowest = min(setting.mean(group.criterion.key) for setting in group.settings)
    return group.ranked[0].mean(group.criterion.key) > lowest


def _scope(group: Group, found: Finding) -> str:
    """The table may hold lower test errors, at settings that were not chosen."""
    scope = f" among the optimizers' {top_word(group)} settings" if group.tuned else ""
    if found.lower_error_diverged:
        return f"{scope or ' among those'} that diverged least"
    return scope


def _winner(group: Group, found: Finding) -> list[str]:
    if found.tied:
        tied = listing(map(group.contender, found.tied))
        return [f"These seeds do not show it to be better than {tied}: no winner."]
    if found.beaten:
        beaten = listing(map(group.contender, found.beaten))
        return [f"At these settings it is ahead of {beaten} by more than the seeds explain."]
    return []


def _how_ranked(group: Group) -> str:
    return (
        f"Each optimizer's {top_word(group)} setting is that with the lowest "
        f"{group.criterion.name}; test rows have no say in that."
    )


def _across_splits(splits: Splits) -> list[str]:
    if not splits.runs[0].has_test_rows:
        return _without_test_rows(splits.runs[0])
    if not (means := findings.across_splits(splits)):
        return [OVERFLOW]

    def described(average: SplitAverage) -> str:
        text = f"{number(average.mean, average.standard_error)} for {average.name}"
        is_partial = average.splits < len(splits.groups)
        return f"{text} on {count(average.splits, 'split')} only" if is_partial else text

    sentences = [
        f"Across {len(splits.groups)} splits, {splits.task.test_error.name} (mean ± standard "
        f"error) is {listing(map(described, means))}.",
        "Splits share rows, so the standard error understates the uncertainty and names no winner.",
    ]
    if tuned := [group for group in splits.groups.values() if group.tuned]:
        sentences.append(f"{_how_ranked(tuned[0])} Each split has its own.")
    return sentences


def cautions(part: Group | Splits) -> list[str]:
    groups = groups_of(part)
    checks = (_rates, _grids, _recipe, _seeds_and_costs, _training_loss, _metrics, _versions)
    of_each_split = (text for group in groups for check in checks for text in check(group))
    return [
        *groups[0].data.get("cautions", ()),
        *_divergence(part.runs),
        *_no_improvement(part.runs),
        *neglected_classes(classes_of(part.offered if isinstance(part, Group) else [])),
        *_linear_baseline(groups),
        *_unreachable(groups),
        *unseen_classes(name for group in groups for name in group.data.get("unseen_classes", ())),
        *dict.fromkeys(of_each_split),
        *_edges(groups),
        *_repeats(groups),
    ]


def _divergence(runs: Sequence[Run]) -> Iterator[str]:
    diverged = [run for run in runs if run.diverged]
    if 0 < len(diverged) < len(runs):
        each = _by_optimizer(diverged)
        yield (
            f"{len(diverged)} of {len(runs)} runs diverged ({each}). Means leave them out, and a "
            "setting ranks below all that diverged less often."
        )


def _no_improvement(runs: Sequence[Run]) -> Iterator[str]:
    stuck = [run for run in runs if run.never_improved]
    advice = "Try another optimizer.lr, or check that the inputs say something of the target."
    if len(stuck) == 1:
        yield f"The run {stuck[0].name} never improved on its random start. {advice}"
    elif stuck:
        yield (
            f"{len(stuck)} of {len(runs)} runs never improved on their random start "
            f"({_by_optimizer(stuck)}). {advice}"
        )


def _by_optimizer(runs: Sequence[Run]) -> str:
    by_name = grouped(runs, lambda run: run.params["optimizer"])
    return listing(f"{len(same)} of {name}" for name, same in by_name.items())


def _linear_baseline(groups: Sequence[Group]) -> Iterator[str]:
    group, task = groups[0], groups[0].task
    if all(setting.params["model"] == LINEAR for setting in group.settings):
        return
    start = f"The network does not beat {task.baselines[task.linear_baseline]}"
    if len(groups) > 1:
        finished = (each for each in groups if each.finished_best)
        if lost := sum(findings.behind_linear_baseline(g) == g.finished_best for g in finished):
            yield f"{start} on {lost} of {len(groups)} splits."
    elif behind := findings.behind_linear_baseline(group):
        bar = f"{task.test_error.name} {number(group.baseline(task.linear_baseline) or 0)}"
        names = f" with {listing(map(group.contender, behind))}"
        yield f"{start} ({bar}){'' if behind == group.finished_best else names}."


def _unreachable(groups: Sequence[Group]) -> Iterator[str]:
    if rows := [rows for rows in map(findings.unreachable_rows, groups) if rows]:
        where = f"In {rows[0]} of {count(groups[0].data['rows']['test'], 'test row')}"
        if len(groups) > 1:
            where = f"On {len(rows)} of {len(groups)} splits"
        yield (
            f"{where} a test target lies outside the training range, which a tanh output cannot "
            "reach. model.output=linear can."
        )


def unseen_classes(names: Iterable[str]) -> Iterator[str]:
    if distinct := sorted(set(names)):
        yield (
            f"Some rows are scored on {'classes' if distinct[1:] else 'a class'} that their "
            f"training rows lack: {listing(distinct)}. No model can learn that, so each such row "
            "adds the same log loss to every network and baseline."
        )


def _rates(group: Group) -> Iterator[str]:
    grids = findings.optimizers_by_grid(group, LR)
    if len(grids) > 1:
        each = [f"{listing(names, 3)} at {listing(grid, 4)}" for grid, names in grids.items()]
        if len(each) > MOST_GRIDS:
            each[MOST_GRIDS:] = ["and others"]
        yield (
            f"The optimizers ran at different learning rates ({'; '.join(each)}), so a gap may be "
            "due to the rate, not the rule."
        )


def _grids(group: Group) -> Iterator[str]:
    sizes = {name: len(settings) for name, settings in group.optimizers.items()}
    if len(set(sizes.values())) > 1:
        each = listing(f"{size} for {name}" for name, size in sizes.items())
        yield f"The grids are unequal (settings: {each}), which favours those with more tries."
    if keys := findings.uneven_keys(group):
        yield f"The grids are unequal: the optimizers ran at different values of {listing(keys)}."


def _recipe(group: Group) -> Iterator[str]:
    """What the recipe has set differently for some rule."""
    wordings: dict[str, Callable[[str], str]] = {
        "model.hidden": lambda widths: f"layers of {widths} units",
        BATCH_SIZE: lambda rows: "all rows" if rows == "null" else f"batches of {rows} rows",
        "train.dtype": str,
    }
    for key, wording in wordings.items():
        grids = findings.optimizers_by_grid(group, key)
        if key not in group.swept and "model" not in group.swept and len(grids) > 1:
            each = (
                f"{listing(names, 3)} use{'' if names[1:] else 's'} {listing(map(wording, grid))}"
                for grid, names in grids.items()
            )
            yield f"{', and '.join(each)}."


def _seeds_and_costs(group: Group) -> Iterator[str]:
    if findings.has_unequal_seeds(group):
        yield "The settings ran with different seeds. Pairs are tested on the seeds they share."
    if costlier := findings.costlier_epochs(group):
        yield (
            f"An epoch of {listing(map(group.contender, costlier))} takes more gradient "
            "evaluations than one of the others. train.max_gradients gives all the same budget."
        )


def _training_loss(group: Group) -> Iterator[str]:
    loss = f"Training {group.task.curve_name}"
    if group.scale_keys:
        text = f"{loss} is not comparable between values of {listing(group.scale_keys)}."
        if group.unranked_keys:
            text += " Settings are ranked within each value; data.validation=0.2 can rank them all."
        yield text
    if (group.tuned or group.chosen) and not group.has_validation:
        yield f"{loss} rewards overfitting. data.validation=0.2 chooses on held-out rows."


def _metrics(group: Group) -> Iterator[str]:
    if len(group.data["targets"]) > 1:
        yield (
            f"{group.task.error.name} pools the targets, so the largest dominates. runs.csv has "
            "each on its own."
        )
    yield from filter(None, (m.if_undefined for m in findings.undefined_metrics(group)))


def _versions(group: Group) -> Iterator[str]:
    if programs := findings.mixed_versions(group):
        yield f"The runs were made with different versions of {listing(programs)}."


def _edges(groups: Sequence[Group]) -> Iterator[str]:
    edges = (edge for group in groups for edge in findings.grid_edges(group))
    where = " on some splits" if len(groups) > 1 else ""
    for key, found in grouped(edges, lambda edge: edge.key).items():
        each = (f"{best.optimizer} ({best.params[key]}, the {side})" for _, best, side in found)
        yield (
            f"The {top_word(groups[0])} {short(key)} lies at the edge of its grid{where} for "
            f"{listing(dict.fromkeys(each), 4)}; a wider grid may do better."
        )


def _repeats(groups: Sequence[Group]) -> Iterator[str]:
    if repeats := sum(group.repeats for group in groups):
        yield f"Left out: {count(repeats, 'run')} with the same rows, setting and seed as another."
