"""What a comparison leaves on its summary run in MLflow, from which its report is built."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pipeline.errors import PipelineError
from pipeline.tracking import Run, Store, sweeps

if TYPE_CHECKING:
    from pipeline.compare.protocol import Evidence

VERDICT, COMMANDS, TRIALS = "verdict.json", "commands.json", "trials.json"
TAGS = {
    "comparison": "true",
    # What `log_table` sets, so that the UI and `load_table` find the table.
    "mlflow.loggedArtifacts": json.dumps([{"path": TRIALS, "type": "table"}]),
}


@dataclass(frozen=True)
class Comparison:
    """`commands` repeat the final runs, by data set and optimizer."""

    verdict: dict[str, Any]
    commands: dict[str, dict[str, str]]

    @classmethod
    def load(cls, store: Store, sweep: str) -> "Comparison | None":
        """None for an ordinary sweep."""
        summary = sweeps.summary_run(store, sweep)
        if summary is None or "comparison" not in summary.tags:
            return None
        return cls(json.loads(summary.read(VERDICT)), json.loads(summary.read(COMMANDS)))

    def save(
        self, store: Store, experiment: str, sweep: str, evidence: Sequence["Evidence"]
    ) -> None:
        files = {
            VERDICT: self.verdict_json(),
            COMMANDS: json.dumps(self.commands, indent=2).encode(),
            TRIALS: json.dumps(_trial_table(evidence), allow_nan=False).encode(),
        }
        sweeps.attach_summary(store, experiment, sweep, files, TAGS)

    @property
    def data_sets(self) -> dict[str, dict[str, Any]]:
        """Each data set's own verdict."""
        return self.verdict.get("data_sets") or {self.verdict["data"]: self.verdict}

    def verdict_json(self) -> bytes:
        return json.dumps(self.verdict, indent=2, allow_nan=False).encode() + b"\n"

    def best_run(self, runs: Sequence[Run]) -> tuple[Run, str]:
        """The final run to predict with, and a phrase that says how it was chosen."""
        models = {(r.params["data"], r.params["optimizer"]): r for r in runs if not r.diverged}
        choices = []
        for data, verdict in self.data_sets.items():
            ranked = [models.get((data, name)) for name in verdict["optimizers"]]
            why = "the final run of the optimizer with the lowest cross-validated error"
            why += " among those that have a model" * (ranked[0] is None)
            choices += [(run, why) for run in ranked if run][:1]
        if not choices:
            raise PipelineError("Every final run diverged, so there is no model. Try lower rates.")
        if len(self.data_sets) > 1:
            raise PipelineError(
                "This comparison has several data sets. Choose a model with --run ID. The lowest "
                "cross-validated error on each:"
                + "".join(f"\n  --run {run.id}  {run.name}" for run, _ in choices)
            )
        return choices[0]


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
    columns = ["data", "optimizer", "fold", "trial", "seed", "validation_rmse", "held_out_rmse"]
    columns += ["diverged", "chosen", *(f"optimizer.{key}" for key in keys)]
    return {"columns": columns, "data": rows}
