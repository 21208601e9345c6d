"""How often does `compare` find a difference where there is none, and where there is one?

    python -m benchmarks.calibration [--tables A,B] [--samples 12] [--rows 300] [OVERRIDES]

Each sample draws new rows of each table, and runs the whole protocol on them. Three copies of Adam
have their own seeds and trials, and so differ by luck alone. Two more have a handicap.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from pipeline import stats
from pipeline.compare.cache import CachedRunner
from pipeline.compare.decision import Decision, Design, Runs
from pipeline.compare.judging import DataSetJudge
from pipeline.compare.plan import make_plan, with_validation
from pipeline.compare.protocol import cross_validate
from pipeline.compare.space import Span
from pipeline.config import Reader
from pipeline.config.contest import read_lineup
from pipeline.optimizers import RULES
from pipeline.paths import bundled
from pipeline.sweep import Console, EngineSpec, Runner, load_sources

TABLES = ("abalone", "ames", "check_times", "hpc_jobs", "letter")
COPIES = ("first", "second", "third")
HANDICAP = Span(1e-5, 1e-4)  # the only rates that it may use
HALVED = "<0:halved>"  # what stands for a function in overrides
DRAWS_OF_TABLES = 1000
ARRAYS = ("errors", "work", "costs")
ADAM = RULES["adam"].function


def halved(w, step, *, lr=0.001, momentum=0.9, decay=0.999):
    """Adam, which takes a second gradient in each step and throws it away."""
    step.grad(w + 0)
    return ADAM(w, step, lr=lr, momentum=momentum, decay=decay)


def planned(table, rows, sample, overrides):
    """The plan of a comparison on newly drawn rows."""
    whole = pd.read_csv(bundled("data") / f"{table}.csv")
    drawn = whole.sample(rows, random_state=sample)
    words = ["data.train=drawn", f"data.split_seed={sample}", "data.test=others", *overrides]
    if "classification" in (bundled("conf") / "data" / f"{table}.yaml").read_text():
        words.append("data.task=classification")
    frames = {"drawn": drawn, "others": drawn.head(20)}  # No test row is looked at.
    reader = Reader([*words, f"optimizer=adam,{HALVED}"], functions={HALVED: halved}, frames=frames)
    lineup = read_lineup(reader)
    adam, slow = lineup.field.entrants
    kinds = dict.fromkeys(COPIES, adam)
    # Under the recipe a low rate takes longer but ends as low, and so is no handicap.
    if adam.spec.model.name == "article":
        kinds["handicapped"] = replace(adam, space={**adam.space, "lr": HANDICAP})
    kinds["halved"] = slow
    entrants = [
        replace(entrant, name=name, spec=replace(entrant.spec, seed=10 * sample + number))
        for number, (name, entrant) in enumerate(kinds.items(), start=1)
    ]
    protocol = lineup.request.compare
    sources = load_sources([with_validation(adam.spec, protocol)], reader.builder.loader, Console())
    return make_plan(replace(lineup.field, entrants=entrants), protocol, sources)


def samples_of(options, overrides, table):
    """Each sample's runs, and the log of how much lower an error is for being tuned on its rows.

    For that, the settings that the sample before chose are scored on this one's folds.
    """
    samples, optimism, earlier = [], [], {}
    with (
        TemporaryDirectory() as folder,
        Runner(EngineSpec("local", workers=1), Console()) as runner,
    ):
        for sample in range(options.samples):
            plan = planned(table, options.rows, sample, overrides)
            trainer = CachedRunner(runner, Path(folder) / "cache.db", False)
            [(data, evidence)] = cross_validate(plan, trainer).items()
            judge = DataSetJudge(data, evidence, plan.protocol)
            samples.append((plan.protocol, judge.design, judge.runs | {"untuned": judge.reference}))
            for name, settings in earlier.items():
                own = evidence.entrants[name]
                jobs = [own.entry.job(settings, job.dataset, job.spec.seed) for job in own.jobs]
                errors = [score.held_out_error for score in trainer.scores(jobs)]
                borrowed = evidence.baselines.bounded(np.array(errors)).mean()
                optimism.append(np.log(borrowed / judge.runs[name].errors.mean()))
            earlier = {name: evidence.entrants[name].settings for name in COPIES}
    return samples, optimism


def across(samples):
    """Several tables' samples as one, with a table as the unit."""

    def joined(name):
        tables = [runs[name] for _, _, runs in samples]
        return Runs(*(np.array([getattr(t, key) for t in tables]) for key in ARRAYS))

    protocol, _, first = samples[0]
    return protocol, Design.tables(len(samples)), {name: joined(name) for name in first}


def findings(protocol, design, runs):
    def decide(*names):
        return Decision({name: runs[name] for name in names}, runs["untuned"], protocol, design)

    def has_worse(decision):
        return "worse" in decision.status.values()

    def has_slower(decision):
        return any(map(decision.on_speed.is_behind, decision.names))

    pairs, three = [decide(*pair) for pair in combinations(COPIES, 2)], decide(*COPIES)
    return {
        "Of two equals, one is called worse": np.mean(list(map(has_worse, pairs))),
        "Of two equals, one is called slower": np.mean(list(map(has_slower, pairs))),
        "Of three equals, any is called worse": has_worse(three),
        "Of three equals, any is called slower": has_slower(three),
        "Adam with lr up to 1e-4 is found worse": (
            decide(*COPIES[:2], "handicapped").status["handicapped"] == "worse"
            if "handicapped" in runs
            else np.nan
        ),
        "Adam with twice the steps is found slower": (
            decide(*COPIES[:2], "halved").on_speed.is_behind("halved")
        ),
    }


def report(by_table):
    random = np.random.default_rng(0)

    def drawn(count):
        tables = random.choice(list(by_table), count, replace=False)
        return across([by_table[table][random.integers(len(by_table[table]))] for table in tables])

    columns = by_table | {
        f"{count} tables": [drawn(count) for _ in range(DRAWS_OF_TABLES)]
        for count in (3, 4, 5)
        if count <= len(by_table)
    }
    shares = {
        name: pd.DataFrame([findings(*sample) for sample in samples]).astype(float).mean()
        for name, samples in columns.items()
    }
    print((100 * pd.DataFrame(shares)).round(1).to_string())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=lambda text: text.split(","), default=TABLES)
    parser.add_argument("--samples", type=int, default=12)
    parser.add_argument("--rows", type=int, default=300)
    options, overrides = parser.parse_known_args()
    with ProcessPoolExecutor() as workers:
        done = workers.map(partial(samples_of, options, overrides), options.tables)
        by_table = dict(zip(options.tables, done, strict=True))
    report({table: samples for table, (samples, _) in by_table.items()})
    for table, (_, optimism) in by_table.items():
        mean, error = 100 * np.mean(optimism), 100 * stats.standard_error(optimism)
        print(f"Optimism on {table}: {mean:.1f} ± {error:.1f} %")


if __name__ == "__main__":
    main()
