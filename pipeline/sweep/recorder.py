"""One sweep: its id, its folder, and the runs that it records in MLflow."""

import json
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from pipeline.datasets import Dataset, Source
from pipeline.errors import PipelineError
from pipeline.files import write_whole
from pipeline.passwords import redact
from pipeline.sweep.console import Console
from pipeline.sweep.identity import DATA_NAMES, identity
from pipeline.sweep.labels import describe_data, renaming_tags, run_names, version_tags
from pipeline.sweep.plan import check_disk
from pipeline.sweep.request import SweepRequest
from pipeline.sweep.reuse import train_missing
from pipeline.sweep.runner import Runner
from pipeline.tables import DataSpec
from pipeline.text import count, listing
from pipeline.tracking import (
    IDENTITY_TAG,
    Origin,
    Record,
    Run,
    RunUpdate,
    as_param,
    is_server,
    make_record,
    open_store,
    sweeps,
)
from pipeline.training import Job


class Recorder:
    """Opens the store and makes the sweep's folder. Given an `id`, it adds to that sweep."""

    def __init__(
        self,
        request: SweepRequest,
        origin: Origin,
        outputs: Path,
        console: Console,
        id: str | None = None,
        meanwhile: Callable[[], None] | None = None,
    ) -> None:
        self.request, self.outputs, self.console = request, outputs, console
        self.origin, self.id = origin, id or sweeps.new_id()
        self.folder = outputs / "sweeps" / self.id
        self.store = open_store(request.tracking.uri, outputs, create=True, meanwhile=meanwhile)
        for note in self.store.notes:
            console.say(f"Note: {note}")
        self.experiment_id = self.store.experiment(request.tracking.experiment)
        self._is_latest = False
        if id is None:
            write_whole(self.folder / "config.yaml", config_text(request.config).encode())
            sweeps.mark_started(self.store, self.experiment_id, self.id, request.planned_runs)

    def record(
        self,
        jobs: Sequence[Job],
        sources: Mapping[DataSpec, Source],
        runner: Runner,
        unrecorded: Sequence[Job] = (),
    ) -> dict[Job, Record]:
        """Make the jobs part of this sweep, training those that the store does not hold yet.

        The `unrecorded` jobs train in the same stacks. Their records are returned, and not stored.
        """
        by_identity = self._by_identity(jobs)
        summarise = partial(make_record, history_points=self.request.tracking.history_points)
        extra = {f"unrecorded {number}": job for number, job in enumerate(unrecorded)}
        sink = _StoreSink(self, by_identity, sources)
        try:
            train_missing(by_identity | extra, sink, summarise, runner)
        except BaseException:
            self.store.abandon()
            raise
        self.store.flush()
        return {extra[key]: record for key, record in sink.others.items()}

    def stored_run(self, job: Job) -> Run:
        """The run of a job that was recorded."""
        digests = dict.fromkeys(self._by_identity([job]), job.dataset.digest)
        [run] = self.store.finished(self.experiment_id, digests).values()
        return run

    def finish(self) -> None:
        """Note that no run is missing, so that runs which the user deletes later are not missed."""
        sweeps.mark_finished(self.store, self.experiment_id, self.id)

    def mark_latest(self) -> None:
        """A sweep becomes the latest with its first run, so a failed one hides nothing."""
        if not self._is_latest:
            # If the server has gone, `flush` says so, once all is trained and safe.
            with suppress(PipelineError):
                sweeps.mark_latest(self.store, self.experiment_id, self.id)
            self._is_latest = True

    def _by_identity(self, jobs: Sequence[Job]) -> dict[str, Job]:
        points, seen, by_identity = self.request.tracking.history_points, Counter[str](), {}
        # A run's predictions.csv gives the line of each test row.
        lines = {each: each.test.lines_digest() for each in {job.dataset for job in jobs}}
        for job in jobs:
            key = identity(job, points, lines[job.dataset])
            seen[key] += 1
            # Two copies of one file in a sweep are still two runs.
            by_identity[key if seen[key] == 1 else f"{key}-{seen[key]}"] = job
        return by_identity


class _StoreSink:
    """Keeps results as MLflow runs of one sweep. Those of jobs that it lacks go to `others`."""

    def __init__(
        self, recorder: Recorder, jobs: Mapping[str, Job], sources: Mapping[DataSpec, Source]
    ) -> None:
        self._recorder, self._jobs, self._sources = recorder, jobs, sources
        self._store, self._tracking = recorder.store, recorder.request.tracking
        # Hydra's launchers hand over one job at a time, which is named as part of its sweep.
        specs = list(dict.fromkeys([*(job.spec for job in jobs.values()), *recorder.request.runs]))
        self._names = dict(zip(specs, run_names(specs), strict=True))
        self._tags = recorder.origin.tags(recorder.id) | {"sweep": recorder.id} | version_tags()
        self._descriptions: dict[Dataset, str] = {}
        self._reused: dict[str, Run] = {}
        self.others: dict[str, Record] = {}

    def look_up(self, jobs: Mapping[str, Job]) -> Collection[str]:
        if not self._tracking.reuse:
            return ()
        digests = {key: job.dataset.digest for key, job in self._jobs.items()}
        stored = self._store.finished(self._recorder.experiment_id, digests)
        with ThreadPoolExecutor(4) as downloads:
            check = downloads.map if is_server(self._store.uri) else map
            intact = dict(zip(stored, check(Run.is_intact, stored.values()), strict=True))
        self._reused = {key: run for key, run in stored.items() if intact[key]}
        if damaged := [run.name for key, run in stored.items() if not intact[key]]:
            self._recorder.console.say(
                f"Note: found {count(len(damaged), 'damaged run')} in the store, to be trained "
                f"again: {listing(damaged, 3)}."
            )
        return self._reused

    def expect(self, jobs: Mapping[str, Job]) -> None:
        recorder = self._recorder
        check_disk(list(jobs.values()), self._tracking.history_points, recorder.outputs)
        if self._reused:
            self._store.update({run.id: self._adopted(key) for key, run in self._reused.items()})
            recorder.mark_latest()
            reused, runs = len(self._reused), len(self._jobs)
            recorder.console.say(f"Reused {reused:,} of {runs:,} runs; {runs - reused:,} to train.")

    def _adopted(self, key: str) -> RunUpdate:
        """What makes a stored run part of this sweep."""
        run, spec, recorder = self._reused[key], self._jobs[key].spec, self._recorder
        tags = recorder.origin.tags(recorder.id) | renaming_tags(run, self._names[spec])
        params = spec.params()
        names = {name: as_param(params[name]) for name in DATA_NAMES}
        if not names.items() <= run.params.items():
            tags[sweeps.RENAMED_TAG + recorder.id] = json.dumps(names)
        return RunUpdate(tags)

    def keep(self, results: dict[str, Record]) -> None:
        self.others |= {key: record for key, record in results.items() if key not in self._jobs}
        results = {key: record for key, record in results.items() if key in self._jobs}
        for key, record in results.items():
            spec, dataset = self._jobs[key]
            if dataset not in self._descriptions:
                self._descriptions[dataset] = describe_data(self._sources[spec.data], dataset)
            record.name = str(self._names[spec])
            record.tags |= self._tags | self._names[spec].tags()
            record.tags |= {IDENTITY_TAG: key, "data.description": self._descriptions[dataset]}
        if results:
            self._store.write(self._recorder.experiment_id, list(results.values()))
            self._recorder.mark_latest()


def config_text(config: Any, part: str | None = None) -> str:
    """The config, or the part of it under a dotted key, as YAML."""
    for key in part.split(".") if part else []:
        if not isinstance(config, dict) or key not in config:
            raise PipelineError(f"The config has no part '{part}'. `--cfg job` shows all of it.")
        config = config[key]
    return redact(yaml.safe_dump(config, sort_keys=False, allow_unicode=True))
