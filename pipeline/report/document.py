"""What a report consists of. `terminal` and `page` each render it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from pipeline.report.table import Table

if TYPE_CHECKING:
    from pipeline.report.drawing import Chart


class Command(str):
    """A line that is shown as code, and never wrapped."""

    is_command = True


@dataclass(frozen=True)
class Section:
    """The lines of `answer` come first.

    `folded` tables open on a click. `draw` makes the figures, which only the page needs.
    """

    title: str
    finding: Sequence[str] = ()
    cautions: Sequence[str] = ()
    paragraphs: Sequence[str] = ()
    tables: Sequence[Table] = ()
    folded: Sequence[Table] = ()
    draw: Callable[[], Sequence["Chart"]] = tuple
    commands_label: str = ""
    commands: Sequence[str] = ()
    in_terminal: Literal["all", "words", "nothing"] = "all"
    answer: Sequence[str] = ()
    is_subsection: bool = False  # of the section before it
    terms: Sequence[tuple[str, str]] = ()  # each with its meaning
    terminal_note: str = ""  # Where to find what the terminal leaves out.

    def prefixed(self, number: int, name: str) -> "Section":
        """The same section, with file names that those of another number or name do not have."""
        prefix = f"{file_name(f'{number} {name}')}_"
        return replace(
            self,
            tables=[replace(table, name=prefix + table.name) for table in self.tables],
            folded=[replace(table, name=prefix + table.name) for table in self.folded],
            draw=lambda: [replace(chart, name=prefix + chart.name) for chart in self.draw()],
        )


@dataclass(frozen=True)
class Document:
    """`warnings` come before all else. `appendix` makes the sections that close the page."""

    title: str
    subtitle: str
    warnings: Sequence[str]
    sections: Sequence[Section]
    appendix: Callable[[], Sequence[Section]]
    stored_page: bytes | None = None  # that of an earlier version, which is shown as it is

    def charts(self) -> list["Chart"]:
        return [chart for section in self.sections for chart in section.draw()]


def file_name(text: str) -> str:
    """The letters and digits of a text, in a form that any file system takes."""
    return "_".join(re.findall("[A-Za-z0-9]+", text.removeprefix("optimizer.")))[:40]
