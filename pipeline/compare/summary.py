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
Commands = dict[str, dict[str, str]]  # That which repeats each final run, by data and optimizer.


@dataclass(frozen=True)
class Comparison:
    """`content` is verdict.json as it was stored, and `runs` are the final runs."""

    id: str
    verdict: Verdict
    content: bytes
    commands: Commands
    runs: Sequence[Run]

    def ranked_runs(self, data: str) -> list[Run | None]:
        """A data set's final runs, lowest cross-validated error first. None has no model."""
        models = {(r.params["data"], r.params["optimizer"]): r for r in self.runs if not r.diverged}
        return [models.get((data, name)) for name in self.verdict.data_sets[data].optimizers]


def load_comparison(store: Store, sweep: sweeps.StoredSweep) -> Comparison:
    summary = sweeps.summary_run(store, sweep.id)
    if summary is None:
        problem = "Its summary run was deleted, or it was stopped before its end"
    else:
        try:
            content, commands = summary.read(VERDICT), json.loads(summary.read(COMMANDS))
            verdict = verdict_json.from_json(json.loads(content))
            return Comparison(sweep.id, verdict, content, commands, sweep.runs)
        except (DamagedRunError, ValueError):
            problem = "The files of its summary run are missing or damaged"
    raise PipelineError(
        f"The store has no verdict for the comparison {sweep.id}. {problem}. Its folder is left "
        f"as it is. Restore the run `summary {sweep.id}` in MLflow's UI, or repeat the "
        f"comparison, which reuses what it has trained:\n  {sweep.command}"
    )


def save_comparison(
    store: Store,
    sweep: sweeps.StoredSweep,
    verdict: Verdict,
    commands: Commands,
    evidence: Sequence["Evidence"],
) -> None:
    texts = {
        VERDICT: json.dumps(verdict_json.to_json(verdict), indent=2, allow_nan=False) + "\n",
        COMMANDS: json.dumps(commands, indent=2),
        TRIALS: json.dumps(_trial_table(evidence), allow_nan=False),
    }
    files = {name: text.encode() for name, text in texts.items()}
    sweeps.attach_summary(store, sweep.runs[0].experiment_id, sweep.id, files, tables=[TRIALS])


def _trial_table(evidence: Sequence["Evidence"]) -> dict[str, list[Any]]:
    """One row a trial, in pandas' `split` layout, as `log_table` writes it."""
    keys = list(dict.fromkeys(key for each in evidence for key in each.entry.tried[0]))
    rows = []
    for each in evidence:
        entry = each.entry
        settings = [[trial.get(key) for key in keys] for trial in entry.tried]
        for fold, (validation, held_out) in enumerate(
            zip(each.validation, each.held_out, strict=True)
        ):
            chosen, [seed] = int(validation.argmin()), entry.seeds(fold, 0)
            for trial, errors in enumerate(
                zip(validation.tolist(), held_out.tolist(), strict=True)
            ):
                shown = [error if math.isfinite(error) else None for error in errors]
                row = [entry.spec.data.name, entry.name, fold, trial, seed, *shown]
                rows.append([*row, shown[0] is None, trial == chosen, *settings[trial]])
    error = evidence[0].entry.whole.task.error.key
    columns = ["data", "optimizer", "fold", "trial", "seed"]
    columns += [f"validation_{error}", f"held_out_{error}"]
    columns += ["diverged", "chosen", *(f"optimizer.{key}" for key in keys)]
    return {"columns": columns, "data": rows}
