"""A comparison with scikit-learn alone: a halving search inside each of ten folds, on all cores.

    python benchmarks/peers/sklearn_nested.py TABLE.csv

It prints the cross-validated RMSE of Adam and of Nesterov momentum, on the table's last column.
"""

import sys
import warnings

import numpy as np
from scipy import stats
from sklearn import model_selection
from sklearn.compose import TransformedTargetRegressor
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

MOMENTUM_KEYS = {"adam": "beta_1", "sgd": "momentum"}
TRIALS, FEWEST_EPOCHS, MOST_EPOCHS = 32, 22, 198


def tuned_network(solver):
    ranges = {
        "learning_rate_init": stats.loguniform(1e-4, 0.1),
        MOMENTUM_KEYS[solver]: stats.uniform(0.5, 0.49),
    }
    search = model_selection.HalvingRandomSearchCV(
        MLPRegressor(hidden_layer_sizes=64, solver=solver, batch_size=64, random_state=0),
        ranges,
        n_candidates=TRIALS,
        resource="max_iter",
        min_resources=FEWEST_EPOCHS,
        max_resources=MOST_EPOCHS,
        cv=model_selection.ShuffleSplit(1, test_size=0.25, random_state=0),
        random_state=0,
    )
    scaled = make_pipeline(StandardScaler(), search)
    return TransformedTargetRegressor(scaled, transformer=StandardScaler())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    table = np.loadtxt(sys.argv[1], delimiter=",", skiprows=1)
    folds = model_selection.RepeatedKFold(n_splits=5, n_repeats=2, random_state=0)
    for solver in MOMENTUM_KEYS:
        scores = model_selection.cross_val_score(
            tuned_network(solver),
            table[:, :-1],
            table[:, -1],
            cv=folds,
            scoring="neg_root_mean_squared_error",
            n_jobs=-1,
        )
        print(solver, f"{-scores.mean():.6g}")
