"""The sections of a comparison's report."""

from dataclasses import replace
from importlib import import_module
from types import ModuleType

from pipeline.compare.spec import CompareSpec
from pipeline.compare.summary import Comparison
from pipeline.compare.verdict import Contest, OverallVerdict, Verdict
from pipeline.report.document import Command, Section
from pipeline.report.verdict import answer, format_1, sentences, tables


def verdict_sections(comparison: Comparison) -> list[Section]:
    verdict = comparison.verdict
    paragraphs = format_1.method(verdict) if verdict.is_format_1 else sentences.method(verdict)
    method = Section("Method", paragraphs=paragraphs, in_terminal="nothing")
    if verdict.overall is None:
        [data] = verdict.data_sets
        return [*_on_data_set(comparison, data, "Verdict", where=""), method]
    sections = _overall(verdict, verdict.overall)
    for number, data in enumerate(verdict.data_sets, start=1):
        first, *others = _on_data_set(comparison, data, data, f" on {data}")
        brief = replace(first, in_terminal="words", commands=())
        repeats = replace(others[-1], commands_label=first.commands_label, commands=first.commands)
        sections += [each.prefixed(number, data) for each in (brief, *others[:-1], repeats)]
    return [*sections, method]


def _overall(verdict: Verdict, overall: OverallVerdict) -> list[Section]:
    protocol = verdict.protocol
    first = Section(
        "All data sets",
        tables=[
            tables.overall_errors(overall, protocol),
            tables.interquartile_means(overall, protocol),
            tables.overall_speeds(overall),
        ],
        draw=lambda: _figures().overall_charts(overall, protocol),
    )
    if verdict.is_format_1:
        first = replace(first, finding=format_1.finding(overall))
    else:
        lines = answer.overall_answer(overall, protocol, len(verdict.data_sets))
        first = replace(first, answer=lines)
    return [first, _pairs(overall, protocol, " on all data sets")]


def _on_data_set(comparison: Comparison, data: str, title: str, where: str) -> list[Section]:
    verdict, protocol = comparison.verdict.data_sets[data], comparison.verdict.protocol
    commands, runs = comparison.commands[data], comparison.ranked_runs(data)
    of_split: list[str] = next((run.data.get("cautions", []) for run in runs if run), [])
    first = Section(
        title,
        cautions=[*of_split, *sentences.cautions(verdict, comparison.step_seconds(data))],
        tables=[tables.data_set_errors(verdict, protocol), tables.data_set_speeds(verdict)],
        draw=lambda: _figures().data_set_charts(verdict, protocol),
        commands_label="To repeat the final runs, lowest error first:",
        commands=[commands[name] for name in verdict.optimizers],
    )
    if comparison.verdict.is_format_1:
        first = replace(first, finding=format_1.finding(verdict))
    else:
        *opening, error, speed, baselines = answer.data_set_answer(verdict, protocol)
        command = Command(commands[verdict.recommended])
        first = replace(first, answer=[*opening, command, error, speed, baselines])
    settings = Section(
        f"Final runs{where}", tables=[tables.settings(verdict)], in_terminal="nothing"
    )
    return [first, _pairs(verdict, protocol, where), settings]


def _pairs(verdict: Contest, protocol: CompareSpec, where: str) -> Section:
    folded = [tables.pairs(verdict, protocol)]
    return Section(f"Every pair{where}", folded=folded, in_terminal="nothing")


def _figures() -> ModuleType:
    """Imported late, since it imports Matplotlib."""
    return import_module("pipeline.report.verdict.figures")
