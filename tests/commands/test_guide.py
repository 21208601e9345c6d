"""The commands and code of the README and the guide work, and the manual's links lead somewhere."""

import re
import runpy
import shlex
import shutil
import sys
from functools import partial
from importlib import import_module
from pathlib import Path

import mlflow
import pytest

import pipeline
from pipeline.cli.arguments import COMMANDS, parse
from support import ROOT, needs_module

DOCS = ROOT / "docs"
GUIDE = [ROOT / "README.md", *sorted(DOCS.glob("guide/*.md")), DOCS / "lesson.md"]
PAGES = [*ROOT.glob("*.md"), *DOCS.rglob("*.md"), ROOT / "data" / "SOURCES.md"]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
SHORT = ("train.epochs=2", "engine.workers=1", "report=false")
SHORT_COMPARISON = ("compare.trials=0", "compare.folds=2", "compare.repeats=1", "compare.seeds=1")
SERVER = "http://127.0.0.1:5050"
# These run until they are stopped, so only their flags are checked. Other tests start them.
SERVERS = {
    "mlflow server": ("mlflow.cli", "server"),
    "mlflow models serve": ("mlflow.models.cli", "serve"),
    "dask scheduler": ("distributed.cli.dask_scheduler", "main"),
    "dask worker": ("distributed.cli.dask_worker", "main"),
}


def blocks(page):
    return BLOCK.findall(page.read_text("utf-8"))


def commands(block):
    lines = [line.removeprefix(".venv/bin/") for line in block.splitlines()]
    return [line for line in lines if line and not line.startswith("#")]


def shortened(words):
    """A command's arguments, with far less to train."""
    words = [re.sub(r"range\(\d+\)", "range(2)", word) for word in words]
    if words[0] == "compare":
        return [*words, *SHORT, *SHORT_COMPARISON]
    if words[0] == "paths":
        return [*words, "steps=10", "optimizer.lr=0.001"]
    if words[0] in COMMANDS:
        return words
    if "engine=dask" in words:  # It needs the scheduler.
        return [*words, "--cfg", "job"]
    return [*words, *SHORT, *["seed=0,1"] * ("experiment=articles" in words)]


def steady_lines(output):
    """The lines of the output on a page that shorter training leaves as they are."""
    if output.startswith("Error:"):
        return output.splitlines()
    return re.findall(r"(?m)^(?:\w+: [\d,]+ rows, |Predictions: ).*", output)


def run_line(line, cli, monkeypatch):
    """How one of our commands finished, or None after any other line."""
    words = shlex.split(line)
    if server := next(filter(line.startswith, SERVERS), None):
        module, name = SERVERS[server]
        getattr(import_module(module), name).make_context(name, words[len(server.split()) :])
    elif words[0] == "export":
        monkeypatch.setenv(*words[1].split("=", 1))
    elif words[:4] == ["python", "-m", "pipeline", "ui"]:  # It starts a server too.
        parse(words[3:])
    elif words[:3] == ["python", "-m", "pipeline"]:
        return cli(*shortened(words[3:]))
    elif words[0] == "python" and words[1].endswith(".py"):
        runpy.run_path(words[1])
    else:
        assert re.match(r"(python -m )?(pip install|venv|pytest) ", line)
    return None


@pytest.fixture
def clone(project, empty_store, monkeypatch):
    """A folder with the files that the guide reads. Gives the store that stands for the server."""
    for name in ("torch", "optax", "onnxruntime"):
        needs_module(name)
    shutil.copytree(DOCS / "guide", project / "docs" / "guide")
    (project / "data").mkdir()
    for name in ("auto_mpg.csv", "concrete.csv"):
        shutil.copy(ROOT / "data" / name, project / "data")
    monkeypatch.syspath_prepend(project)
    run_sweep = pipeline.run_sweep
    monkeypatch.setattr(
        pipeline, "run_sweep", lambda *keys, **data: run_sweep(*keys, *SHORT, **data)
    )
    brief = partial(pipeline.NetworkRegressor, settings={"train.epochs": 2})
    monkeypatch.setattr(pipeline, "NetworkRegressor", brief)
    yield f"sqlite:///{shutil.copy(empty_store, project / 'served.db').as_posix()}"
    sys.modules.pop("my_rule", None)
    mlflow.set_tracking_uri(None)


def test_the_guide_from_its_first_page_to_its_last(clone, cli, monkeypatch):
    for page in GUIDE:
        steps = []
        for language, text in blocks(page):
            if file := re.match(r"# (\w+\.py)\n", text):
                Path(file[1]).write_text(text, "utf-8")
            else:
                steps.append((language, text))
        for (language, text), (next_language, shown) in zip(
            steps, [*steps[1:], ("", "")], strict=True
        ):
            if language == "python":
                Path("cell.py").write_text(text, "utf-8")
                runpy.run_path("cell.py", run_name="__main__")
            for line in commands(text) if language == "sh" else ():
                if done := run_line(line.replace(SERVER, shlex.quote(clone)), cli, monkeypatch):
                    shown = shown if next_language == "text" else ""
                    said = done.out + done.err
                    assert done.code == shown.startswith("Error:"), f"{line}\n{said}"
                    assert [part for part in steady_lines(shown) if part not in said] == [], said


@pytest.mark.parametrize("page", GUIDE[1:], ids=lambda page: page.stem)
def test_a_page_starts_with_a_command_and_its_output(page):
    (first, _), (second, output), *_ = blocks(page)
    assert (first, second) == ("sh", "text") and steady_lines(output)


def test_commands_quote_what_powershell_would_act_on():
    shell = [text for page in PAGES for language, text in blocks(page) if language == "sh"]
    lines = [line for text in shell for line in commands(text)]
    bare = [line for line in lines if re.search(r"[&,()\[\]@$*]", "".join(line.split('"')[::2]))]
    assert lines and bare == []


def prose(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def anchors(page):
    """As GitHub makes them of the headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each link within the project."""
    text = re.sub(r"`[^`\n]*`", "code", prose(page))
    for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', text):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        f"{page.name}: {file.name}#{anchor}"
        for page in PAGES
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_index_lists_every_page():
    index = DOCS / "README.md"
    assert set(DOCS.rglob("*.md")) - {file for file, _ in links(index)} == {index}
