"""What the rest of the pipeline asks of an MLflow store."""

import os
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, NamedTuple, Protocol

from pipeline.errors import PipelineError
from pipeline.models.spec import CONSTANT, LINEAR
from pipeline.ranges import Range
from pipeline.text import storable
from pipeline.tracking.record import Record
from pipeline.tracking.run import MAX_NAME, Run

IDENTITY_TAG = "identity"
LATEST_TAG = "latest_sweep"  # On an experiment: "<time in ms> <sweep id>".


@dataclass(frozen=True)
class TrackingSpec:
    uri: str | None
    experiment: str
    history_points: Annotated[int, Range(2)] | None
    reuse: bool

    def __post_init__(self) -> None:
        if not 0 < len(self.experiment.strip()) <= 250:
            raise PipelineError("tracking.experiment must be a name of 1 to 250 characters.")
        if storable(self.experiment) != self.experiment:
            raise PipelineError("tracking.experiment must be a name in UTF-8.")


@dataclass(frozen=True)
class RunUpdate:
    """What to set on a stored run. A tag of None is removed. The name is the tag NAME_TAG."""

    tags: Mapping[str, str | None] = field(default_factory=dict)
    metrics: Mapping[str, float] = field(default_factory=dict)


class ListedModel(NamedTuple):
    """A run's model on MLflow's Models page. `metrics` names those that the page shows."""

    run: Run
    metrics: Sequence[str] = ()
    description: str = ""

    @property
    def name(self) -> str:
        """The start of its run's id, as MLflow's legends show it, tells it from other sweeps'."""
        return f"{self._subject[:230]} (run {self.run.id[:8]})"

    @property
    def names(self) -> tuple[str, str]:
        """Its name, and that which format 2 gave it. Any other model of the run is the user's."""
        return self.name, self._subject[:250]

    @property
    def _subject(self) -> str:
        setting = self.run.setting
        model = setting.get("model")
        kind = f"{model} model" if model in (LINEAR, CONSTANT) else setting["optimizer"]
        subject = f"{kind} on {setting['data']}"
        return re.sub(r"""[/:.%"']""", "_", subject)  # MLflow refuses these signs.

    @property
    def dataset(self) -> tuple[str, str]:
        """The name and the hash of the data on which its metrics were measured."""
        return self.run.setting["data"][:MAX_NAME], self.run.tags["data.hash"]


class Store(Protocol):
    """`experiment` is an experiment's id. Methods that take none cover all experiments."""

    uri: str
    notes: list[str]  # What the user should hear of opening the store.

    def experiment(self, name: str) -> str:
        """The id of an experiment, which is created if need be."""

    def finished(self, experiment: str, identities: Mapping[str, str]) -> dict[str, Run]:
        """The experiment's newest finished run for each identity that has one.

        `identities` maps each to its data hash, by which a server can narrow the search.
        """

    def write(self, experiment: str, records: Sequence[Record]) -> None:
        """Store each record whole, or not at all."""

    def flush(self) -> None:
        """Return once all that was written is in the store."""

    def abandon(self) -> None:
        """Stop sending. What has not reached the store stays on disk for the next command."""

    def update(self, updates: Mapping[str, RunUpdate]) -> None:
        """Change runs, by their ids."""

    def untag_deleted(self, run_id: str, keys: Sequence[str]) -> None:
        """Remove tags from a run that is deleted, and stays so."""

    def list_model(self, model: ListedModel) -> None:
        """Put a run's model on the Models page, unless it is there."""

    def unlist_model(self, model: ListedModel) -> None:
        """Take it off again, unless it was registered: `mlflow gc` would then remove its files."""

    def tag_experiment(self, experiment: str, key: str, value: str | None) -> None:
        """Set a tag, or remove it if `value` is None."""

    def experiment_tags(self, key: str) -> list[str]:
        """The tag's value on each active experiment that has it."""

    def attach(self, run_id: str, files: Mapping[str, bytes]) -> None:
        """Add artifacts to a run, replacing those of the same name."""

    def tagged(self, key: str, deleted: bool = False) -> list[Run]:
        """The finished runs that have a tag, oldest first: the active or the deleted ones."""

    def with_id(self, run_id: str) -> list[Run]: ...

    def search(self, filter_string: str) -> list[Run]:
        """The finished runs that pass an MLflow filter."""


def workspace() -> str:
    """MLflow's active workspace. `mlflow.set_workspace` also puts it in the environment."""
    return (has_workspaces() and os.environ.get("MLFLOW_WORKSPACE", "").strip()) or "default"


def has_workspaces() -> bool:
    return os.environ.get("MLFLOW_ENABLE_WORKSPACES", "").lower() in ("true", "1")


def now_ms() -> int:
    """The time as MLflow stores it."""
    return time.time_ns() // 1_000_000


def deleted_experiment(name: str, experiment_id: object, uri: str) -> PipelineError:
    return PipelineError(
        f"The experiment '{name}' was deleted, and MLflow keeps its name taken. Choose another "
        f"with tracking.experiment=NAME, or restore it: set MLFLOW_TRACKING_URI to {uri} and run "
        f"`mlflow experiments restore --experiment-id {experiment_id}`."
    )
