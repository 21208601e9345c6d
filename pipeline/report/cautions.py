"""The ways in which a sweep's table could mislead its reader."""

import math
from collections.abc import Iterator, Sequence

from pipeline.errors import count
from pipeline.report.groups import Group, Splits
from pipeline.report.settings import (
    LR,
    Setting,
    as_number,
    costs_compare,
    grouped,
    in_order,
    short,
    versions,
)
from pipeline.report.wording import listing, number
from pipeline.tracking.run import Run


def cautions(part: Group | Splits) -> list[str]:
    groups = [part] if isinstance(part, Group) else list(part.groups.values())
    of_design = [
        text
        for group in groups
        for check in (_rates, _grids, _seeds, _costs, _scales, _pooled, _undefined, _versions)
        for text in check(group)
    ]
    return [
        *_divergence(part.runs),
        *_least_squares(groups),
        *_unreachable(groups),
        *dict.fromkeys(of_design),
        *_edges(groups),
        *_repeats(groups),
    ]


def _divergence(runs: Sequence[Run]) -> Iterator[str]:
    lost = grouped((run for run in runs if run.diverged), lambda run: run.params["optimizer"])
    total = sum(map(len, lost.values()))
    if 0 < total < len(runs):
        each = listing(f"{len(own)} of {name}" for name, own in lost.items())
        yield (
            f"{total} of {len(runs)} runs diverged ({each}). Means leave them out, and a setting "
            "ranks below all that diverged less often."
        )


def _least_squares(groups: Sequence[Group]) -> Iterator[str]:
    beaten = []
    for group in groups:
        bar = group.baseline("least_squares")
        trained = [setting for setting in group.best if setting.finished]
        behind = [s for s in trained if bar is not None and s.mean("test_rmse") >= bar]
        if bar is not None and behind:
            who = f" with {listing(map(group.contender, behind))}" * (behind != trained)
            if len(groups) == 1:
                yield f"The network does not beat least squares (test RMSE {number(bar)}){who}."
            beaten.append(behind == trained)
    if len(groups) > 1 and any(beaten):
        yield f"The network does not beat least squares on {sum(beaten)} of {len(groups)} splits."


def _unreachable(groups: Sequence[Group]) -> Iterator[str]:
    bounded = [
        group
        for group in groups
        if group.data["unreachable"]
        and any(setting.params.get("model.output") == "tanh" for setting in group.settings)
    ]
    if bounded:
        data = bounded[0].data
        where = f"In {data['unreachable']} of {count(data['rows']['test'], 'test row')}"
        if len(groups) > 1:
            where = f"On {len(bounded)} of {len(groups)} splits"
        yield (
            f"{where} a test target lies outside the training range, which a tanh output cannot "
            "reach. model.output=linear can."
        )


def _grid(settings: Sequence[Setting], key: str) -> list[str]:
    return in_order(setting.params[key] for setting in settings if key in setting.params)


def _rates(group: Group) -> Iterator[str]:
    grids = {name: tuple(_grid(own, LR)) for name, own in group.optimizers.items()}
    users = grouped(filter(grids.get, grids), grids.__getitem__)
    if len(users) > 1:
        each = [f"{listing(names, 3)} at {listing(grid, 4)}" for grid, names in users.items()]
        yield (
            f"The optimizers ran at different learning rates ({'; '.join(each[:4])}"
            f"{'; and others' * (len(each) > 4)}), so a gap may be due to the rate, not the rule."
        )


def _grids(group: Group) -> Iterator[str]:
    sizes = {name: len(own) for name, own in group.optimizers.items()}
    if len(set(sizes.values())) > 1:
        each = listing(f"{size} for {name}" for name, size in sizes.items())
        yield f"The grids are unequal (settings: {each}), which favours those with more tries."
    uneven = []
    for key in group.swept:
        grids = {tuple(_grid(own, key)) for own in group.optimizers.values()} - {()}
        if key != LR and len(grids) > 1:
            uneven.append(key)
    if uneven:
        yield f"The grids are unequal: the optimizers ran at different values of {listing(uneven)}."


def _seeds(group: Group) -> Iterator[str]:
    if len({tuple(run.params["seed"] for run in s.runs) for s in group.settings}) > 1:
        yield "The settings ran with different seeds. Pairs are tested on the seeds they share."


def _costs(group: Group) -> Iterator[str]:
    trained = [setting for setting in group.best if setting.finished]
    costs = {group.contender(s): s.mean("gradient_evaluations") / s.mean("epochs") for s in trained}
    least = min(costs.values(), default=0)
    dear = [name for name, cost in costs.items() if cost > 1.2 * least]
    if dear and costs_compare(trained):
        yield (
            f"An epoch of {listing(dear)} takes more gradient evaluations than one of the others. "
            "train.max_gradients gives all the same budget."
        )


def _scales(group: Group) -> Iterator[str]:
    if group.scale_keys:
        remedy = " Settings are ranked within each value; data.validation=0.2 can rank them all."
        yield (
            f"Training SSE is not comparable between values of {listing(group.scale_keys)}."
            + remedy * bool(group.apart)
        )
    if group.criterion == "final_sse" and group.tuned:
        yield "Training SSE rewards overfitting. data.validation=0.2 chooses on held-out rows."


def _pooled(group: Group) -> Iterator[str]:
    if len(group.data["targets"]) > 1:
        yield "RMSE pools the targets, so the largest dominates. runs.csv has each on its own."


def _undefined(group: Group) -> Iterator[str]:
    reasons = {
        "test_mape": "MAPE and the relative-error bands are left out: a test target is zero.",
        "test_r2": "R² is left out: a test target does not vary.",
    }
    for metric, reason in reasons.items():
        if any(setting.finished and not setting.values(metric) for setting in group.settings):
            yield reason


def _versions(group: Group) -> Iterator[str]:
    mixed: set[str] = set()
    for own in group.optimizers.values():
        seen = {pair for setting in own for run in setting.runs for pair in versions(run).items()}
        mixed |= {name for name, same in grouped(seen, lambda pair: pair[0]).items() if same[1:]}
    if mixed:
        yield f"The runs were made with different versions of {listing(sorted(mixed))}."


def _repeats(groups: Sequence[Group]) -> Iterator[str]:
    if repeats := sum(group.repeats for group in groups):
        yield f"Left out: {count(repeats, 'run')} with the same rows, setting and seed as another."


def _edges(groups: Sequence[Group]) -> Iterator[str]:
    found: dict[str, dict[str, None]] = {}
    for group in groups:
        for key in (key for key in group.swept if key not in group.apart):
            for best in group.best:
                if best.finished and (side := _edge(best, group.optimizers[best.optimizer], key)):
                    entry = f"{best.optimizer} ({best.params[key]}, the {side})"
                    found.setdefault(key, {})[entry] = None
    where = " on some splits" * (len(groups) > 1)
    for key, entries in found.items():
        yield (
            f"The best {short(key)} lies at the edge of its grid{where} for "
            f"{listing(entries, 4)}; a wider grid may do better."
        )


def _edge(best: Setting, own: Sequence[Setting], key: str) -> str | None:
    grid = [n for value in _grid(own, key) if (n := as_number(value)) is not None]
    value = as_number(best.params.get(key, ""))
    if len(grid) < 2 or value in (0, math.inf):  # nothing lies beyond these
        return None
    return "lowest" if value == grid[0] else "highest" if value == grid[-1] else None
