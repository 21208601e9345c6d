"""Where a sweep says what it is doing."""


class Console:
    """Silent. The command line prints."""

    def say(self, text: str) -> None:
        pass

    def progress(self, done: float, total: int) -> None:
        """`done` of `total` runs are trained. The last call has `done == total`."""
