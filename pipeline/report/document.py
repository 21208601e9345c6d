"""A sweep's report. Matplotlib and Jinja are imported only when one of these is called."""

import io
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.report.analysis import Analysis
from pipeline.report.page import Report, Section, check_formats, template, write, write_page
from pipeline.report.provenance import provenance
from pipeline.report.results import tables
from pipeline.report.wording import count, file_name, listing

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def preload() -> None:
    """Do the slow imports and load the font, for a caller that is waiting anyway."""
    import PIL.Image

    import pipeline.report.plots  # noqa: F401
    from pipeline.report.drawing.lettering import width

    PIL.Image.preinit()
    width("0")
    template()


def figures(analysis: Analysis) -> dict[str, "Figure"]:
    """The report's figures, by the names of their files."""
    return {chart.name: chart.figure for section in _results(analysis) for chart in section.charts}


def write_report(analysis: Analysis, folder: Path, formats: Sequence[str] = ("png",)) -> Report:
    """Write `report.html`, `sse.png`, `figures/` and `tables/` into `folder`."""
    check_formats(formats)
    results, runs = _results(analysis), analysis.runs
    names = sorted({run.params["optimizer"] for run in runs})
    data = listing(dict.fromkeys(run.params["data"] for run in runs), 4)
    title = f"{listing(names) if len(names) <= 4 else count(len(names), 'optimizer')} on {data}"
    source = "chosen by a filter"
    if analysis.sweeps:
        source = f"from sweep{'s' * (len(analysis.sweeps) > 1)} {listing(analysis.sweeps)}"
    subtitle = f"{count(len(runs), 'run')} {source}."
    report = write_page(title, subtitle, [*results, *provenance(analysis)], folder, formats)
    curves = [c.name for section in results for c in section.charts if c.name.endswith("sse")]
    if curves:
        write(folder / "sse.png", _stacked([folder / "figures" / f"{name}.png" for name in curves]))
    return report


def _results(analysis: Analysis) -> list[Section]:
    from pipeline.report.plots import charts

    sections, several = [], len(analysis.parts) > 1
    for number, part in enumerate(analysis.parts, start=1):
        # The number keeps apart names that differ only in what a file name cannot hold.
        prefix = f"{file_name(f'{number} {part.name}')}_" * several
        shown, folded = tables(part)
        sections.append(
            Section(
                part.name if several else "Results",
                analysis.findings[part.name],
                analysis.cautions[part.name],
                tables=[replace(table, name=prefix + table.name) for table in shown],
                folded=[replace(table, name=prefix + table.name) for table in folded],
                charts=[
                    replace(chart, name=prefix + chart.name)
                    for chart in charts(part, part.name * several)
                ],
            )
        )
    return sections


def _stacked(paths: Sequence[Path]) -> bytes:
    """The images, one below another."""
    if len(paths) == 1:
        return paths[0].read_bytes()
    import numpy as np
    from PIL import Image

    pixels = np.concatenate([Image.open(io.BytesIO(path.read_bytes())) for path in paths])
    image = io.BytesIO()
    Image.fromarray(pixels).save(image, "png", compress_level=1)
    return image.getvalue()
