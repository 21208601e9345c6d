"""The only code that knows MLflow. It imports MLflow only where plain SQLite will not do."""

from pipeline.tracking.calls import is_server
from pipeline.tracking.location import open_store
from pipeline.tracking.record import (
    DESCRIPTION_TAG,
    NAME_TAG,
    Record,
    as_param,
    make_record,
)
from pipeline.tracking.run import MAX_NAME, MAX_TAG, DamagedRunError, Origin, Run
from pipeline.tracking.store import IDENTITY_TAG, RunUpdate, Store, TrackingSpec

__all__ = [
    "DESCRIPTION_TAG",
    "IDENTITY_TAG",
    "MAX_NAME",
    "MAX_TAG",
    "NAME_TAG",
    "DamagedRunError",
    "Origin",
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
