"""Builds and logs the model that a comparison advises on one data set.

That is an average of the recommended entrant's networks, which between them have trained on all
non-test rows. If the verdict prefers a linear model or a constant, it is that, on the same rows.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pipeline.api.offering import named_average
from pipeline.compare.plan import Entry
from pipeline.compare.protocol import Evidence
from pipeline.compare.verdict import DataSetVerdict
from pipeline.datasets import Source
from pipeline.models import ModelSpec
from pipeline.models.spec import CONSTANT, LINEAR
from pipeline.optimizers import RULES
from pipeline.sweep import Recorder, identity
from pipeline.tables import DataSpec
from pipeline.text import capital, count
from pipeline.tracking import Record, Run, averages, make_record
from pipeline.tracking.run import DATA_TAGS
from pipeline.training import (
    Job,
    Member,
    OptimizerSpec,
    Outcome,
    RunResult,
    RunSpec,
    Schedule,
    TrainSpec,
    member_jobs,
)
from pipeline.training.result import ProcessorTime

LINEAR_OPTIMIZER, LINEAR_EPOCHS = "lbfgs", 300
# Overrides that say what an entrant trains, and not on which rows.
OF_TRAINING = ("optimizer", "model", "train", "schedule", "compare")


class AdvisedModel:
    """`to_train` are the jobs that it needs besides the final runs. A stored model needs none."""

    def __init__(
        self,
        verdict: DataSetVerdict,
        evidence: Evidence,
        sources: Mapping[DataSpec, Source],
        recorder: Recorder,
    ) -> None:
        self._verdict, self._recorder = verdict, recorder
        self._final = evidence.entrants[verdict.recommended].final
        self._entry, penalty = evidence.baselines.linear_choice
        if verdict.advice.simpler:
            is_constant = verdict.advice.simpler == verdict.task.trivial_baseline
            source = sources[self._entry.spec.data]
            self._jobs = [_linear_job(self._entry, source, math.inf if is_constant else penalty)]
        else:
            others = member_jobs(self._final.spec, sources[self._final.spec.data])[1:]
            self._jobs = [self._final, *others]
        lines = self._final.dataset.test.lines_digest()
        self._identity = averages.identity(identity(job, lines) for job in self._jobs)
        self._stored = None
        if recorder.request.tracking.reuse:
            where = recorder.experiment_id, self._final.dataset.digest
            self._stored = averages.find(recorder.store, self._identity, *where)

    @property
    def to_train(self) -> list[Job]:
        if self._stored or self._kind == CONSTANT:
            return []
        return [job for job in self._jobs if job is not self._final]

    @property
    def linear_overrides(self) -> list[str]:
        """Those of a sweep that trains the same model, if it is the advised linear one."""
        if not (self._verdict.advice.simpler and self._kind == LINEAR):
            return []
        model, typed = self._jobs[0].spec.model, self._entry.entrant.overrides
        words = {key: word for key, word in typed.items() if key.split(".")[0] not in OF_TRAINING}
        settings = {
            "model": LINEAR,
            "model.l2": model.l2,
            **({} if model.scaling == "standard" else {"model.scaling": model.scaling}),
            "optimizer": LINEAR_OPTIMIZER,
            "train.epochs": LINEAR_EPOCHS,
            "data.validation": 0,
        }
        return list((words | {key: f"{key}={value}" for key, value in settings.items()}).values())

    def save(self, trained: Mapping[Job, Record]) -> Run | None:
        """Log the model, once the final runs are recorded. There is none if all runs diverged."""
        recorder, run = self._recorder, self._stored
        if run is None and (members := self._members(trained)):
            record = named_average(members, self._identity, self._name(len(members)))
            run = averages.save(recorder.store, recorder.experiment_id, record)
        if run:
            averages.add_to_sweep(
                recorder.store, run, recorder.id, recorder.origin.resuming_command
            )
        return run

    @property
    def _kind(self) -> str:
        return self._jobs[0].spec.model.name

    def _members(self, trained: Mapping[Job, Record]) -> list[Run]:
        final = self._recorder.stored_run(self._final)
        data_tags = {key: final.tags[key] for key in DATA_TAGS}

        def run_of(job: Job) -> Run:
            if job is self._final:
                return final
            record = trained[job] if job in trained else _constant(job)
            return replace(record, tags=record.tags | data_tags).as_run()

        return [run for run in map(run_of, self._jobs) if not run.diverged]

    def _name(self, members: int) -> str:
        if simpler := self._verdict.advice.simpler:
            name = self._verdict.task.baseline_names[simpler]
            return capital(name) if self._kind == CONSTANT else f"Tuned {name}"
        return f"Average of {count(members, 'network')} trained with {self._verdict.recommended}"


def _linear_job(entry: Entry, source: Source, penalty: float) -> Job:
    """The linear baseline with this penalty, as a run on all non-test rows."""
    scaling = entry.spec.model.scaling
    dataset = replace(source, validation=0.0).dataset(scaling, keeps_tokens=False)
    l2 = dataset.task.l2_of(penalty, source.rows, len(dataset.preprocessor.outputs))
    model = ModelSpec(
        name=CONSTANT if math.isinf(penalty) else LINEAR,
        hidden=(),
        activation="relu",
        output="linear",
        init="glorot",
        scaling=scaling,
        label_noise=0.0,
        loss="cross_entropy" if dataset.preprocessor.classes else "mse",
        l2=float(f"{l2:.3g}"),
    )
    rule = RULES[LINEAR_OPTIMIZER]
    spec = RunSpec(
        OptimizerSpec(LINEAR_OPTIMIZER, rule, tuple(rule.defaults.items())),
        replace(entry.spec.data, validation=0.0),
        model,
        TrainSpec(LINEAR_EPOCHS, target_sse=0.0, dtype="float64"),
        Schedule(warmup=0),
        entry.spec.seed,
    )
    return Job(spec, dataset)


def _constant(job: Job) -> Record:
    """A linear model that has only its intercept. That takes no training."""
    dataset, layout = job.dataset, job.architecture.layout
    task, state = dataset.task, np.zeros(layout.size)
    _, intercept = layout.split(state)
    intercept[:] = task.constant_outputs(dataset.train.y)
    member = Member(job.architecture, state, dataset.preprocessor)
    result = RunResult(
        Outcome.REACHED_TARGET,
        history={},
        metrics={task.final_loss.key: task.trivial_curve(dataset.train.y)},
        times=(0, 0),
        steps=0,
        processor_time=ProcessorTime(0, 0),
        model=member,
        predicted=member.predict(dataset.test.x),
    )
    return make_record(job, result, history_points=None)
