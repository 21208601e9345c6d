"""All wording, tables and figures: for the terminal, and as one HTML page."""

from pipeline.report.choice import best_runs, chosen_run
from pipeline.report.contents import Results, make_document
from pipeline.report.page import Report, check_formats, preload, write_page
from pipeline.report.sweep.tables import runs_csv
from pipeline.report.terminal import render_text

__all__ = [
    "Report",
    "Results",
    "best_runs",
    "check_formats",
    "chosen_run",
    "make_document",
    "preload",
    "render_text",
    "runs_csv",
    "write_page",
]
