"""Helpers that several test modules use."""

import sqlite3
from contextlib import closing
from pathlib import Path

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
