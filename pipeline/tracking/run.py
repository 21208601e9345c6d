"""A run as it is read back from a store."""

import io
import json
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pipeline.arrays import Array
from pipeline.errors import PipelineError
from pipeline.tasks import REGRESSION, TASKS, Task
from pipeline.tracking.artifacts import checksum
from pipeline.training import Model, Outcome

MAX_NAME, MAX_PARAM, MAX_TAG = 250, 6000, 8000  # MLflow's limits, in characters

SWEEP_TAG = "sweep."  # Followed by a sweep's id. The value is that sweep's command.
ORIGIN_TAG = "origin."  # Followed by a sweep's id. The value is the rest of its Origin, as JSON.
MODEL_TAG = "model."  # The same as SWEEP_TAG, on an average that the sweep offers or has offered.
# An average's params: how many members it has, and before each key of their setting.
MEMBERS_PARAM, MEMBER_PARAM = "members", "member."
NEVER_IMPROVED = "never_improved"  # The outcome of a run whose model is no better than its start.
MODEL_FILES_OF_FORMAT_1 = ("MLmodel", "model.json", "weights.npz")
CHECKSUMS_TAG = "checksums"
DOCSTRING_TAG = "optimizer.docstring"  # that of a plug-in, for the report's equations
DATA_TAGS = ("data.hash", "data.description")
TRAINING_ROWS = "training_rows.bin"


class DamagedRunError(PipelineError):
    """A file of a run is missing, or is not as it was written."""


class Origin(NamedTuple):
    """What started a sweep. `resuming_command` repeats it without training stored runs again."""

    command: str
    resuming_command: str
    is_comparison: bool

    def tags(self, sweep: str) -> dict[str, str]:
        """The tags that make a run part of the sweep."""
        facts: dict[str, Any] = {"is_comparison": self.is_comparison}
        if self.resuming_command != self.command:
            facts["resuming_command"] = self.resuming_command
        return {
            SWEEP_TAG + sweep: self.command[:MAX_TAG],
            # If this is cut, `Run.origin` falls back on the command.
            ORIGIN_TAG + sweep: json.dumps(facts, ensure_ascii=False)[:MAX_TAG],
        }


@dataclass(frozen=True, eq=False)
class Run:
    """`metrics` holds each metric's last value. `fetch` gets an artifact by its path."""

    id: str
    name: str
    params: dict[str, str]
    metrics: dict[str, float]
    tags: dict[str, str]
    fetch: Callable[[str], bytes] = field(repr=False)
    experiment_id: str = "0"

    @cached_property
    def diverged(self) -> bool:
        """Told from the metrics, since anyone can edit a tag in the UI."""
        return self.task.final_loss.key not in self.metrics and not self.is_average

    @property
    def never_improved(self) -> bool:
        return self.outcome == NEVER_IMPROVED

    @property
    def is_average(self) -> bool:
        """Whether it holds a model that was made of other runs, and was not trained itself."""
        return MEMBERS_PARAM in self.params

    @property
    def is_of_earlier_format(self) -> bool:
        """Whether it was stored in format 1 or 2."""
        return not any(key.startswith(ORIGIN_TAG) for key in self.tags)

    @property
    def setting(self) -> dict[str, str]:
        """What its model was trained with: its params, or for an average those of its members."""
        params = self.params.items()
        return {k.removeprefix(MEMBER_PARAM): v for k, v in params if k != MEMBERS_PARAM}

    @property
    def has_test_rows(self) -> bool:
        return bool(self.data["rows"]["test"])

    @property
    def outcome(self) -> str:
        return self.tags.get("outcome", Outcome.DIVERGED.value if self.diverged else "unknown")

    @property
    def sweeps(self) -> dict[str, str]:
        """The id and command of each sweep that trained or reused this run."""
        return self.by_sweep(SWEEP_TAG)

    def by_sweep(self, prefix: str) -> dict[str, str]:
        """The values of its tags of one kind, by the sweep's id."""
        tags = self.tags.items()
        return {key.removeprefix(prefix): value for key, value in tags if key.startswith(prefix)}

    def origin(self, sweep: str) -> Origin:
        """What started one of this run's `sweeps`."""
        command, facts = self.sweeps[sweep], self.json_tag(ORIGIN_TAG + sweep)
        if "is_comparison" not in facts:
            return origin_in_formats_1_and_2(command)
        return Origin(command, facts.get("resuming_command", command), facts["is_comparison"])

    def json_tag(self, key: str) -> dict[str, Any]:
        """The tag's content, or nothing if it was removed or garbled."""
        try:
            content = json.loads(self.tags.get(key, "{}"))
        except ValueError:
            return {}
        return content if isinstance(content, dict) else {}

    @cached_property
    def data(self) -> dict[str, Any]:
        """What was read: `task`, `contents`, `notes`, `targets`, `rows`, `baselines` and more."""
        return self.json_tag("data.description")

    @property
    def task(self) -> Task:
        """Runs of format 1 do not name theirs."""
        return TASKS[self.data.get("task", REGRESSION.name)]

    def is_intact(self) -> bool:
        """Whether the run still has all its files, and the tags that a report needs."""
        try:
            for name in self._checksums:
                self.read(name)
        except DamagedRunError:
            return False
        return bool(self._checksums and self.data and self.tags.get("data.hash"))

    def read(self, name: str) -> bytes:
        with self._reading(name):
            content = self.fetch(name)
            if name in self._checksums and checksum(content) != self._checksums[name]:
                raise ValueError("its checksum has changed")
        return content

    def history(self) -> dict[str, Array]:
        """Every epoch's errors, and its cost so far in `gradients`."""
        with self._reading("history.npz"):
            return dict(np.load(io.BytesIO(self.read("history.npz"))))

    def predictions(self) -> tuple[Array, Array]:
        """The measured and the predicted test values, each as `(rows, outputs)`."""
        with self._reading("predictions.csv"):
            text = self.read("predictions.csv")
            # Runs of format 1 have no checksums.
            if text.count(b"\n") != 1 + self.data["rows"]["test"]:
                raise ValueError("rows are missing")
            return self.task.read_predictions(text.decode().split("\n")[:-1])

    def model(self) -> Model:
        with self._reading("model"):
            return Model.from_files(lambda name: self.read(f"model/{name}"))

    def model_files(self) -> dict[str, bytes]:
        paths = [path for path in self._checksums if path.startswith("model/")]
        names = [path.removeprefix("model/") for path in paths] or MODEL_FILES_OF_FORMAT_1
        return {name: self.read(f"model/{name}") for name in names}

    def training_row_hashes(self) -> Array | None:
        """The `row_hashes` of the training and validation rows. Runs of format 1 have none."""
        if TRAINING_ROWS not in self._checksums:
            return None
        return np.frombuffer(self.read(TRAINING_ROWS), "<u8").reshape(-1, 2)

    def damaged(self, problem: str) -> DamagedRunError:
        """The error for a damaged run, with the command that trains it again."""
        command = next(iter(self.by_sweep(MODEL_TAG).values()), "")
        if self.sweeps:
            command = self.origin(max(self.sweeps)).resuming_command
        return DamagedRunError(
            f"The run {self.name} ({self.id}) is damaged: {problem}. Put back what it had, or "
            f"repeat its command, which trains it again:\n  {command}"
        )

    @cached_property
    def _checksums(self) -> dict[str, str]:
        return self.json_tag(CHECKSUMS_TAG)

    @contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        try:
            yield
        except (FileNotFoundError, NotADirectoryError) as error:
            raise self.damaged(f"its artifact {name} is missing") from error
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise self.damaged(f"its artifact {name} is cut short or changed") from error


def origin_in_formats_1_and_2(command: str) -> Origin:
    """Those formats kept nothing of a sweep's origin but its command."""
    program = r"(python -m pipeline|optimizer-pipeline)( -m| --multirun)*"
    is_comparison = re.match(rf"{program} compare( |$)|pipeline\.run_compare", command)
    with_reuse = re.sub(r"""(?i)(, | )['"]?\+*tracking\.reuse=false['"]?""", "", command)
    return Origin(command, with_reuse, bool(is_comparison))
