"""A sweep's report. Matplotlib and Jinja are imported only when one of these is called."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.errors import count
from pipeline.report.analysis import Analysis
from pipeline.report.page import (
    Report,
    Section,
    check_formats,
    page_title,
    template,
    write,
    write_page,
)
from pipeline.report.provenance import provenance
from pipeline.report.results import tables
from pipeline.report.wording import listing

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
    names = {run.params["optimizer"] for run in runs}
    title = page_title(names, dict.fromkeys(run.params["data"] for run in runs))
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
        shown, folded = tables(part)
        section = Section(
            part.name if several else "Results",
            analysis.findings[part.name],
            analysis.cautions[part.name],
            tables=shown,
            folded=folded,
            charts=charts(part, part.name * several),
        )
        sections.append(section.of_data_set(number, part.name) if several else section)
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
