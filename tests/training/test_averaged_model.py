"""A model of several members, and the jobs that train them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pipeline.config import Reader
from pipeline.tables import prepare
from pipeline.training import Model, member_jobs, run_stack

RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "x": RANDOM.normal(size=120),
        "soil": [f"kind {row % 40}" if row < 30 else "clay" for row in range(120)],
        "site": np.repeat([f"site {n}" for n in range(12)], 10),
        "day": RANDOM.permutation(120),
        "y": RANDOM.normal(size=120),
    }
)


def members_for(*overrides):
    words = ("data.train=table", "data.features=[x,soil]", "data.categorical=soil", *overrides)
    reader = Reader((*words, "train.epochs=3"), frames={"table": TABLE})
    [spec] = reader.request().runs
    source = reader.builder.loader.load(spec.data)
    return member_jobs(spec, source), source.dataset(spec.model.scaling)


def rows_of(split):
    return TABLE.iloc[split.lines - split._table.lines[0]]


@pytest.mark.parametrize("share", [0.05, 0.2, 0.6])
@pytest.mark.parametrize("related", [(), ("data.group=site",), ("data.time=day",)])
def test_members_train_on_all_rows_but_the_test_rows(related, share):
    jobs, ordinary = members_for(*related, f"data.validation={share}")
    assert jobs[0].dataset.digest == ordinary.digest
    assert len({job.spec.seed for job in jobs}) == len(jobs) > 1
    trained = pd.concat(rows_of(job.dataset.train) for job in jobs).index
    assert set(trained) == set(TABLE.index) - set(rows_of(ordinary.test).index)
    assert pd.concat(rows_of(job.dataset.validation) for job in jobs).index.is_unique
    for _, dataset in jobs:
        train, held = rows_of(dataset.train), rows_of(dataset.validation)
        assert not set(train.index) & set(held.index)
        if "data.group=site" in related:
            assert not set(train.site) & set(held.site)
        if "data.time=day" in related:
            assert not train.day.between(held.day.min(), held.day.max()).any()


def test_a_saved_model_averages_members_that_are_scaled_differently():
    jobs, ordinary = members_for("data.validation=0.2")
    results = [run_stack([job])[0] for job in jobs]
    assert len({result.model.architecture for result in results}) > 1  # by their rare categories
    model = Model(tuple(result.model for result in results))
    loaded = Model.from_files(model.to_files().__getitem__)
    predicted = loaded.predict_table(prepare(loaded.preprocessor, rows_of(ordinary.test)))
    assert_allclose(predicted, np.mean([result.predicted for result in results], axis=0))
    assert_array_equal(predicted, model.predict(ordinary.test.unscaled))
    assert not prepare(loaded.preprocessor, rows_of(ordinary.validation)).is_outside.any()
