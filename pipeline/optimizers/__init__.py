"""Update rules: one short function each."""

from pipeline.optimizers.catalogue import RULES
from pipeline.optimizers.check import check_optimizer, check_stacking
from pipeline.optimizers.loading import load_rule
from pipeline.optimizers.rule import CONFIG_KEYS, Rule, requires
from pipeline.optimizers.step import Knob, Step

__all__ = [
    "CONFIG_KEYS",
    "RULES",
    "Knob",
    "Rule",
    "Step",
    "check_optimizer",
    "check_stacking",
    "load_rule",
    "requires",
]
