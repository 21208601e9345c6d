"""Trains jobs whose scores are not known yet, and keeps each stack's scores as it finishes."""

import json
import sqlite3
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from pipeline.compare.scores import FORMAT, RunScore, score_run
from pipeline.datasets import Dataset
from pipeline.errors import PipelineError
from pipeline.sweep import Runner, identity, train_missing
from pipeline.sweep.identity import code_digest
from pipeline.training import Job

CACHE_FILE = "compare_cache.db"


T = TypeVar("T")


class _ScoreSink:
    """Keeps scores in the cache. `scores` has those that were looked up or kept."""

    def __init__(self, db: sqlite3.Connection, reuse: bool) -> None:
        self._db, self._reuse = db, reuse
        self.scores: dict[str, Any] = {}

    def look_up(self, jobs: Collection[str]) -> Collection[str]:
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


@dataclass
class CachedRunner:
    """`asked` holds the runs whose scores were wanted, and `trained` counts those it trained."""

    runner: Runner
    path: Path
    reuse: bool
    asked: set[str] = field(default_factory=set)
    trained: int = 0

    def scores(self, jobs: Sequence[Job]) -> list[RunScore]:
        """Each job's score. If a run fails there are none, since budgets would be unequal."""
        keys = [identity(job, FORMAT) for job in jobs]
        by_key = dict(zip(keys, jobs, strict=True))
        with self._database() as db:
            sink = _ScoreSink(db, self.reuse)
            self.trained += train_missing(by_key, sink, score_run, self.runner)
        self.asked.update(keys)
        try:
            self.runner.raise_failures()
        except PipelineError as error:
            raise PipelineError(f"No verdict, as the budgets would be unequal. {error}") from None
        return [RunScore(*sink.scores[key]) for key in keys]

    def of_folds(
        self, folds: Sequence[Dataset], compute: Callable[[Dataset], T]
    ) -> Callable[[], list[T]]:
        """Start on what a function gives for each fold. Returns a function that waits for it."""
        rows = (f"{fold.digest} {fold.preprocessor.scaling}" for fold in folds)
        keys = [f"{compute.__name__} {each} {code_digest()} {FORMAT}" for each in rows]
        with self._database() as db:
            sink = _ScoreSink(db, self.reuse)
            sink.look_up(keys)
        known = sink.scores
        missing = {key: fold for key, fold in zip(keys, folds, strict=True) if key not in known}
        if not missing:
            return lambda: [known[key] for key in keys]
        computed = self.runner.in_background(lambda: list(map(compute, missing.values())))

        def wait() -> list[T]:
            new = dict(zip(missing, computed(), strict=True))
            with self._database() as db:
                _ScoreSink(db, self.reuse).keep(new)
            return [(known | new)[key] for key in keys]

        return wait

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
