"""Trains jobs whose scores are not known yet, and keeps each stack's scores as it finishes."""

import json
import sqlite3
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipeline.compare.scores import FORMAT
from pipeline.errors import PipelineError
from pipeline.sweep import Runner, identity, train_missing
from pipeline.training import Job, RunResult

CACHE_FILE = "compare_cache.db"


Summarise = Callable[[Job, RunResult], Any]


class _ScoreSink:
    """Keeps scores in the cache. `scores` has those that were looked up or kept."""

    def __init__(self, db: sqlite3.Connection, reuse: bool) -> None:
        self._db, self._reuse = db, reuse
        self.scores: dict[str, Any] = {}

    def look_up(self, jobs: Mapping[str, Job]) -> Collection[str]:
        query = "SELECT key, score FROM scores WHERE key IN (SELECT value FROM json_each(?))"
        rows = self._db.execute(query, [json.dumps(list(jobs) if self._reuse else [])])
        self.scores = {key: json.loads(score) for key, score in rows}
        return set(self.scores)

    def expect(self, jobs: Mapping[str, Job]) -> None:
        """Scores are small, so there is nothing to get ready."""

    def keep(self, results: dict[str, Any]) -> None:
        self.scores |= results
        with self._db:
            rows = [(key, json.dumps(score)) for key, score in results.items()]
            self._db.executemany("REPLACE INTO scores VALUES (?, ?)", rows)


@dataclass(frozen=True)
class CachedRunner:
    runner: Runner
    path: Path
    reuse: bool

    def scores(self, jobs: Sequence[Job], summarise: Summarise, noun: str) -> list[Any]:
        """Each job's score. If a run fails there are none, since budgets would be unequal."""
        keys = _keys(jobs, summarise)
        with self._database() as db:
            sink = _ScoreSink(db, self.reuse)
            train_missing(dict(zip(keys, jobs, strict=True)), sink, summarise, self.runner, noun)
        try:
            self.runner.raise_failures()
        except PipelineError as error:
            raise PipelineError(f"No verdict, as the budgets would be unequal. {error}") from None
        return [sink.scores[key] for key in keys]

    def missing(self, jobs: Sequence[Job], summarise: Summarise) -> list[Job]:
        """The jobs that `scores` would train."""
        by_key = dict(zip(_keys(jobs, summarise), jobs, strict=True))
        with self._database() as db:
            known = _ScoreSink(db, self.reuse).look_up(by_key)
        return [job for key, job in by_key.items() if key not in known]

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(
                sqlite3.connect(self.path, timeout=600, isolation_level="IMMEDIATE")
            ) as db:
                db.execute("PRAGMA synchronous = NORMAL")
                db.execute("CREATE TABLE IF NOT EXISTS scores (key TEXT PRIMARY KEY, score TEXT)")
                yield db
        except sqlite3.Error as error:
            raise PipelineError(
                f"Cannot use {self.path}: {error}. Check that its disk has room and that you may "
                "write there. If it is damaged, delete it: it only saves training trials again."
            ) from error


def _keys(jobs: Sequence[Job], summarise: Summarise) -> list[str]:
    return [identity(job, summarise.__name__, FORMAT) for job in jobs]
