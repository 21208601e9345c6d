"""The only importer of Hydra: from overrides to a checked request."""

from pipeline.config.expansion import quote
from pipeline.config.reader import Reader, Request

__all__ = ["Reader", "Request", "quote"]
