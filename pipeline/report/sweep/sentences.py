"""A sweep's finding, in sentences that claim no more than the runs support."""

from pipeline.analysis import Group, Setting, Splits, findings
from pipeline.analysis.findings import Finding, SplitAverage
from pipeline.report.numbers import number
from pipeline.stats import mean
from pipeline.text import capital, count, listing

ALL_DIVERGED = "Every run diverged, so there is nothing to compare. Try a lower optimizer.lr."
OVERFLOW = "The test errors are too large to compute. Give the target in larger units."


def finding(part: Group | Splits) -> list[str]:
    if all(run.diverged for run in part.runs):
        return [ALL_DIVERGED]
    return _on_one_split(part) if isinstance(part, Group) else _across_splits(part)


def roles(group: Group) -> dict[Setting, str]:
    """What marks the chosen setting, and the one that the finding names, in tables and figures."""
    found, marked = findings.on_one_split(group), {}
    if group.chosen:
        marked[group.chosen] = "chosen"
    if found and found.rivals:
        is_chosen = found.leader is group.chosen
        marked[found.leader] = "chosen, best on test" if is_chosen else "best on test"
    return marked


def _on_one_split(group: Group) -> list[str]:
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
    if group.chosen is None:
        return [*sentences, _how_chosen(group)] if group.tuned else sentences
    choice = (
        f"{group.label(group.chosen)} is chosen, as it has the lowest {group.criterion.name}"
        f"{' of those that diverged least' if _lower_one_diverged(group) else ''}; test rows have "
        "no say in that."
    )
    return [choice, *sentences]


def _lower_one_diverged(group: Group) -> bool:
    lowest = min(setting.mean(group.criterion.key) for setting in group.settings)
    return group.ranked[0].mean(group.criterion.key) > lowest


def _scope(group: Group, found: Finding) -> str:
    """The table may hold lower test errors, at settings that were not chosen."""
    scope = " among the optimizers' best settings" if group.tuned else ""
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


def _how_chosen(group: Group) -> str:
    return (
        f"Each optimizer's best setting was chosen on {group.criterion.name}, never on test error."
    )


def _across_splits(splits: Splits) -> list[str]:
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
        sentences.append(f"{_how_chosen(tuned[0])} Each split made its own choice.")
    return sentences
