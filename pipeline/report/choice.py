"""Names the model that `predict` uses by default, and says why."""

from typing import NamedTuple

from pipeline.analysis import Analysis, Group
from pipeline.analysis.settings import assignments
from pipeline.compare.summary import Comparison
from pipeline.errors import PipelineError
from pipeline.report.contents import Results
from pipeline.text import count, listing
from pipeline.tracking import Run


class Candidate(NamedTuple):
    """`label` tells it from the other candidates, and `reason` says how it was chosen."""

    run: Run
    label: str
    reason: str


def best_runs(results: Results) -> list[Candidate]:
    """One for each set of runs that can be ranked together."""
    finals = [each for comparison in results.comparisons for each in _finals(comparison)]
    return [*finals, *(_best_of_sweep(results.analysis) if results.analysis else ())]


def chosen_run(results: Results) -> Candidate:
    """The best run, where there is one best. Test error has no say."""
    candidates = best_runs(results)
    contests = sum(len(comparison.data_sets) for comparison in results.comparisons)
    cause = "belong to different comparisons or data sets"
    if analysis := results.analysis:
        contests += len(analysis.groups)
        if not results.comparisons:
            cause = "are on different data sets or splits"
        if contests == 1:
            keys = listing(analysis.groups[0].unranked_keys)
            cause = f"differ in {keys} and have no validation rows"
    if not candidates:
        raise PipelineError(
            "Every run diverged, so there is no model. Train again with a lower optimizer.lr."
        )
    if len(candidates) > 1 or contests > 1:
        choices = "".join(f"\n  --run {each.run.id}  {each.label}".rstrip() for each in candidates)
        raise PipelineError(
            f"These runs {cause}, so none is best overall. Choose one with --run ID. "
            f"The best of each:{choices}"
        )
    return candidates[0]


def _finals(comparison: Comparison) -> list[Candidate]:
    candidates = []
    for data in comparison.data_sets:
        ranked = comparison.ranked_runs(data)
        reason = "the final run of the recommended entrant"
        if not comparison.recommended(data) or ranked[0] is None:
            reason = "the final run with the lowest cross-validated error that has a model"
        candidates += [Candidate(run, run.name, reason) for run in ranked if run][:1]
    return candidates


def _best_of_sweep(analysis: Analysis) -> list[Candidate]:
    return [
        Candidate(
            run, f"{group.name} {assignments(top.params, group.unranked_keys)}", _reason(group)
        )
        for run, top, group in analysis.best_runs()
    ]


def _reason(group: Group) -> str:
    criterion, settings = group.criterion.name, group.settings
    if len(group.runs) == 1:
        return "the only run"
    if len(settings) == 1 or all(len(setting.runs) == 1 for setting in settings):
        return f"the lowest {criterion} of {len(group.runs)} runs"
    return f"the best seed of the best of {count(len(settings), 'setting')}, by {criterion}"
