"""A sweep's finding, in sentences that claim no more than the runs support."""

from pipeline.analysis import Group, Setting, Splits, findings
from pipeline.analysis.findings import Finding, SplitAverage
from pipeline.report.numbers import number
from pipeline.report.offer import NO_TEST_ROWS, accuracy_and_recall, beside_baselines, classes_of
from pipeline.stats import mean
from pipeline.text import capital, count, listing
from pipeline.tracking import averages

ALL_DIVERGED = "Every run diverged, so there is nothing to compare. Try a lower optimizer.lr."
OVERFLOW = "The test errors are too large to compute. Give the target in larger units."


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
        return [NO_TEST_ROWS]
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
        return [NO_TEST_ROWS]
    if not (averages := findings.across_splits(splits)):
        return [OVERFLOW]

    def described(average: SplitAverage) -> str:
        text = f"{number(average.mean, average.standard_error)} for {average.name}"
        is_partial = average.splits < len(splits.groups)
        return f"{text} on {count(average.splits, 'split')} only" if is_partial else text

    sentences = [
        f"Across {len(splits.groups)} splits, {splits.task.test_error.name} (mean ± standard "
        f"error) is {listing(map(described, averages))}.",
        "Splits share rows, so the standard error understates the uncertainty and names no winner.",
    ]
    if tuned := [group for group in splits.groups.values() if group.tuned]:
        sentences.append(f"{_how_ranked(tuned[0])} Each split has its own.")
    return sentences
