"""Compares all optimizers on the bundled data sets, and rewrites the results in docs/league.md.

python benchmarks/league.py [OVERRIDES]
"""

import sys
from pathlib import Path

import pipeline
from pipeline.cli.main import main as command
from pipeline.compare import sentences, tables
from pipeline.report.table import Share, Table

PAGE = Path(__file__).parents[1] / "docs" / "league.md"
MARK = "<!-- benchmarks/league.py writes what stands between these two lines. -->"


def by_data_set(verdict: dict) -> Table:
    rows = []
    for data, own in verdict["data_sets"].items():
        (leader, best), *others = own["optimizers"].items()
        tied = Share(len(own["tied"][1:]), len(others))
        errors = [best["cv_rmse"], others[-1][1]["cv_rmse"], own["baselines"]["least_squares"]]
        rows.append([data, leader, own["speed_ranking"][0], tied, *errors])
    return Table(
        "data_sets",
        "Cross-validated RMSE in each target's units. Tied: the optimizers that the tests cannot "
        "tell from the one with the lowest error.",
        ["data set", "lowest error", "fastest", "tied", "lowest", "highest", "least squares"],
        rows,
        labels=3,
    )


def results(verdict: dict) -> str:
    protocol = verdict["protocol"]
    return "\n".join(
        [
            " ".join(sentences.finding(verdict)) + "\n",
            "## Error\n",
            tables.errors(verdict, protocol).markdown(),
            "## Each data set\n",
            by_data_set(verdict).markdown(),
            "## Speed\n",
            tables.speeds(verdict).markdown(),
            "## Method\n",
            "\n\n".join(sentences.method(verdict)) + "\n",
        ]
    )


if __name__ == "__main__":
    if status := command(["compare", "experiment=league", *sys.argv[1:]]):
        sys.exit(status)
    before, _, after = PAGE.read_text(encoding="utf-8").split(MARK)
    text = results(pipeline.load_sweep().verdict)
    PAGE.write_text(f"{before}{MARK}\n\n{text}\n{MARK}{after}", encoding="utf-8")
