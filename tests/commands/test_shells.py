"""Printed commands work where users paste them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pipeline import text

POWERSHELL = shutil.which("powershell") or shutil.which("pwsh")
AWKWARD = [
    "optimizer=adam,sgd",
    "optimizer.lr=0.001,0.010",
    "seed=range(20)",
    "model.hidden=[8,8]",
    "optimizer=glob(*)",
    "~train.ema",
    "@start",
    "data.name=${now:%Y}",
    "data.target=Price $USD",
    "data.target='Ti, total'",
    'data.target=Size 5" & more',
    "data.target=“钛” `x`; a|b <c> #1 ^!",
    "data.train=C:\\my data\\a.csv",
    "C:\\a,b\\",
]


def received(commands, shell, folder):
    """The arguments that each `python -m pipeline …` gets when a real shell runs it."""
    (folder / "pipeline.py").write_text("import json, sys; print(json.dumps(sys.argv[1:]))")
    # Windows PowerShell 5.1 has no other way to pass arguments than this one.
    start = ["$PSNativeCommandArgumentPassing = 'Legacy'"] if shell == POWERSHELL else []
    flags = ["-NoProfile", "-Command"] if shell == POWERSHELL else ["-c"]
    environment = os.environ | {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "POWERSHELL_TELEMETRY_OPTOUT": "1",
        "POWERSHELL_UPDATECHECK": "Off",
    }
    script = "\n".join([*start, *commands])
    printed = subprocess.check_output([shell, *flags, script], cwd=folder, env=environment)
    return [json.loads(line) for line in printed.splitlines()]


@pytest.mark.skipif(os.name == "nt", reason="needs sh")
def test_printed_commands_in_a_posix_shell(tmp_path):
    assert received([text.shell_command(AWKWARD)], "sh", tmp_path) == [AWKWARD]


@pytest.mark.skipif(not POWERSHELL, reason="needs PowerShell")
def test_printed_commands_in_powershell(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "IS_WINDOWS", True)
    commands = [*([word] for word in AWKWARD), AWKWARD]
    got = received(map(text.shell_command, commands), POWERSHELL, tmp_path)
    assert [[word for word in words if word != "--%"] for words in got] == commands


def test_printed_commands_leave_cmd_no_sign_to_act_on(monkeypatch):
    monkeypatch.setattr(text, "IS_WINDOWS", True)
    # cmd knows no escape for a quote: each one opens or closes a quoted part.
    outside_quotes = "".join(text.shell_command(AWKWARD).split('"')[::2])
    assert set(outside_quotes.split()) == {"python", "-m", "pipeline", "--%"}


def test_the_word_that_cmd_passes_on_is_ignored(cli):
    assert "seed: 3" in cli("--cfg", "job", "--%", "seed=3").out
