"""Update rules: one short function each."""

from pipeline.optimizers import adagrad, adam, articles, descent
from pipeline.optimizers.rule import Rule, requires
from pipeline.optimizers.step import Knob, Step

_FUNCTIONS = [
    articles.rmsprop,
    articles.adamax,
    articles.nadam,
    descent.sgd,
    descent.momentum,
    descent.nesterov,
    adagrad.adagrad,
    adam.adam,
]
RULES = {function.__name__: Rule(function.__name__, function) for function in _FUNCTIONS}

__all__ = ["RULES", "Knob", "Rule", "Step", "requires"]
