"""The default recipe against scikit-learn's default network, on the same training and test rows.

    python -m benchmarks.defaults [TABLE.csv ...] [OVERRIDE ...]

Without files, it takes the 20 independent bundled tables. Ours is the run that `predict` would
choose after `optimizer=rmsprop,adamax,nadam`. Each ratio is a geometric mean over the splits.
"""

import sys
import tempfile
import warnings

import numpy as np
from scipy.stats import gmean
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.neural_network import MLPClassifier, MLPRegressor

import pipeline
from pipeline.config import Reader

# The recipe was chosen on the first half. The second only checks it.
HALVES = {
    "chosen on": "abalone auto_mpg check_times quakes concrete diabetes "
    "breast_cancer digits phishing vehicle",
    "checked on": "ames california diamonds soil_full biomass car_prices "
    "cells hpc_jobs letter segment",
}
SPLITS = 3


def their_error(table, split):
    """scikit-learn gets all non-test rows, standardised, and for regression the target too."""
    reader = Reader([table, f"data.split_seed={split}", "data.validation=0"])
    [spec] = reader.request().runs
    data = reader.builder.loader.load(spec.data).dataset("standard")
    train, test = data.train, data.test
    with warnings.catch_warnings(action="ignore"):
        if classes := data.preprocessor.classes:
            model = MLPClassifier(random_state=0).fit(train.x, train.y.argmax(axis=1))
            chances = model.predict_proba(test.x)
            return log_loss(test.y.argmax(axis=1), chances, labels=range(len(classes)))
        outputs = MLPRegressor(random_state=0).fit(train.x, train.y[:, 0]).predict(test.x)
    return root_mean_squared_error(test.measured, data.preprocessor.restore(outputs[:, None]))


def our_error(table, split, overrides=()):
    with tempfile.TemporaryDirectory() as outputs:
        runs = pipeline.run_sweep(
            table,
            "optimizer=rmsprop,adamax,nadam",
            f"data.split_seed={split}",
            "report=false",
            *overrides,
            outputs=outputs,
        ).runs()
    error = "log_loss" if "test_log_loss" in runs else "rmse"
    return runs.loc[runs[f"val_{error}"].idxmin(), f"test_{error}"]


def main(arguments):
    overrides = [word for word in arguments if "=" in word]
    groups = {"files": [f"data.train={word}" for word in arguments if "=" not in word]}
    if not groups["files"]:
        groups = {
            half: [f"data={name}" for name in names.split()] for half, names in HALVES.items()
        }
    ratios = {}
    for group, tables in groups.items():
        for table in tables:
            pairs = [(our_error(table, s, overrides), their_error(table, s)) for s in range(SPLITS)]
            ours, theirs = gmean(pairs)
            ratios[table] = ours / theirs
            print(f"{table:40}{ours:12.4g}{theirs:12.4g}{ours / theirs:8.2f}", flush=True)
        print(f"{group}: {gmean([ratios[table] for table in tables]):.3f}\n")
    print(f"all: {gmean(list(ratios.values())):.3f}, highest {np.max(list(ratios.values())):.2f}")


if __name__ == "__main__":
    main(sys.argv[1:])
