"""Keeps a SQLite store's artifact paths true when its folder moves."""

import re
import sqlite3
from pathlib import Path

from pipeline.tracking.database import PORTABLE_TAG, artifact_folder

# The tables and columns that hold a location within an experiment's.
LOCATIONS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
)
RUN_LOCATION = "SELECT artifact_uri FROM runs WHERE run_uuid = ?"
MODEL_LOCATION = "SELECT artifact_location FROM logged_models WHERE model_id = ?"


def has_moved(db: sqlite3.Connection, path: Path) -> bool:
    """Whether the store names artifacts in the place where it used to be."""
    return bool(_moved_experiments(db, path) or _moved_models(db))


def relocate(db: sqlite3.Connection, path: Path) -> None:
    """MLflow stores absolute paths. Point them at the artifacts that lie beside the file now."""
    for experiment_id, old, new in _moved_experiments(db, path):
        for table, column in LOCATIONS:
            if _has_table(db, table):
                _replace_start(db, table, column, old, new, "experiment_id", experiment_id)
    for rowid, column, old, new in _moved_models(db):
        _replace_start(db, "model_versions", column, old, new, "rowid", rowid)


def _moved_experiments(db: sqlite3.Connection, path: Path) -> list[tuple[int, str, str]]:
    """The id, old and new artifact location of each experiment that has moved with the file."""
    portable = db.execute(
        "SELECT experiment_id, artifact_location FROM experiments "
        "JOIN experiment_tags USING (experiment_id) WHERE key = ?",
        [PORTABLE_TAG],
    )
    locations = [(id_, old, artifact_folder(path, id_).as_uri()) for id_, old in portable]
    return [(id_, old, new) for id_, old, new in locations if old != new]


def _moved_models(db: sqlite3.Connection) -> list[tuple[int, str, str, str]]:
    """The row, column, old and new location of each registered model that its owner has left."""
    if not _has_table(db, "model_versions"):
        return []
    moved = []
    for column in ("source", "storage_location"):
        for rowid, location in db.execute(f"SELECT rowid, {column} FROM model_versions").fetchall():
            # The files belong to a run, or to a logged model, whose id stands in the path.
            if match := re.match(r"(?:file:|/).*/((m-)?[0-9a-f]{32})/artifacts", location or ""):
                find = MODEL_LOCATION if match[2] else RUN_LOCATION
                new = [new for (new,) in db.execute(find, [match[1]]) if new != match[0]]
                moved += [(rowid, column, match[0], each) for each in new]
    return moved


def _replace_start(
    db: sqlite3.Connection, table: str, column: str, old: str, new: str, key: str, value: int
) -> None:
    db.execute(
        f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
        f"WHERE {key} = :value AND instr({column}, :old) = 1",
        {"old": old, "new": new, "value": value},
    )


def _has_table(db: sqlite3.Connection, table: str) -> bool:
    return bool(db.execute(f"PRAGMA table_info({table})").fetchall())
