"""MNIST-1D's published table: python -m benchmarks.mnist1d [MODEL ...]

Needs the `torch` extra, and about three minutes of processor time. For each model, a small grid is
ranked by validation accuracy. Only the chosen setting's test accuracy is shown.
"""

import sys
import tempfile

import pipeline
from benchmarks.timing import heading, row

COMMON = ("data=mnist1d", "seed=0,1,2", "report=false")
# The published test accuracy in per cent, what is fixed, and what is chosen.
MODELS = {
    "auto": (
        68,
        "optimizer=adamw optimizer.weight_decay=0.3 model.activation=gelu model.l2=0 "
        "model.hidden=[100,100,100,100] schedule=cosine train.epochs=100 train.patience=null",
        {"optimizer.lr": ["0.003", "0.01", "0.03"]},
    ),
    "gru": (91, "optimizer=adamw train.epochs=15", {"optimizer.lr": ["0.003", "0.01"]}),
    "cnn": (
        94,
        "model.channels=48 model.dropout=0.2 optimizer.lr=0.01 optimizer.weight_decay=0.2 "
        "train.epochs=60",
        {"optimizer": ["adamw", "muon"]},
    ),
}


def measure(model, outputs):
    published, fixed, grid = MODELS[model]
    swept = [f"{key}={','.join(values)}" for key, values in grid.items()]
    runs = pipeline.run_sweep(
        f"model={model}", *COMMON, *fixed.split(), *swept, outputs=outputs
    ).runs()
    keys = list(grid)
    _, chosen = max(runs.groupby(keys), key=lambda group: group[1]["val_accuracy"].mean())
    settings = " ".join([fixed, *(f"{key}={chosen[key].iloc[0]}" for key in keys)])
    test = 100 * chosen["test_accuracy"]
    ours = f"{test.mean():.1f} % ({test.min():.1f} to {test.max():.1f})"
    row(f"`{model}`", f"{published} %", ours, f"`{settings}`")


if __name__ == "__main__":
    heading("Model", "Published", "Ours", "Settings")
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or MODELS:
            measure(name, scratch)
