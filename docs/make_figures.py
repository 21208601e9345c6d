"""Redraws the figures of the README, the lesson and paths.md: python docs/make_figures.py"""

import os
import tempfile
from contextlib import chdir
from pathlib import Path

from PIL import Image

from pipeline.cli.main import main

FIGURES = Path(__file__).resolve().parent / "figures"
# Each figure's command, and the file of that command that it is.
COMMANDS = {
    "sse": ("-m optimizer=rmsprop,adamax,nadam", "sse"),
    "paths": ("paths optimizer=sgd,momentum,rmsprop,adamax,nadam function=beale", "paths"),
    "lesson_articles": ("experiment=articles", "sse"),
    "lesson_adagrad": ("experiment=articles optimizer=adagrad,rmsprop", "traces"),
    "lesson_valley": (
        "paths optimizer=rmsprop,adam,adamax,nadam function=valley optimizer.lr=0.3 steps=200",
        "paths",
    ),
    "lesson_decay": (
        "experiment=articles optimizer=rmsprop optimizer.decay=0.5,0.9,0.999 train.epochs=200",
        "traces",
    ),
    "lesson_validation": ("experiment=articles data.validation=0.2", "val_sse"),
}

if __name__ == "__main__":
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    for name, (command, file) in COMMANDS.items():
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, chdir(folder):
            assert main(command.split()) == 0
            with Image.open(next(Path().rglob(f"{file}.png"))) as image:
                small = image.convert("RGB")
            if file != "paths":  # Its greys would get a tint.
                small = small.quantize(256, Image.Quantize.MAXCOVERAGE)
            small.save(FIGURES / f"{name}.png", optimize=True)
