"""The summary that ends a sweep."""

import textwrap

from pipeline.report.analysis import Analysis
from pipeline.report.results import tables
from pipeline.report.table import WIDTH


def text_summary(analysis: Analysis) -> str:
    blocks = []
    for part in analysis.parts:
        if len(analysis.parts) > 1:
            blocks.append(f"== {part.name} ==")
        shown, long = tables(part)
        blocks += [f"{paragraph(table.caption)}\n{table.text()}" for table in shown]
        if long:
            blocks.append("The other settings are in runs.csv and in the report.")
        blocks.append(paragraph(" ".join(analysis.findings[part.name])))
        blocks.append("\n".join(paragraph(text, "- ") for text in analysis.cautions[part.name]))
    return "\n\n".join(filter(None, blocks))


def paragraph(text: str, bullet: str = "") -> str:
    return textwrap.fill(
        text,
        WIDTH,
        initial_indent=bullet,
        subsequent_indent=" " * len(bullet),
        break_long_words=False,
        break_on_hyphens=False,
    )
