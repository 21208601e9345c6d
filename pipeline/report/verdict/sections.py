"""The sections of a comparison's report."""

from dataclasses import replace
from importlib import import_module
from types import ModuleType

from pipeline.compare.spec import CompareSpec
from pipeline.compare.summary import Comparison
from pipeline.compare.verdict import Contest, OverallVerdict, Verdict
from pipeline.report.document import Section
from pipeline.report.verdict import sentences, tables


def verdict_sections(comparison: Comparison) -> list[Section]:
    verdict = comparison.verdict
    method = Section("Method", paragraphs=sentences.method(verdict), in_terminal="nothing")
    if verdict.overall is None:
        [data] = verdict.data_sets
        return [*_on_data_set(comparison, data, "Verdict", where=""), method]
    sections = _overall(verdict, verdict.overall)
    for number, data in enumerate(verdict.data_sets, start=1):
        first, *others = _on_data_set(comparison, data, data, f" on {data}")
        brief = replace(first, in_terminal="words")
        sections += [section.prefixed(number, data) for section in (brief, *others)]
    return [*sections, method]


def _overall(verdict: Verdict, overall: OverallVerdict) -> list[Section]:
    protocol = verdict.protocol
    first = Section(
        "All data sets",
        sentences.overall_finding(overall, len(verdict.data_sets)),
        list(sentences.erratic_ties(overall)),
        tables=[
            tables.overall_errors(overall, protocol),
            tables.interquartile_means(overall, protocol),
            tables.overall_speeds(overall),
        ],
        draw=lambda: _figures().overall_charts(overall, protocol),
    )
    return [first, _pairs(overall, protocol, " on all data sets")]


def _on_data_set(comparison: Comparison, data: str, title: str, where: str) -> list[Section]:
    verdict, protocol = comparison.verdict.data_sets[data], comparison.verdict.protocol
    first = Section(
        title,
        sentences.data_set_finding(verdict),
        sentences.data_set_cautions(verdict),
        tables=[tables.data_set_errors(verdict, protocol), tables.data_set_speeds(verdict)],
        draw=lambda: _figures().data_set_charts(verdict, protocol),
        commands_label="To repeat the final runs, lowest error first:",
        commands=[comparison.commands[data][name] for name in verdict.optimizers],
    )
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
