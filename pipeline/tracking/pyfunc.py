"""The loader that every stored `MLmodel` file names, so this module must keep its path."""

from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.training import Model


class _Predictor:
    def __init__(self, model: Model) -> None:
        self._model = model

    def predict(self, table: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        """One column a target, in original units. Classes also get their probabilities."""
        table, model = pd.DataFrame(table), self._model
        predicted = model.predict(model.preprocessor.read(table).x)
        return pd.DataFrame(model.columns(predicted, prefix=""), table.index)


def _load_pyfunc(path: str) -> _Predictor:
    folder = Path(path).parent
    return _Predictor(Model.from_files(lambda name: (folder / name).read_bytes()))
