"""Hands a command to Hydra itself, for its own sweepers, launchers and inspection flags."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import cast
from unittest.mock import patch

import hydra
from hydra.errors import CompactHydraException
from omegaconf import DictConfig, OmegaConf

from pipeline.config.reader import Reader
from pipeline.config.tree import Tree
from pipeline.config.typed_text import quote
from pipeline.errors import PipelineError
from pipeline.paths import bundled
from pipeline.training import RunSpec


def launch(reader: Reader, folder: Path, task: Callable[[RunSpec], None]) -> None:
    """Have Hydra compose and launch every job. `task` may be called in another process."""
    builder = reader.builder

    def job(config: DictConfig) -> None:
        try:
            task(builder.run_spec(builder.resolve(cast(Tree, OmegaConf.to_container(config)))))
        except PipelineError as error:
            raise CompactHydraException(f"Error: {error}") from None  # Shown without a traceback.

    own = [f"hydra.sweep.dir={quote(str(folder))}", "hydra.mode=MULTIRUN", "hydra.job.chdir=false"]
    # Hydra would save the command line, with any password, beside each job.
    own += ["hydra.output_subdir=null", "++hydra.sweeper.params=null"]
    sweep = [axis.text for axis in reader.expansion.axes if axis.key != "tracking.uri"]
    _main(reader, job, ["--multirun", *own, *sweep])


def inspect(reader: Reader, flags: Sequence[str]) -> None:
    """Hydra's `--cfg hydra`, `--info` and `--hydra-help`, for the sweep's first job."""
    first = [axis.choices[0].text for axis in reader.expansion.axes if axis.key != "tracking.uri"]
    _main(reader, lambda config: None, first, flags)


def _main(
    reader: Reader,
    job: Callable[[DictConfig], None],
    arguments: Sequence[str],
    flags: Sequence[str] = (),
) -> None:
    options = ["--config-dir", str(reader.config_dir)] if reader.config_dir else []
    argv = ["pipeline", *arguments, *reader.expansion.for_hydra, *options, *flags]
    with patch.object(sys, "argv", argv):
        hydra.main(str(bundled("conf")), reader.config_name, "1.3")(job)()
