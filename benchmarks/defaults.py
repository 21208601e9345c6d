"""Our estimators at their defaults, against scikit-learn's network and its gradient boosting.

    python -m benchmarks.defaults [TABLE.csv ...]

Without files, it takes the 20 independent bundled tables. All three get the same rows, with the
inputs one-hot coded and standardised, and for regression the target too. An error is the test
RMSE or log loss, as a geometric mean over the splits. A time is the mean processor time of one
fit and its prediction, on one thread.
"""

import sys
import time
import warnings

import numpy as np
from scipy.stats import gmean
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.neural_network import MLPClassifier, MLPRegressor
from threadpoolctl import threadpool_limits

from pipeline import NetworkClassifier, NetworkRegressor
from pipeline.config import Reader, quote

# The defaults were chosen on the first half. The second only checks them.
HALVES = {
    "chosen on": "abalone auto_mpg check_times quakes concrete diabetes "
    "breast_cancer digits phishing vehicle",
    "checked on": "ames california diamonds soil_full biomass car_prices "
    "cells hpc_jobs letter segment",
}
SPLITS = 5
REGRESSORS = NetworkRegressor, MLPRegressor, HistGradientBoostingRegressor
CLASSIFIERS = NetworkClassifier, MLPClassifier, HistGradientBoostingClassifier
HEADINGS = ("our error", "over MLP", "over boosting", "our s", "MLP s", "boosting s")


def dataset(table, split):
    reader = Reader([table, f"data.split_seed={split}", "data.validation=0"])
    [spec] = reader.request().runs
    return reader.builder.loader.load(spec.data).dataset("standard")


def error_and_seconds(kind, data):
    train, test, model = data.train, data.test, kind(random_state=0)
    started = time.process_time()
    if classes := data.preprocessor.classes:
        chances = model.fit(train.x, train.y.argmax(axis=1)).predict_proba(test.x)
        error = log_loss(test.y.argmax(axis=1), chances, labels=range(len(classes)))
    else:
        outputs = model.fit(train.x, train.y[:, 0]).predict(test.x)
        error = root_mean_squared_error(test.measured, data.preprocessor.restore(outputs[:, None]))
    return error, time.process_time() - started


def measure(table):
    """The figures under `HEADINGS`."""
    results = []
    for split in range(SPLITS):
        data = dataset(table, split)
        kinds = CLASSIFIERS if data.preprocessor.classes else REGRESSORS
        results.append([error_and_seconds(kind, data) for kind in kinds])
    errors, seconds = np.transpose(results)
    ours, *theirs = gmean(errors, axis=1)
    return [ours, *(ours / theirs), *seconds.mean(axis=1)]


def summary(name, rows):
    _, over_mlp, over_boosting, *seconds = np.transpose(rows)
    times = ", ".join(f"{each.sum():.1f}" for each in seconds)
    return (
        f"{name}: {gmean(over_mlp):.3f} of the MLP's error (highest {over_mlp.max():.3f}), and "
        f"{gmean(over_boosting):.3f} of boosting's; seconds in all: {times}\n"
    )


def main(files):
    groups = {half: [f"data={name}" for name in names.split()] for half, names in HALVES.items()}
    if files:
        groups = {"files": [f"data.train={quote(file)}" for file in files]}
    NetworkRegressor().fit(np.eye(5), range(5))  # The first fit loads the compiled network.
    print(" " * 24, *(f"{heading:>14}" for heading in HEADINGS))
    rows = {}
    for group, tables in groups.items():
        for table in tables:
            error, *others = rows[table] = measure(table)
            print(f"{table:24} {error:14.4g}", *(f"{each:14.3f}" for each in others), flush=True)
        print(summary(group, [rows[table] for table in tables]))
    print(summary("all", list(rows.values())))


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        main(sys.argv[1:])
