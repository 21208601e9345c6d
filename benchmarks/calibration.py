"""How often is `compare` wrong, and how often does it find a real difference?

    python -m benchmarks.calibration TABLE ROWS [--samples 200] [--first 0] [OVERRIDES]

Each sample draws new rows of a bundled table, and runs the whole protocol with `model=article`.
The true error of an entrant is that of its final runs on all the rows that were not drawn, and its
true speed is its mean over the samples.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from pipeline.compare.cache import CachedRunner
from pipeline.compare.decision import Decision
from pipeline.compare.judging import work_of
from pipeline.compare.plan import make_entries, with_validation
from pipeline.compare.protocol import cross_validate
from pipeline.compare.ranking import Units
from pipeline.config import Reader
from pipeline.optimizers import RULES
from pipeline.paths import bundled
from pipeline.sweep import Console, EngineSpec, Runner, load_sources

# Each entrant has its own seeds and trial points, so the two copies of Adam differ by luck.
ENTRANTS = {
    "adam": "adam",
    "copy": "adam",
    "rmsprop": "rmsprop",
    "momentum": "momentum",
    "handicapped": "adam",
    "halved": "<halved>",
}
RIVALS = ("adam", "copy", "rmsprop", "momentum")
HANDICAP = (1e-5, 1e-4)  # the only rates that it may use
ADAM = RULES["adam"].function


def halved(w, step, *, lr=0.001, momentum=0.9, decay=0.999):
    """Adam, which takes a second gradient in each step and throws it away."""
    step.grad(w + 0)
    return ADAM(w, step, lr=lr, momentum=momentum, decay=decay)


def one_sample(table, rows, overrides, sample):
    """Each entrant's errors and work in cross-validation, and its error on the other rows."""
    drawn = table.sample(rows, random_state=sample)
    frames = {"drawn": drawn, "others": table.drop(drawn.index)}
    common = ["data.train=drawn", "data.test=others", "model=article", *overrides]
    names, search = {}, {}
    for number, (name, rule) in enumerate(ENTRANTS.items()):
        own = [f"optimizer.function='{rule}'", f"optimizer.name={name}"]
        own.append(f"seed={10 * sample + number}")
        reader = Reader([*common, *own], functions={"<halved>": halved}, frames=frames)
        request = reader.request()
        [spec] = request.runs
        names[with_validation(spec, request.compare)] = name
        search |= request.search
    search["handicapped"] = search["handicapped"] | {"lr": HANDICAP}
    sources = load_sources(names, reader.builder.loader, Console())
    entries = make_entries(names, search, request.compare, sources)
    with (
        TemporaryDirectory() as folder,
        Runner(EngineSpec("local", workers=1), Console()) as runner,
    ):
        trainer = CachedRunner(runner, Path(folder) / "cache.db", False)
        evidence = cross_validate(entries, request.compare, trainer)
        finals = trainer.scores([each.final for each in evidence])
    bounded = evidence[0].references.bounded
    return request.compare, {
        each.entry.name: (bounded(each.errors), work_of(each), bounded(final.held_out_error))
        for each, final in zip(evidence, finals, strict=True)
    }


def true_logs(samples, part):
    logs = {n: np.mean([np.log(runs[n][part]).mean() for _, runs in samples]) for n in ENTRANTS}
    return logs | dict.fromkeys(["adam", "copy"], (logs["adam"] + logs["copy"]) / 2)


def outcomes(compare, runs, error, speed):
    """`error` and `speed` are the true logarithms."""

    def decide(*names):
        errors, work = ({name: runs[name][part] for name in names} for part in (0, 1))
        return Decision(errors, work, compare, Units.folds(compare))

    def holds(ratio, gap):
        return ratio[1] <= np.exp(gap) <= ratio[2]

    decision = decide(*RIVALS)
    contest, best = decision.contest_fields(), min(RIVALS, key=error.get)
    standings, chosen = {n: decision.standing_fields(n) for n in RIVALS}, decision.recommended
    bounds = {n: np.log1p(standings[n]["bound"]) >= error[n] - error[best] for n in RIVALS}
    return {
        "The true best is called worse": decision.status[best] == "worse",
        "The true fastest is called slower": min(RIVALS, key=speed.get) in contest["slower"],
        "The recommended entrant's bound holds": bounds[chosen],
        "An entrant's bound holds": np.mean(list(bounds.values())),
        "An interval of two errors holds": np.mean(
            [holds(p.ratio, error[p.higher] - error[p.lower]) for p in contest["pairs"]]
        ),
        "An interval of two speeds holds": np.mean(
            [
                holds(standings[n]["work_ratio"], speed[n] - speed[chosen])
                for n in RIVALS
                if n != chosen
            ]
        ),
        "Adam with lr up to 1e-4 is found worse": (
            decide("adam", "copy", "handicapped").status["handicapped"] == "worse"
        ),
        "Adam with twice the steps is found slower": (
            "halved" in decide("adam", "copy", "halved").contest_fields()["slower"]
        ),
    }


def report(samples):
    truth = true_logs(samples, 2), true_logs(samples, 1)
    shares = pd.DataFrame([outcomes(*sample, *truth) for sample in samples]).astype(float).mean()
    for question, share in shares.items():
        print(f"| {question} | {100 * share:.1f} % |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("rows", type=int)
    parser.add_argument("--samples", type=int, default=200)
    parser.add_argument("--first", type=int, default=0, help="the first sample's seed")
    options, overrides = parser.parse_known_args()
    table = pd.read_csv(bundled("data") / f"{options.table}.csv")
    seeds = range(options.first, options.first + options.samples)
    with ProcessPoolExecutor() as workers:
        report(list(workers.map(partial(one_sample, table, options.rows, overrides), seeds)))


if __name__ == "__main__":
    main()
