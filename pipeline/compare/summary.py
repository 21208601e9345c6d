"""What a comparison leaves on its summary run in MLflow, from which its report is built."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pipeline.compare import verdict_json
from pipeline.compare.verdict import Verdict
from pipeline.errors import PipelineError
from pipeline.tracking import DamagedRunError, Run, Store, sweeps

if TYPE_CHECKING:
    from pipeline.compare.protocol import Evidence

VERDICT, COMMANDS, TRIALS = "verdict.json", "commands.json", "trials.json"
DETAILS = "details.json"
Commands = dict[str, dict[str, str]]  # That which repeats each final run, by data and entrant.
# What differs from one store or machine to another, by data and entrant: the `run` id of the final
# run, and the `step_seconds` of a gradient evaluation for each row. Format 1 has none.
Details = dict[str, dict[str, dict[str, Any]]]


@dataclass(frozen=True)
class Comparison:
    """`content` is verdict.json as it was stored, and `runs` are the final runs."""

    id: str
    verdict: Verdict
    content: bytes
    commands: Commands
    runs: Sequence[Run]
    details: Details

    def final_runs(self, data: str) -> dict[str, Run]:
        """Each entrant's final run on a data set, lowest error first. One may have been deleted."""
        if data in self.details:
            by_id = {run.id: run for run in self.runs}
            runs = {name: by_id.get(each["run"]) for name, each in self.details[data].items()}
        else:
            runs = {run.params["optimizer"]: run for run in self.runs if run.params["data"] == data}
        names = self.verdict.data_sets[data].optimizers
        return {name: run for name in names if (run := runs.get(name))}

    def ranked_runs(self, data: str) -> list[Run | None]:
        """A data set's final runs: the recommended one, then by error. None has no model."""
        verdict, runs = self.verdict.data_sets[data], self.final_runs(data)
        trained = {name: run for name, run in runs.items() if not run.diverged}
        names = sorted(verdict.optimizers, key=lambda name: name != verdict.recommended)
        return [trained.get(name) for name in names]

    def step_seconds(self, data: str) -> dict[str, float]:
        return {name: each["step_seconds"] for name, each in self.details.get(data, {}).items()}


def load_comparison(store: Store, sweep: sweeps.StoredSweep) -> Comparison:
    summary = sweeps.summary_run(store, sweep.id)
    if summary is None:
        problem = "Its summary run was deleted, or it was stopped before its end"
    else:
        try:
            content, commands = summary.read(VERDICT), json.loads(summary.read(COMMANDS))
            verdict = verdict_json.from_json(json.loads(content))
            details = {} if verdict.is_format_1 else json.loads(summary.read(DETAILS))
            return Comparison(sweep.id, verdict, content, commands, sweep.runs, details)
        except (DamagedRunError, TypeError, ValueError):
            problem = "The files of its summary run are missing or damaged"
    raise PipelineError(
        f"The store has no verdict for the comparison {sweep.id}. {problem}. Its folder is left "
        f"as it is. Restore the run whose name holds that id in MLflow's UI, or repeat the "
        f"comparison, which reuses what it has trained:\n  {sweep.command}"
    )


def summary_files(
    verdict: Verdict, commands: Commands, details: Details, evidence: Sequence["Evidence"]
) -> dict[str, bytes]:
    texts = {
        VERDICT: json.dumps(verdict_json.to_json(verdict), indent=2, allow_nan=False) + "\n",
        COMMANDS: json.dumps(commands, indent=2),
        DETAILS: json.dumps(details, indent=2),
        TRIALS: json.dumps(_trial_table(evidence), allow_nan=False),
    }
    return {name: text.encode() for name, text in texts.items()}


def _trial_table(evidence: Sequence["Evidence"]) -> dict[str, list[Any]]:
    """One row for each run of the tuning, in pandas' `split` layout, as `log_table` writes it."""
    rows = []
    for each in evidence:
        error = each.entry.whole.task.error.key
        for goal, tuned in (("error", each.for_error), ("speed", each.for_speed)):
            rows += [
                {
                    "data": job.spec.data.name,
                    "optimizer": each.entry.name,
                    "goal": goal,
                    "stage": stage.name,
                    "fold": fold,
                    "seed": job.spec.seed,
                    "allowance": job.spec.train.max_gradients,
                    f"validation_{error}": _finite(score.validation_error),
                    # A run on the final rows has the test rows there, and those stay unseen.
                    f"held_out_{error}": None if fold is None else _finite(score.held_out_error),
                    "cost": _finite(score.cost_to(job.spec.train.target_sse))
                    if goal == "speed"
                    else None,
                    "diverged": math.isinf(score.validation_error),
                    "chosen": settings == tuned.settings,
                    **{f"optimizer.{key}": value for key, value in settings.items()},
                }
                for stage, settings, fold, job, score in tuned.trials
            ]
    columns = list(dict.fromkeys(key for row in rows for key in row))
    return {"columns": columns, "data": [list(map(row.get, columns)) for row in rows]}


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
