"""Compares all optimizers on the suite, and rewrites the table and figure of docs/league.md.

python -m benchmarks.league [OVERRIDES]
"""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pipeline
from pipeline.cli.main import main as command
from pipeline.report.verdict import across

DOCS = Path(__file__).parents[1] / "docs"
MARK = "<!-- benchmarks/league.py writes what stands between these two lines. -->"


def league_table(comparison):
    """The gains, and how long each entrant takes for the same work as the baseline."""
    verdict = comparison.verdict
    gains = across.gains(verdict.overall, verdict.protocol)
    seconds = across.typical_step_seconds(
        {d: comparison.step_seconds(d) for d in verdict.data_sets}
    )
    return replace(
        gains,
        header=[*gains.header, "time"],
        rows=[[*row, seconds[row[0]] / seconds[verdict.overall.baseline]] for row in gains.rows],
        decimals={**gains.decimals, "time": 1},
        caption=f"{gains.caption} Time is that for the same work, as a multiple of the baseline's.",
    )


if __name__ == "__main__":
    if status := command(["compare", "experiment=league", *sys.argv[1:]]):
        sys.exit(status)
    sweep, page = pipeline.load_sweep(), DOCS / "league.md"
    shutil.copy(sweep.folder / "figures" / "ranks.png", DOCS / "figures")
    before, _, after = page.read_text(encoding="utf-8").split(MARK)
    table = league_table(sweep.results.comparisons[0]).markdown()
    page.write_text(f"{before}{MARK}\n\n{table}\n{MARK}{after}", encoding="utf-8")
