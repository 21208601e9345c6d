"""Which optimizer should train my network on my data? See docs/api.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pipeline.version import __version__ as __version__

if TYPE_CHECKING:
    from pipeline.api.comparing import run_compare
    from pipeline.api.estimators import NetworkClassifier, NetworkRegressor
    from pipeline.api.prediction import Prediction
    from pipeline.api.results import Sweep, load_sweep
    from pipeline.api.running import run_sweep
    from pipeline.arrays import Array
    from pipeline.errors import PipelineError
    from pipeline.optimizers import Knob, Step, check_optimizer, requires

__all__ = [
    "Array",
    "Knob",
    "NetworkClassifier",
    "NetworkRegressor",
    "PipelineError",
    "Prediction",
    "Step",
    "Sweep",
    "check_optimizer",
    "load_sweep",
    "requires",
    "run_compare",
    "run_sweep",
]


def __getattr__(name: str) -> Any:
    """Import on first use, so that `--help` and worker processes start quickly."""
    if name in ("NetworkClassifier", "NetworkRegressor"):  # Only these need scikit-learn.
        return getattr(import_module("pipeline.api.estimators"), name)
    if name in __all__:
        for module in (
            "errors",
            "arrays",
            "optimizers",
            "api.prediction",
            "api.results",
            "api.running",
            "api.comparing",
        ):
            if hasattr(home := import_module(f"pipeline.{module}"), name):
                return getattr(home, name)
    raise AttributeError(f"module 'pipeline' has no attribute '{name}'")
