"""Arrays make a data set without any table, and all that their maker decided is in its digest."""

from dataclasses import replace

import numpy as np
import pytest

from pipeline.datasets import Rows, Source, Splitter

ALL = np.arange(24)
VALUES = {"x": ALL / 3, "site": ALL % 2.0, "y": ALL % 3.0}
ROWS = Rows(("x", "site"), ("y",), VALUES, {"site": ("north", "south")}, ALL)


def dataset(rows=ROWS, splitter=None, rest=ALL[:18], test=ALL[18:]):
    source = Source("made", rows, splitter or Splitter(ALL), rest, test, validation=0.25)
    return source.dataset("standard")


@pytest.mark.parametrize(
    "decision",
    [
        {"rows": replace(ROWS, values=VALUES | {"x": np.r_[ALL[:-1] / 3, 0]})},
        {"rows": replace(ROWS, values=VALUES | {"site": np.r_[ALL[:-1] % 2, np.nan]})},
        {"rows": replace(ROWS, inputs=("site", "x"))},
        {"rows": replace(ROWS, labels={})},
        {"rows": replace(ROWS, labels={"site": ("east", "south")})},
        {"rows": replace(ROWS, labels=ROWS.labels | {"y": ("a", "b", "c")})},
        {"splitter": Splitter(ALL // 3, group="g")},
        {"splitter": Splitter(ALL, ALL * 1.0, time="t")},
        {"rest": ALL[1:18]},
        {"rest": ALL[6:], "test": ALL[:6]},
    ],
)
def test_each_decision_changes_the_digest(decision):
    assert dataset(**decision).digest != dataset().digest == dataset().digest
