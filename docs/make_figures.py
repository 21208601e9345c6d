"""Redraws the figure of the README: python docs/make_figures.py"""

import shutil
import tempfile
from pathlib import Path

import pipeline

if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as outputs:
        store = f"tracking.uri=sqlite:///{outputs}/mlflow.db"
        sweep = pipeline.run_sweep("optimizer=rmsprop,adamax,nadam", store, outputs=outputs)
        shutil.copy(sweep.folder / "sse.png", Path(__file__).parent / "figures")
