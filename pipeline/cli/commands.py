"""One function a command. Each imports only what it needs."""

from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.errors import PipelineError, redact

if TYPE_CHECKING:
    from pipeline.api.results import Sweep
    from pipeline.api.running import Call

OUTPUTS = Path("outputs")


def sweep(options: Namespace, arguments: Sequence[str]) -> None:
    from pipeline.api import running

    if call := _call(options, arguments):
        _point_to(running.sweep(call), options.overrides)


def compare(options: Namespace, arguments: Sequence[str]) -> None:
    from pipeline.api import comparing

    options.multirun = True
    if call := _call(options, arguments):
        _point_to(comparing.compare(call), options.overrides)


def report(options: Namespace, arguments: Sequence[str]) -> None:
    from pipeline.api.results import load_sweep

    result = load_sweep(*options.sweeps, filter=options.filter, uri=options.uri)
    written = result.write_report(options.format.split(","))
    print(
        result, *(f"Note: {note}" for note in written.notes), f"\nReport: {written.path}", sep="\n"
    )


def predict(options: Namespace, arguments: Sequence[str]) -> None:
    from pipeline.api.prediction import predict_by_id
    from pipeline.api.results import load_sweep
    from pipeline.cli.export import write_table
    from pipeline.tracking import open_store

    reading = {key: getattr(options, key) for key in ("sheet", "encoding", "decimal")}
    if options.run is None:
        result = load_sweep(uri=options.uri).predict(options.file, **reading)
    else:
        store = open_store(options.uri, OUTPUTS)
        result = predict_by_id(store, options.run, options.file, **reading)
    path = write_table(result.table, options.output, Path(options.file), OUTPUTS / "predictions")
    print(f"Model: {result.model} (run {result.run_id}).")
    for note in result.notes:
        print(f"Note: {note}")
    print(f"{result.outside:,} of {len(result.table):,} rows lie outside the training range.")
    if result.skipped:
        print(f"{result.skipped:,} rows lack an input, and have no prediction.")
    for key, value in result.metrics.items():
        print(f"  {key:18}{value:.6g}")
    print(f"Predictions: {path}")


def ui(options: Namespace, arguments: Sequence[str]) -> None:
    from pipeline.tracking import open_store
    from pipeline.tracking.probe import is_server
    from pipeline.tracking.ui import latest_page, serve

    # The default store may be created, so that the UI can be open before the first sweep.
    store = open_store(options.uri, OUTPUTS, create=options.uri is None)
    if is_server(store.uri):
        print(latest_page(store, store.uri))
        return
    print("Starting the MLflow UI…", flush=True)
    with suppress(KeyboardInterrupt), serve(store.uri, OUTPUTS, options.port) as (address, server):
        print(latest_page(store, address))
        print("Press Ctrl-C to stop.", flush=True)
        if server.wait() > 0:
            raise PipelineError("The MLflow UI stopped unexpectedly. Start it again.")


def optimizers(options: Namespace, arguments: Sequence[str]) -> None:
    from pipeline.optimizers.catalogue import rows

    for row in rows():
        name, *details = row.values()
        print(name, *(f"    {detail}" for detail in details), sep="\n")


def _call(options: Namespace, arguments: Sequence[str]) -> "Call | None":
    """The work to do, or None if the flags only asked to see the config."""
    from pipeline.api.running import Call, shell_command
    from pipeline.cli.terminal import Terminal
    from pipeline.config import Reader
    from pipeline.sweep import config_text

    reader = Reader(options.overrides, options.multirun, options.config_dir, options.config_name)
    if options.cfg == "job":
        print(config_text(reader.request().config, options.package), end="")
    elif options.cfg or options.info or options.hydra_help:
        from pipeline.config import stock

        given = {"--cfg": options.cfg, "--info": options.info, "--package": options.package}
        flags = [f"{flag}={value}" for flag, value in given.items() if value]
        stock.inspect(reader, flags or ["--hydra-help"])
    else:
        return Call(reader, shell_command(arguments), OUTPUTS, Terminal())
    return None


def _point_to(result: "Sweep", overrides: Sequence[str]) -> None:
    from pipeline.api.running import shell_command

    store = [word for word in overrides if word.lstrip("+").startswith("tracking.uri=")]
    print(f"\nFiles:  {result.folder}")
    if (page := result.folder / "report.html").exists():
        print(f"Report: {page}")
    print(f"MLflow: {redact(shell_command(['ui', *(word.lstrip('+') for word in store)]))}")
