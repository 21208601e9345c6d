"""Is the advice of `compare` the same for another seed, and does it beat untuned Adam?

    python -m benchmarks.advice [stability] [fresh_rows]

Both use the defaults and the default field.
"""

import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.stats import gmean

import pipeline
from benchmarks.timing import heading, row
from pipeline.paths import bundled

FOR_STABILITY = ("biomass", "car_prices", "phishing", "quakes", "soil_full")
OTHERS = ("abalone", "ames", "cells", "check_times", "digits", "hpc_jobs", "letter")
FOR_FRESH_ROWS = sorted([*FOR_STABILITY, *OTHERS])
SEEDS, RATE_FACTOR = 10, 4
ROWS, DRAWS, RUNS = 400, 3, 5
QUIET = ("report=false", "engine.workers=1")


def advice_by_seed(table):
    with TemporaryDirectory() as outputs:
        compare = partial(pipeline.run_compare, f"data={table}", *QUIET, outputs=outputs)
        verdicts = [compare(f"seed={seed}").verdict for seed in range(SEEDS)]
    return [
        (each["recommended"], each["optimizers"][each["recommended"]]["settings"]["lr"])
        for each in verdicts
    ]


def stability(workers):
    heading("Table", "Seeds that agree", "Named", "Its rates")
    for table, advice in zip(
        FOR_STABILITY, workers.map(advice_by_seed, FOR_STABILITY), strict=True
    ):
        # Rates have two digits, so two doublings may come to a little more than four.
        agreeing = max(
            sum(
                name == one and lowest <= rate <= 1.05 * RATE_FACTOR * lowest
                for name, rate in advice
            )
            for one, lowest in advice
        )
        names = Counter(name for name, _ in advice).most_common()
        rates = [rate for name, rate in advice if name == names[0][0]]
        named = ", ".join(f"`{name}` {times}" for name, times in names)
        row(f"`{table}`", f"{agreeing} of {SEEDS}", named, f"{min(rates):g} to {max(rates):g}")


def errors_over_untuned(table):
    """Of the advised model, and of one network with the advised settings, on the rows not drawn."""
    whole, ratios = pd.read_csv(bundled("data") / f"{table}.csv"), []
    is_classes = "classification" in (bundled("conf") / "data" / f"{table}.yaml").read_text()
    task, error = ("classification", "log_loss") if is_classes else ("regression", "rmse")
    for draw in range(DRAWS):
        drawn = whole.sample(ROWS, random_state=draw)
        with TemporaryDirectory() as outputs:
            given = {"data": drawn, "test": whole.drop(drawn.index), "outputs": outputs}
            common = f"data.task={task}", *QUIET
            result = pipeline.run_compare(*common, f"seed={draw}", **given)
            name = result.verdict["recommended"]
            own = result.verdict["optimizers"][name]
            advised = [f"optimizer={name}", f"train.patience={result.verdict['patience']}"]
            advised += [f"optimizer.{key}={own['settings'][key]}" for key in own["changed"]]
            untuned, one_network = (
                pipeline.run_sweep(*common, *words, f"seed=range({RUNS})", **given)
                .runs()[f"test_{error}"]
                .mean()
                for words in (["optimizer=adam"], advised)
            )
            model = result.predict(drawn.head()).run_metrics[f"test_{error}"]
        ratios.append([model / untuned, one_network / untuned])
    return gmean(ratios)


def fresh_rows(workers):
    heading("Table", "The advised model", "One network with the advised settings")
    by_table = list(workers.map(errors_over_untuned, FOR_FRESH_ROWS))
    names = [*(f"`{table}`" for table in FOR_FRESH_ROWS), "Geometric mean"]
    for name, ratios in zip(names, np.vstack([by_table, gmean(by_table)]), strict=True):
        row(name, *(f"{ratio:.3f}" for ratio in ratios))


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        for part in (stability, fresh_rows):
            if part.__name__ in sys.argv or not sys.argv[1:]:
                part(pool)
