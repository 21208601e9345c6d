"""Compares all optimizers on the bundled data sets, and rewrites the results in docs/league.md.

python benchmarks/league.py [OVERRIDES]
"""

import sys
from pathlib import Path

import pipeline
from pipeline.cli.main import main as command
from pipeline.compare.verdict import Verdict
from pipeline.compare.verdict_json import from_json
from pipeline.report.table import Share, Table
from pipeline.report.verdict import answer, sentences, tables

PAGE = Path(__file__).parents[1] / "docs" / "league.md"
MARK = "<!-- benchmarks/league.py writes what stands between these two lines. -->"


def by_data_set(verdict: Verdict) -> Table:
    rows = []
    for data, part in verdict.data_sets.items():
        (leader, best), *others = part.optimizers.items()
        tied = Share(len(part.tied[1:]), len(others))
        errors = [best.error, others[-1][1].error, part.baselines["least_squares"]]
        rows.append([data, leader, part.speed_ranking[0], tied, *errors])
    return Table(
        "data_sets",
        "Cross-validated RMSE in each target's units. Tied: the other optimizers that are not "
        "shown to be worse.",
        ["data set", "lowest error", "fastest", "tied", "lowest", "highest", "least squares"],
        rows,
        labels=3,
    )


def results(verdict: Verdict) -> str:
    overall, protocol = verdict.overall, verdict.protocol
    return "\n".join(
        [
            "\n\n".join(answer.overall_answer(overall, protocol, len(verdict.data_sets))) + "\n",
            "## Error\n",
            tables.overall_errors(overall, protocol).markdown(),
            "## Each data set\n",
            by_data_set(verdict).markdown(),
            "## Speed\n",
            tables.overall_speeds(overall).markdown(),
            "## Method\n",
            "\n\n".join(sentences.method(verdict)) + "\n",
        ]
    )


if __name__ == "__main__":
    if status := command(["compare", "experiment=league", *sys.argv[1:]]):
        sys.exit(status)
    before, _, after = PAGE.read_text(encoding="utf-8").split(MARK)
    text = results(from_json(pipeline.load_sweep().verdict))
    PAGE.write_text(f"{before}{MARK}\n\n{text}\n{MARK}{after}", encoding="utf-8")
