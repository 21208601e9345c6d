"""The pass is compiled once for an installation, and only where it is needed."""

import os
import shutil
import subprocess
import sys

import pytest

from support import QUICK, ROOT

NOTICE = "Compiling the network"


def test_commands_that_start_together_on_a_read_only_installation_compile_once(
    spawn, project, tmp_path
):
    for folder in ("pipeline", "conf", "data"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=lambda *_: ["__pycache__"])
    # Permissions would not stop root, but a file in the place of the cache's folder does.
    (tmp_path / "pipeline" / "models" / "mlp" / "__pycache__").touch()
    cache = {"XDG_CACHE_HOME": str(tmp_path / "cache"), "HOME": str(tmp_path)}
    environment = os.environ | cache | {"PYTHONPATH": str(tmp_path)}
    environment.pop("NUMBA_CACHE_DIR", None)
    commands = [
        spawn(f"model.hidden={n},9", f"seed={n}", "engine.workers=2", *QUICK, env=environment)
        for n in range(1, 9)
    ]
    outputs = [command.communicate() for command in commands]
    assert [(errors, c.returncode) for (_, errors), c in zip(outputs, commands, strict=True)] == [
        ("", 0)
    ] * 8
    assert sum(out.count(NOTICE) for out, _ in outputs) == 1


@pytest.mark.parametrize(
    "command", ["--help", "optimizer=rule.py optimizer.lr=-1", "report", "reuse"]
)
def test_numba_is_imported_only_to_train(cli, project, command):
    (project / "rule.py").write_text("def mine(w, step, *, lr=0.1): return w - lr * step.grad(w)")
    cli(*QUICK)
    arguments = QUICK if command == "reuse" else command.split()
    traced = [sys.executable, "-X", "importtime", "-m", "pipeline", *arguments]
    imports = subprocess.run(traced, capture_output=True, text=True).stderr
    assert "pipeline.cli" in imports and "numba" not in imports
