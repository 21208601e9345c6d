"""What the runs show, in plain sentences that claim no more than the runs support."""

import math

from pipeline.errors import count
from pipeline.report.groups import METRIC_NAMES, Group, Splits
from pipeline.report.settings import Setting
from pipeline.report.stats import half_interval, mean, paired_p, standard_error
from pipeline.report.wording import listing, number

LEVEL = 0.05
ALL_DIVERGED = "Every run diverged, so there is nothing to compare. Try a lower optimizer.lr."
OVERFLOW = "The test errors are too large to compute. Give the target in larger units."


def findings(part: Group | Splits) -> list[str]:
    if all(run.diverged for run in part.runs):
        return [ALL_DIVERGED]
    return _on_one_split(part) if isinstance(part, Group) else _across_splits(part)


def _on_one_split(group: Group) -> list[str]:
    leader, *others = sorted(group.best, key=lambda setting: setting.rank("test_rmse"))
    errors, name = leader.values("test_rmse"), group.label(leader)
    if not errors:
        return [OVERFLOW]
    error = number(mean(errors))
    # The table may hold lower test errors, at settings that were not chosen.
    scope = " among the optimizers' best settings" * group.tuned
    if any(other.mean("test_rmse") < mean(errors) for other in others):
        scope = f"{scope or ' among those'} that diverged least"
    if len(errors) == 1:
        has = f"the lowest test RMSE{scope}, {error}" if others else f"a test RMSE of {error}"
        limit = "names no winner" if others else "may be luck"
        sentences = [
            f"In a single run, {name} has {has}.",
            f'One seed gives no interval and {limit}: add "seed=range(20)" to a sweep.',
        ]
    else:
        has = f"the lowest mean test RMSE{scope}, " if others else "a mean test RMSE of "
        low, high = (mean(errors) + side * half_interval(errors) for side in (-1, 1))
        sentences = [
            f"{name} has {has}{error} (95 % interval over {len(errors)} seeds: "
            f"{number(max(low, 0))} to {number(high)}).",
            *_verdict(group, leader, others),
            "Intervals over seeds hold for this split only: other test rows may give another "
            "result.",
        ]
    if group.tuned:
        sentences.append(_choice(group))
    return sentences


def _verdict(group: Group, leader: Setting, others: list[Setting]) -> list[str]:
    rivals = [other for other in others if other.finished]
    if not rivals:
        return []
    # The leader was picked after the fact, so every pair counts as a test (Bonferroni).
    level = LEVEL / math.comb(len(rivals) + 1, 2)
    tied = [group.contender(rival) for rival in rivals if not _beats(leader, rival, level)]
    if tied:
        return [f"These seeds do not show it to be better than {listing(tied)}: no winner."]
    beaten = listing(map(group.contender, rivals))
    return [f"At these settings it is ahead of {beaten} by more than the seeds explain."]


def _beats(leader: Setting, rival: Setting, level: float) -> bool:
    """Runs with one seed start from the same weights, so they are compared in pairs."""
    own, other = (
        {run.params["seed"]: run.metrics.get("test_rmse") for run in setting.finished}
        for setting in (leader, rival)
    )
    pairs = ((own[seed], other.get(seed)) for seed in own)
    gaps = [theirs - ours for ours, theirs in pairs if ours is not None and theirs is not None]
    return paired_p(gaps) < level and mean(gaps) > 0


def _choice(group: Group) -> str:
    criterion = METRIC_NAMES[group.criterion]
    return f"Each optimizer's best setting was chosen on {criterion}, never on test error."


def split_means(across: list[Setting], metric: str) -> list[float]:
    """One setting's mean on each split where it has the metric."""
    return [setting.mean(metric) for setting in across if setting.values(metric)]


def _across_splits(splits: Splits) -> list[str]:
    """Each split chooses its own best settings, so no choice has seen that split's test rows."""
    groups = list(splits.groups.values())
    results = []
    for name, across in splits.contenders.items():
        if errors := split_means(across, "test_rmse"):
            spread = standard_error(errors) if len(errors) > 1 else None
            fewer = f" on {count(len(errors), 'split')} only" * (len(errors) < len(groups))
            text = f"{number(mean(errors), spread)} for {name}{fewer}"
            results.append((-len(errors), mean(errors), text))
    if not results:
        return [OVERFLOW]
    sentences = [
        f"Across {len(groups)} splits, test RMSE (mean ± standard error) is "
        f"{listing(text for *_, text in sorted(results))}.",
        "Splits share rows, so the standard error understates the uncertainty and names no winner.",
    ]
    return (
        sentences + [f"{_choice(g)} Each split made its own choice." for g in groups if g.tuned][:1]
    )
