"""From overrides to a checked `Request`. Nothing trains until all of it has passed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from hydra.core.utils import setup_globals

from pipeline.compare.spec import CompareSpec
from pipeline.config.composer import Composer
from pipeline.config.expansion import ComposedJob, Expansion
from pipeline.config.search import given_search, search_space
from pipeline.config.specs import Builder
from pipeline.config.tree import Tree, merged, nested
from pipeline.config.values import coerce, unknown_key
from pipeline.errors import PipelineError
from pipeline.passwords import redact_address
from pipeline.sweep import SweepRequest
from pipeline.tables import Loader
from pipeline.training import RunSpec

SHARED = ("tracking", "engine", "compare", "report")  # These hold for a whole sweep.


@dataclass(frozen=True)
class Request(SweepRequest):
    """A sweep, and the protocol by which a comparison would run it."""

    compare: CompareSpec


class Reader:
    """`functions` maps names such as `<0>`, usable in `optimizer=` and `model=`, to objects.

    `frames` does the same for tables that are given as DataFrames, and for arrays.
    """

    def __init__(
        self,
        overrides: Sequence[str],
        multirun: bool = True,
        config_dir: Path | None = None,
        config_name: str = "config",
        functions: Mapping[str, Callable[..., Any]] | None = None,
        frames: Mapping[str, Any] | None = None,
    ) -> None:
        setup_globals()  # Hydra's resolvers, such as ${now:…}.
        self.config_dir, self.config_name = config_dir, config_name
        self.composer = Composer(config_dir, config_name, overrides)
        self._overrides = overrides
        self.expansion = Expansion(self.composer, overrides, multirun)
        folders = [
            root / part
            for root in self.composer.user_folders
            for part in ("optimizer", "model", "")
        ]
        self.builder = Builder(folders, functions or {}, Loader(frames))

    @property
    def flags(self) -> list[str]:
        """The flags of a command line that reads the same configs."""
        flags = ["--config-dir", str(self.config_dir)] if self.config_dir else []
        return (
            flags if self.config_name == "config" else [*flags, "--config-name", self.config_name]
        )

    def add_override(self, override: str) -> None:
        """Go on as if the command had begun with it."""
        self._overrides = [override, *self._overrides]
        self.expansion = Expansion(self.composer, self._overrides, multirun=True)

    def jobs(self) -> Iterator[tuple[ComposedJob, Callable[[Tree], Tree]]]:
        """Each job, and a function that fills in the recipe and the `${…}` of its config."""
        for number, job in enumerate(self.expansion):
            numbered = [
                f"hydra.job.num={number}",
                f"hydra.job.id={number}",
                "hydra.job.name=pipeline",
            ]
            with_hydra = partial(self.composer.compose_with_hydra, [*numbered, *job.for_hydra])
            yield job, partial(self.builder.resolve, with_hydra=with_hydra)

    def request(self) -> Request:
        builder = self.builder
        runs: dict[RunSpec, tuple[str, ...]] = {}
        rules: dict[str, object] = {}
        first: Tree = {}
        for (composed, typed, _), resolve in self.jobs():
            config = resolve(composed)
            first = first or config
            for key in SHARED:
                if _shared_part(config, key) != _shared_part(first, key):
                    raise PipelineError(f"`{key}` holds for a whole sweep, so it cannot be swept.")
            spec = builder.run_spec(config)
            runs.setdefault(spec, typed)
            name, rule = spec.optimizer.name, spec.optimizer.rule
            if name not in rules:  # A sweep does not search, but it still refuses a mistake.
                for key in given_search(config["optimizer"]):
                    builder.applies(f"optimizer.search.{key}", key in rule.defaults, name)
                search_space(rule, config["optimizer"])
            if rules.setdefault(name, rule) != rule:
                raise PipelineError(f"Two different optimizers are called {name}. Rename one.")
        shared = {key: builder.section(first, key) for key in SHARED[:3]}
        report = coerce("report", bool, first.get("report"))
        settings = {key: vars(value).copy() for key, value in shared.items()}
        for group, key in (("tracking", "uri"), ("engine", "address")):
            settings[group][key] = settings[group][key] and redact_address(settings[group][key])
        if self.expansion.optimizes and not all(spec.data.validation for spec in runs):
            raise PipelineError(
                "This sweeper chooses settings by their error, and test rows must have no say in "
                "that. Give it validation rows: data.validation=0.2."
            )
        return Request(
            runs={spec: self.applicable(spec, typed) for spec, typed in runs.items()},
            planned_runs=None if self.expansion.optimizes else len(runs),
            **shared,
            report=report,
            config=_describe(list(runs), settings | {"report": report}),
            notes=(*builder.notes, *self.skip_notes(), *_split_notes(list(runs))),
        )

    def applicable(self, spec: RunSpec, typed: tuple[str, ...]) -> tuple[str, ...]:
        """Those of a run's overrides that its optimizer, model and schedule do not ignore."""
        skipped = self.builder.skipped
        owners = {spec.optimizer.name, spec.model.name, spec.schedule.name}
        return tuple(
            text for text in typed if owners.isdisjoint(skipped.get(text.partition("=")[0], ()))
        )

    def skip_notes(self) -> list[str]:
        """On the keys that only some optimizers or schedules have. One that none has is refused."""
        notes = []
        for key, owners in self.builder.skipped.items():
            names, known = ", ".join(owners), self.builder.known_keys()
            if key in self.builder.used:
                notes.append(f"{key} does not apply to {names}, and makes no extra runs there.")
            elif key in known:
                raise PipelineError(
                    f"{key} does not apply to {names}. Leave it out, or choose "
                    f"another {key.partition('.')[0]}. `--cfg job` lists the settings."
                )
            else:
                raise unknown_key(key, known)
        return notes


def _shared_part(config: Tree, key: str) -> Any:
    """The budget for tuning may differ between entrants."""
    return config[key] | {"trials": None} if key == "compare" else config.get(key)


def _split_notes(specs: Sequence[RunSpec]) -> list[str]:
    fixed = {spec.data for spec in specs if spec.data.test and not spec.data.validation}
    if any(data.split_seed or data.test_fraction != type(data).test_fraction for data in fixed):
        return ["data.test names the test rows, so test_fraction and split_seed do not move them."]
    return []


def _describe(specs: Sequence[RunSpec], shared: Tree) -> Tree:
    """The resolved config: what has one value, and under `swept` the values of the rest."""
    values: dict[str, dict[Any, None]] = {}
    for spec in specs:
        for key, value in spec.params().items():
            values.setdefault(key, {})[value] = None
    config: Tree = {}
    swept = {}
    for key, distinct in values.items():
        plain = [list(value) if isinstance(value, tuple) else value for value in distinct]
        if len(plain) > 1:
            swept[key] = plain
        else:
            config = merged(
                config, nested(key if "." in key or key == "seed" else f"{key}.name", plain[0])
            )
    return config | shared | ({"swept": swept} if swept else {})
