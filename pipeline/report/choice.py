"""Says which runs make the model that `predict` uses by default, and why."""

from collections.abc import Sequence
from typing import NamedTuple

from pipeline.analysis import Group, Setting
from pipeline.analysis.groups import named
from pipeline.analysis.settings import assignments
from pipeline.compare.summary import Comparison
from pipeline.report.contents import Results
from pipeline.text import count, listing
from pipeline.tracking import Run


class Candidate(NamedTuple):
    """A model that is the average of those of some `runs`, or that of one.

    `label` tells it from the other candidates, and `reason` says why it is on offer.
    """

    runs: Sequence[Run]
    label: str
    reason: str
    setting: str = ""  # that the runs share


def candidates(results: Results) -> list[Candidate]:
    """One for each set of runs that can be ranked together. Test error has no say."""
    found = [each for comparison in results.comparisons for each in _of_comparison(comparison)]
    for group in results.analysis.groups if results.analysis else ():
        found += [_of_setting(group, top) for top, *_ in group.rankings if top.finished]
    return found


def why_no_single_model(results: Results) -> str:
    """What keeps the runs from being ranked together. Empty if nothing does."""
    groups = results.analysis.groups if results.analysis else []
    if len(groups) + sum(len(each.data_sets) for each in results.comparisons) > 1:
        if results.comparisons:
            return "belong to different comparisons or data sets"
        return "are on different data sets or splits"
    if len(candidates(results)) > 1:
        return f"differ in {listing(groups[0].unranked_keys)} and have no validation rows"
    return ""


def _of_comparison(comparison: Comparison) -> list[Candidate]:
    """Without its own model, a comparison offers a final run, as those of earlier versions do."""
    found = []
    for data in comparison.data_sets:
        if model := comparison.model(data):
            found.append(Candidate([model], f"{data}: {model.name}", "as the verdict advises"))
            continue
        ranked = comparison.ranked_runs(data)
        reason = "the final run of the recommended entrant"
        if not comparison.recommended(data) or ranked[0] is None:
            reason = "the final run with the lowest cross-validated error that has a model"
        found += [Candidate([run], run.name, reason) for run in ranked if run][:1]
    return found


def _of_setting(group: Group, setting: Setting) -> Candidate:
    runs = group.members(setting)
    label = f"{group.name} {assignments(setting.params, group.unranked_keys)}".strip()
    reason = _reason(group)
    if len(runs) < len(setting.finished):
        reason += f", and of its seeds that with the lowest {group.criterion.name}"
    return Candidate(runs, label, reason, named(setting, group.columns))


def _reason(group: Group) -> str:
    if len(group.settings) == 1:
        return "the only run" if len(group.runs) == 1 else "the only setting"
    among = f"of {count(len(group.settings), 'setting')}"
    if group.has_validation:
        return f"the one {among} with the lowest {group.criterion.name}"
    return f"the one {among} that fits the training rows most closely"
