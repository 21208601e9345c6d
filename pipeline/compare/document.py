"""A comparison for the terminal, and as a report."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.compare import sentences, tables
from pipeline.compare.summary import Comparison
from pipeline.report import Analysis, Report
from pipeline.report.page import Section, page_title, write_page
from pipeline.report.provenance import provenance
from pipeline.report.terminal import paragraph
from pipeline.report.wording import listing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_COMMANDS = 6
ACROSS = "All data sets"


def text_summary(comparison: Comparison) -> str:
    verdict, blocks = comparison.verdict, []
    several = "data_sets" in verdict
    if several:
        for data, own in comparison.data_sets.items():
            blocks += [f"== {data} ==\n{paragraph(' '.join(sentences.finding(own)))}"]
            blocks += [_bullets(own), _commands(comparison, data, 1)]
        blocks.append(f"== {ACROSS} ==")
    blocks += [f"{paragraph(t.caption)}\n{t.text()}" for t in _tables(verdict, verdict["protocol"])]
    blocks += [paragraph(" ".join(sentences.finding(verdict))), _bullets(verdict)]
    if not several:
        blocks.append(_commands(comparison, verdict["data"], MOST_COMMANDS))
    return "\n\n".join(filter(None, blocks))


def figures(comparison: Comparison) -> dict[str, "Figure"]:
    return {chart.name: chart.figure for part in _results(comparison) for chart in part.charts}


def write_report(
    comparison: Comparison, finals: Analysis, folder: Path, formats: Sequence[str]
) -> Report:
    """`finals` are the final runs, which know the data, the settings and the versions."""
    title = page_title(comparison.verdict["optimizers"], comparison.data_sets)
    method = Section("Method", paragraphs=sentences.method(comparison.verdict))
    sections = [*_results(comparison), method, *provenance(finals)]
    return write_page(title, f"Comparison {finals.sweeps[0]}.", sections, folder, formats)


def _tables(verdict: sentences.Verdict, protocol: tables.Protocol) -> list[tables.Table]:
    robust = [tables.interquartile_means(verdict, protocol)] if "data_sets" in verdict else []
    return [tables.errors(verdict, protocol), *robust, tables.speeds(verdict)]


def _bullets(verdict: sentences.Verdict) -> str:
    return "\n".join(paragraph(text, "- ") for text in sentences.cautions(verdict))


def _commands(comparison: Comparison, data: str, most: int) -> str:
    names = list(comparison.data_sets[data]["optimizers"])
    which = f"of {listing(names[:most])} (the report has all)" if names[most:] else "of each"
    lines = (f"  {comparison.commands[data][name]}" for name in names[:most])
    return "\n".join([paragraph(f"To repeat the final run {which}:"), *lines])


def _results(comparison: Comparison) -> list[Section]:
    verdict, protocol = comparison.verdict, comparison.verdict["protocol"]
    several = "data_sets" in verdict
    sections = _verdict(ACROSS, verdict, protocol, " on all data sets") if several else []
    for number, (data, own) in enumerate(comparison.data_sets.items(), start=1):
        where = f" on {data}" * several
        commands = [comparison.commands[data][name] for name in own["optimizers"]]
        finals = Section(f"Final runs{where}", tables=[tables.settings(own)], commands=commands)
        parts = [*_verdict(data if several else "Verdict", own, protocol, where), finals]
        sections += [part.of_data_set(number, data) for part in parts] if several else parts
    return sections


def _verdict(
    title: str, verdict: sentences.Verdict, protocol: tables.Protocol, where: str
) -> list[Section]:
    from pipeline.compare.figures import charts

    words = sentences.finding(verdict), sentences.cautions(verdict)
    return [
        Section(title, *words, tables=_tables(verdict, protocol), charts=charts(verdict, protocol)),
        Section(f"Every pair{where}", folded=[tables.pairs(verdict, protocol)]),
    ]
