"""The only importer of Hydra: from overrides to a checked request."""

from pipeline.config.reader import Reader, Request
from pipeline.config.typed_text import quote

__all__ = ["Reader", "Request", "quote"]
