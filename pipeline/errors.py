"""The exception that users are meant to read."""

from pipeline.passwords import redact


class PipelineError(Exception):
    """Bad input or a failing environment. The message names the cause and the remedy."""

    def __init__(self, message: str) -> None:
        super().__init__(redact(message))
