"""Optimizers on a function of two numbers, where their paths can be seen."""

from pipeline.landscape.descents import Descent, PathPlan, PathsSpec, descend
from pipeline.landscape.surfaces import Surface, load_surface

__all__ = ["Descent", "PathPlan", "PathsSpec", "Surface", "descend", "load_surface"]
