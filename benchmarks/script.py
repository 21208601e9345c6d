"""The test errors of exported PyTorch scripts, beside those of our own runs, over some seeds.

python -m benchmarks.script
"""

import io
import runpy
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np

import pipeline

SEEDS = 8
CASES = (
    "data=concrete optimizer=rmsprop",
    "data=auto_mpg optimizer=adamw",
    "data=vehicle optimizer=adam optimizer.lr=0.01",
    "data=soil optimizer=adamax",
)


def errors(case, folder):
    """Ours and the script's, for each seed."""
    sweep = pipeline.run_sweep(
        *case.split(), f"seed=range({SEEDS})", "report=false", outputs=folder
    )
    runs, theirs = sweep.runs(), []
    error = "log_loss" if "test_log_loss" in runs else "rmse"
    for run in runs.run_id:
        script = sweep.export(Path(folder, "train.py"), run, force=True).files[0]
        with redirect_stdout(io.StringIO()):
            theirs.append(runpy.run_path(str(script))[error])
    return runs[f"test_{error}"], theirs


if __name__ == "__main__":
    print(f"{'mean ± standard deviation':48}{'ours':>22}{'script':>22}")
    for case in CASES:
        with tempfile.TemporaryDirectory() as folder:
            cells = [f"{np.mean(e):.4g} ± {np.std(e, ddof=1):.2g}" for e in errors(case, folder)]
        print(f"{case:48}{cells[0]:>22}{cells[1]:>22}", flush=True)
