"""Trains jobs whose scores are not known yet, and keeps each stack's scores as it finishes."""

import json
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipeline.compare.scores import FORMAT
from pipeline.errors import PipelineError
from pipeline.sweep import Console, Runner, identity
from pipeline.training import Job, RunResult

CACHE_FILE = "compare_cache.db"


@dataclass(frozen=True)
class CachedRunner:
    runner: Runner
    path: Path
    reuse: bool
    console: Console

    def scores(
        self, jobs: Sequence[Job], summarise: Callable[[Job, RunResult], Any], noun: str
    ) -> list[Any]:
        """Each job's score. If a run fails there are none, since budgets would be unequal."""
        keys = [identity(job, summarise.__name__, FORMAT) for job in jobs]
        with self._database() as db:
            known = _look_up(db, keys) if self.reuse else {}
            missing = {key: job for key, job in zip(keys, jobs, strict=True) if key not in known}
            if known:
                reused = sum(key in known for key in keys)
                self.console.say(
                    f"Reused {reused:,} of {len(jobs):,} {noun}; {len(missing):,} to train."
                )
            order = list(missing)

            def keep(scores: dict[int, Any]) -> None:
                known.update({order[index]: score for index, score in scores.items()})
                rows = [(order[index], json.dumps(score)) for index, score in scores.items()]
                with db:
                    db.executemany("REPLACE INTO scores VALUES (?, ?)", rows)

            self.runner.run(list(missing.values()), summarise, keep)
        try:
            self.runner.raise_failures()
        except PipelineError as error:
            raise PipelineError(f"No verdict, as the budgets would be unequal. {error}") from None
        return [known[key] for key in keys]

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


def _look_up(db: sqlite3.Connection, keys: Sequence[str]) -> dict[str, Any]:
    query = "SELECT key, score FROM scores WHERE key IN (SELECT value FROM json_each(?))"
    return {key: json.loads(score) for key, score in db.execute(query, [json.dumps(keys)])}
