"""The baselines of a comparison stay quick on wide rows, such as images."""

import numpy as np

from pipeline.tasks import CLASSIFICATION, baselines


def test_boosting_of_wide_rows_is_coarser_and_still_learns(monkeypatch):
    rng, labels = np.random.default_rng(0), np.arange(300) % 3
    x, y = rng.normal(size=(300, 3000)), np.eye(3)[labels]
    x[:, :3] += 4 * y
    fitted, fit = [], baselines._fit
    monkeypatch.setattr(baselines, "_fit", lambda *a, **k: fitted.append(fit(*a, **k)) or fitted[0])
    predicted = baselines.boosted_classes((x[:150], y[:150]), (x[150:200], y[150:200]), x[200:])
    assert CLASSIFICATION.score(y[200:], predicted)["accuracy"] > 0.9
    assert fitted[0].max_iter == 25 and fitted[0].max_bins == 15
    narrow = baselines._boosting(type(fitted[0]), (x[:, :600], y))
    assert narrow.max_iter == 100 and narrow.max_bins == 255
