"""Any store, through MLflow's public client. Only new runs on PostgreSQL go past it."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path
from typing import Any

from pipeline.errors import PipelineError
from pipeline.text import count
from pipeline.tracking import artifacts
from pipeline.tracking.calls import calling_mlflow
from pipeline.tracking.logged_model import ListedModel, list_by_client
from pipeline.tracking.outbox import Destination, Outbox
from pipeline.tracking.postgres import PostgresWriter
from pipeline.tracking.probe import is_server, probe
from pipeline.tracking.record import DATASET_CONTEXT, FAILED, FINISHED, Record
from pipeline.tracking.rows import NewRun, run_id_maker
from pipeline.tracking.run import Run
from pipeline.tracking.store import (
    IDENTITY_TAG,
    RunUpdate,
    deleted_experiment,
    has_workspaces,
    now_ms,
)

WHOLE = (FINISHED, FAILED)
SENDERS = 4
MAX_ARTIFACT_URI = 200  # characters in MLflow's table of runs
FEW = 20  # Up to this many identities are looked up one by one.


class ClientStore:
    """Records go to the outbox first, and from there to the store while training goes on."""

    def __init__(self, uri: str, outputs: Path) -> None:
        self.uri, self._outputs = uri, outputs
        probe(uri)
        with calling_mlflow(uri):
            from mlflow import MlflowClient

            self._client = MlflowClient(uri)
            writer = PostgresWriter(uri) if uri.startswith("postgresql") else None
        self._bulk = writer if writer and writer.is_usable else None
        self._experiments: dict[str, Any] = {}
        self._new_id = run_id_maker()
        self._outbox = Outbox(outputs, uri)
        self._senders = ThreadPoolExecutor(1 if uri.startswith("sqlite") else SENDERS)
        self._sending: dict[Future[None], Path] = {}
        self._failure: PipelineError | None = None
        self.notes: list[str] = []
        self._deliver_abandoned()

    def experiment(self, name: str) -> str:
        with calling_mlflow(self.uri):
            experiment = self._client.get_experiment_by_name(name) or self._create_experiment(name)
        if experiment.lifecycle_stage != "active":
            raise deleted_experiment(name, experiment.experiment_id, self.uri)
        folder = artifacts.local_path(experiment.artifact_location)
        if folder and experiment.tags.get("artifacts_in_outputs") and not folder.is_dir():
            raise PipelineError(
                f"The experiment '{name}' keeps its artifacts in {folder}, which is not there. "
                "Bring that folder back, or choose another with tracking.experiment=NAME."
            )
        self._check_location(experiment.artifact_location)
        self._experiments[experiment.experiment_id] = experiment
        return experiment.experiment_id

    def finished(self, experiment: str, identities: Mapping[str, str]) -> dict[str, Run]:
        if len(identities) <= FEW:
            filters = {f"tags.{IDENTITY_TAG} = '{identity}'" for identity in identities}
        else:
            filters = {f"tags.`data.hash` = '{digest}'" for digest in identities.values()}
        return {
            identity: self._as_run(run)
            for text in filters
            for run in self._search([experiment], text)
            if run.info.status in WHOLE
            and (identity := run.data.tags.get(IDENTITY_TAG)) in identities
        }

    def write(self, experiment: str, records: Sequence[Record]) -> None:
        with calling_mlflow(self.uri):
            created = self._experiment_by_id(experiment).creation_time or 0
        for record in records:
            path = self._outbox.put(Destination(experiment, created), record)
            self._sending[self._senders.submit(self._send, path)] = path

    def flush(self) -> None:
        try:
            wait(self._sending)
        finally:
            self.abandon()
        sending, self._sending, failure, self._failure = self._sending, {}, self._failure, None
        if failure:
            raise PipelineError(
                f"{failure}\n{sum(path.exists() for path in sending.values())} trained runs wait "
                f"in {self._outbox.folder}. The next command that reaches the store delivers them."
            )

    def abandon(self) -> None:
        wait([future for future in self._sending if not future.cancel()])
        self._outbox.release()

    def update(self, updates: Mapping[str, RunUpdate]) -> None:
        def send(run_id: str, update: RunUpdate) -> None:
            from mlflow.entities import Metric, RunTag

            metrics = [Metric(key, value, now_ms(), 0) for key, value in update.metrics.items()]
            tags = [RunTag(key, value) for key, value in update.tags.items()]
            self._client.log_batch(run_id, metrics, tags=tags, synchronous=True)

        with calling_mlflow(self.uri):
            list(self._senders.map(send, updates, updates.values()))

    def list_model(self, model: ListedModel) -> None:
        with calling_mlflow(self.uri):
            list_by_client(self._client, model, self._write_files)

    def tag_experiment(self, experiment: str, key: str, value: str | None) -> None:
        with calling_mlflow(self.uri):
            if value is None:
                self._client.delete_experiment_tag(experiment, key)
            else:
                self._client.set_experiment_tag(experiment, key, value)

    def experiment_tags(self, key: str) -> list[str]:
        experiments = self._pages(self._client.search_experiments)
        return [experiment.tags[key] for experiment in experiments if key in experiment.tags]

    def attach(self, run_id: str, files: Mapping[str, bytes]) -> None:
        with calling_mlflow(self.uri):
            uri = self._client.get_run(run_id).info.artifact_uri
        self._write_files(uri, files)

    def tagged(self, key: str) -> list[Run]:
        return self.search(f"tags.`{key}` != ''")

    def with_id(self, run_id: str) -> list[Run]:
        return self.search(f"attributes.run_id = '{run_id}'") if run_id.isalnum() else []

    def search(self, filter_string: str) -> list[Run]:
        with calling_mlflow(self.uri):
            from mlflow.exceptions import MlflowException
            from mlflow.utils.search_utils import SearchUtils

            try:
                SearchUtils.parse_search_filter(filter_string)
            except MlflowException as error:
                raise PipelineError(
                    f"MLflow cannot read the filter: {error.message}\n"
                    "A filter looks like \"params.optimizer = 'adam' AND metrics.test_r2 > 0.5\"."
                ) from error
        experiments = [each.experiment_id for each in self._pages(self._client.search_experiments)]
        runs = self._search(experiments, filter_string)
        return [self._as_run(run) for run in runs if run.info.status in WHOLE]

    def _write_files(self, artifact_uri: str, files: Mapping[str, bytes]) -> None:
        artifacts.write(artifact_uri, self.uri, files, self._outputs)

    def _as_run(self, run: Any) -> Run:
        return Run(
            id=run.info.run_id,
            name=run.info.run_name,
            params=run.data.params,
            metrics=run.data.metrics,
            tags=run.data.tags,
            fetch=partial(artifacts.read, run.info.artifact_uri, self.uri),
            experiment_id=run.info.experiment_id,
        )

    def _experiment_by_id(self, experiment: str) -> Any:
        if experiment not in self._experiments:
            self._experiments[experiment] = self._client.get_experiment(experiment)
        return self._experiments[experiment]

    def _check_location(self, location: str) -> None:
        """Refuse, before any training, a location that the database could not store for a run."""
        length = len(NewRun.of(Record(), "0", location, self._new_id()).artifact_uri)
        if length > MAX_ARTIFACT_URI and not (is_server(self.uri) or self.uri.startswith("sqlite")):
            raise PipelineError(
                f"A run's artifacts would go to {artifacts.local_path(location) or location}. As a "
                f"URI that takes {length} characters (nine for a Chinese one), and the database "
                f"holds {MAX_ARTIFACT_URI}. Work in a folder with a shorter path, under a new "
                "tracking.experiment if this one exists already."
            )

    def _create_experiment(self, name: str) -> Any:
        from mlflow.exceptions import MlflowException

        # A server or a workspace places artifacts itself. Otherwise MLflow would choose ./mlruns.
        location, tags = None, {}
        if not is_server(self.uri) and not has_workspaces():
            folder = self._outputs.resolve() / "artifacts"
            location, tags = folder.as_uri(), {"artifacts_in_outputs": "true"}
            self._check_location(location)
            folder.mkdir(parents=True, exist_ok=True)
        try:
            self._client.create_experiment(name, location, tags)
        except MlflowException as error:
            # Another sweep may have been quicker.
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
        return self._client.get_experiment_by_name(name)

    def _send(self, path: Path) -> None:
        """After one failure the rest stay in the outbox, so a dead server costs one wait."""
        if self._failure is None:
            try:
                self._deliver(path)
            except (PipelineError, OSError) as error:
                self._failure = PipelineError(str(error))

    def _deliver_abandoned(self) -> None:
        """Send what earlier commands left. A run that the store refuses must not stop this one."""

        def cause_of_refusal(path: Path) -> str | None:
            try:
                self._deliver(path, retry=True)
            except PipelineError as error:
                probe(self.uri)  # If the store has gone again, the run goes on waiting.
                self._outbox.set_aside(path)
                return str(error).partition("\n")[0]
            return None

        causes = []
        for paths in self._outbox.abandoned():
            causes += [cause for cause in self._senders.map(cause_of_refusal, paths) if cause]
        if causes:
            self.notes.append(
                f"{count(len(causes), 'run')} of an earlier command could not be delivered. "
                f"{causes[0].rstrip('.')}. The files are now in {self._outbox.refused_folder}; "
                "to try again, move them one folder up."
            )

    def _deliver(self, path: Path, retry: bool = False) -> None:
        (experiment, created), record = self._outbox.read(path)
        with calling_mlflow(self.uri):
            found = self._experiment_by_id(experiment)
            if (found.creation_time or 0) > created or found.lifecycle_stage != "active":
                raise PipelineError("Its experiment was deleted.")
            if retry and self._was_delivered(experiment, record):
                pass
            elif self._bulk:
                self._check_location(found.artifact_location)
                run = NewRun.of(record, experiment, found.artifact_location, self._new_id())
                artifacts.write(run.artifact_uri, self.uri, record.files, self._outbox.folder)
                self._bulk.insert(run)
            else:
                self._log(experiment, record)
        path.unlink()

    def _was_delivered(self, experiment: str, record: Record) -> bool:
        """Whether an earlier attempt got through. What is left of a broken one is deleted."""
        same = self._search([experiment], f"tags.{IDENTITY_TAG} = '{record.tags[IDENTITY_TAG]}'")
        attempts = [run for run in same if record.tags.items() <= run.data.tags.items()]
        for run in attempts:
            if run.info.status not in WHOLE:
                self._client.delete_run(run.info.run_id)
        return any(run.info.status in WHOLE for run in attempts)

    def _log(self, experiment: str, record: Record) -> None:
        from mlflow.entities import Metric, Param

        now = now_ms()
        metrics = [Metric(key, value, now, 0) for key, value in record.metrics.items()]
        for key, (steps, curve) in record.curves.items():
            points = zip(curve.tolist(), steps.tolist(), strict=True)
            metrics += [Metric(key, value, now, step) for value, step in points]
        params = [Param(key, value) for key, value in record.params.items()]
        info = self._client.create_run(
            experiment, record.started or now, record.tags, record.name
        ).info
        self._client.log_batch(info.run_id, metrics, params, synchronous=True)
        if record.dataset:
            self._log_dataset(info.run_id, record.dataset)
        artifacts.write(info.artifact_uri, self.uri, record.files, self._outbox.folder)
        # Only now does the run count as whole.
        self._client.set_terminated(info.run_id, record.status, record.ended or None)

    def _log_dataset(self, run_id: str, fields: Mapping[str, str]) -> None:
        from mlflow.entities import Dataset, DatasetInput, InputTag
        from mlflow.exceptions import MlflowException

        inputs = [DatasetInput(Dataset(**fields), [InputTag(*DATASET_CONTEXT)])]
        try:
            self._client.log_inputs(run_id, inputs)
        except MlflowException:  # Of two runs that bring a new data set at once, one is refused.
            self._client.log_inputs(run_id, inputs)

    def _search(self, experiments: list[str], text: str) -> Iterator[Any]:
        order = ["attributes.start_time ASC"]
        return self._pages(partial(self._client.search_runs, experiments, text, order_by=order))

    def _pages(self, search: Any) -> Iterator[Any]:
        token = None
        while True:
            with calling_mlflow(self.uri):
                page = search(page_token=token)
            yield from page
            if not (token := page.token):
                return
