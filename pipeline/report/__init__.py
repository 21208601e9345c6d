"""All wording, tables and figures: for the terminal, and as one HTML page."""

from pipeline.report.choice import Candidate, candidates, why_no_single_model
from pipeline.report.contents import Results, make_document
from pipeline.report.page import Report, preload, write_page
from pipeline.report.sweep.tables import runs_csv
from pipeline.report.terminal import render_text

__all__ = [
    "Candidate",
    "Report",
    "Results",
    "candidates",
    "make_document",
    "preload",
    "render_text",
    "runs_csv",
    "why_no_single_model",
    "write_page",
]
