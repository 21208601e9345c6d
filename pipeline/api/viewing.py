"""Gets a sweep ready to be shown in MLflow's UI."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pipeline.analysis import analyse
from pipeline.api.marking import mark_best_runs
from pipeline.api.results import Sweep
from pipeline.errors import PipelineError
from pipeline.report import Results
from pipeline.report.for_mlflow import sweep_view
from pipeline.tracking import DamagedRunError, Store, sweeps
from pipeline.tracking.store import LATEST_TAG
from pipeline.tracking.view import link, links, save_view


def sweep_links(store: Store, outputs: Path, sweep_id: str | None) -> Callable[[str], str]:
    """Save a sweep's view. Returns a function from the UI's address to the lines to print."""
    if sweep_id is None:
        # There may be no sweep yet, or its runs may have been deleted.
        latest = store.experiment_tags(LATEST_TAG) and sweeps.latest_sweep(store)
        if not (latest and sweeps.find_sweep(store, latest)):
            return lambda address: f"There is no latest sweep. The experiments: {link(address)}"
        sweep_id = latest
    name = Path(sweep_id).name
    sweep = Sweep(store, outputs, [name])
    try:
        results = sweep.results
    except PipelineError:  # A comparison without its verdict still has runs to look at.
        results = Results(analyse(sweeps.read_sweep(store, name).runs))
    else:
        with suppress(DamagedRunError):
            mark_best_runs(store, name, results)
    view = sweep_view(results)
    save_view(store, name, view)
    return lambda address: "\n".join([f"Sweep {name}", *links(address, name, view)])
