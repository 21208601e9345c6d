"""What a sweep's runs show: for the terminal, as tables and figures, and as one HTML page."""

from pipeline.report.analysis import Analysis, analyse
from pipeline.report.results import runs_csv
from pipeline.report.terminal import text_summary

__all__ = ["Analysis", "analyse", "runs_csv", "text_summary"]
