"""Prints what a sweep says, and its progress once the work has proved long."""

import sys
import time
from typing import Any

from pipeline.passwords import redact
from pipeline.sweep import Console

QUIET_SECONDS = 1.0
BAR_SECONDS = 0.2
# In a log, progress is a line, and each wait is twice the last, up to this.
FIRST_LINE_SECONDS, MOST_LINE_SECONDS = 5.0, 600.0
BAR = "Training {percentage:3.0f}% |{bar}| {n:.0f}/{total} runs, {remaining} left"


class Terminal(Console):
    def __init__(self) -> None:
        self._bar: Any = None
        self._started: float | None = None
        self._due = 0.0

    def say(self, text: str) -> None:
        print(redact(text), flush=True)

    def progress(self, done: float, total: int) -> None:
        now, is_terminal = time.monotonic(), sys.stderr.isatty()
        if done >= total:
            if self._bar is not None:
                self._bar.close()
            self._bar = self._started = None
        elif self._started is None:
            self._started = now
            self._due = now + (QUIET_SECONDS if is_terminal else FIRST_LINE_SECONDS)
        elif now >= self._due and is_terminal:
            self._due = now + BAR_SECONDS
            self._draw_bar(done, total)
        elif now >= self._due:
            self._due = now + min(now - self._started, MOST_LINE_SECONDS)
            share, seconds = done / total, now - self._started
            print(f"Training: {share:.0%} of {total:,} runs in {seconds:.0f} s.", file=sys.stderr)

    def _draw_bar(self, done: float, total: int) -> None:
        if self._bar is None:
            from tqdm import tqdm

            self._bar = tqdm(total=total, initial=done, leave=False, bar_format=BAR, smoothing=0)
        self._bar.update(done - self._bar.n)
