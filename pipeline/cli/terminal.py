"""Prints what a sweep says, and a progress bar once the work has proved long."""

import time
from typing import Any

from pipeline.errors import redact
from pipeline.sweep import Console

QUIET_SECONDS = 1.0


class Terminal(Console):
    def __init__(self) -> None:
        self._bar: Any = None
        self._next_update: float | None = None

    def say(self, text: str) -> None:
        print(redact(text), flush=True)

    def progress(self, done: float, total: int) -> None:
        now = time.monotonic()
        if done >= total:
            if self._bar is not None:
                self._bar.close()
            self._bar = self._next_update = None
        elif self._next_update is None:
            self._next_update = now + QUIET_SECONDS
        elif now >= self._next_update:
            self._next_update = now + 0.2
            if self._bar is None:
                from tqdm import tqdm

                shape = "Training {percentage:3.0f}% |{bar}| {n:.0f}/{total} runs, {remaining} left"
                self._bar = tqdm(total=total, initial=done, leave=False, bar_format=shape)
            self._bar.update(done - self._bar.n)
