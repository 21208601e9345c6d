"""Update rules: one short function each."""

from pipeline.optimizers.check import check_optimizer, check_stacking
from pipeline.optimizers.registry import RULES, load_rule
from pipeline.optimizers.rule import Rule, requires
from pipeline.optimizers.step import Knob, Step

__all__ = [
    "RULES",
    "Knob",
    "Rule",
    "Step",
    "check_optimizer",
    "check_stacking",
    "load_rule",
    "requires",
]
