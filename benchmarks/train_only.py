"""Our side of the training benchmarks: python -m benchmarks.train_only OVERRIDES

Trains and tests, but records nothing. The first time includes starting the workers.
"""

import sys
import time

from pipeline.config import Reader
from pipeline.sweep import Console, Runner, load_sources, make_jobs

if __name__ == "__main__":
    request = Reader(sys.argv[1:]).request()
    jobs = make_jobs(request.runs, load_sources(request.runs, {}, Console()))
    with Runner(request.engine, Console()) as runner:
        for label in ("cold", "warm"):
            curves = {}
            began = time.perf_counter()
            runner.run(jobs, lambda job, result: result.history["sse"], curves.update)
            print(f"{label} {time.perf_counter() - began:.3f}")
            assert [len(curves[i]) for i in range(len(jobs))] == [j.spec.train.epochs for j in jobs]
