"""A record as rows of MLflow's tables, for the stores that write them in bulk."""

import secrets
import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from pipeline.tracking.record import Record

# MLflow's schema revision changes with most releases; these columns have not since MLflow 3.0.
COLUMNS = {
    "runs": "run_uuid name source_type source_name entry_point_name user_id status start_time "
    "end_time source_version lifecycle_stage artifact_uri experiment_id deleted_time",
    "params": "key value run_uuid",
    "tags": "key value run_uuid",
    "metrics": "key value timestamp run_uuid step is_nan",
    "latest_metrics": "key value timestamp step is_nan run_uuid",
    "experiment_tags": "key value experiment_id",
}


def is_familiar(columns_of: Callable[[str], Iterable[str]]) -> bool:
    return all(" ".join(columns_of(table)) == names for table, names in COLUMNS.items())


class NewRun(NamedTuple):
    record: Record
    experiment: int
    id: str
    artifact_uri: str

    @classmethod
    def of(cls, record: Record, experiment: str, artifact_location: str) -> "NewRun":
        # Ids that rise with time go at the end of every index, which keeps a full store fast.
        run_id = f"{time.time_ns():016x}{secrets.token_hex(8)}"
        uri = f"{artifact_location.rstrip('/')}/{run_id}/artifacts"
        return cls(record, int(experiment), run_id, uri)

    def rows(self, now: int) -> dict[str, list[tuple[Any, ...]]]:
        """By table, in the order of COLUMNS. The points of curves are left to the caller."""
        record, run_id = self.record, self.id
        run = (
            run_id,
            record.name,
            "UNKNOWN",
            "",
            "",
            "unknown",
            "FINISHED",
            now,
            now,
            "",
            "active",
        )
        tags = {**record.tags, "mlflow.runName": record.name}
        latest = [(key, value, 0) for key, value in record.metrics.items()]
        latest += [(key, float(y[-1]), int(x[-1])) for key, (x, y) in record.curves.items()]
        return {
            "runs": [(*run, self.artifact_uri, self.experiment, None)],
            "params": [(key, value, run_id) for key, value in record.params.items()],
            "tags": [(key, value, run_id) for key, value in tags.items()],
            "metrics": [(k, value, now, run_id, 0, False) for k, value in record.metrics.items()],
            "latest_metrics": [(k, value, now, step, False, run_id) for k, value, step in latest],
        }
