"""What a sweep's runs show, as numbers. `report` puts them into words and figures."""

from pipeline.analysis.groups import Group, Splits
from pipeline.analysis.settings import Setting
from pipeline.analysis.sweep import Analysis, analyse

__all__ = ["Analysis", "Group", "Setting", "Splits", "analyse"]
