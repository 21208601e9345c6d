"""A command as it was given, in a shell or from Python."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline.config import Reader, quote
from pipeline.errors import PipelineError
from pipeline.passwords import redact_argument
from pipeline.sweep import Console
from pipeline.text import shell_command, storable

if TYPE_CHECKING:
    from pandas import DataFrame

    TableOrPath = str | Path | DataFrame

OUTPUTS = Path("outputs")
# What stands for a DataFrame in a run's settings, and the argument that passes it.
FRAME_LABELS = {"data.train": "DataFrame", "data.test": "test DataFrame"}
FRAME_ARGUMENTS = {"data.train": "data=data", "data.test": "test=test"}


@dataclass(frozen=True)
class Call:
    """`arguments` are the words of the command line. `frames` holds the tables without a file."""

    reader: Reader
    arguments: Sequence[str]
    outputs: Path = OUTPUTS
    console: Console = field(default_factory=Console)
    frames: Mapping[str, Any] = field(default_factory=dict)

    @property
    def command(self) -> str:
        """The text that repeats this call."""
        return self.command_for(self.arguments)

    def command_for(self, arguments: Sequence[str]) -> str:
        """A shell command, or a Python call if a shell could not name what this one was given."""
        objects = {
            word: text for word in arguments if (text := self._object_argument(word)) is not None
        }
        is_elsewhere = self.outputs.resolve() != OUTPUTS.resolve()
        if not objects and not is_elsewhere:
            return shell_command(arguments)
        overrides = [word for word in arguments if "=" in word or word.startswith("~")]
        parts = [repr(redact_argument(word)) for word in overrides if word not in objects]
        parts += objects.values()
        if is_elsewhere:
            parts.append(f"outputs={str(self.outputs)!r}")
        if folder := self.reader.config_dir:
            parts.append(f"config_dir={str(folder)!r}")
        function = "run_compare" if "compare" in arguments[:1] else "run_sweep"
        return storable(f"pipeline.{function}({', '.join(parts)})")

    def _object_argument(self, word: str) -> str | None:
        """The Python argument for an override that stands for a DataFrame or for functions."""
        key, _, value = word.partition("=")
        if key in FRAME_LABELS and value.strip("'") in self.frames:
            return FRAME_ARGUMENTS[key]
        if key == "optimizer" and "<" in value:
            # A function stands in an override as <number:name>.
            names = (
                name.partition(":")[2].removesuffix(">") if name.startswith("<") else repr(name)
                for name in value.split(",")
            )
            return f"optimizers=[{', '.join(names)}]"
        return None


def python_call(
    verb: str,
    overrides: Sequence[str],
    data: "TableOrPath | None",
    test: "TableOrPath | None",
    optimizers: Sequence[str | Callable[..., Any]],
    outputs: str | Path,
    config_dir: str | Path | None,
) -> Call:
    """Express a caller's objects as overrides, so that all else works as on the command line."""
    overrides, frames, functions = list(overrides), {}, {}
    if not all(isinstance(override, str) for override in overrides):
        raise PipelineError('Overrides are text, such as "seed=0,1". Pass a table as data=TABLE.')
    for (key, label), table in zip(FRAME_LABELS.items(), (data, test), strict=True):
        if table is not None and not isinstance(table, str | Path):
            frames[label], table = table, label
        if table is not None:
            overrides.append(f"{key}={quote(str(table))}")
    if optimizers:
        names = [
            each if isinstance(each, str) else f"<{number}:{getattr(each, '__name__', 'rule')}>"
            for number, each in enumerate(optimizers)
        ]
        functions = {n: f for n, f in zip(names, optimizers, strict=True) if not isinstance(f, str)}
        overrides.append(f"optimizer={','.join(names)}")
    folder = Path(config_dir) if config_dir else None
    reader = Reader(overrides, config_dir=folder, functions=functions, frames=frames)
    arguments = [verb, *overrides, *reader.flags]
    return Call(reader, arguments, Path(outputs).resolve(), frames=frames)
