"""Errors in the target's own units, and the baselines that a network should beat."""

import numpy as np

from pipeline.datasets import Dataset
from pipeline.network import Array

# The upper edge of each band of relative error, in per cent.
BANDS = {
    "band_0_10": 10,
    "band_10_20": 20,
    "band_20_30": 30,
    "band_30_40": 40,
    "band_over_40": np.inf,
}


@np.errstate(all="ignore")
def score(measured: Array, predicted: Array) -> dict[str, float]:
    """Metrics of `(rows, targets)` predictions. Those that are undefined are left out.

    Several targets are pooled, except in R², which is averaged; each also gets `rmse_<number>`.
    """
    error = np.abs(predicted - measured)
    squares = (error**2).sum(axis=0)
    spread = ((measured - measured.mean(axis=0)) ** 2).sum(axis=0)
    relative = 100 * error / np.abs(measured)
    metrics = {
        "rmse": np.sqrt(squares.sum() / error.size),
        "mae": error.mean(),
        "mape": relative.mean(),
        "smape": 200 * (error / (np.abs(measured) + np.abs(predicted))).mean(),
        "r2": 1 - (squares / spread).mean() if np.ptp(measured, axis=0).all() else np.nan,
        "sse": squares.sum(),
    }
    if np.isfinite(metrics["mape"]):
        band = np.searchsorted(list(BANDS.values()), relative.ravel())
        metrics.update(zip(BANDS, np.bincount(band, minlength=len(BANDS)), strict=True))
    if len(squares) > 1:
        for number, rmse in enumerate(np.sqrt(squares / len(error)), start=1):
            metrics[f"rmse_{number}"] = rmse
    return {name: float(value) for name, value in metrics.items() if np.isfinite(value)}


def baselines(dataset: Dataset) -> dict[str, dict[str, float]]:
    """The test metrics of the training mean and of least squares."""
    train, test = dataset.train, dataset.test
    x_mean, y_mean = train.x.mean(axis=0), train.y.mean(axis=0)
    slopes = np.linalg.lstsq(train.x - x_mean, train.y - y_mean)[0]
    scaled = {
        "mean": np.broadcast_to(y_mean, test.y.shape),
        "least_squares": (test.x - x_mean) @ slopes + y_mean,
    }
    restore = dataset.preprocessor.restore
    return {name: score(test.measured, restore(y)) for name, y in scaled.items()}
