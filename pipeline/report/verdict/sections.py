"""The sections of a comparison's report."""

from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from types import ModuleType

from pipeline.compare.spec import CompareSpec
from pipeline.compare.summary import Comparison
from pipeline.compare.verdict import Contest, OverallVerdict
from pipeline.report.document import Command, Section
from pipeline.report.terms import GRADIENT, RATE, terms
from pipeline.report.verdict import across, answer, format_1, sentences, tables
from pipeline.tracking import Run

# Beyond this, the terminal leaves out each data set's verdict, and the page most of its figures.
MOST_IN_FULL = 6


def verdict_sections(comparison: Comparison) -> list[Section]:
    verdict = comparison.verdict
    paragraphs = format_1.method(verdict) if verdict.is_format_1 else sentences.method(verdict)
    method = Section("Method", paragraphs=paragraphs, in_terminal="nothing")
    if verdict.overall is None:
        [data] = verdict.data_sets
        return [*_on_data_set(comparison, data, "Verdict"), method]
    overall = _across_tables if verdict.overall.baseline else _across_folds
    sections = [overall(comparison, verdict.overall), _pairs(verdict.overall, verdict.protocol)]
    is_brief = len(verdict.data_sets) > MOST_IN_FULL
    for number, data in enumerate(verdict.data_sets, start=1):
        first, pairs, finals = _on_data_set(comparison, data, data, is_brief)
        # The commands move down to the final runs, which the terminal leaves out.
        finals = replace(finals, commands_label=first.commands_label, commands=first.commands)
        first = replace(
            first, in_terminal="nothing" if is_brief else "words", commands_label="", commands=()
        )
        sections += [each.prefixed(number, data) for each in (first, pairs, finals)]
    return [*sections, method]


def _across_tables(comparison: Comparison, overall: OverallVerdict) -> Section:
    protocol, parts = comparison.verdict.protocol, comparison.verdict.data_sets
    seconds = across.typical_step_seconds({data: comparison.step_seconds(data) for data in parts})
    finals = [run for data in parts for run in comparison.ranked_runs(data) if run]
    by_table = across.by_table(overall, protocol, parts)
    tasks = dict.fromkeys(part.task for part in parts.values())
    is_wide = len(overall.optimizers) > MOST_IN_FULL
    is_brief = len(parts) > MOST_IN_FULL
    return Section(
        "All data sets",
        answer=across.answer(overall, protocol, parts),
        cautions=[*across.cautions(parts), *sentences.cost_cautions(seconds, finals)],
        tables=[across.gains(overall, protocol), *([] if is_wide else [by_table])],
        folded=[*([by_table] if is_wide else []), tables.overall_speeds(overall)],
        draw=lambda: _drawing("across_figures").charts(overall, protocol),
        terms=[term for task in tasks for term in terms(task, [task.error])],
        terminal_note="Each table's own verdict is in the report." if is_brief else "",
    )


def _across_folds(comparison: Comparison, overall: OverallVerdict) -> Section:
    """Format 1 took the folds of all data sets as its units."""
    protocol = comparison.verdict.protocol
    return Section(
        "All data sets",
        finding=format_1.finding(overall),
        tables=[
            tables.overall_errors(overall, protocol),
            tables.interquartile_means(overall, protocol),
            tables.overall_speeds(overall),
        ],
        draw=lambda: _drawing("figures").format_1_overall_charts(overall, protocol),
    )


def _on_data_set(
    comparison: Comparison, data: str, title: str, is_brief: bool = False
) -> list[Section]:
    verdict, protocol = comparison.verdict.data_sets[data], comparison.verdict.protocol
    commands = comparison.commands[data]
    runs: Sequence[Run] = [run for run in comparison.ranked_runs(data) if run]
    first = Section(
        title,
        cautions=[
            *(runs[0].data.get("cautions", []) if runs else []),
            *sentences.cost_cautions(comparison.step_seconds(data), runs),
            *sentences.cautions(verdict),
        ],
        tables=[tables.data_set_errors(verdict, protocol), tables.data_set_speeds(verdict)],
        draw=lambda: _drawing("figures").data_set_charts(verdict, protocol, is_brief),
        terms=[RATE, *terms(verdict.task, [verdict.task.error]), GRADIENT],
        commands_label="To repeat the final runs, lowest error first:",
        commands=[commands[name] for name in verdict.optimizers],
    )
    if comparison.verdict.is_format_1:
        first = replace(first, finding=format_1.finding(verdict))
    else:
        *opening, error, speed, baselines = answer.data_set_answer(verdict, protocol)
        command = Command(commands[verdict.recommended])
        first = replace(first, answer=[*opening, command, error, speed, baselines])
    finals = Section(
        "Final runs", tables=[tables.settings(verdict)], in_terminal="nothing", is_subsection=True
    )
    return [first, _pairs(verdict, protocol), finals]


def _pairs(verdict: Contest, protocol: CompareSpec) -> Section:
    folded = [tables.pairs(verdict, protocol)]
    return Section("Every pair", folded=folded, in_terminal="nothing", is_subsection=True)


def _drawing(name: str) -> ModuleType:
    """Imported late, since it imports Matplotlib."""
    return import_module(f"pipeline.report.verdict.{name}")
