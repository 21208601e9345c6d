"""Update rules: one short function each."""

from pipeline.optimizers.articles import rmsprop
from pipeline.optimizers.rule import Rule, requires
from pipeline.optimizers.step import Knob, Step

RULES = {function.__name__: Rule(function.__name__, function) for function in [rmsprop]}

__all__ = ["RULES", "Knob", "Rule", "Step", "requires"]
