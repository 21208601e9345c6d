"""Helpers that several test modules use."""

import os
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest

from pipeline.config import Reader
from pipeline.sweep import Console, load_sources, make_jobs
from pipeline.sweep.stacks import make_stacks
from pipeline.training import run_stack

FIXTURES = Path(__file__).parent / "fixtures"
ROOT = Path(__file__).parents[1]
QUICK = ("train.epochs=20", "report=false")


def jobs_for(*overrides, frames=None):
    reader = Reader(overrides, frames=frames)
    runs = reader.request().runs
    return make_jobs(runs, load_sources(runs, reader.builder.loader, Console()))


def train(*overrides, frames=None):
    """Each job's result, in the sweep's order."""
    jobs, results = jobs_for(*overrides, frames=frames), {}
    for stack in make_stacks(jobs):
        results.update(zip(stack, run_stack([jobs[index] for index in stack]), strict=True))
    return [results[index] for index in range(len(jobs))]


def trained_runs(client, filter_string=""):
    """The runs of the default experiment as MLflow sees them, without summary runs."""
    experiment = client.get_experiment_by_name("optimizers").experiment_id
    runs = client.search_runs([experiment], filter_string, max_results=50_000)
    return [run for run in runs if "optimizer" in run.data.params]


def numbers(sweep):
    """A sweep's metrics and curves, in a form that compares exactly."""
    return sweep.runs().drop(columns="run_id").to_csv(), sweep.histories().sse.tolist()


def count_runs(project):
    """Trained runs in the default store, read while a sweep may be writing."""
    with closing(sqlite3.connect(project / "outputs" / "mlflow.db", timeout=60)) as db:
        return db.execute("SELECT count(*) FROM tags WHERE key = 'outcome'").fetchone()[0]


def needs_program(*names):
    """The path of a program. Without it a test is skipped, except in CI, where it fails."""
    if path := next(filter(None, map(shutil.which, names)), None):
        return path
    return _lacking(names[0])


def needs_module(name):
    return import_module(name) if find_spec(name) else _lacking(name)


def _lacking(name):
    (pytest.fail if os.getenv("CI") else pytest.skip)(f"needs {name}")


def compile_latex(folder, body, options="", packages=""):
    """What pdflatex finds too wide or too tall on A4, and the text of the pages."""
    preamble = rf"\documentclass[a4paper,{options}]{{article}}{packages}"
    source = rf"{preamble}\begin{{document}}{body}\end{{document}}"
    (folder / "paper.tex").write_text(source, encoding="utf-8")
    command = [needs_program("pdflatex"), "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    overfull = re.findall(r"Overfull .*|Float too large.*", done.stdout)
    return overfull, pdf_pages(folder / "paper.pdf")


def pdf_pages(path):
    """The text that lies within the paper, for each page."""
    command = [needs_program("pdftotext"), "-layout", "-enc", "UTF-8", path, "-"]
    return subprocess.check_output(command, encoding="utf-8").split("\f")[:-1]
