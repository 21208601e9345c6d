"""Sweeps of PyTorch modules: python -m benchmarks.modules [--native] [speed] [memory]

Needs the `benchmark` extra and a quiet machine. Prints the tables of docs/networks.md. Unless
`--native` is given, both sides are held to AVX2.
"""

import compileall
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks import timing
from benchmarks.avx2 import hold_to_avx2
from benchmarks.timing import PEERS, ROOT, alternate, heading, pipeline, python, row, versus

NETWORKS, TABLE = PEERS / "networks.py", ROOT / "data" / "mnist1d" / "train.csv"
RUNS = 32
EPOCHS = {"NormedMlp": 100, "Cnn": 35, "Transformer": 15}  # The peer takes about as long for each.
COMMON = ("optimizer=adam", "engine.workers=2", "tracking.reuse=false", "report=false")


def speed(folder):
    """Both train on 3,400 rows in batches of 64. Patience keeps the best epoch, and stops none."""
    heading("Work", "Peer", "Ours", "Ratio", "Our memory")
    for name, epochs in EPOCHS.items():
        network = f"{NETWORKS}:{name}"
        ours = [f"model={network}", "data=mnist1d", "optimizer.lr=0.003", f"seed=range({RUNS})"]
        ours += [f"train.epochs={epochs}", f"train.patience={epochs}", *COMMON]
        peer, own = alternate(
            1,
            partial(python, PEERS / "torch_loop.py", network, TABLE, RUNS, epochs, folder=folder),
            partial(pipeline, *ours, folder=folder),
        )
        versus(f"`{name}`, {epochs} epochs", peer, own)
        runs = pd.read_csv(max(folder.glob("outputs/sweeps/*/runs.csv")))
        assert len(runs) == RUNS and (runs["epochs"] == epochs).all()
        losses = float(peer.output.split()[-1]), runs["val_log_loss"].mean()
        row("its validation loss", *(f"{loss:.3f}" for loss in losses), "", "")


def memory(folder):
    heading("Runs of ten million weights", "Time", "Memory")
    for runs in (4, 16):
        sweep = f"model={NETWORKS}:ten_million", f"seed=range({runs})", "train.epochs=1"
        timed = pipeline(*sweep, *COMMON, folder=folder)
        row(str(runs), timing.seconds(timed), timing.memory(timed))


if __name__ == "__main__":
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    compileall.compile_dir(ROOT / "pipeline", quiet=1)
    if "--native" not in sys.argv:
        hold_to_avx2()
    sections = [each for each in (speed, memory) if each.__name__ in sys.argv] or [speed, memory]
    with tempfile.TemporaryDirectory() as scratch:
        pipeline("train.epochs=1", "report=false", folder=scratch)  # It creates the store.
        for section in sections:
            section(Path(scratch))
