"""The only code that knows MLflow. It imports MLflow only where plain SQLite will not do."""

from pipeline.tracking.location import open_store
from pipeline.tracking.probe import is_server
from pipeline.tracking.record import MAX_NAME, MAX_TAG, Record, as_param, make_record
from pipeline.tracking.run import SWEEP_TAG, DamagedRunError, Run
from pipeline.tracking.store import IDENTITY_TAG, Store, TrackingSpec

__all__ = [
    "IDENTITY_TAG",
    "MAX_NAME",
    "MAX_TAG",
    "SWEEP_TAG",
    "DamagedRunError",
    "Record",
    "Run",
    "Store",
    "TrackingSpec",
    "as_param",
    "is_server",
    "make_record",
    "open_store",
]
