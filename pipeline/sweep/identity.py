"""When two runs are the same: equal settings, equal data and equal code."""

import hashlib
from functools import cache
from pathlib import Path

import numpy as np

from pipeline.paths import PACKAGE
from pipeline.training import Job

NUMERIC_CODE = ("datasets", "models", "optimizers", "tasks", "training")
# These load, check or describe rules and modules. The user's own code is hashed apart.
NOT_NUMERIC = (
    "models/modules/excerpt.py",
    "models/modules/source.py",
    "optimizers/adapters/recognition.py",
    "optimizers/behaviour.py",
    "optimizers/catalogue.py",
    "optimizers/check.py",
    "optimizers/loading.py",
    "optimizers/plugins.py",
)
# What a table is called, and where it lies, has no say in a run's numbers.
DATA_NAMES = ("data", "data.train", "data.test")


@cache
def code_digest() -> str:
    """A hash of our code that decides a run's numbers."""
    digest = hashlib.sha256()
    for name in NUMERIC_CODE:
        for path in sorted((PACKAGE / name).rglob("*.py"), key=Path.as_posix):
            if path.relative_to(PACKAGE).as_posix() not in NOT_NUMERIC:
                digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()


def identity(job: Job, *also: object) -> str:
    """`also` is whatever else decides what is stored for the run."""
    settings = {key: value for key, value in job.spec.params().items() if key not in DATA_NAMES}
    data = (job.dataset.digest, job.dataset.preprocessor.inputs, job.dataset.preprocessor.targets)
    code = (code_digest(), np.__version__, job.spec.optimizer.behaviour, job.spec.model.versions)
    facts = (settings, job.spec.curve_of_saved, data, code, also)
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]
