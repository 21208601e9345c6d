"""Prints what a sweep says, and its progress."""

from pipeline.passwords import redact
from pipeline.sweep.console import ProgressBar


class Terminal(ProgressBar):
    def say(self, text: str) -> None:
        print(redact(text), flush=True)
