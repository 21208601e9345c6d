"""Times whole processes, and prints Markdown rows."""

import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

ROOT = Path(__file__).resolve().parents[1]
PEERS = ROOT / "benchmarks" / "peers"


class Timed(NamedTuple):
    seconds: float
    megabytes: float = 0.0
    output: str = ""


def python(*arguments, folder, status=0):
    """Wall time, and the peak resident memory of the process and its workers together."""
    peak, ended = 0, threading.Event()

    def watch():
        nonlocal peak
        while not ended.wait(0.1):
            with suppress(psutil.Error):
                parent = psutil.Process(process.pid)
                family = [parent, *parent.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))

    with tempfile.TemporaryFile("w+", encoding="utf-8") as log:
        began = time.perf_counter()
        command = [sys.executable, *map(str, arguments)]
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        threading.Thread(target=watch).start()
        code = process.wait()
        seconds = time.perf_counter() - began
        ended.set()
        log.seek(0)
        output = log.read()
    assert code == status, f"{command} ended with {code}:\n{output}"
    return Timed(seconds, peak / 1e6, output)


def pipeline(*arguments, folder, status=0):
    return python("-m", "pipeline", *arguments, folder=folder, status=status)


def alternate(repeats, *sides):
    """Each side's median. They take turns, since a machine's speed drifts."""
    rounds = [[side() for side in sides] for _ in range(repeats)]
    return [
        Timed(median(t.seconds for t in times), max(t.megabytes for t in times), times[0].output)
        for times in zip(*rounds, strict=True)
    ]


def heading(*columns):
    print("", "| " + " | ".join(columns) + " |", "|" + "---|" * len(columns), sep="\n")


def row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def seconds(timed):
    return f"{timed.seconds:.2f} s"


def memory(timed):
    return f"{timed.megabytes:,.0f} MB" if timed.megabytes else "–"


def versus(work, peer, ours):
    row(
        work,
        seconds(peer),
        seconds(ours),
        f"{peer.seconds / ours.seconds:.2f}×",
        memory(ours),
    )
