"""What a sweep's runs show: for the terminal, as tables and figures, and as one HTML page."""

from pipeline.report.analysis import Analysis, analyse
from pipeline.report.document import figures, preload, write_report
from pipeline.report.page import FORMATS, Report, check_formats
from pipeline.report.results import runs_csv
from pipeline.report.terminal import text_summary

__all__ = [
    "FORMATS",
    "Analysis",
    "Report",
    "analyse",
    "check_formats",
    "figures",
    "preload",
    "runs_csv",
    "text_summary",
    "write_report",
]
