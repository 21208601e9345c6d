"""Writes a run to PostgreSQL in one transaction, several times faster than MLflow's client."""

import weakref
from typing import Any

from pipeline.tracking.rows import NewRun, dataset_id, is_familiar
from pipeline.tracking.store import now_ms

POINTS = (
    "INSERT INTO metrics SELECT %s, value, %s, %s, step, false "
    "FROM unnest(%s::float8[], %s::bigint[]) AS points (value, step)"
)


class PostgresWriter:
    def __init__(self, uri: str) -> None:
        import sqlalchemy

        self._engine = sqlalchemy.create_engine(uri)
        weakref.finalize(self, self._engine.dispose)
        tables = sqlalchemy.inspect(self._engine)
        self.is_usable = self._engine.driver.startswith("psycopg") and is_familiar(
            lambda table: (column["name"] for column in tables.get_columns(table))
        )

    def insert(self, run: NewRun) -> None:
        now = now_ms()
        with self._engine.begin() as connection:

            def execute(sql: str, values: tuple[Any, ...]) -> Any:
                return connection.exec_driver_sql(sql.replace("?", "%s"), values)

            data = run.record.dataset
            dataset = dataset_id(execute, run.experiment, data) if data else None
            for table, rows in run.rows(now, dataset).items():
                if rows:
                    marks = ",".join([f"({','.join(['%s'] * len(rows[0]))})"] * len(rows))
                    values = tuple(value for row in rows for value in row)
                    connection.exec_driver_sql(f"INSERT INTO {table} VALUES {marks}", values)
            for key, (steps, curve) in run.record.curves.items():
                # As array literals, since drivers convert lists slowly. `repr` is exact.
                arrays = (f"{{{repr(part.tolist())[1:-1]}}}" for part in (curve, steps))
                connection.exec_driver_sql(POINTS, (key, now, run.id, *arrays))
