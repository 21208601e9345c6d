"""The plain way to reach a remote store: python client_loop.py URI RUNS

Logs runs like conventional.py's, one after another. It neither trains nor starts Hydra.
"""

import os
import sys
import tempfile
import time

import numpy as np

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"

from mlflow import MlflowClient
from mlflow.entities import Metric, Param

client, rng = MlflowClient(sys.argv[1]), np.random.default_rng(0)
for seed in range(int(sys.argv[2])):
    run_id, now = client.create_run("0").info.run_id, int(time.time() * 1000)
    metrics = [Metric("sse", value, now, step) for step, value in enumerate(rng.random(1000))]
    metrics += [Metric(name, 1.0, now, 0) for name in ("test_rmse", "test_mae")]
    client.log_batch(run_id, metrics, [Param(f"setting{n}", str(seed)) for n in range(7)])
    with tempfile.TemporaryDirectory() as folder:
        np.savez(f"{folder}/weights.npz", rng.random(49))
        client.log_artifact(run_id, f"{folder}/weights.npz")
    client.set_terminated(run_id)
