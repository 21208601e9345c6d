"""Writes any report: one self-contained page, with its figures and tables beside it."""

import base64
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.errors import PipelineError, count
from pipeline.report.table import Table
from pipeline.report.wording import file_name, listing

if TYPE_CHECKING:
    from jinja2 import Template

    from pipeline.report.drawing import Chart

FORMATS = ("png", "pdf", "svg")


@dataclass(frozen=True)
class Section:
    """The parts appear in this order. `folded` tables open on a click."""

    title: str
    finding: Sequence[str] = ()
    cautions: Sequence[str] = ()
    paragraphs: Sequence[str] = ()
    tables: Sequence[Table] = ()
    folded: Sequence[Table] = ()
    charts: Sequence["Chart"] = ()
    commands: Sequence[str] = ()

    def of_data_set(self, number: int, name: str) -> "Section":
        """The same, under file names that no other data set has."""
        # The number keeps apart names that differ only in what a file name cannot hold.
        prefix = f"{file_name(f'{number} {name}')}_"
        return replace(
            self,
            tables=[replace(table, name=prefix + table.name) for table in self.tables],
            folded=[replace(table, name=prefix + table.name) for table in self.folded],
            charts=[replace(chart, name=prefix + chart.name) for chart in self.charts],
        )


@dataclass(frozen=True)
class Report:
    """`path` is the page. `notes` are for the terminal."""

    path: Path
    notes: tuple[str, ...]


def page_title(optimizers: Collection[str], data_sets: Iterable[str]) -> str:
    few = len(optimizers) <= 4
    who = listing(sorted(optimizers)) if few else count(len(optimizers), "optimizer")
    return f"{who} on {listing(data_sets, 4)}"


def check_formats(formats: Sequence[str]) -> None:
    if unknown := [kind for kind in formats if kind not in FORMATS]:
        raise PipelineError(
            f"Figures cannot be written as {listing(map(repr, unknown))}. "
            f"Choose from {listing(FORMATS)}."
        )


def template() -> "Template":
    import jinja2

    source = files("pipeline.report").joinpath("page.html").read_text(encoding="utf-8")
    return jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True)


def write_page(
    title: str, subtitle: str, sections: Sequence[Section], folder: Path, formats: Sequence[str]
) -> Report:
    """Write `report.html`, `figures/` and `tables/`. There is always a PNG: the page holds it."""
    check_formats(formats)
    charts = [chart for section in sections for chart in section.charts]
    images = {}
    for chart in charts:
        for kind in {"png", *formats}:
            image = chart.image(kind)
            write(folder / "figures" / f"{chart.name}.{kind}", image)
            if kind == "png":
                images[chart.name] = base64.b64encode(image).decode("ascii")
    for table in (table for section in sections for table in (*section.tables, *section.folded)):
        write(folder / "tables" / f"{table.name}.csv", table.csv())
        write(folder / "tables" / f"{table.name}.md", table.markdown().encode("utf-8"))
        write(folder / "tables" / f"{table.name}.tex", table.latex().encode("utf-8"))
    notes = _font_notes(charts)
    page = template().render(
        title=title, subtitle=subtitle, sections=sections, images=images, notes=notes
    )
    write(folder / "report.html", page.encode("utf-8"))
    return Report(folder / "report.html", notes)


def write(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    except OSError as error:
        raise PipelineError(
            f"Cannot write {path}: {error.strerror}. Close any program that has it open, check "
            "the folder's permissions and free space, then run `python -m pipeline report`."
        ) from error


def _font_notes(charts: Sequence["Chart"]) -> tuple[str, ...]:
    labels = [label for chart in charts for label in chart.unprintable]
    if not labels:
        return ()
    return (
        f"No installed font can draw the label {labels[0]!r}, so figures show boxes. Install one "
        "(for Chinese, Noto Sans CJK: `apt install fonts-noto-cjk`), then run "
        "`python -m pipeline report`.",
    )
