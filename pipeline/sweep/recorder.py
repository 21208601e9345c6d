"""One sweep: its id, its folder, and the runs that it records."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from pipeline.datasets import DataSpec, Source
from pipeline.errors import PipelineError, redact
from pipeline.sweep.console import Console
from pipeline.sweep.identity import identity
from pipeline.sweep.labels import describe_data, run_names, version_tags
from pipeline.sweep.plan import check_disk
from pipeline.sweep.request import Request
from pipeline.sweep.runner import Runner
from pipeline.tracking import IDENTITY_TAG, MAX_TAG, SWEEP_TAG, Record, make_record, open_store
from pipeline.tracking.sweeps import mark_latest, new_id
from pipeline.training import Job


class Recorder:
    """Opens the store and makes the sweep's folder. Given an `id`, it adds to that sweep."""

    def __init__(
        self,
        request: Request,
        command: str,
        outputs: Path,
        console: Console,
        id: str | None = None,
        meanwhile: Callable[[], None] | None = None,
    ) -> None:
        self.request, self.outputs, self.console = request, outputs, console
        self.command, self.id = redact(command)[:MAX_TAG], id or new_id()
        self.folder = outputs / "sweeps" / self.id
        self.store = open_store(request.tracking.uri, outputs, create=True, meanwhile=meanwhile)
        self.experiment_id = self.store.experiment(request.tracking.experiment)
        self._is_marked = False
        if id is None:
            self.folder.mkdir(parents=True)
            (self.folder / "config.yaml").write_text(config_text(request.config), encoding="utf-8")

    def record(
        self, jobs: Sequence[Job], sources: Mapping[DataSpec, Source], runner: Runner
    ) -> None:
        """Make the jobs part of this sweep, training those that the store does not hold yet."""
        tracking = self.request.tracking
        identities = [identity(job, tracking.history_points) for job in jobs]
        # Hydra's launchers hand over one job at a time, which is named as part of its sweep.
        specs = list(dict.fromkeys([*(job.spec for job in jobs), *self.request.runs]))
        names = dict(zip(specs, run_names(specs), strict=True))
        digests = {key: job.dataset.digest for key, job in zip(identities, jobs, strict=True)}
        reused = self.store.finished(self.experiment_id, digests) if tracking.reuse else {}
        missing = [index for index, key in enumerate(identities) if key not in reused]
        check_disk([jobs[index] for index in missing], tracking.history_points, self.outputs)
        if reused:
            self.console.say(
                f"Reused {len(reused):,} of {len(jobs):,} runs; {len(missing):,} to train."
            )
            self.store.tag(reused.values(), SWEEP_TAG + self.id, self.command)
            self._mark_latest()
        tags = {SWEEP_TAG + self.id: self.command, "sweep": self.id, **version_tags()}
        descriptions: dict[int, str] = {}

        def keep(records: dict[int, Record]) -> None:
            for position, record in records.items():
                index = missing[position]
                spec, dataset = jobs[index]
                if id(dataset) not in descriptions:
                    descriptions[id(dataset)] = describe_data(sources[spec.data], dataset)
                record.name = names[spec]
                record.tags |= tags
                record.tags[IDENTITY_TAG] = identities[index]
                record.tags["data.description"] = descriptions[id(dataset)]
            if records:
                self.store.write(self.experiment_id, list(records.values()))
                self._mark_latest()

        try:
            summarise = partial(make_record, history_points=tracking.history_points)
            runner.run([jobs[index] for index in missing], summarise, keep)
        except BaseException:
            self.store.abandon()
            raise
        self.store.flush()

    def _mark_latest(self) -> None:
        """A sweep becomes the latest with its first run, so a failed one hides nothing."""
        if not self._is_marked:
            # If the server has gone, `flush` says so, once all is trained and safe.
            with suppress(PipelineError):
                mark_latest(self.store, self.experiment_id, self.id)
            self._is_marked = True


def config_text(config: Any, part: str | None = None) -> str:
    """The config, or the part of it under a dotted key, as YAML."""
    for key in part.split(".") if part else []:
        if not isinstance(config, dict) or key not in config:
            raise PipelineError(f"The config has no part '{part}'. `--cfg job` shows all of it.")
        config = config[key]
    return redact(yaml.safe_dump(config, sort_keys=False, allow_unicode=True))
