"""The words of a verdict that was stored in format 1, whose protocol and tests were different."""

from collections.abc import Iterator

from pipeline.compare.verdict import Contest, DataSetVerdict, Verdict
from pipeline.report.numbers import number, percent
from pipeline.text import count, listing


def finding(verdict: Contest) -> list[str]:
    return [*_error(verdict), _speed(verdict)]


def method(verdict: Verdict) -> list[str]:
    protocol = verdict.protocol
    return [
        f"Version 0.1.0 made this comparison, by {protocol.folds}-fold cross-validation of the "
        f"non-test rows, {count(protocol.repeats, 'time')}. In each fold every optimizer had "
        f"{count(protocol.trials, 'trial')}, and the best was trained again with "
        f"{count(protocol.seeds, 'fresh seed')} and scored at its last epoch. Pairs were compared "
        f"by Nadeau and Bengio's corrected t-test, two-sided at {percent(protocol.alpha)}, with "
        "Holm's correction. Speed is the cost of reaching the training loss that three quarters "
        "of a fold's runs reached. Repeat the command for a verdict that also tests speed."
    ]


def _error(verdict: Contest) -> Iterator[str]:
    leader, standing = next(iter(verdict.optimizers.items()))
    measure = "normalised error"
    if isinstance(verdict, DataSetVerdict):
        measure = f"cross-validated {verdict.task.error.name}"
    if verdict.winner:
        yield (
            f"{leader} wins: its {measure}, {number(standing.error)}, is significantly lower than "
            "that of every other optimizer."
        )
        return
    yield (
        f"No winner. {leader} has the lowest {measure}, {number(standing.error)}, but the data "
        f"cannot tell it apart from {listing(verdict.tied[1:], len(verdict.tied))}."
    )
    if gap := verdict.detectable_difference:
        yield f"A gap smaller than about {number(gap)} could easily have gone unnoticed."


def _speed(verdict: Contest) -> str:
    if verdict.optimizers[fastest := verdict.speed_ranking[0]].cost is None:
        return "No optimizer reached the common training error in most of its runs."
    return f"On speed, which was not tested, {fastest} reached the common training error soonest."
