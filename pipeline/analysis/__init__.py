"""What a sweep's runs show, as numbers. `report` puts them into words and figures."""

from pipeline.analysis.groups import Analysis, Group, Splits, analyse
from pipeline.analysis.settings import Setting

__all__ = ["Analysis", "Group", "Setting", "Splits", "analyse"]
