"""A run's identity covers the code that makes its numbers, and no other."""

import shutil
from importlib import import_module

from pipeline.paths import PACKAGE

identity = import_module("pipeline.sweep.identity")  # The package has a function of this name.


def test_only_an_edit_to_numeric_code_retrains(tmp_path, monkeypatch):
    copy = shutil.copytree(PACKAGE, tmp_path / "pipeline", ignore=lambda *_: ["__pycache__"])
    monkeypatch.setattr(identity, "PACKAGE", copy)

    def retrains(file):
        before = identity.code_digest.__wrapped__()
        (copy / file).write_bytes((copy / file).read_bytes() + b"# edited\n")
        return identity.code_digest.__wrapped__() != before

    numeric = ["datasets/splitter.py", "models/mlp/kernel.py", "optimizers/rules/adam.py"]
    numeric += ["optimizers/adapters/for_torch.py", "tasks/regression.py", "training/loop.py"]
    assert [file for file in numeric if not retrains(file)] == []
    others = ["tables/advice.py", "refusals.py", "report/page.py", *identity.NOT_NUMERIC]
    assert [file for file in others if retrains(file)] == []


def test_no_refusal_is_worded_in_numeric_code():
    paths = (path for name in identity.NUMERIC_CODE for path in (PACKAGE / name).rglob("*.py"))
    with_words = {
        path.relative_to(PACKAGE).as_posix()
        for path in paths
        if "raise PipelineError(" in path.read_text("utf-8")
    }
    assert with_words - set(identity.NOT_NUMERIC) == set(), "Move the words to refusals.py."
