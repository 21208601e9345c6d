"""Our side of the training benchmarks: python -m benchmarks.train_only OVERRIDES

Trains a sweep's stacks on its workers and fetches every curve and weight. Like the peers, it
neither tests nor records. The first time includes starting the workers.
"""

import os
import sys
import time
from functools import partial

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # As the command line does.

import numpy as np

from pipeline.config import Reader
from pipeline.sweep import Console, load_sources, make_jobs
from pipeline.sweep.stacks import make_stacks
from pipeline.sweep.workers import LocalExecutor, usable_cores
from pipeline.tables import Loader
from pipeline.training.loop import train

if __name__ == "__main__":
    specs = Reader(sys.argv[1:]).request().runs
    jobs = make_jobs(specs, load_sources(specs, Loader(), Console()))
    jobs[0].architecture.prepare(np.dtype(jobs[0].spec.train.dtype))
    executor = None
    for label in ("cold", "warm"):
        began = time.perf_counter()
        if len(jobs) == 1:
            trained = train(jobs)
        else:
            executor = executor or LocalExecutor(usable_cores())
            stacks = [[jobs[i] for i in stack] for stack in make_stacks(jobs, executor.workers)]
            futures = [
                executor.submit(partial(train, stack), lambda done: None) for stack in stacks
            ]
            trained = [run for future in futures for run in future.result()]
        print(f"{label} {time.perf_counter() - began:.3f}")
        assert [len(run.history["sse"]) for run in trained] == [j.spec.train.epochs for j in jobs]
    if executor:
        executor.close()
