"""Renders a report as text."""

import textwrap
from dataclasses import replace

from pipeline.report.document import Command, Document, Section
from pipeline.report.table import WIDTH

MOST_COMMANDS = 6
UNBROKEN_PERCENT = "\N{NO-BREAK SPACE}%"


def render_text(document: Document) -> str:
    sections = [section for section in document.sections if section.in_terminal != "nothing"]
    blocks = list(document.warnings)
    explained: set[tuple[str, str]] = set()
    for section in sections:
        terms = [term for term in section.terms if term not in explained]
        explained.update(terms)
        if len(sections) > 1:
            blocks.append(f"== {section.title} ==")
        blocks += _blocks(replace(section, terms=terms))
    return "\n\n".join(filter(None, blocks))


def _blocks(section: Section) -> list[str]:
    is_whole = section.in_terminal == "all"
    tables, terms = (section.tables, section.terms) if is_whole else ((), ())
    answer = (
        f"  {line}" if isinstance(line, Command) else _paragraph(line) for line in section.answer
    )
    return [
        "\n".join(answer),
        *(f"{_paragraph(table.caption)}\n{table.text()}" for table in tables),
        _paragraph(" ".join(f"{name}: {meaning}." for name, meaning in terms)),
        section.terminal_note,
        _paragraph(" ".join(section.finding)),
        "\n".join(_paragraph(text, "- ") for text in section.cautions),
        *map(_paragraph, section.paragraphs),
        _commands(section, MOST_COMMANDS if is_whole else 1),
    ]


def _commands(section: Section, most: int) -> str:
    lines = [_paragraph(section.commands_label), *(f"  {c}" for c in section.commands[:most])]
    if left_out := section.commands[most:]:
        lines.append(f"The report has {len(left_out)} more.")
    return "\n".join(filter(None, lines))


def _paragraph(text: str, bullet: str = "") -> str:
    wrapped = textwrap.fill(
        text.replace(" %", UNBROKEN_PERCENT),
        WIDTH,
        initial_indent=bullet,
        subsequent_indent=" " * len(bullet),
        break_long_words=False,
        break_on_hyphens=False,
    )
    return wrapped.replace(UNBROKEN_PERCENT, " %")
