"""How often does `compare` name a winner among equals, and how often does it spot a handicap?

    python benchmarks/calibration.py [--repeats 200] [--first 200] [OVERRIDES]

Each repeat draws 96 new rows of soil_full and runs the protocol of `compare` on five entries of
Adam, each with its own seeds and trial points. Three are equal, and two may only use low rates.
"""

import argparse
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from scipy.stats import binomtest

from pipeline.compare.cache import CachedRunner
from pipeline.compare.judging import make_verdict
from pipeline.compare.plan import make_entries
from pipeline.compare.protocol import cross_validate
from pipeline.compare.verdict import DataSetVerdict
from pipeline.config import Reader, Request
from pipeline.datasets import Loader
from pipeline.paths import bundled
from pipeline.sweep import Console, Runner, load_sources

ROWS = 96
EQUALS = ("a", "b", "c")
HANDICAPS = {"crippled": (1e-6, 1e-5), "slowed": (1e-5, 1e-4)}  # ranges of lr


def make_request(overrides: list[str]) -> Request:
    names = ",".join([*EQUALS, *HANDICAPS])
    entries = ["optimizer=adam", "optimizer.function=adam", f"optimizer.name={names}"]
    request = Reader([*entries, "data.train=sample", "model=article", *overrides]).request()
    limited = {name: request.search[name] | {"lr": ends} for name, ends in HANDICAPS.items()}
    return replace(request, search=request.search | limited)


def one_repeat(
    request: Request, rows: pd.DataFrame, repeat: int, trainer: CachedRunner
) -> dict[str, bool]:
    first_seed = repeat * len(request.runs)
    runs = {replace(spec, seed=seed): () for seed, spec in enumerate(request.runs, first_seed)}
    sources = load_sources(runs, Loader({"sample": rows}), Console())
    entries = make_entries(runs, request.search, request.compare, sources)
    evidence = cross_validate(entries, request.compare, trainer)

    def verdict(*names: str) -> DataSetVerdict:
        entered = [each for each in evidence if each.entry.name in names]
        return make_verdict(entered, request.compare, []).data_sets["sample"]

    def is_found_worse(name: str) -> bool:
        found = verdict(*EQUALS[:2], name)
        return name not in [found.winner, *found.tied]

    return {
        "A winner among three equals": verdict(*EQUALS).winner is not None,
        "A winner between two equals": verdict(*EQUALS[:2]).winner is not None,
        **{
            f"lr up to {high:g} is found worse, beside two equals": is_found_worse(name)
            for name, (_, high) in HANDICAPS.items()
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=200)
    parser.add_argument("--first", type=int, default=200, help="the first repeat's seed")
    parser.add_argument("overrides", nargs="*")
    options = parser.parse_args()
    request, start = make_request(options.overrides), time.perf_counter()
    table = pd.read_csv(bundled("data") / "soil_full.csv", encoding="utf-8")
    counts: Counter[str] = Counter()
    with TemporaryDirectory() as folder, Runner(request.engine, Console()) as runner:
        trainer = CachedRunner(runner, Path(folder) / "cache.db", False)
        for repeat in range(options.first, options.first + options.repeats):
            rows = table.sample(ROWS, random_state=repeat)
            outcomes = one_repeat(request, rows, repeat, trainer)
            counts.update({question: int(answer) for question, answer in outcomes.items()})
    print("| Outcome | Repeats | 95 % interval |\n|---|--:|--:|")
    for question, hits in counts.items():
        low, high = (100 * end for end in binomtest(hits, options.repeats).proportion_ci())
        print(f"| {question} | {hits} of {options.repeats} | {low:.1f} to {high:.1f} % |")
    print(f"\n{time.perf_counter() - start:.0f} s")


if __name__ == "__main__":
    main()
