"""Reads and writes MLflow's SQLite tables in bulk, without importing MLflow."""

import json
import sqlite3
import weakref
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Any

from pipeline.errors import PipelineError
from pipeline.tracking import artifacts, database
from pipeline.tracking.record import Record
from pipeline.tracking.rows import NewRun, is_familiar
from pipeline.tracking.run import Run
from pipeline.tracking.store import IDENTITY_TAG, Store, deleted_experiment, now_ms

WHOLE = "runs.status = 'FINISHED' AND runs.lifecycle_stage = 'active'"
POINTS_PER_INSERT = 1000


class SqliteStore:
    def __init__(self, uri: str, path: Path, outputs: Path) -> None:
        self.uri, self._path, self._outputs = uri, path, outputs
        with database.explained(self._path):
            self._db = sqlite3.connect(
                path, timeout=600, isolation_level=None, check_same_thread=False
            )
            # Closing moves the log into the file, so that a copy of the file alone is complete.
            weakref.finalize(self, self._db.close)
            self._db.executescript("PRAGMA synchronous = NORMAL; PRAGMA cache_size = -32000")
        if not self._columns("runs"):
            raise PipelineError(f"{path} is not an MLflow store. Name another with tracking.uri.")
        self.is_familiar = is_familiar(self._columns)
        if self._columns("experiment_tags") and database.stale_locations(self._db, path):
            with self._transaction():
                database.relocate(self._db, path)

    def experiment(self, name: str) -> str:
        find = "SELECT experiment_id, lifecycle_stage FROM experiments WHERE name = ?"
        with self._transaction():
            if not self._query(find, [name]):
                self._create_experiment(name)
        number, stage = self._query(find, [name])[0]
        if stage != "active":
            raise deleted_experiment(name, number, self.uri)
        return str(number)

    def finished(self, experiment: str, identities: Mapping[str, str]) -> dict[str, str]:
        rows = self._query(
            "SELECT value, run_uuid, artifact_uri FROM tags CROSS JOIN runs USING (run_uuid) "
            "WHERE key = ? AND value IN (SELECT value FROM json_each(?)) "
            f"AND experiment_id = ? AND {WHOLE} ORDER BY start_time",
            [IDENTITY_TAG, json.dumps(list(identities)), experiment],
        )
        # A run whose files the user has removed is no longer whole.
        return {
            identity: run_id
            for identity, run_id, uri in rows
            if (folder := artifacts.local_path(uri)) is None or folder.is_dir()
        }

    def write(self, experiment: str, records: Sequence[Record]) -> None:
        find = "SELECT artifact_location FROM experiments WHERE experiment_id = ?"
        [(location,)] = self._query(find, [experiment])
        runs = [NewRun.of(record, experiment, location) for record in records]
        # Files come first: a run exists only once its rows are committed.
        for run in runs:
            artifacts.write(run.artifact_uri, self.uri, run.record.files, self._outputs)
        with self._transaction():
            for run in runs:
                self._insert(run)

    def flush(self) -> None:
        """Each write is committed when it returns."""

    abandon = flush

    def tag(self, run_ids: Collection[str], key: str, value: str) -> None:
        with self._transaction():
            rows = [(key, value, run_id) for run_id in run_ids]
            self._db.executemany("REPLACE INTO tags VALUES (?, ?, ?)", rows)

    def tag_experiment(self, experiment: str, key: str, value: str) -> None:
        self._query("REPLACE INTO experiment_tags VALUES (?, ?, ?)", [key, value, experiment])

    def experiment_tags(self, key: str) -> list[str]:
        rows = self._query(
            "SELECT value FROM experiment_tags JOIN experiments USING (experiment_id) "
            "WHERE key = ? AND lifecycle_stage = 'active'",
            [key],
        )
        return [value for (value,) in rows]

    def attach(self, run_id: str, files: Mapping[str, bytes]) -> None:
        [(uri,)] = self._query("SELECT artifact_uri FROM runs WHERE run_uuid = ?", [run_id])
        artifacts.write(uri, self.uri, files, self._outputs)

    def tagged(self, key: str) -> list[Run]:
        return self._runs("SELECT run_uuid FROM tags WHERE key = ?", key)

    def with_id(self, run_id: str) -> list[Run]:
        return self._runs("?", run_id)

    def search(self, filter_string: str) -> list[Run]:
        return self._client.search(filter_string)

    @cached_property
    def _client(self) -> Store:
        from pipeline.tracking.client import ClientStore

        return ClientStore(self.uri, self._outputs)

    def _create_experiment(self, name: str) -> None:
        [(number,)] = self._query("SELECT coalesce(max(experiment_id), 0) + 1 FROM experiments")
        now = now_ms()
        self._query(
            "INSERT INTO experiments (experiment_id, name, artifact_location, lifecycle_stage, "
            "creation_time, last_update_time) VALUES (?, ?, ?, 'active', ?, ?)",
            [number, name, database.artifact_folder(self._path, number).as_uri(), now, now],
        )
        self.tag_experiment(str(number), database.PORTABLE_TAG, "true")

    def _columns(self, table: str) -> list[str]:
        return [row[1] for row in self._query(f"PRAGMA table_info({table})")]

    def _insert(self, run: NewRun) -> None:
        now = now_ms()
        for table, rows in run.rows(now).items():
            if rows:
                marks = ",".join("?" * len(rows[0]))
                self._db.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)
        for key, (steps, curve) in run.record.curves.items():
            for start in range(0, len(steps), POINTS_PER_INSERT):
                part = slice(start, start + POINTS_PER_INSERT)
                points: list[Any] = [None] * (2 * len(steps[part]))
                points[::2], points[1::2] = curve[part].tolist(), steps[part].tolist()
                self._db.execute(_insert_points(len(points) // 2), [key, now, run.id, *points])

    def _runs(self, ids: str, argument: str) -> list[Run]:
        """`ids` is SQL with one parameter."""
        values = "(SELECT json_group_object(key, value) FROM {} WHERE run_uuid = runs.run_uuid)"
        rows = self._query(
            f"SELECT run_uuid, name, experiment_id, artifact_uri, {values.format('params')}, "
            f"{values.format('tags')} FROM runs WHERE run_uuid IN ({ids}) AND {WHOLE} "
            "ORDER BY start_time, rowid",
            [argument],
        )
        # Not through JSON, which SQLite writes with too few digits.
        metrics: dict[str, dict[str, float]] = {}
        for run_id, key, value in self._query(
            f"SELECT run_uuid, key, value FROM latest_metrics WHERE run_uuid IN ({ids})", [argument]
        ):
            metrics.setdefault(run_id, {})[key] = value
        return [
            Run(
                id=run_id,
                name=name,
                params=json.loads(params),
                metrics=metrics.get(run_id, {}),
                tags=json.loads(tags),
                read=partial(artifacts.read, uri, self.uri),
                experiment_id=str(experiment),
            )
            for run_id, name, experiment, uri, params, tags in rows
        ]

    def _query(self, sql: str, arguments: Sequence[Any] = ()) -> list[Any]:
        with database.explained(self._path):
            return self._db.execute(sql, arguments).fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with database.explained(self._path), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield


@lru_cache(maxsize=8)
def _insert_points(count: int) -> str:
    """One statement for many points of a curve, which is much faster than one for each."""
    rows = ",".join(["(?,?)"] * count)
    return f"INSERT INTO metrics SELECT ?, column1, ?, ?, column2, 0 FROM (VALUES {rows})"
