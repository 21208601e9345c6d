"""The only code that knows MLflow. It imports MLflow only where plain SQLite will not do."""

from pipeline.tracking.location import open_store
from pipeline.tracking.probe import is_server
from pipeline.tracking.record import (
    DESCRIPTION_TAG,
    MAX_NAME,
    MAX_TAG,
    NAME_TAG,
    Record,
    as_param,
    make_record,
)
from pipeline.tracking.run import SWEEP_TAG, DamagedRunError, Run
from pipeline.tracking.store import IDENTITY_TAG, RunUpdate, Store, TrackingSpec

__all__ = [
    "DESCRIPTION_TAG",
    "IDENTITY_TAG",
    "MAX_NAME",
    "MAX_TAG",
    "NAME_TAG",
    "SWEEP_TAG",
    "DamagedRunError",
    "Record",
    "Run",
    "RunUpdate",
    "Store",
    "TrackingSpec",
    "as_param",
    "is_server",
    "make_record",
    "open_store",
]
